import pytest

from tests.luria_record import write_luria_record

NOTE = "record/notes.d/NOTE-001.md"


def get_risks(book):
    rows = book("claims", "--at-risk", "--json").json
    return {row["id"]: (row["label"], row["path"][-1], row["cause"]) for row in rows}


def break_front_matter(book, path):
    book.replace_text(path, "title: ", "title: a: ")


def test_retired_claim_is_a_cause_but_is_not_at_risk(book):
    book.write_entry("CLAIM-001", status="Rejected")
    book.write_entry("CLAIM-002", "rests_on: CLAIM-001", status="Superseded")
    book.write_entry("CLAIM-003", "rests_on: CLAIM-002")
    assert get_risks(book) == {"CLAIM-003": ("at risk", "CLAIM-002", "Superseded")}


def test_risk_is_acknowledged_only_if_every_path_is(book):
    book.write_entry("LIT-001", status="Rejected")
    book.write_entry("LIT-002", status="Rejected")
    book.write_entry("CLAIM-001", "grounds: LIT-001", "<!-- inactive-ok-file: LIT-001 — known -->")
    book.write_entry("CLAIM-002", "rests_on: CLAIM-001")
    book.write_entry("CLAIM-003", "grounds: LIT-002")
    book.write_entry(
        "CLAIM-004", "grounds: LIT-001; rests_on: CLAIM-003", "<!-- inactive-ok-file: LIT-001 -->"
    )
    assert get_risks(book) == {
        "CLAIM-001": ("at risk, acknowledged", "LIT-001", "Rejected"),
        "CLAIM-002": ("at risk, acknowledged", "LIT-001", "Rejected"),
        "CLAIM-003": ("at risk", "LIT-002", "Rejected"),
        "CLAIM-004": ("at risk", "LIT-002", "Rejected"),
    }
    assert [claim.risk.acknowledged for claim in book.record.claims(at_risk=True)] == [
        *(True, True, False, False)
    ]
    assert "at risk, acknowledged: CLAIM-001 → LIT-001" in book("claims", "--at-risk").stdout
    assert book.record.status().acknowledged == ["CLAIM-001", "CLAIM-002"]
    assert "4 at risk (2 acknowledged)" in book("status").stdout
    assert "At risk, acknowledged" in book.record.render("CLAIM-1")[0].read_text()


@pytest.mark.parametrize(
    ("directive", "is_acknowledged"),
    [
        ("pattern-ok-file: weak-base, other LIT-001 until 2999-01-01 — a reason", True),
        ("pattern-ok: weak-base until 2999-01-01", True),
        ("pattern-ok-file: weak-base LIT-001 until 2001-01-01", False),
        ("pattern-ok-file: weak-base LIT-001", False),
        ("pattern-ok-file: weak-base FAR-LIT-001 until 2999-01-01", False),
        ("pattern-ok-file: other LIT-001 until 2999-01-01 — not weak-base", False),
        ("inactive-ok-file: LIT-001", False),
    ],
)
def test_dated_pattern_needs_an_unexpired_directive(book, directive, is_acknowledged):
    write_luria_record(book).write_entry("LIT-001", status="Lost")
    book.write_entry("CLAIM-001", "grounds: LIT-001", f"Text.\n\n<!-- {directive} -->")
    (claim,) = book.record.claims(at_risk=True)
    assert claim.risk.acknowledged == is_acknowledged
    expected = [] if is_acknowledged else ["rests-on-retired warning CLAIM-001.md:4"]
    assert book.list_findings() == expected


@pytest.mark.parametrize(
    ("claim_fields", "theory_fields"),
    [
        ("grounds: THEORY-001", ""),
        ("", "supports:; - CLAIM-001"),
        ("grounds: THEORY-tmpaaaaa", "formerly: [THEORY-tmpaaaaa]"),
    ],
)
def test_unreadable_entry_puts_its_dependents_at_risk(book, claim_fields, theory_fields):
    book.write_entry("CLAIM-001", claim_fields)
    book.write_entry("THEORY-001", theory_fields, status="Rejected")
    break_front_matter(book, "record/theory.d/THEORY-001.md")
    assert get_risks(book) == {"CLAIM-001": ("at risk", "THEORY-001", "unreadable")}
    assert "THEORY-001  [unreadable]" in book("why", "CLAIM-1").stdout
    assert book.record.status().unreadable == ["THEORY-001"]
    assert [finding.rule for finding in book.record.check()] == [
        "unreadable-entry",
        "unreadable-link",
    ]


def test_objection_in_an_unreadable_entry_is_reported(book):
    book.write_entry("CLAIM-001")
    path = book.write_entry("CLAIM-002", "objects_to: [CLAIM-001]")
    path.write_bytes(path.read_bytes() + b"caf\xe9")
    (finding,) = book.record.check(rule="unreadable-link")
    assert (finding.line, "`objects_to: CLAIM-001`" in finding.message) == (4, True)


def test_entry_whose_front_matter_is_not_recognized_is_a_cause(book):
    book.write_entry("CLAIM-001", "grounds: LIT-001")
    book.write_file("record/literature.d/LIT-001.md", "title: T\nstatus: Rejected\n---\n")
    assert get_risks(book) == {"CLAIM-001": ("at risk", "LIT-001", "without a status")}


@pytest.mark.parametrize("damaged", ["note", "row", "receipt"])
def test_parse_error_does_not_hide_a_contradiction(linked_record, damaged):
    linked_record.write_entry("CLAIM-132", "rests_on: NOTE-001.C1")
    linked_record.bind_claim("return {'x': -1}")
    linked_record("verify")
    expected = {id: risk[:2] for id, risk in get_risks(linked_record).items()}
    assert len(expected) == 3
    if damaged == "note":
        break_front_matter(linked_record, NOTE)
    elif damaged == "row":
        linked_record.replace_text(NOTE, "| weak |", "| a | weak | b | strong |")
    else:
        next(linked_record.root.glob("receipts/*/*/*.json")).write_text("{")
    risks = get_risks(linked_record)
    assert {id: risk[:2] for id, risk in risks.items()} == expected
    assert all("unreadable" in cause for *_, cause in risks.values())
