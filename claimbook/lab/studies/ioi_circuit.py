"""The IOI circuit of GPT-2 Small (Wang et al., arXiv 2211.00593), and prompts on which to test it.

In "When Ann and Tom left, Tom gave a pen to", Ann is the indirect object (IO) and Tom the subject
(S). The ABC counterpart has three other names, all different, and so has no correct answer.
"""

import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from claimbook.lab import ioi
from claimbook.lab.core.errors import LabError
from claimbook.lab.core.estimates import Estimate, bootstrap, bootstrap_each, mean
from claimbook.lab.core.prompts import Prompts
from claimbook.lab.core.sites import Site
from claimbook.lab.data.ioi_vocabulary import NAMES, OBJECTS, PLACES
from claimbook.lab.interventions.experiment import Experiment
from claimbook.lab.interventions.sweeps import Effects
from claimbook.lab.models.model import Head, Model

# Each class has its heads, and the named position at which they are active.
HEAD_CLASSES: dict[str, tuple[Sequence[Head], str]] = {
    "name_mover": (ioi.NAME_MOVERS, "end"),
    "negative_name_mover": (((10, 7), (11, 10)), "end"),
    "backup_name_mover": (
        ((9, 0), (9, 7), (10, 1), (10, 2), (10, 6), (10, 10), (11, 2), (11, 9)),
        "end",
    ),
    "s_inhibition": (ioi.S_INHIBITION_HEADS, "end"),
    "induction": (((5, 5), (5, 8), (5, 9), (6, 9)), "s2"),
    "duplicate_token": (((0, 1), (0, 10), (3, 0)), "s2"),
    "previous_token": (((2, 2), (4, 11)), "after_s1"),
}

# Every field is one token, so all prompts of a template have the same length.
TEMPLATES = (
    "Then, {first} and {second} arrived at the {place}. {subject} wanted to give a {object} to",
    "Yesterday, {first} and {second} visited the {place}. {subject} handed a {object} to",
    "Later, {first} and {second} met at the {place}, and {subject} passed a {object} to",
    "When {first} and {second} reached the {place}, {subject} offered a {object} to",
    "Once {first} and {second} had left the {place}, {subject} sent a {object} to",
    "As {first} and {second} walked through the {place}, {subject} showed a {object} to",
    "Today {first} and {second} bought a {object} near the {place}. {subject} brought it to",
    "Before {first} and {second} entered the {place}, {subject} chose to lend a {object} to",
)


@dataclass(frozen=True, eq=False)
class IOISample:
    """IOI prompts and their ABC counterparts, with each prompt's template and answer tokens.

    Both sets name the positions `io`, `s1`, `after_s1`, `s2` and `end`.
    """

    prompts: Prompts
    abc_prompts: Prompts
    template_ids: Tensor
    io_tokens: Tensor
    s_tokens: Tensor


def sample_prompts(model: Model, count: int, *, seed: int = 0) -> IOISample:
    """Return `count` prompts without a BOS token, which cycle through templates and name orders."""
    if count < 1:
        raise LabError(f"count must be at least 1, got {count}")
    generator = random.Random(seed)
    template_ids = torch.arange(count) // 2 % len(TEMPLATES)
    texts, abc_texts, io_names, s_names = [], [], [], []
    for row, template_id in enumerate(template_ids.tolist()):
        io, subject, *abc = generator.sample(NAMES, 5)
        words = {"place": generator.choice(PLACES), "object": generator.choice(OBJECTS)}
        first, second = (io, subject) if row % 2 == 0 else (subject, io)
        template = TEMPLATES[template_id]
        texts.append(template.format(first=first, second=second, subject=subject, **words))
        abc_texts.append(template.format(first=abc[0], second=abc[1], subject=abc[2], **words))
        io_names.append(f" {io}")
        s_names.append(f" {subject}")

    io_tokens, s_tokens = model.encode_answers(io_names), model.encode_answers(s_names)
    tokens = model.tokenize(texts, bos=False).tokens
    s1, s2 = (tokens == s_tokens[:, None]).nonzero()[:, 1].view(count, 2).T
    io_positions = (tokens == io_tokens[:, None]).nonzero()[:, 1]
    indices = {"io": io_positions, "s1": s1, "after_s1": s1 + 1, "s2": s2}
    named = {name: each.tolist() for name, each in indices.items()} | {"end": -1}
    prompts, abc_prompts = (
        model.tokenize(each, bos=False, named=named) for each in (texts, abc_texts)
    )
    return IOISample(prompts, abc_prompts, template_ids, io_tokens, s_tokens)


def list_heads(model: Model, head_class: str, *, kind: str = "z", offset: int = 0) -> list[Site]:
    """Return the sites of a key of `HEAD_CLASSES`. `offset` rotates each index within its layer."""
    heads, _ = HEAD_CLASSES[head_class]
    return [Site(kind, layer, (index + offset) % model.n_heads) for layer, index in heads]


def build_circuit(model: Model, *, offset: int = 0) -> dict[Site, str]:
    """Map the output of each of the 26 heads to the name of the position at which it is active."""
    return {
        site: position
        for head_class, (_, position) in HEAD_CLASSES.items()
        for site in list_heads(model, head_class, offset=offset)
    }


def estimate_attention(experiment: Experiment, heads: Iterable[Site], key: str) -> Estimate:
    """Return the mean attention of `heads` from the last token to the position named `key`."""
    patterns = experiment.read_activations(
        [Site("pattern", site.layer, site.head) for site in heads], -1
    )
    keys = experiment.prompts.select_positions(key)
    return mean(torch.stack([pattern[keys] for pattern in patterns.values()], dim=1))


def estimate_share(experiment: Experiment, values: Tensor) -> Estimate:
    """Return the mean of `values` [prompt] in percent of the experiment's mean baseline."""
    return bootstrap(
        lambda part, whole: 100 * part.mean() / whole.mean(), values, experiment.baseline
    )


def estimate_drops(effects: Effects) -> dict[str, Estimate]:
    """Map each head's label, such as "9.6", to its decrease of the mean metric, in percent."""
    drops = bootstrap_each(
        lambda values, baseline: 100 * (1 - values.mean(dim=0) / baseline.mean()),
        effects.values.T,
        effects.baseline,
    )
    labels = [f"{site.layer}.{site.head}" for site in effects.sites]
    return dict(zip(labels, drops, strict=True))


def sum_drops(effects: Effects, sites: Iterable[Site]) -> Tensor:
    """Return the decreases of the metric [prompt], summed over `sites`."""
    indices = [effects.sites.index(site) for site in sites]
    return (effects.baseline - effects.values[indices]).sum(dim=0)
