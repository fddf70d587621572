"""Verifying again whenever a binding, a claim or something that its run used changes."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from threading import Event

from claimbook.evidence.execution.planner import Plan
from claimbook.evidence.execution.verification import Verification
from claimbook.evidence.fingerprint.file_snapshot import FileSnapshot
from claimbook.evidence.fingerprint.freshness import Freshness
from claimbook.evidence.inputs import digests
from claimbook.record.filesystem import layout
from claimbook.record.store import View, evidence_queries
from claimbook.record.store.database import Store
from claimbook.schema import ids
from claimbook.schema.errors import InputError
from claimbook.schema.evidence.mark import VerifyResult
from claimbook.schema.evidence.provenance import Fingerprint

type OnIdle = Callable[[list[VerifyResult] | InputError], None]

_POLL_SECONDS = 0.02
_IDLE_RATIO = 50  # of the time between two polls to the duration of one
_MAX_IMMEDIATE_ROUNDS = 3  # in case runs change their inputs in a way that is not traced
_FILE_LOOKUPS = {"content", "syntax", "notebook", "size", "existence"}
_IGNORED_LOOKUPS = {"ignored", "linked outside"}  # they only tell drift from staleness


def watch_claims(
    store: Store,
    plan: Plan,
    replan: Callable[[], Plan],
    create_verification: Callable[[], Verification],
    on_idle: OnIdle | None,
    cancel_event: Event,
) -> list[VerifyResult]:
    """Run `plan`, then a new plan after each change. Return the last results once cancelled."""
    results: list[VerifyResult] = []
    fingerprints: list[Fingerprint] = []
    is_first, immediate_count = True, 0
    while True:
        # Definitions are read before the round, so that an edit during it is a change.
        snapshot = FileSnapshot(store.root)
        binding_files = _list_binding_files(FileSnapshot(store.root))
        _observe_definitions(store, plan, snapshot)
        verification = create_verification()
        outcome: list[VerifyResult] | InputError
        try:
            plan = plan if is_first else replan()
            _observe_definitions(store, plan, snapshot)
            outcome = results = verification.run_plan(plan)
            fingerprints = store.read(partial(_list_stored_fingerprints, plan))
        except InputError as error:  # such as an entry that is half edited
            outcome = error
        is_first, new_fingerprints = False, list(verification.fingerprints.values())
        for fingerprint in fingerprints + new_fingerprints:
            Freshness(snapshot).list_changed_inputs(fingerprint)
        if immediate_count < _MAX_IMMEDIATE_ROUNDS and _has_edited_input(
            new_fingerprints, snapshot
        ):
            immediate_count += 1
            continue
        immediate_count = 0
        if on_idle:
            on_idle(outcome)
        if not _wait_for_change(snapshot, binding_files, cancel_event):
            return results


def _observe_definitions(store: Store, plan: Plan, snapshot: FileSnapshot) -> None:
    """Look up the files that define the claims of `plan` and what they run."""
    entry_ids = {ids.get_entry_id(id) for id in (*plan.errors, *(j.claim.id for j in plan.jobs))}
    paths = [layout.CONFIG, layout.LURIA_CONFIG]
    with suppress(InputError):
        paths += store.read(lambda view: list(_iter_definition_paths(view, entry_ids)))
    for path in [*paths, *(problem.path for problem in plan.errors.values())]:
        snapshot.hash_file(path, "notebook" if path.endswith(".ipynb") else "content")


def _list_binding_files(snapshot: FileSnapshot) -> list[str]:
    names = snapshot.list_directory(layout.EVIDENCE) or ()
    return list(filter(layout.parse_binding_filename, names))


def _iter_definition_paths(view: View, entry_ids: set[str]) -> Iterator[str]:
    for signatures in evidence_queries.get_definition_signatures(view, entry_ids).values():
        yield from signatures
    for pieces in evidence_queries.get_bindings(view, entry_ids)[0].values():
        for piece in pieces:
            yield from piece.parse_definition().list_source_paths()


def _list_stored_fingerprints(plan: Plan, view: View) -> list[Fingerprint]:
    """Return the fingerprint of each job's newest receipt, which matters if the job was skipped."""
    entry_ids = {ids.get_entry_id(job.claim.id) for job in plan.jobs}
    evidence = evidence_queries.load_evidence(view, entry_ids)
    fingerprints = []
    for job in plan.jobs:
        if job.claim.id in evidence:
            piece = evidence[job.claim.id].select_piece(job.binding)
            runs = [r for r in piece.receipts + piece.control_receipts if r.params == job.params]
            if runs:
                fingerprints.append(max(runs, key=lambda run: run.order).fingerprint)
    return fingerprints


def _has_edited_input(fingerprints: Sequence[Fingerprint], snapshot: FileSnapshot) -> bool:
    """Return whether something other than these runs changed a file after one of them read it."""
    outputs = {name for fingerprint in fingerprints for name in fingerprint.outputs}
    return any(
        snapshot.hash_file(name, digests.detect_algorithm(digest)) != digest
        for fingerprint in fingerprints
        for name, digest in fingerprint.files.items()
        if name not in outputs
    )


def _wait_for_change(snapshot: FileSnapshot, binding_files: list[str], cancel_event: Event) -> bool:
    """Return True once a lookup of `snapshot` has another result, or False once cancelled."""
    mapper, delay = snapshot.mapper, _POLL_SECONDS
    observations = {
        key: result
        for key, result in snapshot.observations.items()
        if key[0] not in _IGNORED_LOOKUPS
    }
    signatures: dict[tuple[str, str], object] = {}
    while not cancel_event.wait(delay):
        start_time, suspects = time.thread_time(), []
        for (kind, name), result in observations.items():
            if kind in _FILE_LOOKUPS:  # a file is hashed again only if its signature changed
                signature = None
                with suppress(OSError, ValueError):
                    signature = layout.compute_signature(mapper.to_path(name).stat())
                if signature and signatures.get((kind, name)) == signature:
                    continue
                signatures[kind, name] = signature
            suspects.append((kind, name, result))
        has_hashed_files = any(kind in _FILE_LOOKUPS and result for kind, _, result in suspects)
        current = FileSnapshot(mapper.root)
        if not current.is_unchanged(suspects) or _list_binding_files(current) != binding_files:
            return not cancel_event.wait(_POLL_SECONDS)  # an editor may save in several steps
        if not has_hashed_files:
            delay = max(_POLL_SECONDS, _IDLE_RATIO * (time.thread_time() - start_time))
    return False
