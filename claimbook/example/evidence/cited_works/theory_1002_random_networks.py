"""THEORY-1002: DAS on frozen random networks of rising width (Geiger et al., §4.4)."""

import torch
from matplotlib.figure import Figure

from claimbook.evidence import Run
from claimbook.lab import Estimate, fit_das
from claimbook.lab.analysis import plots
from claimbook.lab.core.estimates import estimate_absolute, estimate_maximum
from claimbook.lab.studies.hierarchical_equality import EqualityPatcher, build_random_network

PLOTTED_ACCURACIES = {16: 0.50, 64: 0.50, 256: 0.51, 1028: 0.55, 4096: 0.64}  # Figure 3


def measure(run: Run) -> dict[str, Estimate]:
    results = {width: measure_network(run, width) for width in sorted(run.params["widths"])}
    run.table("Accuracy by width", [{"width": width} | row for width, row in results.items()])
    run.figure("Interchange accuracy by width", plot_accuracies(results))
    deviations = [Estimate(*(bound - 0.5 for bound in row["task"])) for row in results.values()]
    return {
        **{f"accuracy_{width}": row["held-out pairs"] for width, row in results.items()},
        "narrowest_accuracy": results[min(results)]["held-out pairs"],
        "widest_accuracy": results[max(results)]["held-out pairs"],
        "widest_train_accuracy": results[max(results)]["training pairs"],
        "largest_task_deviation": estimate_maximum(map(estimate_absolute, deviations)),
    }


def measure_network(run: Run, width: int) -> dict[str, Estimate]:
    params, generator = run.params, torch.Generator().manual_seed(run.seed)
    run.progress(f"DAS at width {width}")
    layers = build_random_network(width, generator)
    train = EqualityPatcher(layers, params["train_pairs"], generator)
    test = EqualityPatcher(layers, params["test_pairs"], generator)
    rate = params["rate"] / width**0.5  # the entries of a unit vector shrink at this rate
    basis = fit_das(
        train,
        width // 2,
        epochs=params["epochs"],
        batch_size=params["batch_size"],
        rates=(rate, rate / 10),
        seed=run.seed,
    ).basis
    return {
        "task": test.measure_task_accuracy(),
        "training pairs": train.measure_interchange_accuracy(basis, params["test_pairs"]),
        "held-out pairs": test.measure_interchange_accuracy(basis),
    }


def plot_accuracies(results: dict[int, dict[str, Estimate]]) -> Figure:
    figure, axes = plots.create_figure("hidden width", "accuracy")
    labels = {"held-out pairs": "interchange, held out", "task": "task, unpatched"}
    for style, (name, label) in enumerate(labels.items()):
        plots.plot_series(
            axes, list(results), [row[name] for row in results.values()], label, style=style
        )
    widths = list(PLOTTED_ACCURACIES)
    plots.plot_reported(axes, widths, list(PLOTTED_ACCURACIES.values()), "interchange, paper")
    axes.set_xscale("log", base=2)
    axes.set_xticks(widths, [str(width) for width in widths])
    return plots.add_legend(figure)
