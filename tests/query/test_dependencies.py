import pytest


def get_risks(book):
    rows = book("claims", "--at-risk", "--json").json
    return {row["id"]: (row["label"], " ".join(row["path"]), row["cause"]) for row in rows}


def test_why_and_impact_expand_shared_nodes_and_cycles_once(book):
    book.write_entry("CLAIM-001", "rests_on: [CLAIM-002, CLAIM-003]")
    book.write_entry("CLAIM-002", "rests_on: CLAIM-004")
    book.write_entry("CLAIM-003", "rests_on: [CLAIM-004, CLAIM-099]")
    book.write_entry("CLAIM-004", "rests_on: CLAIM-001")
    assert book("why", "claim-1").stdout.splitlines() == [
        "CLAIM-001  [Active]  About claim-001",
        "├─ CLAIM-002  [Active]  (rests_on)  About claim-002",
        "│  └─ CLAIM-004  [Active]  (rests_on)  About claim-004",
        "│     └─ CLAIM-001  [Active]  (rests_on; cycle)",
        "└─ CLAIM-003  [Active]  (rests_on)  About claim-003",
        "   ├─ CLAIM-004  [Active]  (rests_on; shown above)",
        "   └─ CLAIM-099  [missing]  (rests_on)",
    ]
    assert {*book.list_ids("impact", "CLAIM-2")} == {f"CLAIM-00{n}" for n in range(1, 5)}


@pytest.mark.slow
def test_long_dependency_chain_does_not_overflow_stack(book):
    book.write_entry("CLAIM-001", status="Rejected")
    for number in range(2, 1201):
        book.write_entry(
            f"CLAIM-{number:03}", f"rests_on: [CLAIM-{number - 1}, CLAIM-{number // 2}]"
        )
    assert (
        len(set(book.list_ids("why", "CLAIM-1200")))
        == len(book.list_ids("claims", "--at-risk"))
        == 1199
    )
    assert book("check").exit_status == 0


def test_converses_former_ids_and_arguments_are_dependencies(book):
    book.write_entry("CLAIM-001", "grounds: THEORY-tmpaaaaa")
    book.write_entry("THEORY-001", "formerly: [THEORY-tmpaaaaa]; supports: [CLAIM-001]")
    book.write_entry("TERM-001", "used_by: CLAIM-001")
    book.write_entry("ARG-001", "concludes: CLAIM-001")
    book.write_entry("ARG-002", "concludes: CLAIM-001", status="Rejected")
    book.write_entry("LIT-001", "corroborates: CLAIM-001")
    assert sorted(book.list_ids("why", "CLAIM-1")) == ["ARG-001", "TERM-001", "THEORY-001"]


def test_contradicted_row_propagates_to_dependents_of_its_paper(linked_record):
    linked_record.write_entry("CLAIM-132", "rests_on: NOTE-001.C1")
    linked_record.bind_claim("return {'x': -1}")
    assert get_risks(linked_record) == {}
    linked_record("verify")
    path = "CLAIM-130 THEORY-001 LIT-001 NOTE-001 NOTE-001.C1"
    assert get_risks(linked_record) == {
        "CLAIM-130": ("source challenged", path, "contradicted"),
        "CLAIM-131": ("source challenged", f"CLAIM-131 {path}", "contradicted"),
        "CLAIM-132": ("at risk", "CLAIM-132 NOTE-001.C1", "contradicted"),
    }
    labels = {
        row["id"]: row["label"] for row in linked_record("impact", "NOTE-1.C1", "--json").json
    }
    weak = dict.fromkeys(["THEORY-001", "CLAIM-130", "CLAIM-131"], "source challenged")
    assert labels == {"CLAIM-132": "", **weak}
    assert "NOTE-001.C1" in linked_record.list_ids("why", "CLAIM-131")

    linked_record.replace_text("evidence/n/c1.py", "-1", "1")
    assert get_risks(linked_record)["CLAIM-131"][2] == "stale, last contradicted"
    linked_record("verify")
    assert get_risks(linked_record) == {}

    linked_record.replace_text("evidence/n/c1.py", "1}", "2}")
    assert get_risks(linked_record) == {"CLAIM-132": ("at risk", "CLAIM-132 NOTE-001.C1", "stale")}
