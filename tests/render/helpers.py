"""Helpers shared by the rendering tests."""

import pyromark

NOTE_PATH = "record/notes.d/NOTE-001.md"


def read_directory(directory):
    files = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in files}


def render_as_html(book, format, id="NOTE-1"):
    """Return the page as an HTML file. Markdown is converted with raw HTML allowed."""
    book.record.render(format=format)
    (path,) = book.record.render(id, format=format)
    if format == "md":
        text = pyromark.html(path.read_text(), options=pyromark.Options.ENABLE_TABLES)
        path = book.write_file(path.with_suffix(".md.html"), f"<meta charset=utf-8>{text}")
    return path


def open_entry_page(book, page, id="NOTE-001"):
    book.record.render()
    page.goto((book.root / f"site/{id}.html").as_uri())
