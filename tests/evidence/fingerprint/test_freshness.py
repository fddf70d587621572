import os
import shutil
import sqlite3
import sys
from contextlib import closing

import pytest

from claimbook import Record

pytestmark = [pytest.mark.usefixtures("tracing"), pytest.mark.slow]

BINDING, SCRIPT = "evidence/NOTE-001.yaml", "evidence/n/c1.py"
DATA = "../../data/a.txt"
POOL = "from concurrent.futures import {}PoolExecutor as P\nP(1).submit({}).result()"
READERS = {
    "python": f"open({DATA!r}).read()",
    "libc": f"import ctypes; ctypes.CDLL(None).open({DATA.encode()}, 0)",
    "shell": f"import os; os.system('cat {DATA}')",
    "empty environment": f"import subprocess; subprocess.run(['/bin/cat', {DATA!r}], env={{}})",
    "other directory": "import subprocess; subprocess.run(['cat', 'a.txt'], cwd='../../data')",
    "process pool": POOL.format("Process", f"eval, 'open(p).read()', {{'p': {DATA!r}}}"),
    "subinterpreter": POOL.format("Interpreter", f"eval, 'open(p).read()', {{'p': {DATA!r}}}"),
    "new symlink": f"import os, tempfile; p = tempfile.mkdtemp() + '/a'\n"
    f"os.symlink(os.path.abspath({DATA!r}), p); open(p)",
}


@pytest.mark.parametrize(
    ("path", "old", "new", "reason"),
    [
        (SCRIPT, "1}", "2}", f"{SCRIPT} changed"),
        ("record/notes.d/NOTE-001.md", "is real", "is huge", "the claim's text changed"),
        (BINDING, "n: 1", "n: 2", "the parameters changed (n)"),
        (BINDING, "n: 1, ", "        ", "the parameters changed (n)"),
        (BINDING, "c1.py", "c9.py", "the script is now n/c9.py"),
    ],
)
def test_edit_makes_mark_stale_until_reverted(
    note, verify_claim, assert_stale, path, old, new, reason
):
    verify_claim("return {'x': 1}", "holds_if: [x > 0]\nparams: {n: 1, m: 0}")
    note.write_file("evidence/n/c9.py", "")
    note.replace_text(path, old, new)
    assert_stale(reason)
    note.replace_text(path, new, old)
    assert note.get_mark().verdict == "holds"


def test_comments_formatting_and_line_endings_keep_mark(note, verify_claim, tmp_path):
    note.write_file("evidence/n/helper.py", "X = {'a':1}['a']\n")
    verify_claim("import helper; return {'x': helper.X}")
    note.record.set("NOTE-1.C1", strength="weak")
    note.replace_text("record/notes.d/NOTE-001.md", "effect is", "effect   is")
    note.write_file("evidence/n/other.py", "")
    note.write_file("evidence/n/helper.py", '# why\nX = {\n    "a": (1),\n}["a"]  # how\n')
    clone = shutil.copytree(note.root, tmp_path / "clone", copy_function=shutil.copy)
    for script in clone.rglob("*.py"):
        script.write_bytes(script.read_bytes().replace(b"\n", b"\r\n"))
    assert [result.action for result in Record(clone).verify()] == ["skipped"]


@pytest.mark.parametrize("reader", READERS)
def test_read_is_tracked(note, verify_claim, assert_stale, tracing, reader):
    note.write_file("data/a.txt", "1\n")
    receipt = verify_claim(f"{READERS[reader]}\nreturn {{'x': 1}}")
    assert receipt.fingerprint.tracing == tracing
    note.write_file("data/a.txt", "2\n")
    assert_stale("data/a.txt changed")


@pytest.mark.parametrize(
    ("body", "path", "reason"),
    [
        ("import glob; glob.glob('../../data/*')", "data/b.txt", "list of files in data changed"),
        ("import os; os.system('ls ../../data')", "data/b.txt", "list of files in data changed"),
        ("import os; os.listdir('.')", "evidence/n/b.txt", "list of files in evidence/n changed"),
        ("import os; os.path.exists('b.txt')", "evidence/n/b.txt", "b.txt was added"),
        ("import os; os.system('test -e b.txt')", "evidence/n/b.txt", "b.txt was added"),
        ("import pathlib; pathlib.Path('b').is_file()", "evidence/n/b", "evidence/n/b was added"),
        (f"import os; os.path.getsize({DATA!r})", "data/a.txt", "data/a.txt changed"),
        ("try: open('b.txt')\nexcept OSError: pass", "evidence/n/b.txt", "b.txt was added"),
        ("try: import local\nexcept ImportError: pass", "evidence/n/local.py", "module local"),
        ("try: import local\nexcept ImportError: pass", "evidence/n/local/a.py", "local was added"),
        ("import csv", "evidence/n/csv.py", "the module csv was added to evidence/n"),
    ],
)
def test_listing_or_probe_is_tracked(note, verify_claim, assert_stale, body, path, reason):
    note.write_file("data/a.txt", "1\n")
    verify_claim(f"{body}\nreturn {{'x': 1}}")
    note.write_file(path, b"1\r\n")
    assert_stale(reason)


