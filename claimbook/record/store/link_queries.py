"""Queries on links, and on the references and directives from which they are derived."""

from collections.abc import Collection, Mapping, Sequence
from datetime import date
from itertools import starmap
from typing import Any, NamedTuple

from sqlmodel import col, func, literal_column, or_, select
from sqlmodel.sql.expression import Select

from claimbook.record.store.tables import (
    ALIAS,
    FORMER,
    LINK,
    RESOLVED,
    ClaimRow,
    DirectiveRow,
    EntryRow,
    FileReferenceRow,
    FileRow,
    IdentifierRow,
    ProblemRow,
    ReferenceRow,
)
from claimbook.record.store.view import EntryIds, View, build_in_clause, select_columns
from claimbook.schema import ids
from claimbook.schema.config.vocabulary import CITES, Relation
from claimbook.schema.entry import Link

# Literals, because SQLite matches a partial index by the text of its condition.
_CITES: Any = literal_column(f"'{CITES}'")
_EMPTY: Any = literal_column("''")
_RESOLVED_TARGET = RESOLVED.c.target_entry + RESOLVED.c.row_suffix


class LinkTuple(NamedTuple):
    """A `Link` without validation, for listings of the whole record."""

    source: str
    relation: str
    target: str


class ReferenceSite(NamedTuple):
    """An id in the file of `entry_id`. For an entry that exists, `target` is its current id."""

    entry_id: str
    line: int
    field: str  # empty in the body
    relation: str
    is_converse: bool  # the link runs from `target` to `entry_id`
    target: str


class Suppression(NamedTuple):
    """A directive that suppresses findings about `target`, or any id, on a range of lines."""

    target: str
    first_line: int
    last_line: int

    def covers(self, id: str, line: int) -> bool:
        """Return whether the directive applies to a reference to `id` on `line`."""
        is_named = self.target in ("", id, ids.get_entry_id(id))
        return is_named and self.first_line <= line <= self.last_line


def list_links(
    view: View,
    entry_ids: EntryIds = None,
    *,
    incoming: bool = False,
    relations: Collection[str] | None = None,
) -> list[Link]:
    """Return the links from `entry_ids`, or to them if `incoming`, ordered by relation."""
    links = view.fetch_models(
        Link,
        LINK.c,
        build_in_clause(LINK.c.target_entry if incoming else LINK.c.source, entry_ids),
        build_in_clause(LINK.c.relation, relations),
    )
    return sorted(links, key=lambda link: (link.relation, link.source, link.target))


def list_link_tuples(
    view: View, entry_ids: EntryIds = None, *, relations: Collection[str] | None = None
) -> list[LinkTuple]:
    """Return the typed links from `entry_ids`, sorted. Citations are excluded."""
    if entry_ids is None:
        # Three times as fast as the view `link`, whose UNION makes SQLite scan every citation.
        rows = view.fetch_rows(
            select(
                RESOLVED.c.entry_id, RESOLVED.c.relation, RESOLVED.c.is_converse, _RESOLVED_TARGET
            ).where(RESOLVED.c.relation != _CITES, build_in_clause(RESOLVED.c.relation, relations))
        )
        links = (
            (ids.get_entry_id(target), relation, id) if is_converse else (id, relation, target)
            for id, relation, is_converse, target in rows
        )
        return list(starmap(LinkTuple, sorted(dict.fromkeys(links))))
    statement = select_columns(LINK.c, LinkTuple._fields).where(
        LINK.c.relation != _CITES,
        build_in_clause(LINK.c.source, entry_ids),
        build_in_clause(LINK.c.relation, relations),
    )
    return sorted(view.fetch_tuples(LinkTuple, statement))


def list_typed_references(view: View, relations: Collection[str]) -> list[ReferenceSite]:
    """Return the references of `relations`: forward ones first, then in file order."""
    statement = _select_resolved().where(
        RESOLVED.c.relation != _CITES, build_in_clause(RESOLVED.c.relation, relations)
    )
    order = RESOLVED.c.is_converse, RESOLVED.c.entry_id, RESOLVED.c.position
    return view.fetch_tuples(ReferenceSite, statement.order_by(*order))


