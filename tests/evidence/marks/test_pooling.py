from datetime import timedelta

import pytest

from claimbook.record.formats.receipt import parse_receipt, serialize_receipt
from claimbook.schema.evidence.measurement import Measurement

BINDING = "evidence/NOTE-001.yaml"
SEEDS = "holds_if: [x > 0]\nparams: {seed: 9}\nseeds: [0, 1, 2]"
CONTROL = """
    params: {sign: 1, size: 2}
    profiles: {quick: {size: 1}}
    holds_if: [x > 0]
    controls: {flipped: {sign: -1}}
"""


def copy_receipt(book, name, x, days=0, **changes):
    """Store a variant of the first run's receipt, as another machine would have written it."""
    path = min(book.root.glob("receipts/NOTE-001/C1/2*.json"))
    receipt = parse_receipt(path.read_text(), path.name)
    changes |= {"measured": {"x": Measurement(value=x)}}
    changes |= {"started": receipt.started + timedelta(days=days)}
    data = serialize_receipt(receipt.model_copy(update=changes))
    path.with_name(f"{name}.json").write_bytes(data)


def test_each_seed_has_receipt_and_spread_is_shown(note):
    note.bind_claim("return {'x': run.seed + 1}", SEEDS + "\nprofiles: {quick: {seeds: [1]}}")
    (result,) = note.record.verify(profile="quick")
    assert (result.verdict, [run.seed for run in result.mark.runs]) == ("holds", [1])
    assert "For seed 0; seed 2: It has never run" in note("verify", "--dry-run").stdout
    output = note("verify", "-j", "2").stdout
    assert output.count("NOTE-001.C1  ◐ holds  (ran 2 seeds") == 1
    assert "x  mean 2, sd 1, from 1 to 3 in 3 runs" in output
    shown = note("show", "NOTE-1.C1", "--json").json
    assert shown["spread"] == {"x": {"mean": 2, "sd": 1, "min": 1, "max": 3, "count": 3}}
    history = note.record.history("NOTE-1.C1")
    assert [(run.seed, run.state) for run in history] == [(seed, "counts") for seed in (1, 0, 2)]
    assert "| x | 3 | 2 | 1 | 1 | 3 |" in note.record.render("NOTE-1", format="md")[0].read_text()
    assert "Spread over the pooled runs" in note.record.render("NOTE-1")[0].read_text()
    assert note("verify", "--json").json[0]["action"] == "skipped"
    (trial,) = note.record.verify(set={"seed": -4})
    assert (trial.result.verdict, len(trial.result.runs)) == ("contradicted", 1)


def test_removing_failed_seed_does_not_restore_mark(note):
    note.bind_claim("return {'x': 1.5 - run.seed}", SEEDS)
    note("verify")
    for seeds in ("[0, 1, 2]", "[0, 1]"):
        note.replace_text(BINDING, "[0, 1, 2]", seeds)
        mark = note.get_mark()
        assert (mark.verdict, mark.reason[:16]) == ("inconclusive", "2 of 3 runs hold")
        assert mark.risk_cause == "inconclusive, contradicted in 1 of 3 runs"
        assert "was contradicted" in mark.notes[0]
    note.replace_text("evidence/n/c1.py", "1.5", "2.5")
    assert note.get_mark().last == "inconclusive"


def test_changing_seed_until_success_does_not_stand(note):
    note.bind_claim("return {'x': run.seed - 0.5}", "holds_if: [x > 0]\nparams: {seed: 0}")
    note("verify")
    note.replace_text(BINDING, "seed: 0", "seed: 1")
    assert note.get_mark().verdict == "stale"
    output = note("verify").stdout
    assert "NOTE-001.C1  ? inconclusive" in output
    assert "This run alone gives ◐ holds" in output


def test_crashed_or_missing_seed_prevents_standing(note):
    note.bind_claim("print('output'); return {'x': 1 / run.seed}", SEEDS.replace("0, 1, 2", "1"))
    note("verify")
    note.replace_text(BINDING, "[1]", "[0, 1]")
    assert note.get_mark().reason.startswith("Seeds that have not run: 0.")
    assert note("verify", "--check").exit_status == 1
    (result,) = note.record.verify()
    assert (result.verdict, result.failed) == ("inconclusive", True)
    assert "1 of 2 runs hold (1 error). Seed 0: ZeroDivisionError" in result.mark.reason
    assert note.read_file(result.log).startswith("output")
    assert result.log.endswith("NOTE-001.C1.seed-0.log")


