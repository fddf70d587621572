"""The search and the test that C2, C3 and C6 share. Equal parameters give one computation."""

from collections.abc import Sequence
from typing import NamedTuple

from run_params import get_choice, select_params
lazy from ioi_figures import attach_searches  # so that editing a figure repeats no search

from claimbook.evidence import Run
from claimbook.lab import Model, Site, ioi, load_model
from claimbook.lab.core.file_io import load_direction
from claimbook.lab.studies import position_study
from claimbook.lab.studies.position_study import DirectionReport, PositionSearch, PositionStudy
from claimbook.lab.sweep import SearchResult, SweptMLP, evaluate_mlp

# A source prompt has its own template, or is the base prompt with its opening names swapped.
PAIR_SAMPLERS = {"independent": ioi.training_pairs, "swapped": ioi.swapped_pairs}


class SharedResults(NamedTuple):
    searches: dict[Site, SearchResult]
    reports: dict[Site, DirectionReport]  # at both sites of `layer`
    mlps: dict[int, SweptMLP]  # in `layer` and `layers`


def load_shared_results(run: Run) -> SharedResults:
    """Return the result of `search_and_test`, with no training unless `direction` is `trained`."""
    sizes = "train_pairs", "validation_pairs", "test_pairs", "gradient_prompts"
    params = select_params(run, "model", "layer", "layers", "train_sources", "loss", *sizes)
    for name in "epochs", "side_epochs":
        params[name] = run.params[name] if run.params["direction"] == "trained" else 0
    return run.cached(search_and_test, **params)


def search_and_test(run: Run) -> SharedResults:
    """Fit each site on each kind of source, select on validation pairs, and test once."""
    params, layer = run.params, run.params["layer"]
    run.progress("Loading the model")
    model = load_model(params["model"])
    mlp_site, residual_site = Site("mlp_post", layer), Site("resid_post", layer)
    other_sites = [Site("mlp_post", other) for other in params["layers"] if other != layer]
    sites = [mlp_site, residual_site, *other_sites]
    search = create_search(run, model, sites, position_study.list_random_mlp_sites(layer))
    searches = {site: search.fit_site(site, params["epochs"]) for site in sites}
    fits = {site: result.selected_fit for site, result in searches.items()}
    random_mlp = search.fit_random_mlp(
        layer, searches[mlp_site].selected_name, params["side_epochs"]
    )
    del search

    study = create_study(run, model, other_sites)
    reports = {site: study.evaluate_direction(site.kind, fits[site].basis[0]) for site in sites[:2]}
    report = reports[mlp_site]
    report.outcomes["random_mlp"] = study.patch_random_mlp(*random_mlp)
    mlps = {site.layer: evaluate_mlp(study.patcher.at(site), fits[site]) for site in other_sites}
    outcomes = {name: report.outcomes[name] for name in ("das", "rowspace", "nullspace", "full")}
    mlps[layer] = SweptMLP(fits[mlp_site], report.parts, outcomes)
    return SharedResults(searches, reports, mlps)


def create_search(
    run: Run, model: Model, sites: Sequence[Site], record: Sequence[Site] = ()
) -> PositionSearch:
    params, sources = run.params, run.params["train_sources"]
    if not sources or not set(sources) <= PAIR_SAMPLERS.keys():
        raise ValueError(f"train_sources must list independent, swapped or both, got {sources!r}")
    train = {
        name: PAIR_SAMPLERS[name](model, params["train_pairs"], ioi.TRAIN, seed=run.seed)
        for name in sources
    }
    validation = ioi.swapped_pairs(model, params["validation_pairs"], ioi.VALIDATION, seed=run.seed)
    training = {"loss": params["loss"], "seed": run.seed}
    return PositionSearch(
        model, train, validation, sites, record=record, progress=run.progress, **training
    )


def create_study(
    run: Run, model: Model, extra_sites: Sequence[Site] = (), task: ioi.Task = ioi.TEST
) -> PositionStudy:
    run.progress("Patching the test pairs")
    params = run.params
    pairs = ioi.swapped_pairs(model, params["test_pairs"], task, seed=run.seed)
    return PositionStudy(model, pairs, params["layer"], params["gradient_prompts"], extra_sites)


def load_report(run: Run) -> DirectionReport:
    """Return the report on `direction` at `site`: `trained`, `untrained`, or read from a file."""
    site = Site(get_choice(run, "site", *position_study.SITE_KINDS), run.params["layer"])
    if run.params["direction"] in ("trained", "untrained"):
        results = load_shared_results(run)
        attach_searches(run, {site: results.searches[site]})
        return results.reports[site]
    study = create_study(run, load_model(run.params["model"]))
    direction = load_direction(run.params["direction"], study.select_patcher(site.kind).width)
    return study.evaluate_direction(site.kind, direction)
