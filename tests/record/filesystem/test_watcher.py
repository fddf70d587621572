"""A watching `Record` must answer like one that scans, immediately after any change."""

import os
import random
import shutil
import sys
from pathlib import Path

import pytest

from claimbook import InputError, Record
from claimbook.record.filesystem import layout, watcher
from claimbook.record.store import indexer

pytestmark = pytest.mark.usefixtures("advanced_clock")
requires_inotify = pytest.mark.skipif(sys.platform != "linux", reason="inotify is Linux-only")


def write_title(path, title):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"---\ntitle: {title}\nstatus: Active\n---\n")


def get_titles(record):
    return {entry.id: entry.title for entry in record.list()}


@pytest.fixture
def record(book):
    write_title(book.root / "record/claims.d/CLAIM-001.md", "First")
    record = Record(book.root, watch=True)
    assert get_titles(record) == {"CLAIM-001": "First"}
    return record


@pytest.fixture
def scans(monkeypatch):
    """The arguments of each scan of a record."""
    calls, scan = [], layout.scan_source_files
    monkeypatch.setattr(layout, "scan_source_files", lambda *a: calls.append(a) or scan(*a))
    return calls


@requires_inotify
def test_changed_files_are_indexed_without_a_scan(record, scans):
    path = record.root / "record/claims.d/CLAIM-002.md"
    for index in range(30):
        write_title(path, f"Version {index:02}")
        assert record.show("CLAIM-2").title == f"Version {index:02}"
    path.rename(path.with_name("CLAIM-003.md"))
    with pytest.raises(InputError, match="no entry CLAIM-002"):
        record.show("CLAIM-2")
    record.set("CLAIM-1", title="Renamed")
    assert get_titles(record) == {"CLAIM-001": "Renamed", "CLAIM-003": "Version 29"}
    assert scans == []


def test_write_is_seen_before_its_file_is_closed(record):
    with (record.root / "record/claims.d/CLAIM-001.md").open("a") as file:
        print("More text", file=file, flush=True)
        assert "More text" in record.show("CLAIM-1").body


@pytest.mark.parametrize("create_link", [os.symlink, os.link])
def test_write_through_another_link_is_seen(record, tmp_path, create_link):
    write_title(target := tmp_path / "target.md", "Old")
    create_link(target, record.root / "record/claims.d/CLAIM-002.md")
    assert record.show("CLAIM-2").title == "Old"
    write_title(target, "Newer")
    assert record.show("CLAIM-2").title == "Newer"


def test_linked_directory_can_appear_and_be_replaced(record, tmp_path):
    (record.root / "record/cases.d").symlink_to(target := tmp_path / "cases")
    assert "CASE-001" not in get_titles(record)
    for index in range(2):
        write_title(target / "CASE-001.md", f"Version {index}")
        assert record.show("CASE-1").title == f"Version {index}"
        target.rename(tmp_path / f"old{index}")


def test_replaced_root_is_seen(tmp_path):
    record = Record(Record.init(tmp_path / "project/book").root, watch=True)
    assert record.list() == []
    (tmp_path / "project").rename(tmp_path / "old")
    write_title(record.root / "record/claims.d/CLAIM-001.md", "New")
    assert get_titles(record) == {"CLAIM-001": "New"}


def test_new_settings_apply(record):
    write_title(record.root / "runs/RUN-001.md", "A run")
    assert "RUN-001" not in get_titles(record)
    (record.root / "claimbook.yaml").write_text("kinds: {RUN: {dir: runs}}")
    assert get_titles(record)["RUN-001"] == "A run"
    write_title(record.root / "runs/RUN-001.md", "Another run")
    assert get_titles(record)["RUN-001"] == "Another run"


def test_first_receipt_is_seen(note):
    note.bind_claim("return {'x': 1}")
    record = Record(note.root, watch=True)
    assert record.show("NOTE-1.C1").verdict == "not-run"
    note.record.verify()
    assert record.show("NOTE-1.C1").verdict == "holds"
    note.replace_text("evidence/n/c1.py", "1", "22")
    assert record.show("NOTE-1.C1").verdict == "stale"


@pytest.mark.parametrize("path", [".claimbook", ".claimbook/store.sqlite"])
def test_deleted_store_is_rebuilt(record, path):
    (shutil.rmtree if path == ".claimbook" else os.remove)(record.root / path)
    assert get_titles(record) == {"CLAIM-001": "First"}


def test_corrupt_store_is_rebuilt(record):
    (record.root / ".claimbook/store.sqlite").write_bytes(b"not a database" * 100)
    for _ in range(2):
        assert record.sql("SELECT verdict FROM mark").rows == [("no-evidence",)]


def test_change_survives_an_interrupted_synchronization(record, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    write_title(record.root / "record/claims.d/CLAIM-001.md", "Second")
    with monkeypatch.context() as patch:
        patch.setattr(indexer, "build_rows", interrupt)
        with pytest.raises(KeyboardInterrupt):
            record.list()
    assert get_titles(record) == {"CLAIM-001": "Second"}


@requires_inotify
def test_change_survives_a_queue_overflow(record):
    max_event_count = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    paths = [record.root / name for name in "ab"]  # equal consecutive events would be merged
    for index in range(max_event_count + 2):
        paths[index % 2].touch()
    write_title(record.root / "record/claims.d/CLAIM-001.md", "Second")
    assert get_titles(record) == {"CLAIM-001": "Second"}


def test_network_filesystem_is_scanned_on_each_call(book, scans, monkeypatch):
    monkeypatch.setattr(watcher, "_get_filesystem_type", lambda _: "nfs4")
    record = Record(book.root, watch=True)
    record.list()
    scans.clear()
    record.list()
    assert len(scans) == 1


@pytest.mark.parametrize("seed", range(3))
def test_random_changes_give_the_result_of_a_scan(record, tmp_path, seed):
    generator = random.Random(seed)
    directories = [record.root / "record" / name for name in ("claims.d", "cases.d", "devlog.d")]
    names = ["CLAIM-001.md", "CLAIM-002.MD", "CLAIM-001 (copy).md", "CASE-001.md", ".CASE-002.md"]
    for step in range(25):
        for _ in range(generator.randint(1, 3)):
            path, other = (generator.choice(directories) / generator.choice(names) for _ in "ab")
            action = generator.choice(["write"] * 4 + ["delete", "rename", "delete directory"])
            if action == "write":
                write_title(path, f"Step {step}")
            elif action == "delete directory":
                shutil.rmtree(path.parent, ignore_errors=True)
            elif action == "rename" and path.exists() and other.parent.exists():
                path.rename(other)
            else:
                path.unlink(missing_ok=True)
        actual = record.list(), record.problems()
        copy = tmp_path / f"copy{step}"
        shutil.copytree(record.root, copy, ignore=shutil.ignore_patterns(".claimbook"))
        assert actual == (Record(copy).list(), Record(copy).problems())
