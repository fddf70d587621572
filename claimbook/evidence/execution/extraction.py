"""Reading measurements from a command's standard output, and from a results file."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from claimbook.evidence.plain_data import UnusableResultError
from claimbook.record.filesystem.file_io import MAX_BYTES

MAX_STDOUT_BYTES = 2**28
_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


def extract_values(
    patterns: Mapping[str, str], stdout_path: str, results_file: ResultsFile | None
) -> dict[str, Any]:
    """Return the values of `results_file` and those that `patterns` capture in the output.

    Raises:
        UnusableResultError: If the file was not written, or a pattern has no single value.
    """
    values = dict(results_file.read_values()) if results_file else {}
    stdout = _read_stdout(stdout_path) if patterns else ""
    return values | {name: _match_pattern(name, patterns[name], stdout) for name in patterns}


def _read_stdout(path: str) -> str:
    """Return the captured output at `path`, without color codes."""
    if os.path.getsize(path) > MAX_STDOUT_BYTES:
        limit = f"{MAX_STDOUT_BYTES // 2**20} MiB"
        raise UnusableResultError(f"`stdout_patterns` can search at most {limit} of output.")
    return _TERMINAL_CODE.sub("", Path(path).read_text(errors="replace"))


def _match_pattern(name: str, pattern: str, text: str) -> float | str:
    """Return the one value that `pattern` captures in `text`: a number, if it is one."""
    captures = re.findall(pattern, text, re.MULTILINE)
    values = list({repr(value): value for value in map(_parse_capture, captures)}.values())
    if not values:
        raise UnusableResultError(
            f"The pattern of {name}, {pattern}, matches nothing in the output."
        )
    if len(values) > 1:
        raise UnusableResultError(
            f"The pattern of {name}, {pattern}, matches different values: "
            f"{values[0]} and {values[1]}."
        )
    return values[0]


def _parse_capture(text: str) -> float | str:
    try:
        return float(text.replace("−", "-"))
    except ValueError:
        return text.strip()


class ResultsFile:
    """A JSON file that the run must write. Create this object before the run starts."""

    def __init__(self, path: Path, name: str) -> None:
        self._path, self.name = path, name
        self._initial_signature = self._read_signature()

    @property
    def is_written(self) -> bool:
        """Whether the file exists, and has changed since this object was created."""
        return self._read_signature() not in (None, self._initial_signature)

    def read_values(self) -> Mapping[str, Any]:
        """Return the file's top-level object."""
        if not self.is_written:
            leftover = ": the file there is from an earlier run" if self._path.exists() else ""
            raise UnusableResultError(f"The run did not write {self.name}{leftover}.")
        if self._path.stat().st_size > MAX_BYTES:
            raise UnusableResultError(f"{self.name} is over {MAX_BYTES // 2**20} MiB.")
        try:
            values = json.loads(self._path.read_bytes())
        except (ValueError, RecursionError) as error:
            raise UnusableResultError(f"{self.name} is not valid JSON: {error}.") from None
        if not isinstance(values, dict):
            raise UnusableResultError(
                f"{self.name} must hold a JSON object, got a {type(values).__name__}."
            )
        return values

    def _read_signature(self) -> str | None:
        return (
            f"{(stat := self._path.stat()).st_ctime_ns} {stat.st_ino}"
            if self._path.is_file()
            else None
        )
