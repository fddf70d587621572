"""C3: the residual stream's direction passes the test, and four heads write it (§5, C)."""

import ioi_figures
from ioi_setup import load_report

from claimbook.evidence import Run
from claimbook.lab import Estimate
from claimbook.lab.studies.position_study import S_INHIBITION_NAMES


def measure(run: Run) -> dict[str, float | Estimate]:
    report = load_report(run)
    figure = ioi_figures.plot_projections(report.projections, report.is_abb)
    run.figure("Projections on each part", figure)

    # Figure 20: which components write the gap between ABB and BAB?
    shares = report.estimate_writer_shares()
    figure = ioi_figures.plot_writer_shares(shares.by_component, S_INHIBITION_NAMES)
    run.figure("The components that write the direction", figure)
    run.table(
        "Each layer's heads and MLP: share of the gap, %", group_by_layer(shares.by_component)
    )

    return {
        **report.estimate_effects(),  # the direction, v_grad, their parts, the whole site
        **report.estimate_parts(),
        "cosine": report.gradient_cosine,
        "s_inhibition_share": shares.group,
        "largest_other_share": shares.largest_other,
        "mlp_share": shares.by_component[f"mlp{run.params['layer']}"],
    }


def group_by_layer(shares: dict[str, Estimate]) -> list[dict[str, float]]:
    rows: dict[int, dict[str, float]] = {}
    for writer, share in shares.items():
        layer, _, head = writer.removeprefix("mlp").partition(".")
        row = rows.setdefault(int(layer), {"layer": int(layer)})
        row[f".{head}" if head else "MLP"] = round(share.value, 1) + 0
    return [rows[layer] for layer in sorted(rows)]
