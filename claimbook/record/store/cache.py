"""A cache of expensive results in the store. Each subject has one value, valid under one key."""

import hashlib
import os
from functools import cache
from importlib.resources import files

from claimbook.record.store.view import View, get_prefix_range

_UNRELATED_DIRECTORIES = {"__pycache__", "cli", "example", "lab"}


@cache
def get_code_signature() -> str:
    """Return a digest that changes with any claimbook module or template behind a cached result."""
    signatures = []
    for directory, subdirectories, filenames in os.walk(str(files("claimbook"))):
        subdirectories[:] = set(subdirectories) - _UNRELATED_DIRECTORIES
        paths = (os.path.join(directory, filename) for filename in filenames)
        signatures += [f"{path} {os.stat(path).st_ctime_ns}" for path in paths]
    return hashlib.sha256(repr(sorted(signatures)).encode()).hexdigest()


get_code_signature()  # at import, so that an upgrade during a process does not change it


class ResultCache:
    """Reads the cache immediately, and buffers writes until `save_values`."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._pending: list[tuple[str, str, str]] = []
        self._deleted_ranges: list[tuple[str, str]] = []

    def get_value(self, subject: str, cache_key: str) -> str | None:
        """Return the value of `subject` if it was stored under `cache_key`."""
        # SQL text: this runs once per claim, and building a statement costs more than the lookup.
        sql = "SELECT value FROM cache WHERE subject = ? AND cache_key = ?"
        rows = self._view.fetch_sql(sql, subject, cache_key)
        return str(rows[0][0]) if rows else None

    def get_values(self, prefix: str, cache_key: str) -> dict[str, str]:
        """Return the values under `cache_key` whose subject has `prefix`, by the rest of it."""
        sql = """SELECT substr(subject, ?), value FROM cache
        WHERE subject BETWEEN ? AND ? AND cache_key = ?"""
        return dict(
            self._view.fetch_sql(sql, len(prefix) + 1, *get_prefix_range(prefix), cache_key)
        )

    def delete_value(self, subject: str) -> None:
        """Buffer the deletion of the stored value of `subject`."""
        self._deleted_ranges.append((subject, subject))

    def delete_values(self, prefix: str) -> None:
        """Buffer the deletion of the stored values whose subject starts with `prefix`."""
        self._deleted_ranges.append(get_prefix_range(prefix))

    def put_value(self, subject: str, cache_key: str, value: str) -> None:
        """Buffer `value` for `subject`. An empty `cache_key` means that it is not cacheable."""
        if cache_key:
            self._pending.append((subject, cache_key, value))

    def save_values(self) -> None:
        """Commit the buffered deletions and then the buffered values, in one transaction."""
        for sql, rows in (
            ("DELETE FROM cache WHERE subject BETWEEN ? AND ?", self._deleted_ranges),
            ("INSERT OR REPLACE INTO cache VALUES (?, ?, ?)", self._pending),
        ):
            if rows:
                self._view.session.connection().exec_driver_sql(sql, rows)
        if self._pending or self._deleted_ranges:
            self._view.session.commit()
            self._pending, self._deleted_ranges = [], []
