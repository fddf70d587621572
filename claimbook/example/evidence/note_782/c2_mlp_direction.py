"""C2: the direction that DAS finds in MLP8 needs its nullspace part (§4.4, B.5)."""

import ioi_figures
from ioi_setup import load_report

from claimbook.evidence import Run
from claimbook.lab import Estimate, mean


def measure(run: Run) -> dict[str, float | Estimate]:
    report = load_report(run)
    is_abb = report.is_abb

    # Figure 5: which part separates the two name orders?
    projections = {name: report.projections[name] for name in ("rowspace", "nullspace")}
    run.figure("Projections on each part", ioi_figures.plot_projections(projections, is_abb))

    # Figure 4: does the MLP write the direction to which the name movers respond?
    outputs = {
        f"{state}_{pattern}": mean(values[rows])
        for state, values in report.mlp_outputs.items()
        for pattern, rows in (("abb", is_abb), ("bab", ~is_abb))
    }
    run.figure("The MLP's output along v_grad", ioi_figures.plot_mlp_outputs(outputs))

    return {
        **report.estimate_effects(),  # the direction, its parts, the whole site, the random MLP
        **report.estimate_parts(),
        **{f"output_{name}": value for name, value in outputs.items()},
    }
