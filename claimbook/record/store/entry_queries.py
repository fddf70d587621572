"""Queries on entries and claims."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement
from sqlmodel import String, col, column, func, select, type_coerce
from sqlmodel.sql.expression import Select

from claimbook.record.formats.front_matter import to_list
from claimbook.record.store import id_queries, link_queries
from claimbook.record.store.tables import ENTRY_CLAIM, ClaimRow, EntryRow, FileRow
from claimbook.record.store.view import EntryIds, View, build_in_clause, select_columns
from claimbook.schema import ids
from claimbook.schema.config.vocabulary import Kind
from claimbook.schema.entry import Claim, Entry, EntrySummary
from claimbook.schema.errors import InputError, parse_choice


class EntryState(NamedTuple):
    id: str
    path: str
    standing: str
    status: str


class EntryMetadata(NamedTuple):
    """What the site needs of every entry, without its text."""

    id: str
    kind: str
    title: str
    status: str
    standing: str
    byline: str
    date: str
    tags: list[str]
    is_public: bool
    signature: str  # of the entry's file


class EntryText(NamedTuple):
    id: str
    fields_json: str
    body: str
    path: str


class ClaimCells(NamedTuple):
    """A claim without validation, for listings of the whole record."""

    entry_id: str
    id: str
    text: str
    strength: str
    strength_text: str
    support: str


def list_summaries(view: View, entry_ids: EntryIds = None) -> list[EntrySummary]:
    """Return the summaries of `entry_ids`, ordered by id."""
    return _fetch_entries(view, EntrySummary, build_in_clause(EntryRow.id, entry_ids))


def list_entries(view: View, entry_ids: EntryIds = None) -> list[Entry]:
    """Return the entries `entry_ids` with their fields and bodies, ordered by id."""
    return _fetch_entries(view, Entry, build_in_clause(EntryRow.id, entry_ids))


def filter_entries(
    view: View,
    kind: str | None = None,
    status: str | None = None,
    tag: str | None = None,
    fields: Mapping[str, str] | None = None,
) -> list[EntrySummary]:
    """Return the entries that match every given filter, case-insensitively, ordered by id.

    Raises:
        InputError: If `kind` or `status` is unknown.
    """
    entries = _fetch_entries(view, EntrySummary, *_build_conditions(view, kind, status, fields))
    if not tag:
        return entries
    tag = tag.strip().casefold()
    return [entry for entry in entries if tag in map(str.casefold, entry.tags)]


def filter_entry_ids(
    view: View,
    kind: str | None = None,
    status: str | None = None,
    tag: str | None = None,
    fields: Mapping[str, str] | None = None,
) -> list[str]:
    """Return the ids of the result of `filter_entries`. Without `tag`, no entry is loaded."""
    if tag:  # it may be inherited
        return [entry.id for entry in filter_entries(view, kind, status, tag, fields)]
    statement = select(EntryRow.id).where(*_build_conditions(view, kind, status, fields))
    return sorted(view.fetch_values(statement), key=ids.get_sort_key)


def _build_conditions(
    view: View, kind: str | None, status: str | None, fields: Mapping[str, str] | None
) -> list[ColumnElement[bool]]:
    kind = parse_choice("kind", kind, view.kinds) if kind else None
    conditions = [build_in_clause(EntryRow.kind, [kind] if kind else None)]
    if status:
        statuses = list_statuses(view, kind)
        requested = parse_choice("status", status, statuses).casefold()
        spellings = [name for name in statuses if name.casefold() == requested]
        conditions.append(build_in_clause(EntryRow.status, spellings))
    for name, value in (fields or {}).items():
        conditions.append(build_in_clause(EntryRow.id, _find_by_field(view, name.lower(), value)))
    return conditions


def _find_by_field(view: View, name: str, raw_value: str) -> set[str]:
    """Return the ids of the entries whose field `name` equals or contains `raw_value`."""
    is_relation = any(name in kind.relations for kind in view.kinds.values())
    if is_relation and ids.normalize_id(raw_value):
        id = id_queries.resolve_alias(view, raw_value)
        links = link_queries.list_links(
            view, [ids.get_entry_id(id)], incoming=True, relations=[name]
        )
        if sources := {
            link.source for link in links if id in (link.target, ids.get_entry_id(link.target))
        }:
            return sources
    expected = raw_value.strip().casefold()
    default_values = {key: kind.get_rule(name).default for key, kind in view.kinds.items()}
    return {
        id
        for id, fields in view.fetch_rows(select(EntryRow.id, col(EntryRow.fields)))
        for value in to_list(fields.get(name)) or default_values[ids.get_kind(id)]
        if str(value).casefold() == expected
    }


def _fetch_entries[M: EntrySummary](view: View, model: type[M], *conditions: Any) -> list[M]:
    """Return the matching entries, ordered by id and with their inherited tags."""
    entries = view.fetch_models(model, EntryRow, *conditions)
    entries.sort(key=lambda entry: ids.get_sort_key(entry.id))
    if own_tags := {entry.id: entry.tags for entry in entries if view.kinds[entry.kind].tags_from}:
        relations = {kind.tags_from for kind in view.kinds.values()} - {""}
        links = link_queries.list_link_tuples(view, own_tags, relations=relations)
        is_target = build_in_clause(EntryRow.id, {link.target for link in links})
        target_tags = dict(
            view.fetch_rows(select(EntryRow.id, col(EntryRow.tags)).where(is_target))
        )
        inherit_tags(target_tags | own_tags, links, view.kinds)
    return entries


def inherit_tags(
    tags: Mapping[str, list[str]], links: Iterable[tuple[str, str, str]], kinds: Mapping[str, Kind]
) -> None:
    """Extend each list in `tags`, in place, by the tags of its kind's `tags_from` target."""
    for source, relation, target in links:
        if relation == kinds[ids.get_kind(source)].tags_from:
            tags[source][:] = dict.fromkeys([*tags[source], *tags.get(target, ())])


