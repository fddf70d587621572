"""The lab's patched logits and gradients, against plain TransformerLens hooks."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional

from claimbook.lab import (
    LabError,
    Model,
    Pairs,
    Patcher,
    Prompts,
    Site,
    activations,
    every_token,
    load_model,
)
from claimbook.lab.core.sites import HOOKS, KEY_AXIS_KINDS

KINDS = [kind for kind in HOOKS if kind not in KEY_AXIS_KINDS]
LLAMA_FAMILY = ["llama", "llama3", "mistral", "qwen2", "qwen3"]
PARALLEL_KINDS = [kind for kind in KINDS if kind != "resid_mid"]


@pytest.fixture(scope="module")
def pythia():
    return load_model("EleutherAI/pythia-160m", device="cpu")


def create_mixed_pairs(model):
    """Return pairs with mixed lengths, shared prefixes, and inner and final patch positions."""
    base = model.tokenize(
        ["The Eiffel Tower is in", "The Eiffel Tower, which was built of iron, stands in", "Rome"],
        at=["Tower", "iron", -1],
    )
    source = model.tokenize(["The Colosseum is in", "Big Ben stands in", "I like Oslo"], at=-2)
    targets, rivals = [" Rome", " London", " and"], [" Paris", " France", " is"]
    return model.pair(base, source, targets=targets, rivals=rivals)


def get_unpadded_prompt(prompts, row):
    return prompts.tokens[row : row + 1, : prompts.lengths[row]], int(prompts.positions[row])


def compute_hooked_logits(model, pairs, site, basis):
    """Compute reference logits one pair at a time, without padding or the lab's passes."""
    name, bridge, logits = site.hook_name, model.bridge, []
    # A tensor written to hook_resid_mid reaches only the MLP, so add the change upstream.
    target_hook_name = Site("attn_out", site.layer).hook_name if site.kind == "resid_mid" else name

    def read_activation(tokens, position):
        _, cache = bridge.run_with_cache(tokens, names_filter=[name], stop_at_layer=site.layer + 1)
        return cache[name][0, position].flatten()

    for row in range(len(pairs)):
        tokens, position = get_unpadded_prompt(pairs.base, row)
        change = (
            (
                read_activation(*get_unpadded_prompt(pairs.source, row))
                - read_activation(tokens, position)
            )
            @ basis.T
            @ basis
        )

        def add_change(activation, hook, position=position, change=change):
            activation = activation.clone()
            activation[0, position] += change.view_as(activation[0, position])
            return activation

        logits.append(
            bridge.run_with_hooks(tokens, fwd_hooks=[(target_hook_name, add_change)])[0, -1]
        )
    return torch.stack(logits)


def assert_matches_hooks(patcher, dimensions, tolerance=1e-3):
    """Compare log-probabilities (`tolerance` is absolute) and gradients (relative to the norm)."""
    pairs, generator = patcher.pairs, torch.Generator().manual_seed(dimensions)
    vectors = torch.randn(dimensions, patcher.width, generator=generator)
    # A random direction alone would move the logits too little for an error to show.
    vectors[0] = 0.1 * functional.normalize(vectors[0], dim=0)
    vectors[0] += functional.normalize((patcher.source - patcher.base).sum(dim=0), dim=0)
    basis = torch.linalg.qr(vectors.T).Q.T.contiguous().requires_grad_()
    actual = patcher.logits(basis, torch.arange(len(pairs)))
    expected = compute_hooked_logits(patcher.model, pairs, patcher.site, basis)
    torch.testing.assert_close(
        actual.log_softmax(1), expected.log_softmax(1), rtol=0, atol=tolerance
    )
    actual_gradient, expected_gradient = (
        torch.autograd.grad(functional.cross_entropy(logits, pairs.targets), basis)[0]
        for logits in (actual, expected)
    )
    assert (
        actual_gradient - expected_gradient
    ).norm() <= tolerance * expected_gradient.norm() + 1e-6
    return expected_gradient.norm()


@pytest.fixture(scope="module")
def gpt2_patcher(gpt2):
    sites = [Site(kind, 8) for kind in KINDS]
    return Patcher(gpt2, create_mixed_pairs(gpt2), sites[0], record=sites)


