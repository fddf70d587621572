"""Time whole processes, and print comparisons."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from subprocess import DEVNULL
from typing import NamedTuple

CLAIMBOOK = Path(sys.executable).with_name("claimbook")
# claimbook does not cache the signature of a file that was modified more recently than this.
SETTLE_SECONDS = 0.1
_COMPILE_SCRIPT = (
    "import claimbook, compileall; compileall.compile_dir(*claimbook.__path__, quiet=1)"
)


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float = 0
    megabytes: float = 0  # peak resident set size of the largest process


def compile_bytecode(python: Path | str = sys.executable) -> None:
    """Compile the claimbook that `python` imports, as pip would, so that no timed run does."""
    subprocess.run([python, "-P", "-c", _COMPILE_SCRIPT], check=True)


def compute_median(timings: Iterable[Timing]) -> Timing:
    return Timing(*map(statistics.median, zip(*timings, strict=True)))


def measure_process(
    directory: Path,
    *command: object,
    repeat_count: int = 1,
    setup: Callable[[], object] = lambda: None,
    expected_statuses: Collection[int] = (0,),
) -> Timing:
    """Return the median of `repeat_count` runs of `command`, each after a call of `setup`.

    Exits if a run's exit status is not in `expected_statuses`.
    """
    arguments, timings = [str(argument) for argument in command], []
    for _ in range(repeat_count):
        setup()
        time.sleep(SETTLE_SECONDS)
        start_time = time.perf_counter()
        process = subprocess.Popen(arguments, cwd=directory, stdout=DEVNULL, stderr=DEVNULL)
        _, wait_status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start_time
        timings.append(Timing(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024))
        process.returncode = os.waitstatus_to_exitcode(wait_status)
        if process.returncode not in expected_statuses:
            sys.exit(
                f"{arguments} in {directory} exited with {process.returncode}, "
                f"expected one of {expected_statuses}"
            )
    return compute_median(timings)


def append_text(path: Path, text: str) -> None:
    with path.open("a") as file:
        file.write(text)


def print_comparison(label: str, timing: Timing, peer_name: str, peer_timing: Timing) -> None:
    speedup = peer_timing.seconds / timing.seconds
    summary = f"{speedup:.1f}x as fast" if speedup >= 2 else f"{1 / speedup:.2f}x its time"
    print(
        f"{label:<42}{timing.seconds:7.2f} s   "
        f"{peer_name}: {peer_timing.seconds:.2f} s   {summary}",
        flush=True,
    )