def list_statuses(view: View, kind: str | None = None) -> list[str]:
    """Return the statuses that the vocabulary declares or an entry uses, for `kind` or for all."""
    kinds = [kind] if kind else None
    declared = [status for name in kinds or view.kinds for status in view.kinds[name].statuses]
    statement = select(EntryRow.status).where(build_in_clause(EntryRow.kind, kinds)).distinct()
    return list(dict.fromkeys([*declared, *filter(None, view.fetch_values(statement))]))


def get_titles(view: View) -> dict[str, str]:
    """Map each entry's id to its title."""
    return dict(view.fetch_rows(select(EntryRow.id, EntryRow.title)))


def get_entry_path(view: View, id: str) -> str:
    """Return the path of the existing entry that is, or contains, `id`."""
    (path,) = view.fetch_values(select(EntryRow.path).where(EntryRow.id == ids.get_entry_id(id)))
    return path


def find_entry_path(view: View, kind: str, prefix: str = "") -> str | None:
    """Return the path of any entry of `kind` whose path starts with `prefix`."""
    has_prefix = func.substr(EntryRow.path, 1, len(prefix)) == prefix
    statement = select(EntryRow.path).where(EntryRow.kind == kind, has_prefix).limit(1)
    return next(iter(view.fetch_values(statement)), None)


def get_entry_states(view: View) -> dict[str, EntryState]:
    """Map each entry's id to its path, standing and status."""
    states = view.fetch_tuples(EntryState, select_columns(EntryRow, EntryState._fields))
    return {state.id: state for state in states}


def get_retired_statuses(view: View) -> dict[str, str]:
    """Map each retired entry's id to its status."""
    statement = select(EntryRow.id, EntryRow.status).where(EntryRow.standing == "retired")
    return dict(view.fetch_rows(statement))


def list_entries_without_status(view: View) -> Sequence[str]:
    """Return the ids of the entries that have no status."""
    return view.fetch_values(select(EntryRow.id).where(EntryRow.status == ""))


def list_rejected_arguments(view: View) -> Sequence[str]:
    """Return the ids of the ARG entries whose status starts with `Rejected`."""
    is_rejected = col(EntryRow.status).ilike("rejected%")
    return view.fetch_values(select(EntryRow.id).where(EntryRow.kind == "ARG", is_rejected))


def get_paper_fields(view: View) -> dict[str, dict[str, Any]]:
    """Map each LIT entry's id to its fields, with the retired entries last."""
    statement = select(EntryRow.id, col(EntryRow.fields)).where(EntryRow.kind == "LIT")
    return dict(
        view.fetch_rows(statement.order_by(col(EntryRow.standing) == "retired", EntryRow.id))
    )


