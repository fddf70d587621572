"""Evaluating the patterns that `luria.yaml` reports."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import starmap

from claimbook.record.filesystem import layout
from claimbook.record.store import View, entry_queries, link_queries
from claimbook.record.store.entry_queries import EntryState
from claimbook.record.store.link_queries import ReferenceSite
from claimbook.schema import ids
from claimbook.schema.config.vocabulary import CITES, Pattern, format_pattern_directive
from claimbook.schema.entry import EntrySummary, Finding


def find_pattern_matches(view: View, paths: Collection[str] | None = None) -> Iterator[Finding]:
    """Yield a finding for each unacknowledged match of a reported pattern.

    With `paths`, only for the matches of which either entry is in one of those files.
    """
    patterns = view.vocabulary.patterns
    if patterns and paths is not None:
        patterns = _select_patterns(view, paths)
    if not patterns:
        return
    relations = {relation for pattern in patterns for relation in _get_relations(view, pattern)}
    states = view.compute_once(entry_queries.get_entry_states)
    ids_by_status = _group_by_status(states.values())
    sites = _group_by_relation(link_queries.list_typed_references(view, relations))
    for pattern in patterns:
        directive = format_pattern_directive(pattern.name)
        links = list(_iter_matches(view, pattern, sites, ids_by_status))
        if not links:
            continue
        end_ids = {id for _, _, *ends in links for id in ends}
        suppressions = link_queries.get_suppressions(view, {directive: pattern.is_dated}, end_ids)
        matches: dict[tuple[str, str], tuple[int, str]] = {}
        for site, field, holder_id, target_id in links:
            holder, target = states[holder_id], states[target_id]
            first, other = (target, holder) if pattern.is_reversed else (holder, target)
            if not any(entry.covers(other.id, 0) for entry in suppressions.get(first.id, ())):
                link_text = f"{holder.id} ({holder.status}) {field} {target.id} ({target.status})"
                line = site.line if site.entry_id == first.id else 1
                matches.setdefault((first.path, other.path), (line, link_text))
        is_error = pattern.max_matches is not None and len(matches) > pattern.max_matches
        # In a full check, `rests-on-retired` already warns of retired dependencies.
        if is_error or paths is not None or directive not in view.vocabulary.risk_directives:
            for (path, other_path), (line, link_text) in matches.items():
                if paths is not None and path not in paths and other_path not in paths:
                    continue
                yield Finding(
                    rule="pattern-match",
                    severity="error" if is_error else "warning",
                    path=path,
                    line=line,
                    message=f"`{pattern.name}`: {link_text}",
                )


def _get_relations(view: View, pattern: Pattern) -> set[str]:
    """Return the forward names of the fields of `pattern`."""
    return {
        kind.relations[field].converse_of or field
        for kind in view.kinds.values()
        for field in kind.relations.keys() & pattern.fields
    }


def _select_patterns(view: View, paths: Collection[str]) -> tuple[Pattern, ...]:
    """Return the patterns that match a link from or to an entry in `paths`."""
    entry_ids = {layout.classify_path(path, view.vocabulary).subject for path in paths}
    references = link_queries.list_adjacent_references(view, entry_ids)
    references = [site for site in references if site.relation != CITES]
    end_ids = {id for site in references for id in (site.entry_id, site.target)}
    ids_by_status = _group_by_status(entry_queries.list_summaries(view, end_ids))
    sites = _group_by_relation(references)
    return tuple(
        pattern
        for pattern in view.vocabulary.patterns
        if any(_iter_matches(view, pattern, sites, ids_by_status))
    )


def _group_by_status(
    entries: Iterable[EntryState | EntrySummary],
) -> dict[tuple[str, str], list[str]]:
    """Map each kind and status to its ids."""
    groups = defaultdict(list)
    for entry in entries:
        groups[ids.get_kind(entry.id), entry.status].append(entry.id)
    return groups


def _group_by_relation(sites: Iterable[ReferenceSite]) -> dict[str, list[ReferenceSite]]:
    groups = defaultdict(list)
    for site in sites:
        groups[site.relation].append(site)
    return groups


def _iter_matches(
    view: View,
    pattern: Pattern,
    sites: Mapping[str, list[ReferenceSite]],
    ids_by_status: Mapping[tuple[str, str], list[str]],
) -> Iterator[tuple[ReferenceSite, str, str, str]]:
    """Yield the declaration, field, holder and target of each match, whichever entry stores it."""

    def select_ids(kind: str, statuses: Iterable[str]) -> set[str]:
        return set().union(*(ids_by_status.get((kind, status), ()) for status in statuses))

    target_ids = set().union(*starmap(select_ids, pattern.targets.items()))
    for kind, holder_statuses in pattern.holders.items():
        relations, holder_ids = view.kinds[kind].relations, select_ids(kind, holder_statuses)
        for field in (field for field in pattern.fields if field in relations):
            relation = relations[field]
            is_converse, is_symmetric = bool(relation.converse_of), relation.converse == field
            for site in sites.get(relation.converse_of or field, ()):
                holder, target = site.entry_id, site.target
                if site.is_converse != is_converse:
                    holder, target = target, holder
                if target in target_ids and holder in holder_ids:
                    yield site, field, holder, target
                if is_symmetric and site.entry_id in target_ids and site.target in holder_ids:
                    yield site, field, site.target, site.entry_id
