import asyncio
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
lazy import distributed

from tests.processes import CLAIMBOOK, is_running, wait_until

BIN = Path(sys.executable).parent
SEEDED_SCRIPT = (
    "import random\nreturn {'x': random.Random(run.seed).random(), 'order': hash('a') % 997}"
)
# Each waits for the other, so they end only if they run at once.
BARRIER_SCRIPT = """
import os, time
os.mkdir(os.environ["BARRIER"] + f"/{os.getpid()}")
while len(os.listdir(os.environ["BARRIER"])) < 2:
    time.sleep(0.02)
return {"x": int(os.environ.get("OMP_NUM_THREADS", 0))}
"""


def test_concurrent_jobs_divide_the_cores(note, monkeypatch):
    monkeypatch.setenv("BARRIER", str(note.root / ".claimbook/directory"))
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    (note.root / ".claimbook/directory").mkdir()
    for row in ("C1", "C2"):
        note.bind_claim(BARRIER_SCRIPT, "holds_if: [x > 0]\ntimeout: 30", row)
    core_count = max(os.process_cpu_count() // 2, 1)
    assert [item["measured"] for item in note("verify", "-j", "8", "--json").json] == [
        {"x": core_count}
    ] * 2


def test_concurrent_commands_both_write_receipts(note):
    for row in ("C1", "C2"):
        note.bind_claim("import time\ntime.sleep(0.5)\n" + SEEDED_SCRIPT, row=row)
    command = [*CLAIMBOOK, "-C", note.root, "verify", "--force"]
    assert [item.wait() for item in [subprocess.Popen(command) for _ in range(2)]] == [0, 0]
    assert [len(note.record.history(f"NOTE-1.{row}")) for row in ("C1", "C2")] == [2, 2]
    assert note("verify", "--check").exit_status == 0


def test_script_that_kills_its_parent_affects_no_other(note):
    note.bind_claim("import os, time\nos.kill(os.getppid(), 9)\ntime.sleep(30)")
    note.bind_claim(SEEDED_SCRIPT, row="C2")
    assert [result.verdict for result in note.record.verify()] == ["error", "holds"]


def test_claim_made_stale_by_another_job_is_run(note):
    note.write_file("evidence/n/x.txt", "1")
    note.bind_claim("return {'x': int(open('x.txt').read())}")
    note("verify")
    note.bind_claim("open('x.txt', 'w').write('2')\nreturn {'x': 1}", row="C2")
    assert [result.measured for result in note.record.verify()] == [{"x": 2}, {"x": 1}]


class DaskCluster:
    """A scheduler and its workers, each a process of its own on loopback."""

    def __init__(self, directory):
        self._directory, self._processes = directory, []
        file = directory / "scheduler.json"
        self._start_process("scheduler", "--port", "0", "--scheduler-file", file)
        text = wait_until(lambda: file.exists() and "}" in file.read_text() and file.read_text())
        self.address = "tcp:" + text.partition('"address": "tcp:')[2].partition('"')[0]

    def start_worker(self, *options, **environment):
        return self._start_process(
            "worker", self.address, "--nthreads", "1", *(options or ["--no-nanny"]), **environment
        )

    def _start_process(self, *arguments, **environment):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        process = subprocess.Popen(
            [BIN / "dask", *arguments, *local],
            cwd=self._directory,
            env=os.environ | {"PYTHONHASHSEED": "6640"} | environment,
        )
        self._processes.append(process)
        return process

    def stop_processes(self):
        for process in self._processes:
            for child in psutil.Process(process.pid).children(recursive=True):
                child.kill()
            process.kill()
            process.wait()


@pytest.fixture
def dask(tmp_path):
    cluster = DaskCluster(tmp_path)
    yield cluster
    cluster.stop_processes()


def test_cluster_matches_local_results_after_worker_loss(note, dask, monkeypatch):
    directory = note.root / ".claimbook/started"
    preamble = f"""
import os, time
if name := os.environ.get("WORKER"):
    os.makedirs("{directory}/" + name, exist_ok=True)
    time.sleep(600 if name == "victim" else 0.3)
"""
    for number in range(1, 7):
        if number > 2:
            note.record.add("claim", f"Claim {number}", to="NOTE-1")
        note.bind_claim(
            preamble + SEEDED_SCRIPT, f"holds_if: [x > 0]\nparams: {{seed: {number}}}", f"C{number}"
        )
    local = [result.measured for result in note.record.verify()]
    shutil.rmtree(note.root / "receipts")
    victim, messages = dask.start_worker(WORKER="victim"), []
    with ThreadPoolExecutor() as pool:
        future = pool.submit(
            note.record.verify, scheduler=dask.address, on_progress=lambda *p: messages.append(p[1])
        )
        wait_until((directory / "victim").exists)
        dask.start_worker(WORKER="other")
        wait_until((directory / "other").exists)
        victim.kill()
        results = future.result(60)
    assert [result.measured for result in results] == local
    assert len(list(note.root.glob("receipts/**/*.json"))) == 6
    assert "starting" in messages


def test_worker_with_different_data_gives_stale_mark(note, dask, tmp_path):
    note.write_file("evidence/n/x.txt", "1")
    note.bind_claim("return {'x': int(open('x.txt').read())}")
    note.bind_claim(SEEDED_SCRIPT, row="C2")
    copy = shutil.copytree(note.root, tmp_path / "copy")
    (copy / "evidence/n/x.txt").write_text("2")
    dask.start_worker(CLAIMBOOK_RECORD=str(copy))
    result = note("verify", "--scheduler", dask.address, "--json")
    assert [item["verdict"] for item in result.json] == ["stale", "holds"]
    assert "x.txt changed" in result.json[0]["reason"]
    (copy / "evidence/n/c1.py").unlink()
    result = note("verify", "--scheduler", dask.address)
    assert (result.exit_status, "The worker has no" in result.stdout) == (1, True)


def test_slow_result_transfer_is_not_dropped(note, dask, monkeypatch):
    gather = distributed.Client._gather

    async def gather_slowly(*arguments, **options):
        await asyncio.sleep(1)
        return await gather(*arguments, **options)

    monkeypatch.setattr(distributed.Client, "_gather", gather_slowly)
    note.bind_claim(SEEDED_SCRIPT)
    dask.start_worker()
    assert [item.verdict for item in note.record.verify(scheduler=dask.address)] == ["holds"]


def test_interrupt_kills_script_on_cluster(note, dask):
    file = note.root / ".claimbook/pid"
    note.bind_claim(f"import os, time\nos.symlink(str(os.getpid()), '{file}')\ntime.sleep(600)")
    dask.start_worker()
    command = [*CLAIMBOOK, "-C", note.root, "verify", "--scheduler", dask.address]
    with subprocess.Popen(command) as process:
        wait_until(file.is_symlink)
        process.send_signal(signal.SIGINT)
    wait_until(lambda: not is_running(os.readlink(file)))
    assert note.get_mark().verdict == "not-run"


@pytest.mark.parametrize("address", ["", "nothing://here"])
def test_invalid_scheduler_address_is_rejected(note, address):
    note.bind_claim(SEEDED_SCRIPT)
    assert "scheduler" in note.assert_rejected("verify", "--scheduler", address)


def test_script_under_a_nanny_is_traced_and_gets_all_cores(note, dask, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    note.write_file("data/a.txt", "1")
    limit = "os.environ.get('OMP_NUM_THREADS', os.process_cpu_count())"
    note.bind_claim(f"import os; os.system('cat ../../data/a.txt'); return {{'x': int({limit})}}")
    dask.start_worker("--nanny")
    (result,) = note.record.verify(scheduler=dask.address)
    assert result.measured == {"x": os.process_cpu_count()}
    note.write_file("data/a.txt", "2")
    assert note.get_mark().verdict == "stale"
