"""Time `check`, `render` and the reload of `serve` on a copy of a record, beside a baseline."""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Container
from contextlib import suppress
from functools import partial
from itertools import cycle
from pathlib import Path

from keystrokes import launch_browser, measure_first_queries, measure_keystrokes
from playwright.sync_api import Error, Page
from timing import Timing, append_text, compile_bytecode, compute_median, measure_process

JOBS = "check", "render", "queries", "serve"
EDIT_COUNT = 3
IDLE_SECONDS = 20
RELOAD_TIMEOUT_SECONDS = 120


def measure_commands(
    python: Path, root: Path, note_paths: list[Path], jobs: Container[str]
) -> None:
    """Time `check` without a store, a full render from that store, and each after one edit."""
    measure = partial(measure_process, root, python.with_name("claimbook"))
    cited_paths = cycle(note_paths)

    def edit_note() -> None:
        # A new citation changes a second page, and the words change the search index.
        append_text(note_paths[-1], f"\nAnother sentence, after {next(cited_paths).stem}.\n")

    # A record with errors exits with 1.
    check_record = partial(measure, "check", expected_statuses=(0, 1))
    print_timing("check, with no store", check_record())
    if "check" in jobs:
        print_timing("check after one edit", check_record(setup=edit_note, repeat_count=EDIT_COUNT))
    if "render" in jobs or "queries" in jobs:
        print_timing("full render", measure("render"))
    if "render" in jobs:
        timing = measure("render", setup=edit_note, repeat_count=EDIT_COUNT)
        print_timing("render after one edit", timing)


def read_cpu_seconds(pid: int) -> float:
    """Return the CPU time of a running process, or NaN where `/proc` does not exist."""
    with suppress(FileNotFoundError):
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / 100
    return float("nan")


def wait_for_text(page: Page, text: str) -> None:
    deadline = time.monotonic() + RELOAD_TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        with suppress(Error):  # a reload destroys the page's context
            if page.evaluate("text => document.body.textContent.includes(text)", text):
                return
        time.sleep(0.02)
    sys.exit(f"{page.url} did not show {text!r} within {RELOAD_TIMEOUT_SECONDS} s")


def measure_serve(python: Path, root: Path, note_path: Path, page: Page) -> tuple[Timing, float]:
    """Return the median time from an edit to an open page, and the idle server's CPU share."""
    command = [python.with_name("claimbook"), "serve", "--port", "0"]
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = re.search(r"http\S+", server.stdout.readline())[0]
            page.goto(f"{url}{note_path.stem}.html", timeout=0)
            timings = []
            for index in range(5):
                time.sleep(3)
                start_time, start_cpu = time.perf_counter(), read_cpu_seconds(server.pid)
                append_text(note_path, f"\nLive edit {index}.\n")
                wait_for_text(page, f"Live edit {index}.")
                seconds = time.perf_counter() - start_time
                timings.append((seconds, read_cpu_seconds(server.pid) - start_cpu))
            start_cpu = read_cpu_seconds(server.pid)
            time.sleep(IDLE_SECONDS)
            idle_share = (read_cpu_seconds(server.pid) - start_cpu) / IDLE_SECONDS
            page.goto("about:blank")
        finally:
            server.terminate()
    return compute_median(timings), idle_share


def print_timing(label: str, timing: Timing) -> None:
    print(f"  {label:<28}{timing.seconds:7.2f} s {timing.cpu_seconds:7.2f} s of CPU", flush=True)


def main(options: argparse.Namespace, directory: Path) -> None:
    ignored = shutil.ignore_patterns(".claimbook", ".git", "site")
    for index, python in enumerate(filter(None, [Path(sys.executable), options.baseline])):
        print(python)
        compile_bytecode(python)
        root = shutil.copytree(options.record, directory / str(index), ignore=ignored)
        note_paths = sorted(root.rglob("NOTE-*.md"))
        if not note_paths:
            sys.exit(f"{options.record} has no note")
        measure_commands(python, root, note_paths, options.only)
        if "queries" in options.only and index == 0:
            with launch_browser() as browser:
                measure_first_queries(browser, root / "site")
                measure_keystrokes(browser, root / "site")
        if "serve" in options.only:
            with launch_browser() as browser:
                timing, idle_share = measure_serve(python, root, note_paths[-1], browser.new_page())
            print_timing("from an edit to its page", timing)
            print(f"  idle serve uses {idle_share:.1%} of a core", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("record", type=Path, help="a record with a note; it is not modified")
    parser.add_argument(
        "--baseline",
        type=lambda path: Path(path).absolute(),
        help="the Python interpreter of another installation of claimbook",
    )
    parser.add_argument("--only", nargs="+", choices=JOBS, default=JOBS)
    with tempfile.TemporaryDirectory() as directory:
        main(parser.parse_args(), Path(directory))
