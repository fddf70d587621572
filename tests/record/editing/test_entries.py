import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

NOTE = "record/notes.d/NOTE-001.md"
FORMATTED_NOTE = """\
---
# A comment.
status: 'Read'   # and another
title: >-
  A title on
  two lines

tags: [a, b]
extends:
  - LIT-001
arxiv: 2311.17030
---
Text.

## Claims

| id | claim | strength | support |
|:--|---|---|---|
|C1|  One  | weak | §1 |

Afterwards.
"""

TEXTS = st.text(
    st.sampled_from([*" \n\t:#-|\\'\"[]{},&*!%@`?<>~0.1eNoü−😀\x85\u2028"]), min_size=1, max_size=12
).filter(str.split)

CLAIM = "record/claims.d/CLAIM-001.md"


def test_added_entries_are_returned_by_queries(book):
    assert book("add", "lit", "--title", "No", "--set", "arxiv=2311.17030").stdout == "LIT-001\n"
    book("add", "NOTE", "--title", "A: b", "--set", "paper=lit-1", "--set", "tags=x, y")
    row = ["--title", "P(a|b) is high", "--strength", "weak to moderate", "--support", "Table 1"]
    assert book("add", "claim", "--to", "note-1", *row).stdout == "NOTE-001.C1\n"
    book("add", "claim", "--title", "Ours", "--strength", "strong (proof)")
    book("link", "claim-1", "rests_on", "note-1.c1")
    book("set", "NOTE-1", "status=skimmed")
    assert book("show", "lit-1", "--json").json["fields"]["arxiv"] == "2311.17030"
    details = book("show", "NOTE-001", "--json").json
    assert (details["title"], details["status"], details["tags"]) == ("A: b", "Skimmed", ["x", "y"])
    assert details["links"] == [{"source": "NOTE-001", "relation": "paper", "target": "LIT-001"}]
    assert details["backlinks"][0]["source"] == "CLAIM-001"
    (claim,) = book("claims", "--strength", "mixed", "--json").json
    assert [claim[key] for key in ("id", "text", "strength_text", "support", "verdict")] == [
        "NOTE-001.C1",
        "P(a|b) is high",
        "weak to moderate",
        "Table 1",
        "no-evidence",
    ]
    assert book("claims", "--verdict", "holds", "--json").json == []
    for options in (["--kind", "note"], ["--status", "SKIMMED"], ["--tag", "X"]):
        assert [entry["id"] for entry in book("list", *options, "--json").json] == ["NOTE-001"]
    assert book("list", "--limit", "2").stdout == "CLAIM-001  Active  Ours\nLIT-001    Active  No\n"


@pytest.mark.parametrize("kind", ["NOTE", "LIT", "THEORY", "CLAIM", "QUESTION", "TERM"])
def test_each_kind_can_be_added(book, kind):
    assert [book.record.add(kind, title) for title in "ab"] == [f"{kind}-001", f"{kind}-002"]
    assert [entry.title for entry in book.record.list(kind=kind)] == ["a", "b"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("add poem --title T", "unknown kind 'poem'"),
        ("add note --title T --set status=Done", "unknown NOTE status 'Done'"),
        ("add note --title T --set paper=LIT-9", "there is no entry LIT-009"),
        ("add note --title T --set paper=NOTE-1", "`paper` must reference a LIT, got NOTE-001"),
        ("add note --title T --set tags", "not of the form NAME=VALUE"),
        ("add note --title T --to NOTE-1", "only a claim"),
        ("add note --title=", "title must be a non-empty string, got ''"),
        ("set NOTE-1 tags=a status=Done", "unknown NOTE status"),
        ("set NOTE-1 number=2", "is derived from the filename"),
        ("set NOTE-1.C1 verdict=reproduced", "unknown field of a claim row"),
        ("set NOTE-1.C9 strength=weak", "NOTE-001 has no claim C9"),
        ("link NOTE-1 likes NOTE-1", "unknown NOTE relation"),
        ("link NOTE-1 extends NOTE-1", "cannot be linked to itself"),
        ("show ../../etc", "is not an id"),
        ("claims --verdict fine", "unknown verdict"),
        ("bind NOTE-1.C99", "C99"),
        ("render --format pdf", "unknown format"),
        ("init --example", "already holds"),
        ("demo .", "already holds"),
        ("init claimbook.yaml", "claimbook.yaml"),
    ],
)
def test_invalid_input_gives_one_line_error_and_changes_nothing(note, command, message):
    assert message in note.assert_rejected(*command.split())


