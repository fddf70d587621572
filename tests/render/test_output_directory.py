"""Which files rendering writes, preserves and removes."""

import re
import subprocess
import sys

import pytest

from claimbook import InputError
from tests.render.helpers import read_directory


def test_only_changed_pages_are_written_and_only_generated_files_are_removed(note):
    note.write_entry("LIT-001")
    note.write_entry("LIT-002")
    note("render")
    site = note.root / "site"
    user_files = [
        note.write_file(f"site/{name}", "Mine")
        for name in ("CNAME", "figures/a.png", "LIT-009.html")
    ]
    user_files.append((site / "LIT-002.html").copy(site / "kept.html"))
    before = {path: path.stat().st_mtime_ns for path in site.glob("*.html")}
    note.replace_text("record/literature.d/LIT-001.md", "\n---\n", "\n---\nMore.")
    note("render")
    assert [path.name for path in before if path.stat().st_mtime_ns != before[path]] == [
        "LIT-001.html"
    ]
    (note.root / "record/literature.d/LIT-002.md").unlink()
    note("render")
    assert (all(path.exists() for path in user_files), (site / "LIT-002.html").exists()) == (
        True,
        False,
    )


def test_user_file_is_never_overwritten(note):
    note.write_file("out/index.md", "Mine")
    assert "did not write this file" in note.assert_rejected(
        "render", "--format", "md", "--out", "out"
    )
    assert "read as entries" in note.assert_rejected(
        "render", "--format", "md", "--out", "record/pages"
    )


@pytest.mark.parametrize("standalone", [False, True])
@pytest.mark.parametrize("relative_path", ["notes.txt", "notes.txt/site", "notes.txt/a/b"])
def test_output_path_at_or_below_a_file_is_rejected(note, relative_path, standalone):
    note.write_file("notes.txt", "User text")
    output_path = note.root / relative_path
    with pytest.raises(InputError, match=re.escape(f"out={output_path}:")):
        note.record.render("NOTE-1", out=output_path, standalone=standalone)
    assert note.read_file("notes.txt") == "User text"


@pytest.mark.parametrize("field", ["published: false", "Publish: no", "published: No"])
def test_other_spellings_of_unpublished(book, field):
    book.write_entry("LIT-001", field, "Secret")
    book.write_entry("LIT-002", "published: 2020-01-01")
    book("render")
    assert [path.name for path in book.root.glob("site/LIT-*")] == ["LIT-002.html"]


def test_killed_render_leaves_no_page_after_the_next(book):
    book.write_entry("LIT-001", "", "Secret")
    script = """import os, sys, claimbook
def kill_on_rename(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith("LIT-001.html"):
        os.kill(os.getpid(), 9)
sys.addaudithook(kill_on_rename)
claimbook.Record(".").render()"""

    def is_text_in_site():
        return any(b"Secret" in data for data in read_directory(book.root / "site").values())

    subprocess.run([sys.executable, "-c", script], cwd=book.root)
    assert is_text_in_site()
    book.record.set("LIT-1", publish=False)
    book("render")
    assert not is_text_in_site()