def list_adjacent_references(view: View, entry_ids: Collection[str]) -> list[ReferenceSite]:
    """Return the references in `entry_ids` and those to them, citations included."""
    return [
        reference
        for column in (RESOLVED.c.entry_id, RESOLVED.c.target_entry)
        for reference in view.fetch_tuples(
            ReferenceSite, _select_resolved().where(build_in_clause(column, entry_ids))
        )
    ]


def list_wrong_kind_candidates(view: View) -> list[ReferenceSite]:
    """Return a superset of the typed references whose target has a kind that is not allowed."""
    # An id as written has the prefix of its entry, unless it is one of these names.
    prefix_length = func.instr(IdentifierRow.entry_id, "-")
    misleading_names = select(IdentifierRow.value).where(
        col(IdentifierRow.scheme).in_(["formerly", "name", "alias"]),
        func.replace(func.substr(IdentifierRow.value, 1, prefix_length), ":", "-")
        != func.substr(IdentifierRow.entry_id, 1, prefix_length),
    )
    statement = _select_resolved().where(RESOLVED.c.relation != _CITES)
    return [
        reference
        for condition in (
            ~RESOLVED.c.has_allowed_prefix,
            RESOLVED.c.target_id.in_(misleading_names),
        )
        for reference in view.fetch_tuples(ReferenceSite, statement.where(condition))
    ]


def list_unresolved_references(view: View) -> list[ReferenceSite]:
    """Return the references to entries and rows that do not exist, sorted.

    A reference to an unparsable file, or to a note with an unparsable row, is not included.
    """
    target_id = col(ReferenceRow.target_id)
    definitions = (
        select(FileRow.path).where(FileRow.subject == target_id, FileRow.role == "entry"),
        select(IdentifierRow.value).where(
            IdentifierRow.value == target_id, col(IdentifierRow.scheme).in_(["formerly", "alias"])
        ),
        select(FileReferenceRow.path).where(
            FileReferenceRow.target_id == target_id, FileReferenceRow.relation == "formerly"
        ),
    )
    is_defined = or_(*(definition.exists() for definition in definitions))
    unknown_ids = view.fetch_values(select(target_id).group_by(target_id).having(~is_defined))
    columns = [getattr(ReferenceRow, name) for name in ReferenceSite._fields[:-1]]
    to_missing_entry: Select[*tuple[Any, ...]] = Select(
        *columns, target_id + ReferenceRow.row_suffix
    ).where(build_in_clause(target_id, unknown_ids), ~target_id.startswith(ids.NAME_PREFIX))
    note_ids = view.fetch_values(
        select(target_id)
        .distinct()
        .where(
            ReferenceRow.row_suffix != _EMPTY,
            (target_id + ReferenceRow.row_suffix).not_in(select(ClaimRow.id)),
        )
    )
    to_missing_row = _select_resolved().where(
        build_in_clause(RESOLVED.c.target_id, note_ids),
        RESOLVED.c.row_suffix != _EMPTY,
        RESOLVED.c.target_entry.in_(select(EntryRow.id)),
        _RESOLVED_TARGET.not_in(select(ClaimRow.id)),
        RESOLVED.c.target_entry.not_in(select(ProblemRow.entry_id).where(ProblemRow.role == "row")),
    )
    return sorted(
        reference
        for statement in (to_missing_entry, to_missing_row)
        for reference in view.fetch_tuples(ReferenceSite, statement)
    )


def _select_resolved() -> Select[*tuple[Any, ...]]:
    return Select(*(RESOLVED.c[name] for name in ReferenceSite._fields[:-1]), _RESOLVED_TARGET)


