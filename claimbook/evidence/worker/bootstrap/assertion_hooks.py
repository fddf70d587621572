"""Hooks that report the project's `assert` statements and uncaught exceptions, in any interpreter.

Bytecode is not changed. Counting needs Python 3.12, and an instruction is monitored only until it
first runs, so it costs nothing in a loop.
"""

from __future__ import annotations

import dis
import sys
import traceback
from collections.abc import Callable
from types import CodeType
from typing import Any

_TOOL_ID = 4  # one that `sys.monitoring` does not reserve


class AssertionHooks:
    def __init__(self, emit_event: Callable[..., None], is_library: Callable[[str], bool]) -> None:
        self._emit_event, self._is_library = emit_event, is_library
        # By code object's id: the object, and for each offset its line and whether it raises.
        self._assertions: dict[int, tuple[CodeType, dict[int, tuple[int, bool]]]] = {}
        self._monitoring: Any = getattr(sys, "monitoring", None)

    def install_hooks(self) -> None:
        """Start reporting. It lasts until the process exits."""
        if self._monitoring and self._monitoring.get_tool(_TOOL_ID):
            self._monitoring = None
        if self._monitoring:
            self._monitoring.use_tool_id(_TOOL_ID, "claimbook")
            event = self._monitoring.events.INSTRUCTION
            self._monitoring.register_callback(_TOOL_ID, event, self._on_instruction)
        sys.addaudithook(self._on_audit_event)

    def _on_audit_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec":
            code = arguments[0]
            is_code = self._monitoring and isinstance(code, CodeType)
            if is_code and not self._is_library(code.co_filename):
                self._monitor_code(code)
        elif event == "sys.excepthook":
            self._report_exception(arguments[2])

    def _monitor_code(self, code: CodeType) -> None:
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                self._monitor_code(constant)
        if offsets := _locate_assertions(code):
            self._assertions[id(code)] = code, offsets
            self._monitoring.set_local_events(_TOOL_ID, code, self._monitoring.events.INSTRUCTION)

    def _on_instruction(self, code: CodeType, offset: int) -> object:
        _, offsets = self._assertions.get(id(code), (code, {}))
        if offset in offsets:
            line, has_failed = offsets[offset]
            self._emit_event(
                "AssertionRan", path=code.co_filename, line=line, has_failed=has_failed
            )
        return self._monitoring.DISABLE

    def _report_exception(self, error: BaseException) -> None:
        frames = traceback.extract_tb(error.__traceback__)
        own_frames = [frame for frame in frames if not self._is_library(frame.filename)]
        frame = own_frames[-1] if own_frames else None
        is_raised_here = bool(own_frames) and frame is frames[-1]
        is_missing = isinstance(error, ModuleNotFoundError)
        self._emit_event(
            "ExceptionUncaught",
            type_name=type(error).__name__,
            message=str(error),
            path=frame.filename if frame else "",
            line=frame.lineno if frame else 0,
            statement=(frame.line if frame else None) or "",
            is_assertion=isinstance(error, AssertionError) and is_raised_here,
            missing_module=getattr(error, "name", None) if is_missing else None,
        )


def _locate_assertions(code: CodeType) -> dict[int, tuple[int, bool]]:
    """Map the offset of each instruction in an `assert` to its line, and to whether it raises."""
    instructions = list(dis.get_instructions(code))
    by_line: dict[Any, list[Any]] = {}
    for instruction in instructions:
        by_line.setdefault(instruction.positions and instruction.positions.lineno, []).append(
            instruction
        )
    offsets = {}
    for index, instruction in enumerate(instructions):
        span: Any = instruction.positions
        if _is_assertion_failure(instructions[index : index + 3]) and None not in span:
            start, end = (span.lineno, span.col_offset), (span.end_lineno, span.end_col_offset)
            for line in range(span.lineno, span.end_lineno + 1):
                for other in by_line.get(line, ()):
                    if (
                        start <= (line, other.positions.col_offset or 0) < end
                        and other.opname != "RESUME"
                    ):
                        offsets[other.offset] = span.lineno, other is instruction
    return offsets


def _is_assertion_failure(instructions: list[dis.Instruction]) -> bool:
    """Return whether the first instruction loads the exception of a failed `assert`."""
    first = instructions[0]
    if first.opname == "LOAD_COMMON_CONSTANT":
        return first.arg == 0
    if first.argval == "AssertionError":  # pytest rewrites the statement as a `raise`
        return any(other.argval == "@pytest_ar" for other in instructions)
    return first.opname == "LOAD_ASSERTION_ERROR"
