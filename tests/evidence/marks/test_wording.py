from pathlib import Path

import pytest

from claimbook import Record


@pytest.fixture
def verified_note(note):
    note.bind_claim("return {'x': 1}")
    note("verify")
    return note


def reword_claim(book, text):
    book.record.set("NOTE-1.C1", claim=text)
    return book.get_mark().verdict


def test_acceptance_restores_mark_and_page_shows_both_wordings(verified_note):
    assert "no rewording" in verified_note.assert_rejected("accept-wording", "NOTE-1.C1")
    assert "never run" in verified_note.assert_rejected("accept-wording", "NOTE-1.C2")
    assert reword_claim(verified_note, "The effect is *real*") == "holds"
    assert reword_claim(verified_note, "The effect exists") == "stale"
    before = verified_note.read_files()
    result = verified_note("accept-wording", "note-1.c1")
    assert (result.exit_status, "◐ holds" in result.stdout) == (0, True)
    after = verified_note.read_files()
    assert (before.items() < after.items(), len(after) - len(before)) == (True, 1)
    assert verified_note("verify", "--json").json[0]["action"] == "skipped"
    for format in ("html", "md"):
        page = verified_note.record.render("NOTE-1", format=format)[0].read_text()
        assert "The effect exists" in page
        assert "It was: “The effect is real”" in page


def test_acceptance_applies_to_one_rewording(verified_note):
    reword_claim(verified_note, "The effect exists")
    verified_note.record.accept_wording("NOTE-1.C1")
    assert reword_claim(verified_note, "The effect does not exist") == "stale"
    assert reword_claim(verified_note, "The effect exists") == "holds"


def test_acceptance_does_not_revive_run_of_unrelated_wording(verified_note):
    reword_claim(verified_note, "Another claim")
    verified_note("verify")
    reword_claim(verified_note, "A different claim")
    (acceptance,) = verified_note.record.accept_wording("NOTE-1.C1")
    assert acceptance.previous_text == "Another claim"
    assert [run.state for run in verified_note.record.history("NOTE-1.C1")] == ["stale", "counts"]


def test_acceptance_survives_renumbering_of_claim_and_cited_entry(verified_note):
    verified_note.record.add("note", "Another reading")
    reword_claim(verified_note, "The effect of NOTE-002 is real")
    verified_note.record.accept_wording("NOTE-1.C1")
    assert reword_claim(verified_note, "The effect of [NOTE-002](NOTE-002.md) is real") == "holds"
    verified_note.record.renumber("NOTE-2", "NOTE-8")
    verified_note.record.renumber("NOTE-1", "NOTE-7")
    claim = verified_note.record.show("NOTE-7.C1")
    assert (claim.verdict, "NOTE-008" in claim.text) == ("holds", True)
    assert not list(verified_note.root.glob("receipts/NOTE-001/**/*.yaml"))


def test_unreadable_acceptance_is_finding(verified_note):
    verified_note.write_file("receipts/NOTE-001/C1/wording-0.yaml", "text: a\nprevious: b")
    assert "bad-receipt error wording-0.yaml:2" in verified_note.list_findings()


def test_acceptance_applies_to_format_1_receipt(tmp_path):
    record = Record((Path(__file__).parents[2] / "formats/1").copy(tmp_path / "record"))
    record.set("NOTE-1.C1", claim="The tidal range is 2.5 m")
    assert record.show("NOTE-1.C1").verdict == "stale"
    record.accept_wording("NOTE-1.C1")
    mark = record.show("NOTE-1.C1").mark
    assert (mark.verdict, "does not store the earlier" in mark.notes[-1]) == ("holds", True)
