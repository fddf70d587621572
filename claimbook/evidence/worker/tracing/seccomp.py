"""A binding to Linux's seccomp user notification. See seccomp(2) and seccomp_unotify(2).

The filter suspends a thread in each system call that takes a path, until the listener responds.
"""

import array  # noqa: F401 (`socket.send_fds` imports it, which would block under the filter)
import ctypes
import errno
import fcntl
import os
import select
import socket
import struct
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

TRACING_VARIABLE = "CLAIMBOOK_TRACING"

# The numbers of each system call on x86-64 and on AArch64, which lacks the legacy ones.
_NUMBERS: dict[str, tuple[int, int | None]] = {
    "open": (2, None),
    "openat": (257, 56),
    "openat2": (437, 437),
    "creat": (85, None),
    "execve": (59, 221),
    "execveat": (322, 281),
    "stat": (4, None),
    "lstat": (6, None),
    "newfstatat": (262, 79),
    "statx": (332, 291),
    "access": (21, None),
    "faccessat": (269, 48),
    "faccessat2": (439, 439),
    "getdents": (78, None),
    "getdents64": (217, 61),
    "rename": (82, None),
    "renameat": (264, 38),
    "renameat2": (316, 276),
    "link": (86, None),
    "linkat": (265, 37),
    "mkdir": (83, None),
    "mkdirat": (258, 34),
    "symlink": (88, None),
    "symlinkat": (266, 36),
}
_IO_URING_SETUP = 425


class _Architecture(NamedTuple):
    column: int  # in `_NUMBERS`
    audit_id: int
    seccomp_number: int


_ARCHITECTURES = {
    "x86_64": _Architecture(0, 0xC000003E, 317),
    "aarch64": _Architecture(1, 0xC00000B7, 277),
}
_X32_SYSCALL_BIT = 0x40000000
_AT_EMPTY_PATH = 0x1000
_FLAGS_ARGUMENTS = {"newfstatat": 3, "statx": 2}
_PR_SET_CHILD_SUBREAPER, _PR_SET_NO_NEW_PRIVS = 36, 38
_SET_MODE_FILTER = 1
_FLAG_SPEC_ALLOW, _FLAG_NEW_LISTENER, _FLAG_WAIT_KILLABLE_RECV = 1 << 2, 1 << 3, 1 << 5
_ALLOW, _NOTIFY, _FAIL = 0x7FFF0000, 0x7FC00000, 0x00050000
_LOAD, _JUMP_EQUAL, _JUMP_AT_LEAST, _JUMP_ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_IOCTL_RECEIVE, _IOCTL_SEND, _IOCTL_SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
_FD_SYNC_WAKE_UP = _RESPONSE_CONTINUE = 1
_NOTIFICATION = struct.Struct("=QIIiIQ6Q")
_RESPONSE = struct.Struct("=QqiI")
_PATH_MAX, _PAGE_SIZE = 4096, 4096

_libc = ctypes.CDLL(None, use_errno=True)


class Notification(NamedTuple):
    id: int
    thread_id: int
    system_call: str | None  # None: a call of another architecture, such as from a 32-bit program
    arguments: list[int]


def _get_architecture() -> _Architecture | None:
    """Return this machine's architecture, or None if its kernel cannot continue a system call."""
    system = os.uname()
    if sys.platform != "linux" or sys.maxsize < 2**32:
        return None
    major, minor, *_ = system.release.replace("-", ".").split(".")
    return _ARCHITECTURES.get(system.machine) if (int(major), int(minor)) >= (5, 5) else None


def _list_system_calls(architecture: _Architecture) -> dict[int, str]:
    numbers = {name: row[architecture.column] for name, row in _NUMBERS.items()}
    return {number: name for name, number in numbers.items() if number is not None}


def _assemble_filter(architecture: _Architecture) -> bytes:
    """Return the BPF program. An instruction is (code, skip if true, skip if false, operand)."""

    def return_if(test: int, operand: int, action: int) -> list[tuple[int, int, int, int]]:
        return [(test, 0, 1, operand), (_RETURN, 0, 0, action)]

    program = [(_LOAD, 0, 0, 4), (_JUMP_EQUAL, 1, 0, architecture.audit_id)]
    program += [(_RETURN, 0, 0, _NOTIFY), (_LOAD, 0, 0, 0)]
    program += return_if(_JUMP_AT_LEAST, _X32_SYSCALL_BIT, _NOTIFY)
    # io_uring opens files without a system call. Its users fall back when it is unavailable.
    program += return_if(_JUMP_EQUAL, _IO_URING_SETUP, _FAIL | errno.ENOSYS)
    for number, name in _list_system_calls(architecture).items():
        if name in _FLAGS_ARGUMENTS:  # with AT_EMPTY_PATH it is `fstat`, which has no path
            program += [(_JUMP_EQUAL, 0, 4, number), (_LOAD, 0, 0, 16 + 8 * _FLAGS_ARGUMENTS[name])]
            program += [*return_if(_JUMP_ANY_BIT, _AT_EMPTY_PATH, _ALLOW), (_RETURN, 0, 0, _NOTIFY)]
        else:
            program += return_if(_JUMP_EQUAL, number, _NOTIFY)
    program.append((_RETURN, 0, 0, _ALLOW))
    return b"".join(struct.pack("=HBBI", *instruction) for instruction in program)


