"""The changes to entries, claims, marks, criteria and risks between two revisions."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, get_args

from claimbook.query.revisions.criteria import compare_bindings
from claimbook.query.revisions.reader import read_revision
from claimbook.query.revisions.snapshot import RecordSnapshot, get_current_id, load_snapshot
from claimbook.record.formats.markdown import COMMENT
from claimbook.record.formats.wording import render_text
from claimbook.record.store.database import Store
from claimbook.schema import ids
from claimbook.schema.evidence.mark import UNBOUND, Mark, Risk
from claimbook.schema.results import Change, ChangeType

_UNPUBLISHED = "an unpublished entry"
_VERDICT_TYPES: dict[str, ChangeType] = {"contradicted": "contradicted", "stale": "stale"}


def list_changes(
    store: Store, old_revision: str, new_revision: str | None, *, published_only: bool
) -> list[Change]:
    """Return the changes, ordered by type and id. A `new_revision` of None is the working tree.

    Raises:
        InputError: If a revision cannot be read.
    """
    # The working tree is first, because a revision's store starts as a copy of its store.
    new = read_revision(store, new_revision, load_snapshot)
    old = read_revision(store, old_revision, load_snapshot)
    changes = _Comparison(old, new, published_only).iter_changes()
    type_order = get_args(ChangeType)
    return sorted(
        changes, key=lambda change: (type_order.index(change.type), ids.get_sort_key(change.id))
    )


class _Comparison:
    def __init__(self, old: RecordSnapshot, new: RecordSnapshot, published_only: bool) -> None:
        self._published_only = published_only
        self._former_ids = {
            former_id: id for former_id, id in new.former_ids.items() if id not in old.entries
        }
        # An entry that was private only at the old revision appears as added.
        self._new_hidden_ids = self._find_hidden_ids(new)
        self._old_hidden_ids = self._find_hidden_ids(old) | self._new_hidden_ids
        self._old = self._filter_snapshot(old, self._old_hidden_ids, self._former_ids)
        self._new = self._filter_snapshot(new, self._new_hidden_ids, {})

    def _find_hidden_ids(self, snapshot: RecordSnapshot) -> set[str]:
        if not self._published_only:
            return set()
        private_ids = {id for id, entry in snapshot.entries.items() if not entry.is_public}
        return {get_current_id(id, self._former_ids) for id in private_ids}

    @staticmethod
    def _filter_snapshot(
        snapshot: RecordSnapshot, hidden_ids: set[str], former_ids: dict[str, str]
    ) -> RecordSnapshot:
        """Key the snapshot by current ids, and drop what belongs to a hidden or absent entry."""
        visible_ids = {get_current_id(id, former_ids) for id in snapshot.entries} - hidden_ids

        def filter_mapping[V](mapping: Mapping[str, V]) -> dict[str, V]:
            items = ((get_current_id(id, former_ids), value) for id, value in mapping.items())
            return {id: value for id, value in items if ids.get_entry_id(id) in visible_ids}

        return replace(
            snapshot,
            entries=filter_mapping(snapshot.entries),
            claims=filter_mapping(snapshot.claims),
            marks=filter_mapping(snapshot.marks),
            risks=filter_mapping(snapshot.risks),
            bindings=filter_mapping(snapshot.bindings),
            receipt_names=filter_mapping(snapshot.receipt_names),
        )

    def iter_changes(self) -> Iterator[Change]:
        """Yield every change. Only its removal is reported of something that no longer exists."""
        old, new = self._old, self._new
        for id in {**old.entries, **new.entries}:
            yield from self._compare_entry(id)
        for id in {**old.claims, **new.claims}:
            if old.claims.get(id) != new.claims.get(id):
                yield from self._compare_claim(id)
        evidence_ids = {*old.marks, *new.marks, *old.bindings, *new.bindings}
        for id in filter(self._is_present, evidence_ids):
            yield from self._compare_evidence(id)
        for id in filter(self._is_present, {**old.risks, **new.risks}):
            yield from self._compare_risk(id)

    def _is_present(self, id: str) -> bool:
        return id in self._new.entries or id in self._new.claims

    def _create_change(self, type: ChangeType, id: str, **fields: Any) -> Change:
        snapshot = self._new if self._is_present(id) else self._old
        title = snapshot.claims[id].text if id in snapshot.claims else snapshot.entries[id].title
        return Change(type=type, id=id, title=self._filter_text(title), **fields)

    def _filter_text(self, text: str) -> str:
        return COMMENT.sub("", text).strip() if self._published_only else text

    def _describe_last_mark(self, id: str) -> str:
        mark = self._old.marks.get(id)
        return f"its last mark: {_format_mark(mark)}" if mark else ""

    def _compare_entry(self, id: str) -> Iterator[Change]:
        old, new = self._old.entries.get(id), self._new.entries.get(id)
        if not old:
            yield self._create_change("entry-added", id)
        elif not new:
            is_unreadable = id in self._new.unreadable_ids
            type: ChangeType = "entry-unreadable" if is_unreadable else "entry-removed"
            yield self._create_change(type, id, detail=self._describe_last_mark(id))
        elif old != new:
            if old.id != id:
                yield self._create_change("entry-renumbered", id, before=old.id, after=id)
            old_fields, new_fields = json.loads(old.fields_json), json.loads(new.fields_json)
            names = [
                name
                for name in {**old_fields, **new_fields}
                if old_fields.get(name) != new_fields.get(name)
            ]
            if old.body_hash != new.body_hash:
                names.append("body")
            statuses = {"before": old.status, "after": new.status} if "status" in names else {}
            if names:
                yield self._create_change("entry-modified", id, detail=", ".join(names), **statuses)

    def _compare_claim(self, id: str) -> Iterator[Change]:
        old, new = self._old.claims.get(id), self._new.claims.get(id)
        if old and new:
            before, after = self._filter_text(old.text), self._filter_text(new.text)
            if render_text(before) != render_text(after):
                yield self._create_change("claim-reworded", id, before=before, after=after)
            if old.strength != new.strength:
                yield self._create_change(
                    "claim-regraded", id, before=old.strength, after=new.strength
                )
        elif ids.get_row_label(id):  # a CLAIM entry is reported as an entry
            if new:
                yield self._create_change("claim-added", id)
            elif ids.get_entry_id(id) not in self._new.unreadable_ids:
                yield self._create_change("claim-removed", id, detail=self._describe_last_mark(id))

    def _compare_evidence(self, id: str) -> Iterator[Change]:
        old, new = self._old, self._new
        old_mark, mark = old.marks.get(id, UNBOUND), new.marks.get(id, UNBOUND)
        old_pieces = {piece.name: piece for piece in old_mark.pieces}
        pairs = [
            (old_pieces[piece.name], piece, f"{piece.name}: ")
            for piece in mark.pieces
            if piece.name in old_pieces
        ]
        for first, second, prefix in [(old_mark, mark, ""), *pairs]:
            before, after = prefix + _format_mark(first), prefix + _format_mark(second)
            if before != after:
                type = _VERDICT_TYPES.get(second.verdict, "mark-changed")
                yield self._create_change(
                    type, id, before=before, after=after, detail=second.reason
                )
        for edit in compare_bindings(old.bindings.get(id, {}), new.bindings.get(id, {})):
            yield self._create_change(
                edit.type, id, before=edit.before, after=edit.after, detail=edit.key
            )
        if names := old.receipt_names.get(id, set()) - new.receipt_names.get(id, set()):
            yield self._create_change("receipts-removed", id, detail=", ".join(sorted(names)))

    def _compare_risk(self, id: str) -> Iterator[Change]:
        old, new = self._old.risks.get(id), self._new.risks.get(id)
        before = self._format_risk(old, self._old_hidden_ids, self._former_ids)
        after = self._format_risk(new, self._new_hidden_ids, {})
        if before != after:
            type: ChangeType = "at-risk" if new else "risk-cleared"
            yield self._create_change(type, id, before=before, after=after)

    @staticmethod
    def _format_risk(risk: Risk | None, hidden_ids: set[str], former_ids: dict[str, str]) -> str:
        if not risk:
            return ""
        path = (get_current_id(id, former_ids) for id in risk.path)
        names = (_UNPUBLISHED if ids.get_entry_id(id) in hidden_ids else id for id in path)
        return f"{risk.label}: {' → '.join(names)} ({risk.cause})"


def _format_mark(mark: Mark) -> str:
    return str(mark.risk_cause or mark.verdict)
