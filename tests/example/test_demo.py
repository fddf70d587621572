"""The demo end to end on pretrained models, and a negative control for each script."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from claimbook import Record

pytestmark = pytest.mark.slow

EXPECTED_VERDICTS = {
    "NOTE-782.C1": "reproduced",
    "NOTE-782.C2": "holds",
    "NOTE-782.C3": "holds",
    "NOTE-782.C4": "stand-in",
    # The interval of same_top_token, 84 to 100, contains the limit of 90. If one more of its 32
    # trials agrees, the lower bound can pass the limit, and the verdict becomes stand-in.
    "NOTE-782.C5": "inconclusive",
    "NOTE-782.C6": "holds",
}

# Absolute tolerances. The seeds are fixed, so only rounding varies: another CPU, thread count or
# torch version sums floats in another order, and an optimizer amplifies the difference.
EXACT = 0  # ranks, layer indices, and an angle on a grid of 0.25°
FLOAT64_ERROR = 1e-12  # errors that are 0 but for rounding, measured near 1e-15
FLOAT32_ERROR = 1e-5  # the same in float32, measured below 1e-6
UNTRAINED_FLDD = 0.05  # percentage points: forward passes only, or a nullspace with no effect
TRAINED_FLDD = 1  # points, after a fit on GPT-2: under 3% of the FLDD of each direction found
TRAINED_SHARE = 0.5  # points of a writer's share along a fitted direction
SEPARATION = 0.1  # d′ along a fitted direction: under 3% of each value
UNIT_SCALE = 0.01  # cosines, norms, scores, shares and r², all in [0, 1]
# Pythia's logits are near 800, where float32 has low absolute precision. With the same seed, its
# fit has differed by 3.5 points between versions (docs/findings.md).
PYTHIA_TRAINED_FLDD = 5
PYTHIA_UNTRAINED_FLDD = 0.25
PYTHIA_SHARE = 0.02  # a ratio of two of its trained FLDDs: about 2.4 points of the numerator


def compute_count_tolerance(trial_count, flip_count=1):
    """Return the tolerance in points for a percentage of trials, of which `flip_count` may flip.

    A near tie can flip, which moves the value by 100 / `trial_count`. Half a step is added for
    the rounding of the expected value.
    """
    return 100 * (flip_count + 0.5) / trial_count


# name: (value, tolerance), measured with the `quick` profile on a CPU. These are regression
# values, not the paper's.
EXPECTED_MEASUREMENTS = {
    "NOTE-782.C1": {
        "toy_error": (0, FLOAT64_ERROR),
        "toy_part_effect": (0, FLOAT64_ERROR),
        "rotated_error": (0, FLOAT64_ERROR),
        "rotated_part_effect": (0, FLOAT64_ERROR),
        "equation_3_error": (0, FLOAT64_ERROR),
        "best_angle": (45, EXACT),
    },
    "NOTE-782.C2": {
        "das_fldd": (47.94, TRAINED_FLDD),
        "das_accuracy": (3, compute_count_tolerance(200, 2)),
        "rowspace_fldd": (13.66, TRAINED_FLDD),
        "nullspace_fldd": (0, UNTRAINED_FLDD),
        "full_fldd": (-4.64, UNTRAINED_FLDD),
        "rowspace_norm": (0.774, UNIT_SCALE),
        "nullspace_norm": (0.633, UNIT_SCALE),
        "rowspace_separation": (3.85, SEPARATION),
        "nullspace_separation": (6.99, SEPARATION),
    },
    "NOTE-782.C3": {
        "das_fldd": (138.13, TRAINED_FLDD),
        "das_accuracy": (59, compute_count_tolerance(200, 2)),
        "rowspace_fldd": (120.01, TRAINED_FLDD),
        "nullspace_fldd": (17.23, TRAINED_FLDD),
        "full_fldd": (107.08, UNTRAINED_FLDD),
        "grad_fldd": (95.03, UNTRAINED_FLDD),
        "cosine": (0.862, UNIT_SCALE),
        "s_inhibition_share": (99.97, TRAINED_SHARE),
        "largest_other_share": (1.44, TRAINED_SHARE),
    },
    "NOTE-782.C4": {  # 16 pairs in 3 layers
        "das_success": (91.67, compute_count_tolerance(48, 2)),
        "rowspace_success": (4.17, compute_count_tolerance(48)),
        "full_success": (0, compute_count_tolerance(48)),
        "nullspace_cosine": (0.848, UNIT_SCALE),
        "nullspace_norm": (0.597, UNIT_SCALE),
    },
    "NOTE-782.C5": {  # 16 pairs in 2 layers
        "lemma_d1_error": (0, FLOAT32_ERROR),
        "lemma_d2_error": (0, FLOAT32_ERROR),
        "patch_success": (96.88, compute_count_tolerance(32)),
        "edit_success": (90.63, compute_count_tolerance(32)),
        "same_top_token": (93.75, compute_count_tolerance(32)),
        "rome_rewrite": (0.995, UNIT_SCALE),
        "subspace_rewrite": (0.968, UNIT_SCALE),
        "rowspace_rewrite": (0, FLOAT32_ERROR),
        "cosine": (0.736, UNIT_SCALE),
        "variance_ratio": (0.645, UNIT_SCALE),
    },
    "NOTE-782.C6": {
        "d_model": (768, EXACT),
        "lowest_rank": (768, EXACT),
        "r_squared": (0.651, UNIT_SCALE),
        "mlp7_das_fldd": (31.90, TRAINED_FLDD),
        "mlp7_rowspace_fldd": (12.10, TRAINED_FLDD),
        "mlp7_full_fldd": (1.73, UNTRAINED_FLDD),
        "mlp8_das_fldd": (47.94, TRAINED_FLDD),
        "mlp8_rowspace_fldd": (13.66, TRAINED_FLDD),
        "mlp8_full_fldd": (-4.64, UNTRAINED_FLDD),
        "mlp9_das_fldd": (43.39, TRAINED_FLDD),
        "mlp9_rowspace_fldd": (15.59, TRAINED_FLDD),
        "mlp9_full_fldd": (4.15, UNTRAINED_FLDD),
    },
    "CLAIM-151": {
        "pythia_160m_layer": (7, EXACT),
        "lowest_task_accuracy": (97, compute_count_tolerance(100)),
        "largest_full_fldd": (3.40, PYTHIA_UNTRAINED_FLDD),
        "lowest_das_fldd": (118.5, PYTHIA_TRAINED_FLDD),
        "largest_rowspace_share": (0.153, PYTHIA_SHARE),
    },
}


def run_claimbook(root, *arguments, **environment):
    command = [Path(sys.executable).with_name("claimbook"), "-C", root, *arguments]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


@pytest.fixture(scope="module")
def demo(create_example):
    """A record after `demo`, for which the download of the authors' files fails."""
    root = create_example("missing")
    process = run_claimbook(root, "demo", ".")
    assert process.returncode == 0, process.stdout + process.stderr
    assert process.stdout.endswith(f"Open {root}/site/NOTE-782.html\n")
    assert process.stdout.count("For authors, seed 0: Cannot download") == 2
    assert re.findall(r"(\S+) is marked without its evidence authors", process.stderr) == [
        "NOTE-782.C2",
        "NOTE-782.C3",
    ]
    return root


