"""A parallel map over forked processes."""

import gc
import os
import threading
import warnings
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, suppress
lazy import multiprocessing
lazy from multiprocessing.connection import Connection

_MAX_WORKERS = 8
_MIN_BATCHES = 4


def map_in_processes[A, B](function: Callable[[A], B], batches: Sequence[A]) -> Generator[B]:
    """Yield `function(batch)` in order, using forked workers if that is safe and worthwhile.

    `function` must not use the store. A process pool is unsuitable: its workers would outlive a
    killed parent and keep the record's lock.
    """
    worker_count = min(os.process_cpu_count() or 1, _MAX_WORKERS)
    if worker_count < 2 or len(batches) < _MIN_BATCHES or not _can_fork():
        yield from map(function, batches)
        return
    with ExitStack() as cleanup:
        pipes: list[Connection] = []
        for worker_index in range(worker_count):
            reader, writer = multiprocessing.Pipe(duplex=False)
            pipes.append(cleanup.enter_context(reader))
            arguments = function, batches[worker_index::worker_count], writer, pipes
            worker = multiprocessing.get_context("fork").Process(target=_run_worker, args=arguments)
            with writer, warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                worker.start()
            cleanup.callback(worker.join)
        for pipe in pipes:
            cleanup.callback(pipe.close)  # the worker then exits after its current batch
        for index, batch in enumerate(batches):
            try:
                result = pipes[index % worker_count].recv()
            except EOFError, OSError:  # the worker failed; rerun here to raise its exception
                result = function(batch)
            yield result


def _can_fork() -> bool:
    return threading.active_count() == 1 and not multiprocessing.current_process().daemon


def _run_worker[A](
    function: Callable[[A], object],
    batches: Sequence[A],
    pipe: Connection,
    inherited_pipes: list[Connection],
) -> None:
    gc.freeze()  # a collection would otherwise copy every page of the parent's objects
    for inherited_pipe in inherited_pipes:
        inherited_pipe.close()
    with suppress(BaseException):
        for batch in batches:
            pipe.send(function(batch))
