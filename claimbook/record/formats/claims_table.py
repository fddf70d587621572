"""Parsing and editing a note's Claims table, preserving the surrounding text."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from claimbook.record.filesystem.file_io import detect_newline
from claimbook.record.formats import table_row
from claimbook.record.formats.markdown import (
    Node,
    create_line_finder,
    get_heading_text,
    parse_nodes,
)
from claimbook.schema.errors import InputError

COLUMNS = ("id", "claim", "strength", "support")
# Other headers for a column. They apply only if the table lacks the column's own name.
_COLUMN_SYNONYMS = {
    "id": ("#", "no", "no.", "№", "number"),
    "claim": ("claims", "statement"),
    "strength": ("grade",),
    "support": ("evidence", "basis", "where"),
    "page": ("pages", "p.", "pp."),
    "quote": ("quotation", "passage"),
}
_ROW_LABEL = r"[*_`]*c([0-9]{1,6})\.?[*_`]*(?:\s*\(([^|]*)\)|\s*\[([^|]*)\]|\s*([†‡]+))?[*_`]*"
_ROW_ID = re.compile(_ROW_LABEL.replace("c", "c?", 1), re.IGNORECASE)
_ROW_START = re.compile(rf"[\s>]*(?:\|\s*)?{_ROW_LABEL}\s*\|", re.IGNORECASE)
_CLAIMS_HEADING = re.compile(
    r"\W*(?:(?:\d[\d.]*|[ivx]+|[a-z])[\s.):–—-]+)?"
    r"(?:(?:the|key|main|core|central|major|principal|graded|table of)\s+)*"
    r"claims(?:\s+(?:table|made|(?:and|&) (?:evidence|support)))?(?:\s*\(.*\))?\W*"
)
_BLOCKS = {"Table", "Paragraph", "List", "BlockQuote"}


@dataclass
class Row:
    line: int  # zero-based, within the body
    cells: dict[str, str]  # `remark` is the text after the id, unless it is a column


@dataclass
class ClaimsTable:
    section_end: int | None = None  # None: there is no Claims section
    lines: range = range(0)  # empty: there is no table in it
    columns: list[str] = field(default_factory=list)
    rows: dict[str, Row] = field(default_factory=dict)
    errors: list[tuple[int, str]] = field(default_factory=list)  # rows that are not read
    warnings: list[tuple[int, str]] = field(default_factory=list)  # other claims that are not read
    max_row_number: int = 0  # includes malformed rows


class _Block(NamedTuple):
    name: str
    lines: range
    is_nested: bool
    section: int | None  # the line of the Claims heading above it
    is_under_mention: bool  # a heading above it, other than the title, has the word "claims"


def parse_claims_table(body: str, document: list[Node] | None = None) -> ClaimsTable:
    """Return the Claims table of `body`, with errors and warnings for what is not read.

    `document` is `body`, if already parsed.
    """
    document = parse_nodes(body, skim=True) if document is None else document
    lines, table = body.split("\n"), ClaimsTable()
    blocks, table.section_end = _find_blocks(body.encode(), document)
    candidates = [
        block for block in blocks if block.name == "Table" and _is_header(lines[block.lines.start])
    ]
    selected = min(
        (block for block in candidates if block.section is not None or block.is_under_mention),
        key=lambda block: (block.section is None, block.is_nested),
        default=None,
    )
    if selected:
        _parse_rows(table, lines, selected.lines)
    section_blocks = [block for block in blocks if block.section is not None]
    for block in section_blocks:
        if block.name == "Paragraph" or (block.name == "Table" and not block.is_nested):
            for line_index in block.lines:
                if line_index not in table.lines and _reserve_row_number(table, lines[line_index]):
                    cause = "it is outside the first table headed " + " | ".join(COLUMNS)
                    _add_row_error(table, lines, line_index, cause)
    for block in candidates:
        has_errors = any(line_index in block.lines for line_index, _ in table.errors)
        if block is not selected and not has_errors and len(block.lines) > 2:
            message = "this table's claims are not read: move them to one table under `## Claims`"
            table.warnings.append((block.lines.start, message))
    if not (table.rows or table.errors or table.warnings):
        # A template may have instructions beside its empty table.
        unread = [block for block in section_blocks if not selected or block.name == "List"]
        if unread:
            message = (
                "the text under the Claims heading is not read as claims:"
                f" write them in a table headed {' | '.join(COLUMNS)}"
            )
            table.warnings.append((unread[0].lines.start, message))
    return table


def _find_blocks(source: bytes, document: list[Node]) -> tuple[list[_Block], int | None]:
    """Return all tables and the Claims sections' blocks, and the end of the first such section."""
    get_line_number = create_line_finder(source, 0)
    blocks, section, section_level, mention_level, section_end = [], None, "", "", None
    for index, node in enumerate(document):
        if node.name == "Heading" and not node.parents:
            level, text = node.detail["level"], get_heading_text(document, index).casefold()
            if level <= section_level:
                section, section_level = None, ""
                section_end = section_end or get_line_number(node.start)
            if level <= mention_level:
                mention_level = ""
            if "claims" in text:
                if section is None and _CLAIMS_HEADING.fullmatch(text):
                    section, section_level = get_line_number(node.start), level
                elif level != "H1":
                    mention_level = mention_level or level
        elif node.name == "Table" or (section is not None and node.name in _BLOCKS):
            line = get_line_number(node.start)
            line_count = source[node.start : node.end].rstrip(b" \t\r\n>").count(b"\n") + 1
            span = range(line, line + line_count)
            blocks.append(_Block(node.name, span, bool(node.parents), section, bool(mention_level)))
    if section is not None:
        section_end = section_end or source.count(b"\n") + 1
    return blocks, section_end