@pytest.fixture(scope="module")
def pythia_patcher(pythia):
    sites = [Site(kind, 7) for kind in PARALLEL_KINDS]
    return Patcher(pythia, create_mixed_pairs(pythia), sites[0], record=sites)


@pytest.mark.parametrize("kind", KINDS)
def test_gpt2_resumed_pass_matches_hooks(gpt2_patcher, kind):
    patcher = gpt2_patcher.at(Site(kind, 8))
    assert patcher.resumes
    assert assert_matches_hooks(patcher, 1 + 3 * (KINDS.index(kind) % 2)) > 0.01


@pytest.mark.parametrize("kind", PARALLEL_KINDS)
def test_pythia_resumed_pass_matches_hooks(pythia_patcher, kind):
    patcher = pythia_patcher.at(Site(kind, 7))
    assert patcher.resumes
    # Pythia's logits are near 800, where float32 has low absolute precision.
    assert assert_matches_hooks(patcher, 1 + 3 * (KINDS.index(kind) % 2), 5e-3) > 0.01


def test_smollm_resumed_pass_matches_hooks():
    model = load_model("HuggingFaceTB/SmolLM2-135M", device="cpu")
    sites = [Site(kind, 22) for kind in KINDS]
    patcher = Patcher(model, create_mixed_pairs(model), sites[0], record=sites)
    assert patcher.resumes
    for site in sites:
        assert assert_matches_hooks(patcher.at(site), 2) > 1e-3


def test_prompt_longer_than_sliding_window_falls_back_to_hooks(load_tiny_model):
    model = load_tiny_model("mistral")
    base, source = (model.tokenize([range(start, start + 20)], at=3) for start in (0, 50))
    patcher = Patcher(model, model.pair(base, source, targets=[1], rivals=[2]), Site("z", 0))
    assert not patcher.resumes
    assert assert_matches_hooks(patcher, 1, 1e-4) > 1e-6


def test_parallel_block_rejects_resid_mid(pythia):
    with pytest.raises(LabError, match="no resid_mid of layer 3"):
        Patcher(pythia, create_mixed_pairs(pythia), Site("resid_mid", 3))


@pytest.mark.parametrize("memory", [2**30, 0], ids=["stored", "low memory"])
@pytest.mark.parametrize(
    ("name", "kind"),
    [(name, kind) for name in ("gpt2", "neox, sequential", *LLAMA_FAMILY) for kind in KINDS]
    + [("neox", kind) for kind in PARALLEL_KINDS],
)
def test_supported_architectures_match_hooks_at_every_site(load_tiny_model, name, kind, memory):
    model = load_tiny_model(name)
    patcher = Patcher(model, create_mixed_pairs(model), Site(kind, 1), memory=memory)
    assert patcher.resumes
    assert assert_matches_hooks(patcher, 1 if memory else 3, 1e-4) > 1e-4


@pytest.mark.parametrize(
    ("name", "kind"), [("llama, relu", kind) for kind in KINDS] + [("gpt2, scaled by layer", "z")]
)
def test_unsupported_architecture_falls_back_to_hooks(load_tiny_model, name, kind):
    model = load_tiny_model(name)
    patcher = Patcher(model, create_mixed_pairs(model), Site(kind, 1))
    assert not patcher.resumes
    assert assert_matches_hooks(patcher, 2, 1e-4) > 1e-4


@st.composite
def draw_prompts(draw, count):
    """Draw from three tokens, so that prefixes and prompts repeat. Token 0 is also the padding."""
    rows = [draw(st.lists(st.integers(0, 2), min_size=1, max_size=7)) for _ in range(count)]
    positions = [draw(st.integers(0, len(row) - 1)) for row in rows]
    tokens = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, rows)), batch_first=True)
    return Prompts(tokens, torch.tensor(list(map(len, rows))), torch.tensor(positions))


