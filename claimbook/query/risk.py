"""Risk propagation from retired, unreadable and failing entries to their dependents."""

from collections.abc import Set
from functools import cached_property

from claimbook.evidence.marks.loader import load_marks
from claimbook.record import graph
from claimbook.record.graph import DependencyGraph, Edge
from claimbook.record.store import View, entry_queries, evidence_queries, file_queries, id_queries
from claimbook.schema import ids
from claimbook.schema.evidence.mark import Mark, Risk

_MAX_PATH_LENGTH = 40
CHALLENGED_LABEL = "source challenged"
UNREADABLE = "unreadable"
_ACKNOWLEDGED_LABEL = "at risk, acknowledged"


class RiskAnalyzer:
    """The dependency graph of a view, combined with the current marks."""

    def __init__(self, view: View) -> None:
        self._view = view
        self.graph = view.compute_once(DependencyGraph)

    @cached_property
    def marks(self) -> dict[str, Mark]:
        """The mark of each claim that has evidence, by claim id."""
        return load_marks(self._view, None)

    @cached_property
    def challenges(self) -> list[Edge]:
        """The weak edges from the dependents of a source to each of its challenged claims.

        A row counts as challenged if a parse error may hide a contradiction.
        """
        challenged_ids = [id for id, mark in self.marks.items() if mark.is_challenged]
        if self.graph.unreadable_paths or self._row_problem_ids or self._evidence_problem_ids:
            tested_ids = (
                id_queries.resolve_alias(self._view, id)
                for id in file_queries.list_receipt_subjects(self._view)
            )
            challenged_ids += sorted(filter(self._describe_parse_error, tested_ids))
        source_ids = (id for id in dict.fromkeys(challenged_ids) if ids.get_kind(id) != "CLAIM")
        return [edge for id in source_ids for edge in self.graph.list_challenges(id)]

    @cached_property
    def _retired_statuses(self) -> dict[str, str]:
        return self._view.compute_once(entry_queries.get_retired_statuses)

    @cached_property
    def _ids_without_status(self) -> set[str]:
        return set(entry_queries.list_entries_without_status(self._view))

    @cached_property
    def _row_problem_ids(self) -> Set[str]:
        return file_queries.get_problem_paths(self._view, "row").keys()

    @cached_property
    def _evidence_problem_ids(self) -> set[str]:
        subjects = file_queries.get_problem_paths(self._view, "binding", "receipt")
        return {id_queries.resolve_alias(self._view, id) for id in subjects}

    @cached_property
    def _unreadable_binding_file_ids(self) -> set[str]:
        return evidence_queries.list_unreadable_binding_files(self._view)

    @cached_property
    def _readable_row_ids(self) -> set[str]:
        """The ids of the parsed rows in notes that also have an unparsable row."""
        return {claim.id for claim in entry_queries.list_claims(self._view, self._row_problem_ids)}

    def _describe_parse_error(self, id: str) -> str:
        """Return which part of `id` cannot be read, as a risk cause, or ""."""
        entry_id = ids.get_entry_id(id)
        is_unparsed_row = (
            id != entry_id
            and entry_id in self._row_problem_ids
            and id not in self._readable_row_ids
        )
        if is_unparsed_row or entry_id in self.graph.unreadable_paths:
            return UNREADABLE
        if entry_id in self._ids_without_status:  # its front matter may not have been recognized
            return "without a status"
        has_unreadable_evidence = (
            id in self._evidence_problem_ids or entry_id in self._unreadable_binding_file_ids
        )
        return (
            f"backed by {UNREADABLE} evidence"
            if has_unreadable_evidence and id in self.marks
            else ""
        )

    def get_risk_cause(self, id: str) -> str:
        """Return why `id` puts its dependents at risk, or "" if it does not.

        A claim row inherits the retired status of its note.
        """
        mark = self.marks.get(id)
        retired_status = self._retired_statuses.get(ids.get_entry_id(id), "")
        causes = [retired_status, self._describe_parse_error(id), mark.risk_cause if mark else ""]
        return " and ".join(filter(None, causes))

    def _is_acknowledged(self, edge: Edge) -> bool:
        """Return whether retirement is the only cause at `edge`, and a directive accepts it."""
        retired_status = self._retired_statuses.get(ids.get_entry_id(edge.support))
        return self.get_risk_cause(edge.support) == retired_status and self.graph.is_acknowledged(
            edge
        )

    def find_risks(self) -> dict[str, Risk]:
        """Map each transitive dependent of a risk cause to its shortest path to such a cause.

        A retired entry is never at risk. A path through a weak edge is used only if there is no
        other, and a path that ends in an acknowledged edge only if there is no weak one either.
        """
        causes = {id: cause for id in self.graph.dependents if (cause := self.get_risk_cause(id))}
        cause_edges = [
            edge
            for id in sorted(causes, key=ids.get_sort_key)
            for edge in self.graph.dependents[id]
        ]
        acknowledged = set(filter(self._is_acknowledged, cause_edges))
        # A traversal stops at a cause, since the edges from its dependents are start edges.
        dependents = {id: edges for id, edges in self.graph.dependents.items() if id not in causes}
        discovery_edges: dict[str, Edge] = {}
        for start_edges in (
            [edge for edge in cause_edges if edge not in acknowledged],
            self.challenges,
            [edge for edge in cause_edges if edge in acknowledged],
        ):
            graph.extend_breadth_first(start_edges, dependents, discovery_edges)
        risks: dict[str, Risk] = {}
        # In discovery order, a support's risk is computed before those of its dependents.
        for id, edge in discovery_edges.items():
            if cause := self.get_risk_cause(edge.support):
                is_acknowledged = edge in acknowledged
                label = _ACKNOWLEDGED_LABEL if is_acknowledged else "at risk"
                risks[id] = Risk(
                    path=[id, *edge.via, edge.support],
                    cause=cause,
                    label=CHALLENGED_LABEL if edge.is_weak else label,
                    acknowledged=is_acknowledged,
                )
            else:
                support_risk = risks[edge.support]
                path = [id, *support_risk.path]
                if len(path) > _MAX_PATH_LENGTH:
                    path = [*path[: _MAX_PATH_LENGTH - 2], "…", path[-1]]
                risks[id] = support_risk.model_copy(update={"path": path})
        return {id: risk for id, risk in risks.items() if id not in self._retired_statuses}
