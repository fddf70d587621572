"""Escaping, links and TeX in an entry's Markdown."""

import html
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from claimbook.render.pages import notation
from tests.render.helpers import NOTE_PATH, open_entry_page, render_as_html

INJECTION_TEXT = "<script>alert(1)</script> {{ 7*7 }} <img src=x onerror=alert(1)> =1+1"


MARKDOWN_FRAGMENTS = [
    *"<>[]()!`*_\\|#\n ",
    "\n\n",
    "<b ",
    "<!--",
    "-->",
    "](javascript:x)",
    "[a]",
    ": ",
    "LIT-1",
    "](LIT-009.md)",
    "$",
    "[^1]",
]


@pytest.mark.parametrize("format", ["html", "md"])
def test_user_text_is_escaped(note, page, format):
    maths = "$5 and $10; v_dormantᵀact_A next to W_out; A*B + C*D; f(x)_i and (y)_"
    links = "[run](javascript:alert(1)) ![far](https://example.org/a.png) <!-- private -->"
    note.record.set("NOTE-1", title=INJECTION_TEXT, summary=INJECTION_TEXT)
    note.record.set("NOTE-1.C1", claim=INJECTION_TEXT, strength=INJECTION_TEXT, support="a|b")
    note.replace_text(NOTE_PATH, "## Limitations", f"{INJECTION_TEXT}\n\n{maths}\n\n{links}")
    note.bind_claim(
        f"run.table({INJECTION_TEXT!r}, [{{'a|b': {INJECTION_TEXT!r}}}]); return {{'x': 1}}"
    )
    note.record.verify()
    page.goto(render_as_html(note, format).as_uri())
    text = page.text_content("body")
    assert (text.count(INJECTION_TEXT), text.count("a|b"), maths in text) == (
        {"html": 10, "md": 9}[format],
        3,
        True,
    )
    assert page.locator("body script, img, a[href^=javascript]").count() == 0
    assert "private" not in page.content()


@pytest.mark.slow
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=100)
@given(st.lists(st.sampled_from(MARKDOWN_FRAGMENTS), max_size=14).map("".join))
def test_arbitrary_body_cannot_inject_markup_or_hide_marks(book, body):
    book.write_file("record/literature.d/LIT-001.md", "# A paper")
    book.write_file("record/claims.d/CLAIM-001.md", f"---\ntitle: Ours\n---\n{body}".encode())
    for format in ("html", "md"):
        text = render_as_html(book, format, "CLAIM-1").read_text()
        assert not re.search(r'<b |<img|href="javascript', text)
        assert "– no-evidence</" in html.unescape(text)


def test_citations_link_only_to_existing_pages(note, page):
    note.record.add("lit", "A paper")
    note.replace_text(
        NOTE_PATH, "## Limitations", "See LIT-1, [gone](LIT-009.md) and [it](../l.d/LIT-001.md)."
    )
    page.goto(render_as_html(note, "html").as_uri())
    assert page.locator("article > p a").all_inner_texts() == ["LIT-1", "it"]
    page.click("text=LIT-1")
    assert page.inner_text("h1") == "A paper"
    page.click("footer a")
    page.click(".kicker a")
    page.wait_for_selector(".index li")
    (row,) = page.locator(".index li").all_inner_texts()
    assert re.fullmatch(r"NOTE-001 A reading Read\n\d{4}-\d\d-\d\d", row)


def test_tex_is_rendered_and_currency_is_not(note, page):
    injection_tex = r"$\text{<img src=x onerror=alert(1)>} \href{javascript:alert(1)}{x}$"
    text = rf"""Let $x_i^2 < y$ cost $5-$10, or $5 and $10. {injection_tex} `$a$` $\frac{{$

$$\frac{{a}}{{b}}$$"""
    note.replace_text(NOTE_PATH, "## Limitations", text)
    open_entry_page(note, page)
    assert page.locator("math msubsup").text_content() == "xi2"
    assert page.locator("math[display=block] mfrac").bounding_box()["height"] > 25
    assert "cost $5-$10, or $5 and $10." in page.inner_text("article")
    assert page.locator("article img, article [href]").count() == 0
    assert r"$x_i^2 \lt y$" in note.record.render("NOTE-1", format="md")[0].read_text()


