import signal
import subprocess

import pytest

from tests.processes import CLAIMBOOK, is_running, wait_until

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("raise KeyError('k')", "KeyError: 'k' (evidence/n/c1.py:2)"),
        ("return (", "SyntaxError: '(' was never closed (evidence/n/c1.py:2)"),
        ("import sys; sys.exit(0)", "SystemExit: 0"),
        ("import os; os._exit(0)", "exited with status 0 before it returned"),
        ("import os; os.kill(os.getpid(), 9)", "ended by signal 9"),
        ("input()", "EOFError"),
        ("import json.nothing", "ModuleNotFoundError"),
        ("return None", "must return a dict of results, and gave nothing"),
        ("return {'y': 1}", "returned no x"),
        ("return {'x': float('nan')}", "no finite value for x"),
        ("return {'x': (1, 0, float('inf'))}", "no finite value for x"),
        ("return {'x': '1'}", "expected a number, got text"),
        ("return {'x': [1, 0, 2]}", "expected a number, got a list"),
        ("return {'x': (0, 1, 2)}", "outside its interval"),
        ("return {'x': 1} | dict.fromkeys('ab', ['a' * 1000] * 9000)", "at most 16 MiB"),
    ],
)
def test_failure_is_an_error_for_its_claim_only(note, body, reason):
    note.bind_claim(body)
    note.bind_claim("return {'x': 1, 'unjudged': float('nan')}", row="C2")
    result = note("verify", "--json")
    assert result.exit_status == 1
    assert [claim["verdict"] for claim in result.json] == ["error", "holds"]
    assert reason in result.json[0]["reason"]
    assert [result.action for result in note.record.verify()] == ["ran", "skipped"]


def test_large_output_is_truncated_to_its_tail(note):
    note.bind_claim("for n in range(20_000): print(n, 'x' * 1000)\nraise ValueError('the end')")
    assert "    ValueError: the end" in note("verify").stdout
    assert (note.root / ".claimbook/logs/NOTE-001.C1.log").stat().st_size < 3 * 2**20


SPAWNING_SCRIPT = """
    import subprocess, time
    # An orphan in its own session, which no signal to the script's process group reaches.
    subprocess.run("sleep 100 & echo $! > ../../child", shell=True, start_new_session=True)
    time.sleep(100)
"""


def test_timeout_kills_descendants(note):
    note.bind_claim(SPAWNING_SCRIPT, "holds_if: [x > 0]\ntimeout: 2")
    assert "time-out of 2 s" in note("verify").stdout
    assert wait_until(lambda: not is_running(note.read_file("child").strip()))


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_interrupt_keeps_finished_runs_and_kills_descendants(note, signal_number):
    note.bind_claim("return {'x': 1}")
    note.bind_claim(SPAWNING_SCRIPT, row="C2")
    command = [*CLAIMBOOK, "-C", note.root, "verify"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        child = wait_until(lambda: int(note.read_file("child")))
        assert note.record.add("lit", "No lock is held meanwhile") == "LIT-001"
        process.send_signal(signal_number)
        assert b"Traceback" not in process.communicate()[1]
    assert wait_until(lambda: not is_running(child))
    assert [claim.verdict for claim in note.record.claims()] == ["holds", "not-run"]


@pytest.mark.parametrize(
    ("body", "detail"),
    [
        ("import not_installed", "imports not_installed, which is neither installed"),
        ("import sys; sys.modules['torch'] = None; import claimbook.lab", '"claimbook[lab]"'),
        (
            "class Gone(Exception): cannot_start = True\nraise Gone('No such model')",
            "No such model",
        ),
    ],
)
def test_startup_failure_leaves_no_receipt(note, body, detail):
    note.bind_claim(body)
    result = note("verify")
    assert (result.exit_status, note.get_mark().verdict) == (1, "not-run")
    assert detail in result.stdout
    assert not (note.root / "receipts").exists()


@pytest.mark.parametrize("method", ["spawn", "fork", "forkserver"])
def test_script_can_use_a_process_pool(note, tracing, method):
    note.bind_claim("pass")
    note.write_file("evidence/n/number.txt", "3")
    note.write_file(
        "evidence/n/c1.py",
        f"""
        import multiprocessing

        def read(path):
            return int(open(path).read())

        def measure(run):
            with multiprocessing.get_context("{method}").Pool(1) as pool:
                return {{"x": sum(pool.map(read, ["number.txt"] * 2))}}
        """,
    )
    assert note.record.verify()[0].measured == {"x": 6}
    note.write_file("evidence/n/number.txt", "4")
    assert note.get_mark().verdict == "stale"


def test_signal_does_not_make_a_file_seem_absent(note):
    note.bind_claim(
        """
        import os, signal
        signal.signal(signal.SIGALRM, lambda *_: None)
        signal.setitimer(signal.ITIMER_REAL, 1e-4, 1e-4)
        count = sum(os.path.exists("c1.py") and "c1.py" in os.listdir() for _ in range(1000))
        signal.setitimer(signal.ITIMER_REAL, 0)
        return {"x": count}
        """
    )
    assert note.record.verify()[0].measured == {"x": 1000}


def test_script_can_use_a_debugger(note):
    note.bind_claim(
        """
        import io, pdb
        result = {"x": -1}
        pdb.Pdb(stdin=io.StringIO("!result['x'] = 1\\nc\\n"), stdout=io.StringIO()).set_trace()
        return result
        """
    )
    assert note.record.verify()[0].measured == {"x": 1}


def test_nested_verify_falls_back(note, tmp_path):
    note.bind_claim("return {'x': 1}")
    inner_root = note.root.copy(tmp_path / "inner")
    body = f"""
        import claimbook
        (result,) = claimbook.Record({str(inner_root)!r}).verify()
        return {{"x": result.mark.receipt.fingerprint.tracing == "fallback"}}
    """
    note.bind_claim(body, row="C2")
    assert note.record.verify("NOTE-1.C2")[0].result.measured == {"x": 1}


@pytest.mark.parametrize(
    "body",
    [
        "global file; file = open('out', 'w'); file.write('done')",
        "import json; json.file = open('out', 'w'); json.file.write('done')",
        "import atexit; atexit.register(write)",
        "import threading; threading.Timer(0.2, write).start()",
        "global writer; writer = type('Writer', (), {'__del__': lambda _: write()})()",
    ],
)
def test_worker_finishes_its_writes_at_exit(note, verify_claim, body):
    write = "def write(open=open):\n    with open('out', 'w') as file: file.write('done')"
    receipt = verify_claim(f"{write}\n{body}\nreturn {{'x': 1}}")
    assert note.read_file("evidence/n/out") == "done"
    assert "evidence/n/out" in receipt.fingerprint.output_digests
