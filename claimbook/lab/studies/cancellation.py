"""The neuron test: do an MLP's neurons carry a feature to the output with opposite signs?

Subspace patches cannot decide this, because a rotation of the hidden layer turns a disconnected and
a dormant direction into two that cancel. The test patches whole neurons, and compares the result
with that of MLPs in which the same output directions are assigned to neurons at random.

Each intervention here is linear in the difference of a pair's hidden activations. So each is given
by a decoder [neuron, output], which maps that difference to the change in the MLP's output. The
decoder W_out patches the whole MLP.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor
from torch.nn.functional import normalize

from claimbook.lab.core.errors import LabError
from claimbook.lab.core.estimates import Estimate, bootstrap_each
from claimbook.lab.core.prompts import Pairs
from claimbook.lab.core.sites import Site
from claimbook.lab.core.subspaces import decompose
from claimbook.lab.interventions.das import Patchable
from claimbook.lab.interventions.metrics import subtract_logits
from claimbook.lab.interventions.patcher import Patcher
from claimbook.lab.models.model import Model

_PAIRS_PER_BATCH = 200


class HiddenPatcher(Patchable, Protocol):
    """A patcher of a hidden layer. The basis `None` patches the whole layer."""

    def logits(
        self, basis: Tensor | None, rows: Tensor, tokens: Tensor | None = None
    ) -> Tensor: ...


# Maps a decoder [neuron, output] to a patcher on fixed pairs.
type PatcherFactory = Callable[[Tensor], HiddenPatcher]


def build_patcher_factory(model: Model, pairs: Pairs, layer: int) -> PatcherFactory:
    """Run the clean pass on `pairs`, and return the factory for the MLP of `layer`."""
    hidden_site = Site("mlp_post", layer)
    patcher = Patcher(model, pairs, Site("mlp_out", layer), record=[hidden_site])
    return lambda decoder: patcher.through(torch.clone, decoder, reading=hidden_site)


def compute_decoder_gradient(factory: PatcherFactory, W_out: Tensor) -> Tensor:
    """Return the gradient of the mean logit difference with respect to a zero decoder.

    Row i, dotted with an output vector, is the first-order effect of patching neuron i if it
    writes that vector. `W_out` gives the shape, dtype and device.
    """
    decoder = torch.zeros_like(W_out, requires_grad=True)
    with torch.enable_grad():
        (gradient,) = torch.autograd.grad(_run_patch(factory(decoder)).mean(), decoder)
    return gradient


def shuffle_outputs(W_out: Tensor, generator: torch.Generator) -> Tensor:
    """Return `W_out` with its rows' directions permuted at random. Each row keeps its norm."""
    return _permute_outputs(W_out, torch.randperm(len(W_out), generator=generator))


def plant_cancellation(W_out: Tensor, gradient: Tensor) -> Tensor:
    """Return `W_out` with its rows' directions permuted so that its neurons cancel strongly.

    The neurons that vary most with the feature get the directions to which the output is most
    sensitive, whatever their sign. `gradient` is the result of `compute_decoder_gradient`.
    """
    readout = torch.linalg.svd(gradient, full_matrices=False).Vh[0]
    neuron_ranks = ((gradient @ readout).abs() * W_out.norm(dim=1)).argsort().argsort()
    return _permute_outputs(W_out, (normalize(W_out) @ readout).abs().argsort()[neuron_ranks])


def build_subspace_decoders(W_out: Tensor, direction: Tensor) -> dict[str, Tensor]:
    """Return the decoders of the patches that are defined without neurons.

    `das` patches `direction`, `rowspace` its part that `W_out` reads, `complement` its orthogonal
    complement, and `full` the whole layer. `fixed_output` gives `direction` its source value, and
    moves the complement by the shortest vector that restores the MLP's output. That decoder is zero
    up to rounding, whatever the MLP computes.

    Raises:
        LabError: If `direction` has no part in the nullspace of `W_out`.
    """
    direction = normalize(direction.to(W_out), dim=0)
    rowspace, nullspace = (part.to(W_out) for part in decompose(direction, W_out))
    if not nullspace.any():
        raise LabError("direction has a nullspace norm of 0, so it cannot move at a fixed output")
    rowspace, das = normalize(rowspace, dim=0), torch.outer(direction, direction @ W_out)
    return {
        "das": das,
        "rowspace": torch.outer(rowspace, rowspace @ W_out),
        "complement": W_out - das,
        "full": W_out,
        "fixed_output": torch.outer(direction, nullspace @ W_out) / nullspace.square().sum(),
    }


