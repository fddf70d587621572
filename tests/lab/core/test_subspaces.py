import numpy
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from claimbook.lab import LabError, decompose, orthonormal_basis, patch_subspace

seeded_settings = settings(max_examples=50, derandomize=True, database=None, deadline=None)
seeds, sizes = st.integers(0, 2**16), st.integers(1, 8)


def sample_gaussian(seed, *shapes):
    generator = torch.Generator().manual_seed(seed)
    return [torch.randn(shape, generator=generator, dtype=torch.float64) for shape in shapes]


@seeded_settings
@given(seed=seeds, width=sizes, rank=sizes, outputs=sizes, count=sizes)
def test_rowspace_component_matches_least_squares(seed, width, rank, outputs, count):
    vectors, left, right = sample_gaussian(seed, (count, width), (width, rank), (rank, outputs))
    reader = left @ right
    rowspace, nullspace = decompose(vectors, reader)
    weights = numpy.linalg.lstsq(reader.numpy(), vectors.T.numpy(), rcond=1e-9)[0]
    assert_close(rowspace, (reader @ torch.from_numpy(weights)).T)
    assert_close(rowspace + nullspace, vectors)
    assert (nullspace @ reader).abs().max() < 1e-9


@seeded_settings
@given(seed=seeds, dimensions=sizes)
def test_patch_depends_only_on_span_and_preserves_complement(seed, dimensions):
    base, source, span, mixing = sample_gaussian(
        seed, (5, 9), (5, 9), (dimensions, 9), (12, dimensions)
    )
    patched = patch_subspace(base, source, span)
    complement = torch.linalg.svd(span).Vh[dimensions:]
    assert_close(patched @ span.T, source @ span.T)
    assert_close(patched @ complement.T, base @ complement.T)
    assert_close(patch_subspace(base, source, mixing @ span), patched)
    assert len(orthonormal_basis(mixing @ span)) == dimensions


def test_component_below_rounding_error_is_zero():
    reader, base, source = (tensor.float() for tensor in sample_gaussian(0, (9, 3), (9,), (9,)))
    nullspace = decompose(reader.sum(dim=1), reader).nullspace
    assert not nullspace.any()
    assert torch.equal(patch_subspace(base, source, nullspace), base)


@pytest.mark.parametrize(
    ("vectors", "message"),
    [
        (torch.ones(5), "has 5 entries, but the reader's input has 4"),
        (torch.ones(1, 1, 4), r"shape \[width\] or \[k, width\]"),
        (torch.ones(0, 4), "not \\[0, 4\\]"),
        (torch.tensor([1, 2, 3, torch.nan]), "not finite"),
    ],
)
def test_invalid_subspace_is_rejected(vectors, message):
    with pytest.raises(LabError, match=message):
        decompose(vectors, torch.ones(4, 2))
