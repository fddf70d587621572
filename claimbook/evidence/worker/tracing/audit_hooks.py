"""The fallback tracer, for systems without seccomp. It sees only the worker's own Python code.

Once native code or another process may run, the run depends on every file of the project.
"""

import errno
import os
import sys
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from claimbook.evidence.inputs.paths import normalize_path
from claimbook.evidence.worker.bootstrap.sitecustomize import UNTRACED_LISTING, wrap_os_function
from claimbook.evidence.worker.tracing.recorder import AccessRecorder

_UNOBSERVED_EVENTS = (
    *("subprocess.Popen", "os.system", "os.exec", "os.spawn", "os.posix_spawn", "os.fork"),
    *("os.forkpty", "ctypes.dlopen", "ctypes.dlsym", "sqlite3.connect"),
)
# Standard modules that open files or start processes without an audit event.
_UNOBSERVED_MODULES = ("multiprocessing.popen_", "_interpreters", "_dbm", "_gdbm", "_tkinter")


class AuditHookTracer:
    """Reports the file accesses of this interpreter to `recorder`."""

    def __init__(self, recorder: AccessRecorder) -> None:
        self._recorder = recorder
        self._state = threading.local()
        self._handlers: dict[str, Callable[..., None]] = {
            "open": lambda path, _, flags: self._call_with_path(self._on_open, path, flags),
            "os.listdir": self._on_listing,
            "os.scandir": self._on_listing,
            "os.mkdir": lambda path, *_: self._call_with_path(recorder.record_creation, path),
            "os.symlink": lambda _, path, *__: self._call_with_path(recorder.record_creation, path),
            "os.rename": self._on_move,
            "os.link": self._on_move,
            "import": self._on_import,
            **dict.fromkeys(_UNOBSERVED_EVENTS, lambda *_: recorder.record_unobserved_access()),
        }

    def install_hooks(self) -> None:
        """Start tracing. It lasts until the process exits."""
        sys.addaudithook(self._on_event)
        for name in ("stat", "lstat", "access"):
            wrap_os_function(name, self._probe_path)

    def finish_run(self) -> None:
        """Call `AccessRecorder.finish_run`, without tracing it."""
        self._call_untraced(self._recorder.finish_run)

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in self._handlers:
            self._call_untraced(self._handlers[event], *arguments)

    def _call_untraced(self, function: Callable[..., None], *arguments: Any) -> None:
        """Call `function`, unless the recorder's own file access caused this call."""
        if not getattr(self._state, "is_recording", False):
            self._state.is_recording = True
            try:
                function(*arguments)
            finally:
                self._state.is_recording = False

    @staticmethod
    def _call_with_path(record: Callable[..., None], path: Any, *arguments: Any) -> None:
        if isinstance(path, str | bytes | os.PathLike):
            record(_to_absolute(path), *arguments)

    def _on_open(self, path: str, flags: int) -> None:
        if self._recorder.is_hidden_bytecode(path, flags):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        self._recorder.record_open(path, flags)

    def _on_listing(self, path: Any) -> None:
        if not vars(self._state).pop("is_listing_announced", False):
            self._call_with_path(self._recorder.record_listing, "." if path is None else path)

    def _on_move(self, source: Any, target: Any, *_: Any) -> None:
        self._recorder.record_move(_to_absolute(source), _to_absolute(target))

    def _on_import(self, name: str, extension_path: str | None, *_: Any) -> None:
        is_native = extension_path and name.partition(".")[0] not in sys.stdlib_module_names
        if is_native or name.startswith(_UNOBSERVED_MODULES):
            self._recorder.record_unobserved_access()

    def _probe_path(
        self, original: Callable[..., Any], path: Any, *arguments: Any, **options: Any
    ) -> Any:
        """Call a function of `os` that raises no audit event."""
        if isinstance(path, str) and path.endswith(UNTRACED_LISTING):
            self._state.is_listing_announced = not getattr(self._state, "is_recording", False)
        elif options.get("dir_fd") is None:
            record = partial(self._recorder.record_probe, reads_size=original.__name__ != "access")
            self._call_untraced(self._call_with_path, record, path)
        return original(path, *arguments, **options)


def _to_absolute(path: Any) -> str:
    path = os.fsdecode(path)
    return normalize_path(path if os.path.isabs(path) else os.path.join(os.getcwd(), path))
