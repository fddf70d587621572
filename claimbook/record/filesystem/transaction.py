"""Atomic multi-file writes, where the next command rolls back an interrupted transaction.

A journal lists the files. The new contents and a backup are first written beside each file, so a
full disk aborts the transaction before any file is modified. Only renames follow.
"""

import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from claimbook.record.filesystem import layout
from claimbook.record.filesystem.file_io import write_atomically, write_temporary_file
from claimbook.schema.base import Model
from claimbook.schema.errors import InputError

_PENDING_JOURNAL = f"{layout.CACHE}/pending.json"
_COMMITTED_JOURNAL = f"{layout.CACHE}/done.json"


class _Step(Model):
    path: str
    existed: bool
    digest: str | None  # of the new contents; None if the step deletes the file
    link_source: str | None = None  # a symlink that moves to `path`; its destination is written


class _Journal(Model):
    steps: list[_Step]


def commit_files(root: Path, files: Mapping[str, bytes | None], moves: Mapping[str, str]) -> None:
    """Atomically write `files`, deleting those mapped to None. The caller must hold the lock.

    `moves` maps a new path to the deleted one whose mode it keeps. A symlink remains a symlink.
    """
    links = {path: source for path, source in moves.items() if (root / source).is_symlink()}
    originals = {path: _read_optional_file(root / links.get(path, path)) for path in files}
    changes = {
        path: data for path, data in files.items() if data != originals[path] or path in links
    }
    if not changes:
        return
    steps = [
        _Step(
            path=path,
            existed=originals[path] is not None,
            digest=_hash_bytes(data),
            link_source=links.get(path),
        )
        for path, data in changes.items()
    ]
    # Deletions come last, so a moved file always exists at one of its paths.
    steps.sort(key=lambda step: step.digest is None)
    write_atomically(root / _PENDING_JOURNAL, _Journal(steps=steps).model_dump_json().encode())
    try:
        for step in steps:
            _, staged_path, backup_path = _get_step_paths(root, step)
            mode_source = root / moves.get(step.path, step.path)
            if (data := changes[step.path]) is not None:
                write_temporary_file(staged_path, data, mode_source=mode_source)
                if (previous := originals[step.path]) is not None:
                    write_temporary_file(backup_path, previous, mode_source=mode_source)
        for step in steps:
            target, staged_path, backup_path = _get_step_paths(root, step)
            if step.digest is None:
                target.replace(backup_path)
            else:
                staged_path.replace(target)
            if step.link_source:
                _copy_symlink(root / step.link_source, root / step.path)
        (root / _PENDING_JOURNAL).replace(root / _COMMITTED_JOURNAL)
    finally:
        recover_journal(root)


def recover_journal(root: Path) -> None:
    """Roll back an uncommitted transaction, and delete the temporary files of any transaction."""
    for name in (_PENDING_JOURNAL, _COMMITTED_JOURNAL):
        for step in reversed(_read_journal(root, name)):
            target, staged_path, backup_path = _get_step_paths(root, step)
            # A file modified after the interruption is not rolled back.
            if name == _PENDING_JOURNAL and _hash_bytes(_read_optional_file(target)) == step.digest:
                if not step.existed:
                    target.unlink()
                elif backup_path.exists():
                    backup_path.replace(target)
            if name == _PENDING_JOURNAL and step.link_source and (root / step.path).is_symlink():
                (root / step.path).unlink()
            staged_path.unlink(missing_ok=True)
            backup_path.unlink(missing_ok=True)
            if step.path.startswith(f"{layout.RECEIPTS}/"):
                with suppress(OSError):  # removedirs stops at the first non-empty directory
                    os.removedirs((root / step.path).parent)
        (root / name).unlink(missing_ok=True)


def _read_journal(root: Path, name: str) -> list[_Step]:
    if (data := _read_optional_file(root / name)) is None:
        return []
    with suppress(ValidationError):
        steps = _Journal.model_validate_json(data).steps
        paths = (root / path for step in steps for path in (step.path, step.link_source) if path)
        if all(Path(os.path.normpath(path)).is_relative_to(root) for path in paths):
            return steps
    raise InputError("the journal is corrupt: compare the record with git, then delete it", name)


def _get_step_paths(root: Path, step: _Step) -> tuple[Path, Path, Path]:
    """Return the target path, and the paths of its staged contents and its backup."""
    path = root / step.path
    if step.link_source and not path.is_symlink():
        path = root / step.link_source
    target = path if step.digest is None else path.resolve()
    staged_path, backup_path = (
        target.with_name(f".{target.name}.claimbook-{suffix}") for suffix in ("new", "old")
    )
    return target, staged_path, backup_path


def _copy_symlink(source: Path, target: Path) -> None:
    """Create `target` with the destination of `source`, which stays relative if it was."""
    target.parent.mkdir(parents=True, exist_ok=True)
    destination = source.readlink()
    if target.parent != source.parent and not destination.is_absolute():
        destination = Path(os.path.relpath(source.resolve(), target.parent.resolve()))
    target.symlink_to(destination)


def _read_optional_file(file: Path) -> bytes | None:
    try:
        return file.read_bytes()
    except FileNotFoundError:
        return None


def _hash_bytes(data: bytes | None) -> str | None:
    return None if data is None else hashlib.sha256(data).hexdigest()