@pytest.mark.parametrize("name", ["gpt2", "neox", "llama", "llama, relu"])
@settings(max_examples=20, derandomize=True, database=None, deadline=None)
@given(data=st.data())
def test_random_prompts_and_sites_match_hooks(load_tiny_model, name, data):
    count = data.draw(st.integers(1, 5))
    base, source = data.draw(draw_prompts(count)), data.draw(draw_prompts(count))
    pairs = Pairs(base, source, torch.arange(count), torch.arange(count) + 1)
    sites = st.builds(Site, st.sampled_from(PARALLEL_KINDS), st.integers(0, 2))
    first, second = data.draw(sites), data.draw(sites)
    patcher = Patcher(load_tiny_model(name), pairs, first, record=[second]).at(second)
    assert_matches_hooks(patcher, data.draw(st.integers(1, 4)), 2e-4)


def test_row_and_token_selection_across_batches(load_tiny_model):
    model, generator = load_tiny_model("neox"), torch.Generator().manual_seed(0)
    lengths = torch.randint(4, 30, (300,), generator=generator)
    base, source = (
        Prompts(torch.randint(3, (300, 30), generator=generator), lengths, lengths // 2)
        for _ in range(2)
    )
    pairs = Pairs(base, source, torch.arange(300), torch.arange(300) + 1)
    site, rows = Site("resid_post", 0), torch.tensor([299, 0, 150, 0])
    selected_pairs = Pairs(base[rows], source[rows], pairs.targets[rows], pairs.rivals[rows])
    rival, target = (
        compute_hooked_logits(model, selected_pairs, site, torch.eye(32))
        .gather(1, selected_pairs.answers)
        .T
    )
    patcher = Patcher(model, pairs, site)
    torch.testing.assert_close(patcher.logits(None, rows, selected_pairs.answers)[:, 0], rival)
    torch.testing.assert_close(patcher.patch().patched[rows], rival - target)


def test_activations_match_run_with_cache(gpt2):
    prompts = create_mixed_pairs(gpt2).base
    sites = [Site(kind, layer) for kind in KINDS for layer in (0, 11)]
    actual = activations(gpt2, prompts, sites)
    for row in range(len(prompts)):
        tokens, position = get_unpadded_prompt(prompts, row)
        _, cache = gpt2.bridge.run_with_cache(tokens)
        for site in sites:
            expected = cache[site.hook_name][0, position].flatten()
            torch.testing.assert_close(actual[site][row], expected, rtol=1e-4, atol=1e-3)


def test_user_hook_applies_even_if_first_prompt_is_unaffected(gpt2):
    def ablate_late_tokens(z, hook):
        return z * (torch.arange(z.shape[1]) < 9)[:, None, None]

    pairs, site = create_mixed_pairs(gpt2), Site("mlp_post", 8)
    assert pairs.base.lengths[0] <= 9 < pairs.base.lengths[1]
    unhooked = Patcher(gpt2, pairs, site).patch().clean
    with gpt2.bridge.hooks(fwd_hooks=[("blocks.9.attn.hook_z", ablate_late_tokens)]):
        patcher = Patcher(gpt2, pairs, site)
        assert not patcher.resumes
        assert_matches_hooks(patcher, 1)
        assert abs(patcher.patch().clean[1] - unhooked[1]) > 0.05
    assert Patcher(gpt2, pairs, site).resumes


def test_modified_module_falls_back_to_hooks(load_tiny_model, monkeypatch):
    model = load_tiny_model("gpt2")
    monkeypatch.setattr(model.block(2).mlp.original_component.act, "forward", torch.relu)
    patcher = Patcher(model, create_mixed_pairs(model), Site("mlp_post", 1))
    assert not patcher.resumes
    assert_matches_hooks(patcher, 1)
    prompts = model.tokenize(["The cat sat on the"])
    expected = model.bridge(prompts.tokens)[:, -1]
    torch.testing.assert_close(every_token.logits(model, prompts), expected)


def test_compatibility_mode_falls_back_to_hooks(load_tiny_model):
    model = load_model(load_tiny_model("gpt2").bridge.cfg.model_name, device="cpu")
    model.bridge.enable_compatibility_mode()
    patcher = Patcher(Model(model.bridge), create_mixed_pairs(model), Site("resid_mid", 1))
    assert not patcher.resumes
    assert_matches_hooks(patcher, 1)