def _parse_header(header: str) -> list[str]:
    columns = [cell.strip("*_` ").casefold() for cell in table_row.split_cells(header)]
    for name, synonyms in _COLUMN_SYNONYMS.items():
        indexes = [index for index, column in enumerate(columns) if column in synonyms]
        if indexes and name not in columns:
            columns[indexes[0]] = name
    return columns


def _is_header(line: str) -> bool:
    columns = _parse_header(line)
    return {"id", "claim"} <= set(columns) and len(set(columns)) == len(columns)


def _parse_rows(table: ClaimsTable, lines: list[str], span: range) -> None:
    end, quote_depth = span.stop, table_row.get_prefix(lines[span.start]).count(">")
    # A blank line ends a Markdown table, but claim rows after it still belong to this table.
    for line_index in range(end, len(lines)):
        line = lines[line_index]
        if _ROW_START.match(line) and table_row.get_prefix(line).count(">") == quote_depth:
            end = line_index + 1
        elif line.strip(" \t\r|>"):
            break
    table.lines, table.columns = range(span.start, end), _parse_header(lines[span.start])
    for line_index in table.lines[2:]:
        line = lines[line_index]
        if not line.strip(" \t\r|>"):
            continue
        _reserve_row_number(table, line)
        cells = table_row.parse_cells(line, table.columns)
        if cells is None:
            counts = f"{len(table_row.split_cells(line))} cells for {len(table.columns)} columns"
            cause = f"it has {counts} (write a pipe in a cell as \\|)"
            _add_row_error(table, lines, line_index, cause)
        elif not (row_id := _ROW_ID.fullmatch(cells.get("id", ""))):
            _add_row_error(table, lines, line_index, "its id is not C1, C2, ...")
        elif (name := f"C{int(row_id[1])}") in table.rows:
            _add_row_error(table, lines, line_index, f"there is already a row {name}")
        else:
            if remark := "".join(row_id.groups("")[1:]).strip():
                cells.setdefault("remark", remark)
            table.rows[name] = Row(line_index, cells)
            table.max_row_number = max(table.max_row_number, int(row_id[1]))


