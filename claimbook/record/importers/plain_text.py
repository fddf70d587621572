"""Parsing a note pasted from a web page: unmarked headings, bullets and a tab-separated table."""

import re
from collections.abc import Iterator

from claimbook.record.formats.front_matter import Value
from claimbook.record.importers.draft import Draft
from claimbook.schema import ids
from claimbook.schema.errors import InputError

_TITLE = re.compile(r"(?:#+\s*)?([A-Za-z]+-\w+)\s*[:–—]\s*(\S.*)")
_MARKDOWN = re.compile(r"^(?:#{1,6} |\|.*\|\s*$)", re.MULTILINE)
_BULLET = re.compile(r"([ \t]*)([•◦▪‣∙·●○■\uf0b7]\s*|[-*+]\s+)(.*)")
_NESTED_BULLETS = "◦▪○■"
_TABLE_HEADER = re.compile(r"id(\t| {2,})\s*claim\b", re.IGNORECASE)
_UNTABBED_ROW = re.compile(r"C[0-9]+\s", re.IGNORECASE)
_SECTIONS = re.compile(
    r"(contribution|key insight|assumptions|key results|claims|method|concepts|connections"
    r"|bearing on the record|limitations|open questions):?|note of \d{4}-\d\d-\d\d.{0,100}",
    re.IGNORECASE,
)
_TITLE_SEARCH_LINES = 10  # a page's navigation menu may precede the title
_MAX_HEADING_LENGTH = 80


def parse_plain_text(text: str, kinds: set[str]) -> Draft:
    """Return a draft with a Markdown body.

    Raises `InputError` for empty text or a malformed table.
    """
    lines = [line.rstrip() for line in text.replace("\xa0", " ").split("\n")]
    nonblank_indices = [index for index, line in enumerate(lines) if line]
    if not nonblank_indices:
        raise InputError("the file is empty")
    first_line = None, lines[nonblank_indices[0]].strip("# "), nonblank_indices[0]
    id, title, title_index = _find_id_title(lines, kinds) or first_line
    lines[title_index] = ""
    body = re.sub(r"\n{3,}", "\n\n", "\n".join(_convert_to_markdown(lines))).strip("\n")
    fields: dict[str, Value] = {"title": " ".join(title.split())}
    return Draft(ids.get_kind(id or "NOTE"), title_index + 1, id, fields, body)


def is_pasted_note(text: str, kinds: set[str]) -> bool:
    """Return whether `text` has an `ID: title` line or a Claims table."""
    lines = text.replace("\xa0", " ").split("\n")
    return bool(_find_id_title(lines, kinds) or any(map(_TABLE_HEADER.match, lines)))


def has_markdown_structure(text: str) -> bool:
    """Return whether `text` has a Markdown heading or table."""
    return bool(_MARKDOWN.search(text))


def _find_id_title(lines: list[str], kinds: set[str]) -> tuple[str, str, int] | None:
    """Return the id, the title and the index of an `ID: title` line near the top."""
    nonblank_indices = [index for index, line in enumerate(lines) if line.strip()]
    for index in nonblank_indices[:_TITLE_SEARCH_LINES]:
        match = _TITLE.fullmatch(lines[index].strip())
        if match and (id := ids.normalize_id(match[1])) and ids.get_kind(id) in kinds:
            return id, match[2], index
    return None


def _convert_to_markdown(lines: list[str]) -> Iterator[str]:
    column_count, in_claims = 0, False
    for index, line in enumerate(lines):
        bullet = _BULLET.fullmatch(line)
        if "\t" in line.strip() and not bullet:
            cells = [cell.strip().replace("|", "\\|") for cell in line.split("\t")]
            if column_count and len(cells) > column_count:
                message = f"this row has {len(cells)} cells for {column_count} columns"
                raise InputError(message, line=index + 1)
            row = f"| {' | '.join(cells)} |"
            yield row if column_count else f"\n{row}\n{'|---' * len(cells)}|"
            column_count = column_count or len(cells)
            continue
        if in_claims and (
            _TABLE_HEADER.match(line) or (column_count and _UNTABBED_ROW.match(line))
        ):
            raise InputError(
                "the table's cells are not separated by tabs: paste it again", line=index + 1
            )
        if column_count and not line and _has_more_rows(lines, index, in_claims):
            continue
        if column_count:
            column_count = 0
            yield ""
        if bullet:
            default_indent = "  " if bullet[2][0] in _NESTED_BULLETS else ""
            indent = bullet[1].replace("\t", "  ") or default_indent
            yield f"{indent}- {bullet[3]}"
        elif _is_heading(lines, index):
            in_claims = line.strip(": ").casefold() == "claims" or (
                in_claims and not _SECTIONS.fullmatch(line.strip())
            )
            is_caption = in_claims and line.strip(": ").casefold() != "claims"
            yield f"\n{'###' if is_caption else '##'} {line.strip()}\n"
        else:
            yield line


def _has_more_rows(lines: list[str], blank_index: int, in_claims: bool) -> bool:
    """Return whether the Claims table continues after the blank line at `blank_index`."""
    next_line = next((line for line in lines[blank_index : blank_index + 5] if line), "")
    return in_claims and bool(_UNTABBED_ROW.match(next_line))


def _is_heading(lines: list[str], index: int) -> bool:
    """Return whether the line is a known section name, or short, isolated and unpunctuated."""
    line = lines[index].strip()
    if _SECTIONS.fullmatch(line):
        return True
    previous_line = lines[index - 1] if index else ""
    next_line = lines[index + 1] if index + 1 < len(lines) else None
    is_isolated = (
        not previous_line
        and next_line is not None
        and (not next_line or bool(_BULLET.fullmatch(next_line)))
    )
    is_short = 0 < len(line) <= _MAX_HEADING_LENGTH
    return is_isolated and is_short and line[0].isupper() and line[-1].isalnum() and "=" not in line
