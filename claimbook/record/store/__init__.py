"""The SQLite index of a record's files. All SQL is in this package."""

from claimbook.record.store.view import View

__all__ = ["View"]
