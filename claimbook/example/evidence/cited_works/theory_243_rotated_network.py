"""THEORY-243: the toy network has another mediating unit in a rotated basis (§3.3, A.3)."""

import torch
from matplotlib.figure import Figure
from torch import Tensor

from claimbook.evidence import Run
from claimbook.lab import LabError
from claimbook.lab.analysis import plots
from claimbook.lab.studies import constructions


def measure(run: Run) -> dict[str, float]:
    generator = torch.Generator().manual_seed(run.seed)
    base, source = torch.randn(2, run.params["pairs"], generator=generator, dtype=torch.float64)
    units = constructions.UNITS
    bases = {"original": units, "rotated": build_rotation(run.params["rotation"], generator)}
    measured: dict[str, float] = {}
    mediators, slopes = {}, {}
    for name, rotation in bases.items():
        network = constructions.ToyNetwork().rotate_basis(rotation)
        outputs = torch.stack([network.run_patched(base, source, unit) for unit in units])
        # The network computes the identity, so a mediator's patch must give `source`.
        errors, effects = (outputs - source).abs().amax(dim=1), (outputs - base).abs().amax(dim=1)
        mediator_index = int(errors.argmin())
        mediators[name] = rotation[mediator_index]  # in the original coordinates
        slopes[name] = (outputs - base) @ (source - base) / (source - base).square().sum()
        measured[f"{name}_mediator"] = mediator_index + 1
        measured[f"{name}_mediator_error"] = float(errors[mediator_index])
        measured[f"{name}_other_effect"] = float(effects[torch.arange(3) != mediator_index].max())
        for unit, (w_in, w_out) in enumerate(zip(*network, strict=True), start=1):
            measured[f"{name}_unit_{unit}_input_weight"] = float(w_in)
            measured[f"{name}_unit_{unit}_output_weight"] = float(w_out)
    run.figure("The effect of patching each unit", plot_slopes(slopes))
    illusory = constructions.mix_directions(constructions.DISCONNECTED, constructions.DORMANT)
    return measured | {
        "mediator_cosine": float(mediators["rotated"] @ mediators["original"]),
        "illusory_cosine": float(mediators["rotated"] @ illusory),
    }


def build_rotation(name: str, generator: torch.Generator) -> Tensor:
    rotations: dict[str, Tensor] = {
        "paper": constructions.ROTATION,
        "identity": constructions.UNITS,
        "random": torch.linalg.qr(torch.randn(3, 3, generator=generator, dtype=torch.float64)).Q,
    }
    if name not in rotations:
        raise LabError(f"rotation must be one of {', '.join(rotations)}, got {name!r}")
    return rotations[name]


def plot_slopes(slopes: dict[str, Tensor]) -> Figure:
    titles = [f"{name} basis" for name in slopes]
    figure, panels = plots.create_panels(titles, "patched unit", "output change / input change")
    for axes, values in zip(panels, slopes.values(), strict=True):
        plots.plot_bars(axes, dict(zip("123", values.tolist(), strict=True)), "measured")
    return figure
