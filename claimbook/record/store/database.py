"""Opening, locking and rebuilding the store. It is derived from the files, so it is disposable."""

import os
import shutil
import sqlite3
import weakref
from collections.abc import Callable, Collection, Hashable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from threading import RLock
from typing import NamedTuple

from filelock import FileLock
from sqlalchemy import Connection, Engine, NullPool, StaticPool
from sqlalchemy.exc import DatabaseError
from sqlmodel import Session, create_engine

from claimbook.record.filesystem import layout, transaction
from claimbook.record.filesystem.file_io import write_atomically
from claimbook.record.formats.config import read_vocabulary
from claimbook.record.store import file_queries, tables
from claimbook.record.store.indexer import (
    IndexProgress,
    adopt_identical_files,
    list_recent_paths,
    sync_index,
)
from claimbook.record.store.view import View
from claimbook.schema.config.vocabulary import Kind, Vocabulary
from claimbook.schema.entry import Finding, Problem
from claimbook.schema.errors import InputError
lazy from claimbook.record.filesystem.watcher import SourceWatcher
lazy from claimbook.record.store.changeset import ChangeSet

_PAGE_CACHE_KIB = 2**17  # large enough that a full build writes each index page once
_CORRUPTION_CODES = {sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB}
_STORAGE_CODES = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_PROTOCOL,
    sqlite3.SQLITE_READONLY,
}


class _UnusableStoreError(Exception):
    """The database cannot serve any query, whatever the statement."""


class _CorruptStoreError(_UnusableStoreError):
    """The database is corrupt, or has another schema version."""


class _Checkpoint(NamedTuple):
    """The state after a synchronization, to which a watcher's changes are relative."""

    kinds: dict[str, Kind]
    recent_paths: list[str]
    database: Hashable = None  # its identity at the end of the call


class Store:
    """The index of the record at `root`. Every call first synchronizes it with the files.

    `watch` and `confine_writes` are those of `Record`. `check_files` computes
    `last_write_findings` from the paths that a write changed.
    """

    def __init__(
        self,
        root: Path,
        on_progress: IndexProgress | None = None,
        *,
        watch: bool = False,
        confine_writes: bool = False,
        check_files: Callable[
            [View, Collection[str]], list[Finding]
        ] = file_queries.list_file_findings,
    ) -> None:
        self._check_files = check_files
        self.root, self.on_progress, self._confine_writes = root, on_progress, confine_writes
        self._watcher = SourceWatcher(root) if watch else None
        self._checkpoint: _Checkpoint | None = None
        self.problems: list[Problem] | None = None  # as of the last read
        self.last_write_findings: list[Finding] = []
        self._cache_directory = root / layout.CACHE
        self._path = self._cache_directory / "store.sqlite"
        self._thread_lock, self._file_lock = RLock(), FileLock(self._cache_directory / "lock")
        connect = partial(sqlite3.connect, self._path, check_same_thread=False)
        # A long-lived store keeps its connection, with the prepared statements and cached pages.
        pool_class = StaticPool if watch else NullPool
        self._disk_engine = create_engine("sqlite://", creator=connect, poolclass=pool_class)
        weakref.finalize(self, self._disk_engine.dispose)
        self._memory_engine: Engine | None = None

    def read[T](self, query: Callable[[View], T]) -> T:
        """Return the result of `query` on a synchronized view."""
        with self._acquire_lock() as is_writable:
            return self._run_with_recovery(query, is_writable)

    def write[T](self, change: Callable[[View, ChangeSet], T]) -> T:
        """Call `change`, commit its change set atomically, and return its result.

        Raises:
            InputError: If the record is not writable, or a confined write would leave it.
        """

        def plan_changes(view: View) -> tuple[T, ChangeSet]:
            changes = ChangeSet(self.root, view.kinds)
            return change(view, changes), changes

        self.last_write_findings = []
        with self._acquire_lock() as is_writable:
            if not is_writable:
                causes = "is read-only, its disk is full, or its file system does not support locks"
                raise InputError(f"the record {causes}", str(self.root))
            result, changes = self._run_with_recovery(plan_changes, is_writable)
            for path in changes.files if self._confine_writes else ():
                if not (self.root / path).resolve().is_relative_to(self.root):
                    raise InputError("this path resolves to a file outside the record", path)
            transaction.commit_files(self.root, changes.files, changes.moves)
            with suppress(_UnusableStoreError):  # the files are written; the next call indexes them
                self.last_write_findings = self._run_query(
                    self._disk_engine,
                    lambda view: self._check_files(view, changes.files),
                    changes.files,
                )
            return result

    def sync_index(self) -> None:
        """Synchronize the store with the files."""
        self.read(lambda _: None)

    def copy_index(self, source: Store) -> None:
        """Initialize this new store from `source`, so that only files that differ are parsed."""
        if not source._path.is_file() or not self._create_cache_directory():
            return
        with source._acquire_lock():
            if any(source._cache_directory.glob(f"{source._path.name}-*")):
                return  # the file is incomplete without its journal
            shutil.copyfile(source._path, self._path)
        try:
            with _classify_errors(), self._disk_engine.begin() as connection:
                _prepare_connection(connection)
                adopt_identical_files(connection, source.root, self.root)
        except _UnusableStoreError:
            self._path.unlink()

    @contextmanager
    def _acquire_lock(self) -> Iterator[bool]:
        """Hold the record's lock, and yield whether the record is writable."""
        with self._thread_lock, ExitStack() as stack:
            is_writable = self._create_cache_directory()
            if is_writable:
                try:
                    stack.enter_context(self._file_lock)
                except OSError:  # such as ENOLCK on a network mount; reading needs no lock
                    is_writable = False
                else:
                    transaction.recover_journal(self.root)
            yield is_writable

    def _create_cache_directory(self) -> bool:
        """Return whether the cache directory exists and is writable."""
        try:
            if not (self._cache_directory / ".gitignore").exists():
                self._cache_directory.mkdir(exist_ok=True)
                write_atomically(self._cache_directory / ".gitignore", b"*\n", durable=False)
        except OSError:
            return False
        return os.access(self._cache_directory, os.W_OK, effective_ids=True)

    def _run_with_recovery[T](self, query: Callable[[View], T], is_writable: bool) -> T:
        """Run `query` on disk, rebuilding a corrupt store; or in memory if the disk is unusable."""
        if is_writable:
            with suppress(_UnusableStoreError):
                with suppress(_CorruptStoreError):
                    return self._run_query(self._disk_engine, query)
                for path in self._cache_directory.glob(f"{self._path.name}*"):
                    path.unlink()
                return self._run_query(self._disk_engine, query)
        with suppress(_UnusableStoreError):
            self._memory_engine = self._memory_engine or _create_memory_engine(self._path)
            return self._run_query(self._memory_engine, query)
        self._memory_engine = _create_memory_engine()
        try:
            return self._run_query(self._memory_engine, query)
        except _UnusableStoreError as error:
            raise InputError(f"the store cannot be used: {error}", layout.CACHE) from None

    def _run_query[T](
        self, engine: Engine, query: Callable[[View], T], paths: Collection[str] | None = None
    ) -> T:
        """Index `paths`, or all changed files, and then run `query`."""
        vocabulary = read_vocabulary(self.root)
        if self._checkpoint and self._checkpoint.database != self._identify_database(engine):
            self._checkpoint = None
        if self._watcher and not self._checkpoint:
            self._disk_engine.dispose()  # its connection may be to a deleted file
        with (
            _classify_errors(),
            engine.connect() as connection,
            _classify_errors(connection),
        ):
            with connection.begin():
                _prepare_connection(connection)
                if self._watcher:
                    checkpoint = self._index_changes(self._watcher, connection, vocabulary)
                    kinds = checkpoint.kinds
                else:
                    kinds = sync_index(connection, self.root, vocabulary, self.on_progress, paths)
            try:
                with Session(connection) as session:
                    view = View(self.root, vocabulary, kinds, session)
                    self.problems = file_queries.list_problems(view)
                    return query(view)
            finally:
                if self._watcher:  # after the query, which can write to the store's cache
                    self._checkpoint = checkpoint._replace(database=self._identify_database(engine))

    def _index_changes(
        self, watcher: SourceWatcher, connection: Connection, vocabulary: Vocabulary
    ) -> _Checkpoint:
        """Index the files that `watcher` reports, or scan the record if that may not suffice."""
        # Events are delivered once, so a synchronization that fails must leave no checkpoint.
        checkpoint, self._checkpoint = self._checkpoint, None
        paths = watcher.collect_changes(vocabulary)
        if paths is None or not checkpoint:
            paths = None
        elif not (paths := paths.union(checkpoint.recent_paths)):
            return checkpoint
        kinds = sync_index(connection, self.root, vocabulary, self.on_progress, paths)
        return _Checkpoint(kinds, list_recent_paths(connection))

    def _identify_database(self, engine: Engine) -> Hashable:
        """Return a value that changes if the store's file is modified, replaced or deleted."""
        with suppress(OSError):
            stat = self._path.stat()
            return engine, stat.st_ino, stat.st_size, stat.st_ctime_ns
        return engine


