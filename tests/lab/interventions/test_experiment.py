"""Logits and gradients under arbitrary interventions, against plain TransformerLens hooks."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from claimbook.lab import ALL, Experiment, Intervention, LabError, Site, activations, load_model
from claimbook.lab.circuits import LogitDifference
from claimbook.lab.core.sites import HEAD_KINDS, HOOKS
from tests.lab.plain_hooks import list_positions, run_prompt

MODELS = ["gpt2", "neox", "neox, sequential", "llama", "mistral", "qwen2", "qwen3", "llama, relu"]


def score_logits(logits, rows, positions):
    """A metric that depends on all logits, and on the row and position."""
    return logits.log_softmax(dim=1)[torch.arange(len(rows)), 7 * rows + positions]


def compute_factor(gain, rows, positions):
    return gain * (1 + rows / 4 - positions / 8)


def scale_site(site, positions, gain):
    def scale_values(values, rows, positions):
        # Later keys have the score -inf, whose product has no gradient.
        return values.nan_to_num(neginf=0) * compute_factor(gain, rows, positions)[:, None]

    return Intervention(site, positions, scale_values)


def compute_reference(model, prompts, scalings, scored):
    values = []
    for row in range(len(prompts)):
        edits = [
            (site, index, compute_factor(gain, torch.tensor(row), index).mul)
            for site, positions, gain in scalings
            for index in list_positions(prompts, positions, row)
        ]
        positions = torch.tensor(list_positions(prompts, scored, row))
        logits = run_prompt(model, prompts, row, edits)[0][positions]
        values.append(score_logits(logits, torch.full_like(positions, row), positions).mean())
    return torch.stack(values)


def assert_matches_hooks(model, prompts, variants, baseline=(), scored=-1, atol=2e-4, **options):
    """Compare values and gradients. A variant and `baseline` are lists of `(site, positions)`."""
    gains = torch.linspace(0.3, 1.7, 4 * len(variants)).view(-1, 4).requires_grad_()
    constants = [(site, positions, 0.5) for site, positions in baseline]
    variants = [
        [(*target, gain) for target, gain in zip(variant, variant_gains, strict=False)]
        for variant, variant_gains in zip(variants, gains, strict=True)
    ]
    interventions = [scale_site(*scaling) for scaling in constants]
    experiment = Experiment(
        model, prompts, score_logits, interventions=interventions, scored=scored, **options
    )
    actual = experiment.run_variants([[scale_site(*each) for each in v] for v in variants])
    expected = torch.stack(
        [compute_reference(model, prompts, [*constants, *each], scored) for each in variants]
    )
    torch.testing.assert_close(actual, expected, rtol=0, atol=atol)
    gradient, expected_gradient = (
        torch.autograd.grad(each.sum() + 0 * gains.sum(), gains)[0] for each in (actual, expected)
    )
    torch.testing.assert_close(gradient, expected_gradient, rtol=5 * atol, atol=5 * atol)
    return experiment, expected_gradient


def list_kinds(model):
    has_resid_mid = Site("resid_mid", 0).hook_name in model.bridge.hook_dict
    return [kind for kind in HOOKS if has_resid_mid or kind != "resid_mid"]


def assert_every_kind_matches_hooks(model, layer, atol=2e-4):
    prompts = model.tokenize([[9, 310, 21, 402, 53], [9, 310, 76]], named={"span": slice(1, 3)})
    sites = [Site(kind, layer, 1 if kind in HEAD_KINDS else None) for kind in list_kinds(model)]
    variants = [[(site, "span")] for site in sites]
    experiment, gradients = assert_matches_hooks(model, prompts, variants, atol=atol)
    assert (gradients[:, 0] != 0).all()
    return experiment


@pytest.mark.parametrize("name", MODELS)
def test_every_kind_matches_hooks_on_random_weights(load_tiny_model, name):
    experiment = assert_every_kind_matches_hooks(load_tiny_model(name), 1)
    assert experiment.resumes == (name != "llama, relu")


def test_every_kind_matches_hooks_on_gpt2(gpt2):
    assert assert_every_kind_matches_hooks(gpt2, 8, 1e-3).resumes


def test_every_kind_matches_hooks_on_smollm():
    model = load_model("HuggingFaceTB/SmolLM2-135M", device="cpu")
    assert assert_every_kind_matches_hooks(model, 22, 1e-3).resumes


@pytest.mark.parametrize("name", ["gpt2", "neox", "qwen3", "llama, relu"])
@settings(max_examples=25, derandomize=True, database=None, deadline=None)
@given(data=st.data())
def test_random_interventions_match_hooks(load_tiny_model, name, data):
    model = load_tiny_model(name)
    # With three distinct tokens, prefixes and prompts repeat. Token 0 is also the padding.
    token_lists = st.lists(st.integers(0, 2), min_size=1, max_size=6)
    prompts = model.tokenize(data.draw(st.lists(token_lists, min_size=1, max_size=4)))
    size = prompts.tokens.numel()
    masks = st.lists(st.booleans(), min_size=size, max_size=size).map(
        lambda cells: torch.tensor(cells).view_as(prompts.tokens)
    )
    positions = st.sampled_from([None, 0, ALL, slice(2, 4), slice(-2, None)]) | masks
    layers = st.integers(0, 2)
    sites = st.builds(Site, st.sampled_from(list_kinds(model)), layers) | st.builds(
        Site, st.sampled_from(HEAD_KINDS), layers, st.integers(0, 1)
    )
    targets = st.lists(st.tuples(sites, positions), max_size=3)
    assert_matches_hooks(
        model,
        prompts,
        data.draw(st.lists(targets, min_size=1, max_size=3)),
        data.draw(targets),
        scored=data.draw(st.sampled_from([-1, 0, ALL])),
        memory=data.draw(st.sampled_from([0, 2**30])),
        atol=5e-4,
    )


@pytest.mark.parametrize("name", ["llama", "llama, relu"])
def test_read_activations_match_hooks(load_tiny_model, name):
    model = load_tiny_model(name)
    prompts = model.tokenize([[4, 5, 6, 7], [4, 5, 8]])
    sites = [Site("pattern", 2, 3), Site("k", 2, 1), Site("z", 1), Site("resid_post", 2)]
    negate = Intervention(Site("mlp_out", 0), 1, lambda values, rows, positions: -values)
    experiment = Experiment(model, prompts, score_logits)
    for edits, actual in [
        ([], activations(model, prompts, sites, slice(1, None))),
        ([], experiment.read_activations(sites, slice(1, None))),
        (
            [(negate.site, 1, torch.neg)],
            experiment.read_activations(sites, slice(1, None), [negate]),
        ),
    ]:
        readers = [run_prompt(model, prompts, row, edits)[1] for row in (0, 1)]
        for site in sites:
            cells = (0, 1), (0, 2), (0, 3), (1, 1), (1, 2)
            rows = [readers[row](site, position).flatten() for row, position in cells]
            expected = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)
            torch.testing.assert_close(actual[site], expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("memory", [0, 2**30])
def test_results_do_not_depend_on_batches(load_tiny_model, memory):
    model = load_tiny_model("gpt2")
    tokens = torch.randint(3, (150, 30), generator=torch.Generator().manual_seed(0))
    variants = [[scale_site(site, slice(20, None), 0.5)] for site in model.list_heads()]

    def run_variants(rows):
        metric = LogitDifference(rows, rows + 1)
        prompts = model.tokenize(tokens[rows])
        # The factor depends on the row, so each subset is scaled as its rows are in the whole.
        remapped = [
            [Intervention(i.site, i.positions, lambda v, r, p, i=i: i.transform(v, rows[r], p))]
            for (i,) in variants
        ]
        return Experiment(model, prompts, metric, memory=memory).run_variants(remapped)

    subset = torch.tensor([149, 0, 70])
    expected = run_variants(subset)
    torch.testing.assert_close(
        run_variants(torch.arange(150))[:, subset], expected, rtol=0, atol=1e-4
    )


@pytest.mark.parametrize(
    ("transform", "metric", "message"),
    [
        (
            lambda values, *_: None,
            score_logits,
            r"z of head 0.1 must return .* \[1, 16\].*got None",
        ),
        (lambda values, *_: values[:, :3], score_logits, r"got shape \[1, 3\]"),
        (lambda values, *_: values, lambda logits, *_: logits.mean(), "one value for each of 1"),
        (None, LogitDifference(torch.arange(2), torch.arange(2)), "for 2 prompts, got 1"),
    ],
)
def test_invalid_transform_or_metric_is_rejected(load_tiny_model, transform, metric, message):
    model = load_tiny_model("gpt2")
    intervention = Intervention(Site("z", 0, 1), -1, transform)
    with pytest.raises(LabError, match=message):
        Experiment(model, model.tokenize([[1, 2]]), metric).run([intervention])
