"""Figures of sweeps over heads and layers."""

from collections.abc import Collection, Mapping, Sequence
from itertools import product

import torch
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator
from torch import Tensor

from claimbook.lab.analysis import plots
from claimbook.lab.core.estimates import Estimate
from claimbook.lab.core.sites import Site
from claimbook.lab.interventions.sweeps import Effects
from claimbook.lab.models.model import Model


def plot_head_effects(
    model: Model, sweeps: Mapping[str, Effects], label: str, outlined: Collection[Site]
) -> Figure:
    """Return a heat map of `changes` for each of the titled `sweeps` over heads, on one scale.

    The heads in `outlined` get a border, and those that were not swept are gray.
    """
    figure, panels = plots.create_panels(list(sweeps), "head", "layer", height=3.2)
    limit = max(float(effects.changes.abs().max()) for effects in sweeps.values())
    for axes, effects in zip(panels, sweeps.values(), strict=True):
        grid = torch.full((model.n_layers, model.n_heads), torch.nan)
        for site, change in zip(effects.sites, effects.changes, strict=True):
            grid[site.layer, site.head] = change
        axes.grid(visible=False)
        axes.set_facecolor("0.7")
        image = axes.imshow(grid.tolist(), cmap="RdBu", vmin=-limit, vmax=limit)
        axes.set(xticks=range(0, model.n_heads, 2), yticks=range(0, model.n_layers, 2))
        for layer, head in product(range(model.n_layers), range(model.n_heads)):
            if Site("z", layer, head) in outlined:
                corner = head - 0.5, layer - 0.5
                axes.add_patch(Rectangle(corner, 1, 1, fill=False, linewidth=0.6))
    figure.colorbar(image, ax=panels, label=label, location="bottom", aspect=50, shrink=0.7)
    return figure


def plot_layer_curves(
    curves: Mapping[str, Mapping[str, Sequence[Estimate]]], ylabel: str
) -> Figure:
    """Return a panel for each title in `curves`, with its labelled series of one value a layer."""
    figure, panels = plots.create_panels(list(curves), "layer", ylabel)
    for axes, series in zip(panels, curves.values(), strict=True):
        axes.xaxis.set_major_locator(MaxNLocator(nbins=6, integer=True))
        for style, (label, values) in enumerate(series.items()):
            plots.plot_series(axes, range(len(values)), values, label, style=style)
    return plots.add_legend(figure)


def plot_layer_scatter(
    layers: Sequence[int], x: Tensor, y: Tensor, xlabel: str, ylabel: str
) -> Figure:
    """Return a scatter plot of `y` against `x`, both [sample, layer], with one series a layer."""
    figure, axes = plots.create_figure(xlabel, ylabel)
    for index, layer in enumerate(layers):
        style = index % len(plots.COLORS)
        axes.plot(
            x[:, index].tolist(),
            y[:, index].tolist(),
            linestyle="none",
            marker=plots.MARKERS[style],
            markersize=4,
            color=plots.COLORS[style],
            fillstyle="full" if index == style else "none",
            label=f"layer {layer}",
        )
    return plots.add_legend(figure, columns=6)
