def test_status_reports_risks_and_next_actions(linked_record):
    linked_record.write_entry("NOTE-002", "paper: LIT-001", status="Read")
    linked_record("set", "THEORY-1", "status=rejected")
    summary = linked_record("status", "--json").json
    assert (summary["notes_without_claims"], summary["at_risk"], summary["warnings"]) == (
        ["NOTE-002"],
        ["CLAIM-130", "CLAIM-131"],
        1,
    )
    assert "claimbook impact THEORY-001" in linked_record("status").stdout


def test_status_does_not_suggest_rows_for_a_paper_that_has_a_theory(linked_record):
    linked_record.write_entry("LIT-002")
    linked_record.write_entry("NOTE-002", "paper: LIT-002", status="Read")
    linked_record.write_entry("NOTE-003", "paper: LIT-001", status="Read")
    assert "--to NOTE-002 " in linked_record.record.status().next[-1]
    linked_record.record.link("THEORY-1", "source", "LIT-2")
    assert linked_record.record.status().next == []
