"""Ablations, sweeps, path patching and causal tracing, against plain TransformerLens hooks."""

from functools import partial

import pytest
import torch

from claimbook.lab import ALL, Experiment, LabError, Site, circuits
from claimbook.lab.circuits import LogitDifference, Mean, Probability, Resample, Zero
from tests.lab.plain_hooks import list_positions, run_prompt, set_value

ROWS = range(4)
GROUPS = torch.tensor([7, 3, 7, 3])
assert_close = partial(torch.testing.assert_close, rtol=1e-4, atol=2e-4, equal_nan=True)


@pytest.fixture(scope="module", params=["gpt2", "neox", "qwen2", "llama, relu"])
def model(load_tiny_model, request):
    return load_tiny_model(request.param)


def tokenize_groups(model, seed):
    """Return prompts of 6 and 4 tokens by turns, with a common first token."""
    tokens = torch.randint(1000, (4, 6), generator=torch.Generator().manual_seed(seed))
    tokens[:, 0] = 0
    spans = [slice(seed + 1, seed + 3), slice(1, 3)] * 2
    return model.tokenize([tokens[row, : 6 - 2 * (row % 2)] for row in ROWS], named={"span": spans})


@pytest.fixture(scope="module")
def experiment(model):
    metric = LogitDifference(torch.arange(4), torch.arange(4) + 10)
    return Experiment(model, tokenize_groups(model, 0), metric)


@pytest.fixture(scope="module")
def source(model):
    return tokenize_groups(model, 1)


@pytest.fixture(scope="module")
def source_readers(model, source):
    return [run_prompt(model, source, row)[1] for row in ROWS]


def run_edits(experiment, list_edits):
    """Return the logit differences with the edits `list_edits(row)`."""
    model, prompts = experiment.model, experiment.prompts
    logits = [run_prompt(model, prompts, row, list_edits(row))[0][-1] for row in ROWS]
    return torch.stack([logits[row][row] - logits[row][row + 10] for row in ROWS])


def list_resample_edits(experiment, source, source_readers, site, positions, row):
    aligned = (list_positions(each, positions, row) for each in (experiment.prompts, source))
    return [
        set_value(site, index, source_readers[row](site, source_index))
        for index, source_index in zip(*aligned, strict=True)
    ]


@pytest.mark.parametrize(
    ("kind", "positions"), [("z", -1), ("z", ALL), ("v", "span"), ("q", -1), ("pattern", ALL)]
)
def test_site_sweep_matches_hooks(experiment, source, source_readers, kind, positions):
    sites = experiment.model.list_heads(kind)
    effects = circuits.sweep_sites(experiment, sites, positions, Resample(source))
    list_edits = partial(list_resample_edits, experiment, source, source_readers)
    expected = [run_edits(experiment, partial(list_edits, site, positions)) for site in sites]
    assert_close(effects.values, torch.stack(expected))
    assert_close(effects.baseline, run_edits(experiment, lambda row: []))
    assert (effects.values - effects.baseline).abs().max() > 0.01
    changes = [effects.estimate_change(site).value for site in effects.rank_sites()]
    assert changes == pytest.approx(sorted(effects.changes.tolist()), abs=1e-2, rel=1e-3)


@pytest.mark.parametrize("is_ablated", [False, True])
def test_sweep_patches_common_prefix_where_it_differs(model, is_ablated):
    prompts, source = (
        model.tokenize([[1, 2, 3, 4], [1, 2, 3, last]], named={"span": [span, ALL]})
        for span, last in [(slice(1, 3), 5), (slice(2, 4), 6)]
    )
    experiment = Experiment(model, prompts, LogitDifference(torch.arange(2), torch.arange(2) + 9))
    if is_ablated:
        ablation = circuits.build_ablation(experiment, [Site("mlp_out", 0)], 1, Zero())
        experiment = experiment.with_interventions(ablation)
    arguments = experiment, [Site("resid_pre", 1)], "span", Resample(source)
    expected = experiment.run(circuits.build_ablation(*arguments))
    assert_close(circuits.sweep_sites(*arguments).values[0], expected)


def test_zero_ablation_of_several_sites_is_a_baseline(experiment):
    first, second = [Site("z", 0, 1), Site("mlp_out", 1)], [Site("k", 2, 0), Site("z", 0, 0)]
    ablated = experiment.with_interventions(circuits.build_ablation(experiment, first, 1, Zero()))
    edits = [set_value(site, 1, 0.0) for site in first]
    assert_close(ablated.baseline, run_edits(experiment, lambda row: edits))
    edits += [set_value(site, 0, 0.0) for site in second]
    actual = ablated.run(circuits.build_ablation(ablated, second, 0, Zero()))
    assert_close(actual, run_edits(experiment, lambda row: edits))


def test_pooled_mean_averages_all_selected_tokens(experiment, source, source_readers):
    site = Site("mlp_out", 0)
    values = [
        source_readers[row](site, p) for row in ROWS for p in list_positions(source, ALL, row)
    ]
    mean = torch.stack(values).mean(dim=0)
    ablation = circuits.build_ablation(experiment, [site], ALL, Mean(source, pool_positions=True))

    def list_edits(row):
        return [set_value(site, index, mean) for index in list_positions(source, ALL, row)]

    assert_close(experiment.run(ablation), run_edits(experiment, list_edits))


