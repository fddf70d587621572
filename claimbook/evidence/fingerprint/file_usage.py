"""Reducing a run's file events to its inputs and outputs."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import PurePosixPath

from claimbook.evidence.inputs import digests, project
from claimbook.evidence.inputs.paths import is_outside_project, is_under
from claimbook.evidence.inputs.scope import InputScope
from claimbook.evidence.worker.protocol import (
    Dependency,
    DirectoryListed,
    FileProbed,
    FileRead,
    FileWritten,
    ModuleAbsent,
)

# `sem_open` creates a semaphore under such a random name, which no later run looks for.
_TEMPORARY_SEMAPHORE = re.compile(r"/dev/shm/sem\.[A-Za-z0-9]{6}")


def select_events[E: Dependency](events: Iterable[object], event_type: type[E]) -> list[E]:
    """Return the `events` of `event_type`, in order."""
    return [event for event in events if type(event) is event_type]


class FileUsage:
    """What a finished run read and wrote. Files are identified by their recorded names.

    Attributes:
        reads: The digest of each file that was read before the run created it.
        outputs: The files and directories that the run wrote.
        output_digests: The digest of each file that the run left with new content.
    """

    def __init__(self, scope: InputScope, events: list[Dependency]) -> None:
        self._scope, self._to_path, self._events = scope, scope.mapper.to_path, events
        created, observed = set(), defaultdict(set)
        for event in events:
            if isinstance(event, FileWritten) and event.is_created:
                created.add(event.name)
            elif isinstance(event, FileRead) and event.name not in created:
                observed[event.name].add(event.digest)
        self.reads = {name: _merge_digests(values) for name, values in observed.items()}
        self._read_names = set(self.reads)
        written = {event.name for event in select_events(events, FileWritten)}
        self.output_digests = {
            name: digest
            for name in sorted(written)
            if (digest := digests.hash_file(self._to_path(name)))
            and digest != digests.DIRECTORY
            and (digest != self.reads.get(name) or name in created)
        }
        # A file that was opened for writing, read and left unchanged is only an input.
        self.outputs = created | self.output_digests.keys() | (written - self.reads.keys())

    def exclude_sources(self, package_paths: Collection[str]) -> None:
        """Remove from `reads` the Python files of editable packages, which are drift."""
        for name in [name for name in self.reads if name.endswith(".py")]:
            if any(is_under(str(self._to_path(name)), path) for path in package_paths):
                del self.reads[name]

    def merge_probes(self) -> dict[str, str | None]:
        """Return the result of each probe that no read, listing or output implies."""
        listed = (event.name for event in select_events(self._events, DirectoryListed))
        implied = {*self.outputs, *self._read_names, *listed, "."}
        implied |= {str(parent) for name in implied for parent in PurePosixPath(name).parents}
        observed = defaultdict(set)
        for event in select_events(self._events, FileProbed):
            is_record_ancestor = set(event.name.split("/")) == {".."}
            is_transient = event.digest is None and self._is_transient(event.name)
            if is_transient or not (is_record_ancestor or event.name in implied):
                observed[event.name].add(event.digest)
        for values in observed.values():
            if len(values - {None}) > 1:  # a size implies existence
                values.discard(digests.FILE_EXISTS)
        return {name: _merge_digests(values) for name, values in observed.items()}

    def _is_transient(self, name: str) -> bool:
        """Return whether the run created and removed `name`, as SQLite does with its log.

        If such a file exists before the next run, that run reads it.
        """
        if _TEMPORARY_SEMAPHORE.fullmatch(name):
            return False
        is_own_directory = str(PurePosixPath(name).parent) in self.outputs
        return name in self.outputs and not is_own_directory and not self._to_path(name).exists()

    def hash_listings(self) -> tuple[dict[str, str], dict[str, str]]:
        """Return each listed directory's digest, and its digest without git-ignored names."""
        listings = defaultdict(list)
        for event in select_events(self._events, DirectoryListed):
            listings[event.name].append(exclude_outputs(event.name, event.entries, self.outputs))
        paths = {
            name: {self._to_path(f"{name}/{entry}"): entry for entry in entries}
            for name, (entries, *_) in listings.items()
            if not is_outside_project(name)
        }
        candidates = [path for entries in paths.values() for path in entries]
        ignored = project.select_ignored(self._scope.mapper.root, candidates)
        return {
            name: _merge_digests(set(map(digests.hash_names, versions)))
            for name, versions in listings.items()
        }, {
            name: digests.hash_names(entries[path] for path in entries.keys() - ignored)
            for name, entries in paths.items()
            if not ignored.isdisjoint(entries)
        }

    def list_absent_modules(self) -> tuple[dict[str, str], list[str]]:
        """Return the absent modules by directory, and the names of absent namespace packages."""
        modules, namespace_packages = defaultdict(set), []
        events = select_events(self._events, ModuleAbsent)
        paths = {event.path for event in events}
        directories = {path: self._scope.get_name(os.path.normpath(path)) for path in paths}
        for event in events:
            if not (directory := directories[event.path]) or not event.module.isidentifier():
                continue
            name = str(PurePosixPath(directory, event.module))
            is_inside = not is_outside_project(directory)
            # Every import misses in every directory, so outside the project only failures count.
            if (is_inside or event.is_import_error) and self.outputs.isdisjoint(
                [name, f"{name}.py"]
            ):
                modules[directory].add(event.module)
                if is_inside and event.is_import_error and not self._to_path(name).exists():
                    namespace_packages.append(name)
        absent = {directory: " ".join(sorted(modules[directory])) for directory in sorted(modules)}
        return absent, namespace_packages


def exclude_outputs(directory: str, entries: Iterable[str], outputs: Collection[str]) -> list[str]:
    """Return the `entries` of `directory` that are not among the run's own `outputs`."""
    return [entry for entry in entries if str(PurePosixPath(directory, entry)) not in outputs]


def _merge_digests[T](values: set[T]) -> T | str:
    return next(iter(values)) if len(values) == 1 else digests.CHANGED
