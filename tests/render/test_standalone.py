"""Pages that are one file each."""

import pytest

from tests.render.helpers import NOTE_PATH, read_directory


@pytest.fixture
def citing_note(note):
    note.write_entry("LIT-001", "arxiv: 2311.17030")
    note.write_entry("LIT-002", "doi: 10.1000/a(1)")
    note.write_entry("THEORY-001")
    note.write_entry("THEORY-002", "publish: false")
    note.record.set("NOTE-1", paper="LIT-1")
    note.replace_text(NOTE_PATH, "## Limitations", "See LIT-002, THEORY-001 and THEORY-002.")
    return note


def test_page_names_and_links_its_paper_and_citations(citing_note, page):
    page.goto(citing_note.record.render("NOTE-1", standalone=True)[0].as_uri())
    assert "LIT-001 About lit-001" in page.inner_text(".paper")
    assert page.get_attribute(".paper a", "href") == "https://arxiv.org/abs/2311.17030"
    page.click("article >> text=LIT-002")
    assert "LIT-002 About lit-002" in page.inner_text(":target")
    assert page.get_attribute(":target a", "href") == "https://doi.org/10.1000/a(1)"
    assert "About theory-001" in page.inner_text("footer")
    assert "theory-002" not in page.content()


def test_markdown_page_is_one_file(citing_note, tmp_path):
    citing_note.write_file("record/notes.d/plot.png", "data")
    citing_note.replace_text(NOTE_PATH, "See", "![A plot](plot.png) See")
    citing_note("render", "NOTE-1", "--standalone", "--format", "md", "--out", f"{tmp_path}/out")
    ((filename, data),) = read_directory(tmp_path / "out").items()
    assert filename == "NOTE-001.md"
    assert b"![A plot](data:image/png;base64,ZGF0YQ==)" in data
    assert b"- [LIT-002](https://doi.org/10.1000/a%281%29) About lit-002" in data


@pytest.mark.parametrize("format", ["html", "md"])
@pytest.mark.parametrize("render_arguments", [[], ["LIT-1"]])
def test_render_leaves_no_unpublished_text_in_standalone_pages(
    citing_note, format, render_arguments
):
    site = citing_note.root / "site"
    citing_note.record.render("NOTE-1", "LIT-2", standalone=True, format=format, out=site)
    citing_note.record.set("LIT-2", publish=False)
    assert citing_note("render", *render_arguments).exit_status == 0
    assert (site / f"NOTE-001.{format}").exists()
    assert not any(b"About lit-002" in data for data in read_directory(site).values())
