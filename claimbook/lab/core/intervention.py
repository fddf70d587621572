"""A change to one site at some positions."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from claimbook.lab.core.prompts import Positions
from claimbook.lab.core.sites import Site

# Receives values [token, width], and each token's prompt index and position on the CPU.
type TokenFunction = Callable[[Tensor, Tensor, Tensor], Tensor]


@dataclass(frozen=True, eq=False)
class Intervention:
    """Replaces the activations at `site` and `positions` by `transform(values, rows, positions)`.

    A pass may call `transform` several times, on any subset of the selected tokens, so a token's
    result must depend only on its own value, row and position.
    """

    site: Site
    positions: Positions
    transform: TokenFunction


@dataclass(frozen=True, eq=False)
class Shift:
    """A transform for one batch, which adds one row of `offsets` to each selected token.

    A resumed pass need not recompute the activation to which the offsets are added.
    """

    offsets: Tensor

    def __call__(self, values: Tensor, rows: Tensor, positions: Tensor) -> Tensor:
        return values + self.offsets.to(values)
