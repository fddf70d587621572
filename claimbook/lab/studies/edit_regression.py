"""Regression of edit success on the layer and the tracing effect (arXiv 2301.04213, §4.3)."""

from typing import NamedTuple

import torch
from torch import Tensor

from claimbook.lab.core.errors import LabError
from claimbook.lab.core.estimates import Estimate, bootstrap_each


class ExplainedVariance(NamedTuple):
    """Adjusted R² in percent, by set of predictors.

    `layer` has one mean for each layer, `tracing` one line for all layers, and `added` is the gain
    over `layer` of one line for each layer.
    """

    layer: Estimate
    tracing: Estimate
    added: Estimate


def estimate_explained_variance(scores: Tensor, effects: Tensor) -> ExplainedVariance:
    """Regress `scores` on the layer and on `effects`, both [fact, layer], by least squares.

    Intervals resample facts, each with all of its layers.

    Raises:
        LabError: If the shapes differ, or there are fewer than 3 facts.
    """
    if scores.shape != effects.shape or scores.ndim != 2 or len(scores) < 3:
        raise LabError(
            "scores and effects must have one shape [fact, layer] with at least 3 facts, got "
            f"{list(scores.shape)} and {list(effects.shape)}"
        )
    return ExplainedVariance(*bootstrap_each(_compute_r2_values, scores, effects))


def _compute_r2_values(scores: Tensor, effects: Tensor) -> Tensor:
    layer_count = scores.shape[1]

    def compute_r2(residuals: Tensor, coefficient_count: int) -> Tensor:
        residual_variance = residuals.square().sum() / (scores.numel() - coefficient_count)
        return 100 * (1 - residual_variance / scores.var())

    layer = compute_r2(scores - scores.mean(dim=0), layer_count)
    tracing = compute_r2(_compute_residuals(scores.flatten(), effects.flatten()), 2)
    both = compute_r2(_compute_residuals(scores, effects), 2 * layer_count)
    return torch.stack([layer, tracing, both - layer])


def _compute_residuals(outcomes: Tensor, predictors: Tensor) -> Tensor:
    """Return the residuals of a least-squares line for each column."""
    outcomes, predictors = outcomes - outcomes.mean(dim=0), predictors - predictors.mean(dim=0)
    # A constant predictor gives 0 / 0, and explains nothing.
    slopes = ((outcomes * predictors).sum(dim=0) / predictors.square().sum(dim=0)).nan_to_num()
    return outcomes - slopes * predictors
