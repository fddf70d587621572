"""Starting a `worker.fork_server` process, and reading what it and its workers send."""

import os
import signal
import site
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import IO

from claimbook.evidence.worker import protocol
from claimbook.record.filesystem import layout

type Signatures = dict[str, tuple[int, ...] | None]  # by path; the first item is its `st_ctime_ns`

POLL_SECONDS = 0.1
EXIT_TIMEOUT_SECONDS = 5
_SERVER_MODULE = "claimbook.evidence.worker.fork_server"


class ForkServer:
    """The parent's handle on a server that has run nothing.

    Attributes:
        steps: What the server ran before its first job.
        output: What those steps printed.
        is_reusable: False once it has died or is closed.
    """

    def __init__(self, environment: Mapping[str, str]) -> None:
        self.environment, self.is_reusable = environment, True
        self.steps: list[protocol.PreloadStep] = []
        self.output = b""
        # Installing or removing a package changes one of these directories.
        self._signatures = read_signatures([*site.getsitepackages(), site.getusersitepackages()])
        self.control, child_control = socket.socketpair()
        self._cancellation, child_cancellation = socket.socketpair()
        with child_control, child_cancellation:
            descriptor = child_cancellation.fileno()
            self._supervisor = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", _SERVER_MODULE, str(descriptor)],
                env=environment,
                stdin=child_control.fileno(),
                stdout=subprocess.DEVNULL,
                pass_fds=[descriptor],
                start_new_session=True,
            )

    def send_request(self, request: protocol.Request, output_descriptor: int) -> socket.socket:
        """Start `request`, which prints to `output_descriptor`. Return the worker's channel."""
        channel, child_channel = socket.socketpair()
        with suppress(ConnectionError):
            with child_channel:
                socket.send_fds(self.control, [b"."], [child_channel.fileno(), output_descriptor])
            channel.sendall(protocol.encode_message(request))
        return channel

    def is_current(self) -> bool:
        """Return whether the files that the server loaded are unchanged."""
        return read_signatures(self._signatures) == self._signatures

    def list_changed_reads(self) -> list[protocol.Message]:
        """Return the events of `AccessRecorder.finish_run` for the files that the steps read."""
        return []

    def receive_integer(self) -> int | None:
        """Return the server's next process id or exit status, or None if it has died."""
        with suppress(ConnectionError):
            if data := self.control.recv(protocol.INTEGER.size, socket.MSG_WAITALL):
                return int(protocol.INTEGER.unpack(data)[0])
        self.is_reusable = False
        return None

    def close(self) -> None:
        """End the server and all its descendants."""
        self.is_reusable = False
        self.control.close()
        self._cancellation.close()
        try:
            self._supervisor.wait(EXIT_TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:  # a script has stopped it
            kill_process_group(self._supervisor.pid)
            self._supervisor.wait()


def kill_process_group(pid: int) -> None:
    """Kill the process group that `pid` leads, if it exists."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)


def read_signatures(paths: Iterable[str]) -> Signatures:
    """Map each of `paths` to a value that changes with its file, or to None if it has none."""
    signatures: Signatures = dict.fromkeys(paths)
    for path in signatures:
        try:
            stat = os.stat(path)
        except OSError:
            continue
        signatures[path] = stat.st_ctime_ns, stat.st_mtime_ns, stat.st_size, stat.st_ino
    return signatures


def create_events_file() -> IO[bytes]:
    """Return a new temporary file, whose name exempts it from tracing."""
    return tempfile.NamedTemporaryFile(prefix=f"{layout.CACHE}-events-")


def read_events(file: IO[bytes]) -> list[protocol.Message]:
    """Return the complete events that were appended to `file` since the previous call."""
    *lines, incomplete_line = file.read().split(b"\n")
    file.seek(-len(incomplete_line), os.SEEK_CUR)
    return [protocol.decode_message(line) for line in lines]
