"""C2 and C3 with the authors' own directions and word lists (Table 1, B.6)."""

import json
from pathlib import Path

import ioi_figures
import joblib
import torch
from ioi_setup import create_study
from run_params import get_choice, select_params

from claimbook.evidence import Run
from claimbook.lab import Estimate, Site, fit_das, ioi, load_model
from claimbook.lab.studies.position_study import DirectionReport, create_patcher, select_site

DIRECTION_FILES = {"mlp_post": "das_mlp8.joblib", "resid_post": "das_resid.joblib"}
TEMPLATE_FIELDS = {"name_A": "first", "name_B": "second", "name_C": "subject"}


def measure(run: Run) -> dict[str, float | Estimate]:
    kind = get_choice(run, "site", *DIRECTION_FILES)
    download_artifacts(run)  # fails before a process is started for the step
    inputs = "model", "layer", "artifact_url", "artifact_digests", "wide_dimensions", "loss"
    sizes = "train_pairs", "test_pairs", "gradient_prompts", "side_epochs"
    report = run.cached(evaluate_artifacts, **select_params(run, *inputs, *sizes))[kind]
    figure = ioi_figures.plot_projections(report.projections, report.is_abb)
    run.figure("Projections on the authors' direction", figure)
    shares = report.estimate_writer_shares()
    return {
        **report.estimate_effects(),
        **report.estimate_parts(),
        "cosine": report.gradient_cosine,
        "s_inhibition_share": shares.group,
        "largest_other_share": shares.largest_other,
    }


def evaluate_artifacts(run: Run) -> dict[str, DirectionReport]:
    """Return a report for each kind of site, with the outcomes of a wide subspace fitted there."""
    params, paths = run.params, download_artifacts(run)
    train_task, test_task = read_tasks(paths)
    run.progress("Loading the model")
    model = load_model(params["model"])
    sites = [Site(kind, params["layer"]) for kind in DIRECTION_FILES]
    pairs = ioi.training_pairs(model, params["train_pairs"], train_task, seed=run.seed)
    train, study = create_patcher(model, pairs, sites), create_study(run, model, task=test_task)
    training = {"loss": params["loss"], "epochs": params["side_epochs"], "seed": run.seed}
    reports = {}
    for site in sites:
        run.progress(f"The direction and a wide subspace in {site}")
        # This unpickles the file, whose digest `download_file` has checked.
        direction = torch.from_numpy(joblib.load(paths[DIRECTION_FILES[site.kind]]))
        reports[site.kind] = report = study.evaluate_direction(site.kind, direction)
        fit = fit_das(select_site(train, site), params["wide_dimensions"], **training)
        report.outcomes.update(study.evaluate_subspace(site.kind, fit.basis))
    return reports


def download_artifacts(run: Run) -> dict[str, Path]:
    return {
        name: run.download_file(f"{run.params['artifact_url']}/{name}", sha256=digest)
        for name, digest in run.params["artifact_digests"].items()
    }


def read_tasks(paths: dict[str, Path]) -> tuple[ioi.Task, ioi.Task]:
    """Return the authors' split: two templates and each list's first half, then the rest."""
    templates, *word_lists = (
        json.loads(paths[f"data/{name}.json"].read_bytes())
        for name in ("templates", "names", "places", "objects")
    )
    for old, new in TEMPLATE_FIELDS.items():
        templates = [template.replace(old, new) for template in templates]
    templates = [f"Then, {template}" for template in templates]
    return (
        ioi.Task(templates[:2], *(words[: len(words) // 2] for words in word_lists)),
        ioi.Task(templates[2:], *(words[len(words) // 2 :] for words in word_lists)),
    )
