"""Synchronizing the store with the files that changed. Bulk reads and writes use SQL text."""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from pathlib import Path
lazy import filecmp

from sqlalchemy import Connection

from claimbook.record import parallel
from claimbook.record.filesystem import layout
from claimbook.record.filesystem.layout import SourceFile
from claimbook.record.store.tables import Table
from claimbook.record.store.view import IN_JSON_LIST
from claimbook.schema import ids
from claimbook.schema.config.defaults import create_default_kind
from claimbook.schema.config.vocabulary import Kind, Vocabulary
lazy from claimbook.record.store.row_builder import Row, build_rows

type IndexProgress = Callable[[int, int], None]  # indexed file count, total file count

_BATCH_FILES = 125
_BATCH_BYTES = 2**24


def sync_index(
    connection: Connection,
    root: Path,
    vocabulary: Vocabulary,
    on_progress: IndexProgress | None = None,
    paths: Collection[str] | None = None,
) -> dict[str, Kind]:
    """Index `paths`, or every changed file. Return the kinds, both configured and discovered."""
    execute = connection.exec_driver_sql
    if paths is None:
        signatures = layout.scan_source_files(root, vocabulary)
        indexed = dict(execute("SELECT path, signature FROM file").cursor.fetchall())
    else:
        signatures, indexed = layout.read_signatures(root, paths), dict.fromkeys(paths)
    changed = [path for path, new in signatures.items() if not new or indexed.get(path) != new]
    outdated = [*(indexed.keys() - signatures.keys()), *changed]
    sources = [layout.classify_path(path, vocabulary) for path in outdated]
    indexed_kinds = dict(execute("SELECT name, settings FROM kind").cursor.fetchall())
    kinds = _discover_kinds(connection, vocabulary, indexed_kinds, sources, signatures)
    # The kinds and their settings affect how every file is parsed, so a change reindexes all.
    settings = {
        name: _hash_settings(kinds[name], name in vocabulary.kinds, vocabulary.journals)
        for name in kinds
    }
    if settings != indexed_kinds:
        _clear_tables(connection)
        execute("INSERT INTO kind VALUES (?, ?)", list(settings.items()))
        if indexed:
            return sync_index(connection, root, vocabulary, on_progress)
    pending = [source for source in sources if source.path in signatures]
    if indexed and sources:
        # Which of two files for one id is indexed depends on both, so both are reindexed.
        subjects = json.dumps([source.subject for source in sources if source.role != "receipt"])
        sql = f"""
        SELECT path FROM file WHERE role IN ('entry', 'binding') AND subject {IN_JSON_LIST}"""
        duplicates = {path for (path,) in execute(sql, (subjects,))}.difference(outdated)
        signatures |= layout.read_signatures(root, duplicates)
        pending += [
            layout.classify_path(path, vocabulary) for path in duplicates & signatures.keys()
        ]
        _delete_rows(connection, [*outdated, *duplicates])
    if pending:
        _index_files(connection, root, sorted(pending), signatures, kinds, on_progress)
    return kinds


def list_recent_paths(connection: Connection) -> list[str]:
    """Return the files that were too recent to have a signature, and must be indexed again."""
    return list(connection.exec_driver_sql("SELECT path FROM file WHERE signature = ''").scalars())


def adopt_identical_files(connection: Connection, source_root: Path, root: Path) -> None:
    """In a copy of the store of `source_root`, keep the rows of files that equal those in `root`.

    Every other file gets an empty signature, so that the next synchronization parses it.
    """

    def compute_new_signature(path: str, indexed_signature: str) -> str:
        source, target = f"{source_root}/{path}", f"{root}/{path}"
        with suppress(OSError):
            is_equal = filecmp.cmp(source, target, shallow=False)
            if is_equal and "" != indexed_signature == layout.compute_signature(os.stat(source)):
                return layout.compute_signature(os.stat(target))
        return ""

    rows = connection.exec_driver_sql("SELECT path, signature FROM file").all()
    if updates := [(compute_new_signature(path, signature), path) for path, signature in rows]:
        connection.exec_driver_sql("UPDATE file SET signature = ? WHERE path = ?", updates)


