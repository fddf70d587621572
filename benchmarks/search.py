"""Measure the ranking of search, the cost of its indexes, and a resident search's time.

A query file is a JSON list of `[id, text]` pairs. Only a hit with exactly that id counts: a claim
row does not count for its note, nor a note for its paper.
"""

import argparse
import json
import os
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from timing import SETTLE_SECONDS, measure_process

from claimbook import Record

CUTOFF = 10
MODES = "keyword", "semantic", "hybrid"


def measure_cpu_seconds(function: Callable[[], object]) -> float:
    """Return the CPU time of `function`, including that of its child processes."""
    start_seconds = sum(os.times()[:4])
    function()
    return sum(os.times()[:4]) - start_seconds


def print_build_times(record: Record) -> None:
    """Build each index of a record that has no store. Embedding includes loading the model."""
    options = {"limit": 1, "on_warning": sys.exit}
    files = measure_cpu_seconds(lambda: record.sql("SELECT 1"))
    keyword = measure_cpu_seconds(lambda: record.search("word", mode="keyword", **options))
    embedding = measure_cpu_seconds(lambda: record.search("word", mode="hybrid", **options))
    prefix = measure_cpu_seconds(lambda: record.search("word*", mode="keyword", **options))
    print(
        f"CPU seconds: files {files:.1f}, keyword index {keyword:.1f}, "
        f"embedding {embedding:.1f}, prefix index {prefix:.1f}\n"
        f"Embedding adds {embedding / files:.0%} to indexing the files, "
        f"and {embedding / (files + keyword):.0%} to the files and the keyword index."
    )


def print_ranking(record: Record, query_path: Path, mode: str) -> None:
    reciprocal_ranks, seconds, cpu_seconds = [], [], []
    for expected_id, text in json.loads(query_path.read_bytes()):
        start_time, start_cpu_time = time.perf_counter(), time.process_time()
        hits = record.search(text, mode=mode, limit=CUTOFF, on_warning=sys.exit)
        seconds.append(time.perf_counter() - start_time)
        cpu_seconds.append(time.process_time() - start_cpu_time)
        current_id = record.show(expected_id).id  # resolves a former id
        ranks = [rank for rank, hit in enumerate(hits, 1) if hit.id == current_id]
        reciprocal_ranks.append(1 / ranks[0] if ranks else 0)
    print(
        f"{query_path.name:<16}{mode:<10}"
        f"top {CUTOFF}: {sum(map(bool, reciprocal_ranks))} of {len(reciprocal_ranks)}   "
        f"MRR@{CUTOFF} {statistics.mean(reciprocal_ranks):.3f}   "
        f"median {statistics.median(seconds) * 1000:.0f} ms, "
        f"CPU {statistics.median(cpu_seconds) * 1000:.0f} ms",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("record", type=Path, help="it is copied, and not modified")
    parser.add_argument("queries", type=Path, nargs="+", help="JSON lists of [id, text] pairs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        root = Path(directory, "record")
        shutil.copytree(arguments.record, root, ignore=shutil.ignore_patterns(".*"))
        time.sleep(SETTLE_SECONDS)
        record = Record(root, watch=True)
        print_build_times(record)
        for query_path in arguments.queries:
            for mode in MODES:
                print_ranking(record, query_path, mode)
        command = sys.executable, "-c", "import sqlmodel, typer"
        baseline = measure_process(root, *command, repeat_count=5)
    print(
        f"import sqlmodel, typer: {baseline.seconds * 1000:.0f} ms, "
        f"CPU {baseline.cpu_seconds * 1000:.0f} ms"
    )


if __name__ == "__main__":
    main()