def get_verdicts(root):
    return {claim.id[-2:]: claim.verdict for claim in Record(root).claims("NOTE-782")}


def get_first_piece(root, claim_id):
    return Record(root).show(claim_id).mark.piece_marks[0]


def assert_expected_measurements(mark, claim_id):
    expected = EXPECTED_MEASUREMENTS[claim_id]
    criteria = mark.preconditions + mark.conditions
    judged_names = {name for condition in criteria for name in condition.values}
    assert judged_names
    assert judged_names <= expected.keys()
    assert {name: mark.measured[name] for name in expected} == {
        name: pytest.approx(value, abs=tolerance) for name, (value, tolerance) in expected.items()
    }


def test_demo_verifies_only_the_note(demo):
    verdicts = {claim.id: claim.verdict for claim in Record(demo).claims()}
    assert {id: verdicts.pop(id) for id in EXPECTED_VERDICTS} == EXPECTED_VERDICTS
    assert set(verdicts.values()) == {"not-run", "no-evidence"}


@pytest.mark.parametrize("claim_id", EXPECTED_VERDICTS)
def test_measurements_match_expected(demo, claim_id):
    assert_expected_measurements(get_first_piece(demo, claim_id), claim_id)


def test_each_shared_step_is_computed_once(demo):
    steps = [get_first_piece(demo, id).receipt.steps for id in EXPECTED_VERDICTS]
    for name, count in ("ioi_setup.search_and_test", 3), ("fact_setup.fit_patches", 2):
        reuse_flags = [claim_steps[name] for claim_steps in steps if name in claim_steps]
        assert sorted(reuse_flags) == [False] + [True] * (count - 1)


