"""A worker's connection to the process that requested the job."""

import os
import pickle
import socket
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from claimbook.evidence.run import Run, RunHost, StepResult
from claimbook.evidence.worker.bootstrap.sitecustomize import append_event
from claimbook.evidence.worker.protocol import (
    CONTINUE,
    Failure,
    FileDownloaded,
    Message,
    ParamRead,
    PreloadOffered,
    PreloadStep,
    ProgressReported,
    Request,
    ScriptTarget,
    StartupFailure,
    StepRequested,
    StepTarget,
    decode_message,
    encode_message,
)


class StepError(Exception):
    """A shared step gave no result. Unless the script catches this, `outcome` is its own too."""

    def __init__(self, outcome: Failure | StartupFailure) -> None:
        super().__init__(outcome.message)
        self.outcome = outcome


def emit_event(events_path: str, event: Message) -> None:
    """Append `event` to the job's event file. Any process of the job may call this."""
    append_event(events_path, encode_message(event))


def receive_request(channel: socket.socket) -> Request:
    """Read the one request that the parent process sends on `channel`."""
    with channel.makefile("rb") as file:
        request = decode_message(file.readline())
    assert isinstance(request, Request)
    return request


class ParentChannel(RunHost):
    """Forwards a `Run`'s calls to the parent process."""

    def __init__(self, channel: socket.socket, request: Request) -> None:
        super().__init__(Path(request.root))
        self._channel, self._events_path = channel, request.events_path
        self._can_share_steps = isinstance(request.target, ScriptTarget | StepTarget)
        self._pid, self._step_lock = os.getpid(), threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return RunHost, (self.download_directory.parents[1],)

    def emit_event(self, event: Message) -> None:
        """Send `event` to the parent process."""
        emit_event(self._events_path, event)

    def _emit_request(self, event: Message) -> None:
        self.emit_event(event)
        self._channel.sendall(b".")  # otherwise the parent reads the event at its next poll

    def report_progress(self, message: str, done: int | None, total: int | None) -> None:
        counts = (None if count is None else int(count) for count in (done, total))
        self.emit_event(ProgressReported(str(message), *counts))

    def report_param_read(self, key: str) -> None:
        self.emit_event(ParamRead(key))

    def report_download(self, path: Path) -> None:
        self.emit_event(FileDownloaded(path.parent.name, path.name))

    def offer_preload(self, step: PreloadStep, local_modules: list[str]) -> None:
        """Exit if the parent process restarts the job in a server that has run `step`."""
        self._emit_request(PreloadOffered(vars(step), local_modules))
        if self._channel.recv(1) != CONTINUE:
            os._exit(0)

    def run_step(self, step: Callable[[Run], Any], params: dict[str, Any]) -> StepResult:
        if not self._can_share_steps:
            return super().run_step(step, params)
        if os.getpid() != self._pid:
            raise RuntimeError("run.cached must be called in the script's own process")
        with self._step_lock:
            self._emit_request(StepRequested(step.__module__, step.__qualname__, params))
            (descriptor,) = socket.recv_fds(self._channel, 1, 1)[1]
            with open(descriptor, "rb") as file:
                result = pickle.load(file)
        if not isinstance(result, StepResult):
            raise StepError(result)
        return result
