"""The record-wide data that pages read. Entries with `publish: false` are filtered out here."""

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from claimbook.query.risk import RiskAnalyzer
from claimbook.record.filesystem import layout
from claimbook.record.filesystem.file_io import MAX_BYTES
from claimbook.record.formats.markdown import COMMENT
from claimbook.record.store import (
    View,
    entry_queries,
    evidence_queries,
    file_queries,
    id_queries,
    link_queries,
)
from claimbook.record.store.entry_queries import ClaimCells, EntryMetadata
from claimbook.record.store.link_queries import LinkTuple
from claimbook.record.store.view import MAX_INDEXED_VALUES, EntryIds
from claimbook.schema import ids
from claimbook.schema.config.vocabulary import CITES
from claimbook.schema.evidence.binding import Binding
from claimbook.schema.evidence.mark import Mark
from claimbook.schema.evidence.verdict import Verdict

_PRIVATE_FIELD = re.compile(rb"(?i)\b(publish\b(?!\W*(true|yes)\b)|published\W*(false|no|off)\b)")
_UNPUBLISHED_CAUSE = "in doubt"


class Card(NamedTuple):
    """The summary of an entry or a claim that a reference shows. Templates read its fields."""

    id: str
    kind: str
    title: str
    status: str
    byline: str  # a paper's first author and year
    verdict: Verdict | None  # None unless it is a claim with evidence
    warning: str  # why a citation of it is flagged
    successors: tuple[str, ...]
    date: str  # YYYY-MM-DD, or empty


class RiskSummary(NamedTuple):
    """Why an entry is at risk. Templates read its fields."""

    label: str
    path: list[str]  # from the direct dependency to the cause; "" for an unpublished entry
    cause: str


class Dependency(NamedTuple):
    """An entry or claim that an entry rests on, or only names as its source."""

    id: str
    is_source: bool


