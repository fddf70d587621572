"""Loading claims and entries from the store with their current marks."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from claimbook.record.store import (
    View,
    entry_queries,
    evidence_queries,
    file_queries,
    link_queries,
)
from claimbook.record.store.cache import ResultCache, get_code_signature
from claimbook.record.store.view import EntryIds
from claimbook.schema import ids
from claimbook.schema.base import Model
from claimbook.schema.entry import Claim
from claimbook.schema.evidence.mark import UNBOUND, Evidence, Mark, MarkedClaim, MarkedEntry
from claimbook.schema.evidence.verdict import Verdict
lazy from claimbook.evidence.fingerprint.file_snapshot import FileSnapshot
lazy from claimbook.evidence.inputs import digests
lazy from claimbook.evidence.marks.resolver import MarkResolver


def load_marked_claims(view: View, entry_ids: EntryIds) -> list[MarkedClaim]:
    """Return the claims of `entry_ids`, or of all entries if it is None."""
    claims = entry_queries.list_claims(view, entry_ids)
    return _mark_claims(view, claims, evidence_queries.get_evidence_signatures(view))


def load_claims_with_evidence(view: View, entry_ids: EntryIds = None) -> list[MarkedClaim]:
    """Return the claims of those `entry_ids` that have a binding or a receipt."""
    signatures = evidence_queries.get_evidence_signatures(view)
    bound_ids = signatures.keys() if entry_ids is None else signatures.keys() & entry_ids
    if not bound_ids:
        return []
    return _mark_claims(view, entry_queries.list_claims(view, bound_ids), signatures)


def load_verdicts(view: View, entry_ids: EntryIds) -> dict[str, Verdict]:
    """Map claim ids to verdicts. An omitted claim has no evidence."""
    return {claim.id: claim.verdict for claim in load_claims_with_evidence(view, entry_ids)}


def load_marks(view: View, entry_ids: EntryIds) -> dict[str, Mark]:
    """Map claim ids to marks. An omitted claim has no evidence."""
    return {claim.id: claim.mark for claim in load_claims_with_evidence(view, entry_ids)}


def load_marked_entry(view: View, id: str) -> MarkedEntry:
    """Return the existing entry `id` with its claims, links and unparsable rows."""
    (entry,) = entry_queries.list_entries(view, [id])
    return MarkedEntry.model_construct(
        **vars(entry),
        claims=load_marked_claims(view, [id]),
        links=link_queries.list_links(view, [id]),
        backlinks=link_queries.list_links(view, [id], incoming=True),
        problems=file_queries.list_problems(view, [id], ["row"]),
    )


class _CachedMark(Model):
    observations: list[tuple[str, str, Any]]  # the filesystem lookups that `mark` depends on
    mark: Mark


def _mark_claims(
    view: View, claims: list[Claim], signatures: Mapping[str, str]
) -> list[MarkedClaim]:
    """Attach marks. `signatures` is from `get_evidence_signatures`."""
    candidates = [claim for claim in claims if ids.get_entry_id(claim.id) in signatures]
    marked = _mark_bound_claims(view, candidates, signatures) if candidates else {}
    return [marked.get(claim.id) or MarkedClaim(**vars(claim), mark=UNBOUND) for claim in claims]


def _mark_bound_claims(
    view: View, claims: list[Claim], signatures: Mapping[str, str]
) -> dict[str, MarkedClaim]:
    """Mark `claims`, whose entries are all in `signatures`, from the cache where possible."""
    cache = ResultCache(view)
    snapshot = FileSnapshot(view.root, cache)
    resolver, marks, pending = MarkResolver(snapshot), {}, []
    for claim in claims:
        signature = signatures[ids.get_entry_id(claim.id)]
        key = signature and digests.hash_text(f"{get_code_signature()} {signature} {claim.text}")
        serialized = cache.get_value(claim.id, key)
        cached = _CachedMark.model_validate_json(serialized) if serialized else None
        if cached and snapshot.is_unchanged(cached.observations):
            marks[claim.id] = cached.mark
        else:
            pending.append((claim, key))
    entry_ids = {ids.get_entry_id(claim.id) for claim, _ in pending}
    evidence = evidence_queries.load_evidence(view, entry_ids) if entry_ids else {}
    for claim, key in pending:
        snapshot.observations.clear()
        mark = marks[claim.id] = resolver.compute_mark(claim, evidence.get(claim.id, Evidence()))
        observations = [(*lookup, result) for lookup, result in snapshot.observations.items()]
        with suppress(ValueError):  # a filename may not be valid UTF-8
            cached = _CachedMark(observations=observations, mark=mark)
            cache.put_value(claim.id, key, cached.model_dump_json())
    marked = {claim.id: resolver.attach_mark(claim, marks[claim.id]) for claim in claims}
    cache.save_values()
    return marked
