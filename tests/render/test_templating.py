"""Template overrides, and the accessibility of the default templates."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from claimbook.render import templating

PAGE_STEMS = [
    "index",
    "NOTE-001",
    "CLAIM-001",
    "claims",
    "health",
    "search",
    "kind_lit",
    "tag_tides",
]


def test_template_can_be_overridden_or_extended(note):
    note.write_file(
        "templates/entry.html.j2",
        """
        {% extends "default/entry.html.j2" %}
        {% block main %}
        <p>{{ claims[0].mark.verdict }} at {{ site.title }}</p>{{ super() }}
        {% endblock %}
        """,
    )
    note.write_file("templates/site.css", '{% include "default/site.css" %}\nh1 { color: red }')
    note.bind_claim("return {'x': 1}")
    note("verify")
    note("render")
    assert "<p>holds at The record</p>" in note.read_file("site/NOTE-001.html")
    assert note.read_file("site/site.css").endswith("}\nh1 { color: red }")
    note.replace_text("templates/entry.html.j2", " at ", " in ")
    note("render")
    assert "<p>holds in The record</p>" in note.read_file("site/NOTE-001.html")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("{% if %}", "TemplateSyntaxError"),
        ("{{ entry.nothing }}", "has no attribute 'nothing'"),
        ("{{ 1 / 0 }}", "division by zero"),
        ("{{ entry.__class__.__mro__ }}", "SecurityError"),
        ("{{ prose.__func__.__globals__ }}", "SecurityError"),
        ("{{ claims[0].mark.parse_file('claimbook.yaml') }}", "SecurityError"),
        ("{{ tags.append('x') }}", "SecurityError"),
        ("{% include '../claimbook.yaml' %}", "TemplateNotFound"),
        ("{% include 'link' %}", "TemplateNotFound"),
    ],
)
def test_template_error_reports_file_and_line(note, source, message):
    note.write_file("templates/claims.md.j2", f"One line.\n{source}")
    (note.root / "templates/link").symlink_to("../claimbook.yaml")
    result = note("render", "--format", "md")
    assert (result.exit_status, result.stderr.count("\n")) == (2, 1)
    assert "templates/claims.md.j2:2: " in result.stderr
    assert message in result.stderr


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_pages_are_accessible_and_fit_a_narrow_viewport(get_page_url, page, scheme):
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": 375, "height": 700})
    for name in PAGE_STEMS:
        page.goto(get_page_url(name) + "?q=harbours")
        page.evaluate(
            "document.querySelectorAll('details').forEach(element => element.open = true)"
        )
        page.evaluate("document.querySelector('.quoted')?.focus()")
        assert page.evaluate("document.documentElement.scrollWidth") == 375, name
        violations = Axe().run(page, options={"preload": False}).response["violations"]
        serious = [item for item in violations if item["impact"] in ("serious", "critical")]
        assert [(item["id"], item["nodes"][0]["html"]) for item in serious] == [], name


def test_script_is_reachable_by_keyboard(get_page_url, page):
    def select_by_keyboard(selector):
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return page.keyboard.press("Enter")
        pytest.fail(f"Tab never reaches {selector}")

    page.goto(get_page_url("index"))
    with page.expect_navigation():
        select_by_keyboard("[href='NOTE-001.html']")
    select_by_keyboard(".tip [href$=script]")
    expect(page.locator("#c1 pre")).to_be_visible()


def test_site_works_without_javascript(get_page_url, browser):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(get_page_url("claims"))
        page.click("text=NOTE-001.C1")
        page.click("#c1 summary")
        assert "✓ agrees" in page.inner_text("#c1")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (
            "{% set r = range(99999) %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}",
            "limit",
        ),
        ("{% macro f(n) %}{{ n and f(n - 1) ~ f(n - 1) }}{% endmacro %}{{ f(60) }}", "limit"),
        ("{{ 9 ** (9 ** 9) }}", "larger than"),
        ("{{ 'x' * 10 ** 12 }}", "larger than"),
    ],
)
def test_endless_template_is_stopped(note, monkeypatch, source, message):
    monkeypatch.setattr(templating, "TIME_LIMIT_SECONDS", 0.3)
    note.write_file("templates/claims.md.j2", f"One line.\n{source}")
    result = note("render", "NOTE-1", "--format", "md")
    assert result.exit_status == 2
    assert "templates/claims.md.j2:2: " in result.stderr
    assert message in result.stderr
