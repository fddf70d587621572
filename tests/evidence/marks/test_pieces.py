"""Evidence on any entry, and several pieces of evidence for one claim."""

import sys

import pytest
import yaml

from claimbook import InputError
from claimbook.evidence.marks.pieces import combine_marks
from claimbook.schema.evidence.binding import Reported
from claimbook.schema.evidence.mark import Mark
from claimbook.schema.evidence.verdict import Comparison

pytestmark = pytest.mark.slow

HOLDS = {"script": "a.py", "params": {"x": 1}, "holds_if": ["x > 0"]}
FAILS = {"script": "b.py", "params": {"x": -1}, "holds_if": ["x > 0"]}
AGREES = {"script": "c.py", "params": {"x": 2}, "reported": {"x": 2}}


@pytest.fixture
def theory(note):
    """The record with THEORY-001, on which CLAIM-001 rests."""
    note.write_entry("THEORY-001")
    note.write_entry("CLAIM-001", "rests_on: THEORY-001")
    for name in "abc":
        note.write_file(f"evidence/{name}.py", "def measure(run): return {'x': run.params['x']}")
    return note


def bind_pieces(harness, id="THEORY-001", **pieces):
    definition = [{"name": name, **piece} for name, piece in pieces.items()]
    harness.record.set_binding(id, definition, replace=True)


def get_mark(harness, id="THEORY-001"):
    return next(claim.mark for claim in harness.record.claims(id) if claim.id == id)


def get_piece_verdicts(harness):
    return {piece.name: piece.verdict for piece in get_mark(harness).pieces}


def test_entry_is_a_claim_only_while_it_has_evidence(theory):
    ids, status = theory.list_ids("claims"), theory("status", "--json").json
    assert "THEORY-001" not in ids
    theory.write_file("evidence/THEORY-001.yaml", "# nothing yet\n")
    assert theory("status", "--json").json == status
    theory.record.set_binding("THEORY-001", HOLDS)
    assert theory.list_ids("claims") == [*ids, "THEORY-001"]
    assert theory("status", "--json").json["verdicts"] == status["verdicts"] | {"not-run": 1}
    (theory.root / "evidence/THEORY-001.yaml").unlink()
    assert theory("status", "--json").json == status


@pytest.mark.parametrize("id", ["THEORY-002", "CASE-001"])
def test_contradicted_entry_puts_its_dependents_at_risk(theory, id):
    theory.write_entry(id)
    theory.write_entry("THEORY-001", f"rests_on: {id}")
    theory.write_file("check.py", "assert 1 > 2, 'no'")
    theory.record.set_binding(id, {"command": f"{sys.executable} check.py"})
    assert theory("verify").exit_status == 1
    (claim,) = theory("claims", "--at-risk", "--json").json
    assert (claim["path"], claim["cause"]) == (["CLAIM-001", "THEORY-001", id], "contradicted")
    assert theory("why", "CLAIM-001", "--json").json[-1]["verdict"] == "contradicted"
    assert theory("show", id, "--json").json["verdict"] == "contradicted"
    assert "check.py:1" in theory("show", id).stdout
    assert theory.record.sql(f"SELECT verdict FROM mark WHERE claim_id = '{id}'").rows == [
        ("contradicted",)
    ]
    (theory.root / f"evidence/{id}.yaml").unlink()
    assert theory.list_ids("claims", "--at-risk") == ["CLAIM-001"]


def test_invalid_binding_of_a_note_leaves_its_rows_alone(theory):
    theory.write_file(
        "evidence/NOTE-001.yaml", yaml.dump({"C1": HOLDS, "NOTE-001": {"script": "a.py"}})
    )
    assert [result.verdict for result in theory.record.verify("NOTE-1.C1")] == ["holds"]
    assert get_mark(theory, "NOTE-001").verdict == "error"


