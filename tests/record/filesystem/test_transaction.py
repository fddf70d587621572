import itertools
import shutil
import subprocess

import pytest

from tests.record.helpers import start_cli, start_python

# For each n on stdin, forks a renumbering that fails before its nth filesystem operation.
FAILURE_INJECTOR = """
import errno, os, signal, sys
from claimbook import Record
import claimbook.record.editing.renumbering

def inject_failure(remaining, failure_mode):
    def on_audit_event(event, arguments):
        nonlocal remaining
        is_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if is_write or event in ("os.rename", "os.mkdir", "os.symlink", "os.chmod") or (
            failure_mode == "kill" and event in ("os.remove", "os.rmdir", "sqlite3.connect")
        ):
            remaining -= 1
            if remaining == -1:
                if failure_mode == "kill":
                    os.kill(os.getpid(), signal.SIGKILL)
                raise OSError(errno.ENOSPC, "No space left on device")
    sys.addaudithook(on_audit_event)
    return lambda: remaining < 0

for line in sys.stdin:
    if os.fork() == 0:
        record = Record(sys.argv[1])
        has_failed = inject_failure(int(line), sys.argv[2])
        try:
            record.renumber("NOTE-1", "NOTE-9")
        finally:
            os._exit(has_failed())
    print(os.wait()[1], flush=True)
"""


@pytest.mark.slow
@pytest.mark.parametrize("failure_mode", ["kill", "full disk"])
@pytest.mark.parametrize("is_symlink", [False, True])
def test_transaction_is_atomic_at_every_failure_point(note, tmp_path, failure_mode, is_symlink):
    entry_path = note.root / "record/notes.d/NOTE-001.md"
    if is_symlink:
        entry_path.rename(note.root / "reading.md")
        entry_path.symlink_to("../../reading.md")
    note.bind_claim("return {'x': 1}")
    note("verify")
    note.write_entry("CLAIM-001", "rests_on: NOTE-001.C1")
    before, outcomes = note.read_files(), []
    shutil.copytree(note.root, tmp_path / "start", symlinks=True)
    with start_python(FAILURE_INJECTOR, note.root, failure_mode, stdin=subprocess.PIPE) as injector:
        for failure_index in itertools.count():
            shutil.rmtree(note.root)
            shutil.copytree(tmp_path / "start", note.root, symlinks=True)
            print(failure_index, file=injector.stdin, flush=True)
            status = int(injector.stdout.readline())
            interrupted = note.read_files()
            assert note.get_mark().verdict == "holds"
            assert [path.is_symlink() for path in entry_path.parent.iterdir()] == [is_symlink]
            outcomes.append((interrupted, note.read_files()))
            if status == 0:
                break
    after = note.read_files()
    assert after != before
    assert len(outcomes) > 15
    for interrupted, recovered in outcomes:
        assert recovered in (before, after)
        visible = {path: data for path, data in interrupted.items() if path.name[0] != "."}
        for path, data in visible.items():
            # Until the old symlink is removed, it leads to the new contents.
            new_path = note.root / "reading.md" if is_symlink and path == entry_path else path
            assert data in (before.get(path), after.get(new_path))


@pytest.mark.slow
def test_write_over_file_size_limit_changes_nothing(note):
    note.record.set("NOTE-1", summary="x" * 5000)
    before = note.read_files()
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))"
    process = start_cli(note, "set", "NOTE-1", "tags=a", preamble=limit)
    assert (process.communicate()[1].count("\n"), process.returncode) == (1, 2)
    assert note.read_files() == before
    assert "NOTE-001" in start_cli(note, "list", preamble=limit).communicate()[0]
