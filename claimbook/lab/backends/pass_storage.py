"""The residuals, keys and values that a clean pass stores, once for each distinct prefix."""

from collections.abc import Sequence
from math import prod

import torch
from torch import Tensor

from claimbook.lab.core.prompts import Prompts
from claimbook.lab.models.model import Model


class PassStorage:
    """Tables for resuming at the sublayers `starts`, which `allocate_tables` creates.

    Keys and values are stored for all `prefixes`, and the rest only for `tail_prefixes`. A prefix's
    slot is its index in a table, or -1.
    """

    def __init__(
        self, model: Model, starts: Sequence[int], prefixes: Tensor, tail_prefixes: Tensor
    ) -> None:
        self._weights, self._starts = model.bridge.embed.weight, starts
        self._layers = range((starts[0] + 1) // 2, model.n_layers)
        self.key_slots, key_count = _assign_slots(prefixes, int(prefixes.max()) + 1)
        self.stream_slots, stream_count = _assign_slots(tail_prefixes, len(self.key_slots))
        self._key_shape = key_count, model.n_key_value_heads * model.bridge.cfg.d_head
        self._stream_shape = stream_count, self._weights.shape[1]
        self._head_shape = stream_count, model.n_heads * model.bridge.cfg.d_head
        self._head_layers = [layer for layer in self._layers if 2 * layer in starts]
        self.streams: dict[int, Tensor] = {}
        self.keys_values: dict[int, Tensor] = {}
        self.head_outputs: dict[int, Tensor] = {}

    @property
    def byte_count(self) -> int:
        """The size of all tables."""
        size = len(self._starts) * prod(self._stream_shape)
        size += len(self._head_layers) * prod(self._head_shape)
        size += 2 * len(self._layers) * prod(self._key_shape)
        return int(size * self._weights.element_size())

    def allocate_tables(self) -> None:
        """Create each start's input and heads' output, and each later layer's keys and values."""
        create_table = self._weights.new_empty
        self.streams = {start: create_table(self._stream_shape) for start in self._starts}
        self.head_outputs = {layer: create_table(self._head_shape) for layer in self._head_layers}
        self.keys_values = {layer: create_table(2, *self._key_shape) for layer in self._layers}


def number_prefixes(prompts: Prompts, intervened: Tensor) -> Tensor:
    """Return an id for the prefix that ends at each [prompt, position]. Equal prefixes share one.

    A token in the mask `intervened` equals no other. Padding repeats its prompt's last id.
    """
    unique_tokens = int(prompts.tokens.max()) + 1 + torch.arange(len(prompts))[:, None]
    tokens = torch.where(intervened, unique_tokens, prompts.tokens)
    ids, mask, token_count = torch.zeros_like(tokens), prompts.mask, int(tokens.max()) + 1
    latest, count = torch.zeros_like(prompts.lengths), 0
    for position in range(ids.shape[1]):
        is_real = mask[:, position]
        extended = latest[is_real] * token_count + tokens[is_real, position]
        distinct, indices = torch.unique(extended, return_inverse=True)
        latest[is_real] = count + indices
        ids[:, position] = latest
        count += len(distinct)
    return ids


def _assign_slots(prefixes: Tensor, size: int) -> tuple[Tensor, int]:
    distinct = torch.unique(prefixes)
    slots = torch.full([size], -1).index_copy(0, distinct, torch.arange(len(distinct)))
    return slots, len(distinct)
