"""The environment variables that a run read. Their digests stay on this machine."""

import json
import os
import re
import uuid
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from claimbook.evidence.inputs import digests
from claimbook.record.filesystem import layout
from claimbook.record.filesystem.file_io import write_atomically
from claimbook.schema.evidence.provenance import EnvironmentReads

SOURCE_SUFFIXES = {".sh", ".bash", ".awk", ".pl", ".rb", ".r", ".jl", ".js", ".mjs", ".ts", ".lua"}
_MAX_SOURCE_BYTES = 2**20
# As in `$NAME`, `${NAME}`, `Sys.getenv("NAME")`, `$ENV{NAME}` and `process.env.NAME`.
_REFERENCE = re.compile(
    r"""(?:getenv\(\s*["']|\$?ENV(?:IRON)?[\[{]["']?|\benv(?:\.|\[["'])|\$\{?)([A-Za-z]\w*)"""
)
_SHELL_VARIABLES = {"HOME", "OLDPWD", "PATH", "PWD", "SHLVL"}


def find_referenced_variables(command: str, paths: Iterable[Path]) -> set[str]:
    """Return the variables that `command`, or source in another language among `paths`, names."""
    texts = [command]
    for path in paths:
        with suppress(OSError), path.open("rb") as file:
            if path.suffix.lower() in SOURCE_SUFFIXES or (
                not path.suffix and file.peek(2)[:2] == b"#!"
            ):
                texts.append(file.read(_MAX_SOURCE_BYTES).decode(errors="replace"))
    names = {name for text in texts for name in _REFERENCE.findall(text)} - _SHELL_VARIABLES
    # A lower-case name that is not set is almost certainly a local variable.
    return {name for name in names if name.isupper() or name in os.environ}


def describe_reads(names: Collection[str]) -> EnvironmentReads | None:
    """Return the publishable description of the variables `names`, or None if there are none."""
    is_set = {name: name in os.environ for name in sorted(names)}
    return EnvironmentReads(is_set=is_set, key=uuid.uuid4().hex) if is_set else None


def hash_values(reads: EnvironmentReads) -> dict[str, str]:
    """Return the salted digest of each variable of `reads` that is set in this process."""
    return {
        name: digests.hash_text(f"{reads.key} {os.environ[name]}")
        for name in reads.is_set
        if name in os.environ
    }


def save_digests(root: Path, reads: EnvironmentReads, value_digests: Mapping[str, str]) -> None:
    """Store `value_digests` under `.claimbook/`."""
    if value_digests:
        write_atomically(_get_path(root, reads), json.dumps(value_digests).encode(), durable=False)


def list_changed_variables(root: Path, reads: EnvironmentReads) -> list[str]:
    """Describe each variable of `reads` whose value here is not known to be the run's."""
    try:
        recorded = json.loads(_get_path(root, reads).read_bytes())
    except OSError, ValueError:
        recorded = {}
    current, changes = hash_values(reads), []
    for name, was_set in reads.is_set.items():
        if was_set != (name in current):
            changes.append(
                f"${name} was {'set, and is not' if was_set else 'unset, and is set'} here"
            )
        elif was_set and name not in recorded:
            changes.append(f"${name} had a value that is not recorded on this machine")
        elif was_set and recorded[name] != current[name]:
            changes.append(f"${name} has another value here")
    return changes


def _get_path(root: Path, reads: EnvironmentReads) -> Path:
    return root / layout.CACHE / "environment" / f"{digests.hash_text(reads.key)[:32]}.json"
