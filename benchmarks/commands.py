"""Time each job as a CLI process, as a call on an open `Record`, and as an MCP call over stdio.

It works on a copy of each record, in a new git repository, with entries sampled at random. An
untimed call precedes the API and MCP calls, except for the jobs that check out a revision. The MCP
server returns only the first page of a list. `search` is hybrid with the extra `semantic`.

With --baseline, two installations run the jobs of 0.1.0 alternately, each on its own copy.
Each ratio is this installation's time over the baseline's, so a ratio above 1 is a slowdown.
"""

import argparse
import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import command_cases
from anyio.from_thread import start_blocking_portal
from command_cases import ADDED_TEXT, BASELINE_BUILDS, BUILD_COMMANDS, JOBS, InputFactory, Inputs
from make_record import Generator
from mcp import Client, StdioServerParameters
from timing import SETTLE_SECONDS, compile_bytecode, measure_process

STATISTICS = {"median": statistics.median, "min": min}
NAME_WIDTH = 25
GIT = shlex.split("git -c user.name=benchmark -c user.email= -c commit.gpgSign=false -c gc.auto=0")
READY_MARKER = ".git/benchmark-copy"

type Timer = Callable[[str, Inputs], float]  # runs the named job, and returns its seconds


class Installation(NamedTuple):
    python: Path
    root: Path  # of its own copy of the record, since store versions may differ


def prepare_copy(source: str, root: Path, seed: int) -> bool:
    """Copy or generate `source` at `root`, or reset an earlier copy. Return whether it is new."""

    def run_git(*arguments: str) -> None:
        subprocess.run([*GIT, *arguments], cwd=root, stdout=subprocess.DEVNULL, check=True)

    if (root / READY_MARKER).exists():
        run_git("reset", "--hard")
        run_git("clean", "--force", "-d", "--exclude=/site", "--exclude=/.claimbook")
        return False
    if root.exists():
        sys.exit(f"{root} is not a complete copy from an earlier run: delete it")
    if source.isdecimal():
        Generator(int(source), seed).write_record(root)
    else:
        shutil.copytree(source, root, ignore=shutil.ignore_patterns(".*", "site"))
    run_git("init", "--quiet")
    run_git("add", "--all")
    run_git("commit", "--message=Copy the record")
    (root / READY_MARKER).touch()
    return True


def measure_command(installation: Installation, arguments: list[str]) -> float:
    python, root = installation
    statuses = (0, 1) if arguments[0] == "check" else (0,)  # 1: the record has errors
    command = python.with_name("claimbook"), *arguments
    return measure_process(root, *command, expected_statuses=statuses).seconds


@contextmanager
def open_cli(installation: Installation) -> Iterator[Timer]:
    yield lambda name, inputs: measure_command(
        installation, [word.format(**inputs._asdict()) for word in shlex.split(JOBS[name].command)]
    )


@contextmanager
def open_api(installation: Installation) -> Iterator[Timer]:
    # A search that falls back to keywords warns.
    command = [installation.python, "-W", "error:searched by keyword", command_cases.__file__]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=installation.root, **pipes) as process:

        def measure_call(name: str, inputs: Inputs) -> float:
            time.sleep(SETTLE_SECONDS)
            print(json.dumps([name, inputs]), file=process.stdin, flush=True)
            return float(process.stdout.readline() or sys.exit(f"the API call {name!r} failed"))

        yield measure_call


@contextmanager
def open_mcp(installation: Installation) -> Iterator[Timer]:
    server = StdioServerParameters(
        command=str(installation.python.with_name("claimbook")),
        args=["-C", str(installation.root), "mcp", "--allow-write", "--allow-run"],
        env=dict(os.environ),
    )
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(server)) as client,
    ):

        def measure_call(name: str, inputs: Inputs) -> float:
            time.sleep(SETTLE_SECONDS)
            start_time = time.perf_counter()
            result = portal.call(client.call_tool, *JOBS[name].get_tool_call(inputs))
            seconds, text = time.perf_counter() - start_time, result.content[0].text
            if result.is_error or "searched by keyword" in str(json.loads(text).get("warnings")):
                sys.exit(f"the MCP call {name!r} failed: {text[-300:]}")
            return seconds

        yield measure_call


def measure_job(
    name: str,
    timers: dict[Installation, Timer],
    factory: InputFactory,
    options: argparse.Namespace,
    *,
    is_resident: bool,
) -> list[float]:
    """Return each installation's statistic of its samples, which are taken alternately."""
    job, samples = JOBS[name], {installation: [] for installation in timers}
    warm_up_count = int(is_resident and job.needs_warm_up)
    # All are created first, because a write by another process makes the MCP server scan again.
    all_inputs = [job.create_inputs(factory) for _ in range(warm_up_count + options.repeats)]
    for index, inputs in enumerate(all_inputs):
        for installation in reversed(timers) if index % 2 else timers:
            job.setup(installation.root, inputs)
            samples[installation].append(timers[installation](name, inputs))
    return [STATISTICS[options.statistic](times[warm_up_count:]) for times in samples.values()]


