import pytest
import torch

from claimbook.lab import LabError
from claimbook.lab.studies.edit_regression import estimate_explained_variance

LAYER_MEANS = torch.tensor([0.0, 1.0, 3.0])


def sample_data(fact_count, slopes, seed=0):
    generator = torch.Generator().manual_seed(seed)
    effects, noise = torch.randn(2, fact_count, 3, generator=generator, dtype=torch.float64)
    return LAYER_MEANS + torch.tensor(slopes) * effects + 0.3 * noise, effects


def compute_adjusted_r2(scores, *columns):
    design, outcomes = torch.cat(columns, dim=1), scores.reshape(-1, 1)
    residuals = outcomes - design @ torch.linalg.lstsq(design, outcomes).solution
    unexplained = residuals.square().sum() / (outcomes - outcomes.mean()).square().sum()
    return float(100 * (1 - unexplained * (len(design) - 1) / (len(design) - design.shape[1])))


def test_r2_equals_least_squares_on_explicit_design_matrices():
    scores, effects = sample_data(12, [0.5, 0.0, -1.0])
    layers, tracing = torch.eye(3).double().repeat(12, 1), effects.reshape(-1, 1)
    layer_r2 = compute_adjusted_r2(scores, layers)
    tracing_r2 = compute_adjusted_r2(scores, torch.ones_like(tracing), tracing)
    added_r2 = compute_adjusted_r2(scores, layers, layers * tracing) - layer_r2
    actual = [each.value for each in estimate_explained_variance(scores, effects)]
    assert actual == pytest.approx([layer_r2, tracing_r2, added_r2])


def test_opposite_slopes_add_variance_and_an_unrelated_predictor_does_not():
    related = estimate_explained_variance(*sample_data(200, [1.0, 0.0, -1.0]))
    unrelated = estimate_explained_variance(*sample_data(200, [0.0, 0.0, 0.0]))
    assert related.added.low > 20
    assert max(related.tracing.high, unrelated.added.high) < 3


def test_constant_predictor_adds_nothing():
    scores, effects = sample_data(50, [0.0, 0.0, 0.0])
    assert -1 < estimate_explained_variance(scores, torch.zeros_like(effects)).added.value < 0


@pytest.mark.parametrize("shapes", [((2, 3), (2, 3)), ((5, 3), (5, 2)), ((5,), (5,))])
def test_invalid_shapes_are_rejected(shapes):
    with pytest.raises(LabError, match="at least 3 facts, got"):
        estimate_explained_variance(*map(torch.zeros, shapes))
