"""Interchange interventions at one site, and their outcomes."""

import copy
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from claimbook.lab.backends.backend import DEFAULT_MEMORY, Backend
from claimbook.lab.backends.cached_pass import CachedPass
from claimbook.lab.core.errors import LabError
from claimbook.lab.core.estimates import Estimate, bootstrap, mean
from claimbook.lab.core.prompts import Pairs
from claimbook.lab.core.sites import Site
from claimbook.lab.core.subspaces import build_basis, centre, project
from claimbook.lab.interventions.metrics import subtract_logits
from claimbook.lab.models.model import Model


@dataclass(frozen=True, eq=False)
class Outcome:
    """For each pair: logit(rival) − logit(target) without and with the patch, and whether the
    patched model's top token over the whole vocabulary is the target."""

    clean: Tensor
    patched: Tensor
    hits: Tensor

    def fldd(self, *, seed: int = 0) -> Estimate:
        """Fractional logit difference decrease in percent, as a ratio of means.

        0 is no effect, 100 erases the mean preference for the rival, and 200 reverses it.
        """
        return bootstrap(
            lambda clean, patched: 100 * (1 - patched.mean() / clean.mean()),
            self.clean,
            self.patched,
            seed=seed,
        )

    def fldd_per_example(self, *, seed: int = 0) -> Estimate:
        """The mean of each pair's own FLDD. A clean difference near zero makes it erratic."""
        return mean(100 * (1 - self.patched / self.clean), seed=seed)

    def share_of(self, whole: Outcome, *, seed: int = 0) -> Estimate:
        """This patch's FLDD over that of another patch on the same pairs."""
        return bootstrap(
            lambda ours, theirs: ours.mean() / theirs.mean(),
            self.clean - self.patched,
            whole.clean - whole.patched,
            seed=seed,
        )

    def accuracy(self, *, seed: int = 0) -> Estimate:
        """Interchange accuracy in percent."""
        return mean(100 * self.hits, seed=seed)


class Recording(NamedTuple):
    """One site's activations [pair, width] on the base prompts and on the source prompts."""

    base: Tensor
    source: Tensor


class Patcher:
    """Patches one site from each source prompt into its base prompt.

    Making it runs the clean pass, which also reads the sites in `record` and keeps at most
    `memory` bytes of keys, values and residuals. Make a new one after changing the model.
    """

    def __init__(
        self,
        model: Model,
        pairs: Pairs,
        site: Site,
        *,
        record: Iterable[Site] = (),
        memory: float = DEFAULT_MEMORY,
    ) -> None:
        self.model, self.pairs, self.site = model, pairs, site
        self.device, backend, sites = model.device, Backend(model), [site, *record]
        resume_sites = [each for each in sites if not site.is_after(each)]
        self._pass = backend.run_clean_pass(
            pairs.base, sites, resume_sites=resume_sites, memory=memory
        )
        bases = self._pass.activations
        sources = backend.run_clean_pass(pairs.source, sites).activations
        self.recorded = {each: Recording(base, sources[each]) for each, base in bases.items()}
        self._set_features(*self.recorded[site], decoder=None)
        self._clean: Tensor | None = None

    @property
    def width(self) -> int:
        """The size of the space that is patched."""
        return self.base.shape[1]

    @property
    def resumes(self) -> bool:
        """False if each patch runs the whole model under TransformerLens hooks."""
        return isinstance(self._pass, CachedPass)

    def patch(self, subspace: Tensor | None = None) -> Outcome:
        """Patch a direction `[width]`, the span of rows `[k, width]`, or the whole activation.

        The vectors need be neither of unit length nor orthogonal.
        """
        basis = None if subspace is None else build_basis(self.base, subspace)
        answers = self.pairs.answers
        patched, hits = [], []
        with torch.no_grad():
            for rows in self._split_batches():
                logits = self.logits(basis, rows).float().cpu()
                patched.append(subtract_logits(logits.gather(1, answers[rows])))
                hits.append(logits.argmax(dim=1) == self.pairs.targets[rows])
        return Outcome(self._get_clean_differences(), torch.cat(patched), torch.cat(hits))

    def logits(self, basis: Tensor | None, rows: Tensor, tokens: Tensor | None = None) -> Tensor:
        """Next-token logits of the pairs `rows`, patched along an orthonormal basis [k, width].

        They are differentiable in the basis. With `tokens` [row, n], only those are unembedded.
        """
        rows = rows.cpu()
        offsets = self._differences[rows.to(self.device, non_blocking=True)]
        if basis is not None:
            offsets = project(offsets, basis.to(offsets))
        if self._decoder is not None:
            offsets = offsets @ self._decoder
        return self._pass.compute_shifted_logits(self.site, offsets, rows, tokens)

    def at(self, site: Site) -> Patcher:
        """A patcher for another recorded site, on the same clean pass.

        For a sweep, make the patcher at the earliest site and record the others. A site before
        the patcher's own works too, but repeats the clean pass for each batch.
        """
        view = copy.copy(self)
        view.site = site
        view._set_features(*self._get_recording(site), decoder=None)
        return view

    def through(
        self,
        encode: Callable[[Tensor], Tensor],
        decoder: Tensor | None = None,
        *,
        reading: Site | None = None,
    ) -> Patcher:
        """A patcher for features of the activations, on the same clean pass.

        The features are `encode(activations)`, of this site or of the recorded site `reading`.
        A patch's change in them is multiplied by `decoder` [feature, width], if there is one,
        and added at this site.
        """
        view = copy.copy(self)
        base, source = self._get_recording(reading or self.site)
        view._set_features(encode(base), encode(source), decoder)
        needed = view.width, self.recorded[self.site].base.shape[1]
        if needed != ((view.width, view.width) if decoder is None else decoder.shape):
            raise LabError(f"These features need a decoder of shape {list(needed)}.")
        return view

    def centred(self) -> Patcher:
        """A patcher for the activations less their mean, as if writing weights were centred.

        In a residual stream that only LayerNorms read, the mean is causally disconnected but
        varies between prompts, so a direction could otherwise draw its signal from it.
        """
        return self.through(centre)

    def _set_features(self, base: Tensor, source: Tensor, decoder: Tensor | None) -> None:
        if base.shape != source.shape:
            raise LabError(
                f"At {self.site}, base has the shape {list(base.shape)} and source "
                f"{list(source.shape)}: their longest prompts must be of equal length."
            )
        self.base, self.source = base, source
        self._differences = (source - base).to(self.device)
        self._decoder = None if decoder is None else decoder.to(self._differences)

    def _get_recording(self, site: Site) -> Recording:
        if site not in self.recorded:
            raise LabError(f"{site} was not recorded: name it in the patcher's `record`.")
        return self.recorded[site]

    def _split_batches(self) -> tuple[Tensor, ...]:
        return self.pairs.base.batches(self._pass.tokens_per_batch)

    def _get_clean_differences(self) -> Tensor:
        if self._clean is None:
            zero_basis, answers = torch.zeros(1, self.width), self.pairs.answers
            with torch.no_grad():
                logits = [
                    self.logits(zero_basis, rows, answers[rows]) for rows in self._split_batches()
                ]
            self._clean = subtract_logits(torch.cat(logits).float().cpu())
        return self._clean
