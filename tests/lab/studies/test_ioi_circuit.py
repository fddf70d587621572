"""IOI prompts and the circuit's measurements, against plain TransformerLens hooks."""

from functools import partial

import pytest
import torch

from claimbook.lab import Experiment, LabError, Site, circuits
from claimbook.lab.studies import ioi_circuit
from tests.lab.plain_hooks import get_tokens, list_positions, run_prompt


def build_experiment(model, sample):
    metric = circuits.LogitDifference(sample.io_tokens, sample.s_tokens)
    return Experiment(model, sample.prompts, metric)


def test_named_positions_hold_the_names_and_abc_prompts_differ_only_there(gpt2):
    sample = ioi_circuit.sample_prompts(gpt2, 320)
    prompts, abc, named = sample.prompts, sample.abc_prompts, sample.prompts.named
    assert torch.equal(prompts.tokens[named["io"]], sample.io_tokens)
    assert torch.equal(prompts.tokens[named["s1"]], sample.s_tokens)
    assert torch.equal(prompts.tokens[named["s2"]], sample.s_tokens)
    assert torch.equal(named["after_s1"], named["s1"].roll(1, dims=1))
    assert (prompts.tokens[named["end"]] == gpt2.token(" to")).all()

    is_name = prompts.select_positions(("io", "s1", "s2"))
    assert torch.equal(prompts.tokens != abc.tokens, is_name)
    names = torch.cat([each.tokens[is_name].view(-1, 3) for each in (prompts, abc)], dim=1)
    assert {len(set(row)) for row in names.tolist()} == {5}


def test_each_template_has_one_length_and_both_name_orders_equally(gpt2):
    sample = ioi_circuit.sample_prompts(gpt2, 320)
    io, s1, s2 = (sample.prompts.named[name].nonzero()[:, 1] for name in ("io", "s1", "s2"))
    assert (torch.maximum(io, s1) < s2).all()
    for template_id in range(len(ioi_circuit.TEMPLATES)):
        rows = sample.template_ids == template_id
        assert len(sample.prompts.lengths[rows].unique()) == 1
        assert (io < s1)[rows].long().bincount().tolist() == [20, 20]


def test_sample_depends_on_the_seed_and_needs_a_prompt(gpt2):
    first, same, other = (ioi_circuit.sample_prompts(gpt2, 4, seed=seed) for seed in (0, 0, 1))
    assert torch.equal(first.abc_prompts.tokens, same.abc_prompts.tokens)
    assert not torch.equal(first.io_tokens, other.io_tokens)
    with pytest.raises(LabError, match="count must be at least 1, got 0"):
        ioi_circuit.sample_prompts(gpt2, 0)


def test_offset_gives_26_other_heads_in_the_same_layers(gpt2):
    circuit, shifted = (ioi_circuit.build_circuit(gpt2, offset=offset) for offset in (0, 1))
    assert len(circuit) == len(shifted) == 26
    assert (circuit[Site("z", 4, 11)], shifted[Site("z", 4, 0)]) == ("after_s1", "after_s1")
    assert Site("z", 9, 9) not in shifted


def test_attention_equals_that_under_plain_hooks(gpt2):
    sample = ioi_circuit.sample_prompts(gpt2, 6)
    heads, expected = ioi_circuit.list_heads(gpt2, "s_inhibition"), []
    for row in range(6):
        _, read_activation = run_prompt(gpt2, sample.prompts, row)
        (end,), (s2,) = (list_positions(sample.prompts, name, row) for name in ("end", "s2"))
        expected += [read_activation(Site("pattern", h.layer, h.head), end)[s2] for h in heads]
    attention = ioi_circuit.estimate_attention(build_experiment(gpt2, sample), heads, "s2")
    assert attention.value == pytest.approx(float(torch.stack(expected).mean()), abs=1e-4)


def test_circuit_under_template_means_equals_that_under_plain_hooks(gpt2):
    sample, circuit = ioi_circuit.sample_prompts(gpt2, 4), ioi_circuit.build_circuit(gpt2)
    hook_names = [site.hook_name for site in gpt2.list_layers("z")]

    def compute_expected(row):
        rows = (sample.template_ids == sample.template_ids[row]).nonzero().flatten()
        means = {}

        def store_mean(z, hook, name):
            means[name] = z.mean(dim=0, keepdim=True)

        def ablate_heads(z, hook, name):
            ablated = means[name].clone()
            for site, position in circuit.items():
                if site.hook_name == name:
                    index = 0, *list_positions(sample.prompts, position, row), site.head
                    ablated[index] = z[index]
            return ablated

        for tokens, function in (
            (sample.abc_prompts[rows].tokens, store_mean),
            (get_tokens(sample.prompts, row), ablate_heads),
        ):
            hooks = [(name, partial(function, name=name)) for name in hook_names]
            logits = gpt2.bridge.run_with_hooks(tokens, fwd_hooks=hooks)[0, -1]
        return logits[sample.io_tokens[row]] - logits[sample.s_tokens[row]]

    experiment = build_experiment(gpt2, sample)
    means = circuits.Mean(sample.abc_prompts, groups=sample.template_ids)
    actual = experiment.run(circuits.build_circuit_ablation(experiment, circuit, means))
    expected = torch.stack([compute_expected(row) for row in range(4)])
    torch.testing.assert_close(actual, expected, rtol=0, atol=2e-3)
    share = ioi_circuit.estimate_share(experiment, actual).value
    assert share == pytest.approx(100 * float(expected.sum() / experiment.baseline.sum()), abs=0.1)


def test_drops_are_ratios_of_means_labelled_by_head():
    sites = [Site("z", 10, 0), Site("z", 10, 10), Site("z", 9, 6)]
    values = torch.tensor([[1.0, 1.0], [3.0, 3.0], [1.0, 3.0]])
    effects = circuits.Effects(sites, torch.tensor([1.0, 3.0]), values)
    drops = {label: drop.value for label, drop in ioi_circuit.estimate_drops(effects).items()}
    assert drops == {"10.0": 50, "10.10": -50, "9.6": 0}
    assert ioi_circuit.sum_drops(effects, sites[:2]).tolist() == [-2, 2]
