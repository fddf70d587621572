"""Facts as prompts: our own or CounterFact's, those that a model knows, and pairs of them."""

import json
import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, permutations, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from claimbook.lab import every_token
from claimbook.lab.core.errors import LabError
from claimbook.lab.core.file_io import read_text
from claimbook.lab.core.prompts import Pairs, Prompts
from claimbook.lab.data.default_facts import SUBJECTS_BY_FORM
from claimbook.lab.models.model import Model
from claimbook.lab.models.tokenization import LastToken

COUNTERFACT_RECORDS = 1000
MIN_PAIRS_PER_FORM = 5


@dataclass(frozen=True)
class Fact:
    """`form`, with `subject` in place of its `{}`, should go on with `object`."""

    form: str
    subject: str
    object: str

    def __post_init__(self) -> None:
        if self.form.count("{}") != 1:
            raise LabError(f"The prompt {self.form!r} must have one {{}}, for the subject.")

    @property
    def prompt(self) -> str:
        return self.form.replace("{}", self.subject)


class FactPair(NamedTuple):
    """Two facts of one form. Patches and edits try to give the base the source's object."""

    base: Fact
    source: Fact

    @property
    def counterfact(self) -> Fact:
        return Fact(self.base.form, self.base.subject, self.source.object)


def load(file: str | Path | None = None, records: int = COUNTERFACT_RECORDS) -> list[Fact]:
    """Our own facts, or the first `records` of a CounterFact file.

    There, every fact of a relation gets the prompt form of that relation's first record.
    """
    if not file:
        return [
            Fact(form, subject, answer)
            for form, by_object in SUBJECTS_BY_FORM.items()
            for answer, subjects in by_object.items()
            for subject in subjects.split("; ")
        ]
    try:
        document = json.loads(read_text(file))
    except json.JSONDecodeError as error:
        raise LabError(f"{file}, line {error.lineno}: not JSON ({error.msg}).") from error
    if not isinstance(document, list) or not document:
        raise LabError(f"{file} must hold a JSON array of one or more CounterFact records.")
    forms: dict[str, str] = {}
    facts = []
    for number, record in enumerate(document[:records], start=1):
        try:
            form = forms.setdefault(_get_field(record, "relation_id"), _get_field(record, "prompt"))
            facts.append(
                Fact(form, _get_field(record, "subject"), _get_field(record, "target_true.str"))
            )
        except LabError as error:
            raise LabError(f"{file}, record {number}: {error}") from error
    return list(dict.fromkeys(facts))


def prompts(
    model: Model, facts: Sequence[Fact], prefixes: Sequence[str] = ("",), *, bos: bool = True
) -> Prompts:
    """Each fact's prompt after each of the prefixes in turn, marked at the last subject token."""
    cases = [(prefix, fact) for fact in facts for prefix in prefixes]
    return model.tokenize(
        [prefix + fact.prompt for prefix, fact in cases],
        at=[
            LastToken(prefix + fact.form.partition("{}")[0] + fact.subject, occurrence=0)
            for prefix, fact in cases
        ],
        bos=bos,
    )


def answers(model: Model, facts: Sequence[Fact]) -> Tensor:
    """The first token of each object, which stands for all of it."""
    encoded = model.bridge.tokenizer([f" {f.object}" for f in facts], add_special_tokens=False)
    return torch.tensor([ids[0] for ids in encoded["input_ids"]])


def known(model: Model, facts: Sequence[Fact], *, bos: bool = True) -> list[Fact]:
    """The facts whose answer is the model's top token."""
    logits = every_token.logits(model, prompts(model, facts, bos=bos))
    is_correct = logits.argmax(dim=1) == answers(model, facts)
    return [fact for fact, keep in zip(facts, is_correct.tolist(), strict=True) if keep]


def draw_pairs(model: Model, facts: Sequence[Fact], count: int, *, seed: int = 0) -> list[FactPair]:
    """Pairs of facts with different answers, taken from each form in turn.

    A form that gives fewer than five pairs is left out.
    """
    answer = dict(zip(facts, answers(model, facts).tolist(), strict=True)) if facts else {}
    by_form: dict[str, list[Fact]] = {}
    for fact in facts:
        by_form.setdefault(fact.form, []).append(fact)
    generator, groups = random.Random(seed), []
    for form_facts in by_form.values():
        group = [FactPair(a, b) for a, b in permutations(form_facts, 2) if answer[a] != answer[b]]
        if len(group) >= MIN_PAIRS_PER_FORM:
            groups.append(generator.sample(group, len(group)))
    candidates = [pair for pair in chain.from_iterable(zip_longest(*groups)) if pair]
    if not 1 <= count <= len(candidates):
        raise LabError(f"Cannot draw {count} pairs: these facts give {len(candidates)}.")
    return candidates[:count]


def tokenize_pairs(model: Model, pairs: Sequence[FactPair]) -> Pairs:
    """The pairs, ready to be patched at the last subject token."""
    bases, sources = [pair.base for pair in pairs], [pair.source for pair in pairs]
    return Pairs(
        prompts(model, bases),
        prompts(model, sources),
        answers(model, sources),
        answers(model, bases),
    )


def _get_field(record: Any, name: str) -> str:
    for key in "requested_rewrite", *name.split("."):
        record = record.get(key) if isinstance(record, dict) else None
    if not isinstance(record, str) or not record.strip():
        raise LabError(f"requested_rewrite.{name} must be a text that is not empty.")
    return " ".join(record.split())