def test_each_piece_has_its_own_verdict_and_run(theory):
    bind_pieces(theory, good=HOLDS, bad=FAILS)
    output = theory("verify").stdout
    assert "good  ◐ holds" in output
    assert "bad  ✗ contradicted" in output
    shown = theory("show", "THEORY-1", "--json").json
    assert (shown["verdict"], shown["run"]) == ("contradicted", None)
    assert [(piece["measured"], piece["run"]["script"]) for piece in shown["pieces"]] == [
        ({"x": 1}, "a.py"),
        ({"x": -1}, "b.py"),
    ]
    assert "good ◐ holds, bad ✗ contradicted" in theory("claims").stdout
    history = {
        run.evidence_name: (run.state, run.moved) for run in theory.record.history("THEORY-1")
    }
    assert history == {"good": ("counts", {}), "bad": ("counts", {})}
    assert "# THEORY-001 bad, as it ran" in theory("env", "THEORY-1").stdout
    rows = theory.record.sql("SELECT name, verdict FROM piece_mark ORDER BY name").rows
    assert rows == [("bad", "contradicted"), ("good", "holds")]
    for format in ("html", "md"):
        paths = theory.record.render("THEORY-1", format=format)
        (page,) = (path for path in paths if path.stem == "THEORY-001")
        assert all(text in page.read_text() for text in ("good", "bad", "a.py", "b.py"))
    theory.write_file("evidence/b.py", "def measure(run): return {'x': 3}")
    assert get_piece_verdicts(theory) == {"good": "holds", "bad": "stale"}
    assert get_mark(theory).risk_cause == "stale (bad: stale, last contradicted)"
    (result,) = theory.record.verify()
    assert (result.verdict, [piece.name for piece in result.result.pieces]) == ("holds", ["bad"])


def test_page_shows_each_piece_on_a_narrow_screen(theory, page):
    bind_pieces(theory, good=HOLDS, bad=FAILS)
    theory.record.verify()
    bind_pieces(theory, good=HOLDS, bad=FAILS, later=AGREES)
    (path,) = theory.record.render("THEORY-1", standalone=True)
    page.set_viewport_size({"width": 375, "height": 800})
    page.goto(path.as_uri())
    heads = [" ".join(text.split()) for text in page.locator(".piece .head").all_inner_texts()]
    assert heads == ["good ◐ holds", "bad ✗ contradicted", "later ○ not-run"]
    for summary in page.locator(".piece > details > summary").all():
        summary.click()
    assert "x = -1" in page.locator(".piece.contradicted .conditions").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_piece_that_never_ran_caps_the_mark_and_fails_the_check(theory):
    bind_pieces(theory, first=AGREES)
    assert theory.record.verify()[0].verdict == "reproduced"
    bind_pieces(theory, first=AGREES, second=HOLDS)
    mark = get_mark(theory)
    assert (mark.verdict, mark.notes) == ("holds", ["Evidence that has never run: second."])
    assert theory("verify", "--check").exit_status == 1
    assert theory.record.verify()[0].verdict == "reproduced"
    assert theory("verify", "--check").exit_status == 0


def test_receipts_follow_a_binding_into_a_list_and_through_a_renaming(theory):
    theory.record.set_binding("THEORY-001", FAILS)
    theory.record.verify()
    bind_pieces(theory, old=FAILS, other=HOLDS)
    assert get_piece_verdicts(theory) == {"old": "contradicted", "other": "not-run"}
    theory.record.verify(force=True)
    bind_pieces(theory, new=FAILS, other=HOLDS)
    assert get_piece_verdicts(theory) == {"new": "contradicted", "other": "holds"}
    assert theory.record.verify()[0].action == "skipped"


def test_evidence_under_a_former_id_belongs_to_the_entry(theory):
    bind_pieces(theory, good=HOLDS, bad=FAILS)
    theory.record.verify()
    (theory.root / theory.record.show("THEORY-1").path).unlink()
    theory.write_entry("THEORY-007", "formerly: THEORY-001; statement: About theory-001")
    assert get_mark(theory, "THEORY-007").verdict == "contradicted"
    rows = theory.record.sql("SELECT claim_id, verdict FROM piece_mark ORDER BY name").rows
    assert rows == [("THEORY-007", "contradicted"), ("THEORY-007", "holds")]


def test_quoted_number_links_to_the_script_of_its_piece(theory):
    theory.write_entry("THEORY-001", body="It is 2 units long.")
    reported = {"x": {"value": 2, "quote": "2 units"}}
    bind_pieces(theory, good=HOLDS, length=AGREES | {"reported": reported})
    theory.record.verify()
    page = theory.record.render("THEORY-1", standalone=True)[0].read_text()
    assert 'href="#claim-length-script"' in page
    assert 'id="claim-length-script"' in page


def test_ambiguous_receipts_belong_to_no_piece(theory):
    theory.record.set_binding("THEORY-001", HOLDS)
    theory.record.verify()
    bind_pieces(theory, one=HOLDS, two=HOLDS)
    assert get_mark(theory).verdict == "not-run"


