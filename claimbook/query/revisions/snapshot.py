"""What a diff compares of one revision."""

import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import NamedTuple

from claimbook.query.revisions.criteria import Definition
from claimbook.query.risk import RiskAnalyzer
from claimbook.record.store import View, entry_queries, evidence_queries, file_queries, id_queries
from claimbook.record.store.entry_queries import ClaimCells
from claimbook.schema import ids
from claimbook.schema.evidence.mark import Mark, Risk


class EntrySnapshot(NamedTuple):
    id: str
    title: str
    status: str
    is_public: bool
    fields_json: str
    body_hash: int  # comparable within one process


@dataclass(frozen=True)
class RecordSnapshot:
    """A record's content, in mappings by entry or claim id. It outlives its view."""

    entries: dict[str, EntrySnapshot]
    claims: dict[str, ClaimCells]
    marks: dict[str, Mark]
    risks: dict[str, Risk]
    bindings: dict[str, dict[str, Definition]]  # the pieces of evidence, by name
    receipt_names: dict[str, set[str]]
    former_ids: dict[str, str]
    unreadable_ids: set[str]


def load_snapshot(view: View) -> RecordSnapshot:
    """Return the snapshot of `view`, with its current marks and risks."""
    texts = entry_queries.get_entry_texts(view, None)
    entries = {
        entry.id: EntrySnapshot(
            entry.id,
            entry.title,
            entry.status,
            entry.is_public,
            texts[entry.id].fields_json,
            hash(texts[entry.id].body.replace("\r\n", "\n")),
        )
        for entry in entry_queries.list_entry_metadata(view)
    }
    analyzer, former_ids = RiskAnalyzer(view), id_queries.get_former_ids(view)
    receipt_names = defaultdict(set)
    for subject, path in file_queries.list_subjects(view, "receipt"):
        receipt_names[get_current_id(subject, former_ids)].add(PurePosixPath(path).name)
    entry_file_ids = {subject for subject, _ in file_queries.list_subjects(view, "entry")}
    bindings, _ = evidence_queries.get_bindings(view)
    return RecordSnapshot(
        entries=entries,
        claims={claim.id: claim for claim in entry_queries.list_claim_cells(view)},
        marks=analyzer.marks,
        risks=analyzer.find_risks(),
        bindings={
            id: {piece["name"]: piece for piece in (json.loads(row.definition) for row in rows)}
            for id, rows in bindings.items()
        },
        receipt_names=dict(receipt_names),
        former_ids=former_ids,
        unreadable_ids=entry_file_ids - entries.keys(),
    )


def get_current_id(id: str, former_ids: dict[str, str]) -> str:
    """Return the id of the entry or claim `id` after the renumberings in `former_ids`."""
    entry_id = ids.get_entry_id(id)
    return ids.replace_entry_id(id, former_ids.get(entry_id, entry_id))
