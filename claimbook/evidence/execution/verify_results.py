"""Building the result of `verify` for one claim from the results of its jobs."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from claimbook.evidence import logs
from claimbook.evidence.execution.planner import Job, RunReason
from claimbook.evidence.marks.pieces import combine_marks
from claimbook.evidence.marks.resolver import compute_runs_mark
from claimbook.evidence.marks.run_evaluation import evaluate_control_run, evaluate_run
from claimbook.schema.entry import Problem, Strength
from claimbook.schema.evidence.mark import Mark, MarkedClaim, VerifyResult
from claimbook.schema.evidence.receipt import Receipt
from claimbook.schema.evidence.verdict import Verdict

_TAIL_LINES = 12
_SKIPPED = "It has a fresh measurement with these parameters."


class JobResult(NamedTuple):
    job: Job
    reason: RunReason
    receipt: Receipt | None
    startup_error: str
    output: bytes
    was_debugged: bool = False
    is_stale: bool = False  # an input changed during or after the run

    @property
    def error(self) -> str:
        """Why the job ran without a usable result, or an empty string."""
        evaluate = evaluate_control_run if self.job.control else evaluate_run
        return evaluate(self.job.binding.criteria, self.receipt).error if self.receipt else ""


def get_log_path(job: Job) -> str:
    """Return the path of the job's output, relative to the record's root."""
    suffix = job.label and "." + job.label.replace(", ", ".").replace(" ", "-")
    return f"{logs.DIRECTORY}/{job.claim.id}{suffix}.log"


def summarize_jobs(claim: MarkedClaim, results: Sequence[JobResult]) -> VerifyResult:
    """Return the result for `claim`, of which the jobs in `results` were started."""
    if not results:
        return VerifyResult(**vars(claim), action="skipped", detail=_SKIPPED)
    # For drift alone, the verdict is valid without the run, so a startup error is not a failure.
    failures = [r for r in results if r.error or (r.startup_error and not r.reason.is_for_drift)]
    logged = ([result for result in results if result.was_debugged] or failures or results)[0]
    details = [
        (result.job, message) for result in results if (message := _describe_job(result, claim))
    ]
    has_run = any(result.receipt for result in results)
    is_stale = any(result.is_stale for result in results) or (
        has_run and claim.verdict == Verdict.STALE and not logged.job.is_trial
    )
    has_passed_control = any(result.job.control for result in results) and any(
        control.outcome == "passed" for mark in claim.mark.piece_marks for control in mark.controls
    )
    tail = logged.output.decode(errors="replace").splitlines()[-_TAIL_LINES:]
    return VerifyResult(
        **vars(claim),
        action="could-not-start" if not has_run else "trial" if logged.job.is_trial else "ran",
        detail=_join_job_messages(details, len(results)),
        result=_compute_result_mark(claim, results),
        failed=bool(failures)
        or is_stale
        or has_passed_control
        or any(result.was_debugged for result in results),
        log=get_log_path(logged.job),
        log_tail=[line[:300] for line in tail] if logged.error else [],
    )


def summarize_dry_run(
    claim: MarkedClaim, reasons: Sequence[tuple[Job, RunReason | None]]
) -> VerifyResult:
    """Return which jobs of `claim` would run, and why."""
    pending = [(job, reason.message) for job, reason in reasons if reason]
    if not pending:
        return summarize_jobs(claim, [])
    detail = _join_job_messages(pending, len(reasons))
    return VerifyResult(**vars(claim), action="would-run", detail=detail)


def create_error_result(id: str, claim: MarkedClaim | None, problem: Problem) -> VerifyResult:
    """Return the result for a binding that cannot run. `claim` is None if it cannot be read."""
    claim = claim or MarkedClaim(
        id=id,
        text="",
        strength=Strength.UNGRADED,
        strength_text="",
        support="",
        mark=Mark(verdict=Verdict.ERROR, reason=f"{problem}."),
    )
    return VerifyResult(**vars(claim), action="could-not-start", detail=str(problem), failed=True)


def _compute_result_mark(claim: MarkedClaim, results: Sequence[JobResult]) -> Mark | None:
    """Return the mark that the runs in `results` give by themselves, if there are any."""
    bindings, runs = {}, defaultdict(list)
    for job, _, receipt, *_ in results:
        if receipt and not job.control:
            bindings[job.evidence_name] = job.binding
            runs[job.evidence_name].append(receipt)
    marks = [compute_runs_mark(bindings[name], runs[name]) for name in runs]
    if marks and (claim.mark.pieces or len(marks) > 1):
        return combine_marks(marks)
    return marks[0] if marks else None


def _describe_job(result: JobResult, claim: MarkedClaim) -> str:
    if result.startup_error:
        return result.startup_error
    if result.is_stale and claim.verdict != Verdict.STALE:  # otherwise its reason says so
        return "An input changed during or after the run, so its receipt is stale."
    if result.job.control and result.error:
        return result.error
    return result.reason.message if result.reason.is_for_drift else ""


def _join_job_messages(messages: Iterable[tuple[Job, str]], job_count: int) -> str:
    """Join the distinct messages, each after its jobs' labels unless it applies to every job."""
    jobs_by_message: dict[str, list[Job]] = {}
    for job, message in messages:
        jobs_by_message.setdefault(message, []).append(job)
    parts = []
    for message, jobs in jobs_by_message.items():
        is_general = len(jobs) == job_count and not any(job.control for job in jobs)
        labels = "; ".join(job.label or "the claim" for job in jobs)
        parts.append(message if is_general else f"For {labels}: {message}")
    return " ".join(parts)
