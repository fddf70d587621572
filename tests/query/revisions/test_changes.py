import shutil

import pyromark
import pytest

from claimbook.cli.output.changes import MAX_MARKDOWN_LENGTH
from claimbook.record.store import indexer

pytestmark = pytest.mark.slow

NOTE = "record/notes.d/NOTE-001.md"


def list_changes(book, *revisions):
    rows = book("diff", *revisions or ["HEAD"], "--json").json
    return [tuple(row[key] for key in ("type", "id", "before", "after")) for row in rows]


@pytest.fixture
def verified(note, repository):
    """A commit in which C1 and C2 hold, and CLAIM-001 rests on C1."""
    note.bind_claim("return {'x': 1}")
    note.bind_claim("return {'y': 1}", "holds_if: [y > 0]", row="C2")
    note.write_entry("CLAIM-001", "rests_on: NOTE-001.C1")
    note.record.verify()
    repository.commit_all()
    return note


def test_unchanged_record_has_no_changes(verified):
    assert verified("diff", "HEAD") == (0, "0 changes\n", "")


def test_changed_piece_is_reported_under_an_unchanged_mark(note, repository):
    note.write_entry("THEORY-001")
    note.write_file("evidence/a.py", "def measure(run): return {'x': 1}")
    pieces = [
        {"name": name, "script": "a.py", "holds_if": [condition]}
        for name, condition in (("one", "x > 5"), ("two", "x > 0"))
    ]
    note.record.set_binding("THEORY-1", pieces)
    note.record.verify()
    repository.commit_all()
    note.replace_text("evidence/THEORY-001.yaml", "x > 0", "x > 3")
    assert list_changes(note) == [
        ("contradicted", "THEORY-001", "two: holds", "two: contradicted"),
        ("criteria-tightened", "THEORY-001", "x > 0", "x > 3"),
    ]


def test_rewording_makes_a_claim_stale_and_its_dependent_at_risk(verified, repository):
    verified.record.set("NOTE-1.C1", claim="The effect is huge", strength="weak")
    expected = [
        ("stale", "NOTE-001.C1", "holds", "stale"),
        ("at-risk", "CLAIM-001", "", "at risk: CLAIM-001 → NOTE-001.C1 (stale)"),
        ("claim-reworded", "NOTE-001.C1", "The effect is real", "The effect is huge"),
        ("claim-regraded", "NOTE-001.C1", "strong", "weak"),
        ("entry-modified", "NOTE-001", "", ""),
    ]
    assert list_changes(verified) == expected
    repository.commit_all()
    verified.record.add("term", "Not committed")
    assert list_changes(verified, "HEAD~1", "HEAD") == expected
    assert [row[0] for row in list_changes(verified, "HEAD", "HEAD~1")][1:3] == [
        "mark-changed",
        "risk-cleared",
    ]


def test_emphasis_is_not_a_rewording(verified):
    verified.record.set("NOTE-1.C1", claim="The effect is *real*")
    assert list_changes(verified) == [("entry-modified", "NOTE-001", "", "")]


def test_contradiction_and_its_concealment_are_reported(verified, repository):
    verified.replace_text("evidence/n/c2.py", "1", "-1")
    verified.record.verify()
    assert list_changes(verified) == [("contradicted", "NOTE-001.C2", "holds", "contradicted")]
    repository.commit_all()
    verified.replace_text("evidence/NOTE-001.yaml", "y > 0", "y > -2")
    assert list_changes(verified) == [
        ("criteria-loosened", "NOTE-001.C2", "y > 0", "y > -2"),
        ("mark-changed", "NOTE-001.C2", "contradicted", "holds"),
    ]
    shutil.rmtree(verified.root / "receipts/NOTE-001/C2")
    assert "Receipts removed (1)\n  NOTE-001.C2" in verified("diff", "HEAD").stdout


def test_added_removed_and_unreadable_items(verified):
    verified.replace_text(NOTE, "| C2 |", "| C3 |")
    verified.write_file("record/claims.d/CLAIM-001.md", "---\ntitle: [\n---\n")
    verified.write_entry("TERM-001")
    changes = verified.record.diff_revisions("HEAD")
    assert [(change.type, change.id, change.detail) for change in changes] == [
        ("claim-removed", "NOTE-001.C2", "its last mark: holds"),
        ("entry-unreadable", "CLAIM-001", ""),
        ("claim-added", "NOTE-001.C3", ""),
        ("entry-added", "TERM-001", ""),
        ("entry-modified", "NOTE-001", "body"),
    ]


