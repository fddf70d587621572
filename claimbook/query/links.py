"""The typed links of an entry or a claim row, from both ends."""

from typing import Literal

from claimbook.evidence.marks.loader import load_verdicts
from claimbook.record.store import View, entry_queries, file_queries, id_queries, link_queries
from claimbook.schema import ids
from claimbook.schema.config.vocabulary import CITES
from claimbook.schema.entry import Link
from claimbook.schema.errors import InputError, parse_choice
from claimbook.schema.evidence.verdict import Verdict
from claimbook.schema.results import LinkedItem

type _Direction = Literal["out", "in"]

_DIRECTIONS: tuple[_Direction, ...] = ("out", "in")


def list_linked_items(
    view: View, raw_id: str, raw_direction: str | None, raw_relation: str | None
) -> list[LinkedItem]:
    """Return the links of `raw_id`: typed before cited, then outgoing before incoming.

    Raises:
        InputError: If `raw_id`, `raw_direction` or `raw_relation` is unknown.
    """
    id = id_queries.resolve_id(view, raw_id)
    requested = parse_choice("direction", raw_direction, _DIRECTIONS) if raw_direction else None
    relations = [_parse_relation(view, raw_relation)] if raw_relation else None
    links = [
        (direction, link.target if direction == "out" else link.source, link)
        for direction in _DIRECTIONS
        if requested in (None, direction)
        for link in _list_directed_links(view, id, direction, relations)
    ]
    entry_ids = {ids.get_entry_id(other_id) for _, other_id, _ in links}
    entries = {entry.id: entry for entry in entry_queries.list_summaries(view, entry_ids)}
    claim_texts = {claim.id: claim.text for claim in entry_queries.list_claims(view, entry_ids)}
    titles = claim_texts | {entry.id: entry.title for entry in entries.values()}
    verdicts = dict.fromkeys(claim_texts, Verdict.NO_EVIDENCE) | load_verdicts(view, entry_ids)
    unreadable_ids = file_queries.get_problem_paths(view, "entry")

    def get_status(other_id: str) -> str:
        if other_id in titles:
            return entries[ids.get_entry_id(other_id)].status
        if ids.get_entry_id(other_id) in unreadable_ids:
            return "unreadable"
        if other_id.startswith(tuple(f"{journal}/" for journal in view.vocabulary.journals)):
            return "journal"
        return "remote" if ids.is_remote(other_id, view.vocabulary.remotes) else "missing"

    items = [
        LinkedItem(
            **vars(link),
            direction=direction,
            id=other_id,
            title=titles.get(other_id, ""),
            status=get_status(other_id),
            verdict=verdicts.get(other_id),
        )
        for direction, other_id, link in links
    ]
    return sorted(items, key=lambda item: item.relation == CITES)


def _list_directed_links(
    view: View, id: str, direction: _Direction, relations: list[str] | None
) -> list[Link]:
    """Return the links of the existing `id`. Those to an entry include those to its rows."""
    if direction == "out":
        return link_queries.list_links(view, [id], relations=relations)
    entry_id = ids.get_entry_id(id)
    links = link_queries.list_links(view, [entry_id], incoming=True, relations=relations)
    if relations in (None, [CITES]):
        links += link_queries.list_journal_links(view, id)
    return [link for link in links if id in (entry_id, link.target)]


def _parse_relation(view: View, raw_relation: str) -> str:
    declared = [item for kind in view.kinds.values() for item in kind.relations.items()]
    stored_names = {CITES, *(name for name, relation in declared if not relation.converse_of)}
    requested = raw_relation.replace("-", "_")
    forward_names = {
        relation.converse_of for name, relation in declared if name == requested.casefold()
    }
    if forward_names and "" not in forward_names:
        raise InputError(
            f"relation {raw_relation!r} is a converse: "
            f"give {' or '.join(sorted(forward_names))}, with the opposite direction"
        )
    return parse_choice("relation", requested, sorted(stored_names))