@pytest.mark.parametrize(
    "body",
    [
        "import numpy; from importlib import metadata; metadata.version('numpy')",
        "import os; os.system('true')",
        "import subprocess, sys; subprocess.run([sys.executable, '-c', 'import csv'])",
    ],
)
def test_unread_file_matters_only_to_fallback(note, verify_claim, tracing, body):
    note.write_file("evidence/n/referee_report.pdf", "text")
    receipt = verify_claim(f"{body}\nreturn {{'x': 1}}")
    assert "referee" not in receipt.model_dump_json()
    note.record.add("lit", "Another entry")
    note.record.render()
    assert note.get_mark().verdict == "holds"
    note.write_file("evidence/n/README.md", "text")
    assert note.get_mark().verdict == ("stale" if tracing == "fallback" else "holds")


@pytest.mark.parametrize("in_child", [False, True])
def test_outdated_bytecode_is_never_run(note, verify_claim, assert_stale, in_child):
    helper = note.write_file("evidence/n/helper.py", "X = -1")
    os.system(f"{sys.executable} -m compileall -q {helper}")
    stat = helper.stat()
    helper.write_text("X = +1")
    os.utime(helper, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    child = "int(subprocess.check_output([sys.executable, '-c', 'import helper; print(helper.X)']))"
    verify_claim(
        f"import subprocess, sys\nreturn {{'x': {child if in_child else '__import__("helper").X'}}}"
    )
    helper.write_text("X = +2")
    assert_stale("evidence/n/helper.py changed")


def test_helper_edit_affects_every_script_and_keeps_last_verdict(note, assert_stale):
    note.write_file("evidence/n/helper.py", "from inner import X")
    inner = note.write_file("evidence/n/inner.py", "X = -1")
    for row in ("C1", "C2"):
        note.bind_claim("import helper; return {'x': helper.X}", row=row)
    note.record.verify()
    inner.write_text("X = +1")
    for row in ("C1", "C2"):
        assert_stale("evidence/n/inner.py changed. The last run, on ", row)
        assert note.get_mark(row).last == "contradicted"
    assert [result.measured for result in note.record.verify()] == [{"x": 1}] * 2


def test_semaphore_is_no_dependency(verify_claim):
    receipt = verify_claim("import multiprocessing; multiprocessing.Lock(); return {'x': 1}")
    assert [name for name in receipt.fingerprint.files if name.startswith("/dev/")] == []


@pytest.mark.parametrize("journal_mode", ["delete", "wal"])
def test_database_is_tracked(note, verify_claim, assert_stale, journal_mode):
    with closing(sqlite3.connect(note.root / "data.db")) as database:
        database.executescript(
            f"PRAGMA journal_mode = {journal_mode}; CREATE TABLE t AS SELECT 1 x"
        )
    query = "sqlite3.connect('../../data.db').execute('SELECT x FROM t').fetchone()[0]"
    verify_claim(f"import sqlite3; return {{'x': {query}}}")
    with closing(sqlite3.connect(note.root / "data.db")) as database:
        database.executescript("UPDATE t SET x = -1")
        assert_stale("data.db")  # in WAL mode, the change is still only in the log


@pytest.mark.parametrize("pattern", ["../../data", "../../data/**/*.txt"])
def test_inputs_add_to_observed_files(note, verify_claim, assert_stale, pattern, tmp_path):
    linked = note.write_file(tmp_path / "scratch/a.txt", "1")
    note.write_file("data/b.txt", "1")
    (note.root / "data/batch").symlink_to(linked.parent)
    other = note.write_file("evidence/n/other.txt", "1")
    verify_claim("open('other.txt'); return {'x': 1}", f"holds_if: [x > 0]\ninputs: ['{pattern}']")
    for path, reason in [(linked, "data/batch/a.txt changed"), (other, "other.txt changed")]:
        path.write_text("2")
        assert_stale(reason)
        path.write_text("1")
    note.write_file("data/c.txt", "1")
    assert_stale("data/c.txt was added")


def test_input_that_matches_nothing_is_an_error(note):
    note.bind_claim("return {'x': 1}", "holds_if: [x > 0]\ninputs: ['*.csv']")
    assert (note("verify").exit_status, note.get_mark().verdict) == (1, "error")
    assert "'*.csv', which matches no file" in note.get_mark().reason


def test_own_outputs_are_not_inputs(note, verify_claim):
    verify_claim(
        """
        import os, pathlib, numpy, tempfile
        os.listdir(".")
        out = pathlib.Path("out/log.txt")
        out.parent.mkdir(exist_ok=True)
        out.exists()
        out.write_text(str(os.getpid()))
        with tempfile.TemporaryDirectory() as scratch:
            numpy.save(f"{scratch}/a.npy", [1])
            os.system(f"cp {scratch}/a.npy {scratch}/b.npy; date +%N > out/child.txt")
            numpy.load(f"{scratch}/b.npy")
        return {"x": int(out.read_text())}
        """
    )
    (result,) = note.record.verify(force=True)
    assert (result.verdict, result.drift) == ("holds", [])
    shutil.rmtree(note.root / "evidence/n/out")
    assert note.get_mark().verdict == "holds"


@pytest.mark.parametrize("edited", [SCRIPT, "evidence/n/a.txt"])
def test_edit_during_run_is_not_credited(note, edited):
    note.write_file("evidence/n/a.txt", "1}")
    wait = "while not os.path.exists('../../.claimbook/go'): time.sleep(0.01)"
    note.bind_claim(
        f"import os, time\nopen('a.txt')\nrun.progress('running')\n{wait}\nreturn {{'x': 1}}"
    )

    def edit_once(claim, message, *_):
        if message == "running" and not (note.root / ".claimbook/go").exists():
            note.replace_text(edited, "1}", "-1}")
            note.write_file(".claimbook/go", "")

    (result,) = note.record.verify(on_progress=edit_once)
    assert (result.verdict, result.result.verdict) == ("stale", "holds")


@pytest.mark.parametrize("directory", [".cache/datasets", "scratch"])
def test_outside_file_is_drift_when_absent(
    note, verify_claim, assert_stale, tmp_path, monkeypatch, directory
):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    path = note.write_file(tmp_path / "home" / directory / "a.txt", "1")
    verify_claim(
        f"import os; os.path.exists({f'{path}.skip'!r})\n"
        f"return {{'x': int(open({str(path)!r}).read())}}"
    )
    path.unlink()
    (claim,) = note.record.claims(verdict="holds")
    assert claim.drift == [f"~/{directory}/a.txt is not on this machine"]
    path.write_text("2")
    assert_stale("a.txt changed")
    path.write_text("1")
    note.write_file(f"{path}.skip", "")
    assert_stale("a.txt.skip was added")


def test_clone_checks_its_own_sources(note, verify_claim, clone_project):
    note.write_file("../src/study.py", "VALUE = 5\n")
    verify_claim(
        "import sys; sys.path.append('../../../src')\nimport study; return {'x': study.VALUE}"
    )
    clone = clone_project()
    note.write_file("../src/study.py", "VALUE = 6\n")
    assert clone.show("NOTE-1.C1").verdict == "holds"
    (clone.root.parent / "src/study.py").write_text("VALUE = -5\n")
    assert "../src/study.py changed" in clone.show("NOTE-1.C1").mark.reason


@pytest.mark.parametrize("rule", ["data/", "*.txt"])
def test_ignored_data_absent_from_clone_is_drift(note, verify_claim, clone_project, rule):
    note.write_file("data/a.txt", "1")
    note.write_file("data/README", "")
    tracked = note.write_file("evidence/n/b.csv", "1")
    note.write_file(".gitignore", rule)
    verify_claim(
        f"import os; os.listdir('../../data'); open({DATA!r}); open('b.csv'); return {{'x': 1}}"
    )
    claim = clone_project().show("NOTE-1.C1")
    assert (claim.verdict, claim.drift[0]) == ("holds", "data/a.txt is not on this machine")
    tracked.unlink()
    assert "b.csv was removed" in note.get_mark().reason


def test_ignored_record_is_its_own_project(note, verify_claim, clone_project):
    note.write_file("../.gitignore", "book/")
    note.write_file("../a.txt", "1")
    data = note.write_file("data/a.txt", "1")
    receipt = verify_claim(f"open('../../../a.txt'); open({DATA!r}); return {{'x': 1}}")
    assert "../a.txt" not in receipt.fingerprint.files
    data.unlink()
    assert note.get_mark().verdict == "stale"


@pytest.mark.parametrize("parent", [".git", "site-packages"])
def test_record_below_tool_directory_is_tracked(note, tmp_path, parent):
    note.write_file("data/a.txt", "1")
    note.bind_claim(f"return {{'x': int(open({DATA!r}).read())}}")
    record = Record(shutil.copytree(note.root, tmp_path / "outer" / parent / "record"))
    assert record.verify()[0].verdict == "holds"
    (record.root / "data/a.txt").write_text("2")
    assert record.show("NOTE-1.C1").verdict == "stale"


@pytest.mark.skipif(sys.platform == "darwin", reason="its file names are always text")
@pytest.mark.parametrize("filename", [b"caf\xe9.csv", "\ufffde9.csv".encode()])
def test_undecodable_filename_is_tracked(note, verify_claim, filename):
    path = note.write_file(os.fsdecode(b"data/" + filename), "1")
    verify_claim(
        "import pathlib\n"
        "return {'x': sum(int(p.read_text()) for p in pathlib.Path('../../data').iterdir())}"
    )
    path.write_text("2")
    assert "e9.csv changed" in note.record.render()[0].read_text()


def test_installation_behind_link_is_exempt(note, verify_claim, tmp_path, monkeypatch):
    note.write_file("../elsewhere/file", "1")
    (tmp_path / "hub").symlink_to("elsewhere")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    paths = f"os.__file__, '{tmp_path}/hub/file'"
    receipt = verify_claim(
        f"import os\nfor p in {paths}: open(os.path.realpath(p))\nreturn {{'x': 1}}"
    )
    assert not [name for name in receipt.fingerprint.files if name.endswith(("file", "os.py"))]
