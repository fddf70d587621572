"""Tells the Markdown syntax that an author meant from notation that only resembles it.

The rule: syntax encloses whole words or starts a block between sentences, and refers to something
that exists. Whatever else the parser takes for syntax is escaped, and the text is parsed again.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import pyromark

from claimbook.record.formats import markdown
from claimbook.render.pages.links import classify_destination

type Event = tuple[Any, Any]  # the parser's event, and its byte range

_MAX_PASSES = 20
_MIN_WRAPPED_LINE_LENGTH = 50
_MIN_UNDERLINE_LENGTH = 3
_SENTENCE_END = re.compile(r"""[.:!?。：]["'”’)\]*_]*$|-->$""")
_LINE_PREFIX = re.compile(rb"[ \t>]*")
_CELL_SEPARATOR = re.compile(rb"(?<!\\)\|")
_ENCLOSED_TEXT = rb"(?:(?!\n[ \t>]*\n)(?:\\.|[^\\])){1,8000}?"  # up to a blank line
_TEX_OR_ESCAPE = re.compile(
    rb"""\$\$(?P<display>%(text)s)\$\$
    | \$(?![\s)\],.;])(?P<inline>(?:(?!\n[ \t>]*\n)(?:\\.|[^\\$]))++)(?<!\s)\$(?![0-9A-Z])
    | \\\((?P<parenthesized>%(text)s)\\\)
    | \\\[(?P<bracketed>%(text)s)\\\]
    | (?P<environment>\\begin\{(?P<name>\w+\*?)\}%(text)s\\end\{(?P=name)\})
    | \\(?:(?P<needless>[({},;/%%?@^'"])|.)"""
    % {b"text": _ENCLOSED_TEXT},
    re.VERBOSE | re.DOTALL,
)
_TEX_SYNTAX = re.compile(r"[\\^_{=]")
_ADJACENT_WORDS = re.compile(r"[^\W\d]{2}\W?\s+[^\W\d]{2}")


class Replacement(NamedTuple):
    """Text that replaces the bytes from `start` up to `end`."""

    start: int
    end: int
    text: str


class Formula(NamedTuple):
    """TeX in an entry's text."""

    tex: str
    typed_text: str  # with its delimiters
    is_display: bool


class Document(NamedTuple):
    """Markdown in which all syntax is meant, with its events. Adjacent text is merged."""

    source: bytes
    events: list[Event]


def apply_replacements(source: bytes, replacements: Iterable[Replacement]) -> str:
    """Return `source` decoded, with `replacements` applied. One that overlaps is skipped."""
    pieces, position = [], 0
    for start, end, text in sorted(set(replacements)):
        if start >= position:
            pieces += [source[position:start], text.encode()]
            position = end
    return b"".join([*pieces, source[position:]]).decode()


def replace_formulas(text: str, render_formula: Callable[[Formula], str]) -> str:
    """Return `text` with its TeX replaced, and with the backslashes that escape nothing escaped."""
    if "$" not in text and "\\" not in text:
        return text
    source, nodes = text.encode(), markdown.parse_nodes(text, skim=True)
    verbatim = [node for node in nodes if _is_verbatim(node)]
    rows = [node for node in nodes if node.name in ("TableHead", "TableRow")]
    cells = [node for node in nodes if node.name == "TableCell"]
    replacements, position = [], 0
    while match := _TEX_OR_ESCAPE.search(source, position):
        start, position = match.span()
        if _find_node(verbatim, start) or _find_node(verbatim, position - 1):
            position = start + 1
        elif match["needless"]:
            replacements.append(Replacement(start, start, "\\"))
        elif formula := _parse_formula(match):
            if row := _find_node(rows, start):
                is_in_one_cell = _find_node(cells, start) is _find_node(cells, position - 1)
                last_cell = cells[bisect_right(cells, row.end - 1, key=lambda node: node.start) - 1]
                has_surplus_cells = source[last_cell.end : row.end].strip(b"| \t\n")
                if position > row.end or not (is_in_one_cell or has_surplus_cells):
                    position = start + 1  # as in `| $5 | 6$ |`
                    continue
                formula = formula._replace(tex=formula.tex.replace("\\|", "|"))
            replacements.append(Replacement(start, position, render_formula(formula)))
    return apply_replacements(source, replacements)


def _is_verbatim(node: markdown.Node) -> bool:
    is_autolink = node.name == "Link" and node.detail["link_type"] == "Autolink"
    return is_autolink or node.name in markdown.VERBATIM_ELEMENTS


def _find_node(nodes: list[markdown.Node], offset: int) -> markdown.Node | None:
    index = bisect_right(nodes, offset, key=lambda node: node.start) - 1
    return nodes[index] if index >= 0 and offset < nodes[index].end else None


