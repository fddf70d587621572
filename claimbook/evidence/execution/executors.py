"""Executors, which decide where a job runs."""

import os
from pathlib import Path
from typing import Protocol

from claimbook.evidence.execution.planner import Job
from claimbook.schema.errors import InputError
lazy from claimbook.evidence.execution.dask_executor import DaskExecutor
lazy from claimbook.evidence.execution.job_runner import JobRunner, RunReport
lazy from claimbook.evidence.execution.servers.server_cache import ServerCache
lazy from claimbook.evidence.execution.worker_pool import WorkerPool
lazy from claimbook.evidence.run import Progress
lazy from claimbook.evidence.worker.bootstrap.sitecustomize import TERMINAL_VARIABLE

_MAX_CLUSTER_JOBS = 256


class Executor(Protocol):
    max_workers: int  # how many threads may call `run_job` at once

    def run_job(self, job: Job, progress: Progress) -> RunReport:
        """Run `job` to its end, or raise `CancelledError` after `cancel_jobs`."""

    def cancel_jobs(self) -> None:
        """Make every call of `run_job` end soon."""

    def close(self) -> None:
        """Release the executor's processes and connections."""


class LocalExecutor:
    """Runs jobs on this machine."""

    def __init__(self, root: Path, max_workers: int, pool: WorkerPool) -> None:
        self.max_workers, self._pool, self._runner = max_workers, pool, JobRunner(root, pool)

    def run_job(self, job: Job, progress: Progress) -> RunReport:
        return self._runner.run_job(job, progress)

    def cancel_jobs(self) -> None:
        self._pool.cancel_event.set()

    def close(self) -> None:
        pass  # its fork servers belong to the factory


class ExecutorFactory:
    """Creates the executor of each round of one command, and keeps fork servers until `close`.

    Jobs run on the Dask `scheduler`, or else locally. With `terminal_path`, a failure opens the
    debugger there.
    """

    def __init__(
        self,
        root: Path,
        max_workers: int | None,
        scheduler: str | None,
        terminal_path: str,
        *,
        is_watching: bool,
    ) -> None:
        self._root, self._max_workers, self._scheduler = root, max_workers, scheduler
        self._terminal_path, self._is_watching = terminal_path, is_watching
        self._servers: ServerCache | None = None

    def create_executor(self, job_count: int) -> Executor:
        """Return an executor for `job_count` jobs."""
        if self._scheduler is None:
            return self._create_local_executor(job_count)
        max_workers = min(self._max_workers or _MAX_CLUSTER_JOBS, job_count)
        try:
            return DaskExecutor(self._root, self._scheduler, max_workers)
        except ModuleNotFoundError:
            message = 'a scheduler needs the `cluster` extra: pip install ".[cluster]" in a clone'
            raise InputError(message) from None

    def _create_local_executor(self, job_count: int) -> LocalExecutor:
        max_workers, terminal_path = min(self._max_workers or 1, job_count), self._terminal_path
        environment = os.environ | ({TERMINAL_VARIABLE: terminal_path} if terminal_path else {})
        # Preloading pays only if a server runs a second job. A breakpoint must not be repeated.
        preloads = (self._is_watching or job_count > max_workers) and not terminal_path
        self._servers = self._servers or ServerCache()
        pool = WorkerPool(self._servers, max_workers, environment, preloads=preloads)
        return LocalExecutor(self._root, max_workers, pool)

    def close(self) -> None:
        if self._servers:
            self._servers.close()
