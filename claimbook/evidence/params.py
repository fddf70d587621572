"""A script's parameters."""

from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from typing import Any

_BULK_READS = ("__eq__", "__iter__", "__or__", "__ror__", "copy", "items", "popitem", "values")
_KEY_READS = ("__getitem__", "get", "pop", "setdefault")


def parse_seed(params: Mapping[str, Any]) -> int | None:
    """Return `params["seed"]` as an integer, 0 if it is absent, or None if it is not numeric."""
    try:
        return int(params.get("seed", 0))
    except TypeError, ValueError:
        return None


class TrackedParams(dict[str, Any]):
    """A dict that calls `on_read` once for each key whose value may have been read."""

    def __init__(self, params: Mapping[str, Any], on_read: Callable[[str], None]) -> None:
        super().__init__(params)
        self._unread_keys, self._on_read = set(params), on_read

    def mark_read(self, keys: Iterable[str] | None = None) -> None:
        """Report `keys`, or all keys, as read."""
        for key in self._unread_keys.intersection(self._unread_keys if keys is None else keys):
            self._unread_keys.discard(key)
            self._on_read(key)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self.copy(),)


def _track_method(name: str) -> None:
    method = getattr(dict, name)

    @wraps(method)
    def call_tracked(params: TrackedParams, *arguments: Any) -> Any:
        params.mark_read(arguments[:1] if name in _KEY_READS else None)
        return method(params, *arguments)

    setattr(TrackedParams, name, call_tracked)


for _name in (*_KEY_READS, *_BULK_READS):
    _track_method(_name)
