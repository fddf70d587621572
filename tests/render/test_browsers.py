"""The layout of formulas, tables, tooltips and printed pages, in Chromium and in Firefox."""

import shutil

import pytest

from tests.render.firefox import extract_pdf_text, launch_firefox
from tests.render.helpers import NOTE_PATH

pytestmark = pytest.mark.slow

WIDTH, HEIGHT = 375, 500
TEXT = r"""$$\begin{aligned} a &= \frac{b}{c} \\ d + e &= \cancel{f} \end{aligned}$$

| a | b | c | d | e | f | g | h | i |
|---|---|---|---|---|---|---|---|---|
| 0.4564 | 1.2e-5 | 0.4566 | 0.4567 | 0.4568 | 0.4569 | 0.4570 | 0.4571 | 0.9999 |

The tide rose by as much as 1 cubit, says LIT-001.

"""


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    if not (executable := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("Firefox is not installed")
    with launch_firefox(executable, tmp_path_factory.mktemp("profile")) as tab:
        yield tab


@pytest.fixture(params=["page", "firefox"], ids=["chromium", "firefox"])
def tab(request, note):
    """A narrow window of each browser, on a note that is rendered into its site."""
    note.write_entry("LIT-001")
    note.replace_text(NOTE_PATH, "## Limitations", TEXT + "More.\n\n" * 20)
    note.bind_claim("return {'x': 1}", "reported: {x: {value: 1, quote: 1 cubit}}")
    note.record.verify()
    note.record.render()
    tab = request.getfixturevalue(request.param)
    tab.set_viewport_size({"width": WIDTH, "height": HEIGHT})
    tab.goto((note.root / "site/NOTE-001.html").as_uri())
    return tab


def list_boxes(tab, selector):
    elements = f"[...document.querySelectorAll({selector!r})]"
    return tab.evaluate(f"{elements}.map(element => element.getBoundingClientRect().toJSON())")


def test_formula_and_table_are_laid_out(tab):
    numerator, denominator = list_boxes(tab, "mfrac > *")
    assert numerator["top"] + 10 < denominator["top"]
    first_sign, _, second_sign = list_boxes(tab, "mtd > mo")
    assert first_sign["bottom"] < second_sign["top"]
    assert first_sign["left"] == pytest.approx(second_sign["left"], abs=1)
    (cell_height,) = {round(box["height"]) for box in list_boxes(tab, "article > .scroll td")}
    assert cell_height < 40
    assert tab.evaluate("document.querySelector('article > .scroll').scrollWidth") > WIDTH
    assert tab.evaluate("document.documentElement.scrollWidth") <= WIDTH


def test_cancellation_is_drawn_without_menclose(note, page):
    note.replace_text(NOTE_PATH, "## Limitations", TEXT)
    page.goto(note.record.render("NOTE-1")[0].as_uri())
    struck_image = page.locator("menclose").screenshot()
    page.evaluate("document.querySelector('menclose > mrow').className = ''")
    assert page.locator("menclose").screenshot() != struck_image


@pytest.mark.parametrize("standalone", [False, True])
def test_tooltip_stays_in_the_window_and_closes_on_escape(tab, note, standalone):
    if standalone:
        tab.goto(note.record.render("NOTE-1", standalone=True)[0].as_uri())
    for block in ("start", "end"):
        tab.mouse.move(1, 1)
        tab.evaluate(f"document.querySelector('.quoted').scrollIntoView({{block: '{block}'}})")
        (number,) = list_boxes(tab, ".quoted")
        tab.mouse.move(number["left"] + 3, number["top"] + 8)
        (tip,) = list_boxes(tab, ".tip")
        assert 0 <= tip["left"] < tip["right"] <= WIDTH
        assert 0 <= tip["top"] < tip["bottom"] <= HEIGHT
        tab.keyboard.press("Escape")
        assert list_boxes(tab, ".tip")[0]["height"] == 0


def test_focused_citation_shows_a_tooltip_until_escape(tab):
    get_style = "getComputedStyle(document.activeElement, '::after')"
    tab.evaluate("document.querySelector('.quoted').focus()")
    for _ in range(3):  # past the two links in the number's tooltip
        tab.keyboard.press("Tab")
    assert tab.evaluate("document.activeElement.text") == "LIT-001"
    assert tab.evaluate(f"[{get_style}.display, {get_style}.position]") == ["block", "fixed"]
    tab.keyboard.press("Escape")
    assert tab.evaluate(f"{get_style}.display") == "none"


def test_print_has_the_whole_table_and_script_and_no_navigation(tab):
    text = extract_pdf_text(tab.pdf())
    assert ("0.9999" in text, "def measure" in text, "Health" in text) == (True, True, False)
