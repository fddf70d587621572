import re

import pytest

from claimbook import InputError
from tests.evidence.bindings import BINDING, PROFILES

pytestmark = pytest.mark.slow


READ_FILE = "return {'x': float(open('x.txt').read()), 'y': 1}"


@pytest.fixture
def verified_note(note):
    note.write_file("evidence/n/x.txt", "2")
    note.bind_claim(READ_FILE, "holds_if: [x > 0]\nparams: {n: 1}\nprofiles: {quick: {n: 0}}")
    note("verify")
    return note


def list_receipts(book):
    return sorted(book.root.glob("receipts/**/*.json"))


def test_scaffolded_binding_reaches_verdict(note):
    assert note.get_mark().verdict == "no-evidence"
    assert note("bind", "note-1.c1").stdout.split() == [
        str(note.root / BINDING),
        str(note.root / "evidence/note_001/c1_effect_real.py"),
    ]
    assert note.get_mark().verdict == "not-run"
    assert (note("verify").exit_status, note.get_mark().verdict) == (1, "error")
    note.write_file(
        "evidence/note_001/c1_effect_real.py",
        "def measure(run): return {'effect': (1.52, 1.45, 1.6)}",
    )
    note.replace_text(BINDING, "  # ", "  ")
    note.replace_text(BINDING, "  what", "  # what")
    note.replace_text(BINDING, "  effort", "  # effort")
    note.replace_text(BINDING, "  write", "  # write")
    result = note("verify")
    assert result.exit_status == 0
    assert "NOTE-001.C1  ● reproduced" in result.stdout
    assert "✓ holds  effect > 0  effect = 1.52 [1.45, 1.6]" in result.stdout
    assert "effect  reported 1.5 ± 0.1  measured 1.52 [1.45, 1.6]" in result.stdout
    assert "already bound" in note.assert_rejected("bind", "NOTE-1.C1")


def test_bind_supports_rows_and_claim_entries(note):
    note.record.add("claim", "Our own")
    for claim in ("NOTE-1.C1", "NOTE-1.C2", "CLAIM-1"):
        note.record.bind(claim)
    assert [claim.verdict for claim in note.record.claims()] == ["not-run"] * 3
    note.write_file("evidence/claim_001/claim.py", "def measure(run): return {'effect': 1}")
    assert note("verify", "CLAIM-1").exit_status == 0
    assert note("show", "CLAIM-1", "--json").json["measured"] == {"effect": 1}


def test_fresh_claim_is_skipped_unless_forced(note):
    note.bind_claim("run.progress('fitting', 1, 2); return {'x': 1}")
    assert "NOTE-001.C1: fitting" in note("verify").stderr
    repeated = note("verify")
    assert ("skipped" in repeated.stdout, repeated.stderr, len(list_receipts(note))) == (
        True,
        "",
        1,
    )
    assert note("verify", "--force", "--json").json[0]["action"] == "ran"
    assert len(list_receipts(note)) == 2


def test_script_receives_only_params_in_own_process(note):
    note.write_file("evidence/n/helper.py", "SCALE = 2")
    note.bind_claim(
        """
        import os, helper
        assert os.path.basename(os.getcwd()) == "n"
        assert run.params == {"rate": 1e-5, "name": "1.10", "seed": 7} and run.seed == 7
        assert "46.7" not in repr(vars(run))
        print("not JSON")
        return {"x": helper.SCALE, "pid": os.getpid()}
        """,
        """
        setting: {rate: 1e-5}
        params: {name: "1.10", seed: 7}
        reported: {x: 46.7}
        """,
    )
    result = note("verify", "--json")
    assert (result.exit_status, result.json[0]["verdict"]) == (1, "contradicted")
    assert result.json[0]["measured"]["x"] == 2
    assert note.record.run_for("NOTE-1.C1").params == {"rate": 1e-5, "name": "1.10", "seed": 7}


def test_trial_changes_no_verdict(note):
    note.bind_claim("run.params['model']\nreturn {'x': run.params['n']}", PROFILES)
    note("verify")
    before = note.read_files()
    result = note("verify", "--set", "n=2")
    assert (result.exit_status, note.read_files()) == (0, before)
    assert "it would be ✗ contradicted" in result.stdout
    assert "The claim stays ◐ holds" in result.stdout
    assert "no parameter 'm'" in note.assert_rejected("verify", "--set", "m=2")
    with pytest.raises(InputError, match="plain data"):
        note.record.verify(set={"n": object()})


