"""The logs of runs. A log's writer locks it, which tells a reader that the run is still going."""

import codecs
import fcntl
import os
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from threading import Event
from typing import BinaryIO

from claimbook.record.filesystem import layout
from claimbook.schema.errors import InputError
lazy from claimbook.schema.results import RunLog

type OnOutput = Callable[[str, str], None]  # a log's path, and its new text

DIRECTORY = f"{layout.CACHE}/logs"
_RETAINED_BYTES = 2**20
_ROTATION_BYTES = 2 * _RETAINED_BYTES  # a log of this size is replaced by its end
_POLL_SECONDS = 0.1
_IDLE_SECONDS = 1  # long enough for the run of the next seed to start


class LogWriter:
    """Replaces the log at `path`, and appends to it until `close`."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._path = path
        self._file = self._replace_file(b"")

    def append_output(self, data: bytes) -> None:
        """Write `data` at once. Only the end of a long output is kept."""
        self._file.write(data)
        self._file.flush()
        if self._file.tell() >= _ROTATION_BYTES:
            with self._file as old_file:
                old_file.seek(-_RETAINED_BYTES, os.SEEK_END)
                self._file = self._replace_file(old_file.read())

    def close(self) -> None:
        self._file.close()

    def _replace_file(self, data: bytes) -> BinaryIO:
        temporary_path = self._path.with_name(f".{uuid.uuid4().hex}.tmp")
        file = temporary_path.open("x+b")
        with suppress(OSError):  # on a file system without locks, the log cannot be followed
            fcntl.flock(file, fcntl.LOCK_EX)
        file.write(data)
        file.flush()
        temporary_path.replace(self._path)
        return file


class _LogReader:
    """Reads the log at `path` incrementally, across its replacements."""

    def __init__(self, path: Path) -> None:
        self._path, self._file = path, path.open("rb")
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self.is_running = False

    def read_text(self) -> str:
        """Return the text that was written since the previous call, and update `is_running`."""
        data = self._read_file()
        with suppress(FileNotFoundError):
            if not self.is_running and not os.path.samefile(self._file.fileno(), self._path):
                next_file = self._path.open("rb")
                next_file.seek(_RETAINED_BYTES if self._file.tell() >= _ROTATION_BYTES else 0)
                self._file.close()
                self._file = next_file
                data += self._read_file()
        return self._decoder.decode(data, final=not self.is_running)

    def close(self) -> None:
        self._file.close()

    def _read_file(self) -> bytes:
        try:  # before reading, so that nothing is written unseen to a finished log
            fcntl.flock(self._file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            self.is_running = False
        except OSError as error:
            self.is_running = isinstance(error, BlockingIOError)
        return self._file.read()


def read_logs(
    root: Path, id: str, on_output: OnOutput, *, follow: bool, cancel_event: Event
) -> list[RunLog]:
    """Return the logs of the claim or entry `id`, oldest first, and pass them to `on_output`.

    With `follow`, continue until none of its runs is going or `cancel_event` is set.

    Raises:
        InputError: If there is no log.
    """
    readers: dict[str, _LogReader] = {}
    texts: dict[str, str] = {}
    end_time = 0.0
    try:
        while True:
            for path in sorted((root / DIRECTORY).glob(f"{id}.*log"), key=os.path.getmtime):
                if (name := f"{DIRECTORY}/{path.name}") not in readers:
                    readers[name], texts[name] = _LogReader(path), ""
            for name, reader in readers.items():
                if text := reader.read_text():
                    texts[name] = (texts[name] + text)[-_ROTATION_BYTES:]
                    on_output(name, text)
                if reader.is_running:
                    end_time = time.monotonic() + _IDLE_SECONDS
            if not follow or time.monotonic() >= end_time or cancel_event.wait(_POLL_SECONDS):
                break
    finally:
        for reader in readers.values():
            reader.close()
    if not readers:
        raise InputError(f"{id} has no log on this machine: `claimbook verify {id}` writes one")
    return [
        RunLog(path=name, text=texts[name], is_running=reader.is_running)
        for name, reader in readers.items()
    ]
