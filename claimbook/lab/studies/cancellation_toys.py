"""Toy MLPs that range from a manufactured pathway to two groups of neurons that cancel."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.functional import gelu, normalize

from claimbook.lab.core.errors import LabError
from claimbook.lab.core.prompts import Pairs
from claimbook.lab.core.subspaces import project
from claimbook.lab.studies.binary_pairs import build_binary_pairs
from claimbook.lab.studies.cancellation import PatcherFactory

STREAM_WIDTH = 32
NEURON_COUNT = 256
ROLE_COUNT = 64  # neurons that read the feature, and also neurons that write it
CHANCE_OVERLAP = ROLE_COUNT / NEURON_COUNT
# With this scale, the best patch along one direction has an FLDD of about 100%.
_OUTPUT_SCALE = 4 / ROLE_COUNT


@dataclass
class _ToyPatcher:
    pairs: Pairs
    outputs: Tensor  # the clean feature coordinate after the MLP [pair]
    differences: Tensor
    decoder: Tensor

    @property
    def width(self) -> int:
        return NEURON_COUNT

    def logits(self, basis: Tensor | None, rows: Tensor, tokens: Tensor | None = None) -> Tensor:
        shift = self.differences[rows]
        if basis is not None:
            shift = project(shift, basis)
        output = self.outputs[rows] + shift @ self.decoder[:, 0]
        logits = torch.stack([-output, output], dim=1)
        return logits if tokens is None else logits.gather(1, tokens)


@dataclass(frozen=True)
class ToyMLP:
    """A GELU MLP on a residual stream whose coordinate 0 is a feature, ±1, and is the output.

    The other coordinates are Gaussian noise. The hidden activations are multiplied by the
    orthogonal matrix `basis` after the GELU.
    """

    W_in: Tensor
    W_out: Tensor
    basis: Tensor

    def rotate_hidden_layer(self, generator: torch.Generator) -> ToyMLP:
        """Return the same function in a random orthonormal basis of the hidden layer."""
        rotation = torch.linalg.qr(torch.randn(self.basis.shape, generator=generator)).Q
        return replace(self, W_out=rotation.T @ self.W_out, basis=self.basis @ rotation)

    def sample_pairs(self, pair_count: int, generator: torch.Generator) -> PatcherFactory:
        """Return the factory for new pairs, with opposite features and independent noise."""
        targets = torch.arange(pair_count) % 2
        base, source = inputs = torch.randn(2, pair_count, STREAM_WIDTH, generator=generator)
        base[:, 0], source[:, 0] = 1 - 2 * targets, 2 * targets - 1
        base_hidden, source_hidden = gelu(inputs @ self.W_in) @ self.basis
        pairs, outputs = build_binary_pairs(targets), base[:, 0] + base_hidden @ self.W_out[:, 0]
        return lambda decoder: _ToyPatcher(pairs, outputs, source_hidden - base_hidden, decoder)


def build_toy_mlp(overlap: float, generator: torch.Generator, *, opposed: bool = True) -> ToyMLP:
    """Return a random MLP in which the fraction `overlap` of the feature's writers also read it.

    At 0, the readers are disconnected from the output and the writers are dormant, so a patch can
    only manufacture a pathway. At 1, every writer carries the feature to the output. All neurons
    also read and write noise coordinates.

    Args:
        overlap: From 0 to 1. It is rounded to an even number of neurons.
        generator: The source of the weights.
        opposed: If true, consecutive neurons have equal input weights and opposite output weights
            for the feature, and cancel on average. If false, no contribution is negative.

    Raises:
        LabError: If `overlap` is not between 0 and 1.
    """
    if not 0 <= overlap <= 1:
        raise LabError(f"overlap must be between 0 and 1, got {overlap}")
    magnitudes = 0.5 + torch.rand(2, NEURON_COUNT // 2, generator=generator)
    signs = 2 * torch.randint(2, (NEURON_COUNT // 2,), generator=generator) - 1
    reads, writes = (signs * magnitudes).repeat_interleave(2, dim=1)
    indexes = torch.arange(NEURON_COUNT)
    first_writer = ROLE_COUNT - 2 * round(overlap * ROLE_COUNT / 2)
    reads = reads * (indexes < ROLE_COUNT)
    writes = 0.5 * writes * ((first_writer <= indexes) & (indexes < first_writer + ROLE_COUNT))
    if opposed:
        writes[1::2] *= -1
    noise_in, noise_out = normalize(
        torch.randn(2, NEURON_COUNT, STREAM_WIDTH - 1, generator=generator), dim=2
    )
    W_in = torch.column_stack([reads, 0.5 * noise_in]).T
    # Rows of equal norm, so that the norm does not reveal a neuron's role.
    W_out = torch.column_stack([writes, (1 - writes.square()).sqrt()[:, None] * noise_out])
    return ToyMLP(W_in, _OUTPUT_SCALE * W_out, torch.eye(NEURON_COUNT))
