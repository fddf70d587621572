"""Running jobs on dask.distributed. A worker fingerprints its own copy of the record."""

import os
import threading
import uuid
from concurrent.futures import CancelledError
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import dask.config
import distributed

from claimbook.evidence.execution.job_runner import JobRunner, RunReport
from claimbook.evidence.execution.planner import Job
from claimbook.evidence.execution.servers.fork_server import POLL_SECONDS
from claimbook.evidence.execution.servers.server_cache import ServerCache
from claimbook.evidence.execution.verify_results import get_log_path
from claimbook.evidence.execution.worker_pool import (
    MAX_OUTPUT_BYTES,
    THREAD_LIMIT_VARIABLES,
    WorkerPool,
)
from claimbook.evidence.fingerprint import environment_variables
from claimbook.evidence.run import Progress
from claimbook.evidence.worker.protocol import StartupFailure
from claimbook.record.filesystem.file_io import write_atomically
from claimbook.schema.errors import InputError

ROOT_VARIABLE = "CLAIMBOOK_RECORD"
_CONNECT_TIMEOUT_SECONDS = 10


class DaskExecutor:
    """Submits jobs to the scheduler at `address`."""

    def __init__(self, root: Path, address: str, max_workers: int) -> None:
        # Without an address, Dask would start its own cluster and listen on ports.
        if not address.strip():
            raise InputError(
                f"scheduler must be an address such as tcp://host:8786, got {address!r}"
            )
        try:
            self._client = distributed.Client(
                address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        self._root, self.max_workers, self._cancel_event = root, max_workers, threading.Event()
        self._topic = f"claimbook-{uuid.uuid4().hex}"
        self._progress_callbacks: dict[str, Progress] = {}
        self._client.subscribe_topic(self._topic, self._on_progress)

    def run_job(self, job: Job, progress: Progress) -> RunReport:
        job_key = uuid.uuid4().hex
        self._progress_callbacks[job_key] = progress
        progress("waiting for a worker", None, None)
        arguments = str(self._root), job, self._topic, job_key
        future = self._client.submit(_run_on_worker, *arguments, pure=False)
        # The timeout of `future.result` would also expire while a large result is fetched.
        while not future.done():
            if self._cancel_event.wait(POLL_SECONDS):
                raise CancelledError
        try:
            report: RunReport = future.result()
        except Exception as error:  # a worker can raise anything, and the other jobs must continue
            return RunReport(StartupFailure(f"The cluster gave no result: {error}"))
        # The worker wrote the log to its own copy of the record, which may not be this one.
        log_path = self._root / get_log_path(job)
        if not log_path.exists() or log_path.read_bytes()[-MAX_OUTPUT_BYTES:] != report.output:
            write_atomically(log_path, report.output, durable=False)
        if (
            report.variable_digests
            and report.provenance
            and (reads := report.provenance.environment)
        ):
            environment_variables.save_digests(self._root, reads, report.variable_digests)
        return report

    def cancel_jobs(self) -> None:
        self._cancel_event.set()

    def close(self) -> None:
        self._client.close()

    def _on_progress(self, event: tuple[float, Any]) -> None:
        job_key, message = event[1]
        self._progress_callbacks[job_key](message, None, None)


def _run_on_worker(caller_root: str, job: Job, topic: str, job_key: str) -> RunReport:
    root = Path(os.environ.get(ROOT_VARIABLE) or caller_root).resolve()
    if not (script := root / (job.binding.source_path or "")).exists():
        hint = f"Set {ROOT_VARIABLE} there to its copy of the record."
        return RunReport(StartupFailure(f"The worker has no {script}. {hint}"))
    worker = distributed.get_worker()
    task_key, last_message = worker.get_current_task(), None

    def report_progress(message: str, done: int | None, total: int | None) -> None:
        nonlocal last_message
        if message != last_message:
            last_message = message
            worker.log_event(topic, [job_key, message])

    def watch_cancellation() -> None:
        # Dask cannot interrupt a task, and only marks it once its client has disconnected.
        while not pool.cancel_event.wait(POLL_SECONDS):
            with suppress(KeyError):
                if worker.state.tasks[task_key].state == "cancelled":
                    pool.cancel_event.set()

    with closing(ServerCache()) as servers:
        pool = WorkerPool(servers, worker.state.nthreads, _build_environment(worker))
        threading.Thread(target=watch_cancellation, daemon=True).start()
        try:
            return JobRunner(root, pool).run_job(job, report_progress)
        finally:
            pool.cancel_event.set()


def _build_environment(worker: Any) -> dict[str, str]:
    """Return the worker's environment, without the thread limits that its nanny imposed."""
    nanny_defaults = dask.config.get("distributed.nanny.pre-spawn-environ") if worker.nanny else {}
    return {
        name: value
        for name, value in os.environ.items()
        if name not in THREAD_LIMIT_VARIABLES or value != str(nanny_defaults.get(name))
    }
