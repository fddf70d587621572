"""Comparing texts, lists, sets and rankings whose numbers are known only within intervals."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from claimbook.schema.evidence.measurement import Measurement
from claimbook.schema.evidence.values import EvaluationError, RedactedText, Value, ValueSet

type Truth = bool | None  # None: it may depend on where in their intervals the values lie


class Interval(NamedTuple):
    low: float
    high: float

    @property
    def half_width(self) -> float:
        return self.high / 2 - self.low / 2


class UndecidedError(Exception):
    """A value that must be exact depends on where in their intervals the values lie."""


@dataclass(frozen=True)
class Key:
    """A key of a mapping, or an index. At a position of a ranking, several may be possible."""

    options: tuple[str | int, ...]


class Ranking(list[Key]):
    """The keys of the largest values."""

    certain_keys: list[Key]  # those that are in it, whatever their order


def conjoin(truths: Iterable[Truth]) -> Truth:
    """Return the three-valued `all`, which stops at the first False."""
    result: Truth = True
    for truth in truths:
        if truth is False:
            return False
        result = result and truth
    return result


def disjoin(truths: Iterable[Truth]) -> Truth:
    """Return the three-valued `any`, which stops at the first True."""
    return negate(conjoin(map(negate, truths)))


def negate(truth: Truth) -> Truth:
    """Return the three-valued `not`."""
    return None if truth is None else not truth


def is_less(left: Interval, right: Interval) -> Truth:
    """Return whether `left < right` throughout both intervals, nowhere, or only in part."""
    if left.high < right.low:
        return True
    return False if left.low >= right.high else None


def rank_keys(intervals: Mapping[str | int, Interval], count: int) -> Ranking:
    """Return the keys of the `count` largest values. Equal values may have either order."""
    if count > len(intervals):
        raise EvaluationError(f"top needs {count} values, got {len(intervals)}")
    lows, highs = (sorted(bounds) for bounds in zip(*intervals.values(), strict=True))
    positions = {
        key: range(len(lows) - bisect_right(lows, high), len(highs) - bisect_left(highs, low))
        for key, (low, high) in intervals.items()
    }
    positions = {key: possible for key, possible in positions.items() if possible.start < count}
    ranking = Ranking(
        Key(tuple(key for key in positions if index in positions[key])) for index in range(count)
    )
    ranking.certain_keys = [Key((key,)) for key in positions if positions[key].stop <= count]
    return ranking


def list_members(value: Value) -> list[Value]:
    """Return what iterating over `value` yields, which for a mapping is its keys."""
    match value:
        case list(items) | ValueSet(items):
            return items
        case dict():
            return [Key((key,)) for key in value]
    raise EvaluationError(f"expected a list, a set or a mapping, got {describe_type(value)}")


def describe_type(value: Value) -> str:
    """Return a phrase such as `a list`."""
    if value is None:
        return "a value that is not finite"
    names = {str: "text", Key: "a key", list: "a list", dict: "a mapping", ValueSet: "a set"}
    return next((name for type, name in names.items() if isinstance(value, type)), "a number")


class Comparator:
    """Compares values. Unlike types are an error, so that they never contradict a claim."""

    def __init__(
        self, to_interval: Callable[[Value], Interval], count_step: Callable[[], None]
    ) -> None:
        self._to_interval, self._count_step = to_interval, count_step

    def is_equal(self, left: Value, right: Value) -> Truth:
        """Compare as sets if either value is a set."""
        self._count_step()
        match left, right:
            case (RedactedText(), _) | (_, RedactedText()):
                raise EvaluationError("it compares text of which a private part was redacted")
            case Key(options), _:
                return _merge_truths(self._is_key(key, right) for key in options)
            case _, Key():
                return self.is_equal(right, left)
            case str(), str():
                return bool(left == right)
            case (ValueSet(), _) | (_, ValueSet()):
                return conjoin([self.is_subset(left, right), self.is_subset(right, left)])
            case list(), list():
                return len(left) == len(right) and conjoin(
                    map(self.is_equal, left, right, strict=True)
                )
            case dict(), dict():
                has_same_keys = self.is_equal(ValueSet(list_members(left)), right)
                return has_same_keys and conjoin(self.is_equal(left[k], right[k]) for k in left)
            case Measurement() | Interval(), Measurement() | Interval():
                first, second = self._to_interval(left), self._to_interval(right)
                return left is right or negate(
                    disjoin([is_less(first, second), is_less(second, first)])
                )
        raise EvaluationError(f"it compares {describe_type(left)} with {describe_type(right)}")

    def is_member(self, item: Value, collection: Value) -> Truth:
        """Return `item in collection`."""
        if isinstance(item, Key) and len(item.options) > 1:
            return _merge_truths(self.is_member(Key((key,)), collection) for key in item.options)
        members = list_members(collection)
        certain_keys = members.certain_keys if isinstance(members, Ranking) else []
        return disjoin(self.is_equal(item, member) for member in [*certain_keys, *members])

    def is_subset(self, left: Value, right: Value) -> Truth:
        """Return whether each member of `left` is in `right`."""
        return conjoin(self.is_member(item, right) for item in list_members(left))

    def to_key(self, value: Value) -> str | int:
        """Return the key that `value` stands for. `(9, 6)` is the key that was that tuple."""
        match value:
            case str(key) | Key((key,)):
                return key
            case Key():
                raise UndecidedError
            case list():
                return str(tuple(map(self.to_key, value)))
        low, high = self._to_interval(value)
        if low != high or not float(low).is_integer():
            raise EvaluationError(f"a key is an integer or text in quotes, got {low:g}")
        return int(low)

    def _is_key(self, key: str | int, value: Value) -> Truth:
        others = value.options if isinstance(value, Key) else [self.to_key(value)]
        return _merge_truths(self.is_equal(_to_text(key), _to_text(other)) for other in others)


def _to_text(key: str | int) -> str:
    return key if isinstance(key, str) else str(key)


def _merge_truths(truths: Iterable[Truth]) -> Truth:
    """Return the truth that all alternatives share, or None."""
    distinct = set(truths)
    return distinct.pop() if len(distinct) == 1 else None
