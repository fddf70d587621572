"""Comments that suppress findings, such as `<!-- inactive-ok-file: CLAIM-012 — reason -->`."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from claimbook.record.formats import markdown
from claimbook.schema import ids
from claimbook.schema.config.vocabulary import format_pattern_directive

_DIRECTIVE = r"\s*(inactive-ok|unresolved-ok|pattern-ok|ref::[\w-]+?)(-block|-file|):"
_IN_HTML = re.compile(rf"<!--{_DIRECTIVE}(.*?)(?:-->|\Z)", re.DOTALL | re.IGNORECASE)
_IN_YAML = re.compile(rf"\s*#{_DIRECTIVE}(.*)", re.IGNORECASE)
_REASON = re.compile(r"[—–]|\s--?\s")
_UNTIL = re.compile(r"\buntil\s+(\d{4}-\d\d-\d\d)", re.IGNORECASE)
_ARGUMENT = re.compile(r"[^\s,;]+")
_ID_PREFIX = re.compile("[A-Z]{2,}[-:]")
_LAST_LINE = 2**31


class Directive(NamedTuple):
    name: str
    target: str  # empty if a `pattern-ok` directive covers every match
    first_line: int
    last_line: int
    until: str  # the inclusive expiry date, or empty


def parse_front_matter_directives(text: str) -> Iterator[Directive]:
    """Yield the directives in the front matter `text`. Each covers the next field or list item."""
    if "-ok" not in text.lower() and "ref::" not in text:
        return
    lines, last_index = text.split("\n"), 0
    for index, line in enumerate(lines):
        if match := _IN_YAML.match(line):
            if last_index <= index:
                last_index = index + 1
                while last_index + 1 < len(lines) and lines[last_index].lstrip().startswith("#"):
                    last_index += 1
                is_field = last_index < len(lines) and lines[last_index][:1] not in " -"
                while (
                    is_field and last_index + 1 < len(lines) and lines[last_index + 1][:1] in " -#"
                ):
                    last_index += 1
            yield from _expand_directive(match, index + 1, last_index + 1)


def parse_body_directives(
    body: str, document: list[markdown.Node], first_line: int
) -> Iterator[Directive]:
    """Yield the directives in the HTML comments of `body`, which starts at `first_line`."""
    if "<!--" not in body:
        return
    source, blocks = body.encode(), _BlockIndex(body, first_line)
    get_line_number = markdown.create_line_finder(source, first_line)
    for node in document:
        if node.name in ("HtmlBlock", "InlineHtml"):
            html = source[node.start : node.end].decode()
            get_html_line = markdown.create_line_finder(html, get_line_number(node.start))
            for match in _IN_HTML.finditer(html):
                start, end = map(get_html_line, match.span())
                is_block = match[2].lower() == "-block"
                lines = blocks.get_line_range(start) if is_block else (start, end + 1)
                yield from _expand_directive(match, *lines)


def _expand_directive(match: re.Match[str], first_line: int, last_line: int) -> Iterator[Directive]:
    name, scope, text = match.groups()
    name, arguments = name.lower(), _REASON.split(text, maxsplit=1)[0]
    until = _UNTIL.search(arguments)
    expiry = until[1] if until else ""
    words = _ARGUMENT.findall(_UNTIL.sub("", arguments))
    targets = [id for word in words if (id := ids.normalize_id(word))]
    # A pattern's match has no line, so luria ignores the scope of `pattern-ok`.
    is_file_scoped = scope.lower() == "-file" or name == "pattern-ok"
    lines = (0, _LAST_LINE) if is_file_scoped else (first_line, last_line)
    if name != "pattern-ok":
        yield from (Directive(name, target, *lines, expiry) for target in targets)
        return
    # A remote id or a mistyped id still narrows the directive.
    targets += [word for word in words if _ID_PREFIX.match(word) and not ids.normalize_id(word)]
    for word in words:
        if not _ID_PREFIX.match(word) and not ids.normalize_id(word):
            for target in targets or [""]:
                yield Directive(format_pattern_directive(word), target, *lines, expiry)


class _BlockIndex:
    """The blocks of consecutive non-blank lines in a body."""

    def __init__(self, body: str, first_line: int) -> None:
        self._body, self._first_line = body, first_line

    @cached_property
    def _blocks(self) -> list[tuple[int, int, bool]]:
        blocks, get_line_number = [], markdown.create_line_finder(self._body, self._first_line)
        for block in re.finditer(r"^(?:[^\S\n]*\S.*(?:\n|\Z))+", self._body, re.MULTILINE):
            line = get_line_number(block.start())
            is_comment = not markdown.COMMENT.sub("", block[0]).strip()
            blocks.append((line, line + block[0].rstrip().count("\n"), is_comment))
        return blocks

    def get_line_range(self, line: int) -> tuple[int, int]:
        """Return the line range of the block at `line`. A comment-only block includes the next."""
        index = bisect_right(self._blocks, line, key=lambda block: block[0]) - 1
        first_line, _, is_comment = self._blocks[index]
        return first_line, self._blocks[min(index + is_comment, len(self._blocks) - 1)][1]
