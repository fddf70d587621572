"""Time `verify` beside `dvc repro` on trivial scripts, and `claims` with many receipts."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from timing import (
    CLAIMBOOK,
    Timing,
    append_text,
    compile_bytecode,
    measure_process,
    print_comparison,
)

from claimbook import Record

SCRIPT = """\
def measure(run):
    return {{"x": {number} + 1}}


if __name__ == "__main__":
    with open("../../results/{number}.json", "w") as file:
        file.write(str(measure(None)).replace("'", '"'))
"""


def print_both_times(label: str, timing: Timing, peer_name: str, peer_timing: Timing) -> None:
    """Compare the elapsed times, then the CPU times, which depend less on the machine's load."""
    print_comparison(label, timing, peer_name, peer_timing)
    print_comparison(
        "  CPU time", Timing(timing.cpu_seconds), peer_name, Timing(peer_timing.cpu_seconds)
    )


def write_claims(root: Path, claim_count: int) -> None:
    (root / "record/claims.d").mkdir(parents=True)
    for number in range(claim_count):
        entry = f"---\ntitle: Claim {number}\nstatus: Active\n---\n"
        (root / f"record/claims.d/CLAIM-{number:03}.md").write_text(entry)


def bind_claims(root: Path, claim_count: int) -> None:
    (root / "evidence/s").mkdir(parents=True)
    for number in range(claim_count):
        (root / f"evidence/s/s{number}.py").write_text(SCRIPT.format(number=number))
        binding = f"CLAIM-{number:03}: {{script: s/s{number}.py, holds_if: [x > 0]}}"
        (root / f"evidence/CLAIM-{number:03}.yaml").write_text(binding)


def compare_with_dvc(root: Path, dvc: Path, claim_count: int) -> None:
    write_claims(root, claim_count)
    bind_claims(root, claim_count)
    (root / "results").mkdir()
    stages = {
        f"s{number}": {
            "wdir": "evidence/s",
            "cmd": f"{sys.executable} s{number}.py",
            "deps": [f"s{number}.py"],
            "metrics": [{f"../../results/{number}.json": {"cache": False}}],
        }
        for number in range(claim_count)
    }
    (root / "dvc.yaml").write_text(json.dumps({"stages": stages}))
    os.environ["DVC_NO_ANALYTICS"] = "1"
    for command in (["git", "init"], [dvc, "init"], [dvc, "config", "core.check_update", "false"]):
        subprocess.run(command, cwd=root, check=True, capture_output=True)

    def delete_outputs() -> None:
        for directory in (".claimbook", "receipts"):
            shutil.rmtree(root / directory, ignore_errors=True)

    measure_claimbook = partial(
        measure_process, root, CLAIMBOOK, "verify", "--jobs", "1", repeat_count=3
    )
    measure_dvc = partial(measure_process, root, dvc, "repro")
    edit_script = partial(append_text, root / "evidence/s/s0.py", "edited = True\n")
    print_both_times(
        f"verify, all {claim_count}",
        measure_claimbook(setup=delete_outputs),
        "dvc repro",
        measure_dvc(),
    )
    print_both_times(
        "verify, nothing to do", measure_claimbook(), "dvc repro", measure_dvc(repeat_count=3)
    )
    print_both_times(
        "verify, after one edit",
        measure_claimbook(setup=edit_script),
        "dvc repro",
        measure_dvc(setup=edit_script, repeat_count=3),
    )


def measure_many_receipts(root: Path, claim_count: int, receipt_count: int) -> None:
    """Time `claims` with fresh receipts that all differ in value, so that none can be skipped."""
    write_claims(root, claim_count)
    measure_claims = partial(measure_process, root, CLAIMBOOK, "claims")
    measure_claims()
    unbound_timing = measure_claims(repeat_count=9)
    bind_claims(root, claim_count)
    Record(root).verify()
    for file in list(root.glob("receipts/*/*.json")):
        receipt = json.loads(file.read_text())
        for number in range(1, receipt_count):
            receipt["measured"]["x"]["value"] += 0.1
            file.with_name(f"{number}.json").write_text(json.dumps(receipt))
    label = f"claims, {claim_count:,} with {receipt_count} receipts each"
    print_comparison(f"{label}, first", measure_claims(), "no evidence", unbound_timing)
    print_comparison(label, measure_claims(repeat_count=9), "no evidence", unbound_timing)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dvc", type=Path, help="its executable, in a separate environment")
    parser.add_argument("--scripts", type=int, default=200)
    parser.add_argument("--claims", type=int, default=1000, help="with 20 receipts each, or 0")
    options = parser.parse_args()
    compile_bytecode()
    with tempfile.TemporaryDirectory() as directory:
        compare_with_dvc(Path(directory, "few"), options.dvc.absolute(), options.scripts)
        if options.claims:
            measure_many_receipts(Path(directory, "many"), options.claims, 20)
