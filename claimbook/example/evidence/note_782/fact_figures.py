"""The figures of C4 and C5. Models differ in their number of layers, so the axis is depth."""

from collections.abc import Iterable

import paper_values as paper
from fact_setup import LayerResults
from matplotlib.figure import Figure

from claimbook.lab import Estimate
from claimbook.lab.analysis import plots


def plot_success(results: LayerResults, n_layers: int) -> Figure:
    titles = {
        "das_success": "DAS direction",
        "rowspace_success": "its rowspace part",
        "full_success": "whole MLP",
    }
    measured = {
        name: {layer: results.estimate_mean(name, [layer]) for layer in results} for name in titles
    }
    return _plot_by_depth(titles, "facts changed (%)", measured, n_layers)


def plot_rewrite_scores(results: LayerResults, n_layers: int) -> Figure:
    kinds = "rome_rewrite", "subspace_rewrite", "rowspace_rewrite"
    titles = dict(zip(kinds, ("ROME", "subspace version", "its rowspace part"), strict=True))
    measured = {
        name: {layer: results.estimate_median(name, [layer]) for layer in results} for name in kinds
    }
    return _plot_by_depth(titles, "median rewrite score", measured, n_layers)


def _plot_by_depth(
    titles: dict[str, str], ylabel: str, measured: dict[str, dict[int, Estimate]], n_layers: int
) -> Figure:
    figure, panels = plots.create_panels(list(titles.values()), "depth (% of layers)", ylabel)
    for axes, name in zip(panels, titles, strict=True):
        if reported := paper.BY_LAYER.get(name):
            label = "paper, GPT-2 XL (read off a plot)"
            plots.plot_reported(
                axes, _to_depths(reported, paper.N_LAYERS), list(reported.values()), label
            )
            # Where the two agree, the paper's larger markers would hide ours.
            axes.lines[-1].set_zorder(1.5)
        label = f"this run, {n_layers}-layer model"
        plots.plot_series(
            axes, _to_depths(measured[name], n_layers), list(measured[name].values()), label
        )
    return plots.add_legend(figure)


def _to_depths(layers: Iterable[int], n_layers: int) -> list[float]:
    return [100 * layer / n_layers for layer in layers]
