"""Records as earlier releases stored them. Their files must never be changed to make this pass."""

from pathlib import Path

import pytest

from claimbook import Record


def test_version_1_record_loads_without_loss(tmp_path):
    record = Record((Path(__file__).parent / "1").copy(tmp_path / "record"))
    assert record.check() == []
    assert [
        (claim.id, claim.strength, claim.verdict, claim.measured) for claim in record.claims()
    ] == [
        ("CLAIM-001", "ungraded", "error", {"range": 2.5}),
        # Its interval, [2, 3], is wider than `within: 0.1`, so the reported number is undecided.
        ("NOTE-001.C1", "strong", "holds", {"range": 2.5}),
        ("NOTE-001.C2", "mixed", "contradicted", {"range": 2.5}),
    ]
    assert [run.verdict for run in record.history("NOTE-1.C1")] == ["holds", "stand-in"]
    assert [claim.id for claim in record.claims(at_risk=True)] == ["CLAIM-001"]
    assert record.show("LIT-1").fields["arxiv"] == "0000.00010"
    assert record.show("NOTE-1.C1").mark.receipt.tables[0].rows == [[2.0], [3.0]]


def test_version_2_record_loads_without_loss(tmp_path):
    record = Record((Path(__file__).parent / "2").copy(tmp_path / "record"))
    assert record.check() == []
    claims = record.claims()
    assert [(claim.id, claim.verdict) for claim in claims] == [
        ("CLAIM-001", "holds"),
        ("NOTE-001.C1", "reproduced"),
        ("NOTE-001.C2", "contradicted"),
        ("THEORY-001", "contradicted"),
    ]
    assert claims[0].measured == {"reading": 2, "exit_status": 0}
    assert claims[1].measured == pytest.approx({"range": 2.51, "gauges": 2})  # the newest run
    assert claims[2].mark.receipt.structured["readings"] == {"north": 2, "south": 3}
    assert sorted(run.verdict for run in record.history("THEORY-1")) == [
        "contradicted",
        "holds",
        "holds",
    ]
    assert sorted(run.seed for run in record.history("NOTE-1.C1")) == [0, 1]
    assert [(control.name, control.outcome) for control in claims[1].mark.controls] == [
        ("flat", "failed")
    ]
    assert [claim.id for claim in record.claims(at_risk=True)] == ["CLAIM-001", "THEORY-001"]
