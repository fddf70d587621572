"""The tracer that sees the system calls of a worker and of all its descendants."""

import errno
import os
import re
import sys
import traceback

from claimbook.evidence.inputs.paths import normalize_path
from claimbook.evidence.worker.bootstrap.sitecustomize import UNTRACED_LISTING
from claimbook.evidence.worker.tracing.recorder import AccessRecorder
from claimbook.evidence.worker.tracing.seccomp import Listener, Notification

_AT_FDCWD = -100
_O_PATH, _O_TMPFILE_BIT = 0o10000000, 0o20000000
# The call fails by itself for a bad pointer or descriptor, or its caller has exited.
_HARMLESS_ERRORS = {errno.EFAULT, errno.ENOENT, errno.ESRCH}
_PROCESS_LINK = re.compile(r"/proc/(?:self|thread-self)/(cwd|root)(?=/)")


class SystemCallTracer:
    """Reports each notification of `listener` to `recorder`, if set, before the call proceeds."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self.recorder: AccessRecorder | None = None
        # By thread, until its next `open`: the directory that it will open, and then will list.
        self._announced_listings: dict[int, str] = {}
        self._untraced_listings: dict[int, str] = {}

    def serve_notifications(self) -> None:
        """Handle system calls until no traced process remains."""
        for notification in self._listener.iter_notifications():
            error_number, recorder = 0, self.recorder
            try:
                error_number = self._handle_call(notification, recorder) if recorder else 0
            except Exception as error:  # the run must go on, without being trusted as fully traced
                if not isinstance(error, OSError):
                    traceback.print_exc()
                if recorder and getattr(error, "errno", None) not in _HARMLESS_ERRORS:
                    recorder.record_unobserved_access()
            self._listener.send_response(notification, error_number)

    def _handle_call(self, notification: Notification, recorder: AccessRecorder) -> int:
        """Record one call. Return the error number with which it must fail, or 0."""
        _, thread_id, system_call, arguments = notification

        def read_path(index: int, directory_index: int | None = None) -> str:
            directory = _AT_FDCWD if directory_index is None else arguments[directory_index]
            return self._read_path(thread_id, arguments[index], directory)

        match system_call:
            case "newfstatat" | "statx":
                recorder.record_probe(normalize_path(read_path(1, 0)), reads_size=True)
            case "openat":
                return self._handle_open(recorder, thread_id, read_path(1, 0), arguments[2])
            case "open":
                return self._handle_open(recorder, thread_id, read_path(0), arguments[1])
            case "openat2":
                flags = self._listener.read_memory(thread_id, arguments[2], 8)
                return self._handle_open(
                    recorder, thread_id, read_path(1, 0), int.from_bytes(flags, sys.byteorder)
                )
            case "creat":
                recorder.record_write(normalize_path(read_path(0)), is_created=True)
            case "getdents64" | "getdents":
                path = _read_descriptor_path(thread_id, arguments[0])
                if path != self._untraced_listings.get(thread_id):
                    recorder.record_listing(path)
            case "stat" | "lstat":
                recorder.record_probe(normalize_path(read_path(0)), reads_size=True)
            case "access":
                self._handle_access(recorder, thread_id, read_path(0))
            case "faccessat" | "faccessat2":
                self._handle_access(recorder, thread_id, read_path(1, 0))
            case "execve":
                recorder.record_read(normalize_path(read_path(0)))
            case "execveat":
                recorder.record_read(normalize_path(read_path(1, 0)))
            case "rename" | "link":
                recorder.record_move(normalize_path(read_path(0)), normalize_path(read_path(1)))
            case "renameat" | "renameat2" | "linkat":
                recorder.record_move(
                    normalize_path(read_path(1, 0)), normalize_path(read_path(3, 2))
                )
            case "mkdir":
                recorder.record_creation(normalize_path(read_path(0)))
            case "mkdirat":
                recorder.record_creation(normalize_path(read_path(1, 0)))
            case "symlink":
                recorder.record_creation(normalize_path(read_path(1)))
            case "symlinkat":
                recorder.record_creation(normalize_path(read_path(2, 1)))
            case _:
                recorder.record_unobserved_access()
        return 0

    def _handle_access(self, recorder: AccessRecorder, thread_id: int, raw_path: str) -> None:
        if raw_path.endswith(UNTRACED_LISTING):
            self._announced_listings[thread_id] = normalize_path(raw_path)
        else:
            recorder.record_probe(normalize_path(raw_path))

    def _handle_open(
        self, recorder: AccessRecorder, thread_id: int, raw_path: str, flags: int
    ) -> int:
        path = normalize_path(raw_path)
        self._untraced_listings.pop(thread_id, None)
        if self._announced_listings.pop(thread_id, None) == path:
            self._untraced_listings[thread_id] = recorder.scope.resolve_links(path)
        elif flags & (_O_PATH | _O_TMPFILE_BIT):  # no write; the former can be reopened to read
            recorder.record_read(path)
        elif recorder.is_hidden_bytecode(path, flags):
            return errno.ENOENT
        else:
            recorder.record_open(path, flags)
        return 0

    def _read_path(self, thread_id: int, address: int, directory_descriptor: int) -> str:
        """Return the absolute path that the thread passed at `address`."""
        path = os.fsdecode(self._listener.read_string(thread_id, address))
        if not path.startswith("/"):
            return f"{_read_descriptor_path(thread_id, directory_descriptor)}/{path}"
        if link := _PROCESS_LINK.match(path):
            return os.readlink(f"/proc/{thread_id}/{link[1]}") + path[link.end() :]
        return path


def _read_descriptor_path(thread_id: int, argument: int) -> str:
    descriptor = (argument + 2**31) % 2**32 - 2**31  # the register holds a C int
    link = "cwd" if descriptor == _AT_FDCWD else f"fd/{descriptor}"
    return os.readlink(f"/proc/{thread_id}/{link}")