def _parse_formula(match: re.Match[bytes]) -> Formula | None:
    """Return the formula that `match` encloses, or None if that is prose or a plain escape."""
    if not (delimiter := match.lastgroup):
        return None
    tex, typed_text = (markdown.COMMENT.sub("", match[group].decode()) for group in (delimiter, 0))
    if "\n" in tex:
        line_prefix = _LINE_PREFIX.match(
            match.string, _find_line_start(match.string, match.start())
        )
        assert line_prefix
        quote_markers = re.compile(rf"\n(?:[ \t]*>){{0,{line_prefix[0].count(b'>')}}}")
        tex, typed_text = quote_markers.sub("\n", tex), quote_markers.sub("\n", typed_text)
    if not _TEX_SYNTAX.search(tex) and delimiter != "display":
        is_escaped_brackets = delimiter == "bracketed" and not tex[:1].isspace()
        if is_escaped_brackets or _ADJACENT_WORDS.search(tex):
            return None
    return Formula(tex, typed_text, delimiter not in ("inline", "parenthesized"))


def parse_document(text: str) -> Document:
    """Parse `text`, after escaping all notation that the parser would take for syntax."""
    for _ in range(_MAX_PASSES):
        events = list(markdown.PARSER.events_with_range(text, merge_text=True))
        document = Document(text.encode(), events)
        offsets = [*_find_notation(document), *_find_false_definitions(text, document.source)]
        if not offsets:
            break
        text = apply_replacements(
            document.source, (Replacement(offset, offset, "\\") for offset in offsets)
        )
    return document


def _find_notation(document: Document) -> Iterator[int]:
    """Yield the offset of each character that was parsed as syntax and is not meant as such."""
    source, events = document
    column_count = 0
    for index, (event, span) in enumerate(events):
        if "Start" not in event:
            continue
        tag = event["Start"]
        if type(tag) is str:
            if tag in markdown.DELIMITED_ELEMENTS:
                yield from markdown.find_false_delimiters(source, tag, span["start"], span["end"])
            elif tag == "TableRow":
                yield from _find_surplus_pipes(source, span["start"], span["end"], column_count)
        elif link := tag.get("Link") or tag.get("Image"):
            is_image, destination = "Image" in tag, link["dest_url"]
            is_embedded = is_image and destination.startswith("data:image/")
            is_email = link["link_type"] == "Email"
            if not (classify_destination(destination)[0] or is_email or is_embedded):
                yield span["start"] + is_image
        elif "Table" in tag:
            column_count = len(tag["Table"])
        elif "Heading" in tag:
            if source[span["start"]] != ord("#"):
                yield from _find_false_underline(source, span["end"])
        elif "BlockQuote" in tag or tag.get("List", 0) is None:
            yield from _find_false_marker(document, index)


def _find_false_definitions(text: str, source: bytes) -> Iterator[int]:
    """Yield the start of each link definition that defines no link, as in `[0, 1]: interval`."""
    if "]:" in text:
        for definition in pyromark.reference_definitions(text, options=markdown.OPTIONS).values():
            if definition["dest"] and not classify_destination(definition["dest"])[0]:
                yield source.index(b"[", definition["span"]["start"])


def _find_surplus_pipes(source: bytes, start: int, end: int, column_count: int) -> list[int]:
    """Return the pipes of a table row that separate no cells. The parser would drop the surplus."""
    if source.count(b"|", start, end) < column_count:
        return []
    end = start + len(source[start:end].rstrip())
    pipes = [match.start() for match in _CELL_SEPARATOR.finditer(source, start + 1, end - 1)]
    if len(pipes) < column_count:
        return []
    # The pipes with the most whitespace around them separate cells.
    pipes.sort(key=lambda pipe: -(source[pipe - 1] == ord(" ")) - (source[pipe + 1] == ord(" ")))
    return pipes[column_count - 1 :]


def _find_false_underline(source: bytes, heading_end: int) -> Iterator[int]:
    """Yield the `=` or `-` that is alone on a line of a formula, and so underlines nothing."""
    line_start = _find_line_start(source, heading_end - 1)
    underline = source[line_start:heading_end].strip(b"> \t\n")
    if len(underline) < _MIN_UNDERLINE_LENGTH:
        yield source.index(underline, line_start)


def _find_false_marker(document: Document, index: int) -> Iterator[int]:
    """Yield the marker of the list or quote at `index` if it is an operator in a wrapped line."""
    source, events = document
    start, end = events[index][1]["start"], events[index][1]["end"]
    line_start = _find_line_start(source, start)
    if not line_start or source[line_start - 2 : line_start - 1] in (b"\n", b":", b"."):
        return
    previous_line = source[_find_line_start(source, line_start - 1) : line_start].decode().strip()
    previous_event = events[index - 1][0]
    if "Start" in previous_event or previous_event == "Rule" or _SENTENCE_END.search(previous_line):
        return
    if len(previous_line) < _MIN_WRAPPED_LINE_LENGTH or previous_line.startswith(("#", "|")):
        return
    start = end - len(source[start:end].lstrip())
    marker, lines = source[start : start + 1], source[start:end].rstrip().split(b"\n")[1:]
    column = start - line_start
    if any(line[column : column + 1] == marker for line in lines):
        return  # a second item, or a second quoted line
    # A hyphen is the usual bullet. It is an operator only if the sentence goes on without indent.
    if marker != b"-" or any(line[column : column + 1].strip() for line in lines):
        yield start


def _find_line_start(source: bytes, offset: int) -> int:
    return source.rfind(b"\n", 0, offset) + 1
