"""Reported numbers that are quoted in an entry's body."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claimbook.record.formats.quotes import QuoteError, QuoteLocator
from claimbook.schema.evidence.binding import Reported
from tests.render.helpers import NOTE_PATH, open_entry_page


@pytest.mark.parametrize(
    ("body", "quote", "value", "expected"),
    [
        ("Gives 46.7%\nFLDD.", "46.7% FLDD", "46.7", "46.7%"),
        ("Gives **46.7%** FLDD", "46.7% FLDD", "0.467", "46.7%"),
        ("é: MLP8 gives −8%, not 8%", "MLP8 gives −8%", "-8", "−8%"),
        ("−8%, 18%, 0.8% and 8%", "8%", "8", "8%"),
        ("From 3-8 cm", "8 cm", "8", "8"),
        ("On 2,000 pairs", "2,000 pairs", "2e3", "2,000"),
        ("r² ≈ 0.80.", "r² ≈ 0.80", "0.8", "0.80"),
        ("None reaches 10⁻³", "None reaches 10⁻³", "0", ""),
        ("It is 0.78", "is 0.7", "0.7", "is not in the text"),
        ("`5%` <!-- 5% -->\n\n    5%", "5%", "5", "is not in the text"),
        ("5%\n\nmore", "5% more", "5", "is not in the text"),
        ("5% and 5%", "5%", "5", "stands 2 times"),
        ("It is 46.7%", "46.7%", "47.6", "does not give its value"),
        ("It is −8%", "is −8%", "8", "does not give its value"),
    ],
)
def test_find_number_returns_span_or_raises(body, quote, value, expected):
    try:
        start, end = QuoteLocator(body).find_number(Reported(value=value, quote=quote))
        assert body.encode()[start:end].decode() == expected
    except QuoteError as error:
        assert expected in str(error) and " " in expected  # noqa: PT017, PT018


@given(
    st.lists(st.sampled_from([*"é*_ \n>-&\\", "&deg;", "word", "\n\n"]), max_size=12).map("".join)
)
def test_find_number_returns_byte_offsets(prefix):
    body = f"{prefix}\n\nSo é gives 4.2% here"
    start, end = QuoteLocator(body).find_number(Reported(value="4.2", quote="gives 4.2%"))
    assert body.encode()[start:end] == b"4.2%"


def test_each_quoted_number_has_its_own_mark(note, page):
    note.replace_text(
        NOTE_PATH, "## Limitations", "We see 1.5% more, 7 less, and 3 on a big model."
    )
    note.record.set("NOTE-1.C2", claim="It is 2 times as large")
    format_reported = "{}: {{value: {}, quote: {}}}".format
    reported = [
        format_reported("x", 1.5, "1.5% more"),
        format_reported("y", 7, "7 less"),
        format_reported("z", 2, "2 times"),
    ]
    note.bind_claim("return {'x': 1.52, 'y': 9, 'z': 2}", f"reported: {{{', '.join(reported)}}}")
    stand_in = "holds_if: [x > 0]\nsetting: {n: 9}\nprofiles: {quick: {n: 1}}"
    note.bind_claim(
        "return {'x': 3 * run.params['n']}",
        f"{stand_in}\nreported: {{{format_reported('x', 3, '3 on')}}}",
        "C2",
    )

    def list_quoted_numbers():
        open_entry_page(note, page)
        return page.locator(".quoted").all_inner_texts()

    assert list_quoted_numbers() == ["2○", "1.5%○", "7○", "3○"]
    note.record.verify(profile="quick")
    assert list_quoted_numbers() == ["2✓", "1.5%✓", "7≠", "3◇"]
    assert "1.5% ⟨✓ measured 1.52⟩ more" in note.record.render("NOTE-1", format="md")[0].read_text()

    number = page.locator(".quoted").nth(2)
    number.hover()
    assert "Measured 9: ≠ differs. Reported 7." in number.inner_text()
    number.click(position={"x": 2, "y": 8})
    number.get_by_text("Script").click()
    assert page.locator("#c1 pre").is_visible()

    note.replace_text("evidence/n/c1.py", "1.52", "1.53")
    assert list_quoted_numbers() == ["2↻", "1.5%↻", "7↻", "3◇"]
    assert "1.52" not in page.content()


def test_marked_number_leaves_its_element_intact(note, page):
    text = """## Score of 1.5% overall

[It is 2.5 cm](https://a.org/) and $x = 3.5 y$, where F(B′_n) + S_{n} = A* = 4.5."""
    quotes = ["1.5% overall", "is 2.5 cm", "3.5 y", "F(B′_n) + S_{n} = A* = 4.5"]
    reported = {f"x{n}": {"value": n + 0.5, "quote": quote} for n, quote in enumerate(quotes, 1)}
    note.replace_text(NOTE_PATH, "## Limitations", text)
    note.bind_claim("return {f'x{n}': n + 0.5 for n in range(5)}", f"reported: {reported}")
    note.record.verify()
    open_entry_page(note, page)
    assert page.inner_text("#score-of-15-overall") == "Score of 1.5%✓ overall"
    assert page.text_content(".contents [href='#score-of-15-overall']") == "Score of 1.5% overall"
    assert page.inner_html("[href='https://a.org/']") == "It is 2.5 cm"
    assert page.text_content("math") == "x=3.5y"
    assert page.locator(".quoted").all_inner_texts() == ["1.5%✓", "✓", "✓", "4.5✓"]


def test_unmeasured_number_has_the_verdict_of_its_own_piece(note):
    note.replace_text(NOTE_PATH, "## Limitations", "We see 7 more.")
    piece = {"command": "echo 7", "stdout_patterns": {"x": "(7)"}, "holds_if": ["x > 0"]}
    reported = {"x": {"value": "7", "quote": "7 more"}}
    note.record.set_binding(
        "NOTE-1.C1", [{"name": "a", **piece}, {"name": "b", **piece, "reported": reported}]
    )
    (result,) = note.record.verify(piece="a")
    assert result.verdict == "holds"
    markdown, html = (note.record.render("NOTE-1", format=name)[0] for name in ("md", "html"))
    assert "7 ⟨○ not-run⟩ more" in markdown.read_text()
    assert '<span class="sign unjudged">○</span>' in html.read_text()
    assert "C1</a> is ◐ holds." in html.read_text()


def test_number_that_a_stand_in_omits_is_not_measured(note):
    note.replace_text(NOTE_PATH, "## Limitations", "We see 7 more.")
    criteria = "holds_if: [x > 0]\nreported: {y: {value: 7, quote: 7 more}}"
    setting = "setting: {n: 9}\nprofiles: {quick: {n: 1}}"
    note.bind_claim("return {'x': run.params['n']}", f"{criteria}\n{setting}")
    (result,) = note.record.verify(profile="quick")
    assert result.verdict == "stand-in"
    assert "<b>Not measured.</b>" in note.record.render("NOTE-1")[0].read_text()
