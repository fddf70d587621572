"""Selecting and loading the source files that a page shows for a run.

A receipt is untrusted input, so a file is shown only if it lies under the project root and has the
digest that the receipt recorded.
"""

import hashlib
import os
import posixpath
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from claimbook.record.filesystem import layout
from claimbook.record.formats.config import read_config
from claimbook.schema.evidence.receipt import Receipt
from claimbook.schema.evidence.runner import RunnerSpec
lazy from claimbook.evidence.inputs import digests
lazy from claimbook.evidence.inputs.notebook_source import parse_notebook
lazy from claimbook.evidence.inputs.paths import PathMapper, is_outside_project
lazy from claimbook.evidence.inputs.project import find_project_root, select_ignored

SOURCE_KEY_PREFIX = "source:"
_PATTERNS_KEY = SOURCE_KEY_PREFIX  # the lookup of `publish_sources`
_MAX_SOURCE_BYTES = 200_000
_MAX_NOTEBOOK_BYTES = 2**26  # with its outputs


class Listing(NamedTuple):
    """A file, or one code cell of a notebook. Templates read its fields."""

    title: str
    text: str  # empty if the file cannot be shown
    language: str
    is_bound: bool  # as opposed to a helper, or a file in `publish_sources`
    failed_line: int  # of the assertion that failed, or 0


class SourceLoader:
    """Loads the sources of the record at `root`, each once."""

    def __init__(self, root: Path, entry_directories: list[str]) -> None:
        self._root = root
        self._entry_prefixes = tuple(f"{path}/" for path in (layout.ENTRIES, *entry_directories))
        self._load_cached = cache(self._load_texts)

    def list_sources(self, run: Receipt, accessed_keys: set[str]) -> list[Listing]:
        """Return the bound file of `run`, then its helpers and the files in `publish_sources`.

        The key of each lookup is added to `accessed_keys`.
        """
        accessed_keys.add(_PATTERNS_KEY)
        files = {
            name: digest
            for name, digest in sorted(run.fingerprint.files.items())
            if digest and digests.detect_algorithm(digest) in ("content", "syntax", "notebook")
            if name.isprintable() and digest.isprintable() and " " not in digest
        }
        bound_names = list(_iter_bound_names(run, files))
        other_names = [name for name in files if name not in bound_names and self._is_public(name)]
        listings = []
        for name in bound_names + other_names:
            accessed_keys.add(key := f"{SOURCE_KEY_PREFIX}{files[name]} {name}")
            suffix = PurePosixPath(name).suffix[1:]
            language = "python" if suffix in ("py", "ipynb") else suffix * suffix.isalnum()
            listings += [
                Listing(title, text, language, name in bound_names, _get_failed_line(run, title))
                for title, text in self._load_cached(key) or [(name, "")]
            ]
        return listings

    def get_lookup_result(self, key: str) -> object:
        """Return what a page reads through `key`, for its cache key."""
        return self._patterns if key == _PATTERNS_KEY else self._load_cached(key)

    @cached_property
    def _patterns(self) -> list[str]:
        config = read_config(self._root)
        return list(config.publish_sources) if config else []

    @cached_property
    def _project_root(self) -> Path:
        return find_project_root(self._root)

    def _is_public(self, name: str) -> bool:
        if name != posixpath.normpath(name) or is_outside_project(name):
            return False
        is_helper = name.startswith(f"{layout.EVIDENCE}/") and name.endswith(".py")
        return is_helper or any(map(PurePosixPath(name).full_match, self._patterns))

    def _load_texts(self, key: str) -> list[tuple[str, str]]:
        """Return the title and text of each part of a file, or nothing if it cannot be shown."""
        digest, _, name = key.removeprefix(SOURCE_KEY_PREFIX).partition(" ")
        is_notebook = digests.detect_algorithm(digest) == "notebook"
        with suppress(OSError, ValueError):
            path = PathMapper(self._root).to_path(name).resolve()
            if (
                not path.is_relative_to(self._project_root)
                or self._is_entry(path)
                or not path.is_file()
                or select_ignored(self._root, [path])  # no clone has it, and it may be a secret
                or path.stat().st_size > (_MAX_NOTEBOOK_BYTES if is_notebook else _MAX_SOURCE_BYTES)
            ):
                return []
            data = path.read_bytes()
            if is_notebook:
                notebook = parse_notebook(data)
                cells = [(f"{name}, cell {cell.number}", cell.source) for cell in notebook.cells]
                return cells if digests.hash_notebook(notebook) == digest else []
            if name.endswith(".py"):
                is_recorded = digests.is_recorded_source(data, digest)
            else:
                is_recorded = hashlib.sha256(data).hexdigest() == digest
            if is_recorded and b"\0" not in data:
                return [(name, data.decode("utf-8-sig", "replace").replace("\r\n", "\n"))]
        return []

    def _is_entry(self, path: Path) -> bool:
        """Return whether `path` may be an entry, which only its own `publish` field publishes."""
        name = os.path.relpath(path, self._root)
        return name.lower().endswith(".md") and name.startswith(self._entry_prefixes)


def _iter_bound_names(run: Receipt, files: dict[str, str]) -> Iterator[str]:
    """Yield the file that `run` executed, or the test files of a directory."""
    with suppress(ValueError):
        paths = RunnerSpec.model_validate({run.runner: run.script}).list_source_paths()
        yield from [path for path in paths if path in files][:1]
        if run.runner == "pytest":
            patterns = [f"{paths[0]}/**/{pattern}" for pattern in ("test_*.py", "*_test.py")]
            yield from (
                name for name in files if any(map(PurePosixPath(name).full_match, patterns))
            )


def _get_failed_line(run: Receipt, title: str) -> int:
    location = run.assertions.location if run.assertions else ""
    for separator in (":", ", line "):
        subject, _, line = location.rpartition(separator)
        if subject == title and line.isdecimal():
            return int(line[:9])
    return 0
