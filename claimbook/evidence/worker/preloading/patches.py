"""Detecting that a script has patched a library, which a preloaded step would not see."""

import dis
import operator
import sys
from collections.abc import Mapping
from importlib import _bootstrap
from types import CodeType, FrameType, LazyImportType, ModuleType
from typing import Any

from claimbook.evidence.worker.bootstrap import sitecustomize

_TOOL_ID = 4  # one that `sys.monitoring` does not reserve
_IMPORT_CODE = _bootstrap._find_and_load.__code__  # type: ignore[attr-defined]
_IMPORT_END_EVENTS = sys.monitoring.events.PY_RETURN, sys.monitoring.events.PY_UNWIND
_WORKER_ATTRIBUTES = {"sys.argv", "threading._active_limbo_lock"}  # replaced in every worker
_ABSENT = object()
_PATCHING_OPCODES = {dis.opmap["STORE_ATTR"], dis.opmap["DELETE_ATTR"]}
_PATCHING_NAMES = {
    *("setattr", "delattr", "__setattr__", "__delattr__", "patch", "exec", "eval"),
    *("vars", "__dict__", "__globals__", "f_globals", "__builtins__"),
}


def can_patch(code: CodeType) -> bool:
    """Return whether `code`, or a function that it defines, may set or delete an attribute."""
    return (
        not _PATCHING_OPCODES.isdisjoint(code.co_code[::2])
        or not _PATCHING_NAMES.isdisjoint(code.co_names)
        or any(can_patch(item) for item in code.co_consts if isinstance(item, CodeType))
    )


class LibrarySnapshot:
    """The attributes of the libraries' modules and classes, as their import left them."""

    def __init__(self) -> None:
        self._module_names: set[str] = set()
        self._namespaces: dict[int, tuple[Any, dict[str, Any]]] = {}  # by the owner's `id()`
        self._add_new_modules()

    def start_monitoring(self) -> None:
        """Add the modules of each later import, before the project's code can change them."""
        sys.monitoring.use_tool_id(_TOOL_ID, "claimbook")
        for event in _IMPORT_END_EVENTS:
            sys.monitoring.register_callback(_TOOL_ID, event, self._on_import_end)
        sys.monitoring.set_local_events(_TOOL_ID, _IMPORT_CODE, sum(_IMPORT_END_EVENTS))

    def stop_monitoring(self) -> None:
        """Undo `start_monitoring`."""
        sys.monitoring.free_tool_id(_TOOL_ID)

    def is_patched(self) -> bool:
        """Return whether an attribute was added, replaced or deleted."""
        return any(_has_patch(owner, original) for owner, original in self._namespaces.values())

    def _on_import_end(self, *_: object) -> None:
        frame: FrameType | None = sys._getframe(1).f_back
        while frame and sitecustomize.is_library(frame.f_code.co_filename):
            if frame.f_code is _IMPORT_CODE:  # the importing library may still change the module
                return
            frame = frame.f_back
        self._add_new_modules()

    def _add_new_modules(self) -> None:
        for name in sys.modules.keys() - self._module_names:
            self._module_names.add(name)
            module = sys.modules.get(name)
            # `isinstance` would read `__class__`, which a proxy object computes.
            if issubclass(type(module), ModuleType) and sitecustomize.is_library_module(module):
                classes = [item for item in vars(module).values() if issubclass(type(item), type)]
                for owner in (module, *classes):
                    if id(owner) not in self._namespaces:
                        self._namespaces[id(owner)] = owner, vars(owner).copy()


def _has_patch(owner: Any, original: Mapping[str, Any]) -> bool:
    current = vars(owner)
    if len(current) == len(original) and all(
        map(operator.is_, current.values(), original.values(), strict=True)
    ):
        return False
    return any(
        _is_patch(f"{owner.__name__}.{name}", old, new)
        for name in current.keys() | original.keys()
        if (old := original.get(name, _ABSENT)) is not (new := current.get(name, _ABSENT))
    )


def _is_patch(qualified_name: str, old: Any, new: Any) -> bool:
    """Return False if the import system, the worker or the library itself made the change."""
    if type(old) is LazyImportType:
        return old.resolve() is not new
    is_submodule = old is _ABSENT and sys.modules.get(qualified_name) is new
    is_private_cache = (old is _ABSENT or old is None) and "._" in f".{qualified_name}"
    return not (
        is_submodule
        or is_private_cache
        or qualified_name in _WORKER_ATTRIBUTES
        or getattr(getattr(new, "func", new), "__module__", None) == sitecustomize.__name__
    )