class SiteData:
    """A snapshot of the published entries with their claims, links, marks and risks."""

    def __init__(self, view: View) -> None:
        self.kinds = view.kinds
        self._former_ids = id_queries.get_former_ids(view)
        self._cards: dict[str, Card | None] = {}
        self._load_entries(view)
        self._load_unreadable_entries(view)
        self._load_shared_links(view)
        self._load_evidence(view)

    def _load_entries(self, view: View) -> None:
        self._entries: dict[str, EntryMetadata] = {}
        self.unpublished_ids: set[str] = set()
        for entry in entry_queries.list_entry_metadata(view):
            if entry.is_public:
                self._entries[entry.id] = entry
            else:
                self.unpublished_ids.add(entry.id)
        # The file signature of each published entry, ordered by id.
        self.signatures = {id: entry.signature for id, entry in self._entries.items()}
        self.tags = {id: entry.tags for id, entry in self._entries.items()}
        self._sort_indexes = {id: index for index, id in enumerate(self._entries)}
        # By entry id, then by claim id.
        self.claims: dict[str, dict[str, ClaimCells]] = defaultdict(dict)
        for claim in entry_queries.list_claim_cells(view):
            text = COMMENT.sub("", claim.text)
            visible_claim = claim if text == claim.text else claim._replace(text=text)
            self.claims[claim.entry_id][claim.id] = visible_claim

    def _load_unreadable_entries(self, view: View) -> None:
        self.unpublished_paths: set[str] = set()  # of the entry files that are not indexed
        for problem in file_queries.list_problems(view, roles=["entry"]):
            if _may_be_unpublished(view.root / problem.path):
                self.unpublished_paths.add(problem.path)
                id = layout.classify_path(problem.path, view.vocabulary).subject
                if id not in self._entries:
                    self.unpublished_ids.add(id)
        self.unpublished_ids.update(
            [former_id for former_id, id in self._former_ids.items() if id in self.unpublished_ids]
        )

    def _load_shared_links(self, view: View) -> None:
        """Load the links that other pages than those of their two ends can show."""
        self._referrers: dict[str, list[str]] = defaultdict(list)
        # Target ids by source id, then by relation.
        self.relations: dict[str, dict[str, list[str]]] = {}
        names = {name for kind in self.kinds.values() for name in (kind.successor, kind.tags_from)}
        links = self._add_relations(
            link_queries.list_link_tuples(view, relations={"source", *names})
        )
        entry_queries.inherit_tags(self.tags, links, self.kinds)

    def load_page_links(self, view: View, entry_ids: EntryIds = None) -> None:
        """Complete `relations` and the referrers of `entry_ids`, before their pages render."""
        if entry_ids is not None and len(entry_ids) > MAX_INDEXED_VALUES:
            entry_ids = None
        links = self._add_relations(link_queries.list_link_tuples(view, entry_ids))
        referenced_ids = None
        if entry_ids is not None:
            incoming = link_queries.list_links(view, entry_ids, incoming=True)
            links = [LinkTuple(**vars(link)) for link in incoming if link.relation != CITES]
            former_ids = (former for former, id in self._former_ids.items() if id in entry_ids)
            referenced_ids = [*entry_ids, *former_ids]
        for source, _, target in links:
            self._referrers[ids.get_entry_id(target)].append(source)
        for id, referrer_ids in link_queries.get_referrers(view, referenced_ids).items():
            self._referrers[self._former_ids.get(id, id)] += referrer_ids

    def _add_relations(self, links: list[LinkTuple]) -> list[LinkTuple]:
        """Replace the relations of the sources of `links`, and return the published links."""
        published_links = [
            link
            for link in links
            if link.source in self._entries and not self.is_unpublished(link.target)
        ]
        relations: dict[str, dict[str, list[str]]] = defaultdict(dict)
        for source, relation, target in published_links:
            relations[source].setdefault(relation, []).append(target)
        self.relations |= relations
        return published_links

    def _load_evidence(self, view: View) -> None:
        analyzer = view.compute_once(RiskAnalyzer)
        self.marks: dict[str, Mark] = analyzer.marks
        bindings, _ = evidence_queries.get_bindings(view)
        self.binding_json = {
            id: tuple(piece.definition for piece in pieces) for id, pieces in bindings.items()
        }
        self.dependencies: dict[str, list[Dependency]] = defaultdict(list)
        self._dependents: dict[str, list[str]] = defaultdict(list)
        for id, edges in analyzer.graph.supports.items():
            for edge in edges:
                if id in self._entries and not self.is_unpublished(edge.support):
                    self.dependencies[id].append(Dependency(edge.support, is_source=False))
                    self._dependents[ids.get_entry_id(edge.support)].append(id)
        for id, relations in self.relations.items():
            for source in relations.get("source", ()):
                self.dependencies[id].append(Dependency(source, is_source=True))
        self.risks = {
            id: RiskSummary(
                risk.label,
                list(map(self._redact_id, risk.path[1:])),
                _UNPUBLISHED_CAUSE if self.is_unpublished(risk.path[-1]) else risk.cause,
            )
            for id, risk in analyzer.find_risks().items()
            if id in self._entries
        }

    def is_unpublished(self, id: str) -> bool:
        """Return whether `id` is a current or former id of an unpublished entry or its row."""
        return ids.get_entry_id(id) in self.unpublished_ids

    def _redact_id(self, id: str) -> str:
        return "" if self.is_unpublished(id) else id

    def parse_bindings(self, claim_id: str) -> list[Binding]:
        """Return the binding of each piece of evidence for `claim_id`."""
        return list(map(Binding.model_validate_json, self.binding_json.get(claim_id, ())))

    def list_referrers(self, entry_id: str) -> list[str]:
        """Return the published entries that cite `entry_id` without resting on it, by id."""
        referrer_ids = set(self._referrers.get(entry_id, ()))
        referrer_ids.difference_update([entry_id], self._dependents.get(entry_id, ()))
        return sorted(referrer_ids & self._sort_indexes.keys(), key=self._sort_indexes.__getitem__)

    def list_dependents(self, entry_id: str) -> list[str]:
        """Return the published entries that rest directly on `entry_id`, by id."""
        return sorted(set(self._dependents.get(entry_id, ())), key=self._sort_indexes.__getitem__)

    def describe_evidence(self, entry_id: str) -> list[tuple[str, tuple[str, ...] | None]]:
        """Return the mark and the bindings, as JSON, of each claim of `entry_id` with evidence."""
        return [
            (self.marks[claim_id].model_dump_json(), self.binding_json.get(claim_id))
            for claim_id in self.claims.get(entry_id, ())
            if claim_id in self.marks
        ]

    def get_verdict(self, claim_id: str) -> Verdict:
        """Return the verdict of `claim_id`, which is `NO_EVIDENCE` if it has no mark."""
        return mark.verdict if (mark := self.marks.get(claim_id)) else Verdict.NO_EVIDENCE

    def get_card(self, id: str) -> Card | None:
        """Return the card of a current or former id; None if unpublished, missing or external."""
        if id not in self._cards:
            entry_id = ids.get_entry_id(id)
            current_id = ids.replace_entry_id(id, self._former_ids.get(entry_id, entry_id))
            self._cards[id] = self._build_card(current_id)
        return self._cards[id]

    def _build_card(self, id: str) -> Card | None:
        entry_id = ids.get_entry_id(id)
        entry, claims = self._entries.get(entry_id), self.claims.get(entry_id, {})
        if entry is None or (id != entry_id and id not in claims):
            return None
        warnings = [entry.status] if entry.standing == "retired" else []
        for claim_id in claims if id == entry_id else [id]:
            if (mark := self.marks.get(claim_id)) and mark.is_challenged:
                prefix = "" if claim_id == id else f"{ids.get_row_label(claim_id)} "
                warnings.append(prefix + mark.risk_cause)
        verdict = self.get_verdict(id)
        successor_relation = self.kinds[entry.kind].successor
        return Card(
            id,
            entry.kind,
            entry.title if id == entry_id else claims[id].text,
            entry.status,
            entry.byline,
            None if verdict is Verdict.NO_EVIDENCE else verdict,
            "; ".join(warnings),
            tuple(self.relations.get(entry_id, {}).get(successor_relation, ())),
            entry.date,
        )


def _may_be_unpublished(path: Path) -> bool:
    """Return whether the unparsable entry at `path` may be meant to be private. It fails closed."""
    try:
        with path.open("rb") as file:
            return bool(_PRIVATE_FIELD.search(file.read(MAX_BYTES).replace(b"\0", b"")))
    except OSError:
        return True
