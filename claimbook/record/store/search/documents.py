"""Updating the search documents from the queued entries, and reading their text."""

import json
import re
from collections.abc import Callable, Collection
from itertools import batched
from typing import NamedTuple

from claimbook.record.store.search import text as search_text
from claimbook.record.store.search.schema import TEXT_COLUMNS
from claimbook.record.store.view import IN_JSON_LIST, View
from claimbook.schema import ids

_BATCH_ENTRIES = 500
_OVERVIEW_FIELD_LENGTH = 1500
_OVERVIEW_BODY_LENGTH = 1000
_ID = re.compile(r"\b[A-Z]+-(?:tmp\w+|\d+)\b")
# A claim row has an empty id column, so that searching for a note's id does not list its rows.
_SELECT_SOURCES = f"""
SELECT id, id, id, title, field_text, body FROM entry WHERE id {IN_JSON_LIST}
UNION ALL
SELECT id, entry_id, '', text, strength_text || char(10) || support, '' FROM claim
WHERE entry_id {IN_JSON_LIST} AND id != entry_id"""
_SELECT_HEADINGS = f"""
SELECT id, title, status FROM entry WHERE id {IN_JSON_LIST}
UNION ALL
SELECT claim.id, text, status FROM claim JOIN entry ON entry.id = entry_id
WHERE claim.id {IN_JSON_LIST} AND claim.id != entry_id"""


class DocumentText(NamedTuple):
    title: str
    field_text: str
    body: str

    def format_overview(self) -> str:
        """Return the title and the start of the fields and of the body, without ids."""
        fields, body = self.field_text[:_OVERVIEW_FIELD_LENGTH], self.body[:_OVERVIEW_BODY_LENGTH]
        return _ID.sub("", f"{self.title} {fields} {body}")


def get_document_kind(id: str) -> str:
    """Return the kind of `id`, which is CLAIM for a claim row."""
    return "CLAIM" if ids.get_row_label(id) else ids.get_kind(id)


def sync_documents(view: View, on_progress: Callable[[int, int], None] | None) -> None:
    """Replace the documents of the queued entries, and commit."""
    entry_ids = [id for (id,) in view.fetch_sql("SELECT entry_id FROM search_queue")]
    if not entry_ids:
        return
    _delete_queued_documents(view)
    for index, batch in enumerate(batched(entry_ids, _BATCH_ENTRIES, strict=False)):
        _insert_documents(view, batch)
        if on_progress:
            on_progress(index * _BATCH_ENTRIES + len(batch), len(entry_ids))
    if len(entry_ids) > _BATCH_ENTRIES:  # a query reads one merged segment faster than many
        view.fetch_sql("INSERT INTO search_text (search_text) VALUES ('optimize')")
    view.fetch_sql("DELETE FROM search_queue")
    view.fetch_sql("UPDATE search_state SET generation = randomblob(16)")
    view.session.commit()


def sync_unstemmed_index(view: View) -> None:
    """Add the missing documents to the index for prefixes, and commit."""
    # FTS5's `_docsize` table has a row for each indexed document.
    view.fetch_sql(
        f"""INSERT INTO search_unstemmed (rowid, {TEXT_COLUMNS})
        SELECT rowid, {TEXT_COLUMNS} FROM search_text
        WHERE rowid > (SELECT coalesce(max(id), 0) FROM search_unstemmed_docsize)"""
    )
    view.session.commit()


def get_texts(view: View, numbers: Collection[int]) -> dict[int, DocumentText]:
    """Map each of the document `numbers` to its normalized text."""
    sql = f"SELECT rowid, title, field_text, body FROM search_text WHERE rowid {IN_JSON_LIST}"
    return {
        number: DocumentText(*(text.replace(search_text.TOKEN_SEPARATOR, "") for text in texts))
        for number, *texts in view.fetch_sql(sql, json.dumps(list(numbers)))
    }


def get_headings(view: View, document_ids: Collection[str]) -> dict[str, tuple[str, str]]:
    """Map those of `document_ids` that exist to their title and their entry's status."""
    id_list = json.dumps(list(document_ids))
    rows = view.fetch_sql(_SELECT_HEADINGS, id_list, id_list)
    return {id: (title, status) for id, title, status in rows}


def _delete_queued_documents(view: View) -> None:
    queued = "SELECT number FROM search_document WHERE entry_id IN search_queue"
    view.fetch_sql(
        f"""INSERT INTO search_unstemmed (search_unstemmed, rowid, {TEXT_COLUMNS})
        SELECT 'delete', rowid, {TEXT_COLUMNS} FROM search_text
        WHERE rowid IN (SELECT id FROM search_unstemmed_docsize WHERE id IN ({queued}))"""
    )
    for table in ("search_text", "search_vector", "search_document"):
        view.fetch_sql(f"DELETE FROM {table} WHERE rowid IN ({queued})")


def _insert_documents(view: View, entry_ids: Collection[str]) -> None:
    connection, id_list = view.get_driver_connection(), json.dumps(entry_ids)
    insert_document = "INSERT INTO search_document (id, entry_id) VALUES (?, ?)"
    rows = [
        (connection.execute(insert_document, (id, entry_id)).lastrowid, *map(_prepare_text, texts))
        for id, entry_id, *texts in view.fetch_sql(_SELECT_SOURCES, id_list, id_list)
    ]
    insert_text = f"INSERT INTO search_text (rowid, {TEXT_COLUMNS}) VALUES (?, ?, ?, ?, ?)"
    connection.executemany(insert_text, rows)


def _prepare_text(text: str) -> str:
    normalized = search_text.normalize_text(search_text.strip_link_paths(text))
    return search_text.separate_characters(normalized)
