"""Comparing a claim's text with the text for which a run was made, and accepting a rewording."""

from claimbook.evidence.inputs import digests
from claimbook.evidence.marks import pooling
from claimbook.record.formats.wording import get_acceptance_path, render_text, serialize_acceptance
from claimbook.record.store import View, entry_queries, evidence_queries
from claimbook.schema import ids
from claimbook.schema.entry import Claim
from claimbook.schema.errors import InputError
from claimbook.schema.evidence.mark import Evidence
from claimbook.schema.evidence.receipt import Acceptance, Receipt
lazy from claimbook.record.formats.references import replace_ids
lazy from claimbook.record.store.changeset import ChangeSet


def hash_rendered_text(rendered_text: str) -> str:
    """Return the claim digest of a format 2 receipt.

    It never equals a format 1 digest, so a receipt that is relabeled as format 1 is stale.
    """
    return digests.hash_text(f"rendered\n{rendered_text}")


def is_same_wording(claim_text: str, evidence: Evidence, run: Receipt) -> bool:
    """Return whether `run` was made for the Markdown `claim_text`."""
    if run.claim_text is None:
        return run.fingerprint.claim == digests.hash_text(claim_text)
    return _is_same_text(run.claim_text, render_text(claim_text), evidence)


def is_rewording_accepted(claim_text: str, evidence: Evidence, run: Receipt) -> bool:
    """Return whether the change from the text of `run` to exactly `claim_text` was accepted."""
    return any(
        acceptance.previous_digest == run.fingerprint.claim
        and _is_same_text(acceptance.text, render_text(claim_text), evidence)
        for acceptance in evidence.acceptances
    )


def accept_wording(view: View, changes: ChangeSet, raw_id: str) -> list[Acceptance]:
    """Stage the acceptance of the claim's text in place of the text of each piece's newest run.

    It extends to earlier texts only if they were accepted as equal to that one.

    Raises:
        InputError: If the claim has no receipts, or there is no rewording to accept.
    """
    claim = entry_queries.get_claim(view, raw_id)
    all_evidence = evidence_queries.load_evidence(view, [ids.get_entry_id(claim.id)])
    evidence = all_evidence.get(claim.id, Evidence())
    if not evidence.receipts and not evidence.control_receipts:
        raise InputError(f"{claim.id} has never run, so there is no rewording to accept")
    acceptances: dict[str, Acceptance] = {}
    for piece in evidence.split_pieces().values():
        if piece.binding or not evidence.bindings:
            acceptances |= _create_acceptances(claim, piece)
    if not acceptances:
        raise InputError(f"{claim.id} has no rewording to accept since its newest run")
    for acceptance in acceptances.values():
        path = get_acceptance_path(claim.id, acceptance)
        changes.write_text(path, serialize_acceptance(acceptance))
    return list(acceptances.values())


def _create_acceptances(claim: Claim, evidence: Evidence) -> dict[str, Acceptance]:
    runs = pooling.sort_runs([*evidence.receipts, *evidence.control_receipts])
    newest_runs = pooling.list_newest_runs(runs)
    previous_digests = {run.fingerprint.claim for run in newest_runs} | {
        acceptance.previous_digest
        for acceptance in evidence.acceptances
        for run in newest_runs
        if run.claim_text is not None and _is_same_text(acceptance.text, run.claim_text, evidence)
    }
    return {
        run.fingerprint.claim: Acceptance(
            previous_digest=run.fingerprint.claim,
            previous_text=run.claim_text,
            text=render_text(claim.text),
        )
        for run in runs
        if run.fingerprint.claim in previous_digests
        and not is_same_wording(claim.text, evidence, run)
        and not is_rewording_accepted(claim.text, evidence, run)
    }


def _is_same_text(first: str, second: str, evidence: Evidence) -> bool:
    # `renumber` rewrites the ids that a claim cites, and never a receipt.
    id_map = evidence.renamed_ids
    return first == second or replace_ids(first, id_map) == replace_ids(second, id_map)
