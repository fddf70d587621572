"""Record-wide validation. Findings within a single entry are computed when it is indexed."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property, lru_cache, partial
from typing import Literal

from claimbook.record import graph, pattern_matching
from claimbook.record.binding_validation import validate_bindings
from claimbook.record.formats.quotes import QuoteError, QuoteLocator
from claimbook.record.graph import ARGUED_BY, DependencyGraph, Edge
from claimbook.record.store import View, entry_queries, file_queries, id_queries, link_queries
from claimbook.record.store.entry_queries import EntryState
from claimbook.schema import ids
from claimbook.schema.config.vocabulary import CITES
from claimbook.schema.entry import Finding

RULES = {
    "unreadable-entry": "an entry's file cannot be read",
    "unreadable-link": "a link to or from an unreadable entry cannot be confirmed",
    "duplicate-id": "two files have, or had, one id or alias",
    "wrong-number": "`number` is not that of the file's name",
    "duplicate-paper": "two entries share an arXiv id, a DOI or a unique field",
    "missing-field": "a required field is absent",
    "unknown-status": "a status is not one of its kind's",
    "bad-value": "a field has a value that the settings forbid",
    "malformed-row": "a row of a Claims table cannot be read",
    "unread-claims": "a note has claims that are not in its Claims table",
    "conflict-marker": "an entry has the marker of an unresolved merge conflict",
    "dangling-reference": "an id names nothing",
    "wrong-kind": "a relation names a kind that it may not",
    "reliance-cycle": "entries rest on each other",
    "rests-on-retired": "an entry in force rests on a retired one",
    "uncited-link": "the body does not cite the target of a relation that requires it",
    "pattern-match": "a link matches a pattern that luria.yaml reports",
    "bad-binding": "a binding cannot be read, or lacks its script",
    "binding-without-claim": "a binding is for a claim that does not exist",
    "bad-quote": "a reported number's quote is missing, ambiguous or of another value",
    "bad-receipt": "a receipt or an accepted rewording cannot be read, or a receipt was edited",
    "unsupported-setting": "a setting is not understood, or is not applied",
}

_MAX_CYCLE_IDS = 12

Severity = Literal["error", "warning"]


def check_record(view: View) -> list[Finding]:
    """Return the unique findings, sorted by severity (errors first), rule, path and line."""
    rule_order = list(RULES)
    return sorted(
        dict.fromkeys(_Checker(view).iter_findings()),
        key=lambda finding: (
            finding.severity,
            rule_order.index(finding.rule),
            finding.path,
            finding.line or 0,
            finding.message,
        ),
    )


def check_files(view: View, paths: Collection[str]) -> list[Finding]:
    """Return the findings within the files `paths`, and the pattern matches that involve them."""
    return [
        *file_queries.list_file_findings(view, paths),
        *pattern_matching.find_pattern_matches(view, paths),
    ]


class _Checker:
    def __init__(self, view: View) -> None:
        self._view = view
        self._remotes = view.vocabulary.remotes
        self._graph = view.compute_once(DependencyGraph)

    def iter_findings(self) -> Iterator[Finding]:
        """Yield the findings of every rule, possibly with duplicates."""
        yield from file_queries.list_file_findings(self._view)
        for setting in self._view.vocabulary.unapplied_settings:
            yield Finding(rule="unsupported-setting", severity="warning", **setting._asdict())
        yield from self._check_duplicates()
        yield from self._check_dangling_references()
        yield from self._check_target_kinds()
        edges = [edge for edges in self._graph.supports.values() for edge in edges]
        yield from self._check_cycles(edges)
        yield from self._check_retired_dependencies(edges)
        yield from self._check_unreadable_links(edges)
        yield from pattern_matching.find_pattern_matches(self._view)
        yield from self._check_bindings()

    @cached_property
    def _states(self) -> dict[str, EntryState]:
        return self._view.compute_once(entry_queries.get_entry_states)

    def _create_finding(
        self, id: str, line: int, rule: str, message: str, severity: Severity = "error"
    ) -> Finding:
        path = self._graph.unreadable_paths.get(id) or self._states[id].path
        return Finding(rule=rule, severity=severity, path=path, line=line, message=message)

    def _check_duplicates(self) -> Iterator[Finding]:
        holders, groups = defaultdict(set), defaultdict(list)
        duplicates = id_queries.list_duplicate_identifiers(self._view)
        for scheme, value, id, line in sorted(duplicates, key=lambda row: ids.get_sort_key(row[2])):
            holders[scheme, value].add(id)
            # A name must be unique in the record, and any other identifier within its kind.
            kind = None if scheme in ("formerly", "alias") else ids.get_kind(id)
            groups[scheme, value, kind].append((id, line))
        for (scheme, value, kind), members in groups.items():
            if len(members) == 1 or (not kind and value in self._states):
                continue
            if kind:
                is_resolved = partial(entry_queries.is_resolved_duplicate, self._view)
                holder_ids = holders[scheme, value]
                members = [item for item in members if not is_resolved(item[0], scheme, holder_ids)]
            rule = "duplicate-paper" if kind else "duplicate-id"
            for id, line in members[1:]:
                message = f"{members[0][0]} also has `{scheme}: {value}`"
                yield self._create_finding(id, line, rule, message)

    def _check_dangling_references(self) -> Iterator[Finding]:
        cited = set()
        references = link_queries.list_unresolved_references(self._view)
        suppressions = link_queries.get_suppressions(
            self._view, {"unresolved-ok": False}, {site.entry_id for site in references}
        )
        for id, line, field, relation_name, _, target in references:
            relation = self._view.kinds[ids.get_kind(id)].relations.get(field)
            if relation and relation.has_terms:
                if not relation.is_open:
                    kind, _, term = target.partition(":")
                    message = f"`{field}`: no {kind} has the term {term!r}"
                    yield self._create_finding(id, line, "dangling-reference", message)
            elif ids.is_remote(target, self._remotes) or any(
                suppression.covers(target, line) for suppression in suppressions.get(id, ())
            ):
                continue
            elif relation_name != CITES:
                cause = "does not exist" if ids.normalize_id(target) else "is not an id"
                yield self._create_finding(
                    id, line, "dangling-reference", f"`{field}`: {target} {cause}"
                )
            elif (id, target) not in cited:
                # A warning, because prose may cite a remote id without its prefix.
                cited.add((id, target))
                message = f"{target} is cited but does not exist"
                yield self._create_finding(id, line, "dangling-reference", message, "warning")

    def _check_target_kinds(self) -> Iterator[Finding]:
        kinds = self._view.kinds
        for id, line, field, _, _, target in link_queries.list_wrong_kind_candidates(self._view):
            allowed = kinds[ids.get_kind(id)].relations[field].targets
            if ids.has_kind(target, allowed):
                continue
            if ids.get_entry_id(target) in self._states or ids.is_remote(target, self._remotes):
                message = f"`{field}` must reference a {' or '.join(allowed)}, got {target}"
                yield self._create_finding(id, line, "wrong-kind", message)

    def _check_cycles(self, edges: list[Edge]) -> Iterator[Finding]:
        """Yield the cycles. One through an ARG is only a warning, as other support may exist."""
        direct_edges = [edge for edge in edges if edge.relation != ARGUED_BY]
        argument_edges = [edge for edge in edges if edge.relation == ARGUED_BY]
        all_cycles = graph.find_cycles(argument_edges + direct_edges)
        argument_cycles = [cycle for cycle in all_cycles if cycle[0].relation == ARGUED_BY]
        for cycle in (*graph.find_cycles(direct_edges), *argument_cycles):
            first_edge = cycle[0]
            names = [edge.dependent for edge in cycle[:_MAX_CYCLE_IDS]]
            if len(cycle) > _MAX_CYCLE_IDS:
                names.append("…")
            cycle_text = " → ".join([*names, first_edge.dependent])
            message = f"{first_edge.dependent} rests on itself: {cycle_text}"
            severity: Severity = "warning" if first_edge.relation == ARGUED_BY else "error"
            yield self._create_finding(
                first_edge.declaring_id, first_edge.line, "reliance-cycle", message, severity
            )

    def _check_retired_dependencies(self, edges: list[Edge]) -> Iterator[Finding]:
        for edge in edges:
            dependent, relation, support, declaring_id, line, *_ = edge
            state = self._states.get(ids.get_entry_id(support))
            if not state or state.standing != "retired":
                continue
            if dependent not in self._states or self._states[dependent].standing != "in-force":
                continue
            if not self._graph.is_acknowledged(edge):
                message = f"{dependent} rests on {support} (`{relation}`), which is {state.status}"
                yield self._create_finding(
                    declaring_id, line, "rests-on-retired", message, "warning"
                )

    def _check_unreadable_links(self, edges: list[Edge]) -> Iterator[Finding]:
        unreadable_ids = self._graph.unreadable_paths
        for id, line, field, _, _, target in self._graph.recovered_references:
            message = f"{id} is unreadable, and appears to have `{field}: {target}`"
            yield self._create_finding(id, line, "unreadable-link", message, "warning")
        for dependent, relation, support, declaring_id, line, *_ in edges if unreadable_ids else ():
            if ids.get_entry_id(support) in unreadable_ids and declaring_id not in unreadable_ids:
                message = f"{dependent} rests on {support} (`{relation}`), which is unreadable"
                yield self._create_finding(
                    declaring_id, line, "unreadable-link", message, "warning"
                )

    def _check_bindings(self) -> Iterator[Finding]:
        bindings, errors = validate_bindings(self._view)
        for error in errors:
            if not error.is_parse_error:  # an unparsable entry or row has its own finding
                yield Finding(rule=error.rule, **vars(error.problem))
        get_locator = lru_cache(1)(self._create_quote_locator)
        located = ((id, *piece) for id, pieces in bindings.items() for piece in pieces)
        for id, path, line, binding in located:
            for name, reported in binding.reported.items():
                try:
                    if reported.quote.strip():
                        get_locator(ids.get_entry_id(id)).find_number(reported)
                except QuoteError as error:
                    message = f"{id}: the quote of {name}, “{reported.quote}”, {error}"
                    yield Finding(rule="bad-quote", path=path, line=line, message=message)

    def _create_quote_locator(self, id: str) -> QuoteLocator:
        return QuoteLocator(entry_queries.get_entry_texts(self._view, [id])[id].body)