def render_body(book, body, format="html"):
    """Return the HTML of the body of a paper's page."""
    book.write_entry("LIT-001", "", body)
    page = render_as_html(book, format, "LIT-1").read_text()
    if format == "md":
        return page.partition("</ul>")[2].strip()
    return page.partition("<article>")[2].partition("</article>")[0].strip()


def extract_text(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", "", markup)).split())


WRAPPED_LINE = "The cost of a served demand, summed over all of the periods, is c"
NOTATION = [
    "F(B′_n) + I(ΔS_{n+1})",
    "∏_{i∈K} xᵢ = lim_{β→∞} y",
    "T⁺*f equals g*h",
    "◇_b◇_c φ → ◇_{b+c} φ",
    "[L_g f](x) is the shifted function, and ![f](x, y) or ![f](x) is not",
    "(∂_j f)~(k) = (∇f)~ here",
    "a*b*c, x**2 + y**2 and e^{*} or x^* + y^*",
    "V*_t = V*_{t−1} and h^λ_C|_{m}(s|_m)",
    "By (*) and (*), a *-algebra is a C*-algebra",
    "A = [[0, 1], [1, 8]] and [[2]]",
    "e|X\\{x} and A\\(B ∪ C)",
    "[0, 1]: interval",
    "a<b and c>d, and <x:y>",
    "It costs $5 in the US and more in other places (in US$).",
    f"{WRAPPED_LINE}\n+ L × late rate",
    f"{WRAPPED_LINE}\n> 80 times",
    f"{WRAPPED_LINE}\n- d, and\nthen e",
    "a + b\n=\nc",
]


@pytest.mark.parametrize("format", ["html", "md"])
def test_notation_is_shown_as_typed(book, format):
    paragraphs = render_body(book, "\n\n".join(NOTATION), format).split("</p>")[:-1]
    assert list(map(extract_text, paragraphs)) == [" ".join(text.split()) for text in NOTATION]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("这是*重点*内容", "<em>重点</em>"),
        ('("*a b*"), *sub*set, x—_c_', '("<em>a b</em>"), <em>sub</em>set, x—<em>c</em>'),
        ("***a* b** ~~c~~", "<strong><em>a</em> b</strong> <del>c</del>"),
        ("**The set A*.** Then", "<strong>The set A*.</strong> Then"),
        ("**A *-algebra**", "<strong>A *-algebra</strong>"),
        ("*Where T*f is*", "<em>Where T*f is</em>"),
        ("|*a*|\n|-|", "<em>a</em>"),
        (f"{WRAPPED_LINE}\n+ one\n+ two", "<li>one</li>\n<li>two</li>"),
        (f"1. {WRAPPED_LINE}\n   - detail", "<li>detail</li>"),
        ("1. a\n1. b\n7. c", '<li value="1">a</li>\n<li>b</li>\n<li value="7">c</li>'),
        ("It rises.[^1]\n\n[^1]: Unreplicated.", '"#note:1-ref">1</a><div><p>Unreplicated.'),
        ("> [!warning]- Mind it\n> Text", '"label">Warning</b> Mind it<br>Text'),
        ("> [!NOTE]\n> Text", '"label">Note</b><br>Text'),
        ("(See https://a.org/b_(c)_d.)", '<a href="https://a.org/b_(c)_d">'),
        ("[the data](../data/x.csv)", 'site: ../data/x.csv">the data</span>'),
        ("[a][1] \\[b\\]\n\n[1]: https://a.org", '<p><a href="https://a.org">a</a> [b]</p>'),
        ("### A b\n\n### A b\n\n## Text", '<h3 id="a-b-1">A b</h3>\n<h2 id="text-1">'),
        ("`$a$ \\{` and\n\n    \\(x\\)", '$a$ \\{</code> and</p>\n<pre tabindex="0"><code>\\(x\\)'),
    ],
)
def test_meant_syntax_is_rendered(book, body, expected):
    assert expected in render_body(book, body)