def _set_process_flag(option: int) -> None:
    _libc.prctl(option, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def enable_subreaper() -> None:
    """On Linux, make this process the parent of any descendant that is orphaned."""
    if sys.platform == "linux":
        _set_process_flag(_PR_SET_CHILD_SUBREAPER)


def send_listener(channel: socket.socket) -> bool:
    """Filter this process and its descendants, and send the listener. Return whether that worked.

    Until another process serves the listener, any access to a path blocks, a lazy import too.
    """
    if os.environ.get(TRACING_VARIABLE) == "fallback" or (listener := _install_filter()) is None:
        return False
    socket.send_fds(channel, [b"."], [listener])
    os.close(listener)
    return True


def _install_filter() -> int | None:
    if not (architecture := _get_architecture()):
        return None
    instructions = _assemble_filter(architecture)
    buffer = ctypes.create_string_buffer(instructions)
    program = struct.pack("HP", len(instructions) // 8, ctypes.addressof(buffer))
    _set_process_flag(_PR_SET_NO_NEW_PRIVS)
    flags = _FLAG_NEW_LISTENER | _FLAG_SPEC_ALLOW
    # Since Linux 5.19, a signal need not interrupt a call that the listener is handling.
    for attempt in (flags | _FLAG_WAIT_KILLABLE_RECV, flags):
        arguments = map(ctypes.c_long, (architecture.seccomp_number, _SET_MODE_FILTER, attempt))
        if (listener := _libc.syscall(*arguments, program)) >= 0:
            return int(listener)
    return None  # EBUSY under another listener; EPERM or ENOSYS in some containers


class Listener:
    """Receives the system calls of filtered processes, and reads their memory."""

    def __init__(self, descriptor: int) -> None:
        architecture = _get_architecture()
        assert architecture
        self._descriptor, self._audit_id = descriptor, architecture.audit_id
        self._names = _list_system_calls(architecture)
        self._buffer = ctypes.create_string_buffer(_PATH_MAX)
        vector = ctypes.c_size_t * 2  # struct iovec
        self._local, self._remote = vector(ctypes.addressof(self._buffer), _PATH_MAX), vector()
        self._copy_memory = _libc.process_vm_readv
        pointer, count = ctypes.c_void_p, ctypes.c_ulong
        self._copy_memory.argtypes = [ctypes.c_int, pointer, count, pointer, count, count]
        with suppress(OSError):  # since Linux 6.6, both sides can stay on one core
            fcntl.ioctl(descriptor, _IOCTL_SET_FLAGS, _FD_SYNC_WAKE_UP)

    def iter_notifications(self) -> Iterator[Notification]:
        """Yield each suspended call, until no filtered process remains. Each needs a response."""
        hangups = select.poll()
        hangups.register(self._descriptor, select.POLLHUP)
        while True:
            buffer = bytearray(_NOTIFICATION.size)
            try:
                fcntl.ioctl(self._descriptor, _IOCTL_RECEIVE, buffer)
            except FileNotFoundError, InterruptedError:  # the caller was interrupted or has exited
                if hangups.poll(0):
                    return
                continue
            id, thread_id, _, number, audit_id, _, *arguments = _NOTIFICATION.unpack(buffer)
            name = self._names.get(number) if audit_id == self._audit_id else None
            yield Notification(id, thread_id, name, arguments)

    def send_response(self, notification: Notification, error_number: int = 0) -> None:
        """Let the call proceed, or make it fail with `error_number`."""
        flags = 0 if error_number else _RESPONSE_CONTINUE
        response = bytearray(_RESPONSE.pack(notification.id, 0, -error_number, flags))
        with suppress(FileNotFoundError):  # the caller was interrupted or has exited
            fcntl.ioctl(self._descriptor, _IOCTL_SEND, response)

    def read_memory(self, thread_id: int, address: int, size: int) -> bytes:
        """Return `size` bytes at `address` in the thread's process, or raise `OSError`."""
        self._remote[0], self._remote[1] = address, size
        if (count := self._copy_memory(thread_id, self._local, 1, self._remote, 1, 0)) < 0:
            raise OSError(ctypes.get_errno(), "cannot read the memory of a traced process")
        return ctypes.string_at(self._buffer, count)

    def read_string(self, thread_id: int, address: int) -> bytes:
        """Return the NUL-terminated string at `address`, without reading an unmapped page."""
        data = b""
        while b"\0" not in data and len(data) < _PATH_MAX:
            start = address + len(data)
            data += self.read_memory(thread_id, start, min(512, _PAGE_SIZE - start % _PAGE_SIZE))
        return data.partition(b"\0")[0]
