"""A synchronized view of the store, and the helpers with which queries are built."""

import json
import sqlite3
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import starmap
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, SQLColumnExpression
from sqlmodel import Session, func, select, true
from sqlmodel.sql.expression import Select, SelectOfScalar

from claimbook.schema.base import Model
from claimbook.schema.config.vocabulary import Kind, Vocabulary

type EntryIds = Collection[str] | None  # None selects every entry

MAX_INDEXED_VALUES = 500  # a query on a view scans its tables if it selects more ids
IN_JSON_LIST = "IN (SELECT value FROM json_each(?))"  # for SQL text


@dataclass(frozen=True)
class View:
    """The record at `root` as of the last synchronization. Valid during one `Store` call.

    Other packages read `root`, `vocabulary` and `kinds`, and pass the view to query functions.
    """

    root: Path
    vocabulary: Vocabulary
    kinds: Mapping[str, Kind]  # the vocabulary's kinds, and any other kind that has entries
    session: Session
    _results: dict[object, Any] = field(default_factory=dict, init=False, repr=False)

    def compute_once[T](self, query: Callable[[View], T]) -> T:
        """Return `query(self)`, which is shared by all callers and so must not be modified."""
        if query not in self._results:
            self._results[query] = query(self)
        result: T = self._results[query]
        return result

    def fetch_rows[*Ts](self, statement: Select[*Ts]) -> Sequence[tuple[*Ts]]:
        """Return the rows of a multi-column `statement`."""
        rows: Sequence[Any] = self.session.connection().execute(statement).all()
        return rows

    def fetch_values[T](self, statement: SelectOfScalar[T]) -> Sequence[T]:
        """Return the values of a single-column `statement`."""
        return self.session.connection().execute(statement).scalars().all()

    def fetch_tuples[T](self, row_type: type[T], statement: Select[*tuple[Any, ...]]) -> list[T]:
        """Return the rows of `statement` as instances of the named tuple `row_type`."""
        return list(starmap(row_type, self.fetch_rows(statement)))

    def fetch_models[M: Model](self, model: type[M], source: object, *conditions: Any) -> list[M]:
        """Return a `model` for each matching row of `source`, from the columns of its fields."""
        names = list(model.model_fields)
        rows = self.fetch_rows(select_columns(source, names).where(*conditions))
        return [model(**dict(zip(names, row, strict=True))) for row in rows]

    def fetch_sql(self, sql: str, *parameters: object) -> list[Any]:
        """Return the rows of SQL text as tuples. For FTS5 and for measured hot paths only."""
        return self.get_driver_connection().execute(sql, parameters).fetchall()

    def get_driver_connection(self) -> sqlite3.Connection:
        """Return the `sqlite3` connection under the session."""
        connection = self.session.connection().connection.driver_connection
        assert isinstance(connection, sqlite3.Connection)
        return connection


def select_columns(source: object, names: Iterable[str]) -> Select[*tuple[Any, ...]]:
    """Return a SELECT of the columns `names` of `source`, a table class or a column collection."""
    return Select(*(getattr(source, name) for name in names))


def get_prefix_range(prefix: str) -> tuple[str, str]:
    """Return the bounds of the strings that start with `prefix`. Unlike LIKE, they use an index."""
    return prefix, f"{prefix}\U0010ffff"


def build_in_clause(
    column: SQLColumnExpression[Any] | str, values: EntryIds
) -> ColumnElement[bool]:
    """Return `column IN values`, or a true clause if `values` is None."""
    assert not isinstance(column, str)  # sqlmodel annotates a column with its value's type
    if values is None:
        return true()
    if len(values) <= MAX_INDEXED_VALUES:
        return column.in_(list(values))  # only this form lets SQLite use an index inside a view
    # One JSON parameter, because SQLite limits the number of bound parameters.
    json_values = func.json_each(json.dumps(list(values))).table_valued("value")
    return column.in_(select(json_values.c.value))
