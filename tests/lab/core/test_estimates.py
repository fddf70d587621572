import math
from statistics import NormalDist

import pytest
import torch

from claimbook.lab import Estimate, LabError, Outcome, bootstrap, mean, separation
from claimbook.lab.core.estimates import estimate_absolute, estimate_maximum, estimate_minimum

# 400 evenly spread quantiles of the standard normal distribution.
NORMAL = torch.tensor([NormalDist().inv_cdf((rank + 0.5) / 400) for rank in range(400)])


def test_mean_interval_matches_normal_approximation():
    half_width = 1.96 * 2 / math.sqrt(400)
    expected = 5, 5 - half_width, 5 + half_width
    assert mean(5 + 2 * NORMAL) == pytest.approx(expected, abs=0.02)


def test_interval_is_deterministic_for_seed():
    assert mean(NORMAL, seed=1) == mean(NORMAL, seed=1) != mean(NORMAL, seed=2)


def test_rows_are_resampled_jointly():
    gap = bootstrap(lambda first, second: (first - second).mean(), NORMAL + 1, NORMAL)
    assert gap == pytest.approx((1, 1, 1))


def test_interval_contains_point_estimate():
    distinct = bootstrap(lambda sample: torch.tensor(len(sample.unique())), NORMAL)
    assert distinct.low < distinct.value == distinct.high == 400


def test_separation_is_gap_in_standard_deviations():
    estimate = separation(2 * torch.cat([NORMAL, NORMAL + 3]), torch.arange(800) < 400)
    assert estimate.low < 3 < estimate.high
    assert estimate.value == pytest.approx(3, abs=0.01)


def test_separation_handles_resamples_missing_a_class():
    estimate = separation(NORMAL[::20], torch.arange(20) < 2)
    assert estimate.low < estimate.value < estimate.high


def test_outcome_summaries_match_known_values():
    clean, hits = torch.tensor([1.0, 3.0]), torch.tensor([True, False])
    outcome = Outcome(clean, torch.tensor([-1.0, 3.0]), hits)
    assert outcome.fldd() == (50, 0, 200)
    assert outcome.fldd_per_example().value == 100
    assert outcome.accuracy().value == 50
    assert outcome.share_of(Outcome(clean, -clean, hits)) == (0.25, 0, 1)


@pytest.mark.parametrize(
    ("estimate", "expected"),
    [((2, 1, 3), (2, 1, 3)), ((-2, -3, -1), (2, 1, 3)), ((-1, -4, 2), (1, 0, 4))],
)
def test_size_of_returns_absolute_value_interval(estimate, expected):
    assert estimate_absolute(Estimate(*estimate)) == expected


def test_smallest_and_largest_propagate_intervals_and_nan():
    narrow, wide = Estimate(2, 1, 3), Estimate(4, 0, 9)
    assert estimate_minimum([narrow, wide]) == (2, 0, 3)
    assert estimate_maximum([narrow, wide]) == (4, 1, 9)
    assert math.isnan(estimate_maximum([narrow, Estimate(*[math.nan] * 3)]).value)


def test_invalid_samples_are_rejected():
    with pytest.raises(LabError, match="not empty"):
        mean(torch.zeros(0))
    with pytest.raises(LabError, match=r"\[2, 3\]"):
        bootstrap(torch.dot, torch.zeros(2), torch.zeros(3))
    with pytest.raises(LabError, match="two examples"):
        separation(torch.zeros(3), torch.tensor([0, 0, 1]))
