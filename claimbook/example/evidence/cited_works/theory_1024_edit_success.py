"""THEORY-1024: does causal tracing predict where ROME succeeds? (arXiv 2301.04213, §4)"""

from functools import partial

import torch
from torch import Tensor

from claimbook.evidence import Run
from claimbook.lab import circuits, corpus, covariance, edits, every_token, facts, load_model, rome
from claimbook.lab.analysis.circuit_plots import plot_layer_scatter
from claimbook.lab.core.estimates import Estimate, estimate_maximum, estimate_minimum, mean
from claimbook.lab.studies import fact_tracing
from claimbook.lab.studies.edit_regression import estimate_explained_variance


def trace_and_edit(run: Run) -> tuple[circuits.Trace, Tensor]:
    """Return the causal trace of known facts, and ROME's rewrite scores [fact, layer] on them."""
    params, layers, seed = run.params, run.params["layers"], run.seed
    candidates, model = facts.load(params["facts_file"]), load_model(params["model"])
    known = fact_tracing.sample_known_facts(model, candidates, params["max_fact_count"], seed=seed)

    # §3.2: add noise to the subject, and restore a window of MLPs at each token in turn.
    trace = circuits.trace_states(
        model,
        fact_tracing.tokenize_facts(model, known),
        circuits.Probability(facts.answers(model, known)),
        "subject",
        kind="mlp_out",
        layers=layers,
        window=params["window"],
        sample_count=params["noise_sample_count"],
        seed=seed,
        progress=partial(run.progress, "Tracing"),
    )

    # §3.3 and §3.4: inject a false object in each layer, and score it on the fact's own prompt.
    texts = corpus.load(model, params["tokens_per_neuron"] * len(model.mlp_reader(0)), seed=seed)
    sigmas = covariance.estimate(model, texts, layers)
    requests = fact_tracing.sample_counterfacts(model, known, candidates, seed=seed)
    prefixes = rome.sample_prefixes(model, params["rome_prefix_count"], seed=seed)
    editor = rome.Editor(model, requests, layers, prefixes)
    clean, scores = every_token.logits(model, editor.bare), []
    for layer in layers:
        edit = editor.fit(layer, sigmas[layer], progress=partial(run.progress, f"ROME {layer}"))
        edited = edits.logits(model, editor.bare, edit)
        scores.append(100 * edits.rewrite_scores(clean, edited, editor.targets))
    return trace, torch.stack(scores, dim=1)


def measure(run: Run) -> dict[str, float | Estimate]:
    shared = {name: run.params[name] for name in run.params if name != "discard_untraced_edits"}
    trace, scores = run.cached(trace_and_edit, **shared)
    rewrites = [mean(column) for column in scores.T]

    # §4.1 and §4.3: regress the score on the layer and on the fractional tracing effect.
    effects, traceable = fact_tracing.compute_restored_fractions(trace), trace.total_effects > 0
    effects, scores = effects[traceable], scores[traceable]
    if run.params["discard_untraced_edits"]:
        scores = scores * (effects > effects.median(dim=0).values)
    r2 = estimate_explained_variance(scores, effects)

    labels = "fractional tracing effect", "rewrite score, %"
    run.figure("Each edit", plot_layer_scatter(run.params["layers"], effects, scores, *labels))
    return {
        "fact_count": len(scores),
        "clean_probability": mean(100 * trace.clean),
        "corrupted_probability": mean(100 * trace.corrupted),
        "best_layer_rewrite": estimate_maximum(rewrites),
        "lowest_rewrite_before_last": estimate_minimum(rewrites[:-1]),
        **{f"{name}_r2": value for name, value in r2._asdict().items()},
        "added_r2_before_last": estimate_explained_variance(scores[:, :-1], effects[:, :-1]).added,
    }
