"""The lists, the table of all claims and the home page."""

import pytest
from playwright.sync_api import expect

from tests.render.helpers import open_entry_page


@pytest.fixture
def long_list(book):
    """LIT-001 to LIT-120, whose dates descend. Each tenth is retired, and LIT-120 is undated."""
    for number in range(1, 121):
        date = f"date: {2200 - number}-01-02" if number < 120 else ""
        book.write_entry(f"LIT-{number:03}", date, status="Active" if number % 10 else "Rejected")
    book.record.render()
    return (book.root / "site/kind_lit.html").as_uri()


def expect_rows(page, first_id, summary):
    expect(page.locator("#rows a").first).to_have_text(first_id)
    expect(page.locator("#shown")).to_have_text(summary)


def test_list_is_paged_with_the_newest_first(long_list, page):
    page.goto(long_list)
    expect_rows(page, "LIT-001", "1–50 of 120 shown")
    assert page.locator("#rows time").first.inner_text() == "2199-01-02"
    page.get_by_label("Next page").click()
    expect_rows(page, "LIT-051", "51–100 of 120 shown")
    page.get_by_role("link", name="3", exact=True).click()
    assert page.locator("#rows a").all_inner_texts() == [f"LIT-{n}" for n in range(101, 121)]
    page.select_option("[name=sort]", label="by id, reversed")
    expect_rows(page, "LIT-120", "1–50 of 120 shown")


def test_list_state_survives_back_reload_and_sharing(long_list, page):
    page.goto(long_list)
    page.select_option("[name=status]", label="Active (108)")
    page.get_by_label("Next page").click()
    page.click("#rows a")
    page.go_back()
    expect_rows(page, "LIT-056", "51–100 of 108 found among 120")
    page.locator("#words").press_sequentially("lit-11")
    assert page.url == f"{long_list}?words=lit-11&status=Active"
    page.reload()
    expect_rows(page, "LIT-111", "9 found among 120")
    expect(page.locator("#words")).to_have_value("lit-11")
    page.go_back()
    expect_rows(page, "LIT-056", "51–100 of 108 found among 120")
    expect(page.locator("#words")).to_have_value("")
    page.go_back()
    page.go_back()
    expect_rows(page, "LIT-001", "1–50 of 120 shown")
    expect(page.locator("[name=status]")).to_have_value("")


def test_invalid_url_parameters_are_ignored(long_list, page):
    page.goto(f"{long_list}?status=Unknown&sort=constructor&page=99")
    expect_rows(page, "LIT-101", "101–120 of 120 shown")
    page.goto(f"{long_list}?page=-x&words=<b>")
    expect(page.locator("#shown")).to_have_text("0 found among 120")


def test_list_is_complete_without_javascript(long_list, browser):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(long_list)
        assert page.locator("#rows li:visible").count() == 120
        assert page.locator("select:visible").count() == 0


def test_list_is_complete_with_a_custom_script(book, long_list, page):
    book.write_file("templates/site.js", "")
    book.record.render()
    page.goto(long_list)
    assert page.locator("#rows li:visible").count() == 120
    assert page.locator("select:visible").count() == 0


def test_list_filters_by_risk_kind_and_mark(get_page_url, note, page):
    for id in ("CLAIM-1", "NOTE-1"):
        note.record.set(id, tags="tides")
    note.record.render()
    links = page.locator("#rows li > a:first-child")
    for query, expected_ids in [
        ("", ["NOTE-001", "LIT-001", "CLAIM-001"]),
        ("risk=1", ["CLAIM-001"]),
        ("kind=LIT", ["LIT-001"]),
        ("mark=reproduced", ["NOTE-001"]),
        ("sort=title", ["NOTE-001", "CLAIM-001", "LIT-001"]),
    ]:
        page.goto(f"{get_page_url('tag_tides')}?{query}")
        expect(links).to_have_text(expected_ids)


def test_claims_table_filters_and_sorts(get_page_url, page):
    page.goto(get_page_url("claims"))
    links = page.locator("#all-claims a")
    expect(links).to_have_text(["NOTE-001.C1", "NOTE-001.C2", "CLAIM-001"])
    page.get_by_role("button", name="Id").click()
    expect(links).to_have_text(["CLAIM-001", "NOTE-001.C1", "NOTE-001.C2"])
    page.get_by_role("button", name="Strength").click()
    expect(links).to_have_text(["NOTE-001.C1", "NOTE-001.C2", "CLAIM-001"])
    page.get_by_role("button", name="Strength").click()
    page.reload()
    expect(links).to_have_text(["CLAIM-001", "NOTE-001.C2", "NOTE-001.C1"])
    expect(page.locator("[aria-sort=descending]")).to_have_text("Strength")
    page.get_by_label("At risk (1)").check()
    expect(links).to_have_text(["CLAIM-001"])
    page.go_back()
    page.select_option("[name=mark]", label="reproduced (1)")
    expect(links).to_have_text(["NOTE-001.C1"])
    page.select_option("[name=strength]", label="weak (0)")
    expect(links).to_have_text([])


def test_claims_table_renders_markdown(get_page_url, note, page):
    note.record.set("NOTE-1.C2", claim="It is *large*, as $x_i$ in LIT-002 <b>is</b>")
    note("render")
    page.goto(get_page_url("claims"))
    cell = page.locator("#all-claims td", has_text="It is large")
    counts = [cell.locator(selector).count() for selector in ("em", "math", ".flag", "b")]
    assert counts == [1, 1, 1, 0]
    note.record.set("LIT-2", status="Active")
    note("render")
    page.reload()
    assert cell.locator(".flag").count() == 0


def test_home_page_lists_recent_entries_and_links_its_counts(get_page_url, note, page):
    note.write_entry("LIT-003", "date: 2999-01-01")
    open_entry_page(note, page, "index")
    recent = page.locator("h2:text('Recent entries') + ul li > a:first-child")
    assert recent.all_inner_texts()[:2] == ["LIT-003", "NOTE-001"]
    page.get_by_role("link", name="1 claim at risk").click()
    expect(page.locator("#all-claims a")).to_have_text(["CLAIM-001"])


@pytest.mark.parametrize("format", ["html", "md"])
def test_list_templates_get_the_documented_context(note, format):
    sources = {
        "index": "{{ tally | length }} {{ kinds }} {{ tags }} {{ entries }}",
        "list": "{{ heading }} {{ entries[0].card.id }} {{ entries[0].tally }}",
        "all_claims": "{% for a, b, c, d, e, f, g in claims %}{{ a }} {{ d }} {% endfor %}",
        "health": "{{ tally | length }} {{ troubled }} {{ at_risk }} {{ bare_notes }}",
    }
    for name, source in sources.items():
        note.write_file(f"templates/{name}.{format}.j2", source.replace(" }}", " | safe }}"))
    note.record.render(format=format)
    stems = "index", "kind_note", "claims", "health"
    assert [note.read_file(f"site/{stem}.{format}").partition("\n")[2] for stem in stems] == [
        "1 {'NOTE': 1} {} []",
        "NOTE NOTE-001 {}",
        "NOTE-001.C1 strong NOTE-001.C2 weak ",
        "1 [] [] []",
    ]
