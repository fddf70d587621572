"""Time further GPT-2 scripts in one `verify`, and edits under `--watch`, beside a cold process."""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from beside_dvc import print_both_times, write_claims
from timing import CLAIMBOOK, Timing, compile_bytecode, compute_median, measure_process

LAB_SCRIPT = """\
from claimbook.lab import load_model


def measure(run):
    model = load_model("openai-community/gpt2", device="cpu")
    logits = model.bridge(model.tokenize(["The tide is"]).tokens)
    return {{"x": float(logits[0, -1].softmax(-1)[{token}])}}
"""
TRANSFORMERS_SCRIPT = """\
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer


@torch.no_grad()
def measure(run):
    name, options = "openai-community/gpt2", {{"local_files_only": True}}
    inputs = AutoTokenizer.from_pretrained(name, **options)("The tide is", return_tensors="pt")
    logits = AutoModelForCausalLM.from_pretrained(name, **options)(**inputs).logits
    return {{"x": float(logits[0, -1].softmax(-1)[{token}])}}
"""
COLD_SCRIPT = """
import json, pathlib, runpy, sys
pathlib.Path(sys.argv[2]).write_text(json.dumps(runpy.run_path(sys.argv[1])["measure"](None)))
"""
IDLE_SECONDS = 1  # between two edits


class VerifyProcess:
    """Reads the verdicts that a `verify` process prints, and times each."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process

    def read_clocks(self) -> Timing:
        """Return the time, and the CPU time of the whole process tree."""
        now, root, cpu_seconds = time.perf_counter(), psutil.Process(self._process.pid), 0.0
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                cpu_seconds += sum(process.cpu_times()[:4])
        return Timing(now, cpu_seconds)

    def measure_verdict(self, start: Timing) -> Timing:
        """Wait for the verdict of the next run, and return the times since `start`."""
        line = next((line for line in self._process.stdout if "(ran in" in line), "nothing")
        if "holds" not in line:
            sys.exit(f"expected a run that holds, got {line}")
        end = self.read_clocks()
        return Timing(end.seconds - start.seconds, end.cpu_seconds - start.cpu_seconds)


@contextmanager
def start_verify(root: Path, *arguments: str) -> Iterator[VerifyProcess]:
    with subprocess.Popen(
        [CLAIMBOOK, "verify", *arguments],
        cwd=root,
        env=os.environ | {"PYTHONUNBUFFERED": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as process:
        try:
            yield VerifyProcess(process)
        finally:
            process.send_signal(signal.SIGTERM)


def main(root: Path, template: str, script_count: int, edit_count: int, cold_count: int) -> None:
    write_claims(root, script_count)
    scripts = [root / f"evidence/c{number}/measure_token.py" for number in range(script_count)]
    for number, script in enumerate(scripts):
        script.parent.mkdir(parents=True)
        script.write_text(template.format(token=number))
        binding = f"CLAIM-{number:03}: {{script: c{number}/{script.name}, holds_if: [x > 0]}}"
        (root / f"evidence/CLAIM-{number:03}.yaml").write_text(binding)
    cold_path = root / "cold.json"
    cold = measure_process(
        root, sys.executable, "-c", COLD_SCRIPT, scripts[-1], cold_path, repeat_count=cold_count
    )

    with start_verify(root) as verify:
        first, *further = (verify.measure_verdict(verify.read_clocks()) for _ in scripts)
    print_both_times("first script in one verify", first, "cold", cold)
    print_both_times("each further script", compute_median(further), "cold", cold)
    (receipt_path,) = root.glob(f"receipts/CLAIM-{script_count - 1:03}/*.json")
    actual = json.loads(receipt_path.read_text())["measured"]["x"]["value"]
    if actual != (expected := json.loads(cold_path.read_text())["x"]):
        sys.exit(f"expected the cold process's x = {expected}, got {actual}")

    timings = []
    with start_verify(root, "CLAIM-000", "--watch", "--force") as verify:
        verify.measure_verdict(verify.read_clocks())
        for number in range(edit_count):
            time.sleep(IDLE_SECONDS)
            start = verify.read_clocks()
            scripts[0].write_text(template.format(token=script_count + number))
            timings.append(verify.measure_verdict(start))
    print_both_times("from a save to its verdict", compute_median(timings), "cold", cold)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scripts", type=int, default=10, help="at least 2, each in a directory")
    parser.add_argument("--edits", type=int, default=9)
    parser.add_argument("--cold-runs", type=int, default=3)
    parser.add_argument("--without-lab", action="store_true", help="use transformers directly")
    options = parser.parse_args()
    compile_bytecode()
    with tempfile.TemporaryDirectory() as directory:
        script = TRANSFORMERS_SCRIPT if options.without_lab else LAB_SCRIPT
        main(Path(directory), script, options.scripts, options.edits, options.cold_runs)
