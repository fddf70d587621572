"""Finding the files to import, and dispatching each to its parser."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from claimbook.record.filesystem import layout
from claimbook.record.filesystem.file_io import read_text
from claimbook.record.formats import front_matter
from claimbook.record.importers import markdown_file, plain_text, ris
from claimbook.record.importers.draft import Draft
from claimbook.schema import ids
from claimbook.schema.config.vocabulary import Vocabulary
from claimbook.schema.errors import InputError
lazy from claimbook.record.importers import bibtex, csl

_MARKDOWN_SUFFIXES = (".md", ".markdown")
_BIBTEX_SUFFIXES = (".bib", ".bibtex")
_SUFFIXES = (*_MARKDOWN_SUFFIXES, ".txt", *_BIBTEX_SUFFIXES, ".ris", ".json")


class ImportFile(NamedTuple):
    path: Path
    name: str  # its path within its vault, or else within the imported directory


def list_import_files(source: str | os.PathLike[str], vocabulary: Vocabulary) -> list[ImportFile]:
    """Return the file `source`, or the importable files under the directory `source`.

    Raises `InputError` for a missing path, an unsupported extension or an empty result.
    """
    path = Path(source)
    absolute_path = Path(os.path.abspath(path))
    ancestors = [absolute_path, *absolute_path.parents]
    vault = next((ancestor for ancestor in ancestors if (ancestor / ".obsidian").is_dir()), None)
    if path.is_dir():
        files = _list_directory(path, vocabulary, is_vault=vault is not None)
        if not files:
            raise InputError("the directory contains no Markdown, BibTeX or RIS files", str(path))
    elif not path.is_file():
        raise InputError("there is no such file", str(path))
    elif path.suffix.lower() not in _SUFFIXES:
        expected = f"{', '.join(_SUFFIXES[:-1])} or {_SUFFIXES[-1]}"
        raise InputError(f"the file extension must be {expected}, got {path.suffix!r}", str(path))
    else:
        files = [path]
    base = vault or (absolute_path if path.is_dir() else absolute_path.parent)
    return [ImportFile(file, Path(os.path.relpath(file, base)).as_posix()) for file in files]


def _list_directory(root: Path, vocabulary: Vocabulary, *, is_vault: bool) -> list[Path]:
    files = [
        file
        for file in sorted(root.rglob("*"))
        if not any(part.startswith(".") for part in file.relative_to(root).parts) and file.is_file()
    ]
    notes = {file for file in files if file.suffix.lower() in _MARKDOWN_SUFFIXES}
    if not is_vault:
        entry_ids = {file: layout.classify_path(file.name, vocabulary).subject for file in notes}
        # In another record, the files that are not entries are templates, journals and indexes.
        if any(
            id and (ids.get_kind(id) in vocabulary.kinds or file.parent.suffix == ".d")
            for file, id in entry_ids.items()
        ):
            notes = {file for file in notes if entry_ids[file]}
        notes = {file for file in notes if file.stem.lower() != "readme"}
    bibliography_suffixes = (*_BIBTEX_SUFFIXES, ".ris")
    return [file for file in files if file in notes or file.suffix.lower() in bibliography_suffixes]


class FileReader:
    """Parses the files of one import. Its BibTeX files share their strings and entries."""

    def __init__(self, files: Sequence[ImportFile], vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        bibtex_texts = {}
        for path, _ in files:
            if path.suffix.lower() in _BIBTEX_SUFFIXES:
                with suppress(InputError):  # `iter_drafts` reports it
                    bibtex_texts[str(path)] = _normalize_text(read_text(Path(), str(path)))
        self._bibtex_reader = bibtex.BibtexReader(bibtex_texts) if bibtex_texts else None

    def iter_drafts(self, file: ImportFile) -> Iterator[Draft | InputError]:
        """Yield a draft for each item in `file`. Errors are yielded, so valid items are usable."""
        try:
            yield from self._parse_file(file, read_text(Path(), str(file.path)))
        except InputError as error:
            yield error

    def _parse_file(self, file: ImportFile, text: str) -> Iterable[Draft | InputError]:
        suffix, normalized = file.path.suffix.lower(), _normalize_text(text)
        if self._bibtex_reader and suffix in _BIBTEX_SUFFIXES:
            return self._bibtex_reader.iter_drafts(str(file.path))
        if suffix == ".json":
            drafts = list(csl.parse_csl(normalized))
            return drafts or [InputError("the file contains no CSL-JSON item")]
        if suffix == ".ris" or (suffix == ".txt" and ris.is_ris(normalized)):
            return ris.parse_ris(normalized)
        front, kinds = front_matter.split_front_matter(text, file.name), set(self._vocabulary.kinds)
        is_plain = front.body_start == front.start and not plain_text.has_markdown_structure(text)
        if is_plain and (suffix == ".txt" or plain_text.is_pasted_note(normalized, kinds)):
            return [plain_text.parse_plain_text(normalized, kinds)]
        return [markdown_file.parse_markdown_file(text, file.name, self._vocabulary)]


def _normalize_text(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n")
