"""Unpublished content stays out of the site."""

import pytest

from tests.render.helpers import NOTE_PATH, read_directory


@pytest.mark.slow
@pytest.mark.parametrize("value", ["false", "No", "flase"])
def test_unpublished_entry_appears_in_no_file(note, value):
    note.write_file(
        "claimbook.yaml", "kinds: {NOTE: {fields: {tags: {derive: '{tags}', from: paper}}}}"
    )
    private_fields = (
        "tags: [secrettag]; supersedes: LIT-001; rests_on: CLAIM-002; supports: CLAIM-001"
    )
    note.write_entry("CLAIM-777", private_fields, "Secret words on NOTE-001.")
    note.write_entry("LIT-777", "tags: [secrettag]")
    note.write_entry("LIT-001", status="Superseded")
    note.write_entry("CLAIM-001")
    note.write_entry("CLAIM-002", status="Rejected")
    note.record.set("NOTE-1", paper="LIT-777")
    figure = "from matplotlib.figure import Figure\ndef measure(run):\n  run.figure('S', Figure())"
    note.write_file("evidence/s.py", figure + "\n  return {'x': 1}")
    note.write_file("evidence/CLAIM-777.yaml", "CLAIM-777: {script: s.py, holds_if: [x > 0]}")
    note("verify")
    note("render", "--format", "md")
    note("render")
    assert any(name.endswith(".png") for name in read_directory(note.root / "site"))
    for id in ("CLAIM-777", "LIT-777"):
        note("set", id, f"publish={value}")
    note("render", "LIT-1")
    for name, data in read_directory(note.root / "site").items():
        assert not any(word in f"{name} {data}".lower() for word in ("777", "secret", ".png")), name
    assert "an unpublished entry" in note.read_file("site/CLAIM-001.html")
    assert "not to be published" in note.assert_rejected("render", "CLAIM-777", "--standalone")


def test_html_comments_are_omitted(get_page_url, note):
    note.replace_text(NOTE_PATH, "| C1 |", "| X1 <!-- hidden --> |")
    assert "a claim row is not read" in note.record.render("NOTE-1")[0].read_text()
    assert not [file for file in note.root.glob("site/*.html") if "-- hidden" in file.read_text()]
