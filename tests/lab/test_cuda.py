"""The lab gives the CPU's results on CUDA. The weights are random, and nothing is downloaded."""

import warnings

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
lazy from tokenizers import ByteLevelBPETokenizer
lazy from transformers import PreTrainedTokenizerFast

from claimbook.lab import (
    ALL,
    Experiment,
    Intervention,
    Patcher,
    Site,
    attention_gradients,
    circuits,
    covariance,
    edits,
    facts,
    fit_das,
    ioi,
    load_model,
    pair_das,
    rome,
)
from claimbook.lab.backends.sampler import Sampler
from claimbook.lab.interventions.das import LOSSES

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="CUDA is not available")

HOOKED_MODEL = "llama, relu"  # no architecture supports its config, so it runs under hooks
RESUMED_MODELS = ["gpt2", "neox", "llama", "qwen3"]
KINDS = ["resid_pre", "q", "k", "v", "z", "attn_out", "mlp_pre", "mlp_post", "resid_post"]
MLP = Site("mlp_post", 1)


@pytest.fixture(scope="module")
def tokenizer():
    """A byte-level BPE in which each word of the facts and of the IOI task is one token."""
    words = [
        word for task in (ioi.TRAIN, ioi.TEST) for part in vars(task).values() for word in part
    ]
    words += [f"{fact.prompt} {fact.object}" for fact in facts.load()]
    bpe = ByteLevelBPETokenizer()
    bpe.train_from_iterator([" " + word for word in words], min_frequency=1, special_tokens=["<s>"])
    return PreTrainedTokenizerFast(tokenizer_object=bpe, bos_token="<s>", eos_token="<s>")


@pytest.fixture(scope="module", params=[*RESUMED_MODELS, HOOKED_MODEL])
def model_name(request):
    return request.param


@pytest.fixture(scope="module")
def models(model_name, save_tiny_model, tokenizer):
    """The same model on the CPU and on the default device, which is CUDA."""
    directory = save_tiny_model(model_name, tokenizer)
    cpu_model, cuda_model = load_model(directory, device="cpu"), load_model(directory)
    assert cuda_model.device.type == "cuda"
    return cpu_model, cuda_model


def assert_devices_agree(models, compute_results):
    """`compute_results(model)` must return equal tensors, on equal devices, for both models."""
    expected, actual = map(compute_results, models)
    torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-3, equal_nan=True)


def build_experiment(model):
    pairs = ioi.swapped_pairs(model, 6)
    metric = circuits.LogitDifference(pairs.rivals, pairs.targets)
    return Experiment(model, pairs.base, metric), pairs


def test_cuda_uses_the_same_backend(models, model_name):
    for model in models:
        assert build_experiment(model)[0].resumes == (model_name != HOOKED_MODEL)


@pytest.mark.parametrize("memory", [2**30, 0])
def test_patcher(models, memory):
    def compute_results(model):
        sites = [Site(kind, 1) for kind in KINDS]
        pairs = ioi.training_pairs(model, 8)
        patcher, results = Patcher(model, pairs, sites[0], record=sites, memory=memory), []
        for view in [*map(patcher.at, sites), patcher.centred()]:
            vectors = torch.randn(2, view.width, generator=torch.Generator().manual_seed(0))
            outcomes = view.patch(), view.patch(vectors), view.patch(vectors.to(model.device))
            results += [view.base, view.source, *map(vars, outcomes)]
        return results

    assert_devices_agree(models, compute_results)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("site", [MLP, Site("z", 1)], ids=str)
def test_fit_das(models, site, loss):
    def compute_results(model):
        patcher = Patcher(model, ioi.training_pairs(model, 12), site)
        return fit_das(patcher, 2, loss=loss, epochs=3, batch_size=5)

    assert_devices_agree(models, compute_results)


def test_attention_gradients(models):
    def compute_results(model):
        pairs, site = ioi.swapped_pairs(model, 4), Site("resid_post", 0)
        return attention_gradients(
            model, pairs.base, site, [(2, 1)], pairs.first_name, pairs.second_name
        )

    assert_devices_agree(models, compute_results)


def test_experiment_values_gradients_and_activations(models):
    def compute_results(model):
        experiment, pairs = build_experiment(model)
        scale = torch.tensor(0.5, device=model.device, requires_grad=True)
        sites = [Site("z", 0, 1), Site("k", 1, 0), Site("pattern", 1, 1), Site("mlp_out", 1)]
        interventions = [
            Intervention(site, slice(3, None), lambda values, rows, positions: scale * values)
            for site in sites
        ]
        values = experiment.run(interventions)
        (gradient,) = torch.autograd.grad(values.sum(), scale)
        knockout = circuits.build_ablation(experiment, sites[:1], ALL, circuits.Zero())
        probability = circuits.Probability(pairs.targets)
        return (
            experiment.baseline,
            values,
            gradient.cpu(),
            experiment.read_activations([Site("pattern", 2), Site("v", 2)], ALL, knockout),
            experiment.with_interventions(knockout).run(interventions[1:]),
            Experiment(model, pairs.base, probability, scored=slice(-3, None)).run(knockout).log(),
        )

    assert_devices_agree(models, compute_results)


