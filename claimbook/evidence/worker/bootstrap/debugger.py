"""Opening pdb on the caller's terminal, in any interpreter that a run starts."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from typing import Any


class DebuggerHooks:
    """Opens the debugger on an uncaught exception, and at `breakpoint()`."""

    def __init__(self, emit_event: Callable[..., None], terminal_path: str) -> None:
        self._emit_event, self._terminal_path = emit_event, terminal_path

    def install_hooks(self) -> None:
        """Start watching. It lasts until the process exits."""
        sys.addaudithook(self._on_audit_event)
        sys.breakpointhook = self._on_breakpoint

    def _on_audit_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "sys.excepthook" and (error := arguments[2]).__traceback__:
            debugger = self._create_debugger()
            print(f"{type(error).__name__}: {error}", file=debugger.stdout)
            debugger.reset()
            debugger.interaction(None, error.__traceback__)

    def _on_breakpoint(self, *_: object, **__: object) -> None:
        self._create_debugger().set_trace(sys._getframe(1))

    def _create_debugger(self) -> Any:
        import pdb

        self._emit_event("DebuggerOpened")
        # A worker leads no terminal session, and must not take over the caller's.
        descriptor = os.open(self._terminal_path, os.O_RDWR | os.O_NOCTTY)
        # A Jupyter kernel replaces the class with a subclass that reads from its client.
        debugger_type = next(base for base in pdb.Pdb.__mro__ if base.__module__ == "pdb")
        debugger = debugger_type(
            stdin=open(descriptor),  # noqa: SIM115
            stdout=open(os.dup(descriptor), "w", buffering=1),  # noqa: SIM115
            nosigint=True,
        )
        print("\nDebugging; this run leaves no receipt. `c` continues.", file=debugger.stdout)
        return debugger
