"""CLAIM-152 in toy networks: the neuron test recovers a known amount of cancellation."""

import torch
from matplotlib.figure import Figure

from claimbook.evidence import Run
from claimbook.lab import Estimate, fit_das
from claimbook.lab.analysis import plots
from claimbook.lab.core.estimates import estimate_absolute, estimate_maximum, estimate_minimum
from claimbook.lab.studies.cancellation import (
    CancellationResult,
    compute_decoder_gradient,
    measure_cancellation,
)
from claimbook.lab.studies.cancellation_toys import CHANCE_OVERLAP, build_toy_mlp


def measure(run: Run) -> dict[str, Estimate]:
    generator = torch.Generator().manual_seed(run.seed)
    overlaps = sorted(run.params["overlaps"] * run.params["networks"])
    results = [measure_network(run, overlap, generator) for overlap in overlaps]
    cases = list(zip(overlaps, results, strict=True))
    run.table("FLDD of each patch", [{"overlap": x} | result.fldd for x, result in cases])
    run.table("Shares of the direction's FLDD", [{"overlap": x} | r.shares for x, r in cases])
    run.figure("The two tests against the true overlap", plot_shares(overlaps, results))
    errors = [Estimate(*(bound - x for bound in r.shares["cancelled"])) for x, r in cases]
    return {
        "lowest_das_fldd": estimate_minimum(r.fldd["das"] for r in results),
        "largest_rowspace_share": estimate_maximum(r.shares["rowspace"] for r in results),
        "largest_overlap_error": estimate_maximum(map(estimate_absolute, errors)),
        "largest_excess_up_to_chance": estimate_maximum(
            r.shares["excess"] for x, r in cases if x <= CHANCE_OVERLAP
        ),
        "lowest_excess_above_chance": estimate_minimum(
            r.shares["excess"] for x, r in cases if x > CHANCE_OVERLAP
        ),
    } | {
        f"largest_{name}_fldd": estimate_maximum(estimate_absolute(r.fldd[name]) for r in results)
        for name in ("full", "fixed_output")
    }


def measure_network(run: Run, overlap: float, generator: torch.Generator) -> CancellationResult:
    run.progress(f"A network with overlap {overlap}")
    params = run.params
    mlp = build_toy_mlp(overlap, generator, opposed=params["opposed"])
    if params["rotated"]:
        mlp = mlp.rotate_hidden_layer(generator)
    train = mlp.sample_pairs(params["train_pairs"], generator)
    test = mlp.sample_pairs(params["test_pairs"], generator)
    fit = fit_das(train(mlp.W_out), loss="logit_difference", epochs=params["epochs"], seed=run.seed)
    gradient = compute_decoder_gradient(train, mlp.W_out)
    return measure_cancellation(
        test, mlp.W_out, fit.basis[0], gradient, shuffle_count=params["shuffles"], seed=run.seed
    )


def plot_shares(overlaps: list[float], results: list[CancellationResult]) -> Figure:
    figure, axes = plots.create_figure(
        "writers that also read the feature", "share of the DAS effect"
    )
    labels = {
        "cancelled": "cancelled",
        "chance": "cancelled, shuffled",
        "rowspace": "rowspace part",
    }
    for style, (name, label) in enumerate(labels.items()):
        plots.plot_series(axes, overlaps, [r.shares[name] for r in results], label, style=style)
    plots.plot_reported(axes, [0, 1], [0, 1], "ground truth")
    return plots.add_legend(figure, columns=4)