def list_entry_metadata(view: View) -> list[EntryMetadata]:
    """Return the metadata of every entry, ordered by id."""
    columns = [getattr(EntryRow, name) for name in EntryMetadata._fields[:-1]]
    statement: Select[*tuple[Any, ...]] = Select(*columns, col(FileRow.signature)).where(
        EntryRow.path == FileRow.path
    )
    rows = view.fetch_tuples(EntryMetadata, statement)
    return sorted(rows, key=lambda row: ids.get_sort_key(row.id))


def get_entry_texts(view: View, entry_ids: EntryIds) -> dict[str, EntryText]:
    """Map each of `entry_ids` to its unparsed fields, its body and its path."""
    statement = select(
        EntryRow.id, type_coerce(EntryRow.fields, String), EntryRow.body, EntryRow.path
    )
    texts = view.fetch_tuples(EntryText, statement.where(build_in_clause(EntryRow.id, entry_ids)))
    return {text.id: text for text in texts}


def iter_bodies(view: View, paths: Collection[str]) -> Iterator[tuple[str, str, str]]:
    """Yield the id, path and body of each entry in `paths`, without loading them all."""
    statement = select(EntryRow.id, EntryRow.path, EntryRow.body)
    statement = statement.where(build_in_clause(EntryRow.path, paths))
    yield from view.session.connection().execute(statement)


def count_entries(view: View, excluded_ids: Collection[str] = ()) -> dict[str, int]:
    """Map each kind to its number of entries, the most frequent first."""
    statement = select(EntryRow.kind, func.count()).group_by(EntryRow.kind)
    statement = statement.where(~build_in_clause(EntryRow.id, excluded_ids))
    return dict(view.fetch_rows(statement.order_by(func.count().desc(), EntryRow.kind)))


def list_notes_without_claims(view: View) -> list[str]:
    """Return the ids of the notes that are not retired and have no claim rows, in order."""
    statement = select(EntryRow.id).where(
        EntryRow.kind == "NOTE",
        EntryRow.standing != "retired",
        col(EntryRow.id).not_in(select(ClaimRow.entry_id)),
    )
    return sorted(view.fetch_values(statement), key=ids.get_sort_key)


def list_claims(view: View, entry_ids: EntryIds = None) -> list[Claim]:
    """Return the claims of `entry_ids`, ordered by id."""
    claims = view.fetch_models(Claim, ClaimRow, build_in_clause(ClaimRow.entry_id, entry_ids))
    claims += view.fetch_models(Claim, ENTRY_CLAIM.c, build_in_clause(ENTRY_CLAIM.c.id, entry_ids))
    return sorted(claims, key=lambda claim: ids.get_sort_key(claim.id))


def list_claim_cells(view: View) -> list[ClaimCells]:
    """Return every claim, with each entry's rows in the order of its file."""
    statement = select_columns(ClaimRow, ClaimCells._fields).order_by(column("rowid"))
    entries = view.fetch_tuples(ClaimCells, select_columns(ENTRY_CLAIM.c, ClaimCells._fields))
    return entries + view.fetch_tuples(ClaimCells, statement)


def get_claim_strengths(view: View) -> dict[str, str]:
    """Map each claim's id to its strength."""
    entries = view.fetch_rows(select(ENTRY_CLAIM.c.id, ENTRY_CLAIM.c.strength))
    return dict([*view.fetch_rows(select(ClaimRow.id, ClaimRow.strength)), *entries])


def get_claim(view: View, raw_id: str) -> Claim:
    """Return the claim `raw_id`.

    Raises:
        InputError: If `raw_id` is neither a claim row, a CLAIM entry nor an entry with evidence.
    """
    id = id_queries.resolve_id(view, raw_id)
    for claim in list_claims(view, [ids.get_entry_id(id)]):
        if claim.id == id:
            return claim
    raise InputError(
        f"{id} is not a claim: name a row such as NOTE-782.C2, a CLAIM, or an entry with evidence"
    )


def is_resolved_duplicate(view: View, id: str, scheme: str, holder_ids: Collection[str]) -> bool:
    """Return whether the entry `id` may share an identifier in `scheme` with `holder_ids`.

    It may if it is retired or, for a field that luria requires to be unique, if one of them is its
    successor.
    """
    kind = view.kinds[ids.get_kind(id)]
    if view.vocabulary.is_luria_record and kind.get_rule(scheme).unique:
        successors = link_queries.list_links(view, [id], relations=[kind.successor])
        return any(link.target in holder_ids for link in successors)
    return "retired" in view.fetch_values(select(EntryRow.standing).where(EntryRow.id == id))
