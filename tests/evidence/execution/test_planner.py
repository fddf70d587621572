import pytest

from claimbook import InputError
from tests.evidence.bindings import BINDING, PROFILES


def test_profile_selection(note):
    note.bind_claim("return {'x': run.params['n']}", PROFILES)
    note.bind_claim("return {'x': 1}", row="C2")
    note.write_file("claimbook.yaml", "default_profile: large")
    assert [item.mark.receipt.profile for item in note.record.verify()] == ["large", ""]
    assert note.record.run_for("NOTE-1.C1", profile="quick").params == {"model": "big", "n": 1}
    assert "unknown profile 'qiuck'" in note.assert_rejected("verify", "--profile", "qiuck")


def test_verify_without_evidence_is_rejected(note):
    assert "no claim has evidence" in note.assert_rejected("verify")
    note.bind_claim("return {'x': 1}")
    assert "NOTE-001.C2 has no evidence" in note.assert_rejected("verify", "NOTE-1.C2")
    assert "no entry NOTE-009" in note.assert_rejected("verify", "NOTE-9")


@pytest.mark.parametrize(
    ("binding", "message"),
    [
        ("covers: all", ":1: C1: nothing to judge"),
        ("holds_if:\n- x > 0\n- abs(x) >= 0", ":5: C1.holds_if: no value can fail `abs(x) >= 0`"),
        ("holds_if: [x != x]", ":3: C1.holds_if: no value can satisfy"),
        ("holds_if: [x > 0]\npreconditions: [x == x]", ":4: C1.preconditions: no value can"),
        ("holds_if: [x > 0]\nparams: {pairs: 2,000}", ":4: 2,000 has a comma"),
        ("holds_if: [x > 0]\nparams:\n  rate: 0,5", ":5: 0,5 has a comma"),
        ("holds_if: [x > 0]\nparams: {sizes: [1,000]}", ":4: 1,000 has a comma"),
        ("holds_if: [x > 0]\nparams: {rates: [0,5, 0,25]}", ":4: 0,5 has a comma"),
        ("holds_if: [x > 0]\nprofiles: {quick: {rate: 1,5e-3}}", ":4: 1,5e-3 has a comma"),
        ("reported: {x: {value: 46,7}}", ":3: 46,7 has a comma"),
        ("reported: {x: {value: 1, sd: 2}}", ":3: C1.reported.x: `sd` and `n`"),
        ("reported: {x: {value: 1, interval: [2, 3]}}", ":3: C1.reported.x: `interval` must"),
        ("holds_if: [x > 0]\nseeds: 5", ":4: C1.seeds: expected distinct integer seeds"),
        ("holds_if: [x > 0]\nseeds: [1, 1]", ":4: C1.seeds: expected distinct"),
        ("holds_if: [x > 0]\nseeds: [1]\nsetting: {seed: 1}", ":1: C1: `seeds` cannot override"),
        ("holds_if: [x > 0]\ncontrols: {a: {seed: 1}}", ":1: C1: the control a must change"),
        ("holds_if: [x > 0]\ncontrols: {a/b: {n: 1}}", ":1: C1: a control's name has"),
        ("reported: {x: 1}\ncontrols: {a: {n: 1}}", ":1: C1: a control needs a condition"),
        ("holds_iff: [x > 0]", ":3: C1.holds_iff: unknown key"),
        ("holds_if:\n- x > 0\n- open(x) > 0", ":5: C1.holds_if: `open(x)` is not allowed"),
        ("reported:\n  x: {value: 46.7%}", ":4: C1.reported.x.value: '46.7%' is not a number"),
        ("reported:\n  x: {value: 1, within: -1}", ":4: C1.reported.x.within: a tolerance"),
        ("holds_if: [x > 0]\nholds_if: [x > 1]", ":4: the key 'holds_if' is given twice"),
        ("holds_if: [x > 0]\nparams: {flag: no}", ":4: no is ambiguous"),
        ("holds_if: [x > 0]\nparams: {a: 1}\nsetting: {a: 2}", ":1: C1: a is in both"),
    ],
)
def test_invalid_binding_is_reported_with_line(note, binding, message):
    note.bind_claim("return {'x': 1}", binding)
    result = note("verify")
    assert (result.exit_status, BINDING + message in result.stdout) == (1, True)
    assert note.get_mark().verdict == "error"


def test_binding_without_claim_affects_only_requests_for_it(note):
    note.bind_claim("return {'x': 1}")
    note.bind_claim("return {'x': 1}", row="C7")
    first, second = note.record.verify()
    assert (first.verdict, second.verdict, second.failed) == ("holds", "error", True)
    assert "there is no claim NOTE-001.C7" in second.detail
    assert note("verify", "NOTE-1.C1").exit_status == 0


def test_parameters_that_resemble_new_syntax_are_valid(note):
    binding = """
        holds_if: [x > 0]
        params: {seeds: 5, pair: [0,5], layers: [1,2,3,4], text: "2,000"}
        profiles: {quick: {seeds: [1, 2]}}
    """
    note.bind_claim("return {'x': 1}", binding)
    expected = {"seeds": [1, 2], "pair": [0, 5], "layers": [1, 2, 3, 4], "text": "2,000"}
    assert note.record.run_for("NOTE-1.C1", profile="quick").params == expected


@pytest.mark.parametrize("has_script", [True, False])
def test_invalid_binding_is_error_of_its_claim_alone(note, advanced_clock, has_script):
    condition = "x >" if has_script else "x > 0"
    note.bind_claim("return {'x': 1}", f"holds_if: [{condition}]\nprofiles: {{quick: {{n: 1}}}}")
    note.bind_claim("return {'x': 1}", row="C2")
    if not has_script:
        assert note.get_mark().verdict == "not-run"
        (note.root / "evidence/n/c1.py").unlink()
    result = note("verify", "--profile", "quick", "--json")
    actions = [(claim["verdict"], claim["action"], claim["failed"]) for claim in result.json]
    assert actions == [("error", "could-not-start", True), ("holds", "ran", False)]
    assert (result.exit_status, note.get_mark().verdict) == (1, "error")
    assert [note("verify", flag).exit_status for flag in ("--check", "--dry-run")] == [1, 1]
    assert note("verify", "NOTE-1.C2").exit_status == 0
    with pytest.raises(InputError, match=BINDING):
        note.record.run_for("NOTE-1.C1")
