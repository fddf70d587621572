"""Matplotlib figures in one style. Series differ in marker, dashes or hatching as well as color.

No figure is registered with pyplot, so none needs a display or has to be closed.
"""

from collections.abc import Mapping, Sequence

import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch import Tensor

from claimbook.lab.core.estimates import Estimate

Value = Estimate | float

# Okabe and Ito's colors, which remain distinct under color blindness.
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
MARKERS = ("o", "s", "^", "D", "v", "P")
HATCHES = ("", "////", "....", "xxxx", "\\\\\\\\", "++")
WIDTH_INCHES = 6.4


def create_figure(xlabel: str, ylabel: str, *, height: float = 3.4) -> tuple[Figure, Axes]:
    """Return a figure with one pair of labelled axes."""
    figure, (axes,) = create_panels([""], xlabel, ylabel, height=height)
    return figure, axes


def create_panels(
    titles: Sequence[str], xlabel: str, ylabel: str, *, height: float = 3.0
) -> tuple[Figure, list[Axes]]:
    """Return a figure with a row of panels, one for each of `titles`, that share both axes."""
    figure = Figure(figsize=(WIDTH_INCHES, height), layout="constrained")
    row = list(figure.subplots(1, len(titles), sharex=True, sharey=True, squeeze=False)[0])
    for axes, title in zip(row, titles, strict=True):
        axes.set_title(title, fontsize="medium")
        axes.set_xlabel(xlabel)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", color="0.9")
        axes.set_axisbelow(True)
    row[0].set_ylabel(ylabel)
    return figure, row


def plot_series(
    axes: Axes, x: Sequence[float], values: Sequence[Value], label: str, *, style: int = 0
) -> None:
    """Plot `values` as a solid line, with an error bar for each interval."""
    heights, errors = _split_errors(values)
    color, marker = _get_style(COLORS, style), _get_style(MARKERS, style)
    axes.errorbar(x, heights, errors, color=color, marker=marker, ms=4, capsize=2, label=label)


def plot_reported(
    axes: Axes,
    x: Sequence[float],
    values: Sequence[float],
    label: str,
    *,
    style: int | None = None,
    joined: bool = True,
) -> None:
    """Plot a source's `values` as hollow markers: black, or like the series of `style`."""
    axes.plot(
        x,
        values,
        color="black" if style is None else _get_style(COLORS, style),
        marker="D" if style is None else _get_style(MARKERS, style),
        markerfacecolor="white",
        linestyle=":" if joined else "none",
        label=label,
        zorder=3,
    )


def plot_bars(axes: Axes, values: Mapping[str, Value], label: str, *, style: int = 0) -> None:
    """Plot a labelled bar for each of `values`, with its interval, at x = 0, 1, 2, ..."""
    heights, errors = _split_errors(list(values.values()))
    axes.bar(
        list(values),
        heights,
        yerr=errors,
        capsize=2,
        color=_get_style(COLORS, style),
        hatch=_get_style(HATCHES, style),
        label=label,
    )
    axes.axhline(0, color="black", linewidth=0.8)


def plot_histograms(axes: Axes, samples: Mapping[str, Tensor], *, bins: int = 30) -> None:
    """Plot a labelled histogram for each of `samples`, on shared bins."""
    pooled = torch.cat(list(samples.values()))
    span = float(pooled.min()), float(pooled.max())
    for style, (label, sample) in enumerate(samples.items()):
        axes.hist(
            sample.tolist(),
            bins,
            range=span,
            histtype="stepfilled",
            facecolor=(_get_style(COLORS, style), 0.35),
            edgecolor=_get_style(COLORS, style),
            hatch=_get_style(HATCHES, style),
            label=label,
        )


def add_legend(figure: Figure, *, columns: int = 3) -> Figure:
    """Add one legend for all panels below `figure`, and return `figure`."""
    handles = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(
        handles.values(), handles.keys(), loc="outside lower center", ncols=columns, frameon=False
    )
    return figure


def _split_errors(values: Sequence[Value]) -> tuple[list[float], list[list[float]]]:
    points = [v if isinstance(v, Estimate) else Estimate(v, v, v) for v in values]
    below, above = [p.value - p.low for p in points], [p.high - p.value for p in points]
    return [point.value for point in points], [below, above]


def _get_style(choices: Sequence[str], style: int) -> str:
    return choices[style % len(choices)]
