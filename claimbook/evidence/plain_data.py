"""Converting measured values to JSON data, in the interpreter that holds them."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Set
from itertools import count
from typing import Any

MAX_DEPTH = 8
MAX_VALUES = 10_000  # in one result
MAX_TEXT_LENGTH = 1000

INTERVAL_KEYS = ("value", "low", "high")
# The only key of a mapping that stands for something else.
SET = "$set"
OMITTED = "$omitted"
REDACTED = "$redacted"


class UnusableResultError(Exception):
    """A result has the wrong type or shape."""


class _LimitError(Exception):
    pass


def to_plain_data(name: str, value: Any) -> Any:
    """Return the result `name` as JSON data, which a second conversion leaves unchanged.

    A tuple of three numbers becomes a mapping with `INTERVAL_KEYS`, a number that is not finite
    becomes None, and a result over a limit becomes `{OMITTED: reason}`.

    Raises:
        UnusableResultError: If `value` holds anything but numbers, text and collections of them.
    """
    try:
        return _convert_value(name, _squeeze_tensor(value), 0, count())
    except _LimitError as error:
        return {OMITTED: str(error)}


def dump_variables(namespace: Mapping[str, Any], names: Iterable[str]) -> str:
    """Return those of `names` that `namespace` defines, as a JSON object."""
    defined_names = filter(namespace.__contains__, names)
    return json.dumps({name: to_plain_data(name, namespace[name]) for name in defined_names})


def _squeeze_tensor(value: Any) -> Any:
    return value.item() if hasattr(value, "numel") and value.numel() == 1 else value


def _convert_value(name: str, value: Any, depth: int, counter: Iterator[int]) -> Any:
    if next(counter) > MAX_VALUES:
        raise _LimitError(f"it has over {MAX_VALUES:,} values")
    if depth > MAX_DEPTH:
        raise _LimitError(f"it has over {MAX_DEPTH} levels")
    if hasattr(value, "to_dict"):  # a pandas object, whose labels `tolist` would discard
        value = value.to_dict()
    elif hasattr(value, "tolist"):  # an array, a tensor, or one of their scalars
        value = value.tolist()
    if isinstance(value, str):
        if len(value) > MAX_TEXT_LENGTH:
            raise _LimitError(f"it has a text of over {MAX_TEXT_LENGTH:,} characters")
        return str.__str__(value)
    if not isinstance(value, (Mapping, Set, list, tuple, range)):
        return _convert_number(name, value)
    if parts := _find_interval_parts(value):
        return _convert_interval(name, parts)
    if isinstance(value, Mapping):
        if len(value) == 1 and isinstance(value.get(SET), list):
            return {SET: _convert_value(name, value[SET], depth, counter)}
        items = {_convert_key(key): item for key, item in value.items()}
        if len(items) < len(value):
            raise UnusableResultError(f"{name} has two keys that are equal as text.")
        return {key: _convert_value(name, item, depth + 1, counter) for key, item in items.items()}
    converted = [_convert_value(name, item, depth + 1, counter) for item in value]
    return {SET: sorted(converted, key=repr)} if isinstance(value, Set) else converted


def _convert_key(key: Any) -> str:
    if isinstance(key, tuple):  # the representation of a numpy integer includes its type
        key = tuple(part.item() if hasattr(part, "item") else part for part in key)
    return str(key)


def _find_interval_parts(value: Any) -> list[Any] | None:
    if isinstance(value, Mapping) and set(value) == set(INTERVAL_KEYS):
        value = tuple(value[key] for key in INTERVAL_KEYS)
    # Only a tuple: three values in a list are more likely samples than an interval.
    if not isinstance(value, tuple) or len(value) != 3:
        return None
    parts = list(map(_squeeze_tensor, value))
    is_numeric = all(
        part is None
        or (
            hasattr(part, "__float__")
            and not isinstance(part, str)
            and not getattr(part, "ndim", 0)
        )
        for part in parts
    )
    return parts if is_numeric else None


def _convert_interval(name: str, parts: list[Any]) -> dict[str, Any] | None:
    value, low, high = (_convert_number(name, part) for part in parts)
    if value is None or low is None or high is None:
        return None
    if not low <= value <= high:
        raise UnusableResultError(
            f"{name} = {value:g} lies outside its interval: "
            "return (value, low, high), or a list for three separate values."
        )
    return {"value": value, "low": low, "high": high}


def _convert_number(name: str, value: Any) -> float | None:
    if value is None:
        return None
    try:
        if not isinstance(value, (bytes, bytearray)):
            return number if math.isfinite(number := float(value)) else None
    except (TypeError, ValueError, RuntimeError, OverflowError):
        pass
    raise UnusableResultError(
        f"{name} must hold numbers or text, got a value of type {type(value).__name__}."
    )
