"""The decomposition test: patch a direction, then its read and its unread part."""

from collections.abc import Mapping

import torch
from torch import Tensor

from claimbook.lab.core.estimates import Estimate
from claimbook.lab.core.subspaces import Decomposition, decompose
from claimbook.lab.interventions.patcher import Outcome, Patcher


def patch_parts(patcher: Patcher, parts: Decomposition) -> dict[str, Outcome]:
    """Return the outcomes of patching `rowspace` and `nullspace`, each alone and at unit length."""
    return {name: patcher.patch(part) for name, part in parts._asdict().items()}


def run_decomposition_test(
    patcher: Patcher, direction: Tensor, parts: Decomposition
) -> dict[str, Outcome]:
    """Return the outcomes `das` (`direction`), `rowspace`, `nullspace` and `full` (the site)."""
    return {"das": patcher.patch(direction), **patch_parts(patcher, parts), "full": patcher.patch()}


def patch_decomposed(patcher: Patcher, subspace: Tensor, reader: Tensor) -> Outcome:
    """Split each row of a subspace in two, and patch the span of all the parts.

    No nullspace part can then move a rowspace part, as it can within one vector.
    """
    return patcher.patch(torch.cat(decompose(subspace.reshape(-1, subspace.shape[-1]), reader)))


def estimate_scores(outcomes: Mapping[str, Outcome], prefix: str = "") -> dict[str, Estimate]:
    """Return `NAME_fldd` and `NAME_accuracy` for each named outcome."""
    named = {}
    for name, outcome in outcomes.items():
        named[f"{prefix}{name}_fldd"] = outcome.fldd()
        named[f"{prefix}{name}_accuracy"] = outcome.accuracy()
    return named
