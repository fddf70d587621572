"""Tokenized prompts, alone and in pairs."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import torch
from torch import Tensor

from claimbook.lab.core.errors import LabError

# Keeps a batch's logits over the whole vocabulary small, however short the prompts are.
MAX_PROMPTS_PER_BATCH = 256

# See `Prompts.select_positions`.
type Positions = int | str | slice | Tensor | tuple[Positions, ...] | None
ALL = slice(None)


@dataclass(frozen=True, eq=False)
class Prompts:
    """Prompts of any lengths, each with the position at which it is read or patched.

    `Model.tokenize` makes them.
    """

    tokens: Tensor  # [prompt, position], padded on the right
    lengths: Tensor
    positions: Tensor
    named: Mapping[str, Tensor] = field(default_factory=dict)  # masks [prompt, position]

    def __post_init__(self) -> None:
        if not len(self):
            raise LabError("There are no prompts.")
        self._check_bounds(self.positions)

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, rows: Tensor | slice) -> Prompts:
        lengths = self.lengths[rows]
        max_length = max(lengths.tolist(), default=0)
        named = {name: mask[rows, :max_length] for name, mask in self.named.items()}
        return Prompts(self.tokens[rows, :max_length], lengths, self.positions[rows], named)

    @property
    def mask(self) -> Tensor:
        """True at tokens, False at padding."""
        return torch.arange(self.tokens.shape[1]) < self.lengths[:, None]

    def batches(self, tokens_per_batch: int) -> tuple[Tensor, ...]:
        """The row numbers in order, in groups of about that many tokens."""
        size = min(max(tokens_per_batch // self.tokens.shape[1], 1), MAX_PROMPTS_PER_BATCH)
        return torch.split(torch.arange(len(self)), size)

    def select_positions(self, positions: Positions = None) -> Tensor:
        """Return a mask [prompt, position] of the selected tokens, which never include padding.

        Args:
            positions: None for each prompt's own position; an index or a slice, negative from
                each prompt's end; a key of `named`; a tensor of one index for each prompt; a mask;
                or a tuple of these, for their union.

        Raises:
            LabError: If an index lies outside a prompt, a name is unknown, or a shape is wrong.
        """
        indices = torch.arange(self.tokens.shape[1])
        match positions:
            case None:
                return indices == self.positions[:, None]
            case int():
                return self.select_positions(torch.full_like(self.lengths, positions))
            case str() if positions in self.named:
                return self.named[positions]
            case str():
                raise LabError(
                    f"No position is named {positions!r}. The names are {list(self.named)}: "
                    "add one with tokenize(..., named={...})."
                )
            case slice():
                lengths, length_indices = torch.unique(self.lengths, return_inverse=True)
                masks = torch.zeros(len(lengths), len(indices), dtype=torch.bool)
                for mask, length in zip(masks, lengths.tolist(), strict=True):
                    mask[:length][positions] = True
                return masks[length_indices]
            case Tensor(dtype=torch.bool) if positions.shape == self.tokens.shape:
                return positions.cpu() & self.mask
            case Tensor(dtype=torch.long) if positions.shape == self.lengths.shape:
                absolute = positions.cpu() + self.lengths * (positions.cpu() < 0)
                self._check_bounds(absolute)
                return indices == absolute[:, None]
            case tuple() if positions:
                return torch.stack([self.select_positions(part) for part in positions]).any(dim=0)
        description = repr(positions)
        if isinstance(positions, Tensor):
            description = f"a {positions.dtype} tensor of shape {list(positions.shape)}"
        raise LabError(
            f"positions must be None, an index, a slice, a name, {len(self)} indices in a tensor, "
            f"a mask of shape {list(self.tokens.shape)} or a tuple of these, got {description}."
        )

    def _check_bounds(self, positions: Tensor) -> None:
        outside = ((positions < 0) | (positions >= self.lengths)).nonzero()
        if len(outside):
            row = int(outside[0])
            raise LabError(
                f"The position for prompt {row} lies outside its {int(self.lengths[row])} tokens."
            )


def extend_to_tails(selected: Tensor, mask: Tensor) -> Tensor:
    """Return the tokens of `mask` from each prompt's first selected one on."""
    return (selected.cumsum(dim=-1) > 0) & mask


def number_tokens(mask: Tensor) -> Tensor:
    """Return each selected token's index in row-major order, in the shape of `mask`."""
    return mask.flatten().cumsum(0).view_as(mask) - 1


@dataclass(frozen=True, eq=False)
class Pairs:
    """Interchanges: each source prompt's activation is patched into its base prompt.

    `targets` are the tokens that the patched base should predict, and `rivals` those that it
    should not: as a rule, the base's own answers. `Model.pair` makes them from text.
    """

    base: Prompts
    source: Prompts
    targets: Tensor
    rivals: Tensor

    def __post_init__(self) -> None:
        counts = len(self.base), len(self.source), len(self.targets), len(self.rivals)
        if len(set(counts)) > 1:
            raise LabError(
                "Each pair needs one of each, but there are {} bases, {} sources, "
                "{} targets and {} rivals.".format(*counts)
            )
        alike = (self.targets == self.rivals).nonzero()
        if len(alike):
            raise LabError(f"Pair {int(alike[0])} has the same token as target and as rival.")

    def __len__(self) -> int:
        return len(self.base)

    @property
    def answers(self) -> Tensor:
        """Each pair's rival and target, in that order: [pair, 2]."""
        return torch.stack([self.rivals, self.targets], dim=1)
