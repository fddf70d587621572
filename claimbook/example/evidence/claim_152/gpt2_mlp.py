"""CLAIM-152 in GPT-2: the neuron test on the MLP in which DAS finds a direction for IOI."""

from matplotlib.figure import Figure

from claimbook.evidence import Run
from claimbook.lab import Estimate, fit_das, ioi, load_model
from claimbook.lab.analysis import plots
from claimbook.lab.studies.cancellation import (
    CancellationResult,
    build_patcher_factory,
    compute_decoder_gradient,
    measure_cancellation,
    plant_cancellation,
)

PATCH_LABELS = {
    "das": "DAS\ndirection",
    "complement": "its\ncomplement",
    "fixed_output": "both, fixed\noutput",
    "full": "whole\nMLP",
    "promoting": "promoting\nneurons",
    "opposing": "opposing\nneurons",
}


def measure(run: Run) -> dict[str, Estimate | float]:
    params, layer = run.params, run.params["layer"]
    run.progress("Selecting the neurons")
    model = load_model(params["model"])
    W_out = model.mlp_reader(layer)
    pairs = ioi.swapped_pairs(model, params["selection_pairs"], ioi.TRAIN, seed=run.seed)
    gradient = compute_decoder_gradient(build_patcher_factory(model, pairs, layer), W_out)
    if params["planted"]:
        W_out = plant_cancellation(W_out, gradient)

    pairs = ioi.training_pairs(model, params["train_pairs"], seed=run.seed)
    (direction,) = fit_das(
        build_patcher_factory(model, pairs, layer)(W_out),
        loss="logit_difference",
        epochs=params["epochs"],
        seed=run.seed,
        progress=lambda done, total: run.progress("DAS", done, total),
    ).basis

    run.progress("Patching the test pairs")
    pairs = ioi.swapped_pairs(model, params["test_pairs"], ioi.TEST, seed=run.seed)
    test = build_patcher_factory(model, pairs, layer)
    result = measure_cancellation(
        test, W_out, direction, gradient, shuffle_count=params["shuffles"], seed=run.seed
    )
    run.figure("Subspace patches and neuron patches", plot_patches(result))
    return {
        **{f"{name}_fldd": value for name, value in result.fldd.items()},
        **{f"{name}_share": value for name, value in result.shares.items()},
        "lowest_shuffled_share": min(result.shuffled_shares),
        "largest_shuffled_share": max(result.shuffled_shares),
    }


def plot_patches(result: CancellationResult) -> Figure:
    figure, axes = plots.create_figure("", "FLDD (%)")
    plots.plot_bars(
        axes, {label: result.fldd[name] for name, label in PATCH_LABELS.items()}, "measured"
    )
    chance_fldd = result.shares["chance"].value * result.fldd["das"].value
    label = "effect that cancels in shuffled MLPs"
    plots.plot_reported(axes, [4, 5], [chance_fldd, -chance_fldd], label, joined=False)
    return plots.add_legend(figure)
