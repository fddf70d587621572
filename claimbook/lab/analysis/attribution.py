"""What each head and MLP writes along a residual direction, and its share of the total."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from claimbook.lab.core.errors import LabError
from claimbook.lab.core.estimates import Estimate, bootstrap_each
from claimbook.lab.core.sites import Site
from claimbook.lab.interventions.patcher import Patcher


def writer_sites(last_layer: int) -> list[Site]:
    """The sites that a patcher must record for `written_differences`."""
    return [Site(kind, layer) for layer in range(last_layer + 1) for kind in ("z", "mlp_out")]


def written_differences(patcher: Patcher, direction: Tensor) -> dict[str, Tensor]:
    """For each recorded head (`"7.3"`) and MLP (`"mlp7"`), and each pair: what it writes along
    the direction on the base prompt, less what it writes on the source prompt."""
    model = patcher.model
    if direction.shape != (model.bridge.cfg.d_model,):
        raise LabError(
            f"direction must have shape [{model.bridge.cfg.d_model}], got {list(direction.shape)}"
        )
    direction = direction.float().cpu()
    written = {}
    for site, (base, source) in patcher.recorded.items():
        if site.kind == "mlp_out":
            written[f"mlp{site.layer}"] = (base - source) @ direction
        elif site.kind == "z":
            gains = model.block(site.layer).attn.W_O.float().cpu() @ direction
            by_head = torch.einsum("phd,hd->hp", (base - source).view(-1, *gains.shape), gains)
            written |= {f"{site.layer}.{index}": row for index, row in enumerate(by_head)}
    if not written:
        raise LabError("No writer was recorded: make the patcher with record=writer_sites(layer).")
    return written


class Shares(NamedTuple):
    """In percent: each component's share, a group's, and the largest in size outside the group."""

    by_component: dict[str, Estimate]
    group: Estimate
    largest_other: Estimate


def estimate_shares(contributions: Mapping[str, Tensor], group: Collection[str]) -> Shares:
    """Return shares of the mean total, from each component's `contributions` [example]."""
    if not set(group) < contributions.keys():
        raise LabError(f"group must be a proper subset of the components, got {', '.join(group)}")
    in_group = torch.tensor([name in group for name in contributions])

    def compute_shares(sample: Tensor) -> Tensor:
        shares = 100 * sample.sum(dim=0) / sample.sum()
        return torch.cat(
            [shares, torch.stack([shares[in_group].sum(), shares[~in_group].abs().max()])]
        )

    table = torch.stack(list(contributions.values()), dim=1)
    *shares, group_share, largest_other = bootstrap_each(compute_shares, table)
    return Shares(dict(zip(contributions, shares, strict=True)), group_share, largest_other)