@dataclass(frozen=True)
class CancellationResult:
    """The result of `measure_cancellation`. Intervals cover the sampling of test pairs.

    Attributes:
        fldd: The FLDD in percent of each patch of `build_subspace_decoders`, and of the two groups
            of neurons, `promoting` and `opposing`.
        shares: Fractions of the direction's FLDD. `rowspace` is that of its rowspace part.
            `cancelled` is the smaller of the promoting group's FLDD and the opposing group's
            negated FLDD. `chance` is the mean of that over the shuffled MLPs. `excess` is
            `cancelled` minus `chance`.
        shuffled_shares: The cancelled share of each shuffled MLP.
    """

    fldd: dict[str, Estimate]
    shares: dict[str, Estimate]
    shuffled_shares: list[float]


def measure_cancellation(
    factory: PatcherFactory,
    W_out: Tensor,
    direction: Tensor,
    gradient: Tensor,
    *,
    shuffle_count: int,
    seed: int = 0,
) -> CancellationResult:
    """Run the subspace patches and the neuron test on the pairs of `factory`.

    Args:
        factory: The patchers for the test pairs.
        W_out: The MLP's output weights [neuron, output].
        direction: The hidden direction whose effect is the unit of the shares.
        gradient: The result of `compute_decoder_gradient` on other pairs. It assigns a neuron to
            the promoting group if its patch favours the target, and else to the opposing group.
        shuffle_count: The number of shuffled MLPs. The groups are selected again in each.
        seed: Determines the shuffles.

    Raises:
        LabError: If `shuffle_count` is less than 1.
    """
    if shuffle_count < 1:
        raise LabError(f"shuffle_count must be at least 1, got {shuffle_count}")
    clean = _run_patch(factory(torch.zeros_like(W_out)))

    def patch_groups(weights: Tensor) -> Tensor:
        is_promoting = (gradient * weights).sum(dim=1, keepdim=True) < 0
        masks = is_promoting, ~is_promoting
        return torch.stack([clean - _run_patch(factory(weights * mask)) for mask in masks], dim=1)

    decoders = build_subspace_decoders(W_out, direction)
    decreases = {name: clean - _run_patch(factory(decoder)) for name, decoder in decoders.items()}
    generator = torch.Generator().manual_seed(seed)
    shuffled = [patch_groups(shuffle_outputs(W_out, generator)) for _ in range(shuffle_count)]
    groups = torch.stack([patch_groups(W_out), *shuffled], dim=1)  # [pair, MLP, group]
    decreases["promoting"], decreases["opposing"] = groups[:, 0].T

    fldd = bootstrap_each(
        lambda clean, decreases: 100 * decreases.mean(dim=0) / clean.mean(),
        clean,
        torch.stack(list(decreases.values()), dim=1),
    )
    shares = bootstrap_each(_compute_shares, decreases["das"], decreases["rowspace"], groups)
    return CancellationResult(
        dict(zip(decreases, fldd, strict=True)),
        dict(zip(("rowspace", "cancelled", "chance", "excess"), shares, strict=True)),
        (_compute_cancelled(groups)[1:] / decreases["das"].mean()).tolist(),
    )


def _compute_cancelled(groups: Tensor) -> Tensor:
    promoting, opposing = groups.mean(dim=0).T
    return torch.minimum(promoting, -opposing)


def _compute_shares(das: Tensor, rowspace: Tensor, groups: Tensor) -> Tensor:
    cancelled = _compute_cancelled(groups)
    actual, chance = cancelled[0], cancelled[1:].mean()
    return torch.stack([rowspace.mean(), actual, chance, actual - chance]) / das.mean()


def _permute_outputs(W_out: Tensor, permutation: Tensor) -> Tensor:
    norms: Tensor = W_out.norm(dim=1, keepdim=True)
    return norms * normalize(W_out)[permutation]


def _run_patch(patcher: HiddenPatcher) -> Tensor:
    """Return each pair's logit(rival) − logit(target) with the whole hidden layer patched."""
    answers = patcher.pairs.answers
    batches = torch.split(torch.arange(len(answers)), _PAIRS_PER_BATCH)
    return torch.cat(
        [subtract_logits(patcher.logits(None, rows, answers[rows])) for rows in batches]
    )
