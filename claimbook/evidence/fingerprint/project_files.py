"""Dependencies on sets of files: declared inputs, and the whole project."""

import glob
import json
import os
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from claimbook.evidence.inputs import digests, project
from claimbook.evidence.inputs.digests import Algorithm
from claimbook.evidence.inputs.paths import PathMapper
from claimbook.record.filesystem import layout
from claimbook.record.formats.config import read_vocabulary

_FORMAT_1_IGNORED = "__pycache__"


def resolve_pattern(mapper: PathMapper, directory: Path, raw_pattern: str) -> str:
    """Return the recorded form of a declared input, which is given relative to `directory`."""
    return mapper.to_name(os.path.normpath(directory / os.path.expanduser(raw_pattern)))


def match_pattern(mapper: PathMapper, pattern: str) -> list[str]:
    """Return the names of the files that `pattern` matches, or that lie in a matching directory."""
    # Only the segments from the first wildcard on are a glob. An existing path is never one.
    segments, path = pattern.split("/"), mapper.to_path(pattern)
    count = next((i for i, text in enumerate(segments) if glob.has_magic(text)), len(segments))
    if path.exists() or count == len(segments):
        base_name, base, matches = pattern, path, [path]
    else:
        base_name = "/".join(segments[:count]) or ("/" if count else ".")
        base = mapper.to_path(base_name)
        suffixes = glob.glob("/".join(segments[count:]), root_dir=base, recursive=True)
        matches = [base / suffix for suffix in suffixes]
    if base_name.startswith(".."):
        mapper = PathMapper(mapper.root, Path(os.path.commonpath([mapper.root, base])))
    is_record_file = _create_record_filter(mapper.root)
    return sorted(
        {
            mapper.to_name(file)
            for match in matches
            for file in project.iter_files(match)
            if file == path or not is_record_file(file, path)
        }
    )


def iter_project_files(mapper: PathMapper) -> Iterator[Path]:
    """Yield the files that a run may have read unobserved."""
    is_record_file = _create_record_filter(mapper.root)
    files = project.iter_files(mapper.project_root)
    return (file for file in files if not is_record_file(file, mapper.project_root))


def hash_project(
    mapper: PathMapper,
    outputs: Collection[tuple[str, str]],
    hash_path: Callable[[Path, Algorithm], str | None] = digests.hash_file,
) -> list[str]:
    """Return the combined digests of the project's unignored files and of its git-ignored files.

    A file is excluded if its name and digest are in `outputs`.
    """
    rows = {
        path: (mapper.to_name(path), hash_path(path, digests.choose_algorithm(path.name)))
        for path in iter_project_files(mapper)
    }
    rows = {path: row for path, row in rows.items() if row[1] and row not in outputs}
    ignored = project.select_ignored(mapper.root, rows)
    groups = rows.keys() - ignored, ignored
    return [digests.hash_text(json.dumps(sorted(rows[path] for path in group))) for group in groups]


def _create_record_filter(root: Path) -> Callable[[Path, Path], bool]:
    """Return a test of whether a file, found under a start path, is one that claimbook maintains.

    Entries, receipts and pages are not excluded from a start path in their own directories.
    """
    entry_directories = {root / layout.ENTRIES}
    entry_directories |= {root / kind.directory for kind in read_vocabulary(root).kinds.values()}
    generated_directories = {root / layout.RECEIPTS, root / "site"}

    def is_record_file(file: Path, start: Path) -> bool:
        if file.parent == root / layout.EVIDENCE and layout.parse_binding_filename(file.name):
            return True
        if file.parent == root and layout.parse_entry_filename(file.name, "html", "md"):
            return True  # a standalone page
        directories = generated_directories | (entry_directories if file.suffix == ".md" else set())
        return any(
            not start.is_relative_to(directory)
            for directory in directories.intersection(file.parents)
        )

    return is_record_file


def scan_format_1(mapper: PathMapper, name: str, *, with_code: bool) -> list[str]:
    """Return the files at or under `name` by the rule of format 1: no bindings or hidden files."""
    start = mapper.to_path(name)
    paths = [start] if start.is_file() else []
    for directory, subdirectories, filenames in os.walk(start):
        subdirectories[:] = [
            child for child in subdirectories if child[0] != "." and child != _FORMAT_1_IGNORED
        ]
        has_bindings = Path(directory) == mapper.root / layout.EVIDENCE
        paths += [
            Path(directory, filename)
            for filename in filenames
            if filename[0] != "."
            and (with_code or not filename.endswith(".py"))
            and not (has_bindings and layout.parse_binding_filename(filename))
        ]
    return sorted(map(mapper.to_name, paths))
