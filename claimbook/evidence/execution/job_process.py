"""Running a job's worker, and the workers of the shared steps that it requests."""

import math
import pickle
import signal
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager

from claimbook.evidence.execution.assertions import AssertionLog
from claimbook.evidence.execution.extraction import ResultsFile, extract_values
from claimbook.evidence.execution.planner import Job
from claimbook.evidence.execution.step_cache import Step, StepCache, acquire_lock
from claimbook.evidence.execution.targets import PreparedTarget, prepare_target
from claimbook.evidence.execution.worker_pool import (
    MAX_OUTPUT_BYTES,
    RequestCallbacks,
    SendFile,
    WorkerPool,
)
from claimbook.evidence.fingerprint.collector import DependencyCollector
from claimbook.evidence.fingerprint.output_index import OutputIndex
from claimbook.evidence.inputs import digests
from claimbook.evidence.inputs.scope import InputScope
from claimbook.evidence.logs import LogWriter
from claimbook.evidence.plain_data import UnusableResultError
from claimbook.evidence.run import Progress
from claimbook.evidence.worker import protocol
from claimbook.evidence.worker.measurements import parse_measurements
from claimbook.evidence.worker.protocol import (
    Failure,
    Measured,
    Message,
    Outcome,
    StartupFailure,
    StepCompleted,
    Target,
)
from claimbook.record.filesystem import layout
from claimbook.schema.evidence.binding import Params
from claimbook.schema.evidence.receipt import Assertions
from claimbook.schema.evidence.runner import EXIT_STATUS, substitute_params
lazy from claimbook.evidence.execution.servers.preloaded_server import has_lasting_effect

MAX_STEP_DEPTH = 16


