"""Logs, trials, `verify --watch` and `verify --pdb`."""

import json
import os
import pty
import select
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from threading import Event

import pytest

from claimbook import InputError, Record
from tests.processes import CLAIMBOOK, TIMEOUT_SECONDS, wait_until

BINDING = "evidence/NOTE-001.yaml"


def test_log_is_followed_during_the_run_and_stays_bounded(note):
    gate = note.root / ".claimbook/gate"
    note.bind_claim(f"""
        import os, time
        print('first é')
        while not os.path.exists({str(gate)!r}): time.sleep(0.02)
        for index in range(2500): print(f'{{index:0999}}')
        return {{'x': 1}}
    """)
    assert "has no log" in note.assert_rejected("logs", "NOTE-1.C1")
    chunks = []

    def open_gate(path, text):
        chunks.append(text)
        gate.touch()

    with ThreadPoolExecutor() as threads:
        future = threads.submit(Record(note.root).verify)
        try:
            wait_until(lambda: "é" in note.read_file(".claimbook/logs/NOTE-001.C1.log"))
            assert note("logs", "NOTE-1").stdout == "first é\n"
            assert note("logs", "NOTE-1", "--json").json[0]["is_running"]
            (log,) = note.record.get_logs("note-1.c1", follow=True, on_output=open_gate)
        finally:
            gate.touch()
        assert future.result()[0].verdict == "holds"
    assert "".join(chunks).splitlines() == ["first é", *(f"{i:0999}" for i in range(2500))]
    assert not log.is_running
    assert (note.root / log.path).stat().st_size < 2 * 2**20


def test_history_compares_trials_that_change_no_verdict(note):
    note.bind_claim("return {'x': run.params['n']}", "params: {n: 1}\nholds_if: [x > 0]")
    note.record.verify()
    files, mark = note.read_files(), note.get_mark()
    for value in ("5", "-2"):
        note("verify", "--set", f"n={value}")
    history = note("history", "NOTE-1.C1", "--json").json
    assert [(run["state"], run["verdict"], run["overrides"], run["moved"]) for run in history] == [
        ("counts", "holds", {}, {}),
        ("trial", "holds", {"n": 5}, {"x": 4}),
        ("trial", "contradicted", {"n": -2}, {"x": -7}),
    ]
    assert "With n = -2." in note("history", "NOTE-1.C1").stdout
    assert (note.read_files(), note.get_mark()) == (files, mark)


@pytest.fixture
def start_watch(note):
    """A function that starts watching, and returns the queue of each round's outcome."""
    rounds, cancel_event = SimpleQueue(), Event()
    arguments = {"watch": True, "on_idle": rounds.put, "cancel_event": cancel_event}
    with ThreadPoolExecutor() as threads:
        yield lambda: (threads.submit(Record(note.root).verify, **arguments), rounds)[1]
        cancel_event.set()


@pytest.mark.slow
def test_watch_follows_each_kind_of_change_and_not_its_outputs(note, start_watch):
    note.write_file("evidence/n/helper.py", "import no_such_module")
    data = note.write_file("../data.txt", "1")
    note.bind_claim(f"""
        import helper, time
        open('out.txt', 'w').write(str(time.time()))
        return {{'x': helper.SCALE * int(open({str(data)!r}).read())}}
    """)
    rounds = start_watch()
    assert rounds.get(timeout=TIMEOUT_SECONDS)[0].action == "could-not-start"
    note.write_file("evidence/n/helper.py", "SCALE = 2")
    assert rounds.get(timeout=TIMEOUT_SECONDS)[0].measured == {"x": 2}
    note.write_file("evidence/unrelated.txt", "")
    time.sleep(1)
    assert rounds.empty()
    data.write_text("-1")
    assert rounds.get(timeout=TIMEOUT_SECONDS)[0].verdict == "contradicted"
    binding = note.read_file(BINDING)
    (note.root / BINDING).unlink()
    assert isinstance(rounds.get(timeout=TIMEOUT_SECONDS), InputError)
    note.write_file(BINDING, binding.replace("x > 0", "x < 0"))
    (result,) = rounds.get(timeout=TIMEOUT_SECONDS)
    assert (result.action, result.verdict) == ("skipped", "holds")
    data.write_text("-3")
    assert rounds.get(timeout=TIMEOUT_SECONDS)[0].measured == {"x": -6}


