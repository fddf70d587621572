"""The search for IOI's name-position feature, and the checks of arXiv 2311.17030, §4 and §5.

A site is a layer's `mlp_post`, or its `resid_post`, which is patched without its mean.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from claimbook.lab import ioi
from claimbook.lab.analysis.attention import mean_direction
from claimbook.lab.analysis.attribution import (
    Shares,
    estimate_shares,
    writer_sites,
    written_differences,
)
from claimbook.lab.analysis.decomposition import (
    estimate_scores,
    patch_decomposed,
    patch_parts,
    run_decomposition_test,
)
from claimbook.lab.core.errors import LabError
from claimbook.lab.core.estimates import Estimate, bootstrap, mean, separation
from claimbook.lab.core.prompts import Pairs
from claimbook.lab.core.sites import Site
from claimbook.lab.core.subspaces import Decomposition, centre, decompose
from claimbook.lab.interventions.das import fit_das
from claimbook.lab.interventions.patcher import Outcome, Patcher
from claimbook.lab.interventions.random_mlp import RandomMLP
from claimbook.lab.models.model import Head, Model
from claimbook.lab.sweep import SWEEP_MEMORY, SearchResult, search_direction

SITE_KINDS = "mlp_post", "resid_post"
S_INHIBITION_NAMES = [f"{layer}.{index}" for layer, index in ioi.S_INHIBITION_HEADS]
_WIDE_READER_HEADS = [(9, 9)]  # B.6 splits its residual subspace by this head alone

type Progress = Callable[[str, int | None, int | None], None]


def create_patcher(
    model: Model, pairs: Pairs, sites: Iterable[Site], record: Iterable[Site] = ()
) -> Patcher:
    """Return a patcher whose one clean pass serves all `sites`, and also reads `record`."""
    ordered = sorted(sites, key=lambda site: (site.layer, site.kind == "resid_post"))
    return Patcher(model, pairs, ordered[0], record=[*ordered, *record], memory=SWEEP_MEMORY)


def select_site(patcher: Patcher, site: Site) -> Patcher:
    """Return a patcher for the recorded `site`, centred if that is the residual stream."""
    if site.kind not in SITE_KINDS:
        raise LabError(f"site must be mlp_post or resid_post, got {site.kind}")
    return patcher.at(site).centred() if site.kind == "resid_post" else patcher.at(site)


class PositionSearch:
    """Fits directions at `sites`, with one clean pass for each set of pairs.

    Args:
        train: The named training sets.
        validation: The pairs on which one of their fits is selected.
        record: Further sites to read, such as `list_random_mlp_sites(layer)`.
        **training: Passed to `fit_das`.
    """

    def __init__(
        self,
        model: Model,
        train: Mapping[str, Pairs],
        validation: Pairs,
        sites: Sequence[Site],
        *,
        record: Sequence[Site] = (),
        progress: Progress = lambda message, done, total: None,
        **training: Any,
    ) -> None:
        self._progress, self._training = progress, training
        progress("Clean passes over the training and validation pairs", None, None)
        self._train = {
            name: create_patcher(model, pairs, sites, record) for name, pairs in train.items()
        }
        self._validation = create_patcher(model, validation, sites)

    def fit_site(self, site: Site, epochs: int) -> SearchResult:
        """Fit a direction at `site` on each training set."""
        return search_direction(
            {name: select_site(patcher, site) for name, patcher in self._train.items()},
            select_site(self._validation, site),
            epochs=epochs,
            progress=partial(self._progress, f"DAS in {site}"),
            **self._training,
        )

    def fit_random_mlp(self, layer: int, train_name: str, epochs: int) -> tuple[RandomMLP, Tensor]:
        """Return a random MLP beside that of `layer`, and a direction fitted in it (B.5)."""
        output = self._train[train_name].at(Site("mlp_out", layer))
        mlp = RandomMLP(output, seed=self._training.get("seed", 0))
        progress = partial(self._progress, "DAS in the random MLP")
        fit = fit_das(mlp.graft(output), epochs=epochs, progress=progress, **self._training)
        return mlp, fit.basis[0]


def list_random_mlp_sites(layer: int) -> list[Site]:
    """Return the sites that a patcher must record for a random MLP in `layer`."""
    return [Site("ln2_out", layer), Site("mlp_out", layer)]


class DirectionReport(NamedTuple):
    """A direction's results on the test pairs. It holds no model, so a shared step can return it.

    Attributes:
        outcomes: `das`, `rowspace`, `nullspace` and `full`; and for v_grad, `grad`,
            `grad_rowspace` and `grad_nullspace`.
        parts: The direction's rowspace and nullspace parts.
        is_abb: For each pair, whether its base prompt is ABB.
        projections: The base prompts' coordinates along `direction`, `rowspace`, `nullspace` and
            `v_grad`. The direction's sign puts BAB above ABB, as in the paper.
        gradient_cosine: The absolute cosine between the direction and v_grad.
        mlp_outputs: The MLP's output along v_grad, `clean` and with the `patched` change.
        writer_gaps: For each head and MLP, what it writes along the direction, ABB − BAB.
    """

    outcomes: dict[str, Outcome]
    parts: Decomposition
    is_abb: Tensor
    projections: dict[str, Tensor]
    gradient_cosine: Estimate
    mlp_outputs: dict[str, Tensor]
    writer_gaps: dict[str, Tensor]

    def estimate_effects(self) -> dict[str, Estimate]:
        """Return each outcome's `NAME_fldd` and `NAME_accuracy`, and the unpatched baseline."""
        das = self.outcomes["das"]
        return estimate_scores(self.outcomes) | {
            "clean_logit_difference": mean(das.clean),
            "das_fldd_per_example": das.fldd_per_example(),
        }

    def estimate_parts(self) -> dict[str, float | Estimate]:
        """Return each part's `NAME_norm`, and `NAME_separation`, its d′ between ABB and BAB."""
        measured: dict[str, float | Estimate] = {}
        for name, part in self.parts._asdict().items():
            measured[f"{name}_norm"] = float(part.norm())
            measured[f"{name}_separation"] = separation(self.projections[name], self.is_abb)
        return measured

    def estimate_writer_shares(self) -> Shares:
        """Return each writer's share of the ABB − BAB gap. The group is the S-inhibition heads."""
        return estimate_shares(self.writer_gaps, S_INHIBITION_NAMES)


