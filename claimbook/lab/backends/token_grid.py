"""Attention over a flat list of tokens, which a grid lays out as [prompt, cell]."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from claimbook.lab.backends.visitor import Visitor
from claimbook.lab.core.sites import KEY_AXIS_KINDS


def compute_attention(
    queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None = None
) -> Tensor:
    """Return heads' outputs. Tensors are [prompt, head, token, head width].

    Without `mask`, several queries attend causally, and a single one to all keys.
    """
    return functional.scaled_dot_product_attention(
        queries,
        keys,
        values,
        attn_mask=mask,
        is_causal=mask is None and queries.shape[2] > 1,
        enable_gqa=queries.shape[1] != keys.shape[1],
    )


def select_rows(table: Tensor, indices: Tensor) -> Tensor:
    """Return `table[indices]`, by the operator that is faster both forwards and backwards."""
    return table.index_select(0, indices.flatten()).view(*indices.shape, *table.shape[1:])


@dataclass(frozen=True)
class TokenGrid:
    """One row of cells for each prompt. A row's keys are its stored past, and then its cells."""

    cell_tokens: Tensor  # [prompt, cell]: the index of the token in each cell
    token_cells: Tensor  # [token]: one cell of the flattened grid that holds the token
    positions: Tensor  # [token]
    starts: Tensor  # [token]: the number of stored keys that precede the token's tail
    past_length: int = 0
    mask: Tensor | None = None  # [prompt, 1, cell, key]; None for causal order

    @classmethod
    def from_prefixes(cls, prefixes: Tensor) -> Self:
        """Lay out whole prompts, with one token for each distinct id in `prefixes`."""
        distinct, cell_tokens = torch.unique(prefixes, return_inverse=True)
        # Padding repeats a prompt's last prefix, so only a prefix's first cell is sure to be real.
        token_cells = torch.zeros_like(distinct).scatter_reduce(
            0, cell_tokens.flatten(), torch.arange(prefixes.numel()), "amin", include_self=False
        )
        positions = token_cells % prefixes.shape[1]
        return cls(cell_tokens, token_cells, positions, torch.zeros_like(positions))

    @classmethod
    def from_tails(cls, tails: Tensor) -> Self:
        """Lay out the tokens of the mask `tails` [variant, prompt, position], in row-major order.

        A prompt's variants share its row, and so one copy of its stored keys and values.
        """
        variants, rows, positions = tails.nonzero().unbind(dim=1)
        counts = tails.sum(dim=2)
        starts = tails.byte().argmax(dim=2)[variants, rows]
        columns = (counts.cumsum(dim=0) - counts)[variants, rows] + positions - starts
        shape = tails.shape[1], int(columns.max()) + 1
        cell_tokens = torch.zeros(shape, dtype=torch.long)
        cell_tokens[rows, columns] = torch.arange(len(rows))
        grid = cls(cell_tokens, rows * shape[1] + columns, positions, starts)
        past_length = int(starts.max())
        if not past_length and len(tails) == 1:
            return grid
        # A tail's cells are adjacent. An unused cell attends only to itself.
        cells = torch.arange(shape[1])
        first_cells = cells.repeat(shape[0], 1)
        first_cells[rows, columns] = columns - (positions - starts)
        in_past = torch.arange(past_length) < starts[cell_tokens][..., None]
        in_tail = (first_cells[..., None] <= cells) & (cells <= cells[:, None])
        mask = torch.cat([in_past, in_tail], dim=-1)[:, None]
        return replace(grid, past_length=past_length, mask=mask)

    def move_to(self, device: torch.device) -> Self:
        """Return this grid on `device`."""
        moved = {
            name: value.to(device, non_blocking=True)
            for name, value in vars(self).items()
            if isinstance(value, Tensor)
        }
        return replace(self, **moved)  # type: ignore[arg-type]

    def arrange_heads(
        self, vectors: Tensor, head_width: int, past: tuple[Tensor, Tensor] | None = None
    ) -> Tensor:
        """Return `vectors` [token, width] as [prompt, head, key or cell, head width].

        `past` is a table of stored vectors and its indices [prompt, past_length + cell]. Those
        for the cells are placeholders, which saves a second copy of the past.
        """
        arranged = select_rows(vectors, self.cell_tokens)
        if past is not None:
            cells, arranged = arranged, select_rows(*past)
            arranged[:, self.past_length :] = cells
        return torch.unflatten(arranged, -1, (-1, head_width)).transpose(1, 2)

    def compute_head_outputs(
        self, layer: int, heads: tuple[Tensor, Tensor, Tensor], visitor: Visitor, key_count: int
    ) -> Tensor:
        """Return the site `z` from arranged queries, keys and values.

        `visitor` receives `scores` and `pattern` with `key_count` columns for each head.
        """
        queries, keys, values = heads
        if not any((kind, layer) in visitor.actions for kind in KEY_AXIS_KINDS):
            return self._flatten_cells(compute_attention(*heads, self.mask)).flatten(1)
        group_size = queries.shape[1] // keys.shape[1]
        keys, values = (each.repeat_interleave(group_size, dim=1) for each in (keys, values))
        scores = self._flatten_cells(queries @ keys.mT) * queries.shape[-1] ** -0.5
        key_positions = torch.arange(key_count, device=scores.device)
        distances = self.positions[:, None, None] - key_positions
        own_columns = self.past_length + self.token_cells % self.cell_tokens.shape[1]
        columns = torch.where(
            key_positions < self.starts[:, None, None],
            key_positions,
            own_columns[:, None, None] - distances.clamp(min=0),
        ).expand(-1, scores.shape[1], -1)

        def visit_site(kind: str, weights: Tensor) -> Tensor:
            weights = weights.masked_fill(distances < 0, KEY_AXIS_KINDS[kind])
            weights = visitor(kind, layer, weights.flatten(1)).view_as(weights)
            return weights.masked_fill(distances < 0, KEY_AXIS_KINDS[kind])

        pattern = visit_site("pattern", visit_site("scores", scores.gather(2, columns)).softmax(2))
        pattern = torch.zeros_like(scores).scatter_add(2, columns, pattern)
        arranged = select_rows(pattern, self.cell_tokens).transpose(1, 2)
        return self._flatten_cells(arranged @ values).flatten(1)

    def _flatten_cells(self, arranged: Tensor) -> Tensor:
        """Convert [prompt, head, cell, n] to [token, head, n]."""
        return select_rows(arranged.transpose(1, 2).flatten(0, 1), self.token_cells)
