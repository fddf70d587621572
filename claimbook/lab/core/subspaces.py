"""Subspaces of an activation space: patching along them and splitting them.

A subspace is given by vectors that span it: one direction `[width]`, or rows `[k, width]`.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from claimbook.lab.core.errors import LabError

# Relative to the whole, anything smaller is float32 rounding and not a direction.
NEGLIGIBLE = 1e-6


class Decomposition(NamedTuple):
    """Two orthogonal parts that add up to the vectors that were split, and have their shape."""

    rowspace: Tensor
    nullspace: Tensor


def centre(vectors: Tensor) -> Tensor:
    """Remove from each vector its mean, which LayerNorm never passes on."""
    return vectors - vectors.mean(dim=-1, keepdim=True)


def orthonormal_basis(vectors: Tensor) -> Tensor:
    """Orthonormal rows with the same span: fewer if the vectors are dependent, none if zero."""
    rows = _convert_to_rows(vectors)
    # LAPACK takes a tall matrix about twice as fast as a wide one.
    directions, sizes, _ = torch.linalg.svd(rows.T, full_matrices=False)
    basis: Tensor = directions.T[sizes > NEGLIGIBLE * sizes[0]]
    return basis.to(vectors.dtype) if vectors.is_floating_point() else basis


def project(vectors: Tensor, basis: Tensor) -> Tensor:
    """The part of each vector that lies in the span of an orthonormal basis."""
    return vectors @ basis.T @ basis


def patch_subspace(base: Tensor, source: Tensor, subspace: Tensor) -> Tensor:
    """`base`, with its projection on the subspace replaced by that of `source`."""
    return base + project(source - base, build_basis(base, subspace))


def build_basis(activations: Tensor, subspace: Tensor) -> Tensor:
    """An orthonormal basis of the subspace, checked to fit these activations."""
    basis = orthonormal_basis(subspace)
    _check_width(basis, activations.shape[-1], "the activation")
    return basis.to(activations)


def decompose(vectors: Tensor, reader: Tensor) -> Decomposition:
    """Split vectors into the part that `reader` sees and the part that it does not.

    `reader` is a matrix `[width, outputs]` of any rank, and `nullspace @ reader` is zero. A part
    that is only rounding error comes back as exactly zero, so that patching it does nothing.
    """
    rows = _convert_to_rows(vectors)
    _check_width(rows, len(reader), "the reader's input")
    visible = project(rows, orthonormal_basis(_convert_to_rows(reader.T)))
    floor = NEGLIGIBLE * rows.norm(dim=1, keepdim=True)
    parts = (part * (part.norm(dim=1, keepdim=True) > floor) for part in (visible, rows - visible))
    dtype = torch.promote_types(vectors.dtype, torch.float32)
    return Decomposition(*(part.reshape(vectors.shape).to(dtype) for part in parts))


def _convert_to_rows(vectors: Tensor) -> Tensor:
    if vectors.ndim not in (1, 2) or not vectors.numel():
        raise LabError(
            f"A subspace has the shape [width] or [k, width], not {list(vectors.shape)}."
        )
    if not vectors.isfinite().all():
        raise LabError("The subspace holds a number that is not finite.")
    return vectors.detach().cpu().double().reshape(-1, vectors.shape[-1])


def _check_width(rows: Tensor, width: int, owner: str) -> None:
    if rows.shape[1] != width:
        raise LabError(f"The direction has {rows.shape[1]} entries, but {owner} has {width}.")