def format_cell(seconds: list[float]) -> str:
    """Format no time, one time, or a time with its baseline's."""
    text = " / ".join(f"{value * 1000:,.0f}" for value in seconds) or "-"
    return f"{text} = {seconds[0] / seconds[1]:.2f}x" if len(seconds) == 2 else text


def print_row(name: str, cells: list[str], options: argparse.Namespace) -> None:
    width = 26 if options.baseline else 10
    print(name.ljust(NAME_WIDTH) + "".join(cell.rjust(width) for cell in cells), flush=True)


def is_selected(name: str, options: argparse.Namespace) -> bool:
    has_baseline = JOBS[name].has_baseline if name in JOBS else name in BASELINE_BUILDS
    is_requested = name not in options.skip and (not options.only or name in options.only)
    return is_requested and (has_baseline or not options.baseline)


def run_benchmark(source: str, directory: Path, options: argparse.Namespace) -> None:
    label = f"{source}-seed-{options.seed}" if source.isdecimal() else Path(source).resolve().name
    installations = [Installation(Path(sys.executable), directory / f"copy-of-{label}")]
    if options.baseline:
        installations.append(Installation(options.baseline, directory / f"baseline-{label}"))
    are_new = [prepare_copy(source, root, options.seed) for _, root in installations]
    imports = measure_process(directory, sys.executable, "-c", "import sqlmodel, typer")
    print(
        f"\n{label}: milliseconds, {options.statistic} of {options.repeats}. "
        f"Importing sqlmodel and typer takes {format_cell([imports.seconds])}."
    )
    print_row("job", ["CLI", "API", "MCP"], options)
    for name, arguments in BUILD_COMMANDS.items():
        if all(are_new) and is_selected(name, options):
            seconds = [measure_command(installation, arguments) for installation in installations]
            print_row(name, [format_cell(seconds), "-", "-"], options)
    factory = InputFactory(installations[0].root, options.seed)
    with ExitStack() as stack:
        cli, api, mcp = (
            {item: stack.enter_context(open_timer(item)) for item in items}
            for open_timer, items in (
                (open_cli, installations),
                (open_api, installations),
                (open_mcp, [] if options.baseline else installations),
            )
        )
        for name in filter(partial(is_selected, options=options), JOBS):
            measure = partial(measure_job, name, factory=factory, options=options)
            api_seconds = measure(api, is_resident=True)  # its warm-up builds a missing index
            cli_seconds = measure(cli, is_resident=False)
            mcp_seconds = measure(mcp, is_resident=True) if mcp and JOBS[name].get_tool_call else []
            print_row(name, [*map(format_cell, [cli_seconds, api_seconds, mcp_seconds])], options)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "records",
        nargs="*",
        default=["20", "10000", "100000"],
        help="each is a number of entries to generate, or a record's directory",
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--repeats", type=int, default=5, help="timed runs of a job (default 5)")
    parser.add_argument("--statistic", choices=STATISTICS, default="median")
    for flag in ("--only", "--skip"):
        parser.add_argument(
            flag, nargs="+", default=[], metavar="JOB", choices=[*BUILD_COMMANDS, *JOBS]
        )
    parser.add_argument(
        "--work-directory",
        type=Path,
        help="keep the copies here; a later run reuses their stores and sites, and builds neither",
    )
    parser.add_argument(
        "--baseline",
        metavar="PYTHON",
        type=lambda path: Path(path).absolute(),  # resolving would leave its virtual environment
        help="the interpreter of another installation to compare with",
    )
    options = parser.parse_args()
    if options.repeats < 1:
        parser.error(f"--repeats must be at least 1, got {options.repeats}")
    if options.baseline and not options.baseline.with_name("claimbook").is_file():
        parser.error(f"--baseline must be in a directory with claimbook, got {options.baseline}")
    for record in options.records:
        if not record.isdecimal() and not Path(record).is_dir():
            parser.error(f"a record must be a number or a directory, got {record!r}")
    return options


def main() -> None:
    options = parse_options()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["VISUAL"] = f"echo {ADDED_TEXT} >>"
    for python in filter(None, [sys.executable, options.baseline]):
        compile_bytecode(python)
    for source in options.records:
        with tempfile.TemporaryDirectory() as temporary_directory:
            directory = Path(options.work_directory or temporary_directory).resolve()
            run_benchmark(source, directory, options)


if __name__ == "__main__":
    main()
