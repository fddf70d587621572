import pytest
import torch
from torch.nn.functional import normalize

from claimbook.lab import LabError, Prompts, covariance, edits, facts, pair_das, rome
from claimbook.lab.covariance import Covariance
from claimbook.lab.edit_lemmas import least_variance_error, same_output_error
from claimbook.lab.edits import Edits
from claimbook.lab.facts import Fact, FactPair

LAYER = 3
HIDDEN_HOOK = f"blocks.{LAYER}.mlp.hook_post"
LANGUAGE_TEMPLATE, CREATOR_TEMPLATE = "The mother tongue of {} is", "{} was created by"
REQUESTS = [
    Fact(LANGUAGE_TEMPLATE, "Vladimir Putin", "French"),
    Fact(CREATOR_TEMPLATE, "Windows Vista", "Nintendo"),
]
PREFIXES = ["It rained all day. ", "So. "]
TEXTS = ["One", "The cat sat on the mat", "Two dogs ran"]


@pytest.fixture(scope="module")
def sigma(gpt2):
    """The covariance over the default facts as sentences, which is faster than sampling text."""
    all_facts = facts.load()
    sentences = [f"{fact.prompt} {fact.object}." for fact in all_facts + all_facts[::-1]]
    texts = [" ".join(sentences[start : start + 9]) for start in range(0, len(sentences), 9)]
    return covariance.estimate(gpt2, gpt2.tokenize(texts, bos=False), [LAYER], keep=[LAYER])[LAYER]


@pytest.fixture(scope="module")
def editor(gpt2):
    return rome.Editor(gpt2, REQUESTS, [LAYER], PREFIXES)


@pytest.fixture(scope="module")
def fitted_edits(editor, sigma):
    return editor.fit(LAYER, sigma)


def compute_reference_logits(model, text, hooks=()):
    return model.bridge.run_with_hooks(text, prepend_bos=False, fwd_hooks=list(hooks))[0, -1]


def create_random_edits(model, layer, count):
    generator = torch.Generator().manual_seed(0)
    d_mlp, d_model = model.mlp_reader(layer).shape
    a, b = (torch.randn(count, size, generator=generator).double() for size in (d_model, d_mlp))
    return Edits(layer, a, normalize(b))


@pytest.mark.parametrize("name", ["gpt2", "neox", "llama"])
def test_covariance_matches_unpadded_activations(load_tiny_model, name):
    model = load_tiny_model(name)
    texts = [f"{fact.prompt} {fact.object}" for fact in facts.load()[::6]]
    sigmas = covariance.estimate(model, model.tokenize(texts, bos=False), [2, 0])
    caches = [model.bridge.run_with_cache(text, prepend_bos=False)[1] for text in texts]
    for layer, sigma in sigmas.items():
        hidden = torch.cat([cache[f"blocks.{layer}.mlp.hook_post"][0] for cache in caches]).double()
        probes = create_random_edits(model, layer, 5).b
        expected = (hidden @ probes.T).square().mean(dim=0)
        torch.testing.assert_close(sigma.moment(probes), expected, rtol=1e-4, atol=0)


def test_covariance_stays_accurate_with_first_token_outlier(gpt2):
    tokens = torch.randint(50000, (100, 50), generator=torch.Generator().manual_seed(0))
    texts = Prompts(tokens, torch.full([100], 50), torch.full([100], 49))
    sigma = covariance.estimate(gpt2, texts, [2], keep=[2])[2]
    keys = sigma.samples[0][1:9]
    assert least_variance_error(Edits(2, torch.ones(8, 768), sigma.solve(keys)), keys, sigma) < 1e-4


def test_covariance_rejects_too_few_tokens(gpt2):
    with pytest.raises(LabError, match="too few for the covariance of 3072 neurons"):
        covariance.estimate(gpt2, gpt2.tokenize(TEXTS), [0])
    with pytest.raises(LabError, match="singular"):
        Covariance(torch.ones(3, 3))


@pytest.mark.parametrize("name", ["gpt2", "neox", "llama"])
def test_virtual_edits_match_weight_edits(load_tiny_model, name):
    model = load_tiny_model(name)
    edit = create_random_edits(model, 1, len(TEXTS))
    actual = edits.logits(model, model.tokenize(TEXTS, bos=False), edit)
    for index, text in enumerate(TEXTS):
        with edits.applied(model, edit, index):
            torch.testing.assert_close(
                actual[index], compute_reference_logits(model, text), rtol=0, atol=1e-3
            )
        assert not torch.allclose(actual[index], compute_reference_logits(model, text), atol=1e-2)


