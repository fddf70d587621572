from datetime import UTC, datetime
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claimbook.evidence.marks.verdicts import compute_verdict, judge_control
from claimbook.schema.evidence.binding import Criteria
from claimbook.schema.evidence.measurement import Measurement
from claimbook.schema.evidence.receipt import Receipt

SOURCE, SMALLER = "openai-community/gpt2-xl", "openai-community/gpt2"


def create_measurement(value):
    if isinstance(value, tuple):
        return Measurement(value=value[0], interval=value[1:])
    return Measurement(value=value)


def create_run(criteria, measured, model=SOURCE, loaded=None, seed=0, **fields):
    defaults = {"format": 1, "models": [{"name": loaded or model}]}
    return Receipt(
        started=datetime(2027, 1, 1, tzinfo=UTC),
        seconds=1,
        script="a.py",
        profile="",
        params={"model": model},
        seed=seed,
        criteria=criteria,
        measured={name: create_measurement(value) for name, value in measured.items()},
        fingerprint={"claim": "", "files": {}},
        python="3.11",
        packages={},
        **defaults | fields,
    )


def judge_run(holds_if, reported, measured, model=SOURCE, loaded=None, preconditions=(), **fields):
    criteria = Criteria(
        setting={"model": SOURCE}, preconditions=preconditions, holds_if=holds_if, reported=reported
    )
    return compute_verdict(criteria, create_run(criteria, measured, model, loaded, **fields))


def judge_pool(holds_if, reported, values, model=SOURCE, **options):
    """Judge one run for each value of x. None is a crash."""
    criteria = Criteria(setting={"model": SOURCE}, holds_if=holds_if, reported=reported)
    runs = [
        create_run(criteria, {}, model, seed=seed, error="It crashed.")
        if value is None
        else create_run(criteria, {"x": value}, model, seed=seed)
        for seed, value in enumerate(values)
    ]
    return compute_verdict(criteria, *runs, **options)


@pytest.mark.parametrize(
    ("holds_if", "reported", "measured", "in_source_setting", "in_other_setting"),
    [
        (["x > 0"], {"x": "1"}, {"x": 1}, "reproduced", "stand-in"),
        ([], {"x": "1"}, {"x": 1}, "reproduced", "inconclusive"),
        (["x > 0"], {}, {"x": 1}, "holds", "stand-in"),
        (["x > 0"], {"x": "9"}, {"x": 1}, "holds", "stand-in"),
        (["x > 0"], {"x": "1", "y": "9"}, {"x": 1, "y": 1}, "holds", "stand-in"),
        ([], {"x": "9"}, {"x": 1}, "contradicted", "inconclusive"),
        ([], {"x": "46.7"}, {"x": (2, -100, 100)}, "inconclusive", "inconclusive"),
        (["y > 0"], {"x": "46.7"}, {"x": (2, -100, 100), "y": 1}, "holds", "stand-in"),
        ([], {"x": "1", "y": "1"}, {"x": (1, -9, 9), "y": 1}, "inconclusive", "inconclusive"),
        ([], {"x": "1", "y": "9"}, {"x": (1, -9, 9), "y": 1}, "contradicted", "inconclusive"),
        (["x < 0"], {"x": "1"}, {"x": 1}, "contradicted", "inconclusive"),
        (["x < 0"], {}, {"x": (1, 0.5, 2)}, "contradicted", "inconclusive"),
        (["x > 0"], {"x": "1"}, {"x": (1, -1, 2)}, "inconclusive", "inconclusive"),
        (["x < 0"], {}, {"x": (1, -1, 2)}, "inconclusive", "inconclusive"),
        (["x > 0", "y > 0"], {}, {"x": (1, -1, 2), "y": -1}, "contradicted", "inconclusive"),
        (["x > 0", "y > 0"], {}, {"x": -1}, "error", "error"),
        (["x > 0"], {"y": "1"}, {"x": 1}, "error", "stand-in"),
        (["1 / x > 0"], {}, {"x": 0}, "error", "error"),
        (["x ** 0.5 > 0"], {}, {"x": -1}, "error", "error"),
        (["x * x > 0"], {}, {"x": 1e200}, "error", "error"),
    ],
)
def test_verdict_table(holds_if, reported, measured, in_source_setting, in_other_setting):
    assert judge_run(holds_if, reported, measured).verdict == in_source_setting
    assert judge_run(holds_if, reported, measured, SMALLER).verdict == in_other_setting


def test_stand_in_names_both_settings_and_judges_no_number():
    judgement = judge_run(["x > 0"], {"x": "1"}, {"x": 1}, SMALLER)
    assert f"Ran with model = {SMALLER}; the source has model = {SOURCE}." in judgement.reason
    assert [comparison.agrees for comparison in judgement.comparisons] == [None]


def test_crash_is_error_despite_measurements():
    assert judge_run(["x > 0"], {}, {"x": 1}, error="It crashed.").verdict == "error"