@contextmanager
def _classify_errors(connection: Connection | None = None) -> Iterator[None]:
    """Translate errors of the database file. An error in a statement propagates unchanged."""
    try:
        yield
    except (DatabaseError, sqlite3.DatabaseError) as error:
        cause = getattr(error, "orig", error)
        primary_code = getattr(cause, "sqlite_errorcode", 0) & 0xFF
        if primary_code in _STORAGE_CODES:
            raise _UnusableStoreError(cause) from error
        if primary_code in _CORRUPTION_CODES or (connection and not _is_intact(connection)):
            raise _CorruptStoreError(cause) from error
        raise


def _is_intact(connection: Connection) -> bool:
    """Return whether the database is consistent, and is empty or has exactly the current schema."""
    connection.rollback()
    list_schema = "SELECT sql FROM sqlite_schema WHERE name NOT LIKE 'sqlite_%' ORDER BY name"
    with _create_memory_engine().connect() as reference:
        tables.create_schema(reference)
        expected = reference.exec_driver_sql(list_schema).all()
    return (
        connection.exec_driver_sql(list_schema).all() in ([], expected)
        and connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar() == "ok"
    )


def _prepare_connection(connection: Connection) -> None:
    connection.exec_driver_sql(f"PRAGMA cache_size = -{_PAGE_CACHE_KIB}")
    connection.exec_driver_sql("BEGIN")  # sqlite3 opens no implicit transaction for CREATE
    version = connection.exec_driver_sql("PRAGMA user_version").scalar()
    if version == 0:
        tables.create_schema(connection)
    elif version != tables.VERSION:
        raise _CorruptStoreError(f"expected store version {tables.VERSION}, got {version}")


def _create_memory_engine(source_path: Path | None = None) -> Engine:
    """Return an in-memory database: a copy of `source_path`, or else an empty one."""
    memory = sqlite3.connect(":memory:", check_same_thread=False)
    if source_path:
        uri = f"{source_path.as_uri()}?mode=ro"
        with _classify_errors(), closing(sqlite3.connect(uri, uri=True)) as source:
            source.execute("PRAGMA user_version")  # fails on a locked store, where backup blocks
            source.backup(memory)
    return create_engine("sqlite://", creator=lambda: memory, poolclass=StaticPool)
