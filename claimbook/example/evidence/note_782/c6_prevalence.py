"""C6: every unused MLP between a feature's writer and its reader admits the illusion (§7, E)."""

from functools import partial

import ioi_figures
from ioi_setup import create_search, load_shared_results
from run_params import get_choice

from claimbook.evidence import Run
from claimbook.lab import Estimate, Model, Site, corpus, ioi, load_model
from claimbook.lab.studies.mlp_geometry import (
    compute_spectrum,
    count_text_tokens,
    estimate_fidelity,
)
from claimbook.lab.studies.position_study import create_patcher
from claimbook.lab.sweep import evaluate_mlp


def measure(run: Run) -> dict[str, float | Estimate]:
    """Run the search and the decomposition test of §4.4 in each MLP."""
    params = run.params
    is_trained = get_choice(run, "direction", "trained", "untrained") == "trained"
    searches, _, mlps = load_shared_results(run)
    run.progress("Loading the model")
    model = load_model(params["model"])
    if sites := [Site("mlp_post", layer) for layer in params["other_layers"] if layer not in mlps]:
        search, epochs = create_search(run, model, sites), params["epochs"] if is_trained else 0
        searches |= {site: search.fit_site(site, epochs) for site in sites}
        del search
        pairs = ioi.swapped_pairs(model, params["test_pairs"], seed=run.seed)
        test = create_patcher(model, pairs, sites)
        for site in sites:
            mlps[site.layer] = evaluate_mlp(test.at(site), searches[site].selected_fit)

    measured, mlps = measure_geometry(run, model), dict(sorted(mlps.items()))
    fldds = {layer: mlp.estimate_fldds() for layer, mlp in mlps.items()}
    run.figure("The decomposition test in each MLP", ioi_figures.plot_sweep(fldds))
    rows = [
        {"MLP": layer}
        | {f"{name} FLDD, %": fldd for name, fldd in fldds[layer].items()}
        | {"das accuracy, %": mlp.outcomes["das"].accuracy()}
        | {"nullspace norm": mlp.parts.nullspace.norm()}
        for layer, mlp in mlps.items()
    ]
    run.table("The decomposition test in each MLP", rows)
    mlp_sites = (Site("mlp_post", layer) for layer in mlps)
    ioi_figures.attach_searches(run, {site: searches[site] for site in mlp_sites})
    for layer, row in fldds.items():
        measured |= {f"mlp{layer}_{name}_fldd": fldd for name, fldd in row.items()}
    return measured


def measure_geometry(run: Run, model: Model) -> dict[str, float | Estimate]:
    """E.5 and E.3: W_out has full rank, and GELU roughly preserves inner products."""
    count, padding = run.params["texts"], run.params["padding"]
    length = count_text_tokens(run.params["text_tokens"], padding)
    seed, progress = run.seed, partial(run.progress, "Text and r²")
    passages = corpus.load(
        model, count * length, run.params["corpus"], seed=seed, progress=progress
    )
    texts = passages.tokens[passages.mask][: count * length].view(count, length)
    spectra = [compute_spectrum(model.mlp_reader(n)) for n in range(model.n_layers)]
    fits = estimate_fidelity(model, texts, spectra, padding, seed=seed, progress=progress)
    run.figure("How well GELU preserves inner products", ioi_figures.plot_r_squared(fits))
    ioi_figures.attach_geometry(run, spectra, fits)
    return {
        "d_model": model.bridge.cfg.d_model,
        "lowest_rank": min(spectrum.rank for spectrum in spectra),
        "smallest_singular_value": min(float(spectrum.singular_values[0]) for spectrum in spectra),
        "r_squared": fits[0].mean,
        "r_squared_padded": fits[max(fits)].mean,
    }
