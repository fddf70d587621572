"""Changing entries' ids, and updating their references, bindings and receipts."""

import os
import posixpath
import re
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from claimbook.record.editing.id_allocator import IdAllocator, is_taken
from claimbook.record.filesystem import layout
from claimbook.record.formats import front_matter, references, yaml_document
from claimbook.record.store import View, entry_queries, file_queries, id_queries
from claimbook.record.store.changeset import ChangeSet
from claimbook.schema import ids
from claimbook.schema.errors import InputError


def renumber_entries(
    view: View, changes: ChangeSet, old: str | None, new: str | None
) -> dict[str, str]:
    """Stage renumbering `old`, or every temporary id if it is None.

    Returns a map to each new id from the old id, or from the path if several files have that id.
    """
    if old and old.lower().endswith(".md"):
        path = _resolve_entry_path(view, changes, old)
        id = layout.classify_path(path, view.vocabulary).subject
        if len(file_queries.list_files(view, "entry", id)) > 1:
            return _move_duplicate(changes, path, id, _choose_new_id(view, id, new))
        old = id
    if old:
        id = id_queries.resolve_id(view, old)
        if ids.get_row_label(id):
            raise InputError(f"expected an entry id, got the row {id}")
        id_map = {id: _choose_new_id(view, id, new)}
    else:
        allocator = IdAllocator(view)
        temporary_ids = [
            id_queries.resolve_id(view, id) for id in id_queries.list_temporary_ids(view)
        ]
        id_map = {id: allocator.allocate_numbered_id(ids.get_kind(id)) for id in temporary_ids}
    if id_map:
        _rewrite_references(view, changes, id_map)
    for id, new_id in id_map.items():
        # luria would redirect references to a reused number to this entry.
        record_former_id = ids.get_number(id) is None or not view.vocabulary.is_luria_record
        _move_entry(
            changes,
            entry_queries.get_entry_path(view, id),
            id,
            new_id,
            record_former_id=record_former_id,
        )
        _move_evidence(view, changes, id, new_id)
    return id_map


def _resolve_entry_path(view: View, changes: ChangeSet, raw_path: str) -> str:
    for path in file_queries.find_entry_files(view, PurePosixPath(raw_path).name):
        if (changes.root / path).resolve() == (changes.root / raw_path).resolve():
            return str(path)
    raise InputError("not an entry file", raw_path)


def _choose_new_id(view: View, id: str, raw_id: str | None) -> str:
    kind = ids.get_kind(id)
    if raw_id is None:
        return IdAllocator(view).allocate_numbered_id(kind)
    new_id = ids.parse_id(f"{kind}-{raw_id}" if raw_id.isdecimal() else raw_id)
    if ids.get_kind(new_id) != kind or ids.get_row_label(new_id):
        raise InputError(f"the new id of {id} must be a {kind} entry id, got {new_id}")
    is_own_former_id = new_id in id_queries.get_former_ids(view, [id])
    if is_taken(view, new_id) and not is_own_former_id:
        raise InputError(f"{new_id} is taken, by an entry or by its evidence")
    return new_id


def _move_duplicate(changes: ChangeSet, path: str, id: str, new_id: str) -> dict[str, str]:
    """Renumber one of several files for `id`. References to `id` stay with the other file."""
    changes.write_text(
        path, references.replace_ids_in_entry(changes.read_text(path), path, {id: new_id}, set())
    )
    _move_entry(changes, path, id, new_id, record_former_id=False)
    return {path: new_id}


def _move_entry(
    changes: ChangeSet, path: str, id: str, new_id: str, *, record_former_id: bool
) -> None:
    text = changes.read_text(path)
    header, number = front_matter.split_front_matter(text, path).document, ids.get_number(new_id)
    text = front_matter.set_field(text, path, "number", None if number is None else str(number))
    items = front_matter.get_items(header, "formerly")
    former_ids = [former_id for former_id, _ in items if ids.normalize_id(former_id) != new_id]
    if record_former_id:
        former_ids.append(id)
    text = front_matter.set_field(text, path, "formerly", former_ids or None)
    changes.write_entry(new_id, path, text)
    changes.move_file(path, str(PurePosixPath(path).with_name(f"{new_id}.md")))


def _rewrite_references(view: View, changes: ChangeSet, id_map: Mapping[str, str]) -> None:
    # Journals and templates are not entries, but their links must be updated too.
    kinds = view.kinds
    relations = {name for kind in kinds.values() for name in kind.relations}
    serials = {id.partition("-")[2].lstrip("0") for id in id_map}
    # A pattern that starts with a literal is much faster, so the kinds are lookbehinds.
    prefixes = "|".join({f"(?<={ids.get_kind(id)}-)" for id in id_map})
    pattern = f"-(?:{prefixes})0*(?:{'|'.join(serials)})(?![0-9])"
    prefilter = re.compile(pattern.encode(), re.IGNORECASE)
    for path in _iter_markdown_files(view, changes):
        if prefilter.search((changes.root / path).read_bytes()):
            text = changes.read_text(path)
            if (new_text := references.replace_ids_in_entry(text, path, id_map, relations)) != text:
                changes.write_text(path, new_text)


def _iter_markdown_files(view: View, changes: ChangeSet) -> Iterator[str]:
    directories = {
        layout.ENTRIES,
        *view.vocabulary.journals,
        *(kind.directory for kind in view.kinds.values()),
    }
    paths: set[str] = set()
    for directory in directories:
        for parent, _, names in (changes.root / directory).walk():
            prefix = parent.relative_to(changes.root).as_posix()
            paths.update(
                posixpath.normpath(f"{prefix}/{name}")
                for name in names
                if name.lower().endswith(".md")
            )
    return (path for path in sorted(paths) if os.path.isfile(f"{changes.root}/{path}"))


def _move_evidence(view: View, changes: ChangeSet, id: str, new_id: str) -> None:
    """Move receipts and the binding. Scripts stay, because a receipt records the script's path."""
    all_ids = [id, *id_queries.get_former_ids(view, [id])]
    for old_id in all_ids:
        for path in file_queries.list_files(view, "receipt", old_id):
            subpath = PurePosixPath(path).parts[2:]
            if (new_path := "/".join([layout.RECEIPTS, new_id, *subpath])) != path:
                changes.move_file(path, new_path)
    bindings = [
        (old_id, path)
        for old_id in all_ids
        for path in file_queries.list_files(view, "binding", old_id)
    ]
    if len(bindings) > 1:
        raise InputError(
            f"{bindings[1][1]} is also for {id}: merge the two files first", bindings[0][1]
        )
    for old_id, path in bindings:
        changes.write_text(
            path, _replace_binding_keys(changes.read_text(path), path, {old_id: new_id})
        )
        if path != layout.get_binding_path(new_id):
            changes.move_file(path, layout.get_binding_path(new_id))


def _replace_binding_keys(text: str, path: str, id_map: Mapping[str, str]) -> str:
    document, lines = yaml_document.load_document(text, path), text.split("\n")
    for key in document.data:
        line_index = document.get_line(key) - 1
        lines[line_index] = lines[line_index].replace(key, references.replace_ids(key, id_map), 1)
    return "\n".join(lines)
