"""What the two backends have in common: a pass over prompts that can be repeated with changes."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from claimbook.lab.backends.visitor import Visitor
from claimbook.lab.core.intervention import Intervention, Shift
from claimbook.lab.core.prompts import Positions, Prompts, number_tokens
from claimbook.lab.core.sites import Site
from claimbook.lab.models.model import Model

# The interventions of one patched run. Several variants can share a batch.
type Variant = Sequence[Intervention]


class CleanPass(ABC):
    """A pass over `prompts` under `interventions`, which also precede those of every variant.

    `activations` has the sites in `record` as [selected token, width], on the CPU.
    """

    tokens_per_batch: int

    def __init__(
        self,
        model: Model,
        prompts: Prompts,
        record: Sequence[Site],
        positions: Positions,
        interventions: Variant,
    ) -> None:
        self.model, self.prompts, self.interventions = model, prompts, interventions
        self._record, self._selected = record, prompts.select_positions(positions)
        self._record_indices = number_tokens(self._selected)
        self.activations: dict[Site, Tensor] = {}

    @abstractmethod
    def compute_logits(
        self,
        variants: Sequence[Variant],
        rows: Tensor,
        scored: Positions = -1,
        tokens: Tensor | None = None,
    ) -> Tensor:
        """Return logits [variant × scored token, vocabulary] of the prompts `rows`, in one batch.

        They are differentiable, and on the model's device. With `tokens` [row, n], only each row's
        own n entries are returned.
        """

    @abstractmethod
    def run_transforms(self, variants: Sequence[Variant], rows: Tensor) -> None:
        """Run the prompts `rows` only as far as the last site of `variants`, in one batch."""

    def group_variants(
        self, variants: Sequence[Variant], rows: Tensor, scored: Positions
    ) -> list[list[int]]:
        """Return the indices of `variants`, in groups that should share a batch."""
        return [[index] for index in range(len(variants))]

    def compute_shifted_logits(
        self, site: Site, offsets: Tensor, rows: Tensor, tokens: Tensor | None = None
    ) -> Tensor:
        """Return next-token logits with `offsets` [row, width] added at the prompts' positions."""
        return self.compute_logits([[Intervention(site, None, Shift(offsets))]], rows, -1, tokens)

    def _add_recording(self, visitor: Visitor, rows: Tensor, cell_tokens: Tensor) -> None:
        """Record the prompts `rows`. `cell_tokens` [row, position] indexes the visitor's tokens."""
        selected = self._selected[rows]
        destinations = self._record_indices[rows][selected]
        token_indices = cell_tokens[selected[:, : cell_tokens.shape[1]]]

        def store_values(site: Site, values: Tensor) -> None:
            if site not in self.activations:
                self.activations[site] = torch.empty(int(self._selected.sum()), values.shape[1])
            self.activations[site][destinations] = values.detach().float().cpu()

        for site in self._record:
            visitor.add_action(site, token_indices, partial(store_values, site))
