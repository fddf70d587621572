"""The evidence for the IOI circuit, causal tracing, and tracing's relation to edit success."""

import pytest

from claimbook import Record

CONTROLS = {
    "THEORY-980": "adjacent_heads",
    "THEORY-998": "first_subject_token",
    "THEORY-1024": "tracing_decides",
}


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    return Record.init(tmp_path_factory.mktemp("example"), example=True)


def run_trial(example, claim_id, **params):
    """Return the mark of a `quick` run with `params` overridden."""
    (result,) = example.verify(claim_id, profile="quick", set=params)
    assert result.result.verdict != "error", result.log_tail
    assert result.result.receipt.figures
    return result.result


@pytest.mark.parametrize(("claim_id", "control_name"), CONTROLS.items())
def test_shipped_receipt_is_fresh_and_its_control_failed(example, claim_id, control_name):
    (claim,) = example.claims(claim_id)
    assert claim.verdict not in ("stale", "error", "not-run")
    assert claim.mark.receipt.figures
    assert [(each.name, each.outcome) for each in claim.mark.controls] == [(control_name, "failed")]


@pytest.mark.slow
def test_ioi_script_finds_the_strongest_heads_of_each_class(example):
    mark = run_trial(example, "THEORY-980", prompt_count=8)
    direct, queries = (mark.receipt.structured[name] for name in ("direct_drop", "query_drop"))
    assert (len(direct), len(queries)) == (144, 120)
    assert max(direct, key=lambda head: direct[head]["value"]) == "9.9"
    assert min(direct, key=lambda head: direct[head]["value"]) == "10.7"
    assert max(queries, key=lambda head: queries[head]["value"]) in ("7.3", "7.9", "8.6", "8.10")
    assert mark.measured["backup_gain"] > 0


@pytest.mark.slow
def test_tracing_script_recovers_the_total_effect_at_the_last_state(example):
    measured = run_trial(example, "THEORY-998", max_fact_count=4, noise_sample_count=1).measured
    assert measured["final_state_peak"] == pytest.approx(measured["total_effect"], abs=0.01)
    assert 0 < measured["subject_state_peak"] < measured["total_effect"]


@pytest.mark.slow
def test_edit_script_detects_a_planted_dependence_on_tracing(example):
    params = {"max_fact_count": 6, "layers": [6, 11], "tokens_per_neuron": 2}
    actual = run_trial(example, "THEORY-1024", **params).measured
    planted = run_trial(example, "THEORY-1024", **params, discard_untraced_edits=True).measured
    assert actual["best_layer_rewrite"] == planted["best_layer_rewrite"] > 50
    assert planted["added_r2"] > actual["added_r2"] + 10