def test_circuit_ablation_keeps_only_circuit(experiment, source, source_readers):
    circuit = {Site("z", 0, 1): "span", Site("z", 2, 0): -1, Site("z", 1, 1): ALL}

    def list_edits(row):
        group = [source_readers[other] for other in ROWS if GROUPS[other] == GROUPS[row]]
        return [
            set_value(site, index, sum(read(site, index) for read in group) / len(group))
            for site in experiment.model.list_heads()
            for index in list_positions(source, ALL, row)
            if index not in list_positions(experiment.prompts, circuit.get(site, slice(0)), row)
        ]

    ablation = circuits.build_circuit_ablation(experiment, circuit, Mean(source, GROUPS))
    assert_close(experiment.run(ablation), run_edits(experiment, list_edits))


@pytest.mark.parametrize(
    ("positions", "receivers", "freeze_mlps"),
    [
        (-1, [], False),
        (-1, [], True),
        (ALL, [Site("q", 2, 1), Site("q", 1, 0)], False),
        ("span", [Site("v", 2, 1)], True),
    ],
)
def test_path_sweep_matches_hooks(
    experiment, source, source_readers, positions, receivers, freeze_mlps
):
    model, prompts = experiment.model, experiment.prompts
    senders = [Site("z", 0, 1), Site("z", 1, 0), Site("mlp_out", 0), Site("z", 2, 1)]

    def list_edits(sender, row):
        read_clean, indices = run_prompt(model, prompts, row)[1], list_positions(prompts, ALL, row)
        frozen = model.list_layers("z") + model.list_layers("mlp_out") * freeze_mlps
        edits = [set_value(site, i, read_clean(site, i)) for site in frozen for i in indices]
        edits += list_resample_edits(experiment, source, source_readers, sender, positions, row)
        if not receivers:
            return edits
        read_frozen = run_prompt(model, prompts, row, edits)[1]
        changed = list_positions(prompts, positions, row)
        return [set_value(site, i, read_frozen(site, i)) for site in receivers for i in changed]

    effects = circuits.sweep_paths(
        experiment,
        senders,
        positions,
        Resample(source),
        receivers=receivers,
        freeze_mlps=freeze_mlps,
    )
    expected = [run_edits(experiment, partial(list_edits, sender)) for sender in senders]
    assert_close(effects.values, torch.stack(expected))
    assert (effects.values - effects.baseline).abs().max() > 1e-3


@pytest.mark.parametrize(("kind", "window"), [("resid_post", 1), ("mlp_out", 2)])
def test_causal_trace_matches_hooks(model, kind, window):
    prompts = model.tokenize([[1, 2, 3, 4], [1, 5, 6]], named={"subject": [slice(1, 3), 1]})
    targets = torch.tensor([8, 9])
    trace = circuits.trace_states(
        model, prompts, Probability(targets), "subject", kind=kind, window=window, sample_count=2
    )
    generator = torch.Generator().manual_seed(0)
    noise_std = 3 * model.bridge.embed.weight[[2, 3, 5]].std()
    noise = iter(noise_std * torch.randn(6, 32, generator=generator))
    expected = torch.full((3, 4, 2), torch.nan)

    def compute_probability(row, samples, edits):
        runs = [run_prompt(model, prompts, row, sample + edits)[0] for sample in samples]
        return sum(logits[-1].softmax(dim=0)[targets[row]] for logits in runs) / len(runs)

    for row in 0, 1:
        subject, read_clean = (
            list_positions(prompts, "subject", row),
            run_prompt(model, prompts, row)[1],
        )
        samples = [[(Site("resid_pre", 0), i, next(noise).add) for i in subject] for _ in range(2)]
        assert_close(trace.clean[row], compute_probability(row, [[]], []), atol=0, rtol=1e-3)
        assert_close(trace.corrupted[row], compute_probability(row, samples, []), atol=0, rtol=1e-3)
        for layer in range(3):
            sites = [Site(kind, each) for each in range(max(layer + 1 - window, 0), layer + 1)]
            for index in list_positions(prompts, ALL, row):
                edits = [set_value(site, index, read_clean(site, index)) for site in sites]
                expected[layer, index, row] = compute_probability(row, samples, edits)
    assert_close(trace.restored, expected, atol=0, rtol=1e-3)


def test_misaligned_replacements_are_rejected(experiment, source):
    def assert_rejected(replacement, message, positions=ALL):
        with pytest.raises(LabError, match=message):
            circuits.build_ablation(experiment, [Site("z", 0)], positions, replacement)

    assert_rejected(Resample(source[:2]), "source must have 4 prompts, got 2")
    assert_rejected(Resample(source[torch.tensor([1, 0, 2, 3])]), "6 tokens of prompt 0 but 4")
    assert_rejected(Mean(source), "4 tokens of reference prompt 1 but 6")
    assert_rejected(Mean(source, GROUPS, GROUPS + 1), "No reference prompt is in the group 8")
    assert_rejected(Zero(), "selects no token", slice(9, 10))
    with pytest.raises(LabError, match="mlp_out of layer 0 is in circuit but not in components"):
        circuits.build_circuit_ablation(experiment, {Site("mlp_out", 0): ALL}, Zero())
