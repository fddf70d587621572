"""The dependency trees of `why` and `impact`."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable

from claimbook.query.risk import CHALLENGED_LABEL, UNREADABLE, RiskAnalyzer
from claimbook.record import graph
from claimbook.record.graph import Edge
from claimbook.record.store import View, entry_queries, id_queries
from claimbook.schema import ids
from claimbook.schema.evidence.verdict import Verdict
from claimbook.schema.results import DependencyTree, TreeNode

# Maps an id to its children, each as (edge, child id).
type _ChildIterator = Callable[[str], Iterable[tuple[Edge, str]]]


def build_support_tree(view: View, raw_id: str) -> DependencyTree:
    """Return the transitive dependencies of `raw_id`, including challenged sources.

    Raises:
        InputError: If `raw_id` is malformed or unknown.
    """
    root_id, analyzer = id_queries.resolve_id(view, raw_id), RiskAnalyzer(view)
    weak_edges: dict[str, list[Edge]] = defaultdict(list)
    for edge in analyzer.challenges:
        weak_edges[edge.dependent].append(edge)

    def iter_supports(id: str) -> Iterable[tuple[Edge, str]]:
        edges = [*analyzer.graph.supports.get(id, ()), *weak_edges.get(id, ())]
        return ((edge, edge.support) for edge in edges)

    return _build_tree(view, analyzer, root_id, iter_supports, is_reversed=False)


def build_impact_tree(view: View, raw_id: str) -> DependencyTree:
    """Return the transitive dependents of `raw_id`. A note's include those of its rows.

    Raises:
        InputError: If `raw_id` is malformed or unknown.
    """
    root_id, analyzer = id_queries.resolve_id(view, raw_id), RiskAnalyzer(view)
    dependents = analyzer.graph.dependents
    row_ids = [id for id in dependents if ids.get_entry_id(id) == root_id != id]
    root_edges = [edge for id in (root_id, *row_ids) for edge in dependents.get(id, ())]
    root_edges += analyzer.graph.list_challenges(root_id)

    def iter_dependents(id: str) -> Iterable[tuple[Edge, str]]:
        edges = root_edges if id == root_id else dependents.get(id, ())
        return ((edge, edge.dependent) for edge in edges)

    return _build_tree(view, analyzer, root_id, iter_dependents, is_reversed=True)


def _build_tree(
    view: View,
    analyzer: RiskAnalyzer,
    root_id: str,
    iter_children: _ChildIterator,
    *,
    is_reversed: bool,
) -> DependencyTree:
    """`is_reversed` means that edges are traversed from support to dependent."""
    visits = list(graph.walk_depth_first(root_id, iter_children))
    nodes_by_id = _load_nodes(view, analyzer, {root_id, *(visit.id for visit in visits)})
    nodes = [
        nodes_by_id[visit.id].model_copy(
            update={
                "depth": visit.depth,
                "parent": visit.parent,
                "relation": visit.edge.relation,
                "via": _list_intermediate_ids(visit, is_reversed=is_reversed),
                "label": CHALLENGED_LABEL if visit.is_weak else "",
                "repeat": visit.repeat,
            }
        )
        for visit in visits
    ]
    return DependencyTree(nodes_by_id[root_id], nodes)


def _load_nodes(
    view: View, analyzer: RiskAnalyzer, node_ids: Collection[str]
) -> dict[str, TreeNode]:
    """Return a node for each id, without the fields that describe its position in a tree."""
    entry_ids = {ids.get_entry_id(id) for id in node_ids}
    entries = {entry.id: entry for entry in entry_queries.list_summaries(view, entry_ids)}
    claim_texts = {claim.id: claim.text for claim in entry_queries.list_claims(view, entry_ids)}
    remotes = view.vocabulary.remotes
    nodes = {}
    for id in node_ids:
        entry, mark = entries.get(ids.get_entry_id(id)), analyzer.marks.get(id)
        if entry is None or (id != entry.id and id not in claim_texts):
            trouble = analyzer.get_risk_cause(id)
            status = "remote" if ids.is_remote(id, remotes) else "missing"
            is_unreadable = trouble.endswith(UNREADABLE)
            nodes[id] = TreeNode(
                id=id,
                title="",
                status=UNREADABLE if is_unreadable else status,
                trouble=trouble if is_unreadable else "",
            )
        else:
            default_verdict = Verdict.NO_EVIDENCE if id in claim_texts else None
            nodes[id] = TreeNode(
                id=id,
                title=entry.title if id == entry.id else claim_texts[id],
                status=entry.status,
                verdict=mark.verdict if mark else default_verdict,
                trouble=analyzer.get_risk_cause(id),
            )
    return nodes


def _list_intermediate_ids(visit: graph.Visit, *, is_reversed: bool) -> list[str]:
    """Return the ids on the path from the visit's parent to its node, excluding both."""
    edge = visit.edge
    if not is_reversed:
        return list(edge.via)
    support_ids = [] if edge.support == visit.parent else [edge.support]
    return [*support_ids, *reversed(edge.via)]
