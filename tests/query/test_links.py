import pytest


@pytest.fixture
def linked(note):
    note.write_entry("LIT-001")
    note.record.set("NOTE-1", paper="LIT-1")
    note.write_entry("CLAIM-001", "rests_on: [NOTE-001.C2, CLAIM-404]; supports: [CLAIM-002]")
    note.write_entry("CLAIM-002", "objects_to: [NOTE-001]", body="See NOTE-001.C1.")
    return note


def list_links(book, *arguments):
    rows = book("links", *arguments, "--json").json
    return [f"{row['direction']} {row['relation']} {row['id']}" for row in rows]


def test_note_lists_both_directions_with_citations_last(linked):
    assert linked("links", "note-1").stdout.splitlines() == [
        "→ paper        LIT-001    Active  About lit-001",
        "← objects_to   CLAIM-002  Active  About claim-002",
        "← rests_on C2  CLAIM-001  Active  About claim-001",
        "← cites C1     CLAIM-002  Active  About claim-002",
    ]


def test_row_lists_only_its_own_links(linked):
    assert list_links(linked, "NOTE-1.C2") == ["in rests_on CLAIM-001"]


def test_converse_field_is_a_forward_link_at_both_ends(linked):
    assert list_links(linked, "CLAIM-1", "--direction", "in") == ["in rests_on CLAIM-002"]
    assert list_links(linked, "CLAIM-2", "--relation", "Rests-On") == ["out rests_on CLAIM-001"]


def test_other_end_has_its_text_status_and_verdict(linked):
    linked.bind_claim("return {'x': 1}", row="C2")
    items = linked.record.list_links("CLAIM-1", direction="out")
    assert [(item.id, item.title, item.status, item.verdict) for item in items] == [
        ("CLAIM-404", "", "missing", None),
        ("NOTE-001.C2", "It is large", "Read", "not-run"),
    ]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["NOTE-9"], "there is no entry NOTE-009"),
        (["NOTE-1", "--direction", "up"], "unknown direction 'up'"),
        (["NOTE-1", "--relation", "likes"], "unknown relation 'likes'"),
        (["NOTE-1", "--relation", "supports"], "give grounds or rests_on"),
    ],
)
def test_invalid_argument_is_rejected(linked, arguments, expected):
    assert expected in linked.assert_rejected("links", *arguments)


def test_show_groups_incoming_links_by_relation(linked):
    lines = [" ".join(line.split()) for line in linked("show", "NOTE-1").stdout.splitlines()]
    assert [line for line in lines if line.startswith("←")] == [
        "← objects_to CLAIM-002",
        "← rests_on CLAIM-001 (C2)",
        "← cites CLAIM-002 (C1)",
    ]
    assert "← rests_on  CLAIM-001\n" in linked("show", "NOTE-1.C2").stdout
    assert linked("show", "NOTE-1.C2", "--json").json["backlinks"] == [
        {"source": "CLAIM-001", "relation": "rests_on", "target": "NOTE-001.C2"}
    ]
