"""Causal traces of facts (arXiv 2202.05262 and 2301.04213). As there, prompts have no BOS token."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from claimbook.lab import facts
from claimbook.lab.core.errors import LabError
from claimbook.lab.core.estimates import Estimate, bootstrap_each
from claimbook.lab.core.prompts import Prompts
from claimbook.lab.facts import Fact
from claimbook.lab.interventions.causal_tracing import Trace
from claimbook.lab.models.model import Model
from claimbook.lab.models.tokenization import Span


@dataclass(frozen=True)
class Curve:
    """Each layer's average effect, their maximum, and its layer divided by the layer count."""

    effects: list[Estimate]
    peak: Estimate
    depth: Estimate


def sample_known_facts(
    model: Model, candidates: Sequence[Fact], max_count: int, *, seed: int = 0
) -> list[Fact]:
    """Return at most `max_count` random `candidates` whose object is the model's top token."""
    if max_count < 1:
        raise LabError(f"max_count must be at least 1, got {max_count}")
    known = facts.known(model, candidates, bos=False)
    if not known:
        raise LabError(f"The model predicts none of the {len(candidates)} facts.")
    return random.Random(seed).sample(known, min(max_count, len(known)))


def sample_counterfacts(
    model: Model, true_facts: Sequence[Fact], candidates: Sequence[Fact], *, seed: int = 0
) -> list[Fact]:
    """Give each fact the object of a random candidate of its form, with another first token."""
    generator, counterfacts = random.Random(seed), []
    candidate_tokens = facts.answers(model, candidates)
    for fact, token in zip(true_facts, facts.answers(model, true_facts), strict=True):
        objects = [
            other.object
            for other, differs in zip(candidates, candidate_tokens != token, strict=True)
            if differs and other.form == fact.form
        ]
        if not objects:
            raise LabError(f"No fact of the form {fact.form!r} has an object but {fact.object!r}.")
        counterfacts.append(replace(fact, object=generator.choice(objects)))
    return counterfacts


def tokenize_facts(model: Model, sample: Sequence[Fact]) -> Prompts:
    """Return prompts with the named positions `subject`, and its `first` and `last` tokens."""
    spans = [
        Span(fact.subject, occurrence=fact.form.partition("{}")[0].count(fact.subject))
        for fact in sample
    ]
    prompts = model.tokenize([fact.prompt for fact in sample], bos=False, named={"subject": spans})
    subject = prompts.named["subject"]
    ordinals = subject * subject.cumsum(dim=1)
    ends = {"first": ordinals == 1, "last": ordinals == subject.sum(dim=1, keepdim=True)}
    return replace(prompts, named={"subject": subject, **ends})


def estimate_curve(effects: Tensor) -> Curve:
    """Summarize `effects` [layer, fact] over the facts. Each resample finds its own maximum."""

    def summarize_sample(sample: Tensor) -> Tensor:
        means = sample.mean(dim=0)
        return torch.cat([means, torch.stack([means.max(), means.argmax() / len(means)])])

    *means, peak, depth = bootstrap_each(summarize_sample, effects.T)
    return Curve(means, peak, depth)


def compute_restored_fractions(trace: Trace) -> Tensor:
    """Return the best position's share of the total effect, from 0 to 1, as [fact, layer].

    It is NaN for a fact whose total effect is not positive.
    """
    best = trace.indirect_effects.nan_to_num(nan=-torch.inf).amax(dim=1)
    return (best / trace.total_effects).clamp(0, 1).where(trace.total_effects > 0, torch.nan).T
