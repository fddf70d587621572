"""Selection of the fastest backend that is correct for a model."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from claimbook.lab.backends.architecture import Architecture
from claimbook.lab.backends.architectures import find_architecture
from claimbook.lab.backends.cached_pass import CachedPass
from claimbook.lab.backends.clean_pass import CleanPass, Variant
from claimbook.lab.backends.hook_pass import HookPass
from claimbook.lab.core.prompts import Positions, Prompts
from claimbook.lab.core.sites import Site
from claimbook.lab.models.model import Model

DEFAULT_MEMORY = 2**30
_PROBE_LENGTH = 4


class Backend:
    """Runs clean passes of `model` in its current state. Create a new one after changing it.

    `architecture` is None if the model must run under hooks: its architecture is unknown, or a
    hook or a replaced module has altered it.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        architecture = None if model.is_hooked else find_architecture(model)
        is_correct = architecture is not None and _matches_hooks(model, architecture)
        self.architecture = architecture if is_correct else None

    def run_clean_pass(
        self,
        prompts: Prompts,
        record: Iterable[Site] = (),
        positions: Positions = None,
        *,
        resume_sites: Sequence[Site] = (),
        interventions: Variant = (),
        memory: float = DEFAULT_MEMORY,
    ) -> CleanPass:
        """Run `prompts` under `interventions`, and record the sites in `record` at `positions`.

        At most `memory` bytes are stored for shifts at `resume_sites`, from `positions` on.
        """
        model, record = self.model, list(dict.fromkeys(record))
        for site in *record, *(intervention.site for intervention in interventions):
            model.check(site)
        if self.architecture is None or prompts.tokens.shape[1] > self.architecture.max_length:
            return HookPass(model, prompts, record, positions, interventions)
        return CachedPass(
            model,
            self.architecture,
            prompts,
            record,
            positions,
            interventions,
            resume_sites,
            memory,
        )


def activations(
    model: Model, prompts: Prompts, sites: Iterable[Site], positions: Positions = None
) -> dict[Site, Tensor]:
    """Return each site's activation [selected token, width], on the CPU.

    By default that is one row for each prompt, at its own position.
    """
    return Backend(model).run_clean_pass(prompts, sites, positions).activations


@torch.no_grad()
def _matches_hooks(model: Model, architecture: Architecture) -> bool:
    tokens = torch.linspace(0, model.bridge.cfg.d_vocab // 2, _PROBE_LENGTH).long()
    probe, rows = model.tokenize(tokens[None, : architecture.max_length]), torch.arange(1)
    actual = CachedPass(model, architecture, probe).compute_logits([[]], rows)
    expected = HookPass(model, probe).compute_logits([[]], rows)
    # The two round differently: by 2e-3 in Pythia-160m, whose logits lie near 800.
    return torch.allclose(actual, expected, rtol=1e-5, atol=1e-3)
