"""Turning file accesses into dependency events. A file is hashed before the run can read it."""

import os
import re
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from stat import S_ISREG

from claimbook.evidence.inputs import digests, huggingface_cache, project
from claimbook.evidence.inputs.paths import PathMapper, escape_name, is_outside_project, is_under
from claimbook.evidence.inputs.scope import InputScope, list_directory
from claimbook.evidence.worker.parent_channel import emit_event
from claimbook.evidence.worker.protocol import (
    DirectoryListed,
    FileProbed,
    FileRead,
    FileWritten,
    HubAccessed,
    Message,
    Request,
    UnobservedAccess,
)

_BYTECODE_CACHE = re.compile(r"(.*)/__pycache__/([^/.]+)\.[^/]*\.pyc")


def describe_unobserved_access(project_root: Path) -> UnobservedAccess:
    """Return the event that makes a run depend on all files under `project_root`, from now on."""
    return UnobservedAccess(time.time_ns(), list(map(str, project.iter_files(project_root))))


class AccessRecorder:
    """The interface of all tracers. Paths are normalized and absolute."""

    def __init__(self, scope: InputScope, emit_event: Callable[[Message], None]) -> None:
        self.scope, self._emit_event = scope, emit_event
        self._reported: set[tuple[object, ...]] = set()
        self._created_paths: set[str] = set()
        self._read_signatures: dict[str, tuple[int, ...] | None] = {}

    def is_hidden_bytecode(self, path: str, flags: int) -> bool:
        """Return whether the open must fail, so that the project's source is read and compiled."""
        match = _BYTECODE_CACHE.fullmatch(path) if path.endswith(".pyc") else None
        is_read = flags & os.O_ACCMODE == os.O_RDONLY
        return is_read and match is not None and self.scope.is_input(f"{match[1]}/{match[2]}.py")

    def record_open(self, path: str, flags: int) -> None:
        """Record `open(path, flags)`."""
        access_mode = flags & os.O_ACCMODE
        if access_mode != os.O_RDONLY or flags & os.O_CREAT:
            if flags & os.O_TRUNC or not os.path.exists(path):
                if not flags & os.O_CREAT and not os.path.exists(path):
                    self.record_probe(path)
                    return
                self.record_write(path, is_created=True)
            elif flags & os.O_EXCL:
                self.record_probe(path)
                return
            else:
                self.record_write(path, is_created=False)
        if access_mode != os.O_WRONLY:
            self.record_read(path)

    def record_read(self, path: str) -> None:
        """Record that the content of `path` may be read."""
        name = self._get_name(path)
        if not name or self._is_created(path):
            # An exempt or new path may be a symbolic link to an input.
            real_path = os.path.realpath(path) if name else self.scope.resolve_links(path)
            if real_path != path and not path.startswith(("/proc/", "/dev/")):
                self.record_read(real_path)
            return
        signature = _read_signature(path)
        if signature is None:
            self.record_probe(path)
        elif self._read_signatures.get(path) != signature:
            is_own_edit = path in self._read_signatures and ("write", path, False) in self._reported
            self._read_signatures[path] = signature
            if not is_own_edit and not self._is_created(os.path.realpath(path)):
                self._emit_event(FileRead(name, digests.hash_file(Path(path))))

    def record_probe(self, path: str, *, reads_size: bool = False) -> None:
        """Record a query of whether `path` exists, and with `reads_size` of its size."""
        name = self._get_name(path)
        if not name or self._is_created(path) or not self._is_new("probe", path, reads_size):
            return
        if os.path.dirname(path) in self._created_paths and not os.path.lexists(path):
            return  # absent in every run, because the run created its directory
        # The size of Python source changes with its comments.
        is_sized = reads_size and digests.choose_algorithm(path) == "content"
        digest = digests.hash_file(Path(path), "size" if is_sized else "existence")
        is_machine_layout = digest == digests.DIRECTORY and is_outside_project(name)
        if not is_machine_layout and not self.scope.is_program_search(path):
            self._emit_event(FileProbed(name, digest))

    def record_listing(self, path: str) -> None:
        """Record that the names in the directory `path` are read."""
        name = None if self.scope.is_own_import_root(path) else self._get_name(path)
        if name and not self._is_created(path) and self._is_new("list", path):
            if (entries := list_directory(path)) is None:
                self.record_probe(path)
            else:
                self._emit_event(DirectoryListed(name, list(map(escape_name, entries))))

    def record_write(self, path: str, *, is_created: bool) -> None:
        """Record a write to `path`. With `is_created`, none of its previous content remains."""
        if (name := self._get_name(path)) and self._is_new("write", path, is_created):
            if is_created:
                self._created_paths.add(path)
            self._emit_event(FileWritten(name, is_created))

    def record_creation(self, path: str) -> None:
        """Record an attempt to create a directory or a symbolic link at `path`."""
        self.record_write(path, is_created=not os.path.lexists(path))

    def record_move(self, source: str, target: str) -> None:
        """Record a rename or a hard link."""
        if os.path.isdir(source) and not os.path.islink(source):
            for path in [path for path in self._created_paths if is_under(path, source)]:
                self.record_write(target + path.removeprefix(source), is_created=True)
            return
        self.record_read(source)
        if os.path.lexists(source):
            self.record_write(target, is_created=True)

    def record_unobserved_access(self) -> None:
        """Record that files may be accessed from now on without a tracer seeing it."""
        if self._is_new("unobserved"):
            self._emit_event(describe_unobserved_access(self.scope.mapper.project_root))

    def finish_run(self) -> None:
        """Report the data files that something else changed after the run opened them."""
        for path, signature in list(self._read_signatures.items()):
            is_written = path in self._created_paths or ("write", path, False) in self._reported
            is_source = digests.choose_algorithm(path) != "content"  # read whole, at once
            if not is_written and not is_source and _read_signature(path) != signature:
                self._emit_event(FileRead(self.scope.get_name(path) or path, digests.CHANGED))

    def _is_created(self, path: str) -> bool:
        if ("unobserved",) in self._reported:  # a child may have filled a directory of the run
            return not self._created_paths.isdisjoint([path, *map(str, Path(path).parents)])
        return path in self._created_paths

    def _get_name(self, path: str) -> str | None:
        if cache_path := huggingface_cache.parse_cache_path(path):
            is_weights = cache_path.is_weights and bool(cache_path.revision)
            if (cache_path.revision or cache_path.ref) and self._is_new(cache_path):
                self._emit_event(HubAccessed(*cache_path._replace(is_weights=is_weights)))
            return None
        return self.scope.get_name(path)

    def _is_new(self, *observation: object) -> bool:
        is_new = observation not in self._reported
        self._reported.add(observation)
        return is_new


def create_recorder(request: Request) -> AccessRecorder:
    """Return a recorder that appends to the event file of `request`."""
    scope = InputScope(PathMapper(Path(request.root), Path(request.project_root)))
    return AccessRecorder(scope, partial(emit_event, request.events_path))


def _read_signature(path: str) -> tuple[int, ...] | None:
    """Return a value that changes when the regular file `path` is written, or None for no file."""
    try:
        stat = os.stat(path)
    except OSError, ValueError:
        return None
    return (stat.st_size, stat.st_mtime_ns, stat.st_ino) if S_ISREG(stat.st_mode) else None
