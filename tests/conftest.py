import json
import runpy
import shutil
import sys
import time
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

import pytest
from hypothesis import settings
lazy from playwright.sync_api import sync_playwright

from claimbook import Record
from claimbook.cli import main
from claimbook.record.filesystem import layout
from claimbook.schema.config.defaults import KINDS, create_default_kind

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

SLOW_FIXTURES = {"browser", "dask", "gpt2", "pretrained_embeddings"}


def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def without_semantic_extra(request, monkeypatch):
    """Hide the extra `semantic`, so that results do not depend on the machine's model cache."""
    if not {"model_cache", "pretrained_embeddings"}.intersection(request.fixturenames):
        monkeypatch.setitem(sys.modules, "model2vec_rs", None)


class CliResult(NamedTuple):
    exit_status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout, parse_constant=pytest.fail)


def get_entry_path(id):
    kind = id.partition("-")[0]
    return f"{(KINDS.get(kind) or create_default_kind(kind)).directory}/{id}.md"


class RecordHarness:
    """A record in a temporary directory. Calling it runs a CLI command in this process."""

    def __init__(self, root, capsys, monkeypatch):
        self.root, self._capsys, self._monkeypatch = root, capsys, monkeypatch
        self.record = Record.init(root)

    def __call__(self, *arguments):
        self._capsys.readouterr()
        self._monkeypatch.setattr(sys, "argv", ["claimbook", "-C", str(self.root), *arguments])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return CliResult(exit_info.value.code, *self._capsys.readouterr())

    def write_file(self, path, text):
        """Write bytes unchanged, or text dedented."""
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text if isinstance(text, bytes) else dedent(text).lstrip("\n").encode())
        return file

    def write_entry(self, id, fields="", body="", status="Active"):
        """Write an entry's file directly. `fields` are YAML lines separated by `; `."""
        lines = [f"title: About {id.lower()}", f"status: {status}", *fields.split("; ")]
        text = "\n".join(["---", *lines, "---", body])
        return self.write_file(get_entry_path(id), text.encode())

    def list_findings(self):
        """Return the findings of `check` as `rule severity filename:line`."""
        return [
            f"{row['rule']} {row['severity']} {Path(row['path']).name}:{row['line']}"
            for row in self("check", "--json").json
        ]

    def list_ids(self, *arguments):
        return [row["id"] for row in self(*arguments, "--json").json]

    def read_file(self, path):
        return (self.root / path).read_bytes().decode()

    def replace_text(self, path, old, new):
        text = self.read_file(path)
        assert old in text
        (self.root / path).write_bytes(text.replace(old, new).encode())

    def read_files(self):
        """Map every file outside `.claimbook` to its contents."""
        paths = (path for path in self.root.rglob("*") if ".claimbook" not in path.parts)
        return {path: path.read_bytes() for path in paths if path.is_file()}

    def assert_rejected(self, *arguments):
        """Assert that the command exits with 2 and changes nothing. Return its one-line error."""
        before = self.read_files()
        result = self(*arguments)
        assert (result.exit_status, result.stdout, result.stderr.count("\n")) == (2, "", 1), result
        assert self.read_files() == before
        return result.stderr

    def bind_claim(self, body, binding="holds_if: [x > 0]", row="C1"):
        """Bind a row of NOTE-001 to a script whose `measure` has this body."""
        indented = "\n".join(f"    {line}" for line in dedent(body).strip().splitlines())
        self.write_file(f"evidence/n/{row.lower()}.py", f"def measure(run):\n{indented}\n".encode())
        lines = [f"script: n/{row.lower()}.py", *dedent(binding).strip().splitlines()]
        with (self.root / "evidence/NOTE-001.yaml").open("a") as file:
            file.write(f"{row}:\n" + "".join(f"  {line}\n" for line in lines))

    def get_mark(self, row="C1"):
        return self.record.show(f"NOTE-1.{row}").mark


@pytest.fixture
def book(tmp_path, capsys, monkeypatch):
    return RecordHarness(tmp_path / "book", capsys, monkeypatch)


@pytest.fixture
def note(book):
    """A record with NOTE-001 and its rows C1 and C2."""
    book.record.add("note", "A reading")
    book.record.add("claim", "The effect is real", to="NOTE-1", strength="strong", support="§1")
    book.record.add("claim", "It is large", to="NOTE-1", strength="weak", support="§2")
    return book


@pytest.fixture
def advanced_clock(monkeypatch):
    """Advance the clock of file signatures by an hour, so that no file is too recent to cache."""
    monkeypatch.setattr(layout, "time_ns", lambda: time.time_ns() + 3600 * 10**9)


@pytest.fixture
def generate_record(book):
    """A function that fills the record in luria's layout and returns the generator's counts."""
    generator = runpy.run_path(Path(__file__).parents[1] / "benchmarks/make_record.py")["Generator"]
    return lambda entry_count, seed: generator(entry_count, seed).write_record(book.root)


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        executable = shutil.which("chromium") or shutil.which("google-chrome")
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=executable, args=flags)


@pytest.fixture
def page(browser):
    """A tab that fails the test on a console error, a dialog or a request to another host."""
    tab, errors = browser.new_page(), []
    tab.on("console", lambda message: message.type == "error" and errors.append(message.text))
    tab.on("dialog", lambda dialog: (errors.append(dialog.message), dialog.dismiss()))
    tab.on("pageerror", lambda error: errors.append(error.message))
    local = "file:", "data:", "http://127.0.0.1:"
    tab.on("request", lambda request: request.url.startswith(local) or errors.append(request.url))
    yield tab
    tab.close()
    assert errors == []
