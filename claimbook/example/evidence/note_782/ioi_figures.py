"""The figures of C1, C2, C3 and C6, and their tables."""

from collections.abc import Mapping, Sequence

import paper_values as paper
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from torch import Tensor

from claimbook.evidence import Run
from claimbook.lab import Estimate, Site, bootstrap_each
from claimbook.lab.analysis import plots
from claimbook.lab.studies.mlp_geometry import Fidelity, Spectrum
from claimbook.lab.sweep import SearchResult

MAX_WRITERS = 12
PATCHES = {"das": "DAS direction", "rowspace": "its rowspace part", "full": "whole MLP"}


def plot_mixing_angle(angles: Tensor, shifts: Tensor) -> Figure:
    figure, axes = plots.create_figure(
        "angle α from the disconnected direction (degrees)",
        "mean shift along the other direction\n(activation units)",
    )
    subset = slice(None, None, len(angles) // 18)
    means = bootstrap_each(lambda sample: sample.mean(dim=0), shifts[:, subset])
    plots.plot_series(axes, angles[subset].tolist(), means, "measured, with 95% interval")
    axes.axvline(45, color="black", linestyle=":", label="the paper's optimum (Lemma A.1)")
    axes.set_xticks(range(0, 91, 15))
    return plots.add_legend(figure)


def plot_projections(coordinates: Mapping[str, Tensor], is_abb: Tensor) -> Figure:
    titles = [f"{name} part" if name.endswith("space") else name for name in coordinates]
    figure, panels = plots.create_panels(titles, "", "test prompts")
    for axes, (name, values) in zip(panels, coordinates.items(), strict=True):
        plots.plot_histograms(axes, {"ABB": values[is_abb], "BAB": values[~is_abb]})
        axes.set_xlabel("projection\n(activation units)")
        for centre in paper.PROJECTIONS.get(name, ()):
            label = "the paper's class means (read off a plot)"
            axes.axvline(centre, color="black", linestyle=":", label=label)
    panels[0].xaxis.set_major_locator(MaxNLocator(3))
    return plots.add_legend(figure)


def plot_mlp_outputs(means: Mapping[str, Estimate]) -> Figure:
    figure, axes = plots.create_figure(
        "base prompts", "mean output along v_grad\n(activation units)"
    )
    names = (name.split("_") for name in means)
    labels = [f"{pattern.upper()}, {state}" for state, pattern in names]
    plots.plot_bars(axes, dict(zip(labels, means.values(), strict=True)), "ours")
    reported = [paper.OUTPUT_ALONG_GRADIENT[name] for name in means]
    plots.plot_reported(
        axes, range(len(means)), reported, "the paper (read off Figure 4)", joined=False
    )
    return plots.add_legend(figure)


def plot_writer_shares(shares: Mapping[str, Estimate], group: Sequence[str]) -> Figure:
    others = sorted(shares.keys() - set(group), key=lambda name: -abs(shares[name].value))
    largest = others[: MAX_WRITERS - len(group)]
    figure, axes = plots.create_figure(
        "head (layer.index) or MLP", "share of the ABB − BAB gap (%)"
    )
    plots.plot_bars(axes, {name: shares[name] for name in group}, "S-inhibition heads")
    label = f"the {len(largest)} largest of {len(others)} other writers"
    plots.plot_bars(axes, {name: shares[name] for name in largest}, label, style=1)
    return plots.add_legend(figure)


def plot_sweep(fldds: Mapping[int, Mapping[str, Estimate]]) -> Figure:
    figure, axes = plots.create_figure("layer of the MLP", "FLDD (%)")
    for style, (name, label) in enumerate(PATCHES.items()):
        plots.plot_series(
            axes, list(fldds), [row[name] for row in fldds.values()], label, style=style
        )
        # A little to the right of MLP8, or they would hide ours.
        reported = f"{label}, the paper's MLP8"
        plots.plot_reported(
            axes, [8.15], [paper.MLP8_FLDD[name]], reported, style=style, joined=False
        )
    axes.set_xticks(list(fldds))
    return plots.add_legend(figure, columns=2)


def format_padding(share: float) -> str:
    return f"{share:.0%} padding" if share else "padding masked"


def plot_r_squared(fits: Mapping[float, Fidelity]) -> Figure:
    figure, axes = plots.create_figure("layer", "r²")
    layers = range(len(fits[0].layers))
    for style, (share, fit) in enumerate(fits.items()):
        plots.plot_series(axes, layers, fit.layers, format_padding(share), style=style)
    label = "the paper (printed on Figure 29)"
    plots.plot_reported(axes, range(len(paper.R_SQUARED)), paper.R_SQUARED, label)
    axes.set(xticks=layers, ylim=(0, 1))
    return plots.add_legend(figure, columns=2)


def attach_searches(run: Run, searches: Mapping[Site, SearchResult]) -> None:
    """Attach a table of each fit's validation FLDD and of how far its loss has converged."""
    rows = []
    for site, search in searches.items():
        for name, (_, losses) in search.fits.items():
            row = {"site": str(site), "sources": name, "selected": name == search.selected_name}
            row["validation FLDD, %"] = search.validation_fldds[name]
            if losses:
                row["loss, first epoch"] = losses[0]
                row["two thirds through"] = losses[2 * len(losses) // 3 - 1]
                row["last epoch"] = losses[-1]
            rows.append(row)
    run.table("The search", rows)


def attach_geometry(run: Run, spectra: Sequence[Spectrum], fits: Mapping[float, Fidelity]) -> None:
    rows = [
        {"layer": layer, "rank": spectrum.rank}
        | {"smallest singular value": spectrum.singular_values[0]}
        | {"largest": spectrum.singular_values[-1]}
        | {f"r², {format_padding(share)}": fit.layers[layer].value for share, fit in fits.items()}
        for layer, spectrum in enumerate(spectra)
    ]
    run.table("W_out and r² in each layer", rows)
