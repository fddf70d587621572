"""The fact patches that C4 and C5 share, and their results by layer."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial

import torch
from run_params import select_params
from torch import Tensor

from claimbook.evidence import Run
from claimbook.lab import Estimate, bootstrap, facts, load_model, mean, pair_das

type FactPatches = tuple[list[facts.FactPair], dict[int, Tensor]]


def load_patches(run: Run, layers: Iterable[int]) -> FactPatches:
    """Return the result of `fit_patches` in `layers`. Equal parameters give one computation."""
    params = select_params(run, "model", "facts_file", "pairs", "optimiser", "rates", "steps")
    return run.cached(fit_patches, layers=sorted(set(layers)), **params)


def fit_patches(run: Run) -> FactPatches:
    """Return pairs of facts that the model knows, and by layer a direction for each pair."""
    params, all_facts = run.params, facts.load(run.params["facts_file"])
    run.progress("Finding the facts that the model knows")
    model = load_model(params["model"])
    known = facts.known(model, all_facts)
    pairs = facts.draw_pairs(model, known, params["pairs"], seed=run.seed)
    groups = {"facts": all_facts, "known": known, "pairs": [pair.base for pair in pairs]}
    counts = {name: Counter(fact.form for fact in group) for name, group in groups.items()}
    rows = [
        {"prompt": form.replace("{}", "S")} | {name: count[form] for name, count in counts.items()}
        for form in counts["facts"]
    ]
    run.table("Facts by relation", rows)
    training = select_params(run, "optimiser", "rates", "steps")
    return pairs, {
        patcher.layer: patcher.fit(
            progress=partial(run.progress, f"DAS in layer {patcher.layer}"), **training
        )
        for patcher in pair_das.patchers(
            model, facts.tokenize_pairs(model, pairs), params["layers"]
        )
    }


class LayerResults(dict[int, dict[str, Tensor]]):
    """For each layer, named measurements with one value for each pair.

    The same pairs recur in every layer, so an interval resamples pairs with all their layers.
    """

    def stack_layers(self, name: str, layers: Sequence[int] = ()) -> Tensor:
        """Return the measurement `name` as [pair, layer], for `layers` or else for all."""
        return torch.stack([self[layer][name].double() for layer in layers or self], dim=1)

    def estimate_mean(self, name: str, layers: Sequence[int] = ()) -> Estimate:
        return mean(self.stack_layers(name, layers))

    def estimate_median(self, name: str, layers: Sequence[int] = ()) -> Estimate:
        return bootstrap(lambda sample: sample.quantile(0.5), self.stack_layers(name, layers))

    def estimate_maximum(self, name: str) -> Estimate:
        return bootstrap(torch.max, self.stack_layers(name))

    def estimate_mean_of_medians(self, name: str) -> Estimate:
        return bootstrap(lambda sample: sample.quantile(0.5, dim=0).mean(), self.stack_layers(name))

    def attach_table(self, run: Run, title: str, quantile: float | None = None) -> None:
        """Attach a table of each layer's means, or of its `quantile`."""
        summarise = torch.mean if quantile is None else partial(torch.quantile, q=quantile)
        rows = [
            {"layer": layer} | {name: summarise(values.double()) for name, values in named.items()}
            for layer, named in self.items()
        ]
        run.table(title, rows)
