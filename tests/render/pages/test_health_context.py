"""The health page, and its agreement with `status` and `check`."""

import re

import pytest

from tests.render.helpers import open_entry_page, read_directory


@pytest.fixture
def unhealthy_record(note):
    note.bind_claim("return {'x': 0}")
    note.record.verify()
    note.bind_claim("return {'x': 1}", row="C2")
    note.write_entry("LIT-001", status="Rejected")
    note.write_entry("CLAIM-001", "grounds: [LIT-001]")
    note.write_entry("CLAIM-002", "rests_on: [CLAIM-001]", "See LIT-404.")
    note.write_entry("CLAIM-003", "rests_on: [NOTE-001.C1]")
    note.write_entry("NOTE-002", "paper: LIT-405")
    note.write_entry("LIT-002", "tags: [<b>unclosed")
    return note


def test_home_and_health_agree_with_status(unhealthy_record, page):
    status = unhealthy_record.record.status()
    assert (len(status.at_risk), bool(status.errors), bool(status.warnings)) == (3, True, True)
    claim_count = sum(status.verdicts.values())
    expected = [sum(status.entries.values()), status.retired, claim_count, 2, 3, 0]
    for stem in ("index", "health"):
        open_entry_page(unhealthy_record, page, stem)
        numbers = [int(number) for number in re.findall(r"\d+", page.inner_text(".totals"))]
        assert numbers == [*expected, status.errors, status.warnings]
        assert [text.strip() for text in page.locator(".tally a").all_inner_texts()] == [
            f"{count} {verdict.label}" for verdict, count in status.verdicts.items()
        ]
        commands = page.locator("#next + ul code").all_inner_texts()
        assert commands == [step.partition("  #")[0] for step in status.next]


def test_health_lists_findings_files_runs_and_risks(unhealthy_record, page):
    open_entry_page(unhealthy_record, page, "health")
    findings = unhealthy_record.record.check()
    assert page.locator("#findings li div").all_text_contents() == [f.message for f in findings]
    assert page.inner_text("#unreadable code").startswith("record/literature.d/LIT-002.md:")
    assert page.locator("#trouble li > a").all_inner_texts() == ["NOTE-001.C1"]
    assert page.locator("#not-run li > a").all_inner_texts() == ["NOTE-001.C2"]
    assert page.locator("#bare-notes li > a").all_inner_texts() == ["NOTE-002"]
    assert page.locator("#risks summary").all_inner_texts() == [
        "LIT-001 is Rejected: 2 claims",
        "NOTE-001.C1 is contradicted: 1 claim",
    ]


def test_markdown_health_page_has_the_same_sections(unhealthy_record):
    unhealthy_record.record.render(format="md")
    text = unhealthy_record.read_file("site/health.md")
    assert re.findall("^## (.*)", text, re.MULTILINE) == [
        "Next steps",
        "Unreadable files: 1",
        "Claims in trouble: 1",
        "Claims that have not run: 1",
        "Claims at risk: 3",
        f"Findings: {len(unhealthy_record.record.check())}",
        "Notes with no claims: 1",
    ]


def test_findings_risks_and_counts_omit_unpublished_entries(note):
    note.write_entry("CLAIM-001", "grounds: [LIT-777]")
    note.write_entry("LIT-001", "arxiv: 2311.17030")
    note.write_entry("LIT-777", "publish: false", "See LIT-888.", "Rejected")
    note.write_entry("LIT-778", "publish: false; secret: [unclosed")
    note.write_entry("LIT-779", "publish: false; arxiv: 2311.17030")
    note.write_entry("NOTE-777", "publish: false")
    note.write_entry("CLAIM-777", "publish: no; grounds: [LIT-777]")
    note.write_file("record/literature.d/LIT-001 secret.md", "---\npublish: false\n---\n")
    note.write_file("record/notes.d/NOTE-779.md", "---\npublish: no\n---".encode("utf-16"))
    note.write_file("evidence/CLAIM-777.yaml", "secret: [")
    note.write_file("receipts/CLAIM-777/secret.json", "{")
    note.record.render(format="md")
    note.record.render()
    for name, data in read_directory(note.root / "site").items():
        assert not re.search(r"(?i)[a-z]-(77\d|888)|secret|rejected", f"{name} {data}"), name
    health = note.read_file("site/health.md")
    assert "**Entries:** 3, of which 0 retired" in health
    assert "**Claims:** 3, of which 1 at risk" in health
    assert "### An unpublished entry is in doubt" in health
