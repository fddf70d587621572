"""Running pending jobs and storing their receipts."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from contextlib import closing
from functools import partial
from itertools import count
from pathlib import Path
from queue import SimpleQueue
from threading import Event
from typing import Literal, NamedTuple
lazy from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait

from claimbook.evidence.execution import verify_results
from claimbook.evidence.execution.executors import Executor
from claimbook.evidence.execution.planner import Job, JobKey, Plan, RunReason, get_run_reason
from claimbook.evidence.execution.verify_results import JobResult
from claimbook.evidence.fingerprint.file_snapshot import FileSnapshot
from claimbook.evidence.marks.loader import load_marked_claims
from claimbook.evidence.marks.resolver import MarkResolver
from claimbook.record.filesystem import layout
from claimbook.record.formats.receipt import write_receipt
from claimbook.record.store import View, entry_queries, evidence_queries
from claimbook.record.store.cache import ResultCache
from claimbook.record.store.database import Store
from claimbook.schema import ids
from claimbook.schema.entry import Claim
from claimbook.schema.evidence.mark import Evidence, MarkedClaim, VerifyResult
from claimbook.schema.evidence.provenance import Fingerprint
from claimbook.schema.evidence.verdict import Verdict
lazy from claimbook.evidence.execution.receipt_builder import build_receipt
lazy from claimbook.evidence.trials import save_trial
lazy from claimbook.evidence.worker.protocol import StartupFailure

OnProgress = Callable[[str, str, int | None, int | None], None]  # claim id, message, done, total
OnResult = Callable[[VerifyResult], None]
type _Pending = list[tuple[Job, RunReason]]

_POLL_SECONDS = 0.1
_MAX_OUTPUT_BYTES = 2**16  # of each finished job; its log has more
_MAX_RUNS_PER_JOB = 3


class _ClaimState(NamedTuple):
    claim: Claim
    evidence: Evidence
    signatures: dict[str, str]  # of the files that define the claim and its binding


class _Snapshot(NamedTuple):
    claims: dict[str, _ClaimState]  # in the record's order
    reasons: dict[JobKey, RunReason | None]  # of the jobs that have not run
    stale_keys: set[JobKey]  # of the jobs whose new receipt is already stale


def _load_snapshot(view: View, plan: Plan, results: dict[JobKey, JobResult]) -> _Snapshot:
    planned = {job.claim.id: job.claim for job in plan.jobs}
    entry_ids = {ids.get_entry_id(id) for id in (*planned, *plan.errors)}
    claims = {
        claim.id: claim
        for claim in entry_queries.list_claims(view, entry_ids)
        if claim.id in planned or claim.id in plan.errors
    }
    claims |= {id: claim for id, claim in planned.items() if id not in claims}  # deleted meanwhile
    all_evidence = evidence_queries.load_evidence(view, entry_ids)
    signatures = evidence_queries.get_definition_signatures(view, entry_ids)
    cache = ResultCache(view)
    resolver, snapshot = MarkResolver(FileSnapshot(view.root, cache)), _Snapshot({}, {}, set())
    for id, claim in claims.items():
        evidence = all_evidence.get(id, Evidence())
        snapshot.claims[id] = _ClaimState(claim, evidence, signatures[ids.get_entry_id(id)])
    for job in plan.jobs:
        evidence = snapshot.claims[job.claim.id].evidence
        if job.key not in results:
            snapshot.reasons[job.key] = get_run_reason(job, evidence, resolver)
            continue
        receipt = None if results[job.key].job.is_trial else results[job.key].receipt
        if receipt and resolver.list_changes(job.claim, Evidence(bindings=[job.binding]), receipt):
            snapshot.stale_keys.add(job.key)
    cache.save_values()
    return snapshot


def _compute_marked_claim(claim: Claim, evidence: Evidence, root: Path) -> MarkedClaim:
    resolver = MarkResolver(FileSnapshot(root))
    return resolver.attach_mark(claim, resolver.compute_mark(claim, evidence))


def _load_marks(view: View, snapshot: _Snapshot) -> dict[str, MarkedClaim]:
    """Return the claims of `snapshot` with their marks, even one that was deleted meanwhile."""
    entry_ids = set(map(ids.get_entry_id, snapshot.claims))
    stored = {claim.id: claim for claim in load_marked_claims(view, entry_ids)}
    return {
        id: stored.get(id) or _compute_marked_claim(state.claim, state.evidence, view.root)
        for id, state in snapshot.claims.items()
    }


def _list_results(
    plan: Plan, claims: dict[str, MarkedClaim], summarize: Callable[[MarkedClaim], VerifyResult]
) -> list[VerifyResult]:
    return [
        verify_results.create_error_result(id, claims.get(id), plan.errors[id])
        if id in plan.errors
        else summarize(claims[id])
        for id in dict.fromkeys([*claims, *plan.errors])
    ]


def preview_plan(store: Store, plan: Plan, mode: Literal["check", "dry-run"]) -> list[VerifyResult]:
    """Without running anything, report which claims would run or which fail the check."""

    def load_results(view: View) -> list[VerifyResult]:
        snapshot, reasons = _load_snapshot(view, plan, {}), defaultdict(list)
        for job in plan.jobs:
            reasons[job.claim.id].append((job, snapshot.reasons[job.key]))
        return _list_results(
            plan,
            _load_marks(view, snapshot),
            lambda claim: verify_results.summarize_dry_run(claim, reasons[claim.id]),
        )

    results = store.read(load_results)
    if mode == "dry-run":
        return results
    fields = {"action": "checked", "detail": ""}
    return [r.model_copy(update=fields | {"failed": not r.mark.passes}) for r in results]


class Verification:
    """One `verify` command. Jobs run in a thread pool, and callbacks in the caller's thread."""

    def __init__(
        self,
        store: Store,
        create_executor: Callable[[int], Executor],
        on_progress: OnProgress | None,
        on_result: OnResult | None,
        cancel_event: Event | None,
    ) -> None:
        self._cancel_event = cancel_event or Event()
        self._store, self._root, self._create_executor = store, store.root, create_executor
        self._on_progress = on_progress or (lambda *_: None)
        self._on_result = on_result or (lambda _: None)
        self._results: dict[JobKey, JobResult] = {}
        self._keys_by_claim = defaultdict[str, set[JobKey]](set)  # of `_results`
        self._reported: dict[str, tuple[Verdict, bool]] = {}  # each claim's verdict and `failed`
        self._callbacks = SimpleQueue[Callable[[], object]]()
        self._run_counts = Counter[JobKey]()
        self.fingerprints: dict[JobKey, Fingerprint] = {}  # of each job's last run
        self._ticks = count()  # orders the starts and ends of jobs
        self._spans: dict[JobKey, tuple[int, int]] = {}

    def run_plan(self, plan: Plan) -> list[VerifyResult]:
        """Run the pending jobs of `plan`, and return each claim's result as of the end."""

        def load_round(view: View) -> tuple[_Snapshot, _Pending, dict[str, MarkedClaim]]:
            snapshot = _load_snapshot(view, plan, self._results)
            pending = [(job, r) for job in plan.jobs if (r := self._get_reason(job, snapshot))]
            return snapshot, pending, {} if pending else _load_marks(view, snapshot)

        # One script's output may be another's input, so all states are reloaded after each round.
        while True:
            snapshot, pending, claims = self._store.read(load_round)
            if not pending:
                break
            self._run_jobs(pending, snapshot)
        for key in snapshot.stale_keys:
            self._results[key] = self._results[key]._replace(is_stale=True)
        results = _list_results(plan, claims, self._summarize_claim)
        for result in results:
            if self._reported.get(result.id) != (result.verdict, result.failed):
                self._on_result(result)
        return results

    def _get_reason(self, job: Job, snapshot: _Snapshot) -> RunReason | None:
        if job.key not in self._results:
            return snapshot.reasons[job.key]
        if job.key not in snapshot.stale_keys or self._run_counts[job.key] >= _MAX_RUNS_PER_JOB:
            return None
        # If no other binding's job has ended since, this one changes its own inputs on every run.
        start, _ = self._spans[job.key]
        if any(
            end > start
            for key, (_, end) in self._spans.items()
            if (key.claim_id, key.evidence_name) != (job.claim.id, job.evidence_name)
        ):
            return RunReason("Another script changed its inputs.")
        return None

    def _run_jobs(self, pending: _Pending, snapshot: _Snapshot) -> None:
        job_counts = Counter(job.claim.id for job, _ in pending)
        new_results: dict[str, list[JobResult]] = {id: [] for id in job_counts}

        def finish_job(future: Future[JobResult]) -> None:
            result = future.result()
            id, key = result.job.claim.id, result.job.key
            self._results[key] = result
            self._keys_by_claim[id].add(key)
            self._run_counts[key] += 1
            new_results[id].append(result)
            if len(new_results[id]) == job_counts[id]:
                self._report_claim(snapshot.claims[id], new_results[id])
                del new_results[id]

        with closing(self._create_executor(len(pending))) as executor:
            threads, futures = ThreadPoolExecutor(executor.max_workers), set()
            try:
                for job, reason in pending:
                    sequence = snapshot.claims[job.claim.id].evidence.next_sequence
                    future = threads.submit(self._run_job, executor, job, reason, sequence)
                    futures.add(future)
                    future.add_done_callback(lambda f: self._callbacks.put(partial(finish_job, f)))
                while new_results:
                    if self._cancel_event.is_set():
                        raise CancelledError
                    # In batches: as each job ends, they would hold the GIL while the next starts.
                    futures = wait(futures, _POLL_SECONDS).not_done
                    self._run_callbacks()
            finally:
                threads.shutdown(wait=False, cancel_futures=True)
                executor.cancel_jobs()
                threads.shutdown()

    def _run_callbacks(self) -> None:
        while not self._callbacks.empty() and not self._cancel_event.is_set():
            self._callbacks.get()()

    def _run_job(self, executor: Executor, job: Job, reason: RunReason, sequence: int) -> JobResult:
        """Run `job` and store its receipt, in one of the pool's threads."""

        def report_progress(message: str, done: int | None, total: int | None) -> None:
            message = f"{job.label}: {message}" if job.label else message
            self._callbacks.put(partial(self._on_progress, job.claim.id, message, done, total))

        start = next(self._ticks)
        report = executor.run_job(job, report_progress)
        self._spans[job.key] = start, next(self._ticks)
        receipt = build_receipt(job, report, sequence)
        if report.was_debugged:
            job = job._replace(is_trial=True)
        elif receipt:
            (save_trial if job.is_trial else write_receipt)(self._root, job.claim.id, receipt)
        if report.provenance:
            self.fingerprints[job.key] = report.provenance.fingerprint
        error = report.outcome.message if isinstance(report.outcome, StartupFailure) else ""
        output = report.output[-_MAX_OUTPUT_BYTES:]
        return JobResult(job, reason, receipt, error, output, report.was_debugged)

    def _report_claim(self, state: _ClaimState, new_results: Collection[JobResult]) -> None:
        id, files = state.claim.id, state.signatures
        # A store read would scan the whole record after each claim.
        if all(files.values()) and layout.read_signatures(self._root, files) == files:
            evidence = state.evidence.add_receipts(
                result.receipt
                for result in new_results
                if result.receipt and not result.job.is_trial
            )
            marked = _compute_marked_claim(state.claim, evidence, self._root)
        else:
            plan = Plan([result.job for result in new_results], {})
            marked = self._store.read(
                lambda view: _load_marks(view, _load_snapshot(view, plan, self._results))
            )[id]
        result = self._summarize_claim(marked)
        self._reported[id] = result.verdict, result.failed
        self._on_result(result)

    def _summarize_claim(self, claim: MarkedClaim) -> VerifyResult:
        keys = sorted(
            self._keys_by_claim[claim.id],
            key=lambda key: (key.evidence_name, key.control, key.seed),
        )
        return verify_results.summarize_jobs(claim, [self._results[key] for key in keys])
