import json

import pytest

from tests.evidence.bindings import BINDING, PROFILES


def list_receipts(book):
    return sorted(book.root.glob("receipts/**/*.json"))


def test_edited_reported_value_changes_verdict_without_run(note):
    note.bind_claim("return {'x': 1}", "holds_if: [x > 0]\nreported: {x: {value: 1.0}}")
    note("verify")
    note.replace_text(BINDING, "1.0", "3.0")
    assert note("verify", "--json").json[0]["action"] == "skipped"
    assert note.get_mark().verdict == "holds"
    (message,) = note.get_mark().notes
    assert "from reproduced to holds: the reported x was 1.0 and is 3.0" in message


def test_loosened_threshold_is_noted_after_new_run(note):
    note.bind_claim("return {'x': 1}", "holds_if: [x > 5]")
    assert note("verify").exit_status == 1
    note.replace_text(BINDING, "x > 5", "x > 0")
    assert note("verify", "--force").exit_status == 0
    for output in (note("claims").stdout, note.record.render()[0].read_text().replace("&gt;", ">")):
        assert "from contradicted to holds: “x > 5” became “x > 0”" in output


def test_setting_edited_to_match_stand_in_is_noted(note):
    note.bind_claim("run.params['model']\nreturn {'x': 100}", PROFILES)
    note("verify", "--profile", "small")
    note.replace_text(BINDING, "model: big", "model: little")
    assert "from stand-in to holds: the setting was model = big" in note.get_mark().notes[0]


def test_highest_effort_run_is_selected(note):
    note.bind_claim("run.params['model']\nreturn {'x': run.params['n']}", PROFILES)
    selected = []
    for profile in ("small", "quick", "large", "quick", ""):
        note("verify", "--force", "--profile", profile)
        selected.append((note.get_mark().receipt.profile, note.get_mark().verdict))
    assert selected == [
        ("small", "stand-in"),
        ("quick", "contradicted"),
        ("large", "holds"),
        ("large", "holds"),
        ("", "holds"),
    ]
    assert any(
        "with profile quick, give contradicted" in message for message in note.get_mark().notes
    )


def test_newer_error_is_noted(note, monkeypatch):
    note.bind_claim("import os; return {'x': 1 / int(os.environ.get('DIVISOR', 1))}")
    note("verify")
    monkeypatch.setenv("DIVISOR", "0")
    result = note("verify", "--force")
    assert (result.exit_status, note.get_mark().verdict) == (1, "holds")
    assert "This run alone gives ! error" in result.stdout
    assert "ZeroDivisionError" in note.get_mark().notes[0]


def test_removed_binding_keeps_contradiction_visible(note):
    note.bind_claim("return {'x': -1}")
    note("verify")
    (note.root / BINDING).unlink()
    assert note.get_mark().verdict == "no-evidence"
    assert "had the verdict contradicted" in note("claims").stdout


@pytest.mark.parametrize("changes", [{"format": 3}, {"seconds": float("nan")}, {"measured": 1}])
def test_unreadable_receipt_is_reported_and_ignored(note, changes):
    note.bind_claim("return {'x': 1}")
    note("verify")
    list_receipts(note)[0].write_text(
        json.dumps(json.loads(list_receipts(note)[0].read_text()) | changes)
    )
    assert note.get_mark().verdict == "stale"
    assert list_receipts(note)[0].name in note("claims").stderr


@pytest.mark.parametrize(
    ("path", "old", "new", "change"),
    [
        ("evidence/n/c1.py", "- 5", "+ 5", "evidence/n/c1.py changed"),
        (BINDING, "n: 1", "n: 9", "the parameters changed (n)"),
        (BINDING, "n: 1}\n  holds_if: [x > 0", "n: 2}\n  holds_if: [x > -9", "became “x > -9”"),
    ],
)
def test_earlier_contradiction_is_noted_with_what_changed(note, path, old, new, change):
    note.bind_claim("return {'x': run.params['n'] - 5}", "params: {n: 1}\nholds_if: [x > 0]")
    note("verify")
    note.replace_text(path, old, new)
    (result,) = note.record.verify()
    (message,) = result.mark.notes
    assert (result.verdict, result.mark.is_challenged) == ("holds", False)
    assert "was contradicted. Fails: x > 0 (x = -4). Since then" in message
    assert change in message


def test_unmet_precondition_is_shown_and_puts_nothing_at_risk(note):
    binding = "preconditions: accuracy > 0.8\nholds_if: [x > 0]"
    note.bind_claim("return {'accuracy': 0.5, 'x': -1}", binding)
    result = note("verify")
    assert "✗ fails  precondition accuracy > 0.8  accuracy = 0.5" in result.stdout
    assert (result.exit_status, note.get_mark().verdict) == (0, "inconclusive")
    assert note.get_mark().risk_cause == ""
    assert note("show", "NOTE-1.C1", "--json").json["preconditions"][0]["outcome"] == "fails"
    assert "<caption>Preconditions" in note.record.render("NOTE-1")[0].read_text()
    assert "| precondition |" in note.record.render("NOTE-1", format="md")[0].read_text()


def test_undecided_number_is_marked_in_prose(note):
    note.bind_claim("return {'x': (2, -100, 100)}", "reported: {x: {value: 46.7, quote: 46.7%}}")
    note.record.set("NOTE-1.C1", claim="The effect is 46.7%")
    (comparison,) = note("verify", "--json").json[0]["comparisons"]
    assert (comparison["outcome"], comparison["agrees"]) == ("undecided", None)
    assert '<span class="sign undecided">?' in note.record.render("NOTE-1")[0].read_text()
    assert "⟨? measured 2⟩" in note.record.render("NOTE-1", format="md")[0].read_text()
