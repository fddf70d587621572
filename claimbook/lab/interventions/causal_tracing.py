"""Causal tracing (Meng et al., arXiv 2202.05262): add noise to embeddings, and restore states."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from claimbook.lab.core.errors import LabError
from claimbook.lab.core.intervention import Intervention, TokenFunction
from claimbook.lab.core.prompts import ALL, Positions, Prompts, number_tokens
from claimbook.lab.core.sites import Site
from claimbook.lab.interventions.experiment import Experiment, Progress
from claimbook.lab.interventions.metrics import Metric
from claimbook.lab.interventions.replacements import build_lookup
from claimbook.lab.models.model import Model

_NOISE_FACTOR = 3


@dataclass(frozen=True, eq=False)
class Trace:
    """The metric, averaged over noise samples: `clean` and `corrupted` [prompt], and `restored`.

    `restored` is [layer, position, prompt], and NaN where a position selects none of a prompt.
    """

    clean: Tensor
    corrupted: Tensor
    restored: Tensor

    @property
    def total_effects(self) -> Tensor:
        """`clean` − `corrupted`."""
        return self.clean - self.corrupted

    @property
    def indirect_effects(self) -> Tensor:
        """`restored` − `corrupted`."""
        return self.restored - self.corrupted


@torch.no_grad()
def trace_states(
    model: Model,
    prompts: Prompts,
    metric: Metric | TokenFunction,
    corrupted: Positions,
    *,
    kind: str = "resid_post",
    positions: Sequence[Positions] | None = None,
    layers: Sequence[int] | None = None,
    window: int = 1,
    noise_std: float | None = None,
    sample_count: int = 10,
    seed: int = 0,
    progress: Progress | None = None,
) -> Trace:
    """Add Gaussian noise to the embeddings at `corrupted`, and restore one clean state at a time.

    Args:
        model: The model.
        prompts: The prompts.
        metric: As for `Experiment`.
        corrupted: The positions that get noise, usually a subject's span.
        kind: The kind of site to restore.
        positions: What to restore in each run. The default is each token index in turn.
        layers: The centers of the restored windows. The default is all layers.
        window: The number of layers restored together, from `layer - window // 2`.
        noise_std: The default is three standard deviations of the corrupted tokens' embeddings.
        sample_count: The number of noise samples for each prompt.
        seed: Determines the noise.
        progress: Receives the number of finished runs, and their total.
    """
    if min(window, sample_count) < 1:
        raise LabError(f"window and sample_count must be positive, got {window}, {sample_count}.")
    layers = range(model.n_layers) if layers is None else layers
    for layer in layers:
        model.check(Site(kind, layer))
    if positions is None:
        positions = [slice(index, index + 1) for index in range(prompts.tokens.shape[1])]
    masks = [prompts.select_positions(each) for each in positions]
    noised = prompts.select_positions(corrupted)
    if len(unchanged := (~noised.any(dim=1)).nonzero()):
        raise LabError(f"corrupted selects no token of prompt {int(unchanged[0])}.")

    clean = Experiment(model, prompts, metric)
    states = clean.read_activations(model.list_layers(kind), ALL)
    prompt_rows = torch.arange(len(prompts)).repeat_interleave(sample_count)
    embeddings = model.bridge.embed.weight[prompts.tokens[noised]].float().cpu()
    noise_std = _NOISE_FACTOR * float(embeddings.std()) if noise_std is None else noise_std
    noise_shape = sample_count * len(embeddings), embeddings.shape[1]
    noise = noise_std * torch.randn(noise_shape, generator=torch.Generator().manual_seed(seed))
    get_noise = build_lookup(noise, number_tokens(noised[prompt_rows]))

    def add_noise(values: Tensor, rows: Tensor, positions: Tensor) -> Tensor:
        return values + get_noise(values, rows, positions).to(values)

    experiment = Experiment(
        model,
        prompts[prompt_rows],
        _remap_metric(clean.metric, prompt_rows),
        interventions=[Intervention(Site("resid_pre", 0), noised[prompt_rows], add_noise)],
    )
    indices = number_tokens(prompts.mask)[prompt_rows]
    variants = [
        [
            Intervention(site, mask, build_lookup(values, indices))
            for site, values in states.items()
            if 0 <= site.layer - (layer - window // 2) < window
        ]
        for layer in layers
        for mask in (each[prompt_rows] for each in masks)
    ]
    shape = len(layers), len(masks), len(prompts), sample_count
    restored = experiment.run_variants(variants, progress).view(shape).mean(dim=-1)
    restored[:, ~torch.stack(masks).any(dim=2)] = torch.nan
    return Trace(clean.baseline, experiment.baseline.view(shape[2:]).mean(dim=-1), restored)


def _remap_metric(metric: Metric, prompt_rows: Tensor) -> Metric:
    """Return `metric` for the prompts `prompts[prompt_rows]`."""
    return Metric(
        lambda logits, rows, positions: metric.function(logits, prompt_rows[rows], positions),
        None if metric.tokens is None else metric.tokens[prompt_rows],
    )