def test_seed_that_differs_alone_is_not_contradiction_of_reported_mean(note):
    binding = "seeds: [0, 1]\nreported: {x: {value: 10, sd: 1, n: 5}}"
    note.bind_claim("return {'x': 5 + 10 * run.seed}", binding)
    (result,) = note.record.verify()
    assert (result.verdict, result.mark.notes) == ("reproduced", [])
    assert {run.verdict for run in note.record.history("NOTE-1.C1")} == {"reproduced"}


@pytest.mark.parametrize("days", [-400, 400])
def test_sequence_and_not_clock_selects_versions(note, days):
    note.bind_claim("import yaml; return {'x': 1}")
    note("verify")
    copy_receipt(note, "newer", -1, days, sequence=2, packages={"PyYAML": "99"})
    mark = note.get_mark()
    assert (mark.verdict, len(mark.runs)) == ("contradicted", 1)
    assert "Not pooled: other versions of PyYAML" in mark.notes[0]
    assert [run.state for run in note.record.history("NOTE-1.C1")] == ["fresh", "counts"]
    (result,) = note.record.verify(force=True)
    assert (result.verdict, result.mark.receipt.sequence) == ("holds", 3)
    assert "gives contradicted" in result.mark.notes[0]


@pytest.mark.parametrize("days", [-400, 400])
def test_concurrent_runs_from_merged_branches_are_pooled(note, days):
    note.bind_claim("import yaml; return {'x': 1}")
    note("verify")
    copy_receipt(note, "merged", -1, days, packages={"PyYAML": "99"})
    assert note.get_mark().verdict == "inconclusive"
    note.replace_text("evidence/n/c1.py", "1", "2")
    mark = note.get_mark()
    assert (mark.verdict, mark.last, mark.is_challenged) == ("stale", "contradicted", True)


def test_seed_with_outdated_versions_runs_again(note):
    note.bind_claim("import yaml; return {'x': 1}", SEEDS.replace("0, 1, 2", "0, 1"))
    note("verify")
    copy_receipt(note, "newer", 1, sequence=2, packages={"PyYAML": "99"})
    assert note.get_mark().verdict == "inconclusive"
    assert [result.verdict for result in note.record.verify()] == ["holds"]


def test_failed_control_is_shown_and_stays_out_of_history_and_risk(note):
    note.bind_claim("return {'x': run.params['sign'] * run.params['size']}", CONTROL)
    note.write_entry("CLAIM-001", "rests_on: [NOTE-001.C1]")
    assert "○ not run  control flipped  sign = -1" in note("verify").stdout
    note("verify", "--controls", "--profile", "quick")
    assert note.get_mark().controls[0].outcome == "not run"
    result = note("verify", "--controls")
    assert result.exit_status == 0
    assert "✓ failed  control flipped  sign = -1  Fails: x > 0 (x = -2)." in result.stdout
    assert note("verify", "--controls", "--json").json[0]["action"] == "skipped"
    assert (note.get_mark().verdict, note.get_mark().notes) == ("holds", [])
    assert [run.verdict for run in note.record.history("NOTE-1.C1")] == ["holds", "holds"]
    assert note.record.claims(at_risk=True) == []
    for format in ("html", "md"):
        assert "Control flipped" in note.record.render("NOTE-1", format=format)[0].read_text()
    note.replace_text("evidence/n/c1.py", "* run", "* 2 * run")
    assert (note.get_mark().last, note.get_mark().is_challenged) == ("holds", False)
    assert note("verify", "--json").json[0]["controls"][0]["outcome"] == "not run"


def test_passed_control_makes_claim_inconclusive(note):
    note.bind_claim("return {'x': run.params['size']}", CONTROL)
    result = note("verify", "--controls", "--json")
    (claim,) = result.json
    assert (result.exit_status, claim["verdict"]) == (1, "inconclusive")
    assert [control["outcome"] for control in claim["controls"]] == ["passed"]
    assert note.get_mark().risk_cause == ""
    note.replace_text(BINDING, "controls:", "# controls:")
    assert "The control flipped passed" in note.get_mark().notes[0]
    assert "controls cannot" in note.assert_rejected("verify", "--controls", "--set", "size=3")


def test_crashed_control_is_not_failed_control(note):
    note.bind_claim("return {'x': 1 / (1 + run.params['sign'])}", CONTROL)
    (result,) = note.record.verify(controls=True)
    assert (result.verdict, result.failed) == ("holds", True)
    assert result.mark.controls[0].outcome == "not run"
    assert "For control flipped: ZeroDivisionError" in result.detail
