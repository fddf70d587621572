import numpy
import pytest
import torch

from claimbook.lab import LabError, centre
from claimbook.lab.studies import mlp_geometry
from claimbook.lab.studies.mlp_geometry import (
    compute_spectrum,
    count_text_tokens,
    estimate_fidelity,
)

TEXT = "The ferry left at dawn, and by noon the island had sunk below a grey and restless horizon."


@pytest.fixture(scope="module")
def spectra(gpt2):
    return [compute_spectrum(gpt2.mlp_reader(layer)) for layer in range(2)]


def test_spectrum_matches_svd(gpt2):
    W_out = gpt2.mlp_reader(8)
    actual, expected = compute_spectrum(W_out), numpy.linalg.svdvals(W_out.double().numpy())
    assert actual.singular_values.tolist() == pytest.approx(expected[::-1], rel=1e-6)
    assert actual.rank == 768
    assert compute_spectrum(centre(W_out)).rank == 767


@pytest.mark.parametrize(("padding_fraction", "pad_count"), [(0, 0), (0.25, 6)])
def test_r_squared_matches_reference_regression(
    gpt2, spectra, padding_fraction, pad_count, monkeypatch
):
    monkeypatch.setattr(mlp_geometry, "QUADRUPLES_PER_TEXT", 6000)
    text = gpt2.tokenize([TEXT], bos=False).tokens[:, :18]
    actual = estimate_fidelity(gpt2, text, spectra, [0.25])[padding_fraction]

    tokens = torch.tensor([[50256, *text[0], *[50256] * pad_count]])
    _, cache = gpt2.bridge.run_with_cache(tokens, attention_mask=torch.ones_like(tokens))
    rng = numpy.random.default_rng(0)
    i, j, k, m = numpy.argsort(rng.random((50_000, 18 + pad_count)))[:, :4].T
    for layer in range(2):
        x, hidden = (
            cache[f"blocks.{layer}.mlp.hook_{at}"][0, 1:].numpy() for at in ("pre", "post")
        )
        rowspace_basis = numpy.linalg.qr(gpt2.mlp_reader(layer).numpy()).Q
        z = hidden - hidden @ rowspace_basis @ rowspace_basis.T
        a, b = (g[i, k] - g[i, m] - g[j, k] + g[j, m] for g in (x @ x.T, z @ z.T))
        assert actual.layers[layer].value == pytest.approx(
            numpy.corrcoef(a, b)[0, 1] ** 2, abs=0.03
        )
    assert actual.mean == actual.layers[1]


def test_text_and_padding_fit_context_length(gpt2, spectra):
    length = count_text_tokens(1024, [0.1, 0.27])
    assert 1020 <= 1 + round(length / 0.73) <= 1024
    with pytest.raises(LabError, match="the model has 1024"):
        estimate_fidelity(gpt2, torch.zeros(1, length, dtype=torch.long), spectra, [0.5])


@pytest.mark.parametrize(("length", "padding"), [(100, [1]), (100, [-0.1]), (4, [])])
def test_invalid_length_or_padding_is_rejected(length, padding):
    with pytest.raises(LabError):
        count_text_tokens(length, padding)
