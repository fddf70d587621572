"""Time small workloads under `verify`, which traces their file accesses, and in a plain process."""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

from beside_dvc import write_claims
from preloading import COLD_SCRIPT
from timing import (
    CLAIMBOOK,
    Timing,
    compile_bytecode,
    compute_median,
    measure_process,
    print_comparison,
)

from claimbook import Record

SMALL_FILE_COUNT, LARGE_FILE_MEBIBYTES = 2000, 200
WORKLOADS = {
    "compute, without file access": "sum(number * number for number in range(5_000_000))",
    "import numpy": "import numpy",
    "import torch": "import torch",
    f"read {SMALL_FILE_COUNT:,} files of 4 KiB": "[p.read_bytes() for p in Path('data').iterdir()]",
    f"read one file of {LARGE_FILE_MEBIBYTES} MiB": "Path('large').read_bytes()",
    "start 100 processes": "[os.system('cat data/0 > /dev/null') for _ in range(100)]",
}
SCRIPT = """\
import os, time
from pathlib import Path


def measure(run):
    start_time = time.perf_counter()
    {statement}
    return {{"seconds": time.perf_counter() - start_time}}
"""


def write_inputs(directory: Path) -> None:
    (directory / "data").mkdir(parents=True)
    for number in range(SMALL_FILE_COUNT):
        (directory / f"data/{number}").write_bytes(os.urandom(2**12))
    (directory / "large").write_bytes(os.urandom(2**20) * LARGE_FILE_MEBIBYTES)


def compare_workload(root: Path, number: int, label: str, repeat_count: int) -> None:
    """Print the workload's own time, then that of the whole command. The two sides alternate."""
    id, script = f"CLAIM-{number:03}", root / f"evidence/workload_{number}.py"
    script.write_text(SCRIPT.format(statement=WORKLOADS[label]))
    binding = f"{id}: {{script: {script.name}, holds_if: [seconds > 0]}}"
    (root / f"evidence/{id}.yaml").write_text(binding)
    result_path, rows = root / "untraced.json", []
    for _ in range(repeat_count):
        command = measure_process(root, CLAIMBOOK, "verify", id, "--force")
        receipt = Record(root).claims(id)[0].mark.receipt
        if (method := receipt.fingerprint.tracing) != "system-calls":
            sys.exit(f"expected tracing of system-calls, got {method}")
        process = measure_process(
            script.parent, sys.executable, "-c", COLD_SCRIPT, script, result_path
        )
        traced = Timing(receipt.measured["seconds"].value)
        untraced = Timing(json.loads(result_path.read_text())["seconds"])
        rows.append((traced, untraced, command, process))
    traced, untraced, command, process = map(compute_median, zip(*rows, strict=True))
    print_comparison(label, traced, "untraced", untraced)
    print_comparison("  the whole command", command, "python", process)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    compile_bytecode()
    with tempfile.TemporaryDirectory() as directory:
        write_claims(Path(directory), len(WORKLOADS))
        write_inputs(Path(directory, "evidence"))
        for number, label in enumerate(WORKLOADS):
            compare_workload(Path(directory), number, label, options.repeats)