def test_applied_edit_restores_weights_on_exit(gpt2):
    weights = dict(gpt2.bridge.original_model.named_parameters())
    before = {name: weight.clone() for name, weight in weights.items()}
    edit = create_random_edits(gpt2, LAYER, 1)

    def list_changed_weights():
        bits = {name: weight.view(torch.int32) for name, weight in weights.items()}
        return [name for name in bits if not bits[name].equal(before[name].view(torch.int32))]

    with edits.applied(gpt2, edit):
        assert len(list_changed_weights()) == 1
    assert not list_changed_weights()
    with pytest.raises(KeyboardInterrupt), edits.applied(gpt2, edit):
        raise KeyboardInterrupt
    assert not list_changed_weights()


def test_rome_changes_only_target_fact_in_transformers(gpt2, editor, fitted_edits):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    network = AutoModelForCausalLM.from_pretrained("openai-community/gpt2").requires_grad_(False)
    tokenizer = AutoTokenizer.from_pretrained("openai-community/gpt2")
    weight = network.transformer.h[LAYER].mlp.c_proj.weight
    original, lab_logits = weight.clone(), edits.logits(gpt2, editor.bare, fitted_edits)

    def compute_logits(text):
        return network(**tokenizer(text, return_tensors="pt")).logits[0, -1]

    def predict_next_word(text):
        return tokenizer.decode(compute_logits(text).argmax())

    def is_confident(fact):
        # A near tie, such as one between the object and " the", can flip under any small change.
        (first, second), (token, _) = compute_logits(fact.prompt).softmax(0).topk(2)
        return first > 1.5 * second and tokenizer.decode(token) == f" {fact.object}"

    unrelated = list(filter(is_confident, facts.load()[5::16]))
    assert len(unrelated) >= 5
    for request, a, b, expected in zip(
        REQUESTS, fitted_edits.a, fitted_edits.b, lab_logits, strict=True
    ):
        weight.copy_(original)
        assert predict_next_word(request.prompt) != f" {request.object}"
        weight += torch.outer(b, a).float()
        assert predict_next_word(request.prompt) == f" {request.object}"
        assert all(predict_next_word(fact.prompt) == f" {fact.object}" for fact in unrelated)
        torch.testing.assert_close(expected, compute_logits(request.prompt), rtol=0, atol=2e-3)


def test_batched_value_search_matches_single_request_reference(load_tiny_model):
    model, steps, name = load_tiny_model("gpt2"), 8, "blocks.0.hook_mlp_out"
    editor = rome.Editor(model, REQUESTS, [0], PREFIXES)
    edit = editor.fit(0, Covariance(torch.eye(128)), steps=steps)
    request = REQUESTS[0]
    _, cache = model.bridge.run_with_cache(request.prompt, prepend_bos=False)
    output_norm, delta = cache[name][0, -2].norm(), torch.zeros(32, requires_grad=True)

    def compute_log_probabilities(text, position):
        def add_delta(output, hook):
            return output.index_add(
                1, torch.tensor([output.shape[1] + position]), delta[None, None]
            )

        return compute_reference_logits(model, text, [(name, add_delta)]).log_softmax(0)

    clean, adam = (
        compute_log_probabilities(request.subject, -1).detach(),
        torch.optim.Adam([delta], lr=0.5),
    )
    for _ in range(steps - 1):
        prompt_log_probabilities = [
            compute_log_probabilities(prefix + request.prompt, -2) for prefix in ["", *PREFIXES]
        ]
        edited = compute_log_probabilities(request.subject, -1)
        kl_divergence = torch.nn.functional.kl_div(clean, edited, log_target=True, reduction="sum")
        surprisal = -torch.stack(prompt_log_probabilities)[:, model.token(" French")].mean()
        adam.zero_grad()
        (surprisal + 0.0625 * kl_divergence + 0.5 * delta.norm() / output_norm**2).backward()
        adam.step()
        delta.data *= (4 * output_norm / delta.detach().norm()).clamp(max=1)
    added = edit.added(cache["blocks.0.mlp.hook_post"][0, -2].expand(2, -1))[0]
    torch.testing.assert_close(added.float(), delta.detach(), rtol=0, atol=1e-2)