@given(st.lists(st.text("aΣ′⁺)}|*_~^{", max_size=6).map("x{}".format), max_size=8).map(" ".join))
def test_delimiters_inside_words_are_never_syntax(text):
    events = notation.parse_document(text).events
    assert "".join(event["Text"] for event, _ in events if "Text" in event) == text


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("| $P(a|b)$ | last |", ["P(a|b)", "last"]),
        ("| $P(a | b)$ | last |", ["P(a|b)", "last"]),
        ("| `a|b` and |x| | last |", ["a|b and |x|", "last"]),
        ("| a | b | surplus |", ["a", "b | surplus"]),
        ("| $5 | 6$ |", ["$5", "6$"]),
        ("| [[LIT-001|this]] | last |", ["this", "last"]),
    ],
)
def test_table_keeps_every_cell(book, row, expected):
    markup = render_body(book, f"| cost ($) | price ($) |\n|---|---|\n{row}")
    cells = re.findall("<t[hd][ >].*?</t[hd]>", markup)
    assert list(map(extract_text, cells)) == ["cost ($)", "price ($)", *expected]


@pytest.mark.parametrize(
    ("body", "expected_text", "row_count"),
    [
        (r"$$\begin{aligned} a &= b \\ c &= d \end{aligned}$$", "a=bc=d", 2),
        ("\\begin{align*}\na &= b \\\\\nc &= d\n\\end{align*}", "a=bc=d", 2),
        (r"$$a \\ b$$", "ab", 2),
        ("$$\na\n+ b\n- c\n$$", "a+b−c", 0),
        ("> $$\n> a\n> > b\n> $$", "a>b", 0),
        (r"\(x_1\)", "x1", 0),
        ("\\[\nx\n\\]", "x", 0),
        ("$x = 5% + y$", "x=5%+y", 0),
        (r"$\frac{a}{b} \quad \bm{x} \iff \mbox{<b>}$", "ab 𝒙 ⟺ <b>", 0),
    ],
)
def test_tex_is_typeset(book, body, expected_text, row_count):
    (formula,) = re.findall("<math.*</math>", render_body(book, body))
    assert extract_text(formula).replace(" ", "") == expected_text.replace(" ", "")
    assert formula.count("<mtr") == row_count


@pytest.mark.parametrize("body", [r"\(\unknown{x}\)", r"$$\def\a#1{\a{#1#1}}\a x$$"])
def test_unsupported_tex_is_shown_as_typed(book, body):
    assert extract_text(render_body(book, body)) == body


@pytest.mark.parametrize("format", ["html", "md"])
def test_comment_is_omitted_wherever_it_is(book, format):
    texts = ["$x_1 {} y$", "## a {}", "![a {}](b.png)", "<div>{}", "|a|\n|-|\n|b|{}|", "[a {}](c)"]
    body = "\n\n".join(text.format("<!-- private -->") for text in texts)
    assert "private" not in html.unescape(render_body(book, body, format))


def test_markdown_page_keeps_githubs_extensions(book):
    body = "> [!NOTE]\n> Text[^1]\n\n- [x] Done\n\n[^1]: A note."
    book.write_entry("LIT-001", "", body)
    assert body in book.record.render("LIT-1", format="md")[0].read_text()


def test_links_reach_headings_rows_and_footnotes(note, page):
    note.write_entry("LIT-002", "imported_from: vault/Tide tables.md", "### Spring tides")
    note.write_entry("LIT-003", "publish: false")
    links = "[a](LIT-002.md#spring-tides) [[tide tables#Spring tides|b]] [[NOTE-1.C2]] [[LIT-003]]"
    note.record.set("NOTE-1.C1", claim="It is real[^n]")
    note.replace_text(NOTE_PATH, "## Limitations", f"{links}\n\n[^n]: Unreplicated.")
    for index, target in enumerate(["Spring tides", "Spring tides", "C2"]):
        open_entry_page(note, page)
        assert page.inner_text("article > p") == "a b NOTE-1.C2 [[LIT-003]]"
        page.locator("article > p a").nth(index).click()
        assert page.inner_text(":target").startswith(target)
    page.click("#c1 sup a")
    assert "Unreplicated." in page.inner_text(":target")


def test_deep_nesting_is_refused_with_its_line(book):
    book.write_entry("LIT-001", "", "Text\n\n" + ">" * 50_000 + " x")
    book.write_entry("LIT-002", "", ">" * 150 + " x")
    result = book("render")
    assert "LIT-001.md:8: Markdown is nested deeper than the limit of 200" in book("check").stdout
    assert "Traceback" not in result.stderr
    assert book.read_file("site/LIT-002.html").count("<blockquote>") == 150
