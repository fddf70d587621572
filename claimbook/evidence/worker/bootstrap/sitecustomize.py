"""Hooks for what system calls do not show: imports, and environment variables.

Any interpreter that a run starts may load this file, so it supports Python 3.9 and imports only
the standard library. The events that it writes are declared in `worker.protocol`.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Iterator
from functools import partial, update_wrapper
from importlib import machinery
from types import CodeType, FrameType, ModuleType
from typing import Any

EVENTS_VARIABLE = "CLAIMBOOK_EVENTS"
TERMINAL_VARIABLE = "CLAIMBOOK_DEBUGGER_TERMINAL"
_ASSERTIONS_VARIABLE = "CLAIMBOOK_ASSERTIONS"
# `os.access(directory + UNTRACED_LISTING)` tells a tracer that the thread's next listing of that
# directory is not a dependency.
UNTRACED_LISTING = "/././."

_DIRECTORY = os.path.dirname(os.path.abspath(__file__))
_OWN_PACKAGE = os.path.normpath(os.path.join(_DIRECTORY, "../../.."))
_LIBRARY_PREFIXES = (os.path.dirname(os.__file__), _OWN_PACKAGE + os.sep, "<frozen")
_SEARCHING_MODULES = (
    "importlib.metadata",
    "importlib_metadata",
    "pkg_resources",
    "_pytest.pathlib",
    "_pytest.config",
)
_GLOB_MODULES = ("glob", "pathlib", "pathlib._local")
_MAPPING_MODULES = ("os", "collections.abc", "_collections_abc")


def append_event(events_path: str, line: bytes) -> None:
    """Append `line` with one write, so that lines of concurrent processes never interleave."""
    descriptor = os.open(events_path, os.O_WRONLY | os.O_APPEND)
    try:
        os.write(descriptor, line)
    finally:
        os.close(descriptor)


def is_library(path: str) -> bool:
    """Return whether `path` belongs to the standard library, an installed package or claimbook."""
    is_installed = "/site-packages" in path or "/dist-packages" in path
    return is_installed or path.startswith(_LIBRARY_PREFIXES)


def is_library_module(module: object) -> bool:
    """Return whether `module` has no file, or one for which `is_library` is true."""
    path = getattr(module, "__dict__", {}).get("__file__")
    return not isinstance(path, str) or is_library(path)


def find_importing_frame(frame: FrameType) -> FrameType:
    """Return `frame` or its nearest caller that is outside the import system."""
    while frame.f_back and str(frame.f_globals.get("__name__")).startswith(
        ("importlib", "_frozen_importlib")
    ):
        frame = frame.f_back
    return frame


def wrap_os_function(name: str, wrapper: Callable[..., Any]) -> None:
    """Replace `os.<name>` by a call of `wrapper` with the original function and its arguments."""
    original = getattr(os, name)
    # `partial`, because a function would bind as a method where a class stores it.
    replacement = update_wrapper(partial(wrapper, original), original)
    for suffix in ("dir_fd", "fd", "follow_symlinks", "effective_ids"):
        if original in (registry := getattr(os, f"supports_{suffix}")):
            registry.add(replacement)
    setattr(os, name, replacement)


def _retry_interrupted(function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    """Repeat a call that a signal interrupted while it waited for the tracer.

    These calls cannot be interrupted otherwise, so `os.path.exists` would take that for absence.
    """
    while True:
        try:
            return function(*arguments, **options)
        except InterruptedError:
            continue


class _Hooks:
    def __init__(self, events_path: str) -> None:
        self._events_path = events_path
        self._reported: set[str] = set()

    def redirect_events(self, events_path: str) -> None:
        self._events_path, self._reported = events_path, set()

    def emit_event(self, type_name: str, /, **fields: object) -> None:
        line = json.dumps({"type": type_name, **fields})
        if line not in self._reported:
            self._reported.add(line)
            append_event(self._events_path, line.encode() + b"\n")

    def patch_finders(self) -> None:
        """Record the names that a directory lacks, instead of its whole listing."""
        finder_type: Any = machinery.FileFinder
        find_spec, list_directory = finder_type.find_spec, os.listdir

        def fill_cache(finder: Any) -> None:
            try:
                finder._path_cache = set(_list_untraced(list_directory, finder.path))
            except OSError:
                finder._path_cache = set()
            finder._relaxed_path_cache = {name.lower() for name in finder._path_cache}

        def find_reported_spec(finder: Any, name: str, target: Any = None) -> Any:
            spec = find_spec(finder, name, target)
            if (spec is None or spec.loader is None) and not is_library(finder.path):
                self._emit_absent_module(name, finder.path, is_import_error=False)
            return spec

        finder_type._fill_cache, finder_type.find_spec = fill_cache, find_reported_spec
        sys.meta_path.append(self)
        for name in ("listdir", "scandir"):
            wrap_os_function(name, _list_for_caller)

    def find_spec(self, name: str, directories: Any = None, target: Any = None) -> None:
        """Report a failed import. The import system asks this finder last."""
        if not is_library(find_importing_frame(sys._getframe(1)).f_code.co_filename):
            for directory in map(os.path.abspath, directories or sys.path):
                self._emit_absent_module(name, directory, is_import_error=True)

    def _emit_absent_module(self, name: str, directory: str, is_import_error: bool) -> None:
        module = name.rpartition(".")[2]
        self.emit_event(
            "ModuleAbsent", module=module, path=directory, is_import_error=is_import_error
        )

    def patch_loaders(self) -> None:
        """Report loaded packages, and compile the project's modules from source."""
        source_loader: Any = machinery.SourceFileLoader
        extension_loader: Any = machinery.ExtensionFileLoader
        get_code, create_module = source_loader.get_code, extension_loader.create_module
        loaded_packages = set(getattr(sys, "stdlib_module_names", ()))

        def report_module(name: str, path: str) -> None:
            package = name if path.startswith(_OWN_PACKAGE + os.sep) else name.partition(".")[0]
            if package not in loaded_packages:
                loaded_packages.add(package)
                self.emit_event("ModuleLoaded", module=package, path=os.path.abspath(path))

        def get_current_code(loader: Any, name: str) -> CodeType:
            report_module(name, loader.path)
            if is_library(loader.path):
                code: CodeType = get_code(loader, name)
            else:  # Python would run an outdated `.pyc` after an edit that keeps size and mtime
                code = loader.source_to_code(loader.get_data(loader.path), loader.path)
            return code

        def create_reported_module(loader: Any, spec: Any) -> ModuleType:
            report_module(spec.name, loader.path)
            module: ModuleType = create_module(loader, spec)
            return module

        source_loader.get_code = get_current_code
        extension_loader.create_module = create_reported_module

    def patch_environment(self) -> None:
        """Report the variables that the project's code reads by name, and all that are written."""
        mapping_type: Any = type(os.environ)
        get_item, set_item = mapping_type.__getitem__, mapping_type.__setitem__
        iter_keys = mapping_type.__iter__
        inherited_values = dict(os.environ)
        written_names: set[str] = set()
        # A key that iteration produced is not read by name, as in `dict(os.environ)`.
        iterated_keys: dict[Any, Any] = {}

        def iter_recorded_keys(mapping: Any) -> Iterator[Any]:
            # A library's keys must not count: all equal strings of one character are identical.
            is_own_loop = _is_own_caller(sys._getframe(1))
            for key in iter_keys(mapping):
                if is_own_loop:
                    iterated_keys[key] = key
                yield key

        def get_reported_item(mapping: Any, key: Any) -> Any:
            if isinstance(key, (str, bytes)) and _is_own_caller(sys._getframe(1)):
                name = os.fsdecode(key)
                if iterated_keys.pop(key, None) is not key and name not in written_names:
                    self.emit_event("VariableRead", variable=name)
            return get_item(mapping, key)

        def set_reported_item(mapping: Any, key: Any, value: Any) -> None:
            set_item(mapping, key, value)
            name, text = os.fsdecode(key), os.fsdecode(value)
            if text != inherited_values.get(name) or _is_own_caller(sys._getframe(1)):
                written_names.add(name)
            else:  # a library has restored it
                written_names.discard(name)
            self.emit_event("VariableWritten", variable=name, value=text)

        mapping_type.__iter__ = iter_recorded_keys
        mapping_type.__getitem__, mapping_type.__setitem__ = get_reported_item, set_reported_item


