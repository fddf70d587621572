"""Parsing an entry's Markdown, and finding the ids that it cites."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import pyromark

from claimbook.schema import ids
from claimbook.schema.errors import InputError

OPTIONS = (
    pyromark.Options.ENABLE_TABLES
    | pyromark.Options.ENABLE_STRIKETHROUGH
    | pyromark.Options.ENABLE_FOOTNOTES
)
PARSER = pyromark.Markdown(options=OPTIONS)
_MATH_PARSER = pyromark.Markdown(options=OPTIONS | pyromark.Options.ENABLE_MATH)
MAX_NESTING_DEPTH = 200
DELIMITED_ELEMENTS = {"Emphasis", "Strong", "Strikethrough"}
VERBATIM_ELEMENTS = {"Code", "CodeBlock", "HtmlBlock", "InlineHtml", "InlineMath", "DisplayMath"}
COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_LABELED_ELEMENTS = {"Heading", "Link", "Image"}
_CITING_NODES = {"Link", "WikiLink", "Text"}
_NON_PROSE_ELEMENTS = {"CodeBlock", "Link", "Image"}
# Like the wide characters of CJK text, these touch a word without joining it.
_UNSPACED_NAMES = ("THAI", "LAO", "KHMER", "MYANMAR", "VARIATION SELECTOR")
_OPENING_PUNCTUATION = "*_~\\([{\"'“‘«"
_CONTEXT_BYTES = 16
# Not the parser's own option, which also takes `[[1]](url)` and `[[1, 2], [3, 4]]` for wikilinks.
_WIKILINK = re.compile(rb"!?(?<!\\)\[\[([^\[\]|\n]+?)(?:\\?\|([^\[\]\n]*))?\]\](?!\()")


@dataclass(slots=True)  # twice as fast to create as a named tuple
class Node:
    """An element or a piece of text. Offsets count bytes of UTF-8."""

    name: str  # the parser's name: Heading, Table, Link, Text, Code, ...
    detail: Any  # an element's attributes, or the text
    start: int
    end: int
    parents: tuple[str, ...]


def parse_nodes(markdown: str, *, skim: bool = False, with_maths: bool = False) -> list[Node]:
    """Return the nodes of `markdown` in preorder, followed by a `WikiLink` for each wikilink.

    `skim` omits line breaks and text that cannot contain an id, except in headings, links and
    images.

    Raises:
        InputError: If elements nest deeper than `MAX_NESTING_DEPTH`. Its line is in `markdown`.
    """
    nodes = []
    parents: tuple[str, ...] = ()
    stack: list[tuple[tuple[str, ...], bool]] = []
    keeps_all, find_hint = not skim, ids.CITATION_HINT.search
    event: Any
    for event, span in (_MATH_PARSER if with_maths else PARSER).events_with_range(markdown):
        if type(event) is str:
            if keeps_all:
                nodes.append(Node(event, None, span["start"], span["end"], parents))
        elif "Text" in event:
            text = event["Text"]
            if keeps_all or ("-" in text and find_hint(text)):
                nodes.append(Node("Text", text, span["start"], span["end"], parents))
        elif "End" in event:
            parents, keeps_all = stack.pop()
        elif "Start" in event:
            tag = event["Start"]
            name, detail = (tag, None) if type(tag) is str else tag.popitem()
            nodes.append(Node(name, detail, span["start"], span["end"], parents))
            stack.append((parents, keeps_all))
            if len(stack) > MAX_NESTING_DEPTH:
                line = markdown.encode().count(b"\n", 0, span["start"]) + 1
                message = f"Markdown is nested deeper than the limit of {MAX_NESTING_DEPTH} levels"
                raise InputError(message, line=line)
            # Deduplicated, so that deep nesting takes linear time.
            parents = parents if name in parents else (*parents, name)
            keeps_all = keeps_all or name in _LABELED_ELEMENTS
        else:
            name, detail = event.popitem()
            nodes.append(Node(name, detail, span["start"], span["end"], parents))
    return nodes + _find_wikilinks(markdown.encode(), nodes) if "[[" in markdown else nodes


def _find_wikilinks(source: bytes, document: list[Node]) -> list[Node]:
    """Return a node with `destination` and `label` for each wikilink outside verbatim elements."""
    verbatim = [node for node in document if node.name in VERBATIM_ELEMENTS]
    wikilinks = []
    for match in _WIKILINK.finditer(source):
        index = bisect_right(verbatim, match.start(), key=lambda node: node.start)
        if not index or verbatim[index - 1].end <= match.start():
            detail = {"destination": match[1].decode(), "label": (match[2] or match[1]).decode()}
            wikilinks.append(Node("WikiLink", detail, match.start(), match.end(), ()))
    return wikilinks


def find_false_delimiters(source: bytes, name: str, start: int, end: int) -> list[int]:
    """Return the offsets of the delimiters of an element that are notation, as in `T*f = g*h`.

    The element is one of `DELIMITED_ELEMENTS`. Its delimiters are meant if they are equally long,
    and enclose whole words or the start of one word.
    """
    delimiter = source[start : start + 1]
    width = 1 + (name == "Strong" or source[start : start + 2] == b"~~")
    opening, closing = list(range(start, start + width)), list(range(end - width, end))
    before = source[max(start - _CONTEXT_BYTES, 0) : start].decode(errors="ignore")
    after = source[end : end + _CONTEXT_BYTES].decode(errors="ignore")
    content = source[start + width : end - width]
    if width == 1:
        is_left_double = source[start - 1 : start] == delimiter or content.startswith(delimiter)
        is_right_double = source[end : end + 1] == delimiter or content.endswith(delimiter)
        if is_left_double != is_right_double and delimiter * 3 not in source[start - 2 : end + 2]:
            return closing if is_left_double else opening  # as in `**the set A*.**`
    prefix = before.rstrip(_OPENING_PUNCTUATION)
    # A quote marker is no part of a word, nor is the pipe before an asterisk in a table row.
    is_after_marker = prefix.rstrip(">")[-1:] in "\n" or (
        (prefix[-1], delimiter) == ("|", b"*")
        and source[source.rfind(b"\n", 0, start) + 1] == ord("|")
    )
    has_many_words = len(content.split(maxsplit=1)) > 1
    starts_inside_word = content[:1] in b")]}" or (has_many_words and re.match(rb"-[a-z]", content))
    if starts_inside_word or (not is_after_marker and _is_operand(prefix[-1])):
        return opening + closing
    following = after.lstrip("*_~\\")[:1]
    ends_inside_word = has_many_words and following.isalnum() and _is_operand(following)
    return closing if ends_inside_word or content[-1:] in b"([{^" else []


def _is_operand(character: str) -> bool:
    """Return whether `character` continues a word or a formula, in a script that uses spaces."""
    category = unicodedata.category(character)
    is_operand = category[0] in "LMNS" or category == "Pe" or character in "′″‴‖†"
    is_wide = unicodedata.east_asian_width(character) in ("W", "F")
    is_unspaced = is_wide or unicodedata.name(character, "").startswith(_UNSPACED_NAMES)
    return is_operand and not is_unspaced


def create_line_finder(source: bytes | str, first_line: int) -> Callable[[int], int]:
    """Return a function from an offset in `source` to its line, fastest for ascending offsets."""
    newline: Any = "\n" if isinstance(source, str) else b"\n"
    previous_offset, line = 0, first_line

    def get_line_number(offset: int) -> int:
        nonlocal previous_offset, line
        if offset >= previous_offset:
            line += source.count(newline, previous_offset, offset)
        else:
            line -= source.count(newline, offset, previous_offset)
        previous_offset = offset
        return line

    return get_line_number


def get_heading_text(document: list[Node], index: int) -> str:
    """Return the plain text of the heading at `index`."""
    pieces = []
    for position in range(index + 1, len(document)):
        node = document[position]
        if "Heading" not in node.parents:
            break
        if node.name in ("Text", "Code"):
            pieces.append(node.detail)
    return "".join(pieces).strip()


def find_citations(text: str, kinds: Container[str]) -> Iterator[tuple[str, int, int]]:
    """Yield `(id, start, end)` for each id of one of `kinds` in the plain `text`."""
    for match in ids.CITATION_PATTERN.finditer(text):
        if match["id"] and ids.get_kind(match["id"]) in kinds:
            yield ids.parse_id(match["id"]), match.start(), match.end()


@lru_cache(maxsize=2**16)
def parse_link_target(destination: str) -> str | None:
    """Return the id of the entry file at the relative link `destination`, or None."""
    path = destination.partition("#")[0]
    if ":" in path or path.startswith("/") or not path.endswith(".md"):
        return None
    return ids.normalize_id(path.rpartition("/")[2].removesuffix(".md"))


def parse_wikilink_target(destination: str, kinds: Container[str]) -> str:
    """Return the id of one of `kinds` in a wikilink's `destination`, or else its name key."""
    name = destination.partition("#")[0].strip()
    id = ids.normalize_id(name.rpartition("/")[2].removesuffix(".md"))
    return id if id and ids.get_kind(id) in kinds else ids.format_name_key(name)


def is_prose(node: Node) -> bool:
    """Return whether `node` is text outside code, links and images, where an id is a citation."""
    return node.name == "Text" and _NON_PROSE_ELEMENTS.isdisjoint(node.parents)


def find_cited_ids(document: list[Node], kinds: Container[str]) -> Iterator[tuple[str, int]]:
    """Yield `(id, offset)` for each id or name key cited in prose or as a link target."""
    for node in document:
        if node.name not in _CITING_NODES:
            continue
        if node.name == "Link":
            target = parse_link_target(node.detail["dest_url"])
            if target and ids.get_kind(target) in kinds:
                yield target, node.start
        elif node.name == "WikiLink":
            yield parse_wikilink_target(node.detail["destination"], kinds), node.start
        elif is_prose(node):
            for id, _, _ in find_citations(node.detail, kinds):
                yield id, node.start