def test_dry_run_reports_run_reasons(verified_note):
    def list_run_reasons(*options):
        before = verified_note.read_files()
        result = verified_note("verify", "--dry-run", "--json", *options)
        assert (result.exit_status, verified_note.read_files()) == (0, before)
        return [item["detail"] for item in result.json if item["action"] == "would-run"]

    assert list_run_reasons() == []
    assert list_run_reasons("--force") == ["It is forced."]
    assert list_run_reasons("--profile", "quick") == ["It has never run with these parameters."]
    verified_note.write_file("evidence/n/x.txt", "no number")
    verified_note.bind_claim("return {'x': 1}", row="C2")
    assert list_run_reasons() == ["Since it ran, evidence/n/x.txt changed.", "It has never run."]
    verified_note("verify")
    assert list_run_reasons() == ["Its last run gave an error."]
    assert "would run  Its last run" in verified_note("verify", "--dry-run").stdout


@pytest.mark.parametrize(
    ("body", "binding", "status"),
    [
        ("return {'x': 1}", "holds_if: [x > 0]", 0),
        ("return {'x': 1}", "reported: {x: 1}", 0),
        (
            "return {'x': run.params['n']}",
            "holds_if: [x > 0]\nsetting: {n: 9}\nprofiles: {quick: {n: 1}}",
            0,
        ),
        ("return {'x': 0}", "holds_if: [x > 0]", 1),
        ("return {'x': (1, -1, 2)}", "holds_if: [x > 0]", 1),
        ("raise ValueError", "holds_if: [x > 0]", 1),
    ],
)
def test_check_exit_status(verified_note, body, binding, status):
    verified_note.bind_claim(body, binding, row="C2")
    before = verified_note.read_files()
    assert (verified_note("verify", "--check").exit_status, verified_note.read_files()) == (
        1,
        before,
    )
    verified_note("verify", "--profile", "quick")
    assert verified_note("verify", "--check").exit_status == status
    assert verified_note("verify", "--check", "NOTE-1.C1").exit_status == 0
    verified_note.write_file("evidence/n/x.txt", "3")
    result = verified_note("verify", "--check", "NOTE-1.C1")
    assert (result.exit_status, "x.txt changed" in result.stdout) == (1, True)


def test_check_without_evidence_is_rejected(note):
    assert "no claim has evidence" in note.assert_rejected("verify", "--check")


@pytest.mark.parametrize(
    ("old", "new"),
    [("| C2 |", "| C1 |"), ("| C2 |", "| C2a |"), ("title:", "title: [")],
)
def test_check_fails_if_bound_row_is_unreadable(verified_note, old, new):
    verified_note.bind_claim("return {'x': 1}", row="C2")
    verified_note("verify")
    assert verified_note("verify", "--check").exit_status == 0
    verified_note.replace_text("record/notes.d/NOTE-001.md", old, new)
    result = verified_note("verify", "--check")
    assert result.exit_status == 1
    assert re.search(r"NOTE-001.C2 +! error +FAILS +record/notes.d/NOTE-001.md:", result.stdout)


def test_claim_runs_again_after_another_changes_its_input(note):
    note.write_file("evidence/n/x.txt", "2")
    note.bind_claim(READ_FILE)
    note.bind_claim("return {'x': open('x.txt', 'w').write('7')}", row="C2")
    result = note("verify", "--json")
    assert (result.exit_status, result.json[0]["measured"]["x"]) == (0, 7)
    assert [claim.verdict for claim in note.record.claims()] == ["holds", "holds"]


@pytest.mark.parametrize("rows", [["C1"], ["C1", "C2"]])
def test_claims_that_stay_stale_fail_after_bounded_runs(note, rows):
    note.write_file("evidence/n/x.txt", "0")
    for row in rows:
        body = (
            "x = int(open('x.txt').read()) + 1; open('x.txt', 'w').write(str(x)); return {'x': x}"
        )
        note.bind_claim(body, row=row)
    result = note("verify")
    assert (result.exit_status, note.get_mark().verdict) == (1, "stale")
    assert "Since it ran, evidence/n/x.txt changed" in result.stdout
    assert int(note.read_file("evidence/n/x.txt")) == (1 if len(rows) == 1 else 6)
