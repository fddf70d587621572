"""The values that an ablation or a patch writes: zeros, means, or those of other prompts."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import override

import torch
from torch import Tensor
from torch.nn import functional

from claimbook.lab.core.errors import LabError
from claimbook.lab.core.intervention import TokenFunction
from claimbook.lab.core.prompts import Positions, Prompts, number_tokens
from claimbook.lab.core.sites import KEY_AXIS_KINDS, Site
from claimbook.lab.interventions.experiment import Experiment


class Replacement(ABC):
    """A source of activations."""

    @abstractmethod
    def build_transforms(
        self, experiment: Experiment, sites: Sequence[Site], positions: Positions
    ) -> dict[Site, TokenFunction]:
        """Return for each site the transform that replaces it, at any subset of `positions`."""

    def select_unchanged(self, experiment: Experiment, positions: Positions) -> Tensor:
        """Return a mask of tokens at which the replacement is known to equal the baseline."""
        return torch.zeros_like(experiment.prompts.mask)


class Zero(Replacement):
    """Zeros."""

    @override
    def build_transforms(
        self, experiment: Experiment, sites: Sequence[Site], positions: Positions
    ) -> dict[Site, TokenFunction]:
        return dict.fromkeys(sites, lambda values, rows, positions: torch.zeros_like(values))


@dataclass(frozen=True, eq=False)
class Resample(Replacement):
    """Each prompt's counterpart in `source`, whose n-th selected token replaces the n-th."""

    source: Prompts

    @override
    def build_transforms(
        self, experiment: Experiment, sites: Sequence[Site], positions: Positions
    ) -> dict[Site, TokenFunction]:
        if len(self.source) != len(experiment.prompts):
            raise LabError(
                f"source must have {len(experiment.prompts)} prompts, got {len(self.source)}."
            )
        mask = experiment.prompts.select_positions(positions)
        source_counts = self.source.select_positions(positions).sum(dim=1)
        _check_alignment(mask.sum(dim=1), source_counts, "prompt {}", "its source")
        recorded = _record_activations(experiment, self.source, sites, positions)
        indices = number_tokens(mask)
        return {site: build_lookup(recorded[site], indices) for site in sites}

    @override
    def select_unchanged(self, experiment: Experiment, positions: Positions) -> Tensor:
        """Select the prefix in which a prompt and its source have equal tokens and selections."""
        unchanged, prompts = super().select_unchanged(experiment, positions), experiment.prompts
        if not experiment.interventions:
            width = min(prompts.tokens.shape[1], self.source.tokens.shape[1])
            base, source = (
                torch.stack([each.tokens, each.select_positions(positions)])[..., :width]
                for each in (prompts, self.source)
            )
            unchanged[:, :width] = (base == source).all(dim=0).cumprod(dim=1).bool()
        return unchanged


@dataclass(frozen=True, eq=False)
class Mean(Replacement):
    """The mean over `reference` of the n-th selected token, which replaces the n-th.

    Attributes:
        reference: The prompts to average.
        groups: An id for each reference prompt, such as its template's. Each group has own means.
        prompt_groups: The same for the experiment's prompts, if that differs from `groups`.
        pool_positions: Whether all selected tokens of a group share one mean.
    """

    reference: Prompts
    groups: Tensor | None = None
    prompt_groups: Tensor | None = None
    pool_positions: bool = False

    @override
    def build_transforms(
        self, experiment: Experiment, sites: Sequence[Site], positions: Positions
    ) -> dict[Site, TokenFunction]:
        mask = experiment.prompts.select_positions(positions)
        reference_mask = self.reference.select_positions(positions)
        groups, prompt_groups = self._number_groups(len(mask))
        group_count = int(groups.max()) + 1
        counts = reference_mask.sum(dim=1)
        group_counts = counts.new_zeros(group_count).scatter_reduce(0, groups, counts, "amax")
        stride = 1 if self.pool_positions else max(int(counts.max()), 1)
        if not self.pool_positions:
            others = "another reference prompt of its group"
            _check_alignment(counts, group_counts[groups], "reference prompt {}", others)
            _check_alignment(mask.sum(dim=1), group_counts[prompt_groups], "prompt {}", others)
        elif not group_counts[prompt_groups].all():
            raise LabError("positions selects no token in the reference prompts of a group.")

        def assign_buckets(selected: Tensor, group_ids: Tensor) -> Tensor:
            return stride * group_ids[:, None] + (selected.cumsum(dim=1) - 1).clamp(0, stride - 1)

        buckets = assign_buckets(reference_mask, groups)[reference_mask]
        sizes = buckets.bincount(minlength=group_count * stride).clamp(min=1)[:, None]
        indices, transforms = assign_buckets(mask, prompt_groups), {}
        for site, values in _record_activations(
            experiment, self.reference, sites, positions
        ).items():
            sums = values.new_zeros(len(sizes), values.shape[1]).index_add(0, buckets, values)
            transforms[site] = build_lookup(sums / sizes, indices)
        return transforms

    def _number_groups(self, prompt_count: int) -> tuple[Tensor, Tensor]:
        """Return the group indices, from 0, of the reference prompts and of the experiment's."""
        if self.groups is None:
            if self.prompt_groups is not None:
                raise LabError("prompt_groups requires groups.")
            return torch.zeros(len(self.reference)).long(), torch.zeros(prompt_count).long()
        prompt_groups = self.groups if self.prompt_groups is None else self.prompt_groups
        if (len(self.groups), len(prompt_groups)) != (len(self.reference), prompt_count):
            raise LabError(
                f"groups and prompt_groups must have {len(self.reference)} and {prompt_count} ids, "
                f"got {len(self.groups)} and {len(prompt_groups)}."
            )
        ids, groups = torch.unique(self.groups, return_inverse=True)
        if len(unknown := prompt_groups[~torch.isin(prompt_groups, ids)]):
            raise LabError(f"No reference prompt is in the group {int(unknown[0])}.")
        return groups, torch.searchsorted(ids, prompt_groups)


def build_lookup(table: Tensor, indices: Tensor) -> TokenFunction:
    """Return the transform that gives each token the row `indices[row, position]` of `table`."""
    return lambda values, rows, positions: table[indices[rows, positions]]


def _record_activations(
    experiment: Experiment, prompts: Prompts, sites: Sequence[Site], positions: Positions
) -> dict[Site, Tensor]:
    """Run `prompts` without interventions. A key axis gets the length of the experiment's."""
    recorded = experiment.backend.run_clean_pass(prompts, sites, positions).activations
    key_count = prompts.tokens.shape[1]
    padding = 0, experiment.prompts.tokens.shape[1] - key_count
    for site, values in recorded.items():
        if site.kind in KEY_AXIS_KINDS:
            by_head = torch.unflatten(values, 1, (-1, key_count))
            recorded[site] = functional.pad(
                by_head, padding, value=KEY_AXIS_KINDS[site.kind]
            ).flatten(1)
    return recorded


def _check_alignment(counts: Tensor, expected_counts: Tensor, subject: str, other: str) -> None:
    for row in (counts != expected_counts).nonzero().flatten().tolist():
        raise LabError(
            f"positions selects {int(counts[row])} tokens of {subject.format(row)} but "
            f"{int(expected_counts[row])} of {other}. Use prompts of equal length, or named "
            "positions."
        )
