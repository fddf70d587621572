"""Parsing an entry's front matter, and editing one field while preserving the other text."""

import re
from collections import deque
from typing import Any, NamedTuple

from claimbook.record.filesystem.file_io import detect_newline
from claimbook.record.formats import yaml_document
from claimbook.record.formats.yaml_document import Document, Span, Unquoted, dump_scalar
from claimbook.schema.errors import InputError

_OPENING = re.compile(r"\s*---[ \t]*\r?\n")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*(?:\r?\n|\Z)", re.MULTILINE)
_EMPTY_VALUES = None, "", "null", "~"

Value = str | list[str]


class FrontMatter(NamedTuple):
    document: Document
    start: int  # offsets in the file's text: of the YAML, of its end, and of the body
    end: int
    body_start: int


def split_front_matter(text: str, path: str) -> FrontMatter:
    """Return the parsed front matter, empty if absent, and its offsets.

    Raises `InputError` if it is invalid.
    """
    bom_length = int(text.startswith("\ufeff"))
    opening = _OPENING.match(text, bom_length)
    if not opening:
        return FrontMatter(Document(path, 1), bom_length, bom_length, bom_length)
    first_line = text.count("\n", 0, opening.end()) + 1
    closing = _CLOSING.search(text, opening.end())
    if not closing:
        raise InputError("the front matter has no closing ---", path, first_line - 1)
    source = text[opening.end() : closing.start()]
    document = yaml_document.load_document(source, path, first_line, lower_keys=True)
    return FrontMatter(document, opening.end(), closing.start(), closing.end())


def to_list(value: Any) -> list[Any]:
    """Return the non-empty values of a field, which may be a list, a scalar or null."""
    if isinstance(value, list):
        return [item for item in value if item not in _EMPTY_VALUES]
    return [] if value in _EMPTY_VALUES else [value]


def get_text(header: Document, name: str) -> str:
    """Return the field `name` with whitespace collapsed, or raise `InputError` for a collection."""
    value = header.data.get(name) or ""
    if not isinstance(value, str):
        raise header.create_error(
            f"`{name}` must be text: quote it if it starts with [ or {{", name
        )
    return " ".join(value.split())


def get_items(header: Document, name: str) -> list[tuple[str, int]]:
    """Return `(item, line)` for each item of the field `name`. A string is split at commas."""
    value = header.data.get(name)
    items = value.split(",") if isinstance(value, str) else value
    located_items = []
    for index, item in enumerate(items if isinstance(items, list) else [items]):
        if isinstance(item, str):
            if (text := item.strip()) not in _EMPTY_VALUES:
                located_items.append((text, header.get_line(name, index)))
        elif item is not None:
            raise header.create_error(f"`{name}` must be a list of strings", name)
    return located_items


def dump_field(name: str, value: Value, newline: str = "\n") -> str:
    """Return the YAML for one field, without a trailing newline."""
    if isinstance(value, Unquoted) and re.fullmatch(r"-?[0-9]+", value):
        return f"{name}: {value}"
    if isinstance(value, str):
        return f"{name}: {dump_scalar(value)}"
    items = "".join(f"{newline}- {dump_scalar(item)}" for item in value)
    return f"{name}:{items or ' []'}"


def set_field(text: str, path: str, name: str, value: Value | None) -> str:
    """Return `text` with the field `name` set, or removed if `value` is None.

    Raises `InputError` if the edit would change another field.
    """
    front, newline = split_front_matter(text, path), detect_newline(text)
    if front.document.data.get(name) == value and (value or name not in front.document.data):
        return text
    if front.body_start == front.start:
        fences = f"---{newline}---{newline}"
        return set_field(text[: front.start] + fences + text[front.start :], path, name, value)
    new_yaml = _edit_field(text[front.start : front.end], front.document, name, value, newline)
    new_text = text[: front.start] + new_yaml + text[front.end :]
    expected = {key: old_value for key, old_value in front.document.data.items() if key != name}
    if value is not None:
        expected[name] = value
    try:
        is_exact = split_front_matter(new_text, path).document.data == expected
    except InputError:
        is_exact = False
    if not is_exact:
        raise front.document.create_error(
            f"cannot set `{name}` without affecting other fields: edit the file", name
        )
    return new_text


def _edit_field(
    source: str, document: Document, name: str, value: Value | None, newline: str
) -> str:
    field_span, old_value = document.spans.get((name,)), document.data.get(name)
    if field_span is None:
        return source if value is None else source + dump_field(name, value, newline) + newline
    # A block scalar's span includes trailing blank lines.
    end = len(source[: field_span.end].rstrip())
    if value is None:
        return source[: field_span.start] + source[source.index("\n", end) + 1 :]
    if isinstance(old_value, list) and old_value and isinstance(value, list) and value:
        items = [document.spans.get((name, index)) for index in range(len(old_value))]
        if edited := _edit_list(source, field_span, items, old_value, value, newline):
            return edited
    return source[: field_span.start] + dump_field(name, value, newline) + source[end:]


def _edit_list(
    source: str,
    field_span: Span,
    items: list[Span | None],
    old_items: list[Any],
    new_items: list[str],
    newline: str,
) -> str | None:
    """Return `source` with the list edited in place, preserving comments, or None for an alias."""
    spans = [item for item in items if item]
    if len(spans) < len(items):  # the list is an alias of another
        return None
    if spans[-1].end < field_span.end:  # only a flow sequence ends after its last item
        if new_items[: len(old_items)] == old_items:
            added = "".join(f", {dump_scalar(item)}" for item in new_items[len(old_items) :])
            return source[: spans[-1].end] + added + source[spans[-1].end :]
        return (
            source[: spans[0].start]
            + ", ".join(map(dump_scalar, new_items))
            + source[spans[-1].end :]
        )
    starts = [source.rfind("\n", 0, span.start) + 1 for span in spans]
    stops = [source.index("\n", span.end - 1) + 1 for span in spans]
    item_prefix = source[starts[-1] : spans[-1].start]
    pieces, offset, remaining = [], 0, deque(new_items)
    for item, start, stop in zip(old_items, starts, stops, strict=True):
        if remaining and item == remaining[0]:
            remaining.popleft()
        else:
            pieces.append(source[offset:start])
            offset = stop
    added = "".join(item_prefix + dump_scalar(item) + newline for item in remaining)
    return "".join(pieces) + source[offset : stops[-1]] + added + source[stops[-1] :]
