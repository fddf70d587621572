"""Which images are published, and how."""

import base64
import subprocess

import pytest

from tests.render.helpers import open_entry_page, read_directory, render_as_html

DIRECTORY = "record/literature.d"
GIF = base64.b64decode("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7")
SVG = """<svg xmlns="http://www.w3.org/2000/svg" width="40" height="20" viewBox="5 5 8 4">
<script>alert(1)</script><rect x="5" y="5" width="8" height="4" onclick="alert(2)"/></svg>"""


def list_published_images(book):
    book.record.render()
    return list(read_directory(book.root / "site/figures").values())


@pytest.mark.parametrize("variant", ["html", "md", "standalone", "serve"])
def test_images_are_displayed(book, page, variant):
    book.write_file(f"{DIRECTORY}/a plot.svg", SVG)
    book.write_file("plots/dot.GIF", GIF)
    body = "![A plot](a%20plot.svg) ![](../../plots/dot.GIF) ![](/plots/dot.GIF) ![[a plot.svg]]"
    book.write_entry("LIT-001", "", body)

    def list_widths(url):
        page.goto(url)
        return page.evaluate("[...document.images].map(image => image.naturalWidth)")

    if variant == "serve":
        with book.record.serve(0) as url:
            widths = list_widths(f"{url}LIT-001.html")
            page.goto("about:blank")
    elif variant == "standalone":
        widths = list_widths(book.record.render("LIT-1", standalone=True)[0].as_uri())
    else:
        widths = list_widths(render_as_html(book, variant, "LIT-1").as_uri())
    assert widths == [40, 1, 1, 40]


def test_published_svg_runs_no_script(book, page):
    book.write_file(f"{DIRECTORY}/plot.svg", SVG)
    book.write_entry("LIT-001", "", "![A plot](plot.svg)")
    open_entry_page(book, page, "LIT-001")
    page.goto(page.evaluate("document.images[0].src"))
    page.mouse.click(10, 10)  # the fixture fails the test on a dialog
    assert page.evaluate("document.querySelectorAll('script, [onclick]').length") == 0


def test_only_images_of_published_entries_are_published(book, advanced_clock):
    for name in ("used", "private", "unused", "commented"):
        book.write_file(f"{DIRECTORY}/{name}.png", name)
    book.write_entry("LIT-001", "", "![](used.png) ![](late.png) <!-- ![](commented.png) -->")
    book.write_entry("LIT-002", "publish: false", "![](private.png)")
    assert list_published_images(book) == list_published_images(book) == [b"used"]
    book.write_file(f"{DIRECTORY}/used.png", "changed")
    assert list_published_images(book) == [b"changed"]
    book.write_file(f"{DIRECTORY}/late.png", "late")
    assert sorted(list_published_images(book)) == [b"changed", b"late"]
    book.record.set("LIT-1", publish=False)
    assert list_published_images(book) == []


def test_only_images_under_the_project_root_are_published(book):
    book.write_file("../outside.png", "outside")
    book.write_file("notes.txt", "text")
    book.write_file(f"{DIRECTORY}/broken.svg", "<svg")
    (book.root / DIRECTORY / "link.png").symlink_to("../../../outside.png")
    (book.root / DIRECTORY / "text.png").symlink_to("../../notes.txt")
    paths = ["../../../outside.png", "link.png", "text.png", "broken.svg", "missing.png"]
    book.write_entry("LIT-001", "", " ".join(f"![A plot]({path})" for path in paths))
    assert list_published_images(book) == []
    assert book.read_file("site/LIT-001.html").count('">A plot</span>') == len(paths)
    subprocess.run(["git", "init", "-q", book.root.parent], check=True)
    assert list_published_images(book) == [b"outside"]
