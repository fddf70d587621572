import errno
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from sqlalchemy.exc import OperationalError
from sqlmodel import column, select

from claimbook.record.store import entry_queries
from tests.record.helpers import start_python

STORE = ".claimbook/store.sqlite"


def drop_claim_table(store):
    with closing(sqlite3.connect(store)) as database:
        database.executescript("DROP TABLE claim")


def set_old_version(store):
    with closing(sqlite3.connect(store)) as database:
        database.executescript("UPDATE entry SET title = 'Old'; PRAGMA user_version = 1")


@pytest.mark.slow
def test_killed_build_is_restarted(book, generate_record):
    generate_record(600, 1)
    kill = "lambda *_: os.kill(os.getpid(), 9)"
    code = f"import os, sys, claimbook; claimbook.Record(sys.argv[1], on_reading={kill}).list()"
    with start_python(code, book.root) as process:
        assert process.wait() == -signal.SIGKILL
    assert len(book.list_ids("list")) == 600


@pytest.mark.parametrize(
    "corrupt_store",
    [
        os.remove,
        lambda store: os.truncate(store, 0),
        lambda store: os.truncate(store, store.stat().st_size // 2),
        lambda store: store.write_bytes(store.read_bytes()[:8192].ljust(2**18, b"x")),
        lambda store: store.write_text("no database"),
        lambda store: shutil.rmtree(store.parent),
        set_old_version,
        drop_claim_table,
    ],
)
def test_corrupt_store_is_rebuilt(note, advanced_clock, corrupt_store):
    commands = [("list", "--json"), ("claims", "--json"), ("search", "effect")]
    expected = [note(*command) for command in commands]
    corrupt_store(note.root / STORE)
    assert [note(*command) for command in commands] == expected


@pytest.mark.slow
@pytest.mark.parametrize("has_store", [True, False])
def test_read_only_record_can_be_queried(note, has_store):
    note.write_entry("CLAIM-001", "statement: Not yet in the store")
    if not has_store:
        shutil.rmtree(note.root / ".claimbook")
    subprocess.run(["chmod", "-R", "a+rX,a-w", note.root], check=True)
    # Root may write anywhere, unless it drops CAP_DAC_OVERRIDE.
    unprivileged = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    command = [*unprivileged, sys.executable, "-c", "import claimbook.cli as c; c.main()"]

    def run_cli(*arguments):
        return subprocess.run([*command, *arguments], cwd=note.root, capture_output=True, text=True)

    assert run_cli("search", "yet").stdout.startswith("CLAIM-001")
    assert "read-only" in run_cli("add", "lit", "--title", "T").stderr
    subprocess.run(["chmod", "-R", "u+w", note.root], check=True)


@pytest.mark.parametrize(
    ("run_invalid_query", "error_type"),
    [
        (lambda view: view.fetch_sql("SELECT nothing FROM entry"), sqlite3.OperationalError),
        (lambda view: view.fetch_sql("SELECT absent FROM entry"), sqlite3.OperationalError),
        (lambda view: view.fetch_values(select(column("absent"))), OperationalError),
    ],
    ids=["syntax error", "unknown column", "sqlmodel statement"],
)
def test_invalid_internal_query_raises_database_error_and_preserves_store(
    note, monkeypatch, run_invalid_query, error_type
):
    store = note.root / STORE
    with closing(sqlite3.connect(store)) as database, database:
        database.execute("INSERT INTO cache (subject, cache_key, value) VALUES ('s', 'k', 'v')")
    monkeypatch.setattr(entry_queries, "get_entry_states", run_invalid_query)
    note.write_entry("CLAIM-001", "rests_on: NOTE-001.C1")
    with store.open("rb") as original_file:  # held open, so that its inode cannot be reused
        with pytest.raises(error_type):
            note.record.check()
        assert store.stat().st_ino == os.fstat(original_file.fileno()).st_ino
    with closing(sqlite3.connect(store)) as database:
        assert database.execute("SELECT value FROM cache WHERE subject = 's'").fetchall() == [
            ("v",)
        ]


@pytest.mark.parametrize("error_number", [errno.ENOLCK, errno.EOPNOTSUPP])
def test_record_without_file_locks_is_read_only(note, monkeypatch, error_number):
    def fail_lock(*_):
        raise OSError(error_number, "No locks available")

    monkeypatch.setattr("fcntl.flock", fail_lock)
    note.write_entry("TERM-001")
    assert note.list_ids("list") == ["NOTE-001", "TERM-001"]
    assert "does not support locks" in note.assert_rejected("set", "TERM-1", "tags=a")
