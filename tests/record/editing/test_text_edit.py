import pytest

from claimbook import InputError


def test_edit_writes_valid_text_and_saves_invalid_text_as_draft(book, monkeypatch):
    book.write_entry("CLAIM-001")
    monkeypatch.setenv("VISUAL", "perl -pi -e s/About/On/")
    assert book("edit", "claim-1").exit_status == 0
    assert book.record.show("CLAIM-1").title == "On claim-001"
    monkeypatch.setenv("VISUAL", "perl -pi -e s/status/title/")
    assert "CLAIM-001.md:3" in book.assert_rejected("edit", "claim-1")
    (draft,) = book.root.glob(".claimbook/drafts/*")
    assert "title: Active" in draft.read_text()


def test_edit_does_not_overwrite_concurrent_change(book):
    book.write_entry("CLAIM-001")

    def edit_concurrently(text):
        book.record.set("CLAIM-1", status="Rejected")
        return text + "More."

    with pytest.raises(InputError, match="changed while you edited"):
        book.record.edit("CLAIM-1", edit_concurrently)
    assert book.record.show("CLAIM-1").status == "Rejected"


def test_unchanged_edit_clears_findings_of_previous_write(book):
    book.write_entry("CLAIM-001")
    book.record.add("note", "No paper")
    assert [finding.rule for finding in book.record.unfinished()] == ["missing-field"]
    book.record.edit("CLAIM-1", lambda text: text)
    assert book.record.unfinished() == []


def test_edit_changes_the_indexed_file_and_not_its_duplicate(book):
    book.write_entry("CLAIM-001")
    path = book.root / "record/claims.d/CLAIM-001.md"
    old_text = path.read_text()
    duplicate_path = book.write_file("record/claims.d/CLAIM-001 (copy).md", old_text)
    book.record.edit("CLAIM-1", lambda text: text + "More.")
    assert (path.read_text(), duplicate_path.read_text()) == (old_text + "More.", old_text)