def list_converse_fields(
    view: View, source: str, name: str, relation: Relation
) -> Sequence[tuple[str, str]]:
    """Return each entry id and field that stores a `name` link of `source` at its other end."""
    is_converse = not relation.converse_of and relation.converse != name
    statement = select(RESOLVED.c.entry_id, RESOLVED.c.field).where(
        RESOLVED.c.target_entry == source,
        RESOLVED.c.relation == (relation.converse_of or name),
        RESOLVED.c.is_converse == is_converse,
    )
    return view.fetch_rows(statement.distinct())


def list_recovered_references(view: View) -> list[ReferenceSite]:
    """Return what unparsable entries appear to declare in relation fields and in `formerly`."""
    statement = _select_file_references().where(FileReferenceRow.entry_id != "")
    return sorted(ReferenceSite(*row[1:]) for row in view.fetch_rows(statement))


def list_journal_links(view: View, id: str) -> list[Link]:
    """Return the citations in journals of the entry or row `id`. Each source is a file's path."""
    entry_id = ids.get_entry_id(id)
    names = [entry_id, *view.fetch_values(select(ALIAS.c.id).where(ALIAS.c.entry_id == entry_id))]
    statement = _select_file_references().where(
        func.length(FileReferenceRow.entry_id) == 0,  # with `=`, SQLite picks the wrong index
        build_in_clause(FileReferenceRow.target_id, names),
    )
    citations = {(row[0], row[-1]) for row in view.fetch_rows(statement)}
    return [
        Link(source=path, relation=CITES, target=target)
        for path, target in sorted(citations)
        if id in (entry_id, target)
    ]


def _select_file_references() -> Select[*tuple[Any, ...]]:
    """Return a SELECT of a path followed by the fields of `ReferenceSite`."""
    current_id = select(ALIAS.c.entry_id).where(ALIAS.c.id == FileReferenceRow.target_id)
    target_id = func.coalesce(current_id.limit(1).scalar_subquery(), FileReferenceRow.target_id)
    columns = [getattr(FileReferenceRow, name) for name in ("path", *ReferenceSite._fields[:-1])]
    return Select(*columns, target_id.concat(FileReferenceRow.row_suffix))


def is_link_target(view: View, id: str) -> bool:
    """Return whether a relation field contains `id`, whether or not that entry exists."""
    statement = select(ReferenceRow.entry_id).where(
        ReferenceRow.target_id == id, ReferenceRow.relation != _CITES
    )
    return bool(view.fetch_values(statement.limit(1)))


def get_referrers(view: View, target_ids: EntryIds = None) -> dict[str, list[str]]:
    """Map each of `target_ids`, as written, to the entries whose prose or fields contain it."""
    statement = select(ReferenceRow.target_id, func.group_concat(ReferenceRow.entry_id))
    statement = statement.where(build_in_clause(ReferenceRow.target_id, target_ids))
    rows = view.fetch_rows(statement.group_by(ReferenceRow.target_id))
    return {id: entry_ids.split(",") for id, entry_ids in rows}


def get_suppressions(
    view: View, names: Mapping[str, bool], entry_ids: Collection[str]
) -> dict[str, list[Suppression]]:
    """Map each of `entry_ids` to its unexpired directives among `names`.

    `names` maps a directive's name to whether it counts only with an expiry date.
    """
    undated_names = [name for name, is_dated in names.items() if not is_dated]
    current_id = select(FORMER.c.entry_id).where(FORMER.c.id == DirectiveRow.target_id)
    statement = select(
        DirectiveRow.entry_id,
        func.coalesce(current_id.scalar_subquery(), DirectiveRow.target_id),
        DirectiveRow.first_line,
        DirectiveRow.last_line,
    ).where(
        build_in_clause(DirectiveRow.entry_id, entry_ids),
        build_in_clause(DirectiveRow.name, names),
        or_(
            DirectiveRow.until >= date.today().isoformat(),
            (col(DirectiveRow.until) == "") & build_in_clause(DirectiveRow.name, undated_names),
        ),
    )
    suppressions: dict[str, list[Suppression]] = {}
    for entry_id, target, first_line, last_line in view.fetch_rows(statement):
        suppressions.setdefault(entry_id, []).append(Suppression(target, first_line, last_line))
    return suppressions
