import os
import shutil
import subprocess

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from claimbook import Record
from claimbook.record.filesystem import layout

IDS = st.sampled_from(
    ["CLAIM-001", "CLAIM-002", "claim-2", "NOTE-001", "CASE-001", "CLAIM-tmpaaaaa"]
)

TEXTS = st.one_of(
    st.builds(
        "---\ntitle: word {}\nstatus: {}\n{}: [{}]\n---\nSee {}.\n## Claims\n"
        "| id | claim |\n|-|-|\n| C1 | word {} |".format,
        st.integers(0, 2),
        st.sampled_from(["Active", "Rejected"]),
        st.sampled_from(["rests_on", "supports", "formerly"]),
        IDS,
        IDS,
        st.sampled_from(["a", "a|b"]),
    ),
    st.sampled_from([None, None, "---\n["]),
)

SETTINGS = st.sampled_from(["", "kinds: {CASE: {retired: [Active]}}", "reliance: [uses]"])
STEPS = st.one_of(
    st.tuples(IDS.map("record/any.d/{}.md".format), TEXTS),
    st.tuples(IDS.map("record/any.d/{}.md".format), TEXTS),
    st.tuples(st.just("claimbook.yaml"), SETTINGS),
    st.tuples(
        IDS.map("evidence/{}.yaml".format),
        st.sampled_from([None, "C1: {script: s.py, holds_if: [x > 0]}"]),
    ),
)


def get_query_results(record):
    tables = "entry", "claim", "link", "directive", "identifier", "binding", "former"
    rows = [sorted(record.sql(f"SELECT * FROM {name}").rows, key=repr) for name in tables]
    hits = sorted(hit.id for hit in record.search("word"))
    return rows, hits, record.check(), record.claims(at_risk=True)


@pytest.mark.parametrize("age_seconds", [0, 3600])
def test_edit_with_same_size_and_mtime_is_indexed(book, monkeypatch, age_seconds):
    file = book.write_entry("CLAIM-001")
    old = file.stat()
    monkeypatch.setattr(layout, "time_ns", lambda: old.st_ctime_ns + age_seconds * 10**9)
    book.record.list()
    file.write_text(file.read_text().replace("About", "After"))
    os.utime(file, ns=(old.st_atime_ns, old.st_mtime_ns))
    # A file that is really this old cannot be rewritten within the same timestamp tick.
    while age_seconds and file.stat().st_ctime_ns == old.st_ctime_ns:
        os.utime(file, ns=(old.st_atime_ns, old.st_mtime_ns))
    assert book.record.show("CLAIM-1").title == "After claim-001"


def test_branch_switch_is_indexed_and_store_is_git_ignored(note):
    def run_git(*arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
        return subprocess.check_output(["git", *identity, *arguments], cwd=note.root, text=True)

    run_git("init", "-qb", "main")
    run_git("add", "-A")
    run_git("commit", "-qm", "One")
    run_git("checkout", "-qb", "other")
    note.record.set("NOTE-1.C1", strength="weak")
    note.record.add("lit", "A paper")
    run_git("add", "-A")
    run_git("commit", "-qm", "Two")
    assert (note.list_ids("list"), ".claimbook" in run_git("ls-files")) == (
        ["LIT-001", "NOTE-001"],
        False,
    )
    run_git("checkout", "-q", "main")
    assert note.list_ids("list") == ["NOTE-001"]
    assert note.record.show("NOTE-1.C1").strength == "strong"


@pytest.mark.slow
@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(steps=st.lists(STEPS, min_size=3, max_size=8))
def test_incremental_index_equals_full_rebuild(tmp_path_factory, advanced_clock, steps):
    record = Record.init(tmp_path_factory.mktemp("steps"))
    for step_index, (path, text) in enumerate(steps):
        file = record.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            file.unlink(missing_ok=True)
        else:
            file.write_text(text)
            # A distinct mtime changes the signature even if two writes share a timestamp tick.
            os.utime(file, (step_index, step_index))
        record.list()
    incremental_results = get_query_results(record)
    shutil.rmtree(record.root / ".claimbook")
    assert get_query_results(Record(record.root)) == incremental_results


def test_duplicate_files_are_reported(note):
    note.write_file("record/notes.d/note-1.md", "# Duplicate")
    assert "is also for NOTE-001" in note("list").stderr
