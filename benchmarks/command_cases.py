"""The jobs of `commands.py`, each as a command line, an API call and an MCP call.

As a script, it opens the record in the working directory, and for each line `[name, inputs]` of
JSON on stdin prints the seconds of that job's API call. A baseline's interpreter runs it too.
"""

import json
import random
import sys
import time
import uuid
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from timing import append_text

from claimbook import Record

ADDED_TEXT = "One more line."
_QUERY_WORD_COUNT = 6
_SQL = "SELECT kind, count(*) FROM entry GROUP BY kind"
_BINDING = {
    "command": "echo rate 0.01",
    "stdout_patterns": {"rate": r"rate (\S+)"},
    "holds_if": ["rate < 0.05"],
}


class Inputs(NamedTuple):
    """The arguments of one call."""

    id: str = ""
    other_id: str = ""
    text: str = ""
    path: str = ""


class InputFactory:
    """Samples entries of the record `root` at random, and adds those that a job consumes."""

    def __init__(self, root: Path, seed: int) -> None:
        self._record, self._random = Record(root, watch=True), random.Random(seed)
        self._verified_claim: Inputs | None = None

    @cached_property
    def _entries(self) -> list:
        return self._record.list()

    def sample_entry(self, kind: str | None = None) -> Inputs:
        """Return an entry's id and path, with the first words of its title."""
        entries = [entry for entry in self._entries if kind in (None, entry.kind)]
        if not entries:
            sys.exit(f"{self._record.root} has no entry of kind {kind}")
        entry = self._random.choice(entries)
        words = [word for word in entry.title.split() if word.isalnum()] or [entry.id]
        return Inputs(entry.id, text=" ".join(words[:_QUERY_WORD_COUNT]), path=entry.path)

    def sample_claim(self) -> Inputs:
        return self.sample_entry("CLAIM")

    def create_title(self) -> Inputs:
        """Return an entry's id, with a title that no entry has."""
        inputs = self.sample_entry()
        return inputs._replace(text=f"{inputs.text} {uuid.uuid4().hex[:8]}")

    def create_claim(self) -> Inputs:
        """Return the id of a new claim, and that of an existing one."""
        return Inputs(self._record.add("claim", self.create_title().text), self.sample_claim().id)

    def create_verified_claim(self) -> Inputs:
        inputs = self.create_claim()
        self._record.set_binding(inputs.id, _BINDING)
        self._record.verify(inputs.id)
        return inputs

    def get_verified_claim(self) -> Inputs:
        """Return the same verified claim on each call."""
        self._verified_claim = self._verified_claim or self.create_verified_claim()
        return self._verified_claim

    def create_reworded_claim(self) -> Inputs:
        inputs = self.create_verified_claim()
        self._record.set(inputs.id, title=self.create_title().text)
        return inputs

    def create_bibliography(self) -> Inputs:
        """Return the path of a BibTeX file with one new paper."""
        path = self._record.root / f"{uuid.uuid4().hex}.bib"
        fields = f"title = {{{self.create_title().text}}}, author = {{Anonymous}}, year = 2020"
        path.write_text(f"@article{{key{path.stem}, {fields}}}\n")
        return Inputs(path=str(path))


class Job(NamedTuple):
    command: str  # each word is formatted with the fields of `Inputs`
    call_api: Callable[[Record, Inputs], object]
    get_tool_call: Callable[[Inputs], tuple[str, dict]] | None = None
    create_inputs: Callable[[InputFactory], Inputs] = InputFactory.sample_entry
    setup: Callable[[Path, Inputs], object] = lambda root, inputs: None  # before each call
    has_baseline: bool = False  # 0.1.0 has the command, and its inputs modify no file
    needs_warm_up: bool = True


def edit_entry(root: Path, inputs: Inputs) -> None:
    append_text(root / inputs.path, f"\n{ADDED_TEXT}\n")


# Each runs once, in a new copy and in this order, and builds what the later jobs reuse.
BUILD_COMMANDS = {
    "first index": ["sql", "SELECT 1"],
    "first search by keyword": ["search", "word", "--mode", "keyword"],
    "first search": ["search", "word"],
    "first render": ["render"],
}
BASELINE_BUILDS = "first index", "first render"

_SHOW = Job("show {id}", lambda r, i: r.show(i.id), lambda i: ("show", {"id": i.id}))

