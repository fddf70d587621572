"""The current state of the files that receipts name. Freshness reads the disk only through this."""

import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from claimbook.evidence.inputs import digests, project, scope
from claimbook.evidence.inputs.digests import Algorithm
from claimbook.evidence.inputs.paths import PathMapper, escape_name
from claimbook.record.filesystem import layout
from claimbook.record.store.cache import ResultCache
lazy from claimbook.evidence.fingerprint import project_files
lazy from claimbook.evidence.fingerprint.output_index import OutputIndex

_LARGE_FILE_BYTES = 2**20
_MODULE_SUFFIXES = (".py", ".pyc", ".so")


class FileSnapshot:
    """Performs each lookup once, so create a new snapshot for each query."""

    def __init__(self, root: Path, cache: ResultCache | None = None) -> None:
        """With `cache`, an expensive digest is reused while its file's signature is unchanged."""
        self.mapper, self._cache = PathMapper(root), cache
        self._results: dict[tuple[str, str], Any] = {}
        self.observations: dict[tuple[str, str], Any] = {}  # lookups since it was last cleared

    def is_unchanged(self, observations: Iterable[tuple[str, str, Any]]) -> bool:
        """Return whether each lookup in `observations` still gives its recorded result."""
        return all(self._lookup(kind, name) == result for kind, name, result in observations)

    def hash_file(self, name: str, algorithm: Algorithm) -> str | None:
        """Return the digest of the file `name`, or None if it is absent."""
        digest: str | None = self._lookup(algorithm, name)
        return digest

    def list_directory(self, name: str) -> list[str] | None:
        """Return the entries of the directory `name`, or None if it cannot be listed."""
        entries: list[str] | None = self._lookup("listing", name)
        return entries

    def list_modules(self, name: str) -> list[str]:
        """Return the modules and regular packages in the directory `name`."""
        return list(self._lookup("modules", name))

    def match_pattern(self, pattern: str) -> list[str]:
        """Return the names of the files that a declared input matches."""
        return list(self._lookup("matches", pattern))

    def scan_directory(self, name: str, *, with_code: bool) -> list[str]:
        """Return the names of the files that a format 1 scan of `name` includes."""
        return list(self._lookup("scan with code" if with_code else "scan", name))

    def select_ignored(self, names: Collection[str]) -> set[str]:
        """Return those of `names` that git ignores."""
        return set(self._lookup("ignored", "\0".join(sorted(names))) if names else ())

    def is_linked_outside(self, name: str) -> bool:
        """Return whether symbolic links lead from `name` to a path outside the project root."""
        return bool(self._lookup("linked outside", name))

    @cached_property
    def _project_root(self) -> Path:
        return project.find_project_root(self.mapper.root)

    def hash_project(self, name: str, own_outputs: Collection[tuple[str, str]]) -> list[str]:
        """Return the digests of the unignored and the ignored files under the root `name`."""
        excluded = (part for output in sorted(own_outputs) for part in output)
        return list(self._lookup("project", "\0".join([name, *excluded])))

    def _lookup(self, kind: str, argument: str) -> Any:
        key = kind, argument
        if key not in self._results:
            self._results[key] = self._read_disk(kind, argument)
        self.observations[key] = self._results[key]
        return self._results[key]

    def _read_disk(self, kind: str, argument: str) -> Any:
        to_path = self.mapper.to_path
        match kind:
            case "content" | "syntax" | "notebook" | "size" | "existence":
                return self._hash_path(to_path(argument), kind)
            case "listing":
                entries = scope.list_directory(to_path(argument))
                return entries and list(map(escape_name, entries))
            case "modules":
                return _list_modules(to_path(argument))
            case "matches":
                return project_files.match_pattern(self.mapper, argument)
            case "scan" | "scan with code":
                return project_files.scan_format_1(self.mapper, argument, with_code=kind != "scan")
            case "linked outside":
                path = to_path(argument)
                real_path = Path(os.path.realpath(path))
                return real_path != path and not real_path.is_relative_to(self._project_root)
            case "ignored":
                names = {to_path(name): name for name in argument.split("\0")}
                ignored = project.select_ignored(self.mapper.root, names)
                return sorted(names[path] for path in ignored)
        assert kind == "project", kind
        name, *excluded = argument.split("\0")
        outputs = OutputIndex(self.mapper.root).list_recorded_outputs()
        outputs.update(zip(excluded[::2], excluded[1::2], strict=True))
        mapper = PathMapper(self.mapper.root, to_path(name))
        return project_files.hash_project(mapper, outputs, self._hash_path)

    def _hash_path(self, path: Path, algorithm: Algorithm) -> str | None:
        with suppress(OSError, ValueError):
            if self._cache and algorithm in ("content", "syntax", "notebook"):
                stat = os.stat(path)
                if algorithm != "content" or stat.st_size >= _LARGE_FILE_BYTES:
                    subject = ascii(f"{algorithm} {path}")
                    signature = layout.compute_signature(stat)
                    digest = self._cache.get_value(subject, signature)
                    if not digest and (digest := digests.hash_file(path, algorithm)):
                        self._cache.put_value(subject, signature, digest)
                    return digest
        return digests.hash_file(path, algorithm)


def _list_modules(directory: Path) -> list[str]:
    return [
        escape_name(entry.partition(".")[0])
        for entry in scope.list_directory(directory) or ()
        if entry.endswith(_MODULE_SUFFIXES)
        or ("." not in entry and os.path.exists(directory / entry / "__init__.py"))
    ]
