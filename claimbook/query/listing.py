"""Pages of a listing, for which only the requested items are loaded."""

import sys
from collections.abc import Callable, Iterable, Mapping

from claimbook.record.store import View, entry_queries
from claimbook.schema.entry import EntrySummary
from claimbook.schema.errors import InputError


class Page[T](list[T]):
    """Consecutive items of a listing. `total` is the length of the whole listing."""

    def __init__(self, items: Iterable[T] = (), total: int = 0) -> None:
        super().__init__(items)
        self.total = total


def validate_count(name: str, value: int | None) -> None:
    """Raise `InputError` unless the argument `name` is None or a valid number of items."""
    if value is not None and not (isinstance(value, int) and 0 <= value <= sys.maxsize):
        raise InputError(f"{name} must be an integer from 0 to {sys.maxsize}, got {value!r}")


def load_page[K, T](
    keys: list[K], offset: int, limit: int | None, load_items: Callable[[list[K]], Iterable[T]]
) -> Page[T]:
    """Return the items of at most `limit` of `keys`, starting at `offset`.

    Raises:
        InputError: If `offset` or `limit` is out of range.
    """
    validate_count("offset", offset)
    validate_count("limit", limit)
    return Page(load_items(keys[offset:][:limit]), len(keys))


def list_entries(
    view: View,
    kind: str | None,
    status: str | None,
    tag: str | None,
    fields: Mapping[str, str] | None,
    *,
    offset: int,
    limit: int | None,
) -> Page[EntrySummary]:
    """Return a page of the entries that match every given filter, ordered by id.

    Raises:
        InputError: If `kind` or `status` is unknown, or `offset` or `limit` is out of range.
    """
    if limit is None:  # one query is faster than two
        entries = entry_queries.filter_entries(view, kind, status, tag, fields)
        return load_page(entries, offset, limit, list)
    entry_ids = entry_queries.filter_entry_ids(view, kind, status, tag, fields)
    return load_page(entry_ids, offset, limit, lambda ids: entry_queries.list_summaries(view, ids))