def _discover_kinds(
    connection: Connection,
    vocabulary: Vocabulary,
    indexed_kinds: Iterable[str],
    changed_sources: list[SourceFile],
    existing_paths: Collection[str],
) -> dict[str, Kind]:
    entries = [source for source in changed_sources if source.role == "entry"]
    names = {ids.get_kind(source.subject) for source in entries if source.path in existing_paths}
    sql = f"""
    SELECT 1 FROM file WHERE subject GLOB ? AND role = 'entry' AND path NOT {IN_JSON_LIST}
    LIMIT 1"""
    for name in set(indexed_kinds) - names - vocabulary.kinds.keys():
        parameters = f"{name}-*", json.dumps([source.path for source in entries])
        if connection.exec_driver_sql(sql, parameters).first():
            names.add(name)
    undeclared = sorted(names - vocabulary.kinds.keys())
    return {**vocabulary.kinds, **{name: create_default_kind(name) for name in undeclared}}


def _hash_settings(*settings: object) -> str:
    return hashlib.sha256(repr(settings).encode()).hexdigest()


def _clear_tables(connection: Connection) -> None:
    for name in Table.metadata.tables:
        connection.exec_driver_sql(f"DELETE FROM {name}")


def _delete_rows(connection: Connection, paths: list[str]) -> None:
    tables, parameters = Table.metadata.tables, (json.dumps(paths),)
    by_entry = f"entry_id IN (SELECT id FROM entry WHERE path {IN_JSON_LIST})"
    # `entry` is last, because tables without a `path` column are joined through it.
    for name in sorted(tables.keys() - {"kind", "cache"}, key=lambda name: name == "entry"):
        condition = f"path {IN_JSON_LIST}" if "path" in tables[name].c else by_entry
        connection.exec_driver_sql(f"DELETE FROM {name} WHERE {condition}", parameters)


def _find_duplicates(sources: list[SourceFile]) -> dict[str, str]:
    """Map each duplicate file to the one that is indexed instead."""
    groups = defaultdict(list)
    for source in sources:
        if source.role in ("entry", "binding"):
            groups[source.role, source.subject].append(source.path)
    duplicates: dict[str, str] = {}
    for (_, id), paths in groups.items():
        if len(paths) > 1:
            primary_path, *other_paths = layout.sort_by_precedence(paths, id)
            duplicates |= dict.fromkeys(other_paths, primary_path)
    return duplicates


def _index_files(
    connection: Connection,
    root: Path,
    sources: list[SourceFile],
    signatures: Mapping[str, str],
    kinds: Mapping[str, Kind],
    on_progress: IndexProgress | None,
) -> None:
    duplicates, indexed_count = _find_duplicates(sources), 0

    def parse_batch(batch: list[SourceFile]) -> dict[str, list[Row]]:
        rows_by_table: dict[str, list[Row]] = defaultdict(list)
        for source in batch:
            signature, primary_path = signatures[source.path], duplicates.get(source.path)
            for name, rows in build_rows(root, source, signature, primary_path, kinds):
                rows_by_table[name] += rows
        return rows_by_table

    batches = list(_split_batches(sources, signatures))
    with closing(parallel.map_in_processes(parse_batch, batches)) as results:
        for rows_by_table in results:
            _insert_rows(connection, rows_by_table)
            indexed_count += len(rows_by_table["file"])
            if on_progress:
                on_progress(indexed_count, len(sources))


def _split_batches(
    sources: list[SourceFile], signatures: Mapping[str, str]
) -> Iterator[list[SourceFile]]:
    batch, byte_count = [], 0
    for source in sources:
        batch.append(source)
        byte_count += int(signatures[source.path].partition(" ")[0] or _BATCH_BYTES // _BATCH_FILES)
        if len(batch) == _BATCH_FILES or byte_count > _BATCH_BYTES or source is sources[-1]:
            yield batch
            batch, byte_count = [], 0


def _insert_rows(connection: Connection, rows_by_table: Mapping[str, list[Row]]) -> None:
    for name, rows in rows_by_table.items():
        if rows:
            placeholders = ", ".join("?" * len(rows[0]))
            connection.exec_driver_sql(f"INSERT INTO {name} VALUES ({placeholders})", rows)
