import shlex

import pytest

from tests.luria_record import list_typed_links, write_luria_record


@pytest.fixture
def luria(book):
    return write_luria_record(book)


def get_fields(book, id):
    return book.record.show(id).fields


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("set CLAIM-1 priority=10", "must be at most 9"),
        ("set CLAIM-1 priority=high", "must be an integer"),
        ("set CLAIM-1 strand=coast", "unknown CLAIM strand 'coast' (known: open-sea)"),
        ("set CLAIM-1 'label=LABEL 2'", "CLAIM-002 also has"),
        ("add claim --title T --set 'label=Label 2'", "CLAIM-002 also has"),
        ("add claim --title 'Unlike LIT-001'", "does not allow an id in a title"),
        ("set CLAIM-1 version=2", "`history`"),
        ("set CLAIM-1 body=text", "`body`"),
        ("set LIT-1 tags=tides,winds", "allows only one of"),
        ("set LIT-1 isbn=1 issn=2", "allows only one of"),
        ("set STRAND-1 --unset slug", "cannot be removed"),
        ("set STRAND-1 slug=coast", "other entries link to STRAND-001"),
        ("link CLAIM-1 superseded_by CLAIM-2", "may not have `superseded_by`"),
        ("link CLAIM-1 rests_on LIT-1", "must reference a CLAIM"),
        ("link LIT-1 rests_on CLAIM-1", "unknown LIT relation"),
        ("link CLAIM-1 grounds FAR-LIT-2", "must reference a LIT"),
    ],
)
def test_write_that_luria_refuses_is_rejected(luria, command, message):
    luria.record.link("CLAIM-3", "strand", "open-sea")
    assert message in luria.assert_rejected(*shlex.split(command))


def test_existing_violation_does_not_block_another_change(luria):
    luria.write_entry("CLAIM-001", "priority: 50")
    result = luria("set", "CLAIM-1", "label=New")
    assert (result.exit_status, "must be at most 9" in result.stderr) == (0, True)


def test_values_are_written_as_luria_reads_them(luria):
    luria.record.set(
        "CLAIM-1",
        priority=-2,
        strand="STRAND-1",
        grounds="LIT-Example-2020-001 (in part, only)",
        summary="Unlike CLAIM-2, `CLAIM-3` and LIT-404.",
    )
    text = luria.read_file("record/claims.d/CLAIM-001.md")
    assert "\npriority: -2\n" in text
    assert get_fields(luria, "CLAIM-1") | {"title": ""} == {
        "title": "",
        "status": "Active",
        "label": "Label 1",
        "priority": "-2",
        "strand": ["open-sea"],
        "grounds": ["LIT-001 (in part, only)"],
        "summary": "Unlike [CLAIM-002](CLAIM-002.md), `CLAIM-3` and LIT-404.",
    }


@pytest.mark.parametrize(
    "command", ["link CLAIM-1 supports CLAIM-2", "set CLAIM-1 supports=CLAIM-2"]
)
def test_derived_side_is_written_on_the_target(luria, command):
    assert luria(*command.split()).exit_status == 0
    assert "supports" not in get_fields(luria, "CLAIM-1")
    assert get_fields(luria, "CLAIM-2")["rests_on"] == ["CLAIM-001"]
    luria.record.set("CLAIM-1", supports=None)
    assert list_typed_links(luria) == []


def test_symmetric_link_is_stored_once(luria):
    luria.record.link("CLAIM-1", "rivals", "CLAIM-2")
    luria.record.link("CLAIM-2", "rivals", "CLAIM-1")
    assert list_typed_links(luria) == ["CLAIM-001 rivals CLAIM-002"]
    luria.record.set("CLAIM-2", rivals=None)
    assert list_typed_links(luria) == []


def test_complete_relation_is_stored_on_both_entries(luria):
    id = luria.record.add("claim", "New", leads="CLAIM-1")
    luria.record.link("CLAIM-1", "trails", "CLAIM-2")
    assert get_fields(luria, "CLAIM-1")["trails"] == [id, "CLAIM-002"]
    assert get_fields(luria, "CLAIM-2")["leads"] == ["CLAIM-001"]
    luria.record.set("CLAIM-1", trails="CLAIM-2")
    assert "leads" not in get_fields(luria, id)


def test_successor_may_reuse_a_unique_value(luria):
    luria.record.supersede("CLAIM-1", "CLAIM-2")
    assert "also has" in luria.assert_rejected("set", "CLAIM-3", "label=Label 1")
    luria.record.set("CLAIM-2", label="Label 1")
    assert luria.list_findings() == []


def test_change_that_matches_a_pattern_warns(luria):
    luria.record.link("CLAIM-1", "rests_on", "CLAIM-2")
    result = luria("set", "CLAIM-2", "status=Proposed")
    assert result.exit_status == 0
    assert "`early`: CLAIM-001 (Active) rests_on CLAIM-002 (Proposed)" in result.stderr


def test_new_entry_keeps_no_placeholder_that_luria_reports(luria):
    luria.write_file(
        "record/claims.d/_template.md",
        """
        ---
        title: The title
        status: Proposed
        label: The label
        grounds: [LIT-000]
        summary: The summary.
        ---
        <!-- unresolved-ok-file: LIT-000 — a placeholder -->

        # CLAIM-NNN: The title
        """,
    )
    entry = luria.record.show(luria.record.add("claim", "New"))
    assert entry.id.startswith("CLAIM-tmp")
    assert (list(entry.fields), entry.body) == (["title", "status", "date"], f"# {entry.id}: New\n")


def test_heading_follows_the_format_of_its_kind(luria):
    assert luria.record.add("strand", "Coast", slug="coast") == "STRAND-002"
    luria.record.set("STRAND-1", title="Deep sea")
    bodies = [luria.record.show(id).body.strip() for id in ("STRAND-1", "STRAND-2")]
    assert bodies == ["# STRAND-001 — Deep sea", "# STRAND-002 — Coast"]
