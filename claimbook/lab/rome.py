"""ROME (arXiv 2202.05262): rank-1 edits that make a model state new facts, many fitted at once.

The constants are ROME's for GPT-2 Large and XL. As there, prompts have no BOS token.
"""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from claimbook.lab import facts
from claimbook.lab.backends.backend import Backend
from claimbook.lab.backends.matmul import cache_packed_weights
from claimbook.lab.backends.sampler import Sampler
from claimbook.lab.core.errors import LabError
from claimbook.lab.core.prompts import Prompts
from claimbook.lab.core.sites import Site
from claimbook.lab.covariance import Covariance
from claimbook.lab.edits import Edits
from claimbook.lab.facts import Fact
from claimbook.lab.models.model import Model

RATE = 0.5
KL_WEIGHT = 0.0625
DECAY_WEIGHT = 0.5
CLAMP_FACTOR = 4
LOSS_THRESHOLD = 0.05
PREFIX_LENGTHS = 4, 9
PREFIX_TOP_K = 5
# Enough for the keys and values of 40 requests in 21 contexts on GPT-2 XL.
_MEMORY = 6 * 2**30


def sample_prefixes(model: Model, count: int = 20, *, seed: int = 0) -> list[str]:
    """Short openings that the model writes, short and long by turns, each closed by a full stop."""
    if count < 0:
        raise LabError(f"The number of prefixes cannot be {count}.")
    drawn = Sampler(model, max(PREFIX_LENGTHS), top_k=PREFIX_TOP_K, seed=seed).draw(count)
    cut = (tokens[: PREFIX_LENGTHS[number % 2]] for number, tokens in enumerate(drawn))
    return [model.bridge.tokenizer.decode(each, skip_special_tokens=True) + ". " for each in cut]


class Editor:
    """Fits an edit for each request, in any of `layers`, on one clean pass.

    A request is the fact that the model should come to state. Its contexts are the bare prompt,
    and the prompt after each of `prefixes`.
    """

    def __init__(
        self, model: Model, requests: Sequence[Fact], layers: Sequence[int], prefixes: Sequence[str]
    ) -> None:
        if not layers:
            raise LabError("Give one or more layers.")
        self._layers, self._contexts = layers, 1 + len(prefixes)
        self._prompts = facts.prompts(model, requests, ["", *prefixes], bos=False)
        self.bare: Prompts = self._prompts[:: self._contexts]
        self.targets = facts.answers(model, requests)
        sites = [Site(kind, layer) for layer in layers for kind in ("mlp_post", "mlp_out")]
        self._device = model.device
        run_pass = partial(Backend(model).run_clean_pass, resume_sites=sites, memory=_MEMORY)
        self._prompt_pass = run_pass(self._prompts, sites)
        # ROME reads "S is a" at the last token of S, where the rest has no effect.
        subjects = model.tokenize([request.subject for request in requests], bos=False)
        self._subject_pass = run_pass(subjects)

    def keys(self, layer: int) -> Tensor:
        """Each request's hidden activation at the last subject token, averaged over contexts."""
        return self._get_activations("mlp_post", layer).double().mean(dim=1)

    def fit(
        self,
        layer: int,
        sigma: Covariance,
        *,
        steps: int = 20,
        progress: Callable[[int, int], None] | None = None,
    ) -> Edits:
        """b = Σ⁻¹k at unit length, and the a that adds the fitted value on the bare prompt."""
        b = functional.normalize(sigma.solve(self.keys(layer)))
        gains = (b * self._get_activations("mlp_post", layer)[:, 0]).sum(dim=1, keepdim=True)
        return Edits(layer, self._fit_offsets(layer, steps, progress) / gains, b)

    def _get_activations(self, kind: str, layer: int) -> Tensor:
        if layer not in self._layers:
            raise LabError(f"This editor is for the layers {list(self._layers)}, not {layer}.")
        flat = self._prompt_pass.activations[Site(kind, layer)]
        return flat.view(len(self.targets), self._contexts, -1)

    @cache_packed_weights()
    def _fit_offsets(
        self, layer: int, steps: int, progress: Callable[[int, int], None] | None
    ) -> Tensor:
        """The vectors to add to the MLP's output. As in ROME, the last step makes no update."""
        if steps < 2:
            raise LabError(f"ROME needs at least 2 steps to change anything, not {steps}.")
        site, outputs = Site("mlp_out", layer), self._get_activations("mlp_out", layer)[:, 0]
        outputs = outputs.to(self._device)
        sizes, deltas = outputs.norm(dim=1), torch.zeros_like(outputs)
        active = torch.ones(len(deltas), dtype=torch.bool)
        with torch.no_grad():
            clean = self._subject_pass.compute_shifted_logits(
                site, deltas, torch.arange(len(deltas))
            )
            clean = clean.log_softmax(dim=1)
        # Adam updates each entry separately, so a request's result does not depend on the batch.
        adam = torch.optim.Adam([deltas], lr=RATE)
        batch, *_ = self._prompts.batches(self._prompt_pass.tokens_per_batch)
        per_batch = max(len(batch) // self._contexts, 1)
        for step in range(1, steps):
            deltas.grad, before = torch.zeros_like(deltas), deltas.clone()
            for rows in torch.split(active.nonzero().flatten(), per_batch):
                with torch.enable_grad():
                    batch_deltas = deltas[rows].requires_grad_()
                    losses = self._compute_losses(site, batch_deltas, rows, clean[rows])
                    losses = losses + DECAY_WEIGHT * batch_deltas.norm(dim=1) / sizes[rows].square()
                    (deltas.grad[rows],) = torch.autograd.grad(losses.sum(), batch_deltas)
                active[rows] = (losses >= LOSS_THRESHOLD).cpu()
            adam.step()
            deltas *= (CLAMP_FACTOR * sizes / deltas.norm(dim=1)).clamp(max=1)[:, None]
            deltas[~active] = before[~active]
            if progress:
                progress(step, steps - 1)
            if not active.any():
                break
        return deltas.cpu()

    def _compute_losses(self, site: Site, deltas: Tensor, rows: Tensor, clean: Tensor) -> Tensor:
        """The new object's mean surprisal, plus the drift in what follows the subject alone."""
        contexts = torch.arange(len(self._prompts)).view(-1, self._contexts)[rows].flatten()
        offsets = deltas.repeat_interleave(self._contexts, dim=0)
        logits = self._prompt_pass.compute_shifted_logits(site, offsets, contexts)
        targets = self.targets[rows].repeat_interleave(self._contexts).to(logits.device)
        surprisal = functional.cross_entropy(logits, targets, reduction="none")
        edited = self._subject_pass.compute_shifted_logits(site, deltas, rows).log_softmax(dim=1)
        drift = (edited.exp() * (edited - clean)).sum(dim=1)
        return surprisal.view(len(rows), -1).mean(dim=1) + KL_WEIGHT * drift
