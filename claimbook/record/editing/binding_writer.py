"""Finding a claim's binding file, and writing a complete binding to it."""

from typing import Any, NamedTuple

import yaml

from claimbook.record.filesystem import layout
from claimbook.record.filesystem.file_io import detect_newline
from claimbook.record.formats import yaml_document
from claimbook.record.formats.binding import format_yaml, parse_bindings
from claimbook.record.store import View, evidence_queries, file_queries, id_queries
from claimbook.record.store.changeset import ChangeSet
from claimbook.schema import ids
from claimbook.schema.errors import InputError

type BindingDefinition = dict[str, Any] | list[dict[str, Any]]


class BindingFile(NamedTuple):
    """The file that has, or would have, one claim's binding. It may be named for a former id."""

    path: str
    text: str  # empty if the file does not exist
    entry_id: str  # the id in its name
    claim_id: str  # the claim's id under `entry_id`

    @property
    def key(self) -> str:
        """The claim's key in the file."""
        return ids.get_row_label(self.claim_id) or self.entry_id


def read_binding_file(view: View, changes: ChangeSet, id: str) -> BindingFile:
    """Return the binding file of the existing claim `id`, with its staged text."""
    entry_id = ids.get_entry_id(id)
    stored = evidence_queries.get_bindings(view, [entry_id])[0].get(id)
    paths = [stored[0].path] if stored else file_queries.list_files(view, "binding", entry_id)
    if not paths:
        return BindingFile(layout.get_binding_path(id), "", entry_id, id)
    file_id = layout.classify_path(paths[0], view.vocabulary).subject
    text = changes.read_text(paths[0])
    return BindingFile(paths[0], text, file_id, ids.replace_entry_id(id, file_id))


def write_binding(
    view: View, changes: ChangeSet, raw_id: str, definition: BindingDefinition, *, replace: bool
) -> str:
    """Stage `definition` as the binding of `raw_id`, and return its file's path.

    The rest of the file is preserved.

    Raises:
        InputError: If `definition` or the file is invalid, or the claim is already bound and
            `replace` is false.
    """
    id = id_queries.resolve_id(view, raw_id)
    file = read_binding_file(view, changes, id)
    path, text = file.path, file.text
    try:
        block = format_yaml({file.key: definition})
    except yaml.YAMLError:
        raise InputError(f"definition must contain only JSON values, got {definition!r}") from None
    for parsed in parse_bindings(block, file.entry_id, path):
        if isinstance(parsed.pieces, InputError):
            raise InputError(parsed.pieces.message)
    newline = detect_newline(text)
    block = block.replace("\n", newline)
    document = yaml_document.load_document(text, path)
    for key, parsed in zip(document.data, parse_bindings(text, file.entry_id, path), strict=True):
        if parsed.claim_id == file.claim_id:
            if not replace:
                raise InputError(f"{id} is already bound", path, parsed.line)
            span = document.spans[key,]
            suffix = text[len(text[: span.end].rstrip()) :]  # a block scalar includes its newline
            text = text[: span.start] + block.rstrip() + suffix
            break
    else:
        text = text.rstrip()
        text += (newline * 2 if text.strip("\ufeff") else "") + block
    parse_bindings(text, file.entry_id, path)
    changes.write_text(path, text)
    return path
