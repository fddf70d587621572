"""DAS and the decomposition test at several sites, for any model and task."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from claimbook.lab.analysis.decomposition import run_decomposition_test
from claimbook.lab.backends.matmul import cache_packed_weights
from claimbook.lab.core.errors import LabError
from claimbook.lab.core.estimates import Estimate
from claimbook.lab.core.prompts import Pairs
from claimbook.lab.core.sites import Site
from claimbook.lab.core.subspaces import Decomposition, decompose
from claimbook.lab.interventions.das import Fit, fit_das
from claimbook.lab.interventions.patcher import Outcome, Patcher
from claimbook.lab.models.model import Model

SWEEP_MEMORY = 3 * 2**30


class SweptMLP(NamedTuple):
    """One MLP's direction, its parts, and the outcomes of its decomposition test."""

    fit: Fit
    parts: Decomposition
    outcomes: dict[str, Outcome]

    def estimate_fldds(self) -> dict[str, Estimate]:
        return {name: outcome.fldd() for name, outcome in self.outcomes.items()}


class SearchResult(NamedTuple):
    """For each named training set: its fit, and that fit's FLDD on the validation pairs."""

    fits: dict[str, Fit]
    validation_fldds: dict[str, Estimate]

    @property
    def selected_name(self) -> str:
        """The training set with the highest validation FLDD; of several, the first."""
        return max(self.fits, key=lambda name: self.validation_fldds[name].value)

    @property
    def selected_fit(self) -> Fit:
        return self.fits[self.selected_name]


@cache_packed_weights()
def search_direction(
    train: Mapping[str, Patcher], validation: Patcher, **training: Any
) -> SearchResult:
    """Fit a direction on each patcher of `train`, and measure each on `validation`.

    All patchers must patch the same site. `training` is passed to `fit_das`.
    """
    if not train:
        raise LabError("train must hold at least 1 patcher, got 0")
    fits = {name: fit_das(patcher, **training) for name, patcher in train.items()}
    fldds = {name: validation.patch(fit.basis).fldd() for name, fit in fits.items()}
    return SearchResult(fits, fldds)


def evaluate_mlp(patcher: Patcher, fit: Fit) -> SweptMLP:
    """Run the decomposition test of `fit` with `patcher`, which patches an `mlp_post`."""
    parts = decompose(fit.basis[0], patcher.model.mlp_reader(patcher.site.layer))
    return SweptMLP(fit, parts, run_decomposition_test(patcher, fit.basis[0], parts))


def sweep_mlps(
    model: Model,
    train: Pairs,
    test: Pairs,
    layers: Iterable[int],
    *,
    progress: Callable[[str, int, int], None] | None = None,
    memory: float = SWEEP_MEMORY,
    **training: Any,
) -> dict[int, SweptMLP]:
    """In each layer's `mlp_post`, fit a direction on `train`, split it by W_out, patch on `test`.

    `training` goes to `fit_das`. All layers share one clean pass over each set of pairs, which
    keeps at most `memory` bytes.
    """
    sites = [Site("mlp_post", layer) for layer in sorted(set(layers))]
    if not sites:
        raise LabError("layers must hold one or more layers, got none")
    report = progress or (lambda message, done, total: None)

    report("Clean pass over the training pairs", 0, len(sites))
    shared = Patcher(model, train, sites[0], record=sites, memory=memory)
    fits = {}
    with cache_packed_weights():
        for done, site in enumerate(sites):
            report(f"DAS in MLP{site.layer}", done, len(sites))
            fits[site] = fit_das(shared.at(site), **training)
    del shared

    report("Clean pass over the test pairs", 0, len(sites))
    shared = Patcher(model, test, sites[0], record=sites, memory=memory)
    swept = {}
    for done, (site, fit) in enumerate(fits.items()):
        report(f"Patching MLP{site.layer}", done, len(sites))
        swept[site.layer] = evaluate_mlp(shared.at(site), fit)
    return swept
