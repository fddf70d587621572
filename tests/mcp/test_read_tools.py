import pytest

from claimbook.mcp.read_tools import BODY_PAGE_LENGTH
from claimbook.mcp.responses import DEFAULT_PAGE_SIZE, MAX_PAGE_LENGTH, format_json


def read_pages(client, name, **arguments):
    pages = [client.call_tool(name, **arguments)]
    while "next_offset" in pages[-1]:
        pages.append(client.call_tool(name, **arguments, offset=pages[-1]["next_offset"]))
    return pages


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("search", {"text": "about", "mode": "keyword", "kind": "CLAIM"}),
        ("list", {"kind": "claim"}),
        ("claims", {}),
        ("links", {"id": "TERM-1", "direction": "in"}),
        ("impact", {"id": "TERM-1"}),
        ("why", {"id": "THEORY-1"}),
    ],
)
def test_pages_contain_each_result_once(book, connect, name, arguments):
    claim_ids = [f"CLAIM-{number:03}" for number in range(1, 46)]
    for id in claim_ids:
        book.write_entry(id, "uses: TERM-001" if name != "why" else "")
    book.write_entry("TERM-001")
    if name == "why":
        book.write_entry("THEORY-001", f"rests_on: [{', '.join(claim_ids)}]")
    pages = read_pages(connect(), name, **arguments)
    assert [len(page["results"]) for page in pages] == [DEFAULT_PAGE_SIZE, DEFAULT_PAGE_SIZE, 5]
    assert sorted(row["id"] for page in pages for row in page["results"]) == claim_ids


def test_page_of_long_results_ends_early(book, connect):
    for number in range(1, 31):
        book.write_file(f"record/terms.d/TERM-{number:03}.md", f"---\ntitle: {'x' * 5000}\n---\n")
    pages = read_pages(connect(), "list", limit=200)
    assert max(len(format_json(page["results"])) for page in pages) <= MAX_PAGE_LENGTH + 1
    assert sum(len(page["results"]) for page in pages) == pages[0]["total"] == 30
    assert pages[0]["results"][0]["title"].endswith("x… (4000 more characters)")


def test_show_pages_the_body_and_counts_links(note, connect):
    note.record.edit("NOTE-1", lambda text: text + "é" * 2 * BODY_PAGE_LENGTH)
    note.write_entry("CLAIM-001", "rests_on: [NOTE-001.C1, NOTE-001.C2]")
    first, *rest = pages = read_pages(connect(), "show", id="note-1")
    assert "".join(page["body"] for page in pages) == note.record.show("NOTE-1").body
    assert first["link_counts"] == {"in": {"rests_on": 2}}
    assert [claim["verdict"] for claim in first["claims"]] == ["no-evidence"] * 2
    assert [list(page) for page in rest] == [["id", "body", "next_offset"], ["id", "body"]]


def test_show_keeps_a_measured_zero(note, connect):
    note.bind_claim("return {'x': 0}")
    note.record.verify()
    claim = connect().call_tool("show", id="NOTE-1.C1")
    assert (claim["verdict"], claim["measured"]) == ("contradicted", {"x": 0})


def test_external_edit_is_seen_and_an_unreadable_file_is_reported(note, connect):
    client = connect()
    assert "warnings" not in client.call_tool("list")
    note.write_file("record/terms.d/TERM-001.md", "---\ntitle: [\n---\n")
    assert "omitted: 1" in client.call_tool("list")["warnings"][0]
    assert client.call_tool("check")["counts"]["unreadable-entry error"] == 1


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("show", {"id": "NOTE-9"}, "there is no entry NOTE-009"),
        ("show", {}, "id"),
        ("list", {"limit": 201}, "less than or equal to 200"),
        ("list", {"knd": "note"}, "unknown argument 'knd' (known: kind, "),
        ("diff", {"old": "--output=x"}, "git"),
        ("sql", {}, "Unknown tool"),
    ],
)
def test_invalid_input_is_a_tool_error(note, connect, name, arguments, expected):
    assert expected in connect().get_error(name, **arguments)