def test_claim_151_matches_expected(tmp_path):
    record = Record.init(tmp_path, example=True)
    (result,) = record.verify("CLAIM-151", profile="quick", force=True)
    assert result.result.verdict == "stand-in"
    assert_expected_measurements(result.result, "CLAIM-151")


def test_page_shows_marks_models_and_figures(demo, page):
    page.goto((demo / "site/NOTE-782.html").as_uri())
    assert [
        claim.locator(".mark").first.inner_text() for claim in page.locator(".claim").all()
    ] == [verdict.label for verdict in get_verdicts(demo).values()]
    for row in ("#c4", "#c5"):
        run_setting, source_setting = page.inner_text(f"{row} .reason").split("the source has")
        assert "model = openai-community/gpt2," in run_setting
        assert "model = openai-community/gpt2-xl" in source_setting
    for row in range(1, 7):
        page.click(f"#c{row} summary")
        assert page.locator(f"#c{row} img").first.evaluate("image => image.naturalWidth") > 500
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_second_demo_runs_nothing_and_succeeds(demo):
    receipt_paths = set(demo.glob("receipts/**/*.json"))
    assert run_claimbook(demo, "demo", ".").returncode == 0
    assert set(demo.glob("receipts/**/*.json")) == receipt_paths


def test_edited_script_makes_only_its_claim_stale(demo, tmp_path):
    clone = shutil.copytree(demo, tmp_path / "clone")
    with (clone / "evidence/note_782/c2_mlp_direction.py").open("a") as script:
        script.write("edited = True\n")
    assert get_verdicts(clone) == get_verdicts(demo) | {"C2": "stale"}


def test_wrong_reported_value_changes_verdict(demo, tmp_path):
    binding = shutil.copytree(demo, tmp_path / "clone") / "evidence/NOTE-782.yaml"
    binding.write_text(binding.read_text().replace("{value: 45,", "{value: 30,"))
    assert get_verdicts(binding.parents[1]) == get_verdicts(demo) | {"C1": "holds"}


def test_model_load_failure_preserves_previous_mark(demo, tmp_path):
    before = Record(demo).show("NOTE-782.C4").mark
    offline_environment = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    process = run_claimbook(
        demo, "verify", "NOTE-782.C4", "--profile", "paper", **offline_environment
    )
    assert process.returncode == 1
    assert "Cannot load the model openai-community/gpt2-xl" in process.stdout
    assert Record(demo).show("NOTE-782.C4").mark == before


def test_controls_that_reuse_shared_steps_fail(demo, tmp_path):
    record = Record(shutil.copytree(demo, tmp_path / "clone"))
    failing_conditions = {
        "NOTE-782.C1": "equation_3_error <= 1e-5",
        "NOTE-782.C2": "rowspace_fldd <= 0.5 * das_fldd",
        "NOTE-782.C3": "das_fldd >= 100",
        "NOTE-782.C4": "das_success >= 50",
        "NOTE-782.C5": "subspace_rewrite >= 0.5 * rome_rewrite",
    }
    results = record.verify(*failing_conditions, controls=True)
    assert len(results) == len(failing_conditions)
    for result in results:
        (control,) = result.mark.piece_marks[0].controls
        assert control.outcome == "failed"
        assert failing_conditions[result.id] in control.reason


# These controls would repeat most of a run, so they run as trials with small samples.
@pytest.mark.parametrize(
    ("claim", "parameters", "failing_condition"),
    [
        (
            "NOTE-782.C6",
            "direction=untrained train_pairs=4 validation_pairs=4 test_pairs=20 gradient_prompts=4 "
            "other_layers=[10] texts=2 text_tokens=32",
            "mlp8_das_fldd >= 15",
        ),
        (
            "CLAIM-151",
            "direction=untrained lowest_depth=0.8 train_pairs=4 validation_pairs=8 test_pairs=20",
            "lowest_das_fldd >= 15",
        ),
    ],
)
def test_control_fails_its_condition(tmp_path, claim, parameters, failing_condition):
    Record.init(tmp_path, example=True)
    overrides = [f"--set={parameter}" for parameter in parameters.split()]
    (result,) = json.loads(run_claimbook(tmp_path, "verify", claim, "--json", *overrides).stdout)
    criteria = result["result"]["preconditions"] + result["result"]["conditions"]
    assert {item["text"]: item["outcome"] for item in criteria}[failing_condition] == "fails"
