"""Statistics of a sample, with bootstrap intervals."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import torch
from torch import Tensor

from claimbook.lab.core.errors import LabError

RESAMPLES = 1000
CONFIDENCE = 0.95


class Estimate(NamedTuple):
    """A value with its 95% interval."""

    value: float
    low: float
    high: float


def bootstrap(statistic: Callable[..., Tensor], *samples: Tensor, seed: int = 0) -> Estimate:
    """`statistic(*samples)` with a percentile interval. The samples' rows are drawn together."""
    (estimate,) = bootstrap_each(statistic, *samples, seed=seed)
    return estimate


def bootstrap_each(
    statistic: Callable[..., Tensor], *samples: Tensor, seed: int = 0
) -> list[Estimate]:
    """As `bootstrap`, for a statistic that returns several numbers."""
    sizes = {len(sample) for sample in samples}
    if len(sizes) != 1 or 0 in sizes:
        raise LabError(f"Samples must be of one size and not empty, but have {sorted(sizes)}.")
    (size,) = sizes
    columns = [sample.detach().cpu().double() for sample in samples]
    draws = torch.randint(size, (RESAMPLES, size), generator=torch.Generator().manual_seed(seed))
    resampled = torch.stack(
        [statistic(*(column[rows] for column in columns)).flatten() for rows in draws]
    ).double()
    tail = (1 - CONFIDENCE) / 2
    values = statistic(*columns).flatten().double()
    # A resample that lacks a class has no d′, and a maximum can lie outside its own percentiles.
    lows = resampled.nanquantile(tail, dim=0).minimum(values)
    highs = resampled.nanquantile(1 - tail, dim=0).maximum(values)
    return [Estimate(*row) for row in torch.stack([values, lows, highs], dim=1).tolist()]


def mean(sample: Tensor, *, seed: int = 0) -> Estimate:
    """The sample's mean."""
    return bootstrap(torch.mean, sample, seed=seed)


def separation(values: Tensor, labels: Tensor, *, seed: int = 0) -> Estimate:
    """How far apart two classes lie: the gap between their means, in standard deviations (d′)."""
    if min(int(labels.bool().sum()), int((~labels.bool()).sum())) < 2:
        raise LabError("Each of the two classes needs at least two examples.")

    def compute_d_prime(values: Tensor, labels: Tensor) -> Tensor:
        first, second = values[labels != 0], values[labels == 0]
        if min(len(first), len(second)) < 2:
            return values.new_tensor(torch.nan)
        gap = (first.mean() - second.mean()).abs()
        return torch.where(gap == 0, gap, gap / ((first.var() + second.var()) / 2).sqrt())

    return bootstrap(compute_d_prime, values, labels, seed=seed)


def estimate_absolute(estimate: Estimate) -> Estimate:
    """The absolute value, with the interval that it takes over the estimate's."""
    value, low, high = estimate
    return Estimate(abs(value), max(low, -high, 0.0), max(-low, high))


def estimate_minimum(estimates: Iterable[Estimate]) -> Estimate:
    """The minimum, with the interval that it takes over the estimates'. A NaN spreads."""
    return Estimate(*torch.tensor(list(estimates), dtype=torch.float64).amin(dim=0).tolist())


def estimate_maximum(estimates: Iterable[Estimate]) -> Estimate:
    """As `estimate_minimum`, for the maximum."""
    return Estimate(*torch.tensor(list(estimates), dtype=torch.float64).amax(dim=0).tolist())
