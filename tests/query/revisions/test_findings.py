import pytest


def list_new_findings(book):
    result = book("check", "--since", "HEAD", "--json")
    return result.exit_status, [(row["rule"], row["line"]) for row in result.json]


@pytest.fixture
def faulty(book, repository):
    """A commit with a dangling reference in CLAIM-001 and a receipt that is not JSON."""
    book.write_entry("CLAIM-001", "rests_on: CLAIM-404")
    book.write_file("receipts/CLAIM-001/a.json", "{\n,")
    repository.commit_all()
    assert book("check").exit_status == 1
    return book


def test_shifted_findings_are_not_new(faulty):
    faulty.write_entry("CLAIM-001", "tags: [a]; keywords: [b]; rests_on: CLAIM-404")
    faulty.write_file("receipts/CLAIM-001/a.json", "{\n\n\n  ,")
    assert list_new_findings(faulty) == (0, [])


def test_moved_or_renumbered_entry_has_no_new_finding(book, repository):
    path = book.write_entry("CLAIM-001", "rests_on: CLAIM-404")
    repository.commit_all()
    path.rename(book.write_file("record/other.d/CLAIM-001.md", ""))
    assert list_new_findings(book) == (0, [])
    book.record.renumber("CLAIM-1", "CLAIM-9")
    assert list_new_findings(book) == (0, [])


def test_new_error_fails_although_another_was_fixed(faulty):
    faulty.write_entry("CLAIM-001", "rests_on: CLAIM-405")
    assert list_new_findings(faulty) == (1, [("dangling-reference", 4)])


def test_equal_finding_in_another_entry_is_new(faulty):
    faulty.write_entry("CLAIM-002", "rests_on: CLAIM-404")
    assert list_new_findings(faulty) == (1, [("dangling-reference", 4)])


def test_new_warning_is_listed_and_passes(faulty):
    faulty.write_entry("CLAIM-002", body="See CLAIM-404.")
    assert list_new_findings(faulty) == (0, [("dangling-reference", 6)])


def test_repeated_finding_is_new_at_the_added_line(book, repository):
    table = "## Claims\n| id | claim | strength | support |\n|-|-|-|-|\n{}| x | Old | weak | a |\n"
    book.write_entry("NOTE-001", body=table.format(""), status="Read")
    repository.commit_all()
    book.write_entry("NOTE-001", body=table.format("| x | New | weak | a |\n"), status="Read")
    assert list_new_findings(book) == (1, [("malformed-row", 9)])
