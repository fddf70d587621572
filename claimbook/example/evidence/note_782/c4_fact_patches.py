"""C4: DAS changes facts in many MLPs, but only with the nullspace part of its direction (§6.1)."""

import fact_figures
from fact_setup import LayerResults, load_patches
from run_params import get_choice
from torch.nn.functional import cosine_similarity

from claimbook.evidence import Run
from claimbook.lab import Estimate, decompose, facts, load_model, pair_das


def measure(run: Run) -> dict[str, float | Estimate]:
    is_trained = get_choice(run, "direction", "trained", "random") == "trained"
    layers, depth = run.params["layers"], run.params["pooled_depth"]
    pairs, fitted = load_patches(run, layers)
    model = load_model(run.params["model"])
    early = [layer for layer in layers if layer / model.n_layers <= depth]
    if not early:
        raise ValueError(f"layers must have one within pooled_depth {depth}, got {layers}")

    results = LayerResults()
    for patcher in pair_das.patchers(model, facts.tokenize_pairs(model, pairs), layers):
        # Each pair gets its own direction, at the last token of the subject.
        directions = fitted[patcher.layer] if is_trained else patcher.random_directions(run.seed)
        rowspace, nullspace = decompose(directions, model.mlp_reader(patcher.layer))
        results[patcher.layer] = {
            # Figure 7: is the source's object now the top token?
            "das_success": 100 * patcher.hits(directions),
            "rowspace_success": 100 * patcher.hits(rowspace),
            "full_success": 100 * patcher.hits(),
            # Figures 25 and 26: does the unread part follow the gap between the two subjects?
            "nullspace_cosine": cosine_similarity(nullspace, patcher.source - patcher.base).abs(),
            "nullspace_norm": nullspace.norm(dim=1),
        }

    results.attach_table(run, "Means by layer, with success in percent")
    run.figure("Success by layer", fact_figures.plot_success(results, model.n_layers))
    return {name: results.estimate_mean(name, early) for name in results[early[0]]}
