"""The dependency graph. Traversals are iterative, so a long chain cannot overflow the stack."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Literal, NamedTuple

lazy import rustworkx

from claimbook.record.store import View, entry_queries, file_queries, link_queries
from claimbook.record.store.link_queries import ReferenceSite, Suppression
from claimbook.schema import ids

ARGUED_BY = "argued_by"


class Edge(NamedTuple):
    dependent: str
    relation: str
    support: str
    declaring_id: str = ""  # the entry whose file declares the edge, at `line`
    line: int = 0
    via: tuple[str, ...] = ()  # for a weak edge: the intermediate ids, from the dependent
    is_weak: bool = False


class Visit(NamedTuple):
    edge: Edge
    id: str
    parent: str
    depth: int
    is_weak: bool
    repeat: Literal["", "shown above", "cycle"]


class DependencyGraph:
    """Dependency edges, indexed by dependent in `supports` and by support in `dependents`.

    They include the edges that an unparsable entry appears to declare.
    """

    def __init__(self, view: View) -> None:
        self._view, reliance = view, view.vocabulary.reliance
        self.unreadable_paths = file_queries.get_problem_paths(view, "entry")  # by id
        self.recovered_references: list[ReferenceSite] = []
        self._former_ids: dict[str, str] = {}  # of the unparsable entries
        for site in link_queries.list_recovered_references(view) if self.unreadable_paths else ():
            if site.relation == "formerly":
                self._former_ids[site.target] = site.entry_id
            else:
                self.recovered_references.append(site)
        self.supports: dict[str, list[Edge]] = defaultdict(list)
        self.dependents: dict[str, list[Edge]] = defaultdict(list)
        rejected = set(entry_queries.list_rejected_arguments(view))
        for edge in self._load_edges(*reliance, "concludes"):
            if edge.relation not in reliance:
                argument, claim = edge.dependent, edge.support
                is_claim = ids.has_kind(claim, ["CLAIM"]) and ids.get_kind(argument) == "ARG"
                if argument in rejected or not is_claim:
                    continue
                edge = edge._replace(dependent=claim, relation=ARGUED_BY, support=argument)
            self.supports[edge.dependent].append(edge)
            self.dependents[edge.support].append(edge)

    def _load_edges(self, *relations: str) -> Iterable[Edge]:
        """Return the edges of `relations`. A link declared by both entries yields one edge."""
        edges: dict[tuple[str, str, str], Edge] = {}
        references = link_queries.list_typed_references(self._view, relations)
        references += [site for site in self.recovered_references if site.relation in relations]
        for declaring_id, line, _, name, converse, target in references:
            if current_id := self._former_ids.get(ids.get_entry_id(target)):
                target = ids.replace_entry_id(target, current_id)
            key = (target, name, declaring_id) if converse else (declaring_id, name, target)
            if key not in edges:
                edges[key] = Edge(*key, declaring_id, line)
        return edges.values()

    @cached_property
    def _acknowledgements(self) -> dict[str, list[Suppression]]:
        view = self._view
        retired_ids = view.compute_once(entry_queries.get_retired_statuses)
        entry_ids = {
            id
            for support, edges in self.dependents.items()
            if ids.get_entry_id(support) in retired_ids
            for edge in edges
            for id in (edge.declaring_id, edge.dependent)
        }
        return link_queries.get_suppressions(view, view.vocabulary.risk_directives, entry_ids)

    def is_acknowledged(self, edge: Edge) -> bool:
        """Return whether a directive accepts that the support of `edge` is retired."""
        # Only a file-scoped directive covers line 0.
        return any(
            suppression.covers(edge.support, line)
            for id, line in ((edge.declaring_id, edge.line), (edge.dependent, 0))
            for suppression in self._acknowledgements.get(id, ())
        )

    @cached_property
    def _literature_index(self) -> tuple[dict[str, list[str]], dict[str, list[Edge]]]:
        """The paper ids of each note, and the incoming `source` edges of each paper."""
        papers, source_edges = defaultdict(list), defaultdict(list)
        for edge in self._load_edges("paper", "source"):
            if edge.relation == "paper":
                papers[edge.dependent].append(edge.support)
            else:
                source_edges[edge.support].append(edge)
        return papers, source_edges

    def list_challenges(self, id: str) -> list[Edge]:
        """Return weak edges to `id` from the dependents of its note and of its paper."""
        papers, source_edges = self._literature_index
        note = ids.get_entry_id(id)
        via_note = (note,) if note != id else ()
        paths: list[tuple[Edge, tuple[str, ...]]] = [
            (edge, ()) for edge in source_edges.get(id, ())
        ]
        if via_note:
            paths += [(edge, via_note) for edge in self.dependents.get(note, ())]
        for paper in papers.get(note, ()):
            edges = [*source_edges.get(paper, ()), *self.dependents.get(paper, ())]
            paths += [(edge, (paper, *via_note)) for edge in edges]
        return [edge._replace(support=id, via=via, is_weak=True) for edge, via in paths]


def walk_depth_first(
    root: str, get_neighbors: Callable[[str], Iterable[tuple[Edge, str]]]
) -> Iterator[Visit]:
    """Yield a visit per edge in preorder. A node reached again is yielded but not expanded."""
    visited, ancestors = {root}, {root}
    stack = [(root, False, iter(get_neighbors(root)))]
    while stack:
        parent, is_weak, neighbors = stack[-1]
        for edge, id in neighbors:
            repeat: Literal["", "shown above", "cycle"] = (
                "cycle" if id in ancestors else "shown above" if id in visited else ""
            )
            yield Visit(edge, id, parent, len(stack), is_weak or edge.is_weak, repeat)
            if not repeat:
                visited.add(id)
                ancestors.add(id)
                stack.append((id, is_weak or edge.is_weak, iter(get_neighbors(id))))
                break
        else:
            ancestors.discard(stack.pop()[0])


def extend_breadth_first(
    start_edges: Iterable[Edge],
    dependents: Mapping[str, list[Edge]],
    nearest_edges: dict[str, Edge],
) -> None:
    """Add each transitive dependent to `nearest_edges`, with its shortest path's first edge."""
    queue = deque(start_edges)
    while queue:
        edge = queue.popleft()
        if edge.dependent not in nearest_edges:
            nearest_edges[edge.dependent] = edge
            queue.extend(dependents.get(edge.dependent, ()))