def test_retiring_an_entry_puts_its_dependents_at_risk(verified):
    verified.record.set("NOTE-1", status="Unread")
    assert list_changes(verified) == [
        ("at-risk", "CLAIM-001", "", "at risk: CLAIM-001 → NOTE-001.C1 (Unread)"),
        ("entry-modified", "NOTE-001", "Read", "Unread"),
    ]


def test_renumbered_entry_keeps_its_claims_and_evidence(verified):
    verified.record.renumber("NOTE-1", "NOTE-7")
    assert list_changes(verified) == [
        ("entry-renumbered", "NOTE-007", "NOTE-001", "NOTE-007"),
        ("entry-modified", "CLAIM-001", "", ""),
        ("entry-modified", "NOTE-007", "", ""),
    ]


def test_line_endings_and_a_byte_order_mark_are_no_change(verified):
    for path in (NOTE, "evidence/NOTE-001.yaml"):
        text = "\ufeff" + verified.read_file(path).replace("\n", "\r\n")
        verified.write_file(path, text.encode())
    assert list_changes(verified) == []


def test_record_that_did_not_exist_is_added(note, repository):
    repository.run_git("commit", "--quiet", "--allow-empty", "--message=Empty")
    assert [row[1] for row in list_changes(note)] == ["NOTE-001.C1", "NOTE-001.C2", "NOTE-001"]


def test_only_files_that_differ_are_parsed(note, repository, advanced_clock, monkeypatch):
    note.write_entry("TERM-001")
    repository.commit_all()
    note.record.set("TERM-1", title="About term-002")
    parsed_paths, build_rows = [], indexer.build_rows

    def record_path(root, source, *arguments):
        parsed_paths.append(source.path)
        return build_rows(root, source, *arguments)

    monkeypatch.setattr(indexer, "build_rows", record_path)
    assert list_changes(note) == [("entry-modified", "TERM-001", "", "")]
    assert parsed_paths == ["record/terms.d/TERM-001.md"]


def test_markdown_omits_unpublished_entries(note, repository):
    note.write_entry("TERM-001", "publish: false; rests_on: NOTE-001")
    note.write_entry("TERM-002", "rests_on: TERM-001")
    note.write_entry("TERM-003")
    note.write_entry("CLAIM-004", "publish: false")
    note.write_entry("TERM-005", "publish: false")
    repository.commit_all()
    note.record.set("NOTE-1", status="Unread")
    note.record.set("NOTE-1.C1", claim="The effect is real <!-- a secret -->")
    note.record.set("TERM-3", publish="false", title="A secret")
    note.record.set("CLAIM-4", publish=None, title="Now public")
    (note.root / "record/terms.d/TERM-005.md").unlink()
    markdown = note("diff", "HEAD", "--format", "md").stdout
    assert "TERM-002 → an unpublished entry → NOTE-001" in markdown
    assert "### Entries added (1)\n\n- **CLAIM-004** `Now public`" in markdown
    hidden_texts = ["TERM-001", "TERM-003", "TERM-005", "secret", "About claim-004"]
    assert [text for text in hidden_texts if text in markdown] == []
    assert all(text in note("diff", "HEAD").stdout for text in hidden_texts)


@pytest.mark.parametrize(
    "title", ["@team fixes #12", "`a` ``b`` `", "<img src=x> ![a](b) **c** | $x$ &amp; \\"]
)
def test_markdown_keeps_a_title_as_text(book, repository, title):
    repository.commit_all()
    book.record.add("term", title)
    events = list(pyromark.events(book("diff", "HEAD", "--format", "md").stdout))
    assert [event for event in events if "Code" in event] == [{"Code": title}]


def test_long_markdown_fits_a_comment_and_counts_the_rest(book, repository):
    repository.commit_all()
    for number in range(1, 8):
        book.record.add("term", f"{number} {'x' * 9_000}")
    markdown = book("diff", "HEAD", "--format", "md").stdout
    assert len(markdown) < MAX_MARKDOWN_LENGTH
    assert ("(7)" in markdown, markdown.count("- **"), "- 1 not shown" in markdown) == (
        True,
        6,
        True,
    )
