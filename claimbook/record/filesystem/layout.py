"""The directory layout of a record, and file signatures."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from time import time_ns
from typing import Literal, NamedTuple

from claimbook.schema import ids
from claimbook.schema.config.vocabulary import Vocabulary
from claimbook.schema.errors import InputError

CONFIG = "claimbook.yaml"
LURIA_CONFIG = "luria.yaml"
ENTRIES = "record"
EVIDENCE = "evidence"
RECEIPTS = "receipts"
CACHE = ".claimbook"
TEMPLATES = "templates"
TEMPLATE = "_template.md"
_JOURNAL_DIRECTORIES = {"curation.d", "workbench.d", "devlog.d", "changelog.d", "views.d"}
_LEADING_ID = re.compile(r"[A-Za-z]+-[A-Za-z0-9]+")

# An accepted rewording is stored beside the receipts, and has their role.
Role = Literal["entry", "binding", "receipt", "journal", "other"]


class SourceFile(NamedTuple):
    """A file that the store indexes."""

    path: str
    role: Role
    subject: str  # the id of the entry or claim that the file belongs to, if any


def find_root(start: Path) -> Path:
    """Return the nearest record root at or above `start`, or raise `InputError`."""
    start = start.resolve()
    if not start.is_dir():
        raise InputError(f"{start} is not a directory")
    for directory in (start, *start.parents):
        has_settings = (directory / CONFIG).is_file() or (directory / LURIA_CONFIG).is_file()
        if has_settings or (directory / ENTRIES).is_dir():
            return directory
    raise InputError(
        f"no record in {start} or above it: `claimbook init` creates one, and `-C DIR` selects one"
    )


def get_binding_path(claim_id: str) -> str:
    """Return the default path of the binding file for `claim_id`, relative to the root."""
    return f"{EVIDENCE}/{ids.get_entry_id(claim_id)}.yaml"


def get_receipt_directory(claim_id: str) -> str:
    """Return the directory of the receipts of `claim_id`, relative to the root."""
    return f"{RECEIPTS}/{claim_id.replace('.', '/')}"


def parse_entry_filename(filename: str, *suffixes: str) -> str | None:
    """Return the id in a filename such as `NOTE-782.md` with one of `suffixes`, or None."""
    stem, _, suffix = filename.partition(".")
    return ids.normalize_id(stem) if suffix.lower() in suffixes else None


def parse_binding_filename(filename: str) -> str | None:
    """Return the id in a filename such as `NOTE-782.yaml`, or None."""
    return parse_entry_filename(filename, "yaml", "yml")


def classify_path(path: str, vocabulary: Vocabulary) -> SourceFile:
    """Return the role and subject of a `path` from `scan_source_files`."""
    directory, _, name = path.rpartition("/")
    role: Role
    if name != TEMPLATE and _is_in_journal(directory, vocabulary):
        return SourceFile(path, "journal", "")
    if directory.startswith(f"{RECEIPTS}/") and not name.lower().endswith(".md"):
        role, subject = "receipt", ids.normalize_id(directory.partition("/")[2].replace("/", "."))
    elif not name.lower().endswith(".md"):
        role, subject = "binding", parse_binding_filename(name)
    else:
        role, subject = "entry", parse_entry_filename(name, "md")
        # `NOTE-782 (copy).md` must be reported as a duplicate; `GPT-2 notes.md` is not an entry.
        id_prefix = None if subject else _LEADING_ID.match(name)
        if id_prefix and ids.get_kind(id_prefix[0]).upper() in vocabulary.kinds:
            subject = ids.normalize_id(id_prefix[0])
    return SourceFile(path, role, subject) if subject else SourceFile(path, "other", "")


def sort_by_precedence(paths: Iterable[str], id: str) -> list[str]:
    """Sort the files for `id`, with those named exactly for it first. Only the first is indexed."""
    return sorted(paths, key=lambda path: (PurePosixPath(path).stem != id, path))


def _is_in_journal(directory: str, vocabulary: Vocabulary) -> bool:
    return any(
        f"{directory}/".startswith(f"{journal}/") for journal in vocabulary.journals
    ) and all(kind.directory != directory for kind in vocabulary.kinds.values())


def list_entry_directories(root: Path, vocabulary: Vocabulary) -> list[str]:
    """Return the sorted relative paths of the directories that may contain entries."""
    names = [child.name for child in _list_children(root / ENTRIES) if child.is_dir()]
    directories = [f"{ENTRIES}/{name}" for name in names if name not in _JOURNAL_DIRECTORIES]
    directories = [directory for directory in directories if directory not in vocabulary.journals]
    return sorted({*directories, *(kind.directory for kind in vocabulary.kinds.values())})


def list_source_directories(root: Path, vocabulary: Vocabulary) -> dict[str, tuple[str, ...]]:
    """Map each directory that may contain source files to their suffixes."""
    suffixes: dict[str, tuple[str, ...]] = dict.fromkeys(
        [*list_entry_directories(root, vocabulary), *_iter_journal_directories(root, vocabulary)],
        (".md",),
    )
    suffixes[EVIDENCE] = (*suffixes.get(EVIDENCE, ()), ".yaml", ".yml")
    return suffixes | dict.fromkeys(_iter_receipt_directories(root), (".json", ".yaml"))


def scan_source_files(root: Path, vocabulary: Vocabulary) -> dict[str, str]:
    """Map the path of each potential entry, journal, binding and receipt file to its signature."""
    signatures = {}
    for directory, suffixes in list_source_directories(root, vocabulary).items():
        for file in _list_children(root / directory):
            if file.name.lower().endswith(suffixes) and file.is_file():
                try:
                    signatures[f"{directory}/{file.name}"] = compute_signature(file.stat())
                except FileNotFoundError:
                    continue  # deleted since the directory was listed
    return signatures


def read_signatures(root: Path, paths: Iterable[str]) -> dict[str, str]:
    """Map each of `paths` that exists to its signature."""
    return {
        path: compute_signature((root / path).stat()) for path in paths if (root / path).exists()
    }


def _iter_journal_directories(root: Path, vocabulary: Vocabulary) -> Iterator[str]:
    pending = list(vocabulary.journals)
    while pending:
        yield (directory := pending.pop())
        children = _list_children(root / directory)
        pending += [
            f"{directory}/{child.name}" for child in children if child.is_dir(follow_symlinks=False)
        ]


def _iter_receipt_directories(root: Path) -> Iterator[str]:
    for entry in _list_children(root / RECEIPTS):
        yield f"{RECEIPTS}/{entry.name}"
        rows = (row.name for row in _list_children(entry.path) if row.is_dir())
        yield from (f"{RECEIPTS}/{entry.name}/{row}" for row in rows)


def _list_children(directory: Path | str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(directory) as children:
            return [child for child in children if is_visible_name(child.name)]
    except FileNotFoundError, NotADirectoryError:
        return []


def is_visible_name(name: str) -> bool:
    """Return whether a scan includes a file or directory called `name`."""
    return name[0] != "." and name.isprintable()


def compute_signature(stat: os.stat_result) -> str:
    """Return a string that changes with the file, or "" if its ctime is too recent to trust."""
    # A second write within the filesystem's timestamp resolution leaves the timestamps unchanged.
    ctime_ns = stat.st_ctime_ns
    resolution_ns = 50_000_000 if ctime_ns % 10**9 else 2 * 10**9
    if abs(time_ns() - ctime_ns) < resolution_ns:
        return ""
    return format_signature(stat)


def format_signature(stat: os.stat_result) -> str:
    """Return the signature of a file, however recently it changed."""
    return f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns} {stat.st_ino}"
