"""Reading and writing one file of a record."""

import os
import shutil
import uuid
from pathlib import Path

from claimbook.schema.errors import InputError

MAX_BYTES = 16 * 2**20
_INITIAL_READ_BYTES = 2**16


def read_text(root: Path, path: str) -> str:
    """Return the text of `path`, preserving LF, CRLF and a byte-order mark.

    CR-only line endings become LF. Raises `InputError` if the file is too large or is not UTF-8.
    """
    with open(os.path.join(root, path), "rb") as file:
        # A single read of MAX_BYTES would allocate 16 MiB for every small file.
        data = file.read(_INITIAL_READ_BYTES)
        if len(data) == _INITIAL_READ_BYTES:
            data += file.read(MAX_BYTES)
    check_size(data, path)
    if b"\n" not in data:
        data = data.replace(b"\r", b"\n")
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError("this is not UTF-8 text: save the file as UTF-8", path, line) from None


def check_size(data: bytes, path: str) -> None:
    """Raise `InputError` for `path` if `data` exceeds `MAX_BYTES`."""
    if len(data) > MAX_BYTES:
        raise InputError(f"the file is over the limit of {MAX_BYTES // 2**20} MiB", path)


def detect_newline(text: str) -> str:
    """Return CRLF if `text` contains one, and otherwise LF."""
    return "\r\n" if "\r\n" in text else "\n"


def write_atomically(target: Path, data: bytes, *, durable: bool = True) -> None:
    """Replace `target` atomically, following symlinks. `durable` calls fsync before the rename."""
    target = target.resolve()
    temporary_path = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        write_temporary_file(temporary_path, data, mode_source=target, durable=durable)
        temporary_path.replace(target)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_temporary_file(
    temporary_path: Path, data: bytes, *, mode_source: Path, durable: bool = True
) -> None:
    """Write `data` to `temporary_path`, with the permissions of `mode_source` if that exists."""
    temporary_path.parent.mkdir(parents=True, exist_ok=True)
    with temporary_path.open("wb") as file:
        if mode_source.exists():
            shutil.copymode(mode_source, temporary_path)
        file.write(data)
        if durable:
            file.flush()
            os.fsync(file.fileno())
