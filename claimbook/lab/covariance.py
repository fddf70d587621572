"""The uncentred covariance Σ = E[xxᵀ] of MLPs' hidden activations over a corpus."""

from collections.abc import Callable, Collection, Sequence

import torch
from torch import Tensor

from claimbook.lab import every_token
from claimbook.lab.backends.matmul import apply_linear
from claimbook.lab.core.errors import LabError
from claimbook.lab.core.prompts import Prompts
from claimbook.lab.models.model import Model

_BAND = 1024
# An activation that is this many times longer than the median is summed in float64.
_OUTLIER = 3


class Covariance:
    """Σ as its Cholesky factor, in float64 on the CPU. Only `matrix`'s lower triangle is read.

    `samples` are the activations that Σ was estimated from, in batches, if they were kept.
    """

    def __init__(self, matrix: Tensor, samples: Sequence[Tensor] = ()) -> None:
        self._factor, failed = torch.linalg.cholesky_ex(matrix.cpu().double())
        if failed:
            raise LabError(
                "The covariance is singular: estimate it from more, or more varied, text."
            )
        self.samples = samples

    def solve(self, vectors: Tensor) -> Tensor:
        """Σ⁻¹v for each row v. Exact: a pseudo-inverse drops the directions that edits rely on."""
        return torch.cholesky_solve(vectors.double().T, self._factor).T

    def moment(self, vectors: Tensor) -> Tensor:
        """vᵀΣv for each row v."""
        moments: Tensor = (vectors.double() @ self._factor).square().sum(dim=1)
        return moments


def estimate(
    model: Model,
    texts: Prompts,
    layers: Sequence[int],
    *,
    keep: Collection[int] = (),
    progress: Callable[[int, int], None] | None = None,
) -> dict[int, Covariance]:
    """Each layer's Σ over every token of the texts, from one pass.

    The layers in `keep` also keep their activations, at 4 bytes for each token and neuron.
    """
    if not layers:
        raise LabError("Give one or more layers.")
    count, width = int(texts.lengths.sum()), len(model.mlp_reader(layers[0]))
    if count < width:
        raise LabError(f"{count} tokens are too few for the covariance of {width} neurons.")
    sums = {layer: torch.zeros(width, width, dtype=torch.float64) for layer in layers}
    samples: dict[int, list[Tensor]] = {layer: [] for layer in layers}

    def accumulate_batch(layer: int, hidden: Tensor, rows: Tensor) -> None:
        _add_outer_products(sums[layer], hidden)
        if layer in keep:
            samples[layer].append(hidden.cpu())
        if progress and layer == max(layers):
            progress(int(rows[-1]) + 1, len(texts))

    every_token.read(model, texts, layers, accumulate_batch)
    return {layer: Covariance(sums.pop(layer).div_(count), samples[layer]) for layer in samples}


def _add_outer_products(total: Tensor, hidden: Tensor) -> None:
    """Add to the lower triangle of `total`, band by band so as to skip most of the upper one."""
    # A text's first token can be so large that its float32 rounding exceeds Σ's small eigenvalues.
    sizes = hidden.norm(dim=1)
    is_large = sizes > _OUTLIER * sizes.median()
    large, usual = hidden[is_large].T.cpu().double(), hidden[~is_large].T.contiguous()
    for start in range(0, len(total), _BAND):
        stop = start + _BAND
        band = total[start:stop, :stop]
        band += apply_linear(usual[start:stop], usual[:stop].T).cpu()
        band.addmm_(large[start:stop], large[:stop].T)