@pytest.mark.parametrize("positions", [-1, ALL], ids=["last", "all"])
def test_circuit_sweeps(models, positions):
    def compute_results(model):
        (experiment, pairs), results = build_experiment(model), []
        heads, receivers = model.list_heads(layers=[0, 1]), [Site("q", 2, 0), Site("v", 2, 1)]
        mean = circuits.Mean(pairs.source, pool_positions=True)
        for replacement in circuits.Resample(pairs.source), mean, circuits.Zero():
            arguments = experiment, heads, positions, replacement
            outside = circuits.build_circuit_ablation(
                experiment, {heads[0]: positions}, replacement
            )
            results += [
                circuits.sweep_sites(*arguments).values,
                circuits.sweep_paths(*arguments, freeze_mlps=True).values,
                circuits.sweep_paths(*arguments, receivers=receivers).values,
                experiment.run(outside),
            ]
        return results

    assert_devices_agree(models, compute_results)


def test_causal_tracing(models):
    def compute_results(model):
        experiment, pairs = build_experiment(model)
        return vars(
            circuits.trace_states(
                model, pairs.base, experiment.metric, slice(2, 4), positions=[3, -1], sample_count=2
            )
        )

    assert_devices_agree(models, compute_results)


@pytest.mark.parametrize("top_k", [None, 5])
def test_sampler(models, top_k):
    expected, actual = (
        Sampler(model, 12, top_k=top_k).draw(8, lambda tokens, length: tokens % 6 == 0)
        for model in models
    )
    assert len({len(text) for text in expected}) > 1
    assert actual == expected


def test_fact_patches(models):
    def compute_results(model):
        pairs = facts.tokenize_pairs(model, facts.draw_pairs(model, facts.load(), 6))
        (patcher,) = pair_das.patchers(model, pairs, [MLP.layer])
        directions = patcher.fit(steps=4, rates=[0.06])
        return directions, patcher.logits(directions), patcher.logits()

    assert_devices_agree(models, compute_results)


def estimate_covariance(model, layer):
    tokens = torch.randint(256, (100, 20), generator=torch.Generator().manual_seed(0))
    return covariance.estimate(model, model.tokenize(tokens), [layer], keep=[layer])[layer]


def test_covariance(models):
    def compute_results(model):
        sigma = estimate_covariance(model, 0)
        return sigma.samples, sigma.moment(sigma.samples[0])

    assert_devices_agree(models, compute_results)


def test_fact_edits(models):
    all_facts, layer = facts.load(), 0
    # Both devices share one Σ, since Σ⁻¹ would amplify the rounding error of its estimation.
    sigma = estimate_covariance(models[0], layer)

    def compute_results(model):
        requests = [pair.counterfact for pair in facts.draw_pairs(model, all_facts, 3)]
        editor = rome.Editor(model, requests, [layer], rome.sample_prefixes(model, 2))
        fitted = editor.fit(layer, sigma, steps=4)
        with edits.applied(model, fitted):
            patched = Patcher(model, ioi.swapped_pairs(model, 2), MLP).patch().patched
        imitation = edits.to_subspace(model, fitted, sigma)
        return fitted, edits.logits(model, editor.bare, fitted), patched, imitation.floored

    assert_devices_agree(models, compute_results)


class TransferRecorder(TorchDispatchMode):
    """`shapes` lists each floating-point tensor that an operator moves between host and device."""

    def __init__(self):
        super().__init__()
        self.shapes = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        result = operator(*args, **kwargs or {})
        values = tree_leaves([args, kwargs, result])
        tensors = [each for each in values if torch.is_tensor(each) and each.is_floating_point()]
        devices = {tensor.device.type for tensor in tensors}
        if devices == {"cpu", "cuda"} or (devices == {"cuda"} and isinstance(result, float)):
            self.shapes.append(tuple(tensors[0].shape))
        return result


@pytest.mark.parametrize("model_name", RESUMED_MODELS, indirect=True)
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("site", [MLP, Site("z", 1), Site("resid_post", 0)], ids=str)
def test_das_epoch_transfers_and_waits_for_only_its_mean_loss(models, site, loss):
    _, model = models
    patcher, counts = Patcher(model, ioi.training_pairs(model, 12), site), []
    with warnings.catch_warnings(record=True) as caught, TransferRecorder() as recorder:
        warnings.simplefilter("always")

        def count_events(epoch, epoch_count):
            waits = [each for each in caught if "synchronizing CUDA" in str(each.message)]
            counts.append((len(recorder.shapes), len(waits)))

        torch.cuda.set_sync_debug_mode("warn")
        try:
            fit_das(patcher, 2, loss=loss, epochs=2, batch_size=3, progress=count_events)
        finally:
            torch.cuda.set_sync_debug_mode("default")
    (first_transfer, first_wait), (last_transfer, last_wait) = counts
    assert recorder.shapes[first_transfer:last_transfer] == [()]
    assert last_wait - first_wait == 1, [(each.filename, each.lineno) for each in caught]
