"""Distributed alignment search: gradient descent for a subspace whose patch gives the targets."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import torch
from torch import Tensor
from torch.nn import functional

from claimbook.lab.backends.matmul import cache_packed_weights
from claimbook.lab.core.errors import LabError
from claimbook.lab.core.prompts import Pairs
from claimbook.lab.interventions.metrics import subtract_logits


class Patchable(Protocol):
    """The part of `Patcher` that the search uses. With a `device`, the search runs there."""

    pairs: Pairs

    @property
    def width(self) -> int: ...

    def logits(self, basis: Tensor, rows: Tensor, tokens: Tensor | None = None) -> Tensor: ...


class Fit(NamedTuple):
    """An orthonormal basis [dimensions, width], and the mean training loss of each epoch."""

    basis: Tensor
    losses: list[float]


def _compute_cross_entropy(patcher: Patchable, basis: Tensor, rows: Tensor) -> Tensor:
    logits = patcher.logits(basis, rows)
    targets = patcher.pairs.targets[rows].to(logits.device, non_blocking=True)
    return functional.cross_entropy(logits, targets)


def _compute_logit_difference(patcher: Patchable, basis: Tensor, rows: Tensor) -> Tensor:
    return subtract_logits(patcher.logits(basis, rows, patcher.pairs.answers[rows])).mean()


LOSSES = {"cross_entropy": _compute_cross_entropy, "logit_difference": _compute_logit_difference}


@cache_packed_weights()
def fit_das(
    patcher: Patchable,
    dimensions: int = 1,
    *,
    loss: str = "cross_entropy",
    epochs: int = 30,
    batch_size: int = 20,
    rates: tuple[float, float] = (0.01, 0.001),
    seed: int = 0,
    progress: Callable[[int, int], None] | None = None,
) -> Fit:
    """Train a subspace from a random start, and return its last state.

    Adam's rate falls linearly from the first of `rates` to the second. `progress` receives the
    number of finished epochs, and their total.
    """
    if loss not in LOSSES:
        raise LabError(f"There is no loss {loss!r}. Choose from {', '.join(LOSSES)}.")
    if not 1 <= dimensions <= patcher.width:
        raise LabError(f"The subspace can have 1 to {patcher.width} dimensions, not {dimensions}.")
    if epochs < 0:
        raise LabError(f"epochs must be at least 0, got {epochs}.")
    if batch_size < 1:
        raise LabError(f"batch_size must be at least 1, got {batch_size}.")
    generator = torch.Generator().manual_seed(seed)
    start = torch.randn(dimensions, patcher.width, generator=generator)
    vectors = (
        _orthonormalize_rows(start)
        .to(getattr(patcher, "device", "cpu"))
        .contiguous()
        .requires_grad_()
    )
    optimizer = torch.optim.Adam([vectors])
    count = len(patcher.pairs)
    schedule = iter(torch.linspace(*rates, epochs * len(range(0, count, batch_size))).tolist())
    losses = []
    for epoch in range(epochs):
        total = vectors.new_zeros(())
        for rows in torch.split(torch.randperm(count, generator=generator), batch_size):
            with torch.enable_grad():
                value = LOSSES[loss](patcher, _orthonormalize_rows(vectors), rows)
                (vectors.grad,) = torch.autograd.grad(value, vectors)
            optimizer.param_groups[0]["lr"] = next(schedule)
            optimizer.step()
            total += value.detach() * len(rows)
        losses.append(total.item() / count)
        if progress:
            progress(epoch + 1, epochs)
    return Fit(_orthonormalize_rows(vectors.detach()).cpu(), losses)


def _orthonormalize_rows(vectors: Tensor) -> Tensor:
    """By QR, which unlike the SVD has a gradient where singular values coincide."""
    basis: Tensor = torch.linalg.qr(vectors.T).Q.T
    return basis