class JobProcess:
    """One execution of `job`. Its attributes accumulate what the workers report."""

    def __init__(
        self,
        job: Job,
        scope: InputScope,
        outputs: OutputIndex,
        pool: WorkerPool,
        progress: Progress,
        log: LogWriter,
    ) -> None:
        self._job, self._scope, self._outputs = job, scope, outputs
        self._pool, self._progress, self._log = pool, progress, log
        self._directory, self.entry_point = scope.mapper.root, ""
        self._assertion_log = AssertionLog(scope, job.binding.source_path or "")
        self.assertions: Assertions | None = None
        self._deadline = time.monotonic() + (job.binding.timeout or math.inf)
        self._active_steps: list[Step] = []
        self.collector = DependencyCollector(scope, outputs)
        self.read_params: set[str] = set()
        self.written_variables: list[tuple[str, str]] = []
        self.output = b""
        self.was_debugged = False

    def run_target(self) -> Measured | Failure | StartupFailure:
        """Run what the job's binding names to its end, and return the outcome."""
        try:
            with (
                tempfile.NamedTemporaryFile(prefix=f"{layout.CACHE}-events-") as stdout_file,
                self._lock_results_file() as results_file,
            ):
                outcome = self._run_prepared(
                    prepare_target(self._job, self._scope, stdout_file.name)
                )
                if results_file and results_file.is_written:  # the tracer may not have seen that
                    self.collector.events.append(protocol.FileWritten(results_file.name, False))
                if isinstance(outcome, protocol.Finished):
                    return self._interpret_exit(outcome, stdout_file.name, results_file)
        except UnusableResultError as error:
            return Failure(str(error))
        assert isinstance(outcome, Measured | Failure | StartupFailure)
        return outcome

    @contextmanager
    def _lock_results_file(self) -> Iterator[ResultsFile | None]:
        """Keep out other jobs that write the same file, such as those of other seeds."""
        if not (template := self._job.binding.results_file):
            yield None
            return
        mapper = self._scope.mapper
        path = mapper.to_path(substitute_params(template, self._job.params))
        lock_path = mapper.root / layout.CACHE / "locks" / digests.hash_text(str(path))[:32]
        with acquire_lock(lock_path, math.inf, self._pool.cancel_event):
            self._deadline = time.monotonic() + (self._job.binding.timeout or math.inf)
            yield ResultsFile(path, mapper.to_name(path))

    def _run_prepared(self, prepared: PreparedTarget) -> Outcome:
        self._directory, self.entry_point = prepared.directory, prepared.entry_point
        self.read_params.update(prepared.read_params)
        if prepared.entry_point:  # a dependency even if the worker dies before it opens the file
            self.collector.events.append(protocol.FileRead(prepared.entry_point, prepared.digest))
        self.collector.add_patterns(prepared.test_patterns)
        if unmatched := self.collector.declare_inputs(self._directory, self._job.binding.inputs):
            directory = self._scope.mapper.to_name(self._directory)
            return Failure(
                f"`inputs` has {unmatched[0]!r}, which matches no file from {directory}/."
            )
        return self._run_worker(prepared.target, self._job.params, self.collector)

    def _interpret_exit(
        self, finished: protocol.Finished, stdout_path: str, results_file: ResultsFile | None
    ) -> Measured | Failure | StartupFailure:
        binding = self._job.binding
        summary = self._assertion_log.summarize_run(
            finished.exit_status, trusts_exit_status=bool(binding.pytest)
        )
        if not isinstance(summary, Assertions):
            return summary
        self.assertions = summary
        if finished.exit_status and not binding.command and summary.outcome != "fails":
            return Failure(f"{binding.target} failed, and no exception was reported.")
        values = dict(finished.values)
        try:
            values |= extract_values(binding.stdout_patterns, stdout_path, results_file)
        except UnusableResultError as error:
            if summary.outcome != "fails":  # otherwise the run stopped before its results
                status = f"The command exited with status {finished.exit_status}. "
                return Failure(f"{status if finished.exit_status else ''}{error}")
        if binding.command:
            values[EXIT_STATUS] = finished.exit_status
        return Measured(
            parse_measurements(values) if values else {}, finished.tables, finished.figures
        )

    def _run_worker(
        self, target: Target, params: Params, collector: DependencyCollector
    ) -> Outcome:
        outcome: Outcome | None = None

        def handle_event(event: Message, send_file: SendFile) -> None:
            nonlocal outcome
            match event:
                case protocol.Dependency():
                    collector.events.append(event)
                case protocol.ProgressReported(message, done, total):
                    self._progress(message, done, total)
                case protocol.ParamRead(key) if collector is self.collector:
                    self.read_params.add(key)
                case protocol.VariableWritten(variable, value):
                    self.written_variables.append((variable, value))
                case protocol.StepRequested(module, function, step_params):
                    directory = self._scope.mapper.to_name(self._directory)
                    step = Step(directory, self._job.binding.inputs, module, function, step_params)
                    self._serve_step(step, collector, send_file)
                case (
                    protocol.AssertionRan() | protocol.CellStarted() | protocol.ExceptionUncaught()
                ):
                    self._assertion_log.add_event(event)
                case protocol.DebuggerOpened():
                    self.was_debugged, self._deadline = True, math.inf
                case Outcome():
                    outcome = event

        mapper = self._scope.mapper
        request = protocol.Request(target, params, str(mapper.root), str(mapper.project_root))
        callbacks = RequestCallbacks(
            lambda: math.inf if outcome else self._deadline,
            handle_event,
            self._log.append_output,
            lambda: not has_lasting_effect(collector.events, mapper),
        )
        exit_status, output = self._pool.run_request(request, callbacks)
        self.output = (output + self.output)[-MAX_OUTPUT_BYTES:]  # a step fails before its script
        return outcome or self._describe_exit(exit_status)

    def _serve_step(self, step: Step, requester: DependencyCollector, send_file: SendFile) -> None:
        """Send the step's result or failure. `requester` inherits the step's dependencies."""
        outcome: Outcome
        if step in self._active_steps or len(self._active_steps) >= MAX_STEP_DEPTH:
            outcome = Failure(
                f"The step {step.name} requires itself, or is nested over {MAX_STEP_DEPTH} deep."
            )
        else:
            cache = StepCache(self._scope.mapper, step, self._job.force_token)
            with acquire_lock(
                cache.lock_path, self._deadline, self._pool.cancel_event
            ) as is_acquired:
                outcome = (
                    self._load_or_run_step(step, cache, requester)
                    if is_acquired
                    else self._describe_exit(None)
                )
                if isinstance(outcome, StepCompleted):
                    with cache.result_path.open("rb") as file:
                        send_file(file)
                    return
        with tempfile.TemporaryFile() as failure_file:
            pickle.dump(outcome, failure_file)
            failure_file.seek(0)
            send_file(failure_file)

    def _load_or_run_step(
        self, step: Step, cache: StepCache, requester: DependencyCollector
    ) -> Outcome:
        cached_events = cache.load_events()
        requester.events.append(protocol.StepUsed(step.name, cached_events is not None))
        if cached_events is not None:
            requester.events += cached_events
            return StepCompleted()
        self._progress(f"Computing {step.name}", None, None)
        collector = DependencyCollector(self._scope, self._outputs)
        collector.declare_inputs(self._directory, step.inputs)
        cache.clear_result()
        self._active_steps.append(step)
        target = protocol.StepTarget(
            self.entry_point, step.module, step.function, str(cache.result_path)
        )
        outcome = self._run_worker(target, step.params, collector)
        self._active_steps.pop()
        if isinstance(outcome, StepCompleted) and not self.was_debugged:
            cache.save_events(collector.events, collector.build_provenance("", self.entry_point))
        requester.events += collector.events
        return outcome

    def _describe_exit(self, exit_status: int | None) -> Failure:
        if exit_status is None:
            return Failure(
                f"The script was stopped at its time-out of {self._job.binding.timeout:g} s."
            )
        if exit_status >= 0:
            return Failure(f"The script exited with status {exit_status} before it returned.")
        hint = ", possibly because memory ran out" if exit_status == -signal.SIGKILL else ""
        name = signal.strsignal(-exit_status)
        return Failure(f"The script was ended by signal {-exit_status} ({name}){hint}.")
