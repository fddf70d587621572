"""DAS on the hierarchical equality task (Geiger et al., arXiv 2303.02536, §4).

An input is four vectors w, x, y, z, and its class is whether (w = x) equals (y = z). The causal
model has one variable for each of the two inner equalities.
"""

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import linear

from claimbook.lab.core.estimates import Estimate, mean
from claimbook.lab.core.subspaces import project
from claimbook.lab.studies.binary_pairs import build_binary_pairs

OBJECT_WIDTH = 4
_PAIRS_PER_BATCH = 1000

# The weight [output, input] and the bias of each layer, with a ReLU between consecutive layers.
type Layers = Sequence[tuple[Tensor, Tensor]]


def sample_inputs(count: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """Return inputs [count, 16], and whether w = x and whether y = z [count, 2].

    Entries are uniform in [−0.5, 0.5], and each equality holds with probability 0.5.
    """
    first, second = torch.rand(2, count, 2, OBJECT_WIDTH, generator=generator) - 0.5
    is_equal = torch.rand(count, 2, generator=generator) < 0.5
    return torch.cat([first, first.where(is_equal[..., None], second)], dim=2).flatten(1), is_equal


def build_random_network(width: int, generator: torch.Generator) -> Layers:
    """Return three hidden layers of `width` and two logits, initialized like `torch.nn.Linear`."""

    def sample_uniform(*shape: int, fan_in: int) -> Tensor:
        return torch.empty(shape).uniform_(-(fan_in**-0.5), fan_in**-0.5, generator=generator)

    return [
        (sample_uniform(fan_out, fan_in, fan_in=fan_in), sample_uniform(fan_out, fan_in=fan_in))
        for fan_in, fan_out in itertools.pairwise([4 * OBJECT_WIDTH, width, width, width, 2])
    ]


class EqualityPatcher:
    """Interchange interventions in the first hidden layer, on `pair_count` new pairs.

    The patched subspace is aligned with w = x, and its orthogonal complement with y = z. An
    intervention on either variable, or on both, then takes the subspace from one input and the
    complement from another. So one patch covers all three: its target is whether the source's
    w = x equals the base's y = z.
    """

    def __init__(self, layers: Layers, pair_count: int, generator: torch.Generator) -> None:
        self.layers = layers
        self.base_inputs, base_equal = sample_inputs(pair_count, generator)
        self.source_inputs, source_equal = sample_inputs(pair_count, generator)
        self.pairs = build_binary_pairs(source_equal[:, 0] == base_equal[:, 1])
        self._base_classes = base_equal[:, 0] == base_equal[:, 1]

    @property
    def width(self) -> int:
        """The number of neurons in the first hidden layer."""
        return len(self.layers[0][0])

    def logits(self, basis: Tensor, rows: Tensor, tokens: Tensor | None = None) -> Tensor:
        """Return the logits of the pairs `rows`, patched along an orthonormal basis [k, width]."""
        first_layer, *later_layers = self.layers
        base = linear(self.base_inputs[rows], *first_layer).relu()
        source = linear(self.source_inputs[rows], *first_layer).relu()
        values = linear(base + project(source - base, basis), *later_layers[0])
        for layer in later_layers[1:]:
            values = linear(values.relu(), *layer)
        return values if tokens is None else values.gather(1, tokens)

    def measure_interchange_accuracy(self, basis: Tensor, limit: int | None = None) -> Estimate:
        """Return the fraction of pairs, or of the first `limit`, whose patch gives the target."""
        return self._measure_accuracy(basis, self.pairs.targets[:limit])

    def measure_task_accuracy(self) -> Estimate:
        """Return the fraction of base inputs that the unpatched network classifies correctly."""
        return self._measure_accuracy(torch.zeros(0, self.width), self._base_classes)

    def _measure_accuracy(self, basis: Tensor, classes: Tensor) -> Estimate:
        batches = torch.split(torch.arange(len(classes)), _PAIRS_PER_BATCH)
        predictions = torch.cat([self.logits(basis, rows).argmax(dim=1) for rows in batches])
        return mean(predictions == classes)