def _reserve_row_number(table: ClaimsTable, line: str) -> bool:
    """Reserve the row number if `line` starts like a claim row, and return whether it does."""
    if match := _ROW_START.match(line):
        table.max_row_number = max(table.max_row_number, int(match[1]))
    return bool(match)


def _add_row_error(table: ClaimsTable, lines: list[str], line_index: int, cause: str) -> None:
    table.errors.append(
        (line_index, f"a claim row is not read, as {cause}: {lines[line_index].strip()}")
    )


def append_row(body: str, row: str, cells: dict[str, str]) -> str:
    """Return `body` with the row appended, creating the section, table or columns if needed."""
    table, lines, newline = parse_claims_table(body), body.split("\n"), detect_newline(body)
    if table.lines:
        columns = _add_columns(table, lines, cells)
        prefix = table_row.get_prefix(lines[table.lines[1]])
        new_lines = [prefix + table_row.format_cells(columns, {"id": row, **cells})]
        insert_index = table.lines.stop
    else:
        columns = [*COLUMNS, *(name for name in cells if cells[name] and name not in COLUMNS)]
        new_lines = [
            *(["", "## Claims"] if table.section_end is None else []),
            "",
            f"| {' | '.join(columns)} |",
            "|---" * len(columns) + "|",
            table_row.format_cells(columns, {"id": row, **cells}),
        ]
        insert_index = len(lines) if table.section_end is None else table.section_end
        while insert_index and not lines[insert_index - 1].strip():
            insert_index -= 1
        if insert_index < len(lines) and lines[insert_index].strip():
            new_lines.append("")
    head = "\n".join(lines[:insert_index]).removesuffix("\r")
    return newline.join([head, *new_lines, "\n".join(lines[insert_index:])])


def update_row(body: str, row: str, cells: dict[str, str]) -> str:
    """Return `body` with `cells` replaced in the row labeled `row`, adding columns if needed."""
    table, lines = parse_claims_table(body), body.split("\n")
    columns, old_row = _add_columns(table, lines, cells), table.rows[row]
    cells = {name: " ".join(text.split()) for name, text in cells.items() if name in columns}
    line = table_row.replace_cells(lines[old_row.line], columns, cells)
    lines[old_row.line] = _disambiguate_row(line, columns, _select_cells(table, old_row) | cells)
    return "\n".join(lines)


def _add_columns(table: ClaimsTable, lines: list[str], cells: Mapping[str, str]) -> list[str]:
    """Add to `lines` a column for each of `cells` that lacks one, and return all columns."""
    new_columns = [name for name, text in cells.items() if text and name not in table.columns]
    columns = table.columns + new_columns
    if new_columns:
        # With more columns, a row that has too many cells would be read, and wrongly.
        for line_index, message in table.errors:
            if line_index in table.lines:
                raise InputError(f"the column {new_columns[0]!r} cannot be added while {message}")
        header, delimiter = table.lines[:2]
        lines[header] = table_row.append_cells(lines[header], new_columns)
        lines[delimiter] = table_row.append_cells(lines[delimiter], ["---"] * len(new_columns))
        for row in table.rows.values():
            lines[row.line] = _disambiguate_row(lines[row.line], columns, _select_cells(table, row))
    return columns


def _select_cells(table: ClaimsTable, row: Row) -> dict[str, str]:
    return {name: text for name, text in row.cells.items() if name in table.columns}


def _disambiguate_row(line: str, columns: list[str], expected: Mapping[str, str]) -> str:
    """Return `line` if it parses as `expected`, and otherwise that row with escaped pipes."""
    actual = table_row.parse_cells(line, columns) or {}
    if all(actual.get(name, "") == expected.get(name, "") for name in columns):
        return line
    line_ending = "\r" if line.endswith("\r") else ""
    return table_row.get_prefix(line) + table_row.format_cells(columns, expected) + line_ending


def remove_rows(body: str) -> str:
    """Return `body` with only the header of its Claims table."""
    table, lines = parse_claims_table(body), body.split("\n")
    return "\n".join(
        line for line_index, line in enumerate(lines) if line_index not in table.lines[2:]
    )