@pytest.mark.parametrize(("bom", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_edit_preserves_unrelated_formatting(book, bom, newline):
    def convert_text(text):
        return bom + text.replace("\n", newline)

    for title in "ab":
        book.record.add("lit", title)
    book.write_file(NOTE, convert_text(FORMATTED_NOTE).encode())
    book.record.set("NOTE-1", status="Skimmed", tags=["a", "b", "ü"], arxiv=None)
    book.record.link("NOTE-1", "extends", "LIT-1", "LIT-2")
    book.record.add("claim", "Two", to="NOTE-1")
    assert book.read_file(NOTE) == convert_text(
        FORMATTED_NOTE.replace("'Read'", "Skimmed")
        .replace("[a, b]", "[a, b, ü]")
        .replace("arxiv: 2311.17030\n", "  - LIT-002\n")
        .replace("§1 |\n", "§1 |\n| C2 | Two |  |  |\n")
    )


@pytest.mark.slow
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(TEXTS, TEXTS)
def test_arbitrary_text_round_trips(note, first, second):
    note.record.set("NOTE-1", title=first, remark=second)
    note.record.set("NOTE-1.C1", claim=first, support=second)
    entry = note.record.show("NOTE-1")
    title, support = (" ".join(text.split()) for text in (first, second))
    assert (entry.title, entry.fields["remark"]) == (title, second)
    assert [(c.text, c.strength, c.support) for c in entry.claims] == [
        (title, "strong", support),
        ("It is large", "weak", "§2"),
    ]
    front_matter = note.read_file(NOTE).split("\n---\n")[0]
    assert str(yaml.safe_load(front_matter)["remark"]) == second


def test_add_uses_template_and_temporary_id(book):
    book.write_file("claimbook.yaml", "kinds: {NOTE: {allocate: merge}}")
    book.write_file(
        "record/notes.d/_template.md",
        """
        ---
        # Say how far you read.
        status: Skimmed
        title: TITLE
        paper: LIT-000
        ---
        # NOTE-NNN: TITLE

        ## Claims

        | id | claim | strength | support |
        |---|---|---|---|
        | C1 | an example | weak | none |
        """,
    )
    id = book("add", "note", "--title", "A: b").stdout.strip()
    text = book.read_file(f"record/notes.d/{id}.md")
    assert id.startswith("NOTE-tmp")
    assert text.startswith("---\n# Say how far you read.\nstatus: Skimmed\ntitle: 'A: b'\n")
    assert f"# {id}: A: b" in text
    assert ("LIT-000" in text, book.list_ids("claims")) == (False, [])
    assert book("renumber").stdout == f"{id} -> NOTE-001\n"
    assert book.record.show(id).id == "NOTE-001"


def test_supersede_sets_status_and_rejects_cycles(book):
    for id in ("CLAIM-001", "CLAIM-002"):
        book.write_entry(id, "# kept")
    book.write_entry("CLAIM-003", "rests_on: CLAIM-001")
    before = book.read_file(CLAIM)
    assert "CLAIM-003" in book("supersede", "claim-1", "claim-2").stderr
    changed = before.replace("Active", "Superseded")
    assert book.read_file(CLAIM) == changed.replace(
        "# kept\n", "# kept\nsuperseded_by:\n- CLAIM-002\n"
    )
    assert "itself supersedes" in book.assert_rejected("supersede", "CLAIM-2", "CLAIM-1")


def test_row_as_source_is_rejected_with_an_alternative(book):
    book.write_file(NOTE, FORMATTED_NOTE)
    book.write_entry("CLAIM-001")
    message = book.assert_rejected("link", "NOTE-1.C1", "rests_on", "CLAIM-1")
    assert "NOTE-001.C1 has no front matter" in message
    assert "link from NOTE-001, or add the claim as a CLAIM entry" in message
    assert "supersede NOTE-001" in book.assert_rejected("supersede", "NOTE-1.C1", "CLAIM-1")
