import csv
import io

import pytest

from claimbook import InputError


def test_list_and_claims_filters(linked_record):
    assert linked_record.list_ids("list", "--tag", "probing") == ["LIT-001"]
    assert linked_record.list_ids("list", "--kind", "claim", "--status", "proposed") == [
        "CLAIM-131"
    ]
    assert linked_record.list_ids("list", "--where", "role=Thesis") == ["CLAIM-130"]
    assert linked_record.list_ids("list", "--where", "paper=lit-1") == ["NOTE-001"]
    assert linked_record.list_ids("claims", "--where", "paper=lit-1", "--strength", "weak") == [
        "NOTE-001.C1"
    ]
    assert linked_record.list_ids("claims", "--status", "active") == ["CLAIM-130"]


@pytest.mark.parametrize(
    ("method", "filters"),
    [
        ("list", {}),
        ("list", {"kind": "claim", "status": "active"}),
        ("list", {"tag": "probing"}),
        ("list", {"where": {"paper": "lit-1"}}),
        ("claims", {}),
        ("claims", {"id": "NOTE-1"}),
        ("claims", {"strength": "weak", "where": {"paper": "lit-1"}}),
        ("claims", {"status": "active"}),
        ("claims", {"verdict": "not-run"}),
        ("claims", {"verdict": "no-evidence"}),
    ],
)
def test_pages_are_slices_of_the_whole_listing(linked_record, method, filters):
    binding = {"command": "true", "holds_if": ["exit_status == 0"]}
    linked_record.record.set_binding("LIT-1", binding)
    list_items = getattr(linked_record.record, method)
    items = list_items(**filters)
    assert len(items) == items.total > 0
    for offset in range(len(items) + 2):
        page = list_items(**filters, offset=offset, limit=2)
        assert (page, page.total) == (items[offset : offset + 2], len(items))


@pytest.mark.parametrize("name", ["offset", "limit"])
def test_negative_offset_or_limit_is_rejected(book, name):
    for list_items in (book.record.list, book.record.claims):
        with pytest.raises(InputError, match=f"{name} must be an integer from 0 .*, got -1"):
            list_items(**{name: -1})


@pytest.mark.parametrize("title", ["=1+1", "@SUM(A1)", "-2+3", "+x"])
def test_csv_escapes_formulas(book, title):
    book.record.add("claim", title)
    for command in (["list"], ["claims"], ["sql", "SELECT title FROM entry"]):
        _, row = csv.reader(io.StringIO(book(*command, "--csv").stdout))
        assert f"'{title}" in row


def test_claim_without_a_strength_shows_its_warrant(book):
    book.write_entry("CLAIM-001", "warrant: empirical")
    book.write_entry("CLAIM-002", "warrant: empirical; strength: weak")
    first, second = book("claims").stdout.splitlines()
    assert ("warrant: empirical" in first, "warrant" in second) == (True, False)
    assert [claim.strength for claim in book.record.claims()] == ["ungraded", "weak"]
