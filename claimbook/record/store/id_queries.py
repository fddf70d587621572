"""Queries that resolve ids, and that tell which ids and other identifiers are in use."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlmodel import Integer, cast, col, func, select

from claimbook.record.store import file_queries
from claimbook.record.store.tables import (
    ALIAS,
    FORMER,
    ClaimRow,
    EntryRow,
    FileRow,
    IdentifierRow,
    ReferenceRow,
)
from claimbook.record.store.view import (
    EntryIds,
    View,
    build_in_clause,
    get_prefix_range,
    select_columns,
)
from claimbook.schema import ids
from claimbook.schema.errors import InputError


class Identifier(NamedTuple):
    """A value that only one entry should have: a former id, alias, paper id or unique field."""

    scheme: str
    value: str
    entry_id: str
    line: int


def get_former_ids(
    view: View, entry_ids: EntryIds = None, *, former_ids: EntryIds = None
) -> dict[str, str]:
    """Map each former id to its current id, restricted to `entry_ids` and to `former_ids`."""
    statement = select(FORMER.c.id, FORMER.c.entry_id).where(
        build_in_clause(FORMER.c.entry_id, entry_ids), build_in_clause(FORMER.c.id, former_ids)
    )
    return dict(view.fetch_rows(statement))


def resolve_alias(view: View, raw_id: str) -> str:
    """Return the current, normalized id for `raw_id`, whether or not it exists."""
    if not ids.normalize_id(raw_id) and (entry_id := find_aliased_entry(view, raw_id.strip())):
        return entry_id
    id = ids.parse_id(raw_id)
    entry_id = ids.get_entry_id(id)
    current_id = get_former_ids(view, former_ids=[entry_id]).get(entry_id, entry_id)
    return ids.replace_entry_id(id, current_id)


def find_aliased_entry(view: View, alias: str) -> str | None:
    """Return the id of the only entry that has `alias`, or None."""
    statement = select(ALIAS.c.entry_id).where(ALIAS.c.id == alias)
    return next(iter(view.fetch_values(statement)), None)


def get_aliases(view: View, prefix: str) -> dict[str, str]:
    """Map each unambiguous alias that starts with `prefix` to its entry's id, in order."""
    has_prefix = ALIAS.c.id.between(*get_prefix_range(prefix))
    statement = select(ALIAS.c.id, ALIAS.c.entry_id).where(has_prefix)
    return dict(sorted(view.fetch_rows(statement)))


def list_referenced_aliases(view: View) -> list[tuple[str, str]]:
    """Return each former id, name or alias that an entry refers to, with its entry's id."""
    is_referenced = select(ReferenceRow.entry_id).where(ReferenceRow.target_id == ALIAS.c.id)
    statement = select(ALIAS.c.id, ALIAS.c.entry_id).where(is_referenced.exists())
    return sorted(map(tuple, view.fetch_rows(statement)))


def list_identifier_holders(view: View, scheme: str, value: str) -> Sequence[str]:
    """Return the ids of the entries that have the identifier `value` in `scheme`."""
    statement = select(IdentifierRow.entry_id).where(
        IdentifierRow.scheme == scheme, IdentifierRow.value == value
    )
    return view.fetch_values(statement)


def resolve_id(view: View, raw_id: str) -> str:
    """Return the current id of the entry or claim `raw_id`.

    Raises:
        InputError: If it does not exist or could not be parsed.
    """
    id = resolve_alias(view, raw_id)
    entry_id = ids.get_entry_id(id)
    for problem in file_queries.list_problems(view, [entry_id], ["entry"]):
        raise problem.to_error()
    if not view.fetch_values(select(EntryRow.id).where(EntryRow.id == entry_id)):
        raise InputError(f"there is no entry {entry_id}")
    if id != entry_id and not view.fetch_values(select(ClaimRow.id).where(ClaimRow.id == id)):
        for problem in file_queries.list_problems(view, [entry_id], ["row"]):
            raise problem.to_error()
        raise InputError(f"{entry_id} has no claim {ids.get_row_label(id)}")
    return id


def get_max_number(view: View, kind: str) -> int:
    """Return the highest number of `kind` that a file or a former id uses, or 0."""
    sources = [
        (col(FileRow.subject), []),
        (col(IdentifierRow.value), [IdentifierRow.scheme == "formerly"]),
    ]
    numbers: list[int | None] = []
    for id_column, conditions in sources:
        number = cast(func.substr(id_column, len(kind) + 2), Integer)
        is_numbered = id_column >= f"{kind}-0", id_column < f"{kind}-:"  # ":" follows "9"
        numbers += view.fetch_values(select(func.max(number)).where(*is_numbered, *conditions))
    return max(number or 0 for number in numbers)


def list_temporary_ids(view: View) -> Sequence[str]:
    """Return the ids of the entries that have no number, ordered by their `date` field."""
    order = func.json_extract(EntryRow.fields, "$.date"), EntryRow.id
    statement = select(EntryRow.id).where(col(EntryRow.number).is_(None)).order_by(*order)
    return view.fetch_values(statement)


def list_duplicate_identifiers(view: View) -> list[Identifier]:
    """Return the identifiers whose value occurs more than once."""
    duplicates = select(IdentifierRow.value).group_by(IdentifierRow.value).having(func.count() > 1)
    # Files in different directories of a vault may have the same name.
    statement = select_columns(IdentifierRow, Identifier._fields).where(
        IdentifierRow.scheme != "name"
    )
    return view.fetch_tuples(Identifier, statement.where(col(IdentifierRow.value).in_(duplicates)))
