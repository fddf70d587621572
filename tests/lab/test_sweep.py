from dataclasses import replace

import pytest
import torch

from claimbook.lab import LabError, Patcher, Site, decompose, fit_das, ioi
from claimbook.lab.analysis.decomposition import patch_decomposed, run_decomposition_test
from claimbook.lab.sweep import search_direction, sweep_mlps


@pytest.fixture(scope="module")
def pairs(gpt2):
    return ioi.training_pairs(gpt2, 4), ioi.swapped_pairs(gpt2, 4)


@pytest.fixture(scope="module")
def standalone_result(gpt2, pairs):
    """MLP10's direction and outcomes, computed without the sweep."""
    train, test = (Patcher(gpt2, split, Site("mlp_post", 10)) for split in pairs)
    direction = fit_das(train, loss="logit_difference", epochs=3).basis[0]
    return direction, run_decomposition_test(
        test, direction, decompose(direction, gpt2.mlp_reader(10))
    )


@pytest.mark.parametrize("memory", [2**30, 0])
def test_shared_clean_pass_matches_standalone_fit(gpt2, pairs, standalone_result, memory):
    layer_results = sweep_mlps(
        gpt2, *pairs, [10, 8], loss="logit_difference", epochs=3, memory=memory
    )
    direction, outcomes = standalone_result
    assert list(layer_results) == [8, 10]
    assert layer_results[10].fit.basis[0] @ direction > 0.999
    for name, outcome in outcomes.items():
        actual = layer_results[10].outcomes[name]
        torch.testing.assert_close(actual.patched, outcome.patched, atol=2e-3, rtol=0)
        torch.testing.assert_close(actual.clean, outcome.clean, atol=2e-3, rtol=0)
    assert not torch.allclose(
        layer_results[8].outcomes["full"].patched, outcomes["full"].patched, atol=0.01
    )


def test_decomposed_mlp_subspace_matches_rowspace_patch(gpt2, pairs):
    patcher, reader = Patcher(gpt2, pairs[1], Site("mlp_post", 8)), gpt2.mlp_reader(8)
    subspace = (patcher.source - patcher.base)[:2] + reader[:, :2].T
    decomposed = patch_decomposed(patcher, subspace, reader).patched
    rowspace = (reader @ torch.linalg.lstsq(reader, subspace.T).solution).T
    torch.testing.assert_close(decomposed, patcher.patch(rowspace).patched, atol=1e-3, rtol=0)
    assert not torch.allclose(decomposed, patcher.patch(subspace).patched, atol=1e-2)


@pytest.mark.parametrize(("layers", "message"), [([], "one or more"), ([8, 12], "no layer 12")])
def test_invalid_layers_are_rejected(gpt2, pairs, layers, message):
    with pytest.raises(LabError, match=message):
        sweep_mlps(gpt2, *pairs, layers)


@pytest.mark.parametrize("names", [("correct", "reversed"), ("reversed", "correct")])
def test_search_selects_fit_by_validation_fldd(gpt2, names):
    pairs, site = ioi.swapped_pairs(gpt2, 4, ioi.TRAIN), Site("resid_post", 8)
    splits = {
        "correct": pairs,
        "reversed": replace(pairs, targets=pairs.rivals, rivals=pairs.targets),
    }
    validation = Patcher(gpt2, ioi.swapped_pairs(gpt2, 4, ioi.VALIDATION), site)
    train = {name: Patcher(gpt2, splits[name], site) for name in names}
    result = search_direction(train, validation, loss="logit_difference", epochs=8)
    assert result.selected_name == "correct"
    assert result.validation_fldds["correct"] == validation.patch(result.selected_fit.basis).fldd()


def test_validation_names_are_single_tokens_outside_train_and_test(gpt2):
    assert not set(ioi.VALIDATION.names) & {*ioi.TRAIN.names, *ioi.TEST.names}
    assert not set(ioi.VALIDATION.templates) & set(ioi.TEST.templates)
    assert ioi.VALIDATION.for_model(gpt2).names == list(ioi.VALIDATION.names)