def test_removed_piece_stays_visible_if_it_was_contradicted(theory):
    bind_pieces(theory, bad=FAILS)
    theory.record.verify()
    bind_pieces(theory, good=HOLDS)
    assert get_mark(theory).risk_cause == "not-run, last contradicted"
    (result,) = theory.record.verify()
    assert result.verdict == "holds"
    (note,) = result.mark.notes
    assert "was contradicted" in note
    assert "the evidence bad (b.py) is no longer bound" in note
    assert [run.state for run in theory.record.history("THEORY-1")] == ["stale", "counts"]


def test_later_run_of_another_piece_does_not_clear_a_contradiction(theory):
    bind_pieces(theory, bad=FAILS)
    theory.record.verify()
    bind_pieces(theory, bad=FAILS, good=HOLDS)
    theory.record.verify()
    theory.write_file("evidence/THEORY-001.yaml", "THEORY-001: [")
    assert get_mark(theory).risk_cause == "error, last contradicted"


def test_trial_runs_the_pieces_that_have_the_parameter(theory):
    bind_pieces(theory, one=HOLDS, two=HOLDS | {"params": {"x": 1, "y": 1}})
    assert "trial in" in (output := theory("verify", "THEORY-1", "--set", "y=2").stdout)
    assert ": two would be ◐ holds" in output
    assert "no parameter 'z'" in theory("verify", "THEORY-1", "--set", "z=2").stderr


def test_rewording_is_accepted_for_every_piece(theory):
    bind_pieces(theory, one=HOLDS)
    theory.record.verify()
    theory.record.set("THEORY-1", title="Reworded")
    bind_pieces(theory, two=AGREES)
    theory.record.verify()
    bind_pieces(theory, one=HOLDS, two=AGREES)
    assert get_mark(theory).verdict == "stale"
    theory("accept-wording", "THEORY-1")
    assert get_mark(theory).verdict == "reproduced"


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        ([], "at least one piece"),
        ([HOLDS], "needs a `name`"),
        ([HOLDS | {"name": "a"}, FAILS | {"name": "A"}], "the name A is used twice"),
        ([HOLDS | {"name": "../a"}], "got '../a'"),
    ],
)
def test_invalid_list_is_rejected(theory, definition, message):
    with pytest.raises(InputError, match=message):
        theory.record.set_binding("THEORY-001", definition)


@pytest.mark.parametrize(
    ("pieces", "expected"),
    [
        ("inconclusive stale error contradicted holds", "contradicted"),
        ("inconclusive stale error not-run", "error"),
        ("inconclusive stale reproduced:agrees", "stale"),
        ("inconclusive reproduced:agrees", "inconclusive"),
        ("holds holds", "holds"),
        ("holds reproduced:agrees", "reproduced"),
        ("holds:differs reproduced:agrees", "holds"),
        ("holds:undecided reproduced:agrees", "holds"),
        ("stand-in reproduced:agrees", "reproduced"),
        ("stand-in:unjudged reproduced:agrees", "holds"),
        ("stand-in holds", "holds"),
        ("stand-in not-run", "stand-in"),
        ("not-run not-run", "not-run"),
    ],
)
def test_combination(pieces, expected):
    marks = []
    for verdict, _, outcome in (piece.partition(":") for piece in pieces.split()):
        comparison = Comparison(
            name="x",
            reported=Reported(value="1"),
            measured=None,
            outcome=None if outcome in ("", "unjudged") else outcome,
        )
        marks.append(Mark(verdict=verdict, reason="", comparisons=[comparison] if outcome else []))
    assert combine_marks(marks).verdict == expected


def test_verify_runs_only_the_selected_piece(theory):
    bind_pieces(theory, first=HOLDS, second=FAILS)
    bind_pieces(theory, "CLAIM-001", other=FAILS)
    assert theory.list_ids("verify", "--piece", "First") == ["THEORY-001"]
    assert get_piece_verdicts(theory) == {"first": "holds", "second": "not-run"}
    assert "(known: first, second)" in theory.assert_rejected("verify", "THEORY-1", "--piece", "x")
    assert "piece='first'" in theory.assert_rejected("verify", "--check", "--piece", "first")
    assert theory("verify", "--piece", "second").exit_status == 1
    assert get_mark(theory, "CLAIM-001").verdict == "not-run"
