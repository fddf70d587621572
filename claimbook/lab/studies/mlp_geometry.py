"""The two properties that the illusion needs in an MLP (arXiv 2311.17030, E.3 and E.5).

W_out must have full rank, and the non-linearity must roughly keep inner products of differences,
even after projection on W_out's nullspace.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from claimbook.lab.backends.hook_pass import Hook, run_with_hooks
from claimbook.lab.backends.matmul import apply_linear
from claimbook.lab.core.errors import LabError
from claimbook.lab.core.estimates import Estimate, bootstrap_each
from claimbook.lab.core.prompts import Prompts
from claimbook.lab.core.sites import Site
from claimbook.lab.core.subspaces import NEGLIGIBLE
from claimbook.lab.models.model import Model

QUADRUPLES_PER_TEXT = 250


class Spectrum(NamedTuple):
    """A reader's singular values, ascending, and orthonormal columns that span what it reads."""

    singular_values: Tensor
    rowspace: Tensor

    @property
    def rank(self) -> int:
        return self.rowspace.shape[1]


class Fidelity(NamedTuple):
    """r² in each layer, and its mean over all layers but the first."""

    layers: list[Estimate]
    mean: Estimate


def compute_spectrum(reader: Tensor) -> Spectrum:
    """Return the spectrum of a tall `reader`, from its Gram matrix, which is faster than an SVD."""
    reader = reader.cpu().double()
    squares, vectors = torch.linalg.eigh(reader.T @ reader)
    sizes = squares.clamp(min=0).sqrt()
    is_significant = sizes > NEGLIGIBLE * sizes[-1]
    return Spectrum(sizes, (reader @ (vectors[:, is_significant] / sizes[is_significant])).float())


def count_text_tokens(length: int, padding: Sequence[float]) -> int:
    """Return how many text tokens fit in `length` positions, with BOS and the largest `padding`."""
    if not all(0 <= share < 1 for share in padding):
        raise LabError(f"padding must hold fractions in [0, 1), got {list(padding)}")
    count = int((length - 1) * (1 - max(padding, default=0)))
    if count < 4:
        raise LabError(f"length must leave at least 4 text tokens, got {length}")
    return count


def estimate_fidelity(
    model: Model,
    texts: Tensor,
    spectra: Sequence[Spectrum],
    padding: Sequence[float] = (),
    *,
    seed: int = 0,
    progress: Callable[[int, int], None] | None = None,
) -> dict[float, Fidelity]:
    """Regress (zᵢ − zⱼ)·(zₖ − zₗ) on (xᵢ − xⱼ)·(xₖ − xₗ), for four distinct positions of one text.

    x is an MLP's pre-activation, and z its activation's nullspace part. `texts` are tokens
    [text, position], and `spectra` those of each layer's W_out. Under the key 0 the positions are
    real tokens. Under each share in `padding`, that share of them are end-of-text tokens that
    follow the text unmasked. BOS is never drawn. Intervals come from resampling whole texts.
    """
    count, length = texts.shape
    pools = {share: round(length / (1 - share)) for share in (0, *padding)}
    total, tokenizer = 1 + max(pools.values()), model.bridge.tokenizer
    if total > model.bridge.cfg.n_ctx:
        raise LabError(f"The texts need {total} positions; the model has {model.bridge.cfg.n_ctx}.")
    tokens = torch.full((count, total), tokenizer.eos_token_id)
    tokens[:, 0], tokens[:, 1 : 1 + length] = tokenizer.bos_token_id, texts
    generator = torch.Generator().manual_seed(seed)
    moments = []
    for done, row in enumerate(tokens, start=1):
        weights = (torch.ones(QUADRUPLES_PER_TEXT, pool) for pool in pools.values())
        quadruples = torch.stack([1 + each.multinomial(4, generator=generator) for each in weights])
        moments.append(_compute_moments(*_compute_inner_products(model, row, quadruples, spectra)))
        if progress:
            progress(done, count)
    by_share = torch.stack(moments).unbind(dim=2)
    estimates = (bootstrap_each(_compute_r_squared, sample, seed=seed) for sample in by_share)
    return {share: Fidelity(e[:-1], e[-1]) for share, e in zip(pools, estimates, strict=True)}


def _compute_inner_products(
    model: Model, tokens: Tensor, quadruples: Tensor, spectra: Sequence[Spectrum]
) -> tuple[Tensor, Tensor]:
    """Before and after the non-linearity, each [layer, pool, quadruple]."""
    before: list[Tensor] = []
    after: list[Tensor] = []

    def compute_products(vectors: Tensor) -> Tensor:
        first, second, third, fourth = (vectors[column] for column in quadruples.unbind(dim=-1))
        return ((first - second) * (third - fourth)).sum(dim=-1).cpu().double()

    def read_before(activation: Tensor, hook: Any) -> None:
        before.append(compute_products(activation[0]))

    def read_after(rowspace: Tensor, activation: Tensor, hook: Any) -> None:
        hidden = activation[0]
        after.append(
            compute_products(hidden) - compute_products(apply_linear(hidden, rowspace.to(hidden)))
        )

    hooks: list[Hook] = []
    for layer, each in enumerate(spectra):
        hooks.append((Site("mlp_pre", layer).hook_name, read_before))
        hooks.append((Site("mlp_post", layer).hook_name, partial(read_after, each.rowspace)))
    length = torch.tensor([len(tokens)])
    with torch.no_grad():
        run_with_hooks(model, Prompts(tokens[None], length, length - 1), hooks, len(spectra) - 1)
    return torch.stack(before), torch.stack(after)


def _compute_moments(x: Tensor, y: Tensor) -> Tensor:
    return torch.stack([x, y, x * x, y * y, x * y], dim=-1).mean(dim=-2)


def _compute_r_squared(moments: Tensor) -> Tensor:
    """Each layer's r² and then their mean, from moments [text, layer, 5]."""
    x, y, xx, yy, xy = moments.mean(dim=0).unbind(dim=-1)
    layers = (xy - x * y).square() / ((xx - x * x) * (yy - y * y))
    return torch.cat([layers, layers[1:].mean(dim=0, keepdim=True)])
