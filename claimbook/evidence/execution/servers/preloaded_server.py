"""A fork server that has run a script's expensive steps, and the dependencies of those steps."""

import os
import select
import tempfile
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from copy import replace
from pathlib import Path

from claimbook.evidence.execution.servers.fork_server import (
    POLL_SECONDS,
    ForkServer,
    create_events_file,
    read_events,
    read_signatures,
)
from claimbook.evidence.fingerprint.file_usage import select_events
from claimbook.evidence.inputs import digests
from claimbook.evidence.inputs.paths import PathMapper, is_under
from claimbook.evidence.inputs.scope import list_directory
from claimbook.evidence.worker import protocol
from claimbook.evidence.worker.bootstrap.sitecustomize import is_library
from claimbook.evidence.worker.protocol import Message, PreloadStep, Request

_METADATA_SUFFIXES = (".dist-info", ".egg-info")


def has_lasting_effect(events: Iterable[Message], mapper: PathMapper) -> bool:
    """Return whether repeating or omitting the code that caused `events` could change a file."""
    for event in events:
        match event:
            case protocol.FileWritten(name, is_created):
                path = mapper.to_path(name)
                if os.path.lexists(path) and (is_created or not path.is_dir()):
                    return True
            case protocol.UnobservedAccess() | protocol.StepUsed(is_reused=False):
                return True
    return False


class PreloadedServer(ForkServer):
    """The parent's handle on a server that runs `steps` for the record of `request`.

    Attributes:
        private_bytes: The memory that the server holds.
    """

    def __init__(
        self, environment: Mapping[str, str], steps: list[PreloadStep], request: Request
    ) -> None:
        super().__init__(environment)
        self.steps, self._request = steps, request
        self._mapper = PathMapper(Path(request.root), Path(request.project_root))
        self.private_bytes = 0
        self._events: list[Message] = []
        self._module_entries: dict[str, list[str]] = {}

    def run_steps(self, should_stop: Callable[[], bool]) -> bool:
        """Return whether the steps ended before `should_stop` was true, and jobs can be served."""
        start_time_ns = time.time_ns()
        with create_events_file() as events_file, tempfile.TemporaryFile() as output_file:
            target = protocol.PreloadTarget([vars(step) for step in self.steps])
            request = replace(self._request, target=target, events_path=events_file.name)
            self.send_request(request, output_file.fileno()).close()
            poller = select.poll()
            poller.register(self.control, select.POLLIN)
            while not poller.poll(POLL_SECONDS * 1000):
                if should_stop():
                    return False
            if self.receive_integer() is None:
                return False
            *self._events, summary = read_events(events_file)
            output_file.seek(0)
            self.output = output_file.read()
        assert isinstance(summary, protocol.ServerPreloaded)
        self.private_bytes = summary.private_bytes
        self._module_entries = _list_module_entries(self._events)
        libraries = filter(is_library, self.steps[-1].search_path)
        signatures = read_signatures([*summary.module_paths, *libraries, *self._iter_input_paths()])
        self._signatures |= signatures
        # Which version was loaded of a file that changed during the steps is unknown.
        is_settled = all(s[0] < start_time_ns for s in signatures.values() if s)
        return is_settled and not has_lasting_effect(self._events, self._mapper)

    def _iter_input_paths(self) -> Iterator[str]:
        for event in self._events:
            match event:
                case protocol.FileRead(name) | protocol.DirectoryListed(name):
                    yield str(self._mapper.to_path(name))
                case protocol.HubAccessed(cache, repository, None, ref):
                    yield f"{cache}/{repository}/refs/{ref}"
                case protocol.HubAccessed(cache, repository, revision):
                    snapshot = Path(cache, repository, "snapshots", str(revision))
                    yield from map(str, [snapshot, *snapshot.rglob("*")])

    def has_imported(self, modules: Collection[str]) -> bool:
        """Return whether the steps imported one of the top-level `modules`, or tried to."""
        return any(e.module in modules for e in select_events(self._events, protocol.ModuleAbsent))

    def replay_events(self, steps: list[PreloadStep]) -> list[Message] | None:
        """Return the events that `steps` would cause now, or None if this server's may differ.

        `steps` may have another directory than this server's.
        """
        source, target = self.steps[-1].directory, steps[-1].directory
        moved_steps = [_move_step(step, source, target) for step in self.steps]
        if list(map(vars, moved_steps)) != list(map(vars, steps)):
            return None
        events = self._events if source == target else self._move_events(source, target)
        if events is None:
            return None
        module_entries = {
            target if directory == source else directory: entries
            for directory, entries in self._module_entries.items()
        }
        is_unchanged = _list_module_entries(events) == module_entries and all(
            digests.hash_file(self._mapper.to_path(name), digests.detect_algorithm(digest))
            == digest
            for name, digest in {
                (event.name, event.digest) for event in select_events(events, protocol.FileProbed)
            }
        )
        return events if is_unchanged else None

    def _move_events(self, source: str, target: str) -> list[Message] | None:
        """Return the events with their lookups in `source` made in `target`, if that is exact."""
        search_path = {entry for step in self.steps for entry in step.search_path} - {source}
        if any(is_under(path, source) for path in (*search_path, *self._iter_input_paths())):
            return None
        events = []
        for event in self._events:
            if isinstance(event, protocol.ModuleAbsent) and event.path == source:
                event = replace(event, path=target)
            elif isinstance(event, protocol.FileProbed | protocol.FileWritten):
                path = self._mapper.to_path(event.name)
                if path.is_relative_to(source):
                    name = self._mapper.to_name(target / path.relative_to(source))
                    event = replace(event, name=name)
            events.append(event)
        return events

    def list_changed_reads(self) -> list[Message]:
        paths = {
            str(self._mapper.to_path(event.name)): event.name
            for event in select_events(self._events, protocol.FileRead)
        }
        return [
            protocol.FileRead(paths[path], digests.CHANGED)
            for path, signature in read_signatures(paths).items()
            if signature != self._signatures[path]
        ]


def _move_step(step: PreloadStep, source: str, target: str) -> PreloadStep:
    search_path = [target if entry == source else entry for entry in step.search_path]
    directory = target if step.directory == source else step.directory
    return replace(step, directory=directory, search_path=search_path)


def _list_module_entries(events: list[Message]) -> dict[str, list[str]]:
    """Map each directory that lacked a module to its entries that could provide or describe one."""
    modules: dict[str, set[str]] = {}
    for event in select_events(events, protocol.ModuleAbsent):
        modules.setdefault(event.path, set()).add(event.module)
    return {
        directory: [
            entry
            for entry in list_directory(directory) or ()
            if entry.partition(".")[0] in names or entry.endswith(_METADATA_SUFFIXES)
        ]
        for directory, names in modules.items()
    }
