"""C5: fact patches and rank-1 edits can stand in for each other (§6.3, §6.4, D.4 to D.7)."""

from functools import partial
from typing import NamedTuple

import fact_figures
import torch
from fact_setup import LayerResults, load_patches
from run_params import get_choice
from torch import Tensor
from torch.nn.functional import cosine_similarity, normalize

from claimbook.evidence import Run
from claimbook.lab import corpus, covariance, decompose, edits, every_token, facts, load_model, rome
from claimbook.lab.edit_lemmas import least_variance_error, same_output_error
from claimbook.lab.pair_das import patchers

REWRITES = "rome_rewrite", "subspace_rewrite", "rowspace_rewrite"
SUBSPACES = "fitted", "random"


class Conversions(NamedTuple):
    layer_count: int
    lemma_errors: dict[str, float]
    patches: LayerResults
    edits_by_subspace: dict[str, LayerResults]


def measure(run: Run) -> dict[str, object]:
    subspace = get_choice(run, "subspace", *SUBSPACES)
    shared = {name: run.params[name] for name in run.params if name != "subspace"}
    layer_count, lemma_errors, patches, by_subspace = run.cached(
        convert_patches_and_edits, **shared
    )
    results = by_subspace[subspace]
    patches.attach_table(run, "From patch to edit: percentages by layer")
    results.attach_table(run, "From edit to subspace: medians by layer", quantile=0.5)
    run.figure("Rewrite scores by layer", fact_figures.plot_rewrite_scores(results, layer_count))
    return {
        **lemma_errors,
        **{name: patches.estimate_mean(name) for name in patches[min(patches)]},
        **{name: results.estimate_median(name) for name in REWRITES},
        **{f"{name}_mean": results.estimate_mean(name) for name in REWRITES[:2]},
        **{name: results.estimate_mean_of_medians(name) for name in ("cosine", "variance_ratio")},
        "rowspace_rewrite_max": results.estimate_maximum("rowspace_rewrite"),
        "scale_at_floor": results.estimate_mean("scale_at_floor"),
    }


def convert_patches_and_edits(run: Run) -> Conversions:
    """Convert patches to edits, and ROME's edits to both `SUBSPACES`: the control shares this."""
    params = run.params
    patch_layers, rome_layers = params["patch_layers"], params["rome_layers"]
    pairs, directions = load_patches(run, params["shared_layers"] + patch_layers)
    model = load_model(params["model"])
    tokenized = facts.tokenize_pairs(model, pairs)
    prefixes = rome.sample_prefixes(model, params["rome_prefixes"], seed=run.seed)
    editor = rome.Editor(model, [pair.counterfact for pair in pairs], rome_layers, prefixes)

    # Σ in every layer. The first ROME layer keeps its activations, to check Lemma D.1 on them.
    tokens = params["tokens_per_neuron"] * len(model.mlp_reader(rome_layers[0]))
    layers, progress = patch_layers + rome_layers, partial(run.progress, "Text and covariances")
    texts = corpus.load(model, tokens, params["text_file"], seed=run.seed, progress=progress)
    sigmas = covariance.estimate(model, texts, layers, keep=rome_layers[:1], progress=progress)

    # From a patch to an edit, which acts at every token (Lemma D.2, Figure 28).
    patches, d2_errors = LayerResults(), []
    for layer, patcher in zip(patch_layers, patchers(model, tokenized, patch_layers), strict=True):
        patch = patcher.base, patcher.source, directions[layer]
        edit = edits.from_patch(model, layer, *patch, sigmas[layer])
        d2_errors.append(same_output_error(edit, model.mlp_reader(layer), *patch))
        patched = patcher.logits(directions[layer]).argmax(dim=1)
        edited = edits.logits(model, tokenized.base, edit).argmax(dim=1)
        patches[layer] = {
            "patch_success": 100 * (patched == tokenized.targets),
            "edit_success": 100 * (edited == tokenized.targets),
            "same_top_token": 100 * (edited == patched),
        }

    # From a ROME edit to the intervention x ↦ x − (v·x)v (Lemma D.1, Figures 8 and 9).
    results = {name: LayerResults() for name in SUBSPACES}
    clean = every_token.logits(model, editor.bare)

    def score_edit(edit: edits.Edits) -> Tensor:
        return edits.rewrite_scores(clean, edits.logits(model, editor.bare, edit), editor.targets)

    for layer in rome_layers:
        sigma, progress = sigmas[layer], partial(run.progress, f"ROME in layer {layer}")
        edit = editor.fit(layer, sigma, steps=params["rome_steps"], progress=progress)
        if layer == rome_layers[0]:
            d1_error = least_variance_error(edit, editor.keys(layer), sigma)
        fitted, is_at_floor = edits.to_subspace(model, edit, sigma)
        noise = torch.randn(fitted.shape, generator=torch.Generator().manual_seed(run.seed))
        vectors = {"fitted": fitted, "random": normalize(noise) * fitted.norm(dim=1, keepdim=True)}
        rome_scores = score_edit(edit)
        for name, v in vectors.items():
            subspace = edits.from_subspace(model, layer, v)
            rowspace = decompose(v, model.mlp_reader(layer)).rowspace
            results[name][layer] = {
                "rome_rewrite": rome_scores,
                "subspace_rewrite": score_edit(subspace),
                "rowspace_rewrite": score_edit(edits.from_subspace(model, layer, rowspace)),
                "cosine": cosine_similarity(v, edit.b).abs(),
                "variance_ratio": subspace.variance(sigma) / edit.variance(sigma),
                "scale_at_floor": 100 * is_at_floor,
            }
    errors = {"lemma_d1_error": d1_error, "lemma_d2_error": max(d2_errors)}
    return Conversions(model.n_layers, errors, patches, results)
