"""Patches, DAS and related analyses, on IOI in GPT-2 Small."""

import pytest
import torch
from torch.testing import assert_close

from claimbook.lab import (
    ALL,
    LabError,
    Patcher,
    RandomMLP,
    Site,
    activations,
    attention_gradients,
    decompose,
    fit_das,
    ioi,
    mean_direction,
    writer_sites,
    written_differences,
)

MLP, STREAM = Site("mlp_post", 8), Site("resid_post", 8)


@pytest.fixture(scope="module")
def patcher(gpt2):
    record = [STREAM, Site("ln2_out", 8), Site("resid_post", 11), *writer_sites(8)]
    return Patcher(gpt2, ioi.swapped_pairs(gpt2, 12), MLP, record=record)


@pytest.fixture(scope="module")
def gradients(gpt2, patcher):
    return ioi.compute_name_mover_gradients(gpt2, patcher.pairs, STREAM)


def sample_gaussian(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


def test_final_residual_patch_gives_source_logits(gpt2, patcher):
    pairs, outcome = patcher.pairs, patcher.at(Site("resid_post", 11)).patch()
    for prompts, actual in (pairs.base, outcome.clean), (pairs.source, outcome.patched):
        logits = gpt2.bridge(prompts.tokens)[torch.arange(12), prompts.lengths - 1]
        rival, target = logits.gather(1, pairs.answers).T
        assert_close(actual, rival - target, rtol=0, atol=1e-3)
    assert outcome.clean.mean() > 2


def test_hit_requires_target_as_vocabulary_argmax(gpt2):
    base, source = ["Monday, Tuesday,"] * 2, ["one, two, three,"] * 2
    pairs = gpt2.pair(base, source, targets=[" four", " five"], rivals=[" Wednesday"] * 2)
    outcome = Patcher(gpt2, pairs, Site("resid_post", 11)).patch()
    assert (outcome.patched < 0).all()
    assert outcome.hits.tolist() == [True, False]


def test_only_mlp_rowspace_affects_output(gpt2, patcher):
    rowspace, nullspace = decompose(patcher.source - patcher.base, gpt2.mlp_reader(8))
    full_outcome, nullspace_outcome = patcher.patch(), patcher.patch(nullspace)
    assert (full_outcome.patched - full_outcome.clean).abs().max() > 0.1
    assert_close(nullspace_outcome.patched, nullspace_outcome.clean, rtol=0, atol=1e-3)
    assert_close(patcher.patch(rowspace).patched, full_outcome.patched, rtol=0, atol=1e-3)


def test_query_reader_matches_head_queries(gpt2, patcher):
    tokens = patcher.pairs.base[:1].tokens
    names = ["blocks.9.hook_resid_pre", "blocks.9.attn.hook_q"]
    _, cache = gpt2.bridge.run_with_cache(tokens, names_filter=names)
    stream, queries = cache[names[0]][0], cache[names[1]][0, :, 6]
    actual = stream @ gpt2.query_reader([(9, 6)]) / stream.std(dim=1, correction=0, keepdim=True)
    assert_close(actual - actual[-1], queries - queries[-1], rtol=0, atol=1e-3)


def test_query_reader_folds_rms_norm(load_tiny_model):
    model = load_tiny_model("llama")
    sites = [Site("resid_pre", 1), Site("q", 1, 3)]
    stream, queries = activations(model, model.tokenize([[1, 2, 3]]), sites, ALL).values()
    scale = stream.square().mean(dim=1, keepdim=True).sqrt()
    assert_close(stream @ model.query_reader([(1, 3)]) / scale, queries, rtol=0, atol=1e-4)


def test_attention_gradients_match_finite_differences(gpt2, patcher, gradients):
    pairs, step, scores = (
        patcher.pairs,
        0.02 * sample_gaussian(768),
        "blocks.10.attn.hook_attn_scores",
    )

    def compute_score_gap(shift):
        def add_shift(stream, hook):
            return torch.cat([stream[:, :-1], stream[:, -1:] + shift], dim=1)

        with gpt2.bridge.hooks(fwd_hooks=[(STREAM.hook_name, add_shift)]):
            _, cache = gpt2.bridge.run_with_cache(pairs.base[3:4].tokens, names_filter=scores)
        last = cache[scores][0, 0, -1]
        return last[pairs.first_name[3]] - last[pairs.second_name[3]]

    assert_close(
        gradients[3, 2] @ step,
        (compute_score_gap(step) - compute_score_gap(-step)) / 2,
        rtol=0.02,
        atol=0,
    )


def test_gradient_direction_steers_and_is_written_by_s_inhibition_heads(patcher, gradients):
    direction = mean_direction(gradients)
    assert patcher.at(STREAM).centred().patch(direction).fldd().value > 60
    contributions = written_differences(patcher, direction)
    base, source = patcher.recorded[STREAM]
    assert_close(sum(contributions.values()), (base - source) @ direction, rtol=0, atol=1e-3)
    largest = sorted(contributions, key=lambda name: contributions[name].abs().mean())[-4:]
    assert set(largest) == {"7.3", "7.9", "8.6", "8.10"}


@pytest.mark.parametrize(("loss", "dimensions"), [("cross_entropy", 1), ("logit_difference", 3)])
def test_das_finds_steering_subspace(patcher, loss, dimensions):
    stream = patcher.at(STREAM)
    initial_fit, fit = (
        fit_das(stream, dimensions, loss=loss, epochs=n, batch_size=6) for n in (0, 10)
    )
    assert_close(fit.basis @ fit.basis.T, torch.eye(dimensions))
    assert fit.losses[-1] < fit.losses[0]
    assert abs(stream.patch(initial_fit.basis).fldd().value) < 5
    assert stream.patch(fit.basis).fldd().value > 80


def test_fit_is_deterministic_for_seed(patcher):
    first, repeated, other = (fit_das(patcher, epochs=1, seed=seed).basis for seed in (1, 1, 2))
    assert torch.equal(first, repeated)
    assert abs(first @ other.T) < 0.5


def test_random_mlp_with_original_weights_matches_original_patch(gpt2, patcher):
    output, original_mlp = patcher.at(Site("mlp_out", 8)), gpt2.block(8).mlp
    mlp = RandomMLP(output)
    mlp_output = mlp.graft(output).base @ mlp.W_out + mlp.b_out
    assert_close(mlp_output.norm(dim=1).mean(), output.base.norm(dim=1).mean())
    mlp.W_in, mlp.b_in, mlp.W_out = original_mlp.W_in, original_mlp.b_in, original_mlp.W_out
    span = (patcher.source - patcher.base)[:2]
    actual, expected = mlp.graft(output).patch(span), patcher.patch(span)
    assert_close(actual.patched, expected.patched, rtol=0, atol=1e-3)


@pytest.mark.parametrize(
    ("invalid_call", "message"),
    [
        (lambda p: Patcher(p.model, p.pairs, Site("z", 12)), "no layer 12"),
        (lambda p: p.patch(torch.ones(768)), "768 entries, but the activation has 3072"),
        (lambda p: p.at(Site("z", 10)), "z of layer 10 was not recorded"),
        (
            lambda p: p.through(lambda activation: activation[:, :5]),
            r"decoder of shape \[5, 3072\]",
        ),
        (lambda p: fit_das(p, loss="hinge"), "no loss 'hinge'"),
        (lambda p: fit_das(p, 0), "1 to 3072 dimensions, not 0"),
        (lambda p: fit_das(p, batch_size=0), "batch_size must be at least 1, got 0"),
        (lambda p: RandomMLP(p), "must patch mlp_out of layer 8"),
        (lambda p: written_differences(p, torch.ones(3072)), r"shape \[768\]"),
        (
            lambda p: attention_gradients(
                p.model, p.pairs.base, MLP, [(8, 0)], p.pairs.first_name, p.pairs.second_name
            ),
            "all of them after mlp_post of layer 8",
        ),
    ],
)
def test_invalid_argument_raises_lab_error(patcher, invalid_call, message):
    with pytest.raises(LabError, match=message):
        invalid_call(patcher)
