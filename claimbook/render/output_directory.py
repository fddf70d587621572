"""The directory that holds a site. Only files that claimbook generated are overwritten or removed.

A generated text file has a header line with its own name. A figure is named by its digest.
"""

import hashlib
import os
import re
import uuid
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from claimbook.record.filesystem.layout import format_signature
from claimbook.schema.errors import InputError

STANDALONE_LABEL = "a page to send"  # part of the header that identifies existing files
_PREFIXES = ("", "figures/", "search/")
_MAX_HEADER_LENGTH = 300
_TEMPORARY_NAME = re.compile(r"(?:\w+/)?\.[0-9a-f]{32}\.tmp")


def get_figure_filename(data: bytes, suffix: str = ".png") -> str:
    """Return the content-addressed path of the image `data`, relative to the output directory."""
    return f"figures/{hashlib.sha256(data).hexdigest()[:16]}{suffix}"


def encode_with_header(filename: str, text: str, *, label: str = "") -> bytes:
    """Return `text` as UTF-8 after a generated-file header that names `label` or `filename`."""
    return _format_header(filename, label) + text.encode(errors="replace")


def _format_header(filename: str, label: str) -> bytes:
    text = f"Rendered by claimbook as {label or filename}. Edit the record, not this file."
    is_asset = filename.endswith((".css", ".js"))
    return (f"/* {text} */\n" if is_asset else f"<!-- {text} -->\n").encode()


class OutputDirectory:
    """Writes and removes generated files. `signatures` maps each existing file to its signature."""

    def __init__(self, path: Path) -> None:
        """Scan `path`, which need not exist, and remove the temporary files of a killed render.

        The caller must hold the record's lock.

        Raises:
            InputError: If a file exists where the site needs a directory.
        """
        self.path = path
        self.signatures: dict[str, str] = {}
        self._created_directories: set[str] = set()
        for prefix in _PREFIXES:
            try:
                with os.scandir(path / prefix) as files:
                    self.signatures |= {
                        prefix + file.name: format_signature(file.stat())
                        for file in files
                        if file.is_file()
                    }
            except FileNotFoundError:
                continue
            except NotADirectoryError:
                message = f"cannot render into out={path}: {path / prefix} is not a directory"
                raise InputError(message) from None
        for filename in list(filter(_TEMPORARY_NAME.fullmatch, self.signatures)):
            self.remove_file(filename)

    def is_generated(self, filename: str, label: str = "") -> bool:
        """Return whether claimbook wrote the existing file `filename`, with `label` if given."""
        with open(self.path / filename, "rb") as file:
            if filename.startswith("figures/"):
                return filename == get_figure_filename(file.read(), Path(filename).suffix)
            first_line = file.readline(_MAX_HEADER_LENGTH)
        return first_line.strip() == _format_header(filename, label).strip()

    def require_writable(self, filename: str, label: str = "") -> None:
        """Raise `InputError` if `filename` exists, unless it has `label` or is standalone."""
        is_generated = (self.is_generated(filename, name) for name in (label, STANDALONE_LABEL))
        if filename in self.signatures and not any(is_generated):
            message = "claimbook did not write this file: choose another --out"
            raise InputError(message, str(self.path / filename))

    def write_file(self, filename: str, data: bytes) -> None:
        """Write `data` atomically unless the file has it. A symlink is replaced, not followed."""
        path = f"{self.path}/{filename}"  # `Path` and `write_atomically` would triple the time
        if filename in self.signatures and Path(path).read_bytes() == data:
            return
        directory = os.path.dirname(path)
        if directory not in self._created_directories:
            os.makedirs(directory, exist_ok=True)
            self._created_directories.add(directory)
        temporary_path = f"{directory}/.{uuid.uuid4().hex}.tmp"
        try:
            with open(temporary_path, "xb") as file:
                file.write(data)
            os.replace(temporary_path, path)
        except BaseException:
            with suppress(FileNotFoundError):
                os.unlink(temporary_path)
            raise
        self.signatures[filename] = format_signature(os.stat(path))

    def remove_file(self, filename: str) -> None:
        """Remove the existing file `filename`."""
        (self.path / filename).unlink()
        del self.signatures[filename]

    def remove_obsolete_files(self, current_filenames: Collection[str]) -> None:
        """Remove every generated file that is not in `current_filenames`."""
        for filename in self.signatures.keys() - current_filenames:
            if filename.isprintable() and self.is_generated(filename):
                self.remove_file(filename)
