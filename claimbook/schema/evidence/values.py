"""Structured results: decoding them from a receipt, indexing them and printing them."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from claimbook.schema.evidence.measurement import Measurement

MAX_PRINTED_ITEMS = 8
_MAX_PRINTED_LENGTH = 300

# A `Measurement`, a str, a `ValueSet`, a list or dict of values, or None if it is not finite.
type Value = Any


class EvaluationError(Exception):
    """A value is absent, or has the wrong type for its use."""


class RedactedText(str):
    """Text from which a private part was removed, and which therefore cannot be compared."""

    __slots__ = ()


@dataclass(frozen=True)
class ValueSet:
    items: list[Value]


class StructuredResult(NamedTuple):
    """A result that is not a number. It is printed as a `Measurement` is."""

    value: Value

    def format_value(self) -> str:
        return format_value(self.value)


def decode_value(data: Any, digits: int | None = None) -> Value:
    """Return the value that a receipt stores as `data`, rounded if `digits` is given."""
    match data:
        case int() | float():
            number = Measurement(value=data)
        case {"value": float(value), "low": float(low), "high": float(high), **rest} if not rest:
            number = Measurement(value=value, interval=(low, high))
        case {"$set": list(items), **rest} if not rest:
            return ValueSet(decode_value(items, digits))
        case {"$redacted": str(text), **rest} if not rest:
            return RedactedText(text)
        case {"$redacted": dict(mapping), **rest} if not rest:
            return {RedactedText(key): decode_value(item, digits) for key, item in mapping.items()}
        case dict():
            return {key: decode_value(item, digits) for key, item in data.items()}
        case list():
            return [decode_value(item, digits) for item in data]
        case _:
            return data
    return number.round_value(digits) if digits else number


def get_item(container: Value, key: str | int) -> Value:
    """Return `container[key]`, or raise `EvaluationError`. A mapping's keys are text."""
    if isinstance(container, dict) and str(key) in container:
        return container[str(key)]
    if (
        isinstance(container, list)
        and isinstance(key, int)
        and -len(container) <= key < len(container)
    ):
        return container[key]
    raise EvaluationError(f"there is no item {key!r}")


def iter_numbers(name: str, value: Value) -> Iterator[tuple[str, Measurement]]:
    """Yield each number in the result `name`, with the path by which a condition names it."""
    if isinstance(value, Measurement):
        yield name, value
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from iter_numbers(f"{name}[{index}]", item)
    elif isinstance(value, dict):
        for key, item in value.items():
            suffix = f".{key}" if key.isidentifier() else f"[{key!r}]"
            yield from iter_numbers(name + suffix, item)


def format_value(value: Value, digits: int = 4) -> str:
    """Format `value` on one line, truncating long collections."""
    match value:
        case Measurement():
            text = value.format_value(digits)
        case str():
            text = json.dumps(value, ensure_ascii=False)
        case dict():
            items = (f"{key}: {format_value(item, digits)}" for key, item in value.items())
            text = f"{{{_join_items(items, len(value))}}}"
        case ValueSet(members):
            text = f"{{{format_value(members, digits).removeprefix('[').removesuffix(']')}}}"
        case list():
            text = f"[{_join_items((format_value(item, digits) for item in value), len(value))}]"
        case _:
            text = "not finite"
    return text if len(text) <= _MAX_PRINTED_LENGTH else text[:_MAX_PRINTED_LENGTH] + "…"


def _join_items(items: Iterable[str], count: int) -> str:
    suffix = f", and {count - MAX_PRINTED_ITEMS:,} more" if count > MAX_PRINTED_ITEMS else ""
    return ", ".join(islice(items, MAX_PRINTED_ITEMS)) + suffix
