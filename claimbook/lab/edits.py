"""Rank-1 edits of an MLP's W_out, and their exchange with subspace interventions.

The paper's W is [d_model, d_mlp], and an edit is W′ = W + abᵀ (arXiv 2311.17030, D.4 to D.7). The
algebra is done in float64 on the CPU.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor
from torch.linalg import vecdot
from torch.nn.functional import normalize

from claimbook.lab import every_token
from claimbook.lab.core.errors import LabError
from claimbook.lab.core.prompts import Prompts
from claimbook.lab.covariance import Covariance
from claimbook.lab.models.model import Model

# The least α², with b of unit length. For many edits the best α² is not positive, and v grows
# without bound as α² falls to zero.
SMALLEST_SCALE = 1e-6


class Edits(NamedTuple):
    """Separate edits of one layer. Edit i adds (b[i]·x) a[i] to the MLP's output at every token."""

    layer: int
    a: Tensor  # [edit, d_model]
    b: Tensor  # [edit, d_mlp]

    def added(self, hidden: Tensor) -> Tensor:
        """What each edit adds to the output, for its own row of `hidden`."""
        return self.a * (self.b * hidden.to(self.b)).sum(dim=1, keepdim=True)

    def variance(self, covariance: Covariance) -> Tensor:
        """The total variance that each edit adds to the output: ‖a‖² bᵀΣb."""
        return self.a.square().sum(dim=1) * covariance.moment(self.b)


class Imitation(NamedTuple):
    """For each edit, the v of x ↦ x − (v·x)v, and whether its scale was raised to the floor."""

    vectors: Tensor
    floored: Tensor


@contextmanager
def applied(model: Model, edits: Edits, index: int = 0) -> Iterator[None]:
    """Write one edit into the weights, and restore them exactly when the block ends."""
    weight = model.block(edits.layer).mlp.W_out
    original = weight.clone()
    try:
        weight += torch.outer(edits.b[index], edits.a[index]).to(weight)
        yield
    finally:
        weight.copy_(original)


def logits(model: Model, prompts: Prompts, edits: Edits) -> Tensor:
    """Next-token logits of each prompt under its own edit. The weights are not touched."""
    if len(prompts) != len(edits.a):
        raise LabError(f"There are {len(prompts)} prompts for {len(edits.a)} edits.")
    a, b = (vectors.float().to(model.device) for vectors in (edits.a, edits.b))

    def compute_addend(layer: int, hidden: Tensor, rows: Tensor) -> Tensor:
        return Edits(layer, a[rows], b[rows]).added(hidden)

    return every_token.logits(model, prompts, [edits.layer], compute_addend)


def rewrite_scores(clean: Tensor, edited: Tensor, targets: Tensor) -> Tensor:
    """From logits, the share of the way to certainty that each target's probability has gone."""
    before, after = (
        each.double().softmax(dim=1).gather(1, targets[:, None])[:, 0] for each in (clean, edited)
    )
    return (after - before) / (1 - before)


def from_patch(
    model: Model, layer: int, base: Tensor, source: Tensor, directions: Tensor, sigma: Covariance
) -> Edits:
    """The edits of least variance that do at `base` what patches along `directions` do (D.2)."""
    base, source, units = base.double(), source.double(), normalize(directions.double())
    a = vecdot(source - base, units)[:, None] * (units @ model.mlp_reader(layer).double())
    b = sigma.solve(base)
    return Edits(layer, a, b / vecdot(b, base)[:, None])


def from_subspace(model: Model, layer: int, vectors: Tensor) -> Edits:
    """The edits that are exactly x ↦ x − (v·x)v, for rows v of any length."""
    vectors = vectors.double()
    return Edits(layer, -vectors @ model.mlp_reader(layer).double(), vectors)


def to_subspace(model: Model, edits: Edits, sigma: Covariance) -> Imitation:
    """The interventions that differ least from the edits, in variance, given Wv = αa (D.7).

    With G = WΣ⁻¹Wᵀ, v = (Σ⁻¹WᵀG⁻¹(Wb + α²a) − b) / α leaves the variance
    ‖a‖² (Wb + α²a)ᵀG⁻¹(Wb + α²a), a parabola in α².
    """
    W = model.mlp_reader(edits.layer).double().T
    a, b = edits.a * edits.b.norm(dim=1, keepdim=True), normalize(edits.b)
    solved = sigma.solve(W)
    G = Covariance(solved @ W.T)
    Wb, weighted = b @ W.T, G.solve(a)
    # An edit that adds nothing gives 0 / 0, and is best imitated by v = 0.
    best = (-vecdot(weighted, Wb) / vecdot(weighted, a)).nan_to_num()
    scale = best.clamp(min=SMALLEST_SCALE)[:, None]
    vectors = (G.solve(Wb + scale * a) @ solved - b) / scale.sqrt()
    return Imitation(vectors * a.any(dim=1, keepdim=True), best < SMALLEST_SCALE)
