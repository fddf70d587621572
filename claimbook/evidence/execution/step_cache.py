"""The cached results of shared steps. One is reused only while it is fresh and has no drift."""

import json
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event
from typing import NamedTuple

from filelock import FileLock, Timeout

from claimbook.evidence.execution.servers.fork_server import POLL_SECONDS
from claimbook.evidence.fingerprint import environment_variables
from claimbook.evidence.fingerprint.file_snapshot import FileSnapshot
from claimbook.evidence.fingerprint.freshness import Freshness
from claimbook.evidence.inputs import digests
from claimbook.evidence.inputs.paths import PathMapper
from claimbook.evidence.worker.protocol import (
    Dependency,
    UnobservedAccess,
    decode_message,
    encode_message,
)
from claimbook.evidence.worker.tracing.recorder import describe_unobserved_access
from claimbook.record.filesystem import layout
from claimbook.record.filesystem.file_io import write_atomically
from claimbook.schema.base import Model
from claimbook.schema.evidence.binding import Params
from claimbook.schema.evidence.provenance import Provenance


@contextmanager
def acquire_lock(path: Path, deadline: float, cancel_event: Event) -> Iterator[bool]:
    """Hold the file lock `path`, and yield whether it was acquired before `deadline`.

    Raises:
        CancelledError: If `cancel_event` is set while waiting.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    while not lock.is_locked and time.monotonic() < deadline:
        if cancel_event.is_set():
            raise CancelledError
        with suppress(Timeout):
            lock.acquire(timeout=POLL_SECONDS)
    try:
        yield lock.is_locked
    finally:
        lock.release()


class Step(NamedTuple):
    """The identity of a step's result."""

    directory: str  # of the scripts that may share it
    inputs: list[str] | None
    module: str
    function: str
    params: Params

    @property
    def name(self) -> str:
        return f"{self.module}.{self.function}"


class _StepMetadata(Model):
    force_token: str
    provenance: Provenance
    events: list[bytes]
    result_digest: str | None


class StepCache:
    """The files of one step. With a `force_token`, only a result of the same command is used."""

    def __init__(self, mapper: PathMapper, step: Step, force_token: str) -> None:
        self._mapper, self._force_token = mapper, force_token
        stem = mapper.root / layout.CACHE / "steps" / digests.hash_text(json.dumps(step))[:32]
        self.result_path = stem.with_suffix(".pickle")
        self._metadata_path = stem.with_suffix(".json")
        self.lock_path = stem.with_suffix(".lock")

    def load_events(self) -> list[Dependency] | None:
        """Return the dependencies of the cached result, or None if it cannot be reused."""
        try:
            metadata = _StepMetadata.model_validate_json(self._metadata_path.read_bytes())
            events = [decode_message(line) for line in metadata.events]
        except OSError, ValueError, LookupError, TypeError:  # absent, or of another version
            return None
        freshness, fingerprint = (
            Freshness(FileSnapshot(self._mapper.root)),
            metadata.provenance.fingerprint,
        )
        written = {
            self._mapper.to_path(name): digest
            for name, digest in fingerprint.output_digests.items()
        }
        is_outdated = (
            self._force_token not in ("", metadata.force_token)
            or digests.hash_file(self.result_path) != metadata.result_digest
            or any(digests.hash_file(path) != digest for path, digest in written.items())
            or freshness.list_changed_inputs(fingerprint)
            or freshness.list_drift(metadata.provenance)
        )
        if is_outdated:
            return None
        # The project was just found unchanged, so unobserved access is dated from now.
        return [
            describe_unobserved_access(self._mapper.project_root)
            if isinstance(event, UnobservedAccess)
            else event
            for event in events
            if isinstance(event, Dependency)
        ]

    def clear_result(self) -> None:
        """Unlink the result instead of overwriting it, because a script may still be reading it."""
        self._metadata_path.unlink(missing_ok=True)
        self.result_path.unlink(missing_ok=True)

    def save_events(self, events: list[Dependency], provenance: Provenance) -> None:
        """Make the result that was just written reusable."""
        if reads := provenance.environment:
            value_digests = environment_variables.hash_values(reads)
            environment_variables.save_digests(self._mapper.root, reads, value_digests)
        metadata = _StepMetadata(
            force_token=self._force_token,
            provenance=provenance,
            events=list(map(encode_message, events)),
            result_digest=digests.hash_file(self.result_path),
        )
        write_atomically(self._metadata_path, metadata.model_dump_json().encode(), durable=False)
