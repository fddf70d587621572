"""Fixtures shared by the rendering tests."""

import pytest

from tests.render.helpers import NOTE_PATH


@pytest.fixture
def get_page_url(note):
    """Render a small site, and return a function from a page's stem to its URL."""
    note.write_entry(
        "LIT-001", "tags: [Tides]; arxiv: 2311.17030", "Gödel's harbours. <!-- hidden -->"
    )
    note.write_entry("LIT-002", "", "About harbours too.", "Rejected")
    note.write_entry(
        "CLAIM-001", "grounds: [LIT-001, LIT-002]", "See LIT-002.\n\n| a |\n|-|\n| b |"
    )
    note.record.set("NOTE-1", paper="LIT-1")
    note.record.set("NOTE-1.C2", claim="It is large <!-- hidden -->")
    note.replace_text(NOTE_PATH, "## Limitations", "It is 1 cubit. " + "long" * 40)
    note.bind_claim("return {'x': 1}", "reported: {x: {value: 1, quote: 1 cubit}}")
    note("verify")
    note("render")
    return lambda name: (note.root / f"site/{name}.html").as_uri()
