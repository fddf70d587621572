"""Executing a user's SQL without write access."""

import sqlite3
from collections.abc import Mapping
from contextlib import closing

from claimbook.record.store.view import View
from claimbook.schema.errors import InputError
from claimbook.schema.evidence.mark import Mark
from claimbook.schema.evidence.verdict import Verdict
from claimbook.schema.results import SqlResult

_READ_ONLY_PRAGMAS = {"table_info", "table_xinfo", "table_list", "index_list", "data_version"}
_DENIED_ACTIONS = {sqlite3.SQLITE_ATTACH, sqlite3.SQLITE_TRANSACTION, sqlite3.SQLITE_SAVEPOINT}
_CREATE_MARK_VIEWS = f"""
CREATE TEMP VIEW IF NOT EXISTS mark AS
SELECT id AS claim_id, coalesce(verdict_of(id, NULL), '{Verdict.NO_EVIDENCE}') AS verdict
FROM (SELECT id FROM claim UNION ALL SELECT id FROM entry_claim);

CREATE TEMP VIEW IF NOT EXISTS piece_mark AS
SELECT * FROM (
    SELECT id AS claim_id, name, verdict_of(id, name) AS verdict FROM (
        SELECT name, coalesce(former.entry_id, binding.entry_id)
            || substr(claim_id, length(binding.entry_id) + 1) AS id
        FROM binding LEFT JOIN former ON former.id = binding.entry_id
    )
) WHERE verdict IS NOT NULL"""


def execute_readonly(view: View, query: str, marks: Mapping[str, Mark]) -> SqlResult:
    """Return the rows of `query`. The views `mark` and `piece_mark` expose `marks`, by claim id.

    Raises:
        InputError: If `query` is invalid, would write, or is not a statement that returns rows.
    """
    verdicts: dict[tuple[str, str | None], str] = {}
    for id, mark in marks.items():
        verdicts[id, None] = mark.verdict
        verdicts |= {(id, piece.name): piece.verdict for piece in mark.piece_marks}
    connection = view.get_driver_connection()
    connection.create_function("verdict_of", 2, lambda *key: verdicts.get(key), deterministic=True)
    for statement in _CREATE_MARK_VIEWS.split(";"):
        connection.execute(statement)
    connection.execute("PRAGMA query_only = ON")
    connection.set_authorizer(_check_action)
    connection.set_progress_handler(lambda: None, 100_000)  # lets Python handle SIGINT
    try:
        with closing(connection.execute(query)) as cursor:
            if cursor.description is None:
                raise InputError(f"query must return rows, as SELECT does, got {query!r}")
            return SqlResult([column[0] for column in cursor.description], cursor.fetchall())
    except (sqlite3.Error, UnicodeEncodeError) as error:
        code = getattr(error, "sqlite_errorname", "")
        if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            raise
        if code == "SQLITE_INTERRUPT":
            raise KeyboardInterrupt from None
        if code in ("SQLITE_AUTH", "SQLITE_READONLY"):
            message = "`sql` is read-only: change entries with `set`, `link` or `edit`"
            raise InputError(message) from None
        raise InputError(f"invalid SQL: {error}") from None
    finally:
        connection.set_authorizer(None)
        connection.execute("PRAGMA query_only = OFF")


def _check_action(action: int, name: str | None, *_: object) -> int:
    """Deny what `query_only` permits: writing to another file, and disabling `query_only`."""
    is_write_pragma = (
        action == sqlite3.SQLITE_PRAGMA and str(name).lower() not in _READ_ONLY_PRAGMAS
    )
    is_denied = is_write_pragma or action in _DENIED_ACTIONS
    return sqlite3.SQLITE_DENY if is_denied else sqlite3.SQLITE_OK
