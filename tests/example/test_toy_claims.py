"""The scripts and shipped receipts of CLAIM-152, THEORY-243 and THEORY-1002."""

import pytest

from claimbook import Record


@pytest.fixture
def example(tmp_path):
    return Record.init(tmp_path, example=True)


def run_trial(example, claim_id, **overrides):
    """Return the mark of a `quick` trial of the one piece that has a key of `overrides`."""
    (result,) = example.verify(claim_id, profile="quick", set=overrides)
    (mark,) = result.result.piece_marks
    return mark


@pytest.mark.parametrize("claim_id", ["CLAIM-152", "THEORY-243", "THEORY-1002"])
def test_shipped_receipts_are_fresh_and_controls_fail(example, claim_id):
    (result,) = example.verify(claim_id, dry_run=True)
    mark = result.mark
    assert mark.verdict not in ("stale", "not-run", "error")
    controls = [control for piece in mark.piece_marks for control in piece.controls]
    assert {control.outcome for control in controls} == {"failed"}


@pytest.mark.slow
def test_rotated_network_has_the_weights_of_the_paper(example):
    mark = run_trial(example, "THEORY-243", pairs=50)
    assert mark.verdict == "reproduced"
    weights = [
        mark.measured[f"rotated_unit_{unit}_{side}_weight"]
        for side in ("input", "output")
        for unit in (1, 2, 3)
    ]
    assert weights == pytest.approx([0.5**0.5, -(1.5**0.5), 0, 2**0.5, 0, 3**0.5])


@pytest.mark.slow
def test_narrow_random_networks_leave_the_claim_untested(example):
    mark = run_trial(example, "THEORY-1002", widths=[16, 64], train_pairs=10000)
    assert mark.verdict == "inconclusive"
    assert mark.measured["accuracy_16"] == pytest.approx(0.5, abs=0.02)
    assert mark.measured["widest_accuracy"] == mark.measured["accuracy_64"]


@pytest.mark.slow
def test_neuron_test_recovers_overlap_in_toy_networks(example):
    assert run_trial(example, "CLAIM-152", networks=1).verdict == "holds"


@pytest.mark.slow
def test_mlp8_measurements_match_expected(example):
    mark = run_trial(example, "CLAIM-152", layer=8)
    # Regression values of `quick`. The tolerances allow for rounding that the optimizer amplifies.
    expected = {
        "das_fldd": (47.64, 1),
        "promoting_fldd": (19.15, 0.2),
        "opposing_fldd": (-24.01, 0.2),
        "cancelled_share": (0.402, 0.015),
        "chance_share": (0.365, 0.015),
    }
    assert mark.verdict == "holds"
    assert {name: mark.measured[name] for name in expected} == {
        name: pytest.approx(value, abs=tolerance) for name, (value, tolerance) in expected.items()
    }
