import csv
import subprocess
import sys

import pytest

from claimbook.cli.output.terminal import format_columns


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("ab", "ab     |"),
        ("○ é", "○ é    |"),
        ("模型", "模型   |"),
        ("e\u0301", "e\u0301      |"),
        ("模\x1b", "模\x1b    |"),  # the escape is printed as U+FFFD
    ],
)
def test_columns_align_by_display_width(cell, expected):
    assert format_columns([(cell, "|"), ("12345", "|")]) == [expected, "12345  |"]


def test_columns_accept_no_rows_and_strip_trailing_padding():
    assert format_columns([]) == []
    assert format_columns([("a", ""), ("bcd", "e")], "  ") == ["  a", "  bcd  e"]


def test_sql_converts_duplicate_columns_blobs_and_infinities(book):
    query = "SELECT x'00ff' AS a, 1e999 AS a, NULL AS b"
    assert book("sql", query, "--json").json == [{"a": "00ff", "a:2": "inf", "b": None}]
    assert book("sql", query, "--csv").stdout == "a,a:2,b\n00ff,inf,\n"
    assert book("sql", query).stdout == "a     a:2  b\n00ff  inf\n"


@pytest.mark.parametrize(
    ("command", "json_only_keys"),
    [
        ("list", set()),
        ("search effect", set()),
        ("check", set()),
        ("why CLAIM-1", set()),
        ("impact NOTE-1", set()),
        ("claims", {"last", "page", "pieces", "quote", "remark"}),
        ("claims --at-risk", {"last", "page", "pieces", "quote", "remark"}),
    ],
)
def test_csv_columns_match_json_keys(note, command, json_only_keys):
    note.write_entry("CLAIM-001", "rests_on: [NOTE-001.C1, CLAIM-002]")
    note.write_entry("CLAIM-002", status="Superseded")
    objects = note(*command.split(), "--json").json
    header, *rows = csv.reader(note(*command.split(), "--csv").stdout.splitlines())
    assert len(rows) == len(objects) > 0
    assert set(header) == set(objects[0]) - json_only_keys


def test_json_and_csv_are_mutually_exclusive(book):
    assert "mutually exclusive" in book.assert_rejected("list", "--json", "--csv")


@pytest.mark.parametrize(
    ("command", "unexpected"),
    [("--help", {"pydantic", "sqlmodel", "rich"}), ("claims", {"rich.console"})],
)
def test_commands_do_not_import_unneeded_libraries(note, command, unexpected):
    program = [sys.executable, "-X", "importtime", "-c", "import claimbook.cli as c; c.main()"]
    process = subprocess.run([*program, command], cwd=note.root, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert (process.returncode, "typer" in imported, imported & unexpected) == (0, True, set())