@pytest.mark.slow
def test_watch_sees_an_edit_during_a_run_but_not_a_run_that_edits_its_input(note, start_watch):
    gate = note.root / ".claimbook/gate"
    data, counter = note.write_file("data.txt", "1"), note.write_file("counter.txt", "")
    note.bind_claim(f"""
        import os, time
        x = int(open('../../data.txt').read())
        count = open('../../counter.txt').read()
        open('../../counter.txt', 'w').write(count + str(x))
        while not os.path.exists({str(gate)!r}): time.sleep(0.02)
        return {{'x': x}}
    """)
    rounds = start_watch()
    wait_until(counter.read_text)
    data.write_text("2")
    gate.touch()
    rounds.get(timeout=TIMEOUT_SECONDS)
    time.sleep(1)
    assert (counter.read_text(), rounds.empty()) == ("12", True)


def run_in_terminal(root, commands, delay=0):
    """Run `verify --pdb`, enter `commands` at its prompt, and return its exit status and output."""
    controller, terminal = pty.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
    process = subprocess.Popen([*CLAIMBOOK, "-C", root, "verify", "--pdb"], **streams)
    output, deadline = b"", time.monotonic() + TIMEOUT_SECONDS
    try:
        while time.monotonic() < deadline:
            has_exited = process.poll() is not None
            if select.select([controller], [], [], 0.1)[0]:
                output += os.read(controller, 2**16)
            elif has_exited:
                break
            if commands and b"(Pdb) " in output:
                time.sleep(delay)
                os.write(controller, commands.encode())
                commands = ""
    finally:
        process.kill()
        os.close(controller)
        os.close(terminal)
    return process.wait(), output.decode()


@pytest.mark.slow
@pytest.mark.parametrize(
    "binding",
    [
        "script: ../test_a.py, holds_if: [x > 0]",
        "command: python -I main.py",
        "command: sh -c 'python main.py'",
        "pytest: test_a.py",
        "notebook: a.ipynb",
    ],
)
def test_debugger_opens_at_the_failure_and_leaves_no_receipt(note, binding):
    source = "def test_a(run=0):\n    size = 21\n    assert size < 0\nmeasure = test_a\n"
    note.write_file("test_a.py", source)
    note.write_file("main.py", source + "test_a()")
    cells = [{"cell_type": "code", "source": source + "test_a()"}]
    note.write_file("a.ipynb", json.dumps({"cells": cells}))
    note.write_file(BINDING, f"C1: {{{binding}}}")
    exit_status, output = run_in_terminal(note.root, "p f'<{size * 2}>'\nc\n")
    assert (exit_status, "<42>" in output, "-> assert size < 0" in output) == (1, True, True), (
        output
    )
    assert (note.get_mark().verdict, note.record.history("NOTE-1.C1")) == ("not-run", [])


@pytest.mark.slow
def test_state_changed_at_a_breakpoint_is_not_recorded_and_does_not_time_out(note):
    note.bind_claim("x = -1\nbreakpoint()\nreturn {'x': x}", "holds_if: [x > 0]\ntimeout: 4")
    _, output = run_in_terminal(note.root, "x = 1\nc\n", delay=4.5)
    assert "would be ◐ holds" in output, output
    assert note.get_mark().verdict == "not-run"


@pytest.mark.slow
def test_unsupported_failure_is_explained_and_recorded(note):
    note.write_file(BINDING, "C1: {command: sh -c 'exit 3'}")
    assert "no debugger opened" in run_in_terminal(note.root, "")[1]
    assert note.get_mark().verdict == "error"


@pytest.mark.parametrize(
    ("options", "message"),
    [("--pdb", "terminal"), ("--pdb -j2", "one local run"), ("--watch --check", "need runs")],
)
def test_invalid_options_are_rejected(note, options, message):
    note.bind_claim("return {'x': 1}")
    assert message in note.assert_rejected("verify", *options.split())
