"""Passes that read or change MLPs at every token, where a patch touches only one."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from claimbook.lab.backends.backend import Backend
from claimbook.lab.core.intervention import Intervention
from claimbook.lab.core.prompts import ALL, Prompts
from claimbook.lab.core.sites import Site
from claimbook.lab.models.model import Model

# Receives a layer, its MLP's hidden activations [token, d_mlp] without padding, and each token's
# prompt index. What it returns, if anything, is added to the MLP's output.
type Tap = Callable[[int, Tensor, Tensor], Tensor | None]


@torch.no_grad()
def read(model: Model, prompts: Prompts, layers: Sequence[int], tap: Tap) -> None:
    """Call `tap` in `layers`, batch by batch, and run no layer above them."""
    clean_pass, variant = Backend(model).run_clean_pass(prompts), _wrap_tap(model, layers, tap)
    for rows in prompts.batches(clean_pass.tokens_per_batch):
        clean_pass.run_transforms([variant], rows)


@torch.no_grad()
def logits(
    model: Model, prompts: Prompts, layers: Sequence[int] = (), tap: Tap = lambda *_: None
) -> Tensor:
    """Return next-token logits [prompt, vocabulary] on the CPU, with `tap` acting in `layers`."""
    clean_pass, variant = Backend(model).run_clean_pass(prompts), _wrap_tap(model, layers, tap)
    batches = prompts.batches(clean_pass.tokens_per_batch)
    return torch.cat([clean_pass.compute_logits([variant], rows).float().cpu() for rows in batches])


def _wrap_tap(model: Model, layers: Sequence[int], tap: Tap) -> list[Intervention]:
    def build_interventions(layer: int) -> tuple[Intervention, Intervention]:
        model.check(Site("mlp_post", layer))
        addend: Tensor | None = None

        def call_tap(hidden: Tensor, rows: Tensor, positions: Tensor) -> Tensor:
            nonlocal addend
            addend = tap(layer, hidden, rows.to(hidden.device))
            return hidden

        def add_to_output(output: Tensor, rows: Tensor, positions: Tensor) -> Tensor:
            return output if addend is None else output + addend

        return (
            Intervention(Site("mlp_post", layer), ALL, call_tap),
            Intervention(Site("mlp_out", layer), ALL, add_to_output),
        )

    return [each for layer in set(layers) for each in build_interventions(layer)]
