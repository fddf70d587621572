"""C1: a disconnected and a dormant direction, mixed, act like a feature (§3, A.2, A.3)."""

import ioi_figures
import torch
from run_params import get_choice

from claimbook.evidence import Run
from claimbook.lab import Estimate, Site, activations, bootstrap, ioi, load_model, patch_subspace
from claimbook.lab.studies import constructions
from claimbook.lab.studies.constructions import find_components, mix_directions

ANGLES = torch.linspace(0, 90, 361, dtype=torch.float64)


def measure(run: Run) -> dict[str, float | Estimate]:
    get_choice(run, "partner", "dormant", "active")
    return measure_toy_network(run) | measure_real_mlp(run)


def measure_toy_network(run: Run) -> dict[str, float | Estimate]:
    run.progress("The toy network")
    generator = torch.Generator().manual_seed(run.seed)
    base, source = torch.randn(2, run.params["pairs"], generator=generator, dtype=torch.float64)
    partner = (
        constructions.DORMANT if run.params["partner"] == "dormant" else constructions.MEDIATOR
    )
    measured: dict[str, float | Estimate] = {}
    weights = []
    for name, rotation in ("toy", constructions.UNITS), ("rotated", constructions.ROTATION):
        network = constructions.ToyNetwork().rotate_basis(rotation)
        parts = rotation @ constructions.DISCONNECTED, rotation @ partner
        error = network.run_patched(base, source, mix_directions(*parts)) - source
        effects = torch.stack([network.run_patched(base, source, part) - base for part in parts])
        measured[f"{name}_error"] = float(error.abs().max())
        measured[f"{name}_part_effect"] = float(effects.abs().max())
        columns = torch.stack([*network, mix_directions(*parts)], dim=1).round(decimals=12) + 0
        weights += [
            {"network": name, "unit": unit, "weight in": a, "weight out": b, "patched direction": v}
            for unit, (a, b, v) in enumerate(columns, start=1)
        ]
    run.table("The toy network in two bases", weights)
    return measured


def measure_real_mlp(run: Run) -> dict[str, float | Estimate]:
    run.progress("Eq. 3 and the mixing angle in a real MLP")
    model, site = load_model(run.params["model"]), Site("mlp_post", run.params["layer"])
    pairs = ioi.swapped_pairs(model, run.params["pairs"], seed=run.seed)
    first, second = (
        activations(model, p, [site])[site].double() for p in (pairs.base, pairs.source)
    )
    # Lemma A.1 patches from one distribution into another: here from BAB into ABB.
    is_abb = pairs.is_abb[:, None]
    base, source = first.where(is_abb, second), second.where(is_abb, first)
    W_out = model.mlp_reader(site.layer).double()
    components = find_components(source - base, W_out, seed=run.seed)
    disconnected, partner = components.disconnected, getattr(components, run.params["partner"])

    def compute_change(degrees: float) -> torch.Tensor:
        return patch_subspace(base, source, mix_directions(disconnected, partner, degrees)) - base

    predicted = 0.5 * torch.outer((source - base) @ disconnected, partner @ W_out)
    shifts = torch.stack([compute_change(angle) @ partner for angle in ANGLES.tolist()], dim=1)
    run.figure("The best mixture", ioi_figures.plot_mixing_angle(ANGLES, shifts))
    return {
        "equation_3_error": float(
            (compute_change(45) @ W_out - predicted).norm() / predicted.norm()
        ),
        "best_angle": bootstrap(lambda sample: ANGLES[sample.mean(0).abs().argmax()], shifts),
    }