@pytest.mark.parametrize(
    ("loaded", "verdict"),
    [("gpt2-xl", "holds"), (SMALLER, "error"), ("gpt2", "error"), ("someone/gpt2-xl", "error")],
)
def test_loaded_model_must_match_setting(loaded, verdict):
    judgement = judge_run(["x > 0"], {}, {"x": 1}, loaded=loaded)
    assert judgement.verdict == verdict
    assert (SOURCE in judgement.reason and loaded in judgement.reason) == (verdict == "error")


@pytest.mark.parametrize(
    ("reported", "measured", "outcome"),
    [
        ({"value": "0.4", "within": "0.1"}, 0.3, "agrees"),
        ({"value": "0.4", "within": "0.1"}, 0.2999, "differs"),
        ({"value": "0.4", "within": "0.1"}, (0.2, 0, 1), "undecided"),
        ({"value": "0.4", "within": "0.1"}, (0.4, 0.3, 0.5), "agrees"),
        ({"value": "0.4", "within": "0.1"}, (0.4, 0.29, 0.5), "undecided"),
        ({"value": "0.4", "within": "0.1"}, (0.55, 0.5, 0.6), "undecided"),
        ({"value": "0.4", "within": "0.1"}, (0.55, 0.51, 9), "differs"),
        ({"value": "100", "within": "1"}, (102, 99, 105), "undecided"),
        ({"value": "0", "within": "1e-5"}, 9e-6, "agrees"),
        ({"value": "0", "within": "0"}, 1e-30, "differs"),
        ("1.1", 1.14, "agrees"),
        ("1.10", 1.14, "differs"),
        ("−8", -8.4, "agrees"),
        ("−8", 8, "differs"),
        ("100", (102, 92, 112), "agrees"),
        ("-100", (-102, -112, -92), "agrees"),
        ("100", (102, 91, 113), "undecided"),
        ("100", (102, 100.4, 104), "undecided"),
        ("1.10", (1.3, 1.0, 1.5), "undecided"),
        ("1.10", (1.3, 1.2, 1.5), "differs"),
        ("2e-3", 0.0024, "agrees"),
        ("2e-3", 0.0026, "differs"),
        ({"value": "10", "interval": [7, 13]}, 13, "agrees"),
        ({"value": "10", "interval": [7, 13]}, 13.1, "differs"),
        ({"value": "10", "interval": [7, 13]}, (14, 12, 16), "undecided"),
        ({"value": "10", "interval": [7, 13], "within": "1"}, 12, "differs"),
        ({"value": "10", "sd": "1", "n": 3}, 12.3, "agrees"),  # t = 2.309
        ({"value": "10", "sd": "1", "n": 3}, 12.32, "differs"),
    ],
)
def test_agreement_table(reported, measured, outcome):
    judgement = judge_run([], {"x": reported}, {"x": measured})
    (comparison,) = judgement.comparisons
    assert (comparison.outcome, comparison.agrees, judgement.verdict) in [
        ("agrees", True, "reproduced"),
        ("differs", False, "contradicted"),
        ("undecided", None, "inconclusive"),
    ]
    assert comparison.outcome == outcome


@pytest.mark.parametrize(
    ("measured", "verdict", "reason"),
    [
        ({"accuracy": 0.9, "x": -1}, "contradicted", "Fails: x > 0 (x = -1)."),
        ({"accuracy": 0.9, "x": 1}, "reproduced", "x = 1, reported 1"),
        ({"accuracy": 0.5, "x": -1}, "inconclusive", "accuracy > 0.8 (accuracy = 0.5)"),
        ({"accuracy": 0.5, "x": 1}, "inconclusive", "accuracy = 0.5"),
        ({"accuracy": 0.5}, "inconclusive", "accuracy = 0.5"),
        ({"accuracy": (0.9, 0.7, 1), "x": -1}, "inconclusive", "accuracy = 0.9 [0.7, 1]"),
        ({"x": 1}, "error", "returned no accuracy"),
    ],
)
def test_precondition_table(measured, verdict, reason):
    judgement = judge_run(["x > 0"], {"x": "1"}, measured, preconditions=["accuracy > 0.8"])
    assert (judgement.verdict, reason in judgement.reason) == (verdict, True)
    if verdict == "inconclusive":
        assert (judgement.conditions, judgement.comparisons[0].outcome) == ([], None)


SD = {"x": {"value": "10", "sd": "1", "n": 4}}  # t = 1.414 for 4 runs, and 2.236 for one


