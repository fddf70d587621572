"""The parent of a fork server. It traces the server's process tree, and in the end kills it."""

import os
import select
import signal
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

lazy import psutil

from claimbook.evidence.worker.parent_channel import emit_event
from claimbook.evidence.worker.protocol import (
    Request,
    TracingStarted,
    decode_message,
    encode_message,
)
from claimbook.evidence.worker.tracing import seccomp
from claimbook.evidence.worker.tracing.recorder import create_recorder
from claimbook.evidence.worker.tracing.system_calls import SystemCallTracer

_KILL_ORPHANS, _FINISH_TRACING = b"kill\n", b"finish\n"  # any other line is a `Request`


class Supervisor:
    """The fork server's connection to its supervisor.

    Attributes:
        is_tracing: Whether the supervisor sees system calls.
    """

    def __init__(self, channel: socket.socket) -> None:
        self.channel, self.is_tracing = channel, seccomp.send_listener(channel)
        if not self.is_tracing:
            channel.sendall(b".")

    def start_tracing(self, request: Request) -> None:
        """Append the events of all traced processes to the file of `request`, from now on."""
        self._send_line(encode_message(request))

    def finish_tracing(self) -> None:
        """Kill and reap the server's descendants, and call `AccessRecorder.finish_run`."""
        _reap_descendants(lambda: self._send_line(_KILL_ORPHANS))
        self._send_line(_FINISH_TRACING)

    def _send_line(self, line: bytes) -> None:
        self.channel.sendall(line)
        if not self.channel.recv(1):
            raise ConnectionError("the supervisor has exited")


def fork_server(control: socket.socket, cancellation: int) -> Supervisor:
    """Fork, and return only in the child. End of file on `cancellation` kills its process tree."""
    channel, server_channel = socket.socketpair()
    server_pid = os.fork()
    seccomp.enable_subreaper()
    if server_pid:
        control.close()
        server_channel.close()
        _supervise_server(server_pid, channel, cancellation)
    channel.close()
    os.close(cancellation)
    return Supervisor(server_channel)


def _supervise_server(server_pid: int, channel: socket.socket, cancellation: int) -> NoReturn:
    try:
        with suppress(ConnectionError):
            _serve_commands(server_pid, channel, cancellation)
    finally:
        os.kill(server_pid, signal.SIGKILL)
        os.waitpid(server_pid, 0)
        _reap_descendants(lambda: _kill_descendants(os.getpid()))
    os._exit(0)


def _serve_commands(server_pid: int, channel: socket.socket, cancellation: int) -> None:
    tracer = None
    if listeners := socket.recv_fds(channel, 1, 1)[1]:
        tracer = SystemCallTracer(seccomp.Listener(listeners[0]))
        threading.Thread(target=tracer.serve_notifications, daemon=True).start()
    poller, lines = select.poll(), channel.makefile("rb")
    for source in (channel, cancellation):
        poller.register(source, select.POLLIN)
    while cancellation not in dict(poller.poll()) and (line := lines.readline()):
        if line == _KILL_ORPHANS:
            _kill_descendants(server_pid)
        elif line != _FINISH_TRACING:
            request = decode_message(line)
            assert isinstance(request, Request)
            emit_event(
                request.events_path, TracingStarted("system-calls" if tracer else "fallback")
            )
            if tracer:
                tracer.recorder = create_recorder(request)
        elif tracer and (recorder := tracer.recorder):
            tracer.recorder = None
            recorder.finish_run()
        channel.sendall(b".")


def _kill_descendants(pid: int) -> None:
    for process in psutil.Process(pid).children(recursive=True):
        with suppress(psutil.Error):
            process.kill()


def _reap_descendants(kill_descendants: Callable[[], None]) -> None:
    with suppress(ChildProcessError):
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                kill_descendants()
                os.wait()
