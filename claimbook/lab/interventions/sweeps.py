"""Ablations of several sites, and sweeps for each site's total or direct effect."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from claimbook.lab.core.errors import LabError
from claimbook.lab.core.estimates import Estimate, bootstrap
from claimbook.lab.core.intervention import Intervention
from claimbook.lab.core.prompts import ALL, Positions, extend_to_tails, number_tokens
from claimbook.lab.core.sites import Site
from claimbook.lab.interventions.experiment import ActivationRecorder, Experiment, Progress
from claimbook.lab.interventions.replacements import Replacement, build_lookup


@dataclass(frozen=True, eq=False)
class Effects:
    """The metric as `values` [site, prompt], each with one site replaced, and its `baseline`."""

    sites: Sequence[Site]
    baseline: Tensor
    values: Tensor

    @property
    def changes(self) -> Tensor:
        """Each site's change in the mean metric, in percent of the mean baseline."""
        return _compute_change(self.baseline, self.values)

    def estimate_change(self, site: Site, *, seed: int = 0) -> Estimate:
        """Return the entry of `changes` for `site`, with its interval over the prompts."""
        if site not in self.sites:
            raise LabError(f"{site} is not among the swept sites.")
        values = self.values[self.sites.index(site)]
        return bootstrap(_compute_change, self.baseline, values, seed=seed)

    def rank_sites(self) -> list[Site]:
        """Return the sites by rising `changes`: the largest decrease comes first."""
        return [self.sites[index] for index in self.changes.argsort().tolist()]


def build_ablation(
    experiment: Experiment, sites: Iterable[Site], positions: Positions, replacement: Replacement
) -> list[Intervention]:
    """Return one intervention for each of `sites`, which replaces it at `positions`."""
    mask, sites = experiment.prompts.select_positions(positions), list(sites)
    if not mask.any():
        raise LabError(f"positions={positions!r} selects no token.")
    transforms = replacement.build_transforms(experiment, sites, positions)
    return [Intervention(site, mask, transforms[site]) for site in sites]


def build_circuit_ablation(
    experiment: Experiment,
    circuit: Mapping[Site, Positions],
    replacement: Replacement,
    components: Iterable[Site] | None = None,
) -> list[Intervention]:
    """Return the interventions that replace `components` except at the positions in `circuit`.

    `components` default to every head's `z`, so the MLPs are recomputed.
    """
    components = experiment.model.list_heads() if components is None else list(components)
    for site in circuit.keys() - set(components):
        raise LabError(f"{site} is in circuit but not in components.")
    select_positions = experiment.prompts.select_positions
    return [
        Intervention(each.site, ~select_positions(circuit[each.site]), each.transform)
        if each.site in circuit
        else each
        for each in build_ablation(experiment, components, ALL, replacement)
    ]


@torch.no_grad()
def sweep_sites(
    experiment: Experiment,
    sites: Iterable[Site],
    positions: Positions,
    replacement: Replacement,
    *,
    progress: Progress | None = None,
) -> Effects:
    """Measure total effects: replace each site alone, and recompute everything after it."""
    patches = build_ablation(experiment, sites, positions, replacement)
    changed = experiment.prompts.select_positions(positions)
    changed = changed & ~replacement.select_unchanged(experiment, positions)
    variants = [[Intervention(patch.site, changed, patch.transform)] for patch in patches]
    values = experiment.run_variants(variants, progress)
    return Effects([patch.site for patch in patches], experiment.baseline, values)


@torch.no_grad()
def sweep_paths(
    experiment: Experiment,
    senders: Iterable[Site],
    positions: Positions,
    replacement: Replacement,
    *,
    receivers: Iterable[Site] = (),
    freeze_mlps: bool = False,
    progress: Progress | None = None,
) -> Effects:
    """Measure direct effects by path patching (Wang et al., arXiv 2211.00593).

    Each sender is replaced while all later heads keep their baseline outputs. If there are
    `receivers`, their activations in that run are then patched into a run with nothing frozen.

    Args:
        experiment: The baseline.
        senders: The sites to replace, one at a time.
        positions: Where the senders are replaced, and so where the receivers change.
        replacement: The senders' values.
        receivers: Sites that are patched together. Without any, the paths end at the logits.
        freeze_mlps: Whether later MLPs also keep their outputs. By default paths go through them.
        progress: Receives the number of finished runs, and their total.
    """
    patches = build_ablation(experiment, senders, positions, replacement)
    receivers = list(receivers)
    prompts, mask = experiment.prompts, experiment.prompts.select_positions(positions)
    tails = extend_to_tails(mask, prompts.mask)
    kinds = ("z", "mlp_out") if freeze_mlps else ("z",)
    frozen_sites = [site for kind in kinds for site in experiment.model.list_layers(kind)]
    freezes = _build_patches(experiment.read_activations(frozen_sites, tails), tails)
    variants = [
        [patch, *(freeze for freeze in freezes if _is_later_component(freeze.site, patch.site))]
        for patch in patches
    ]
    if receivers:
        recorders = [ActivationRecorder(prompts, receivers, mask) for _ in variants]
        # A receiver is read after the sender is replaced, and before it is frozen itself.
        experiment.run_transforms(
            [
                [patch, *recorder.interventions, *frozen]
                for (patch, *frozen), recorder in zip(variants, recorders, strict=True)
            ]
        )
        variants = [_build_patches(recorder.activations, mask) for recorder in recorders]
    values = experiment.run_variants(variants, progress)
    return Effects([patch.site for patch in patches], experiment.baseline, values)


def _build_patches(activations: Mapping[Site, Tensor], mask: Tensor) -> list[Intervention]:
    indices = number_tokens(mask)
    return [
        Intervention(site, mask, build_lookup(values, indices))
        for site, values in activations.items()
    ]


def _is_later_component(output: Site, sender: Site) -> bool:
    """Whether `output`, a `z` or an `mlp_out`, belongs to a component that reads after `sender`."""
    component_input = "resid_pre" if output.kind == "z" else "resid_mid"
    return not sender.is_after(Site(component_input, output.layer))


def _compute_change(baseline: Tensor, values: Tensor) -> Tensor:
    return 100 * (values.mean(dim=-1) / baseline.mean() - 1)
