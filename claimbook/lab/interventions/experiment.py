"""Any interventions on one stored pass, scored by any metric."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property

import torch
from torch import Tensor

from claimbook.lab.backends.backend import DEFAULT_MEMORY, Backend
from claimbook.lab.backends.cached_pass import CachedPass
from claimbook.lab.backends.clean_pass import Variant
from claimbook.lab.backends.matmul import cache_packed_weights
from claimbook.lab.core.errors import LabError
from claimbook.lab.core.intervention import Intervention, TokenFunction
from claimbook.lab.core.prompts import ALL, Positions, Prompts, number_tokens
from claimbook.lab.core.sites import Site
from claimbook.lab.interventions.metrics import Metric
from claimbook.lab.models.model import Model

type Progress = Callable[[int, int], None]

_TOKENS_PER_BATCH = 2048


class Experiment:
    """Runs `prompts` once, and then again under any interventions, from the earliest of them.

    Create a new one after changing the model or its hooks.

    Args:
        model: The model.
        prompts: The prompts.
        metric: A `Metric`, or a function of `(logits, rows, positions)`.
        interventions: Applied in every run, the baseline included, before the run's own.
        scored: The positions whose logits `metric` receives. A prompt's value is their mean.
        memory: The most bytes of residuals, keys and values to store for all prompts.
    """

    def __init__(
        self,
        model: Model,
        prompts: Prompts,
        metric: Metric | TokenFunction,
        *,
        interventions: Iterable[Intervention] = (),
        scored: Positions = -1,
        memory: float = DEFAULT_MEMORY,
    ) -> None:
        self.model, self.prompts, self.interventions = model, prompts, tuple(interventions)
        self.metric = metric if isinstance(metric, Metric) else Metric(metric)
        if self.metric.prompt_count not in (None, len(prompts)):
            raise LabError(
                f"metric is for {self.metric.prompt_count} prompts, got {len(prompts)} prompts."
            )
        self._scored, self._memory = prompts.select_positions(scored), memory
        if len(unscored := (~self._scored.any(dim=1)).nonzero()):
            raise LabError(f"scored={scored!r} selects no token of prompt {int(unscored[0])}.")
        self.backend = Backend(model)
        kinds = "resid_pre", "ln2_out", "resid_post"
        self._pass = self.backend.run_clean_pass(
            prompts,
            positions=ALL,
            resume_sites=[site for kind in kinds for site in model.list_layers(kind)],
            interventions=self.interventions,
            memory=memory,
        )

    @property
    def resumes(self) -> bool:
        """False if each run computes the whole model under TransformerLens hooks."""
        return isinstance(self._pass, CachedPass)

    @cached_property
    def baseline(self) -> Tensor:
        """The metric [prompt] under only the experiment's own interventions."""
        return self.run().detach()

    def with_interventions(self, interventions: Iterable[Intervention]) -> Experiment:
        """Return a new experiment whose every run also has `interventions`."""
        return Experiment(
            self.model,
            self.prompts,
            self.metric,
            interventions=[*self.interventions, *interventions],
            scored=self._scored,
            memory=self._memory,
        )

    def run(self, interventions: Iterable[Intervention] = ()) -> Tensor:
        """Return the metric [prompt] under `interventions`: differentiable, and on the CPU.

        Interventions at the same site apply in order.
        """
        return self.run_variants([list(interventions)])[0]

    @cache_packed_weights()
    def run_variants(self, variants: Sequence[Variant], progress: Progress | None = None) -> Tensor:
        """Return the metric [variant, prompt], with each variant's interventions in its own run."""
        totals, tokens = torch.zeros(len(variants), len(self.prompts)), self.metric.tokens
        for rows, group in self._split_batches(variants, progress):
            batch = [variants[index] for index in group]
            row_tokens = None if tokens is None else tokens[rows]
            logits = self._pass.compute_logits(batch, rows, self._scored, row_tokens)
            batch_rows, positions = self._scored[rows].nonzero().repeat(len(group), 1).unbind(dim=1)
            values = self.metric.function(logits, rows[batch_rows], positions)
            if values.shape != positions.shape:
                raise LabError(
                    f"metric must return one value for each of {len(logits)} rows of logits, "
                    f"got the shape {list(values.shape)}."
                )
            indices = torch.tensor(group).repeat_interleave(len(values) // len(group))
            totals.index_put_((indices, rows[batch_rows]), values.float().cpu(), accumulate=True)
        return totals / self._scored.sum(dim=1)

    def read_activations(
        self,
        sites: Iterable[Site],
        positions: Positions = None,
        interventions: Iterable[Intervention] = (),
    ) -> dict[Site, Tensor]:
        """Return each site's activation [selected token, width] after `interventions`."""
        recorder = ActivationRecorder(self.prompts, sites, positions)
        self.run_transforms([[*interventions, *recorder.interventions]])
        return recorder.activations

    @torch.no_grad()
    def run_transforms(self, variants: Sequence[Variant]) -> None:
        """Run each variant only as far as its last site, for the side effects of its transforms."""
        for rows, group in self._split_batches(variants, None):
            self._pass.run_transforms([variants[index] for index in group], rows)

    def _split_batches(
        self, variants: Sequence[Variant], progress: Progress | None
    ) -> Iterator[tuple[Tensor, list[int]]]:
        """Yield prompt and variant indices. A batch of prompts is finished before the next."""
        for site in {intervention.site for variant in variants for intervention in variant}:
            self.model.check(site)
        batches = self.prompts.batches(min(self._pass.tokens_per_batch, _TOKENS_PER_BATCH))
        done = 0
        for rows in batches if variants else ():
            for group in self._pass.group_variants(variants, rows, self._scored):
                yield rows, group
                done += len(group)
                if progress:
                    progress(done, len(variants) * len(batches))


class ActivationRecorder:
    """`interventions` change nothing, and fill `activations` [selected token, width] on the CPU."""

    def __init__(self, prompts: Prompts, sites: Iterable[Site], positions: Positions) -> None:
        mask, sites = prompts.select_positions(positions), list(sites)
        if not (sites and mask.any()):
            raise LabError(f"Nothing to read: got {len(sites)} sites and {int(mask.sum())} tokens.")
        self._indices, self._token_count = number_tokens(mask), int(mask.sum())
        self.activations: dict[Site, Tensor] = {}
        self.interventions = [Intervention(site, mask, self._build_reader(site)) for site in sites]

    def _build_reader(self, site: Site) -> TokenFunction:
        def store_values(values: Tensor, rows: Tensor, positions: Tensor) -> Tensor:
            if site not in self.activations:
                self.activations[site] = torch.empty(self._token_count, values.shape[1])
            self.activations[site][self._indices[rows, positions]] = values.detach().float().cpu()
            return values

        return store_values
