"""Patches in an MLP along one direction for each pair, and the search for those directions."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import normalize

from claimbook.lab.backends.backend import Backend
from claimbook.lab.backends.clean_pass import CleanPass
from claimbook.lab.backends.matmul import cache_packed_weights
from claimbook.lab.core.errors import LabError
from claimbook.lab.core.prompts import Pairs
from claimbook.lab.core.sites import Site
from claimbook.lab.interventions.metrics import subtract_logits
from claimbook.lab.models.model import Model

OPTIMISERS = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam}
# The shares of its nominal rate at which a search starts and ends.
RATE_FACTORS = 1 / 3, 1 / 1000


class PairPatcher:
    """Patches one MLP's hidden activation, each pair along a direction of its own.

    `patchers` makes them. `base` and `source` are the activations [pair, width].
    """

    def __init__(self, pairs: Pairs, site: Site, clean: CleanPass, source: Tensor) -> None:
        self.pairs, self.layer = pairs, site.layer
        self.base, self.source = clean.activations[site], source
        self._compute_logits = partial(clean.compute_shifted_logits, site)
        self._differences = (source - self.base).to(clean.model.device)
        self._batches = pairs.base.batches(clean.tokens_per_batch)

    def logits(self, directions: Tensor | None = None) -> Tensor:
        """Next-token logits, patched along `directions` [pair, width] of any length, or whole."""
        if directions is not None and directions.shape != self.base.shape:
            raise LabError(
                f"The directions must have the shape {list(self.base.shape)}, "
                f"not {list(directions.shape)}."
            )
        shifts = self._differences
        if directions is not None:
            shifts = _project_rows(shifts, directions.to(shifts))
        with torch.no_grad():
            return torch.cat(
                [self._compute_logits(shifts[r], r).float().cpu() for r in self._batches]
            )

    def hits(self, directions: Tensor | None = None) -> Tensor:
        """For each pair, whether the patch makes its target the top token."""
        return self.logits(directions).argmax(dim=1) == self.pairs.targets

    def random_directions(self, seed: int = 0) -> Tensor:
        """A unit direction for each pair."""
        generator = torch.Generator().manual_seed(seed)
        return normalize(torch.randn(self.base.shape, generator=generator))

    @cache_packed_weights()
    def fit(
        self,
        *,
        steps: int,
        rates: Sequence[float],
        optimiser: str = "adam",
        seed: int = 0,
        progress: Callable[[int, int], None] | None = None,
    ) -> Tensor:
        """For each pair, the unit direction whose patch most favours its target over its rival.

        Each of `rates` gets a search from a random start, and a pair keeps the best direction
        that any of them passed through. Pairs share a batch but not a gradient.
        """
        if optimiser not in OPTIMISERS:
            raise LabError(f"There is no optimiser {optimiser!r}. Choose from sgd, adam.")
        if steps < 1 or not rates:
            raise LabError("A search needs at least one step and one rate.")
        best = torch.zeros_like(self._differences)
        lowest = best.new_full([len(self.pairs)], torch.inf)
        for search, rate in enumerate(rates):
            directions = self.random_directions(seed * len(rates) + search).to(best)
            optimizer = OPTIMISERS[optimiser]([directions])
            for step, factor in enumerate(torch.linspace(*RATE_FACTORS, steps).tolist(), start=1):
                losses, directions.grad = self._compute_gradients(directions)
                best = torch.where((losses < lowest)[:, None], directions, best)
                lowest = torch.fmin(losses, lowest)
                optimizer.param_groups[0]["lr"] = rate * factor
                optimizer.step()
                directions.copy_(normalize(directions))
                if progress:
                    progress(search * steps + step, len(rates) * steps)
        return best.cpu()

    def _compute_gradients(self, directions: Tensor) -> tuple[Tensor, Tensor]:
        losses, gradients = [], []
        for rows in self._batches:
            with torch.enable_grad():
                batch_directions = directions[rows].requires_grad_()
                shifts = _project_rows(self._differences[rows], batch_directions)
                loss = subtract_logits(self._compute_logits(shifts, rows, self.pairs.answers[rows]))
                gradients.append(torch.autograd.grad(loss.sum(), batch_directions)[0])
            losses.append(loss.detach().float())
        return torch.cat(losses), torch.cat(gradients)


def patchers(model: Model, pairs: Pairs, layers: Sequence[int]) -> list[PairPatcher]:
    """A patcher for each layer, all on one clean pass."""
    if not layers:
        raise LabError("Give one or more layers.")
    sites = [Site("mlp_post", layer) for layer in layers]
    backend = Backend(model)
    clean = backend.run_clean_pass(pairs.base, sites, resume_sites=sites)
    sources = backend.run_clean_pass(pairs.source, sites).activations
    return [PairPatcher(pairs, site, clean, sources[site]) for site in sites]


def _project_rows(vectors: Tensor, directions: Tensor) -> Tensor:
    units = normalize(directions)
    return (vectors * units).sum(dim=1, keepdim=True) * units
