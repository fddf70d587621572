"""Starting workers, reading their events and output, and ensuring that their processes end."""

import math
import os
import select
import signal
import socket
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from copy import replace
from dataclasses import dataclass
from threading import Event
from typing import IO, NamedTuple

from claimbook.evidence.execution.servers.fork_server import (
    EXIT_TIMEOUT_SECONDS,
    POLL_SECONDS,
    ForkServer,
    create_events_file,
    kill_process_group,
    read_events,
)
from claimbook.evidence.execution.servers.server_cache import ServerCache
from claimbook.evidence.worker import protocol
from claimbook.evidence.worker.protocol import Message, Request

MAX_OUTPUT_BYTES = 2**20  # the end of the output is kept
THREAD_LIMIT_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")

type SendFile = Callable[[IO[bytes]], None]  # passes an open file to the worker


class ProcessResult(NamedTuple):
    exit_status: int | None  # negative for a signal; None if it was stopped at its deadline
    output: bytes


class RequestCallbacks(NamedTuple):
    get_deadline: Callable[[], float]
    on_event: Callable[[Message, SendFile], None]
    on_output: Callable[[bytes], None]
    can_restart: Callable[[], bool]  # whether the events so far allow repeating the run


@dataclass
class _Worker:
    channel: socket.socket
    output: IO[bytes]
    exit_status: int | None = None

    def send_file(self, file: IO[bytes]) -> None:
        with suppress(ConnectionError):
            socket.send_fds(self.channel, [b"."], [file.fileno()])

    def receive_notice(self) -> bytes:
        """Read the byte with which the worker announces that it waits, or nothing at EOF."""
        with suppress(ConnectionError):
            return self.channel.recv(1)
        return b""

    def send_data(self, data: bytes) -> None:
        with suppress(ConnectionError):
            self.channel.sendall(data)


