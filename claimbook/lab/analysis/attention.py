"""The directions at a site that move heads' attention from one token to another."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from claimbook.lab.backends.backend import Backend
from claimbook.lab.core.errors import LabError
from claimbook.lab.core.intervention import Intervention, Shift
from claimbook.lab.core.prompts import Prompts
from claimbook.lab.core.sites import Site
from claimbook.lab.models.model import Head, Model


def attention_gradients(
    model: Model, prompts: Prompts, site: Site, heads: Sequence[Head], toward: Tensor, away: Tensor
) -> Tensor:
    """Return the gradients [prompt, head, width] at `site` of a difference of attention scores.

    The difference is the last token's score, before the softmax, on the position `toward` less
    that on the position `away`. Both hold one position for each prompt.
    """
    for head in heads:
        model.attention(head)
    if not heads or min(layer for layer, _ in heads) < site.layer + (site.kind != "resid_pre"):
        raise LabError(f"Give one or more heads, all of them after {site}.")
    for positions in toward, away:
        Prompts(prompts.tokens, prompts.lengths, positions)  # checks that they lie in the prompts
    gaps: dict[int, Tensor] = {}

    def store_gap(index: int, scores: Tensor, rows: Tensor, positions: Tensor) -> Tensor:
        tokens = torch.arange(len(rows))
        gaps[index] = (scores[tokens, toward[rows]] - scores[tokens, away[rows]]).sum()
        return scores

    readers = [
        Intervention(Site("scores", *head), -1, partial(store_gap, index))
        for index, head in enumerate(heads)
    ]
    block_input = Site("resid_pre", site.layer)
    clean_pass = Backend(model).run_clean_pass(prompts, [site], resume_sites=[block_input])
    gradients = []
    for rows in prompts.batches(clean_pass.tokens_per_batch):
        with torch.enable_grad():
            offsets = torch.zeros_like(clean_pass.activations[site][rows], requires_grad=True)
            clean_pass.run_transforms([[Intervention(site, None, Shift(offsets)), *readers]], rows)
        by_head = [
            torch.autograd.grad(gaps[index], offsets, retain_graph=True)[0]
            for index in range(len(heads))
        ]
        gradients.append(torch.stack(by_head, dim=1))
    return torch.cat(gradients)


def mean_direction(gradients: Tensor) -> Tensor:
    """One unit direction from gradients [prompt, head, width], with equal weight for each head."""
    normalize = partial(torch.nn.functional.normalize, dim=-1)
    return normalize(normalize(gradients.mean(dim=0)).mean(dim=0))