@pytest.mark.parametrize(
    ("holds_if", "reported", "values", "verdict", "reason"),
    [
        (["x > 0"], {}, [1, 2, 3], "holds", "All 3 runs hold"),
        (["x > 0"], {}, [-1, -2], "contradicted", "All 2 runs give contradicted"),
        (["x > 0"], {}, [1, -1, 2, -2, 3], "inconclusive", "3 of 5 runs hold (2 contradicted)"),
        (["x > 0"], {}, [1, (1, -1, 2)], "inconclusive", "1 of 2 runs hold (1 inconclusive)"),
        (["x > 0"], {}, [-1, (1, -1, 2)], "inconclusive", "0 of 2 runs hold"),
        (["x > 0"], {}, [1, None], "inconclusive", "(1 error). Seed 1: It crashed."),
        (["x > 0"], {}, [None, None], "error", "It crashed."),
        (["x > 0"], {"x": "1"}, [1, 1.2], "reproduced", "Every reported number agrees"),
        (["x > 0"], {"x": "1"}, [1, 2], "holds", "undecided: 1 of 1 (x = 1.5 [1, 2]"),
        ([], {"x": "1"}, [1, 2], "inconclusive", "1 of 2 runs hold"),
        ([], SD, [5, 15, 11, 13], "reproduced", "x = 11, reported 10 (sd 1, n = 4)"),
        ([], SD, [11, 12, 13, 12], "contradicted", "tolerance 1.414"),
        ([], SD, [12], "reproduced", "tolerance 2.236"),
    ],
)
def test_pooling_table(holds_if, reported, values, verdict, reason):
    judgement = judge_pool(holds_if, reported, values)
    assert judgement.verdict == verdict
    assert reason in judgement.reason


def test_pool_in_other_setting_is_at_best_stand_in():
    assert judge_pool(["x > 0"], {}, [1, 2], SMALLER).verdict == "stand-in"
    assert "1 of 2 runs hold" in judge_pool(["x > 0"], {}, [1, -2], SMALLER).reason


def test_exact_repetition_does_not_narrow_tolerance():
    criteria = Criteria(reported=SD)
    judgement = compute_verdict(criteria, *[create_run(criteria, {"x": 12})] * 4)
    assert (judgement.verdict, judgement.spread) == ("reproduced", {})
    runs = [create_run(criteria, {"x": 10 + seed}, seed=seed) for seed in (0, 1, 0, 1)]
    judgement = compute_verdict(criteria, *runs)
    assert ("Only 2 runs are distinct" in judgement.reason, judgement.spread["x"].count) == (
        True,
        2,
    )


@pytest.mark.parametrize(
    ("results", "outcome"),
    [
        ([], "not run"),
        ([{"y": 1}], "not run"),
        ([{"y": 1, "x": -1}], "failed"),
        ([{"y": -1}], "failed"),
        ([{"y": (1, -1, 2), "x": -1}], "failed"),
        ([{"y": 1, "x": 1}], "passed"),
        ([{"y": 1, "x": (-1, -2, 1)}], "passed"),
        ([{"y": 1, "x": 1}, {"y": 1, "x": -1}], "passed"),
    ],
)
@pytest.mark.parametrize(("x", "verdict"), [(1, "holds"), (-1, "contradicted")])
def test_control_table(results, outcome, x, verdict):
    criteria = Criteria(preconditions=["y > 0"], holds_if=["x > 0"])
    runs = [create_run(criteria, measured) for measured in results]
    control = judge_control(criteria, "random", {}, runs)
    run = create_run(criteria, {"y": 1, "x": x})
    assert control.outcome == outcome
    expected = "inconclusive" if outcome == "passed" else verdict
    assert compute_verdict(criteria, run, controls=[control]).verdict == expected


@pytest.mark.parametrize(
    ("overridden_keys", "read_params", "models", "verdict"),
    [
        ([], [], [], "error"),
        ([], ["model"], [], "holds"),
        ([], [], [{"name": SOURCE}], "holds"),
        (["model"], [], [{"name": SOURCE}], "error"),
        (["model", "layer"], ["model"], [], "error"),
        (["model", "layer"], ["model", "layer"], [], "holds"),
        (["model"], None, [], "holds"),
    ],
)
def test_setting_must_be_read(overridden_keys, read_params, models, verdict):
    criteria = Criteria(
        setting={"model": SOURCE}, holds_if=["x > 0"], overridden_keys=overridden_keys
    )
    run = create_run(criteria, {"x": 1}, read_params=read_params, models=models)
    assert compute_verdict(criteria, run).verdict == verdict


@given(st.sampled_from(["<", "<=", ">", ">=", "==", "!="]), st.integers(-3, 3), st.integers(1, 16))
def test_printed_value_gives_same_outcome(operator, offset, exponent):
    value = 0.5 + offset * 10.0**-exponent
    reported = {"x": {"value": "0.4", "within": "0.1"}}
    judgement = judge_run([f"x {operator} 0.5"], reported, {"x": value})
    (condition,), (comparison,) = judgement.conditions, judgement.comparisons
    printed = Decimal(condition.formatted_values["x"])
    assert eval(f"x {operator} 0.5", {"x": printed}) == (condition.outcome == "holds")
    assert (Decimal("0.3") <= Decimal(comparison.measured_text) <= 0.5) == comparison.agrees
    assert condition.values_text in judgement.reason
