"""The tables and the figure of CLAIM-151. Each mapping is by the model's name."""

import re
from collections.abc import Mapping

from ioi_figures import PATCHES
from matplotlib.ticker import MaxNLocator

from claimbook.evidence import Run
from claimbook.lab import Estimate
from claimbook.lab.analysis import plots

# For each layer, the FLDD of each patch.
Sweep = dict[int, dict[str, Estimate]]


def format_model_name(model: str) -> str:
    """Return an identifier for `model`: `EleutherAI/pythia-160m` becomes `pythia_160m`."""
    return re.sub(r"\W", "_", model.rpartition("/")[2])


def attach_sweeps(run: Run, sweeps: Mapping[str, Sweep], selected: Mapping[str, int]) -> None:
    rows: list[dict[str, object]] = []
    for name, fldds in sweeps.items():
        figure, axes = plots.create_figure("layer of the MLP", "FLDD on validation pairs (%)")
        for style, (part, label) in enumerate(PATCHES.items()):
            plots.plot_series(
                axes, list(fldds), [f[part] for f in fldds.values()], label, style=style
            )
        axes.axvline(selected[name], color="black", linestyle=":", label="the selected layer")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        run.figure(f"The short fits in {name}", plots.add_legend(figure, columns=2))
        rows += [
            {"model": name, "MLP": layer, "selected": layer == selected[name]}
            | {f"{label}, FLDD %": round(fldd[part].value, 1) for part, label in PATCHES.items()}
            for layer, fldd in fldds.items()
        ]
    run.table("The short fits, on validation pairs", rows)


def attach_results(
    run: Run, results: Mapping[str, Mapping[str, Estimate]], selected: Mapping[str, int]
) -> None:
    rows = [
        {"model": name, "MLP": selected[name], "task accuracy, %": result["task_accuracy"].value}
        | {f"{label}, FLDD %": result[f"{part}_fldd"].value for part, label in PATCHES.items()}
        for name, result in results.items()
    ]
    run.table("The full fit in the selected layer, on held-out pairs", rows)
