"""How far real activations are from Lemmas D.1 and D.2 of arXiv 2311.17030, as relative errors."""

import torch
from torch import Tensor
from torch.linalg import vecdot

from claimbook.lab.core.errors import LabError
from claimbook.lab.core.subspaces import patch_subspace
from claimbook.lab.covariance import Covariance
from claimbook.lab.edits import Edits


def least_variance_error(edits: Edits, keys: Tensor, sigma: Covariance) -> float:
    """D.1: of all edits that do the same at the key k, the one with b ∝ Σ⁻¹k adds least variance.

    With b·k = 1, the mean of (b·x)² over Σ's own tokens must be 1 / kᵀΣ⁻¹k. A rival, k / ‖k‖²,
    must exceed that by exactly the mean for their difference, as every rival does at a minimum.
    ‖a‖² multiplies both sides and cancels.
    """
    if not sigma.samples:
        raise LabError("This covariance did not keep its activations: name its layer in `keep`.")
    keys = keys.double()
    chosen, rival = (b / vecdot(b, keys)[:, None] for b in (edits.b, keys))
    probes = torch.cat([chosen, rival, rival - chosen]).T
    squares = torch.cat([(batch.double() @ probes).square() for batch in sigma.samples])
    least, rivals, difference = squares.mean(dim=0).chunk(3)
    ratios = least * vecdot(keys, sigma.solve(keys)), (rivals - difference) / least
    return float((torch.cat(ratios) - 1).abs().max())


def same_output_error(
    edits: Edits, reader: Tensor, base: Tensor, source: Tensor, directions: Tensor
) -> float:
    """D.2: at the patched token, the edit changes the MLP's output exactly as the patch does.

    The error is relative to that change, with the edit applied in float32 as the model applies it.
    """
    rows = zip(base.double(), source.double(), directions, strict=True)
    patched = torch.stack([patch_subspace(*row) for row in rows])
    change = (patched - base) @ reader.double()
    added = Edits(edits.layer, edits.a.float(), edits.b.float()).added(base)
    return float(((added - change).norm(dim=1) / change.norm(dim=1)).max())
