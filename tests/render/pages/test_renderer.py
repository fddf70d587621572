"""Marks, figures and citations on an entry's page."""

import pytest

from claimbook.schema.evidence.verdict import Verdict
from tests.render.helpers import open_entry_page, render_as_html


@pytest.fixture
def note_with_all_verdicts(note):
    bindings = {
        "reproduced": "reported: {x: {value: 1, within: 1}}",
        "holds": "holds_if: [x > 0]\nreported: {x: {value: 7, within: 1, where: Table 9}}",
        "contradicted": "holds_if: [x < 0]",
        "stand-in": "holds_if: [x > 0]\nsetting: {size: big}\nprofiles: {quick: {size: small}}",
        "inconclusive": "holds_if: [x > 0.9]",
        "error": "holds_if: [y > 0]",
        "stale": "holds_if: [x > 0]",
        "not-run": "holds_if: [x > 0]",
    }
    for _ in range(7):
        note.record.add("claim", "Another", to="NOTE-1")
    for row_number, (verdict, binding) in enumerate(bindings.items(), 1):
        if verdict == "not-run":
            note.record.verify(profile="quick")
        note.bind_claim(
            "run.params.get('size')\nreturn {'x': (1, 0.5, 2)}",
            f"covers: Part of it.\n{binding}",
            f"C{row_number}",
        )
    note.replace_text("evidence/n/c7.py", "0.5", "0.6")
    return note


def test_html_page_shows_each_mark_and_strength(note_with_all_verdicts, page):
    page.goto(render_as_html(note_with_all_verdicts, "html").as_uri())
    assert page.locator(".claim .mark").all_inner_texts() == [verdict.label for verdict in Verdict]
    assert page.locator("#c2 .head > *").all_inner_texts() == ["C2", "strength weak", "◐ holds"]
    assert page.locator("#standing li .mark").all_inner_texts() == [
        verdict.label for verdict in Verdict
    ]
    assert "Ran with size = small; the source has size = big" in page.inner_text("#c4")
    assert "evidence/n/c7.py changed" in page.inner_text("#c7")
    assert page.locator("#c7 table").count() == 0
    page.click("#c2 summary")
    text = " ".join(page.inner_text("#c2").split())
    for part in ("Part of it.", "x Table 9 7 ± 1 1 [0.5, 2] ≠ differs", "x > 0", "def measure"):
        assert part in text
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_markdown_page_shows_the_same_marks(note_with_all_verdicts, page):
    page.goto(render_as_html(note_with_all_verdicts, "md").as_uri())
    marks = page.locator("table").first.locator("td:nth-child(4)").all_inner_texts()
    assert marks == [verdict.label for verdict in Verdict]
    assert "x 7 ± 1 1 [0.5, 2] ≠ differs Table 9" in " ".join(page.inner_text("body").split())


def test_figure_is_displayed(note, page):
    figure = "from matplotlib.figure import Figure; f = Figure(); f.subplots().plot([1, 2])"
    note.bind_claim(f"{figure}; run.figure('A line', f); return {{'x': 1}}")
    note.record.verify()
    for format in ("html", "md"):
        page.goto(render_as_html(note, format).as_uri())
        assert page.evaluate("document.querySelector('img[alt=\"A line\"]').naturalWidth") > 100


def test_citation_shows_tooltip_warning_and_risk(note, page):
    note.write_entry("LIT-001", "superseded_by: LIT-002", status="Superseded")
    note.write_entry("LIT-002", "formerly: [LIT-tmpaaaaa]")
    note.record.set("LIT-2", title='A "b" | <c> [d] &amp; \\')
    text = "See LIT-001, [the next](LIT-tmpaaaaa.md), NOTE-001.C1, NOTE-001.C2 and LIT-009."
    note.write_entry("CLAIM-001", "rests_on: [NOTE-001.C1, LIT-002]", text)
    note.bind_claim("return {'x': 0}")
    note("verify")
    open_entry_page(note, page, "CLAIM-001")
    assert page.locator("article .flag").all_inner_texts() == [
        "Superseded → LIT-002",
        "contradicted",
    ]
    assert [link.get_attribute("title") for link in page.locator("article a[title]").all()] == [
        "About lit-001 (Superseded)",
        'A "b" | <c> [d] &amp; \\ (Active)',
        "The effect is real (Read, contradicted)",
        "It is large (Read)",
    ]
    assert "rests on NOTE-001.C1, which is contradicted" in page.inner_text(".danger")
    assert page.locator(".diagram a").count() == 3
    page.click(".diagram .troubled")
    assert page.url.endswith("NOTE-001.html#c1")
    assert page.inner_text("footer").split()[:5] == ["What", "rests", "on", "it", "CLAIM-001"]