def test_rome_prefixes_alternate_short_and_long(gpt2):
    prefixes = rome.sample_prefixes(gpt2, 4)
    assert all(prefix.endswith(". ") for prefix in prefixes)
    assert min(map(len, prefixes[1::2])) > max(map(len, prefixes[::2]))


def test_lemma_d1_holds_only_for_rome_b(editor, fitted_edits, sigma):
    keys = editor.keys(LAYER)
    assert least_variance_error(fitted_edits, keys, sigma) < 1e-4
    assert least_variance_error(fitted_edits._replace(b=keys), keys, sigma) > 1


def test_edit_from_patch_reproduces_patched_output(gpt2, sigma):
    pair = FactPair(
        Fact(LANGUAGE_TEMPLATE, "Vladimir Putin", "Russian"),
        Fact(LANGUAGE_TEMPLATE, "Victor Hugo", "French"),
    )
    (patcher,) = pair_das.patchers(gpt2, facts.tokenize_pairs(gpt2, [pair]), [LAYER])
    base, source = patcher.base, patcher.source
    unit, output = normalize(source), f"blocks.{LAYER}.hook_mlp_out"
    edit = edits.from_patch(gpt2, LAYER, base, source, 3 * unit, sigma)
    with edits.applied(gpt2, edit):
        edited = gpt2.bridge.run_with_cache(pair.base.prompt, names_filter=output)[1][output]
    patched = gpt2.block(LAYER).mlp.out(base + ((source - base) @ unit.T) * unit)
    torch.testing.assert_close(edited[:, -2], patched, rtol=0, atol=1e-4)
    patch = gpt2.mlp_reader(LAYER), base, source, unit
    assert same_output_error(edit, *patch) < 1e-4
    assert same_output_error(edit._replace(b=1.01 * edit.b), *patch) == pytest.approx(
        0.01, rel=0.01
    )


def test_subspace_intervention_matches_its_edit(gpt2, editor):
    vectors = 4 * create_random_edits(gpt2, LAYER, 2).b.float()
    actual = edits.logits(gpt2, editor.bare, edits.from_subspace(gpt2, LAYER, vectors))
    for request, v, logits in zip(REQUESTS, vectors, actual, strict=True):
        hook = HIDDEN_HOOK, lambda x, hook, v=v: x - (x @ v)[..., None] * v
        expected = compute_reference_logits(gpt2, request.prompt, [hook])
        torch.testing.assert_close(logits, expected, rtol=0, atol=2e-3)


def test_to_subspace_is_optimal_under_constraint(load_tiny_model):
    model, generator = load_tiny_model("gpt2"), torch.Generator().manual_seed(1)
    hidden = torch.randn(400, 128, generator=generator).double() * torch.linspace(0.2, 3, 128)
    sigma, W = Covariance(hidden.T @ hidden / 400), model.mlp_reader(0).double().T
    single_edit = create_random_edits(model, 0, 1)
    # Flipping a's sign flips that of the best α², so exactly one of the two needs the floor.
    edit = Edits(0, torch.cat([single_edit.a, -single_edit.a]), 3 * single_edit.b.expand(2, -1))
    vectors, floored = edits.to_subspace(model, edit, sigma)
    assert floored.sum() == 1
    torch.testing.assert_close(normalize(vectors @ W.T), normalize(edit.a))
    v, a, b = (tensor[~floored][0] for tensor in (vectors, edit.a, edit.b))
    v.requires_grad_()
    difference = torch.outer(hidden @ b, a) + torch.outer(hidden @ v, W @ v)
    (gradient,) = torch.autograd.grad(difference.square().sum(), v)
    # The directions that keep Wv parallel to a: along v itself, and within W's nullspace.
    allowed = torch.cat([normalize(v.detach()[None]), torch.linalg.svd(W).Vh[32:]])
    assert (allowed @ gradient).norm() < 1e-8 * gradient.norm()


def test_rewrite_score_is_normalized_probability_gain():
    clean, edited = torch.tensor([[0.8, 0.2]]).log(), torch.tensor([[0.2, 0.8]]).log()
    assert edits.rewrite_scores(clean, edited, torch.tensor([1])).item() == pytest.approx(0.75)