def _list_untraced(list_directory: Any, path: Any) -> Any:
    os.access(os.fsdecode(path) + UNTRACED_LISTING, os.F_OK)
    return _retry_interrupted(list_directory, path)


def _list_for_caller(list_directory: Any, path: Any = None) -> Any:
    """Call `list_directory`, untraced if the caller searches for distributions or for tests."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__") in _GLOB_MODULES:
        frame = frame.f_back
    if frame.f_globals.get("__name__") in _SEARCHING_MODULES and isinstance(
        path, (str, os.PathLike)
    ):
        return _list_untraced(list_directory, path)
    return _retry_interrupted(list_directory, path)


def _is_own_caller(frame: FrameType) -> bool:
    """Return whether the project's code, directly or through `os`, caused the call at `frame`."""
    while frame.f_back and (
        frame.f_globals.get("__name__") in _MAPPING_MODULES
        or (frame.f_globals.get("__name__") == "posixpath" and frame.f_code.co_name != "expanduser")
    ):
        frame = frame.f_back
    return not is_library(frame.f_code.co_filename)


def install_hooks(events_path: str, *, with_assertions: bool) -> None:
    """Install the hooks in this process, and arrange for its Python children to do the same.

    A second call only changes `events_path`.
    """
    os.environ[EVENTS_VARIABLE] = events_path
    for finder in sys.meta_path:
        if isinstance(finder, _Hooks):
            finder.redirect_events(events_path)
            return
    os.environ[_ASSERTIONS_VARIABLE] = "1" if with_assertions else ""
    search_path = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    os.environ["PYTHONPATH"] = os.pathsep.join(
        dict.fromkeys(filter(None, [_DIRECTORY, *search_path]))
    )
    hooks = _Hooks(events_path)
    if with_assertions:
        module = _load_module("assertion_hooks", [_DIRECTORY])
        assert module
        module.AssertionHooks(hooks.emit_event, is_library).install_hooks()
        hooks.emit_event("InterpreterStarted", version=sys.version.split()[0])
    for name in ("stat", "lstat", "mkdir", "rename", "replace", "link", "symlink"):
        wrap_os_function(name, _retry_interrupted)
    if terminal_path := os.environ.get(TERMINAL_VARIABLE):
        module = _load_module("debugger", [_DIRECTORY])
        assert module
        module.DebuggerHooks(hooks.emit_event, terminal_path).install_hooks()
    hooks.patch_finders()
    hooks.patch_loaders()
    hooks.patch_environment()


def _load_module(name: str, directories: list[str]) -> ModuleType | None:
    """Execute the module `name` from `directories`, without adding it to `sys.modules`."""
    spec = machinery.PathFinder.find_spec(name, directories)
    if not spec or not spec.loader:
        return None
    module = ModuleType(name)
    module.__spec__, module.__file__ = spec, spec.origin
    spec.loader.exec_module(module)
    return module


if __name__ == "sitecustomize":
    if os.path.exists(os.environ.get(EVENTS_VARIABLE, "")):
        is_requested = bool(os.environ.get(_ASSERTIONS_VARIABLE))
        install_hooks(os.environ[EVENTS_VARIABLE], with_assertions=is_requested)
    # Run the `sitecustomize` that the interpreter would have loaded instead of this one.
    sys.path[:] = [entry for entry in sys.path if entry != _DIRECTORY]
    _load_module("sitecustomize", sys.path)
