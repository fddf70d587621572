"""The check and the plot on a claim's page."""

import json
import subprocess

import pytest

from claimbook.record.formats.receipt import parse_receipt, serialize_receipt

BINDING = "evidence/NOTE-001.yaml"


def render_note(note, format="html"):
    return note.record.render("NOTE-1", format=format)[0].read_text()


@pytest.mark.parametrize("format", ["html", "md"])
def test_page_shows_the_program_and_helpers_and_only_listed_sources(note, format, advanced_clock):
    note.write_file("evidence/method.py", "METHOD_TEXT = 1")
    note.write_file("src/library.py", "LIBRARY_TEXT = 2")
    note.write_file("src/unused.py", "UNUSED_TEXT = 2")
    note.write_file(
        "check.py", "from evidence import method\nfrom src import library\nassert method == 'a'\n"
    )
    note.write_file(BINDING, "C1: {command: python check.py}")
    note.record.verify()
    text = render_note(note, format)
    assert all(part in text for part in ("from src import", "METHOD_TEXT", "check.py:3"))
    assert "LIBRARY_TEXT" not in text
    assert format == "md" or '">assert method == &#39;a&#39;</mark>' in text
    note.write_file("claimbook.yaml", "publish_sources: ['src/**/*.py']")
    text = render_note(note, format)
    assert ("LIBRARY_TEXT" in text, "UNUSED_TEXT" in text) == (True, False)
    note.write_file("src/library.py", "LIBRARY_TEXT = 2  # a new comment")
    assert "a new comment" in render_note(note, format)


def test_quoted_number_links_to_the_check_of_its_piece(note):
    note.record.edit("NOTE-1", lambda text: f"{text}\nIt is 1.5 times as large.\n")
    note.bind_claim("return {'x': 1.5}", "reported: {x: {value: 1.5, quote: 1.5 times}}")
    note.record.bind("NOTE-1.C1", command="true")
    note.record.verify()
    text = render_note(note)
    assert ('href="#c1-c1-script"' in text, 'id="c1-c1-script"' in text) == (True, True)


def test_page_shows_another_language_as_text(note):
    note.write_file("a.awk", b'BEGIN { print "x = 1" }  # <b>\r\n')
    binding = "{command: awk -f a.awk, stdout_patterns: {x: 'x = (.)'}, holds_if: [x > 0]}"
    note.write_file(BINDING, f"C1: {binding}")
    note.record.verify()
    assert "# &lt;b&gt;" in render_note(note)


@pytest.mark.slow
def test_page_shows_code_cells_without_outputs(note):
    sources = ["size = 1", "size += 1\nassert size < 0"]
    cells = [{"cell_type": "code", "source": text, "outputs": ["OUTPUT_TEXT"]} for text in sources]
    note.write_file("a.ipynb", json.dumps({"cells": cells}))
    note.write_file(BINDING, "C1: {notebook: a.ipynb}")
    note.record.verify()
    text = render_note(note)
    assert ("a.ipynb, cell 1" in text, "OUTPUT_TEXT" in text) == (True, False)
    assert "assert size &lt; 0</mark>" in text


def test_page_omits_files_outside_the_project_and_entries(note):
    outside = note.write_file("../outside.py", "OUTSIDE_TEXT = 1")
    entry = note.write_entry("CLAIM-001", "publish: false", "PRIVATE_TEXT")
    note.bind_claim(f"import link\nopen({str(entry)!r}).read()\nreturn {{'x': 1}}")
    (note.root / "evidence/n/link.py").symlink_to(outside)
    note.write_file("claimbook.yaml", "publish_sources: ['**']")
    note.record.verify()
    (path,) = note.root.glob("receipts/**/*.json")
    receipt = parse_receipt(path.read_text(), path.name)
    files = receipt.fingerprint.files
    names = ["../outside.py", "evidence/../../outside.py", str(outside)]
    files.update(dict.fromkeys(names, files["evidence/n/link.py"]))
    path.write_bytes(serialize_receipt(receipt))
    text = render_note(note)
    assert "import link" in text
    assert ("OUTSIDE_TEXT" in text, "PRIVATE_TEXT" in text) == (False, False)


def test_page_omits_a_helper_that_git_ignores(note, advanced_clock):
    subprocess.run(["git", "init", "-q"], cwd=note.root, check=True)
    note.write_file("evidence/n/local.py", "LOCAL_TEXT = 1")
    note.bind_claim("import local\nreturn {'x': 1}")
    note.record.verify()
    assert "LOCAL_TEXT" in render_note(note)
    note.write_file(".gitignore", "local.py")
    assert "LOCAL_TEXT" not in render_note(note)


def test_plot_is_to_scale_and_values_are_in_view_on_a_phone(note, page):
    note.bind_claim(
        "return {'a_quantity_with_a_rather_long_name': (15, 14, 18), 'equal': 2}",
        """
        holds_if: [a_quantity_with_a_rather_long_name > 0.5 * equal]
        reported:
          a_quantity_with_a_rather_long_name: {value: 10, within: 2, where: Table 1}
          equal: {value: 2, within: 0}
        """,
    )
    note.record.verify()
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(note.record.render("NOTE-1")[0].as_uri())
    page.click(".run > summary")
    plot = page.get_by_role("img", name="reported 10 ± 2, measured 15 [14, 18]")
    band = plot.locator(".tolerance").bounding_box()
    dot = plot.locator(".measured circle").bounding_box()
    position = (dot["x"] + dot["width"] / 2 - band["x"]) / band["width"]
    assert 8 + 4 * position == pytest.approx(15, abs=0.05)
    cells = page.locator(".comparisons td, .conditions td, .plot svg").all()
    assert len(cells) == 13
    assert all((box := cell.bounding_box())["x"] + box["width"] <= 375 for cell in cells)
    assert page.evaluate("document.documentElement.scrollWidth") == 375
