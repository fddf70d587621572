"""Replacing an entry's whole text, with optimistic concurrency control."""

import uuid
from collections.abc import Callable

from claimbook.record.filesystem import layout
from claimbook.record.filesystem.file_io import read_text, write_atomically
from claimbook.record.store import View, file_queries, id_queries
from claimbook.record.store.changeset import ChangeSet
from claimbook.record.store.database import Store
from claimbook.schema import ids
from claimbook.schema.errors import InputError


def edit_entry_text(store: Store, raw_id: str, change: Callable[[str], str]) -> None:
    """Replace the entry's text with `change(text)`, which runs without the record's lock.

    If the result is invalid, or the file changed meanwhile, saves the result as a draft and raises
    `InputError`.
    """

    def locate_entry(view: View) -> tuple[str, str]:
        # Look up the file, not the entry, so that an unparsable entry can be edited.
        id = ids.get_entry_id(id_queries.resolve_alias(view, raw_id))
        if paths := file_queries.list_files(view, "entry", id):
            return id, paths[0]
        raise InputError(f"there is no entry {id}")

    id, path = store.read(locate_entry)
    old_text = read_text(store.root, path)
    new_text = change(old_text)
    if new_text == old_text:
        store.last_write_findings = []
        return

    def stage_text(_: View, changes: ChangeSet) -> None:
        if changes.read_text(path) != old_text:
            raise InputError("the file was changed while you edited it", path)
        changes.write_entry(id, path, new_text)

    try:
        store.write(stage_text)
    except (InputError, FileNotFoundError) as error:
        draft_path = store.root / layout.CACHE / "drafts" / f"{id}-{uuid.uuid4().hex[:6]}.md"
        write_atomically(draft_path, new_text.encode(errors="surrogateescape"))
        cause = error if isinstance(error, InputError) else InputError("the file was deleted", path)
        message = f"{cause.message}. Nothing was written; your text is in {draft_path}"
        raise InputError(message, cause.path, cause.line) from None