class PositionStudy:
    """Tests directions at both sites of `layer`, on one clean pass over `pairs`.

    Args:
        gradient_count: The number of base prompts from which v_grad is computed.
        extra_sites: Other sites that `patcher` should serve.

    Attributes:
        patcher: The patcher that holds the clean pass.
    """

    def __init__(
        self,
        model: Model,
        pairs: ioi.IOIPairs,
        layer: int,
        gradient_count: int,
        extra_sites: Iterable[Site] = (),
    ) -> None:
        self._model, self._layer, self._is_abb = model, layer, pairs.is_abb
        sites = [*(Site(kind, layer) for kind in SITE_KINDS), *extra_sites]
        record = [*list_random_mlp_sites(layer), *writer_sites(layer)]
        self.patcher = create_patcher(model, pairs, sites, record)
        self._gradients = ioi.compute_name_mover_gradients(
            model, pairs, Site("resid_post", layer), gradient_count
        )

    def select_patcher(self, kind: str) -> Patcher:
        """Return the patcher for the layer's site of this `kind`."""
        return select_site(self.patcher, Site(kind, self._layer))

    def evaluate_direction(self, kind: str, direction: Tensor) -> DirectionReport:
        """Return the report on `direction`, which is a vector at the site of this `kind`."""
        patcher, is_abb, direction = self.select_patcher(kind), self._is_abb, direction.float()
        coordinates = patcher.base @ direction
        if coordinates[is_abb].mean() > coordinates[~is_abb].mean():
            direction = -direction
        direction = normalize(direction, dim=0)

        # `decoder` maps a vector at the site to what it adds to the residual stream.
        reader = self._get_reader(kind, ioi.NAME_MOVERS)
        decoder = reader if kind == "mlp_post" else torch.eye(patcher.width)
        residual_gradient, written = mean_direction(self._gradients), centre(direction @ decoder)
        v_grad = normalize(decoder @ residual_gradient, dim=0)

        def compute_cosine(gradients: Tensor) -> Tensor:
            pulled_back = decoder @ mean_direction(gradients.float())
            return (normalize(pulled_back, dim=0) @ direction).abs()

        stacked_parts = decompose(torch.stack([direction, v_grad]), reader)
        parts, grad_parts = (Decomposition(*pair) for pair in zip(*stacked_parts, strict=True))
        outcomes = run_decomposition_test(patcher, direction, parts)
        outcomes["grad"] = patcher.patch(v_grad)
        for name, outcome in patch_parts(patcher, grad_parts).items():
            outcomes[f"grad_{name}"] = outcome

        vectors = {"direction": direction, **parts._asdict(), "v_grad": v_grad}
        mlp_output = self.patcher.recorded[Site("mlp_out", self._layer)].base
        clean = centre(mlp_output) @ residual_gradient
        change = ((patcher.source - patcher.base) @ direction) * (written @ residual_gradient)
        signs = torch.where(is_abb, 1, -1)
        return DirectionReport(
            outcomes,
            parts,
            is_abb,
            {name: patcher.base @ normalize(vector, dim=0) for name, vector in vectors.items()},
            bootstrap(compute_cosine, self._gradients),
            {"clean": clean, "patched": clean + change},
            {name: signs * gap for name, gap in written_differences(self.patcher, written).items()},
        )

    def evaluate_subspace(self, kind: str, basis: Tensor) -> dict[str, Outcome]:
        """Return the outcomes `wide` and `wide_decomposed` of `basis` [dimension, width] (B.6)."""
        patcher, reader = self.select_patcher(kind), self._get_reader(kind, _WIDE_READER_HEADS)
        return {
            "wide": patcher.patch(basis),
            "wide_decomposed": patch_decomposed(patcher, basis, reader),
        }

    def patch_random_mlp(self, mlp: RandomMLP, direction: Tensor) -> Outcome:
        """Return the outcome of patching `direction` in the hidden layer of `mlp` (B.5)."""
        return mlp.graft(self.patcher.at(Site("mlp_out", self._layer))).patch(direction)

    def _get_reader(self, kind: str, heads: Sequence[Head]) -> Tensor:
        if kind == "mlp_post":
            return self._model.mlp_reader(self._layer)
        return self._model.query_reader(heads)
