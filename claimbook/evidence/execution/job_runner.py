"""Executing one job on this machine, from its start to its report."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from claimbook.evidence.execution.job_process import JobProcess
from claimbook.evidence.execution.planner import Job
from claimbook.evidence.execution.redaction import Redactor
from claimbook.evidence.execution.verify_results import get_log_path
from claimbook.evidence.execution.worker_pool import WorkerPool
from claimbook.evidence.fingerprint import environment_variables
from claimbook.evidence.fingerprint.output_index import OutputIndex
from claimbook.evidence.inputs.paths import PathMapper
from claimbook.evidence.inputs.project import find_project_root
from claimbook.evidence.inputs.scope import InputScope
from claimbook.evidence.logs import LogWriter
from claimbook.evidence.run import Progress
from claimbook.evidence.worker import protocol
from claimbook.evidence.worker.protocol import Failure, Measured, StartupFailure
from claimbook.schema.evidence.provenance import Provenance
from claimbook.schema.evidence.receipt import Assertions


@dataclass(frozen=True)
class RunReport:
    """The result of one job. What its receipt stores is already redacted, and `output` is not."""

    outcome: Measured | Failure | StartupFailure
    provenance: Provenance | None = None  # None if no process was started
    started: datetime = field(default_factory=lambda: datetime.now(UTC))
    seconds: float = 0
    steps: dict[str, bool] = field(default_factory=dict)  # whether each shared step was reused
    read_params: list[str] = field(default_factory=list)  # the keys that the script read
    output: bytes = b""
    variable_digests: dict[str, str] = field(default_factory=dict)  # never published
    assertions: Assertions | None = None
    was_debugged: bool = False  # a person could have changed its state


class JobRunner:
    """Runs jobs of the record at `root` in `pool`. Several threads may share it."""

    def __init__(self, root: Path, pool: WorkerPool) -> None:
        self._mapper, self._pool = PathMapper(root, find_project_root(root)), pool
        self._outputs = OutputIndex(root)

    def run_job(self, job: Job, progress: Progress) -> RunReport:
        """Return the outcome and the dependencies of `job`, and log its output as it arrives.

        Raises:
            CancelledError: If the pool is cancelled first.
        """
        with closing(LogWriter(self._mapper.root / get_log_path(job))) as log:
            progress("starting", None, None)
            scope = InputScope(self._mapper)
            return self._run_process(
                job, JobProcess(job, scope, self._outputs, self._pool, progress, log)
            )

    def _run_process(self, job: Job, process: JobProcess) -> RunReport:
        started, start_time = datetime.now(UTC), time.monotonic()
        collector = process.collector
        try:
            outcome = process.run_target()
        finally:  # even a cancelled run may leave files that a later one reads
            seconds = round(time.monotonic() - start_time, 2)
            provenance = collector.build_provenance(
                job.claim.text, process.entry_point, job.binding.command or ""
            )
            self._outputs.add_run(provenance)
        if isinstance(outcome, StartupFailure):
            return RunReport(
                outcome, provenance, output=process.output, was_debugged=process.was_debugged
            )
        variable_digests = {}
        if reads := provenance.environment:
            variable_digests = environment_variables.hash_values(reads)
            environment_variables.save_digests(self._mapper.root, reads, variable_digests)
        read_paths = [self._mapper.to_path(name) for name in provenance.fingerprint.files]
        redactor = Redactor(self._mapper, process.written_variables, read_paths)
        step_events = reversed(collector.select_events(protocol.StepUsed))
        return RunReport(
            _redact_outcome(outcome, redactor),
            _redact_provenance(provenance, redactor),
            started,
            seconds,
            dict(reversed({event.step: event.is_reused for event in step_events}.items())),
            sorted(process.read_params),
            process.output,
            variable_digests,
            process.assertions and _redact_assertions(process.assertions, redactor),
            was_debugged=process.was_debugged,
        )


def _redact_outcome(outcome: Measured | Failure, redactor: Redactor) -> Measured | Failure:
    if isinstance(outcome, Failure):
        location = f" ({outcome.location})" if outcome.location else ""
        return Failure(redactor.redact_message(outcome.message) + location)
    values = {
        redactor.redact_data(name): redactor.redact_result(value)
        for name, value in outcome.values.items()
    }
    tables, figures = (
        [_redact_attachment(attachment, redactor) for attachment in attachments]
        for attachments in (outcome.tables, outcome.figures)
    )
    return Measured(values, tables, figures)


def _redact_attachment(attachment: dict[str, Any], redactor: Redactor) -> dict[str, Any]:
    redactors: dict[str, Callable[[Any], Any]] = {"png": str, "error": redactor.redact_message}
    return {key: redactors.get(key, redactor.redact_data)(item) for key, item in attachment.items()}


def _redact_assertions(assertions: Assertions, redactor: Redactor) -> Assertions:
    texts = {
        key: redactor.redact_message(getattr(assertions, key)) for key in ("statement", "message")
    }
    return assertions.model_copy(update=texts)


def _redact_provenance(provenance: Provenance, redactor: Redactor) -> Provenance:
    models = [
        model.model_copy(update={"name": redactor.redact_data(model.name)})
        for model in provenance.models
    ]
    inherited = [
        item.model_copy(update={"provenance": _redact_provenance(item.provenance, redactor)})
        for item in provenance.fingerprint.inherited
    ]
    fingerprint = provenance.fingerprint.model_copy(update={"inherited": inherited})
    return provenance.model_copy(update={"models": models, "fingerprint": fingerprint})
