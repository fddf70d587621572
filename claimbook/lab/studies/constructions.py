"""Constructed illusions (arXiv 2311.17030, §3.3, A.3): in a real MLP, and in a toy network."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from claimbook.lab.core.errors import LabError
from claimbook.lab.core.subspaces import decompose, patch_subspace


class Components(NamedTuple):
    """Unit directions in float64. Activations differ along `disconnected`, which is not read,
    and along `active`, which is. `dormant` is read too, but no pair differs along it."""

    disconnected: Tensor
    dormant: Tensor
    active: Tensor


def find_components(differences: Tensor, reader: Tensor, *, seed: int = 0) -> Components:
    """Return the components for activation `differences` [pair, width] and their `reader`.

    The dormant direction is a random one of those that qualify.
    """
    differences, reader = differences.cpu().double(), reader.cpu().double()
    generator = torch.Generator().manual_seed(seed)
    read = reader @ torch.randn(reader.shape[1], generator=generator, dtype=torch.float64)
    rowspace, nullspace = decompose(differences, reader)
    dormant = decompose(read, rowspace.T).nullspace
    if not dormant.any():
        raise LabError(
            f"No direction is dormant on all {len(differences)} pairs: "
            f"`differences` needs fewer than {reader.shape[1]} rows."
        )
    return Components(*normalize(torch.stack([nullspace.mean(0), dormant, rowspace.mean(0)])))


def mix_directions(first: Tensor, second: Tensor, degrees: float = 45) -> Tensor:
    """Return the direction at an angle of `degrees` from `first`, towards `second`."""
    angle = math.radians(degrees)
    return math.cos(angle) * first + math.sin(angle) * second


DISCONNECTED, DORMANT, MEDIATOR = UNITS = torch.eye(3, dtype=torch.float64)
# Its first row is the illusory direction.
ROTATION = normalize(torch.tensor([[1, 1, 0], [-1, 1, -2], [-1, 1, 1]], dtype=torch.float64))


class ToyNetwork(NamedTuple):
    """y = w_out · (x w_in), which with the default weights is x."""

    w_in: Tensor = DISCONNECTED + MEDIATOR
    w_out: Tensor = 2 * DORMANT + MEDIATOR

    def rotate_basis(self, rotation: Tensor) -> ToyNetwork:
        """Return the same function in another hidden basis, in which v becomes `rotation @ v`."""
        return ToyNetwork(rotation @ self.w_in, rotation @ self.w_out)

    def run_patched(self, base: Tensor, source: Tensor, direction: Tensor) -> Tensor:
        """Return the outputs for `base`, patched along the hidden `direction` from `source`."""
        hidden = patch_subspace(base[:, None] * self.w_in, source[:, None] * self.w_in, direction)
        return hidden @ self.w_out
