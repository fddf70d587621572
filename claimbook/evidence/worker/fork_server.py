"""A process that forks a worker for each job, which is faster than starting an interpreter.

It runs none of a record's code, so every job starts from the same state. Its argument is the
supervisor's cancellation descriptor, and its standard input is the control socket.
"""

import gc
import os
import signal
import socket
import sys
from contextlib import suppress

from claimbook.evidence.worker import main as worker
from claimbook.evidence.worker import shutdown
from claimbook.evidence.worker.parent_channel import ParentChannel, receive_request
from claimbook.evidence.worker.preloading import steps
from claimbook.evidence.worker.preloading.patches import LibrarySnapshot
from claimbook.evidence.worker.protocol import INTEGER, PreloadTarget, Request
from claimbook.evidence.worker.supervisor import Supervisor, fork_server
from claimbook.evidence.worker.tracing.audit_hooks import AuditHookTracer
from claimbook.evidence.worker.tracing.recorder import AccessRecorder, create_recorder


def serve_requests(control: socket.socket, supervisor: Supervisor) -> None:
    """Serve one request at a time, until EOF on `control`. A worker returns after its job."""
    libraries: LibrarySnapshot | None = LibrarySnapshot()
    gc.freeze()  # otherwise a collection in a child would copy all inherited pages
    while descriptors := socket.recv_fds(control, 1, 2)[1]:
        channel, output = socket.socket(fileno=descriptors[0]), descriptors[1]
        channel.set_inheritable(False)
        request = receive_request(channel)
        recorder = create_recorder(request)
        supervisor.start_tracing(request)
        if isinstance(request.target, PreloadTarget):
            channel.close()
            _redirect_output(output)
            libraries = steps.preload_steps(request.target, request.events_path, supervisor)
            control.sendall(INTEGER.pack(0))
            continue
        if not (pid := os.fork()):
            control.close()
            supervisor.channel.close()
            os.setpgid(0, 0)
            _redirect_output(output)
            _run_worker(request, channel, recorder, libraries, is_traced=supervisor.is_tracing)
            return
        channel.close()
        os.close(output)
        control.sendall(INTEGER.pack(pid))
        exit_status = _wait_for_process(pid)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)  # the orphans, where there is no subreaper
        supervisor.finish_tracing()
        control.sendall(INTEGER.pack(exit_status))
    os._exit(0)


def _redirect_output(descriptor: int) -> None:
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
    os.close(descriptor)


def _run_worker(
    request: Request,
    channel: socket.socket,
    recorder: AccessRecorder,
    libraries: LibrarySnapshot | None,
    *,
    is_traced: bool,
) -> None:
    """Run `request`, and report its outcome. `is_traced` refers to its system calls."""
    last_module, parent = next(reversed(sys.modules)), ParentChannel(channel, request)
    steps.reseed_generators()
    if fallback := None if is_traced else AuditHookTracer(recorder):
        fallback.install_hooks()
    libraries = libraries if is_traced and request.offers_steps else None
    outcome = worker.run_request(request, parent, recorder.scope, libraries)
    if fallback:
        fallback.finish_run()
    parent.emit_event(outcome)
    shutdown.exit_early(last_module, channel)


def _wait_for_process(pid: int) -> int:
    """Return the exit status of the child `pid`, reaping orphans in the meantime."""
    while (result := os.wait())[0] != pid:
        pass
    return os.waitstatus_to_exitcode(result[1])


def main() -> None:
    control = socket.socket(fileno=os.dup(0))
    with open(os.devnull) as null_device:
        os.dup2(null_device.fileno(), 0)
    with suppress(ConnectionError):
        serve_requests(control, fork_server(control, int(sys.argv.pop())))


if __name__ == "__main__":
    main()