JOBS = {
    "show": _SHOW._replace(has_baseline=True),
    "show after an edit": _SHOW._replace(setup=edit_entry, has_baseline=True),
    "list": Job("list", lambda r, i: r.list(), lambda i: ("list", {}), has_baseline=True),
    "claims": Job("claims", lambda r, i: r.claims(), lambda i: ("claims", {}), has_baseline=True),
    "claims --at-risk": Job(
        "claims --at-risk",
        lambda r, i: r.claims(at_risk=True),
        lambda i: ("claims", {"at_risk": True}),
        has_baseline=True,
    ),
    "links": Job("links {id}", lambda r, i: r.list_links(i.id), lambda i: ("links", {"id": i.id})),
    "why": Job(
        "why {id}",
        lambda r, i: r.why(i.id),
        lambda i: ("why", {"id": i.id}),
        InputFactory.sample_claim,
        has_baseline=True,
    ),
    "impact": Job(
        "impact {id}",
        lambda r, i: r.impact(i.id),
        lambda i: ("impact", {"id": i.id}),
        InputFactory.sample_claim,
        has_baseline=True,
    ),
    "search by keyword": Job(
        "search {text} --mode keyword",
        lambda r, i: r.search(i.text, mode="keyword", limit=21),
        lambda i: ("search", {"text": i.text, "mode": "keyword"}),
    ),
    "search": Job(
        "search {text}",
        lambda r, i: r.search(i.text, limit=21),
        lambda i: ("search", {"text": i.text}),
        has_baseline=True,
    ),
    "search --like": Job(
        "search --like {id}",
        lambda r, i: r.search(like=i.id, limit=21),
        lambda i: ("search", {"like": i.id}),
    ),
    "status": Job("status", lambda r, i: r.status(), has_baseline=True),
    "check": Job("check", lambda r, i: r.check(), lambda i: ("check", {}), has_baseline=True),
    "sql": Job(f"sql '{_SQL}'", lambda r, i: r.sql(_SQL), has_baseline=True),
    "bind --suggest": Job("bind --suggest", lambda r, i: r.suggest_bindings()),
    "render after an edit": Job(
        "render", lambda r, i: r.render(), setup=edit_entry, has_baseline=True
    ),
    "add": Job(
        "add claim --title {text}",
        lambda r, i: r.add("claim", i.text),
        lambda i: ("add", {"kind": "claim", "title": i.text}),
        InputFactory.create_title,
        has_baseline=True,
    ),
    "set": Job(
        "set {id} title={text}",
        lambda r, i: r.set(i.id, title=i.text),
        lambda i: ("set", {"id": i.id, "fields": {"title": i.text}}),
        InputFactory.create_title,
        has_baseline=True,
    ),
    "edit": Job(
        "edit {id}",
        lambda r, i: r.edit(i.id, lambda text: f"{text}{ADDED_TEXT}\n"),
        lambda i: ("edit", {"id": i.id, "new_text": ADDED_TEXT}),
        has_baseline=True,
    ),
    "link": Job(
        "link {id} rests_on {other_id}",
        lambda r, i: r.link(i.id, "rests_on", i.other_id),
        lambda i: ("link", {"source": i.id, "relation": "rests_on", "targets": [i.other_id]}),
        InputFactory.create_claim,
    ),
    "supersede": Job(
        "supersede {id} {other_id}",
        lambda r, i: r.supersede(i.id, i.other_id),
        lambda i: ("supersede", {"old": i.id, "new": i.other_id}),
        InputFactory.create_claim,
    ),
    "renumber": Job(
        "renumber {id}", lambda r, i: r.renumber(i.id), None, InputFactory.create_claim
    ),
    "import": Job(
        "import {path}", lambda r, i: r.import_(i.path), None, InputFactory.create_bibliography
    ),
    "bind": Job(
        "bind {id} --command true",
        lambda r, i: r.bind(i.id, command="true"),
        lambda i: ("bind", {"id": i.id, "binding": _BINDING}),
        InputFactory.create_claim,
    ),
    "verify --dry-run": Job(
        "verify --dry-run {id}",
        lambda r, i: r.verify(i.id, dry_run=True),
        lambda i: ("verify", {"ids": [i.id], "dry_run": True}),
        InputFactory.get_verified_claim,
    ),
    "verify --force": Job(
        "verify --force {id}",
        lambda r, i: r.verify(i.id, force=True),
        lambda i: ("verify", {"ids": [i.id], "force": True}),
        InputFactory.get_verified_claim,
    ),
    "history": Job(
        "history {id}", lambda r, i: r.history(i.id), None, InputFactory.get_verified_claim
    ),
    "env": Job("env {id}", lambda r, i: r.env(i.id), None, InputFactory.get_verified_claim),
    "logs": Job("logs {id}", lambda r, i: r.get_logs(i.id), None, InputFactory.get_verified_claim),
    "accept-wording": Job(
        "accept-wording {id}",
        lambda r, i: r.accept_wording(i.id),
        None,
        InputFactory.create_reworded_claim,
    ),
    "diff": Job(
        "diff HEAD",
        lambda r, i: r.diff_revisions("HEAD"),
        lambda i: ("diff", {}),
        setup=edit_entry,
        needs_warm_up=False,
    ),
    "check --since": Job(
        "check --since HEAD",
        lambda r, i: r.check(since="HEAD"),
        lambda i: ("check", {"since": "HEAD"}),
        setup=edit_entry,
        needs_warm_up=False,
    ),
}


def main() -> None:
    record = Record()
    for line in sys.stdin:
        name, values = json.loads(line)
        start_time = time.perf_counter()
        JOBS[name].call_api(record, Inputs(*values))
        print(time.perf_counter() - start_time, flush=True)


if __name__ == "__main__":
    main()
