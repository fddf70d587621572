"""`Pairs` for two-class toy networks, so that `fit_das` can train on them."""

import torch
from torch import Tensor

from claimbook.lab.core.prompts import Pairs, Prompts


def build_binary_pairs(targets: Tensor) -> Pairs:
    """Return pairs with the classes `targets` (0 or 1), and the other class as each rival.

    A toy network stores its own inputs, so each prompt is one token: the index of its pair.
    """
    indexes, targets = torch.arange(len(targets)), targets.long()
    prompts = Prompts(indexes[:, None], torch.ones_like(indexes), torch.zeros_like(indexes))
    return Pairs(prompts, prompts, targets, 1 - targets)