class WorkerPool:
    """Runs each request in a new process. `max_workers` of them divide the cores.

    With `preloads`, a script may be restarted in a server that has already run its first steps.
    """

    def __init__(
        self,
        servers: ServerCache,
        max_workers: int,
        environment: Mapping[str, str],
        *,
        preloads: bool = False,
    ) -> None:
        core_count = max((os.process_cpu_count() or 1) // max_workers, 1)
        limits = dict.fromkeys(THREAD_LIMIT_VARIABLES, str(core_count)) if max_workers > 1 else {}
        # Dask sets its own hash seed, and the order of a set must not depend on the executor.
        self._environment = limits | dict(environment) | {"PYTHONHASHSEED": "0"}
        self._servers, self._preloads = servers, preloads
        self.cancel_event = Event()

    def run_request(self, request: Request, callbacks: RequestCallbacks) -> ProcessResult:
        """Run `request` until it exits or its deadline passes, and pass on its events and output.

        Raises:
            CancelledError: If `cancel_event` is set first.
        """
        is_script = isinstance(request.target, protocol.ScriptTarget | protocol.StepTarget)
        request = replace(request, offers_steps=self._preloads and is_script)
        execution = _Execution(request, callbacks, self._servers, self.cancel_event)
        return execution.run_attempts(self._servers.acquire_plain(self._environment))


class _Execution:
    """The workers of one request. Each but the last ends at a step that the next has preloaded."""

    def __init__(
        self,
        request: Request,
        callbacks: RequestCallbacks,
        servers: ServerCache,
        cancel_event: Event,
    ) -> None:
        self._request, self._callbacks = request, callbacks
        self._servers, self._cancel_event = servers, cancel_event
        self._steps: list[protocol.PreloadStep] = []  # that the workers offered
        self._successor: ForkServer | None = None
        self._preload_seconds = 0.0  # not counted toward the timeout
        self._output = bytearray()
        self._repeated_output = b""  # what the current worker is expected to print again

    def run_attempts(self, server: ForkServer) -> ProcessResult:
        """Run the request in a worker of `server`, then of each successor. Release them all."""
        script_output = b""
        try:
            while True:
                start = len(self._output)
                exit_status = self._run_attempt(server)
                if exit_status is None or not (successor := self._successor):
                    return ProcessResult(exit_status, bytes(self._output))
                script_output += self._output[start:]
                self._append_output(successor.output.removeprefix(server.output))
                server, self._successor, self._repeated_output = successor, None, script_output
        finally:
            if self._successor:
                self._servers.release_server(self._successor)

    def _run_attempt(self, server: ForkServer) -> int | None:
        """Return the exit status of one worker of `server`, or None at the deadline."""
        with ExitStack() as cleanup:
            cleanup.callback(self._servers.release_server, server)
            events = cleanup.enter_context(create_events_file())
            request = replace(self._request, events_path=events.name)
            worker = cleanup.enter_context(_start_worker(server, request))
            poller, exit_deadline = select.poll(), math.inf
            for source in (worker.output, worker.channel, server.control):
                poller.register(source, select.POLLIN)
            while worker.exit_status is None and time.monotonic() < min(
                self._get_deadline(), exit_deadline
            ):
                if self._cancel_event.is_set():
                    raise CancelledError
                ready = dict(poller.poll(POLL_SECONDS * 1000))
                if has_exited := server.control.fileno() in ready:
                    exit_status = server.receive_integer()  # None if the script killed its server
                    worker.exit_status = -signal.SIGKILL if exit_status is None else exit_status
                if worker.output.fileno() in ready or has_exited:
                    if chunk := worker.output.read(MAX_OUTPUT_BYTES):
                        self._append_output(chunk)
                    elif chunk == b"":
                        with suppress(KeyError):
                            poller.unregister(worker.output)
                if worker.channel.fileno() in ready and not worker.receive_notice():
                    poller.unregister(worker.channel)
                for event in read_events(events):
                    if isinstance(event, protocol.Outcome):
                        # A thread that the script left running must not delay the result.
                        exit_deadline = time.monotonic() + EXIT_TIMEOUT_SECONDS
                    elif isinstance(event, protocol.PreloadOffered):
                        self._answer_offer(event, server, worker)
                    self._callbacks.on_event(event, worker.send_file)
            for event in server.list_changed_reads():
                self._callbacks.on_event(event, worker.send_file)
        return worker.exit_status

    def _get_deadline(self) -> float:
        return self._callbacks.get_deadline() + self._preload_seconds

    def _answer_offer(
        self, offer: protocol.PreloadOffered, server: ForkServer, worker: _Worker
    ) -> None:
        def should_stop() -> bool:
            return self._cancel_event.is_set() or time.monotonic() >= self._get_deadline()

        start_time = time.monotonic()
        self._steps.append(protocol.PreloadStep(**offer.step))
        if self._callbacks.can_restart() and (
            acquired := self._servers.acquire_preloaded(
                server.environment,
                self._steps.copy(),
                offer.local_modules,
                self._request,
                should_stop,
            )
        ):
            self._successor, events = acquired
            for event in events:
                self._callbacks.on_event(event, worker.send_file)
        self._preload_seconds += time.monotonic() - start_time
        worker.send_data(protocol.RESTART if self._successor else protocol.CONTINUE)

    def _append_output(self, chunk: bytes) -> None:
        if self._repeated_output.startswith(chunk):
            self._repeated_output = self._repeated_output[len(chunk) :]
            return
        chunk, self._repeated_output = chunk.removeprefix(self._repeated_output), b""
        self._callbacks.on_output(chunk)
        self._output += chunk
        del self._output[:-MAX_OUTPUT_BYTES]


@contextmanager
def _start_worker(server: ForkServer, request: Request) -> Iterator[_Worker]:
    """Yield a worker for `request`. On exit, it and all its descendants have ended."""
    output_reader, output_writer = os.pipe()
    os.set_blocking(output_reader, False)
    with open(output_reader, "rb", buffering=0) as output:
        with open(output_writer, "wb"):
            worker = _Worker(server.send_request(request, output_writer), output)
        with worker.channel:
            if (pid := server.receive_integer()) is None:
                raise OSError("cannot start a worker: the fork server exited")
            try:
                yield worker
            finally:
                if worker.exit_status is None or not server.is_reusable:
                    server.close()
                    kill_process_group(pid)  # where there is no subreaper, or no supervisor
