"""Time the lab and a peer in one process, and check that their results are equal."""

import argparse
import statistics
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from itertools import pairwise
from typing import NamedTuple
from unittest.mock import patch

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

from claimbook.lab.backends import backend

MODEL_NAME = "openai-community/gpt2"


class FitTiming(NamedTuple):
    """Seconds. `setup` is the time until the end of the first epoch, minus its steps' share."""

    setup: float
    step: float  # the median after the first epoch
    total: float  # until the last step


def create_parser(description: str | None, jobs: Collection[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("jobs", nargs="*", choices=jobs, help="by default, all")
    return parser


def check_installed(peer: str) -> bool:
    """Return whether the package `peer` can be imported, and print a line if it cannot."""
    if not (is_installed := find_spec(peer) is not None):
        print(f"{peer} is not importable: skipped")
    return is_installed


@contextmanager
def disable_resumption() -> Iterator[None]:
    """Make the lab fall back to TransformerLens hooks."""
    with patch.object(backend, "find_architecture", return_value=None):
        yield


def measure_call[T](function: Callable[[], T]) -> tuple[float, T]:
    start_time = time.perf_counter()
    result = function()
    return time.perf_counter() - start_time, result


def measure_fit[T](fit: Callable[[], T], epoch_count: int) -> tuple[FitTiming, T]:
    """Time `fit`, which must run at least 2 epochs, by the steps of its torch optimizer."""
    times = [time.perf_counter()]
    with register_optimizer_step_post_hook(lambda *_: times.append(time.perf_counter())):
        result = fit()
    steps_per_epoch = (len(times) - 1) // epoch_count
    step = statistics.median(stop - start for start, stop in pairwise(times[steps_per_epoch:]))
    setup = times[steps_per_epoch] - times[0] - steps_per_epoch * step
    return FitTiming(setup, step, times[-1] - times[0]), result


def print_times(label: str, seconds: float, peer: str, peer_seconds: float) -> None:
    times = f"{seconds:8.3f} s   {peer}: {peer_seconds:.3f} s   {peer_seconds / seconds:.2f}x"
    print(f"{label:<52}{times}   ({torch.get_num_threads()} threads)", flush=True)


def print_fit_times(label: str, timing: FitTiming, peer: str, peer_timing: FitTiming) -> None:
    for part, seconds, peer_seconds in zip(FitTiming._fields, timing, peer_timing, strict=True):
        print_times(f"{label}: {part}", seconds, peer, peer_seconds)


def assert_equal_results(
    label: str, result: object, peer_result: object, tolerance: float = 1e-3
) -> None:
    """Print the largest difference between two tensors or numbers, and check it."""
    actual, expected = (torch.as_tensor(each).double() for each in (result, peer_result))
    print(f"  {label}: differs by at most {(actual - expected).abs().max():.1e}", flush=True)
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=tolerance)
