"""Incremental, partial and standalone rendering."""

import random
import shutil

import pytest

from claimbook import Record
from claimbook.render import builder
from tests.render.helpers import read_directory


@pytest.mark.slow
def test_incremental_render_equals_clean_render(book, generate_record, advanced_clock, tmp_path):
    generate_record(60, 7)
    record, rng = book.record, random.Random(0)
    claim_id = next(claim.id for claim in record.claims() if "." in claim.id)
    book.write_file("evidence/s.py", "def measure(run): return {'x': -1}")
    binding_path = f"evidence/{claim_id.partition('.')[0]}.yaml"

    def pick_id(kind=None):
        return rng.choice(record.list(kind=kind)).id

    changes = [
        lambda: None,
        lambda: record.set(pick_id("lit"), title="Renamed", tags="ridge-studies"),
        lambda: record.supersede("THEORY-1", "THEORY-2"),
        lambda: record.set("THEORY-2", publish=False),
        lambda: record.edit(pick_id(), lambda text: text + "\nSee CLAIM-001 and LIT-099.\n"),
        lambda: book.write_entry("LIT-099"),
        lambda: record.set("CLAIM-1", status="Rejected"),
        lambda: book.write_file(binding_path, "C1: {script: s.py, holds_if: [x > 0]}"),
        record.verify,
        lambda: book.replace_text("evidence/s.py", "-1", "1"),
        lambda: record.renumber("LIT-1"),
        lambda: (book.root / record.show("LIT-2").path).unlink(),
        lambda: record.set("THEORY-2", publish=None),
        lambda: book.write_file("claimbook.yaml", "title: Tides"),
        lambda: (book.root / "site/LIT-003.html").unlink(),
    ]
    record.render(format="md")
    for index, change in enumerate(changes):
        change()
        record.render()
        ignored = shutil.ignore_patterns("site", ".claimbook")
        clone = Record(shutil.copytree(book.root, tmp_path / str(index), ignore=ignored))
        clone.render(format="md")
        clone.render()
        assert read_directory(book.root / "site") == read_directory(clone.root / "site"), index


def test_partial_render_updates_existing_pages(note):
    note.write_entry("LIT-001")
    note.write_entry("LIT-002")
    note.bind_claim("return {'x': 1}")
    note("verify")
    note("render", "NOTE-1")
    note.replace_text("evidence/n/c1.py", "1", "2")
    note("render", "LIT-1")
    assert "c1.py changed" in note.read_file("site/NOTE-001.html")
    assert sorted(path.stem for path in note.root.glob("site/*.html")) == ["LIT-001", "NOTE-001"]


def test_standalone_page_is_self_contained(note, page, tmp_path):
    figure = "from matplotlib.figure import Figure; run.figure('A line', Figure())"
    note.bind_claim(f"{figure}; return {{'x': 1}}")
    note.write_entry("LIT-001", "", "See NOTE-001.")
    note("verify")
    assert note("render", "NOTE-1", "--standalone").stdout == f"{note.root}/NOTE-001.html\n"
    page.goto((note.root / "NOTE-001.html").move(tmp_path / "sent.html").as_uri())
    assert page.evaluate("document.querySelector('img').naturalWidth") > 100
    assert page.evaluate("getComputedStyle(document.querySelector('.mark')).fontWeight") == "600"
    assert page.locator("a:not([href^='#'])").count() == 0


def test_unchanged_pages_are_not_rendered_again(note, advanced_clock, monkeypatch):
    note.write_entry("LIT-001")
    note.record.render()
    rendered_ids, render_entry = [], builder.PageRenderer.render_entry

    def record_call(renderer, entry):
        rendered_ids.append(entry.id)
        return render_entry(renderer, entry)

    monkeypatch.setattr(builder.PageRenderer, "render_entry", record_call)
    note.write_entry("LIT-001", body="More.")
    note.record.render()
    assert rendered_ids == ["LIT-001"]