def find_cycles(edges: list[Edge]) -> Iterator[list[Edge]]:
    """Yield one cycle per cyclic strongly connected component, starting at its first edge."""
    components = _label_components(edges)
    internal_edges = defaultdict(list)
    first_edges: dict[int, Edge] = {}
    for edge in edges:
        if components[edge.dependent] == components[edge.support]:
            internal_edges[edge.support].append(edge)
            first_edges.setdefault(components[edge.support], edge)
    for first_edge in first_edges.values():
        nearest_edges: dict[str, Edge] = {}
        extend_breadth_first(internal_edges[first_edge.dependent], internal_edges, nearest_edges)
        cycle = [first_edge]
        while cycle[-1].support != first_edge.dependent:
            cycle.append(nearest_edges[cycle[-1].support])
        yield cycle


def _label_components(edges: list[Edge]) -> dict[str, int]:
    """Map each endpoint of `edges` to the index of its strongly connected component."""
    if not edges:  # avoids importing rustworkx
        return {}
    node_ids = list({id for edge in edges for id in (edge.dependent, edge.support)})
    indices = {id: index for index, id in enumerate(node_ids)}
    graph: rustworkx.PyDiGraph[None, None] = rustworkx.PyDiGraph()
    graph.extend_from_edge_list(
        [(indices[edge.dependent], indices[edge.support]) for edge in edges]
    )
    components = rustworkx.strongly_connected_components(graph)
    return {node_ids[index]: label for label, members in enumerate(components) for index in members}
