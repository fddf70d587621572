import pytest


@pytest.fixture
def damaged_record(note):
    for number in range(2, 9):
        note.write_file(f"record/notes.d/NOTE-00{number}.md", "---\ntitle: a: b\n---\n")
    return note


@pytest.mark.parametrize("command", ["list", "claims", "show NOTE-1", "why NOTE-1", "search real"])
def test_unrelated_problems_share_one_line(damaged_record, command):
    assert damaged_record(*command.split()).stderr.splitlines() == [
        "warning: 7 parse errors in 7 files may make this result incomplete:"
        " `claimbook check` lists them"
    ]


def test_problem_of_the_requested_entry_is_listed(damaged_record):
    damaged_record.write_file("evidence/NOTE-001.yaml", "C1: [")
    first, second = damaged_record("claims", "note-1.c1").stderr.splitlines()
    assert first.startswith("warning: evidence/NOTE-001.yaml:2: ")
    assert "7 parse errors" in second
