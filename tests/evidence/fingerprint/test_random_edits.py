"""After any edits, a mark is fresh only if a new run agrees, and stale only if an input changed."""

import os
import random
import shutil

import pytest

from claimbook import Record

pytestmark = pytest.mark.slow

FILES = {
    "helper.py": "import inner\ndef get_value(): return 1 + inner.N",
    "inner.py": "N = 1",
    "a.txt": "1",
    "b.txt": "1",
    "c.txt": "1",
    "parts/one.txt": "1",
    "parts/two.txt": None,
    "extra.txt": None,
    "literal.txt": None,
    "optional.py": None,
    "unused.txt": "1",
    "unused.py": "N = 1",
    "steps.py": "def read_value(run): return 1 + int(open('b.txt').read())",
}
HEADER = "import ctypes, os, subprocess, sys\nfrom glob import glob\nfrom pathlib import Path\n"
# Each script, and the files that it may access. `link` is a symbolic link to a.txt or b.txt.
SCRIPTS = [
    ("import helper\nx = helper.get_value()", "helper.py inner.py"),
    ("x = int(open('a.txt').read()) + os.path.exists('extra.txt')", "a.txt extra.txt"),
    ("x = sum(int(p.read_text()) for p in Path().glob('parts/*'))", "parts/one.txt parts/two.txt"),
    ("try:\n    from optional import N as x\nexcept ImportError:\n    x = 0", "optional.py"),
    ("import steps\nx = run.cached(steps.read_value)", "steps.py b.txt"),
    ("x = len(glob('literal.txt')) + 2 * os.access('b.txt', os.R_OK)", "literal.txt b.txt"),
    ("x = int(os.popen('cat link').read() or 0)", "link a.txt b.txt"),
    ("x = int(os.read(ctypes.CDLL(None).open(b'c.txt', 0), 9))", "c.txt"),
    (
        "x = int(subprocess.check_output([sys.executable, '-c', 'from inner import N; print(N)']))",
        "inner.py",
    ),
    ("x = int(os.environ['SCALE'])", ""),
    ("Path('cache').exists() or Path('c.txt').copy('cache')\nx = int(open('cache').read())", None),
]


class RandomEditor:
    """Applies random edits to the scripts' directory, and tracks its state."""

    def __init__(self, book, seed, monkeypatch):
        self._book, self._random, self._monkeypatch = book, random.Random(seed), monkeypatch
        self._directory = book.root / "evidence/n"
        self.state, self.verified_states = {}, []
        scripts = {path.name: path.read_text() for path in self._directory.glob("c*.py")}
        for name, text in (FILES | scripts | {"link": "a.txt"}).items():
            self._write_file(name, text)
        monkeypatch.setenv("SCALE", "1")

    def _write_file(self, name, text):
        self.state[name], path = text, self._directory / name
        path.unlink(missing_ok=True)
        if name == "link":
            path.symlink_to(text)
        elif text is not None:
            self._book.write_file(path, text.encode())

    def apply_edit(self):
        choose, digit = self._random.choice, str(self._random.randint(2, 9))
        name = choose(sorted(FILES) * 3 + sorted(self.state.keys() - {"link"}))
        match choose(["edit"] * 4 + ["revert", "rename", "touch", "comment", "relink", "variable"]):
            case "edit":
                text = self.state[name] or ("N = 1" if name.endswith(".py") else "1")
                self._write_file(name, text.replace("1", digit))
            case "revert":
                for name, text in choose(self.verified_states).items():
                    self._write_file(name, text)
            case "rename" if name.endswith(".txt"):
                self._write_file(choose([n for n in FILES if n.endswith(".txt")]), self.state[name])
                self._write_file(name, None)
            case "touch" if self.state[name]:
                os.utime(self._directory / name, (1, 1))
            case "comment" if self.state[name] and name.endswith(".py"):
                with (self._directory / name).open("a") as file:
                    file.write("\n# a comment\n")
            case "relink":
                self._write_file("link", choose(["a.txt", "b.txt"]))
            case _:
                self._monkeypatch.setenv("SCALE", digit)


@pytest.mark.usefixtures("advanced_clock")
@pytest.mark.parametrize("seed", range(2))
def test_marks_follow_the_files(note, seed, tracing, clone_project, monkeypatch):
    for number, (body, _) in enumerate(SCRIPTS, 1):
        if number > 2:
            note.record.add("claim", f"Claim {number}", to="NOTE-1")
        note.bind_claim(f"{HEADER}{body}\nreturn {{'x': x + 1}}", row=f"C{number}")
    note.write_file("evidence/n/parts/.keep", "0")
    editor, fresh_count = RandomEditor(note, seed, monkeypatch), 0
    for step in range(12):
        if step % 4 == 0:
            note.record.verify()
            editor.verified_states.append(dict(editor.state))
        editor.apply_edit()
        claims, clone = note.record.claims(), clone_project()
        assert [claim.mark for claim in claims] == [claim.mark for claim in clone.claims()]
        expected = rerun_scripts(clone)
        for number, (claim, (_, inputs)) in enumerate(zip(claims, SCRIPTS, strict=True), 1):
            if claim.verdict != "stale" and not claim.drift:
                fresh_count += 1
                assert claim.measured == expected[claim.id], claim.id
            elif claim.verdict == "stale" and tracing != "fallback" and inputs is not None:
                names = [f"c{number}.py", *inputs.split()]
                for state in editor.verified_states:
                    assert any(state[name] != editor.state[name] for name in names), (
                        claim.mark.reason
                    )
    assert fresh_count > 3 * len(SCRIPTS)


def rerun_scripts(clone):
    """Return what the scripts measure without receipts or caches."""
    for name in ("receipts", ".claimbook"):
        shutil.rmtree(clone.root / name)
    (clone.root / "evidence/n/cache").unlink(missing_ok=True)
    results = Record(clone.root).verify(jobs=2)
    return {result.id: result.result.measured for result in results}
