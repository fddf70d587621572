"""The pending file changes of one write. Nothing reaches the disk until all of them are known."""

from collections.abc import Mapping
from pathlib import Path

from claimbook.record.filesystem.file_io import check_size, read_text
from claimbook.record.formats.entry import ParsedEntry, parse_entry
from claimbook.schema import ids
from claimbook.schema.config.defaults import create_default_kind
from claimbook.schema.config.vocabulary import Kind
from claimbook.schema.errors import InputError


def encode_text(text: str, path: str) -> bytes:
    """Return `text` as UTF-8, or raise `InputError` for `path`."""
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise InputError("the new text is not valid UTF-8", path) from None


class ChangeSet:
    """New contents for files under `root`, keyed by relative path."""

    def __init__(self, root: Path, kinds: Mapping[str, Kind]) -> None:
        self.root, self._kinds = root, kinds
        self.files: dict[str, bytes | None] = {}  # None deletes the file
        self.moves: dict[str, str] = {}  # the source of each moved file, by target

    def read_text(self, path: str) -> str:
        """Return the text of `path` with the pending changes applied."""
        data = self.files.get(path)
        return read_text(self.root, path) if data is None else data.decode()

    def write_text(self, path: str, text: str) -> None:
        """Stage `text` for `path`, or raise `InputError` if it is not UTF-8 or is too large."""
        data = encode_text(text, path)
        check_size(data, path)
        self.files[path] = data

    def parse_entry(self, id: str, path: str, text: str) -> ParsedEntry:
        """Parse `text` as the entry `id`, even if the record has no entry of its kind yet."""
        kind = ids.get_kind(id)
        return parse_entry(text, id, path, {kind: create_default_kind(kind), **self._kinds})

    def write_entry(self, id: str, path: str, text: str) -> None:
        """Stage `text` as the entry `id`, or raise `InputError` if it does not parse."""
        self.write_text(path, text)
        self.parse_entry(id, path, text)

    def move_file(self, source: str, target: str) -> None:
        """Stage moving `source` to `target`, which must not exist."""
        self.require_absent(target)
        self.files[target] = self.files.get(source) or (self.root / source).read_bytes()
        self.files[source], self.moves[target] = None, source

    def require_absent(self, path: str) -> None:
        """Raise `InputError` if `path` exists or is already staged."""
        if path in self.files or (self.root / path).exists(follow_symlinks=False):
            raise InputError("this file already exists", path)
