"""THEORY-998: causal traces of factual recall (arXiv 2202.05262, §2 and Appendix B)."""

from functools import partial

from claimbook.evidence import Run
from claimbook.lab import Estimate, circuits, facts, load_model, mean
from claimbook.lab.analysis.circuit_plots import plot_layer_curves
from claimbook.lab.studies import fact_tracing


def measure(run: Run) -> dict[str, float | Estimate]:
    params = run.params
    candidates, model = facts.load(params["facts_file"]), load_model(params["model"])

    # B.1: facts that the model knows, scored by the probability of their object.
    run.progress("Finding the facts that the model knows")
    known = fact_tracing.sample_known_facts(
        model, candidates, params["max_fact_count"], seed=run.seed
    )
    prompts = fact_tracing.tokenize_facts(model, known)
    probability = circuits.Probability(facts.answers(model, known))

    # §2.1: add noise to the subject, and restore one token's state. B.2: a single MLP or attention
    # layer does little, so restore a window of them. Every trace has the same noise.
    components = {
        "state": ("resid_post", 1),
        "mlp": ("mlp_out", params["window"]),
        "attention": ("attn_out", params["window"]),
    }
    subject, final = {}, {}
    for name, (kind, window) in components.items():
        trace = circuits.trace_states(
            model,
            prompts,
            probability,
            "subject",
            kind=kind,
            positions=[params["subject_token"], -1],
            window=window,
            sample_count=params["noise_sample_count"],
            seed=run.seed,
            progress=partial(run.progress, f"Restoring {kind}"),
        )
        at_subject, at_final = 100 * trace.indirect_effects.transpose(0, 1)
        subject[name] = fact_tracing.estimate_curve(at_subject)
        final[name] = fact_tracing.estimate_curve(at_final)

    # §2.2: average indirect effects at the early site and at the late site.
    subject_title = f"{params['subject_token']} subject token"
    panels = {
        title: {name: curve.effects for name, curve in curves.items()}
        for title, curves in {subject_title: subject, "last token": final}.items()
    }
    run.figure("Causal traces", plot_layer_curves(panels, "average indirect effect, points"))
    return {
        "fact_count": len(known),
        "clean_probability": mean(100 * trace.clean),
        "corrupted_probability": mean(100 * trace.corrupted),
        "total_effect": mean(100 * trace.total_effects),
        **{f"subject_{name}_peak": curve.peak for name, curve in subject.items()},
        **{f"subject_{name}_depth": curve.depth for name, curve in subject.items()},
        **{f"final_{name}_peak": curve.peak for name, curve in final.items()},
    }
