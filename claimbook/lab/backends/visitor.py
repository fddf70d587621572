"""Applies interventions to, and records from, the activations of a flat list of tokens."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from claimbook.lab.core.errors import LabError
from claimbook.lab.core.intervention import Intervention
from claimbook.lab.core.prompts import Prompts
from claimbook.lab.core.sites import Site
from claimbook.lab.models.model import Model


class _Action(NamedTuple):
    site: Site
    token_indices: Tensor | None  # None for all tokens, in order
    function: Callable[[Tensor], Tensor | None]  # returns None if it only reads


class Visitor:
    """The actions of one batch, by site. Both backends call it with each site's activation."""

    def __init__(self, model: Model, rows: Tensor, positions: Tensor) -> None:
        """`rows` and `positions` give each token's prompt index and position, on the CPU."""
        self._model, self._rows, self._positions = model, rows, positions
        self.actions: dict[tuple[str, int], list[_Action]] = defaultdict(list)

    def add_interventions(
        self, interventions: Iterable[Intervention], prompts: Prompts, scope: Tensor | None = None
    ) -> None:
        """Add `interventions` for all tokens, or for those in the mask `scope` [token]."""
        selections: dict[int, Tensor] = {}
        for intervention in interventions:
            key = id(intervention.positions)
            if key not in selections:
                mask = prompts.select_positions(intervention.positions)[self._rows, self._positions]
                selections[key] = (mask if scope is None else mask & scope).nonzero().flatten()
            if len(indices := selections[key]):
                rows, positions = self._rows[indices], self._positions[indices]
                function = partial(_call_transform, intervention, rows, positions)
                is_complete = len(indices) == len(self._rows)
                self.add_action(intervention.site, None if is_complete else indices, function)

    def add_action(
        self, site: Site, token_indices: Tensor | None, function: Callable[[Tensor], Tensor | None]
    ) -> None:
        """Call `function` on those tokens' activations at `site`, after the earlier actions."""
        self.actions[site.kind, site.layer].append(_Action(site, token_indices, function))

    def __call__(self, kind: str, layer: int, activation: Tensor) -> Tensor:
        is_copy = False
        for site, token_indices, function in self.actions.get((kind, layer), ()):
            if token_indices is None and site.head is None:
                result = function(activation)
                activation, is_copy = (activation if result is None else result), False
                continue
            if token_indices is None:
                token_indices = torch.arange(len(activation))
            index = token_indices.to(activation.device, non_blocking=True), slice(None)
            if site.head is not None:
                width = activation.shape[1] // self._model.count_heads(kind)
                index = index[0], slice(site.head * width, (site.head + 1) * width)
            if (result := function(activation[index])) is not None:
                if not is_copy:
                    activation, is_copy = activation.clone(), True
                activation[index] = result
        return activation


def _call_transform(
    intervention: Intervention, rows: Tensor, positions: Tensor, values: Tensor
) -> Tensor:
    result = intervention.transform(values, rows, positions)
    if not isinstance(result, Tensor) or result.shape not in (values.shape, values.shape[1:]):
        actual = f"shape {list(result.shape)}" if isinstance(result, Tensor) else repr(result)
        raise LabError(
            f"The transform at {intervention.site} must return a tensor of shape "
            f"{list(values.shape)} or {list(values.shape[1:])}, got {actual}."
        )
    return result.to(values).expand_as(values).contiguous()
