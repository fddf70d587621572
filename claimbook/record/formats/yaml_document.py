"""A YAML loader that keeps scalars as strings and records the source span of every value."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from claimbook.schema.errors import InputError, Keys

MAX_DEPTH = 32
MAX_VALUES = 100_000  # after alias expansion


class Unquoted(str):
    """A plain scalar, which may therefore represent a number, a boolean or null."""

    __slots__ = ()


@dataclass(slots=True)
class Span:
    line: int
    start: int  # offsets in the text: of the key or list item, and of the end of its value
    end: int


@dataclass
class Document:
    """A YAML mapping, with the source span of each value."""

    path: str
    first_line: int
    lower_keys: bool = False  # lowercase top-level keys, so that `Title:` is `title:`
    data: dict[str, Any] = field(default_factory=dict)
    spans: dict[Keys, Span] = field(default_factory=dict)

    def get_line(self, *keys: str | int) -> int:
        """Return the line of the value at `keys`, or of its nearest existing ancestor."""
        while keys and keys not in self.spans:
            keys = keys[:-1]
        return self.spans[keys].line if keys else self.first_line

    def create_error(self, message: str, *keys: str | int) -> InputError:
        """Return an `InputError` at the line of the value at `keys`."""
        return InputError(message, self.path, self.get_line(*keys))

    def validate_model[M: BaseModel](
        self, model: type[M], value: Any, *keys: str | int, lenient: bool = False
    ) -> M:
        """Build `model` from the `value` at `keys`, or raise `InputError`.

        `lenient` ignores unknown keys.
        """
        try:
            return model.model_validate(value, extra="ignore" if lenient else None)
        except ValidationError as error:
            key_path, message = describe_validation_error(error, *keys)
            raise self.create_error(message, *key_path) from None


def describe_validation_error(error: ValidationError, *keys: str | int) -> tuple[Keys, str]:
    """Return the key path, prefixed by `keys`, and the message of the most relevant error."""
    # A misspelled key also causes a missing-field error, so report the unknown key first.
    detail = min(error.errors(), key=lambda detail: detail["type"] != "extra_forbidden")
    key_path = (*keys, *detail["loc"])
    message = {
        "extra_forbidden": "unknown key",
        "missing": "required key is missing",
        "model_type": "expected `key: value` pairs",
        "dict_type": "expected `key: value` pairs",
    }.get(detail["type"], detail["msg"].removeprefix("Value error, "))
    name = ".".join(key for key in key_path if isinstance(key, str))
    return key_path, f"{name}: {message}" if name else message


def load_document(
    text: str, path: str, first_line: int = 1, *, lower_keys: bool = False
) -> Document:
    """Parse `text`, which starts at `first_line` of `path`, as a mapping, or raise `InputError`."""
    document = Document(path, first_line, lower_keys)
    data = load_value(text, document)
    if not isinstance(data, dict | None):
        raise document.create_error(_suggest_fix(text, "") or "expected `key: value` lines")
    document.data = data or {}
    return document


def load_value(text: str, document: Document) -> Any:
    """Parse any YAML value and record its spans in `document`, or raise `InputError`."""
    try:
        value = _Loader(text, document).load_root()
    except yaml.MarkedYAMLError as error:
        # For an unclosed quote or bracket, report the line where it was opened.
        unclosed = re.search("quoted|flow|simple key", error.context or "")
        mark = error.context_mark if unclosed else error.problem_mark
        line = mark.line if mark else 0
        nearby_lines = "\n".join(text.split("\n")[max(line - 1, 0) : line + 1])
        cause = (
            _suggest_fix(nearby_lines, str(error.problem))
            or f"{error.problem} {error.context or ''}"
        )
        message = f"invalid YAML: {cause.strip()}"
        raise InputError(message, document.path, document.first_line + line) from None
    except yaml.reader.ReaderError as error:
        line = document.first_line + text.encode().count(b"\n", 0, error.position)
        raise InputError(f"invalid YAML: {error.reason}", document.path, line) from None
    if text.startswith("\ufeff"):  # the parser's offsets do not count a byte-order mark
        for span in document.spans.values():
            span.start, span.end = span.start + 1, span.end + 1
    return value


def _suggest_fix(lines: str, problem: str) -> str:
    if re.search(r"^ *\t", lines, re.MULTILINE):
        return "indent with spaces, not tabs"
    if "```" in lines:
        return "remove the ``` fence"
    if re.search(r"(?::|^ *)\xa0", lines, re.MULTILINE):
        return "replace the non-breaking space with an ordinary space"
    if "mapping values" in problem:
        return "quote a value that contains ': ', or check the indentation"
    return ""


def dump_scalar(text: str) -> str:
    """Return `text` as a one-line YAML scalar. Small integers and booleans stay unquoted."""
    if re.fullmatch(r"0|[1-9][0-9]{0,8}|true|false", text):
        return text
    style = None if text.isprintable() else '"'
    # Dumped in a flow sequence, so that the result is also valid in one.
    dumped = yaml.safe_dump(
        [text], default_flow_style=True, default_style=style, allow_unicode=True, width=2**31
    )
    return dumped.strip()[1:-1]


# A value, its end offset, its nesting depth and its number of values. A named tuple is slower.
type _ParsedValue = tuple[Any, int, int, int]


class _Loader:
    """Builds values from parser events, because PyYAML's constructor has no limits or spans."""

    def __init__(self, text: str, document: Document) -> None:
        self._get_event: Callable[[], Any] = yaml.CBaseLoader(text).get_event
        self._document = document
        self._anchors: dict[str, _ParsedValue] = {}

    def load_root(self) -> Any:
        """Return the root value, or None for an empty stream."""
        values: list[Any] = []
        while event := self._get_event():
            if isinstance(event, yaml.NodeEvent):
                values.append(self._build_value(event, ())[0])
                if len(values) > 1 and values[-1] is not None:
                    raise self._create_event_error("a second YAML document starts here", event)
        return values[0] if values else None

    def _build_value(self, event: Any, keys: Keys) -> _ParsedValue:
        if type(event) is yaml.AliasEvent:
            if event.anchor not in self._anchors:
                raise self._create_event_error(
                    f"*{event.anchor} is an undefined alias: quote it if it is text", event
                )
            value, _, depth, size = self._anchors[event.anchor]
            return value, _get_end_offset(event), depth, size
        if event.tag:
            raise self._create_event_error(
                "YAML tags are not supported: quote a value that starts with !", event
            )
        if isinstance(event, yaml.CollectionStartEvent):
            parsed = self._build_collection(event, keys)
        else:
            value = event.value if event.style else Unquoted(event.value) or None
            parsed = value, event.end_mark.index, 0, 1
        if event.anchor:
            self._anchors[event.anchor] = parsed
        return parsed

    def _build_collection(self, start_event: Any, keys: Keys) -> _ParsedValue:
        is_mapping = isinstance(start_event, yaml.MappingStartEvent)
        end_type = yaml.MappingEndEvent if is_mapping else yaml.SequenceEndEvent
        get_event, document, max_depth = self._get_event, self._document, MAX_DEPTH - len(keys)
        items: dict[Any, Any] = {}
        end, depth, size = start_event.end_mark.index, 0, 1
        while True:
            if depth >= max_depth:
                raise self._create_event_error(f"nested more than {MAX_DEPTH} deep", start_event)
            if size > MAX_VALUES:
                raise self._create_event_error(f"more than {MAX_VALUES:,} values", start_event)
            event = get_event()
            if isinstance(event, end_type):
                break
            key = self._parse_key(event, items, keys) if is_mapping else len(items)
            item_keys, start_mark = (*keys, key), event.start_mark
            items[key], end, item_depth, item_size = self._build_value(
                get_event() if is_mapping else event, item_keys
            )
            depth, size = item_depth if item_depth > depth else depth, size + item_size
            line = document.first_line + start_mark.line
            document.spans[item_keys] = Span(line, start_mark.index, end)
        value = self._apply_merge_key(items, start_event) if is_mapping else list(items.values())
        return value, _get_end_offset(event) if start_event.flow_style else end, depth + 1, size

    def _parse_key(self, event: Any, existing_items: dict[Any, Any], parent_keys: Keys) -> str:
        if not isinstance(event, yaml.ScalarEvent):
            raise self._create_event_error(
                "a key must be text: quote a value that starts with { or [", event
            )
        key: str = (
            event.value.lower() if self._document.lower_keys and not parent_keys else event.value
        )
        if key in existing_items:
            raise self._create_event_error(f"the key {key!r} is given twice", event)
        return key

    def _apply_merge_key(self, items: dict[str, Any], start_event: Any) -> dict[str, Any]:
        bases = items.pop("<<", [])
        for base in bases if isinstance(bases, list) else [bases]:
            if not isinstance(base, dict):
                raise self._create_event_error("`<<` merges mappings only", start_event)
            items = base | items
        return items

    def _create_event_error(self, message: str, event: Any) -> InputError:
        line = self._document.first_line + event.start_mark.line
        return InputError(message, self._document.path, line)


def _get_end_offset(event: Any) -> int:
    return int(event.end_mark.index)
