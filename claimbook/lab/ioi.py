"""Indirect object identification (Wang et al., arXiv 2211.00593).

"Then, Ann and Tom ... Tom gave a pen to" goes on with " Ann". That is the pattern ABB: the
indirect object is named first. With the opening names swapped it is BAB.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from string import Formatter

import torch
from torch import Tensor

from claimbook.lab.analysis.attention import attention_gradients
from claimbook.lab.core.errors import LabError
from claimbook.lab.core.prompts import Pairs
from claimbook.lab.core.sites import Site
from claimbook.lab.data import ioi_vocabulary
from claimbook.lab.models.model import Head, Model

# In GPT-2 Small.
NAME_MOVERS: tuple[Head, ...] = ((9, 6), (9, 9), (10, 0))
S_INHIBITION_HEADS: tuple[Head, ...] = ((7, 3), (7, 9), (8, 6), (8, 10))

_NAME_FIELDS = {"first", "second", "subject"}


@dataclass(frozen=True)
class Task:
    """Templates and the words to fill them with.

    A template has the fields `{first}`, `{second}` and `{subject}`, each after a space, and may
    have `{place}` and `{object}`. Each name must be one token after a space.
    """

    templates: Sequence[str]
    names: Sequence[str]
    places: Sequence[str]
    objects: Sequence[str]

    def __post_init__(self) -> None:
        if not (self.templates and self.places and self.objects) or len(set(self.names)) < 2:
            raise LabError(
                "templates, places and objects must not be empty, and there must be two names "
                f"or more, got {len(set(self.names))}"
            )
        for template in self.templates:
            fields = {field for _, field, _, _ in Formatter().parse(template) if field is not None}
            spaced = all(f" {{{field}}}" in template for field in _NAME_FIELDS)
            if not spaced or fields - _NAME_FIELDS - {"place", "object"}:
                raise LabError(
                    f"{template!r} must have {{first}}, {{second}} and {{subject}}, each after "
                    "a space, and no other field but {place} and {object}."
                )

    def for_model(self, model: Model) -> Task:
        """The task with only those names that are one token for this model."""
        return replace(self, names=[name for name in self.names if model.is_token(" " + name)])


# They share no template, name, place or object.
TRAIN = Task(
    ioi_vocabulary.TRAIN_TEMPLATES,
    ioi_vocabulary.NAMES[::2],
    ioi_vocabulary.PLACES[::2],
    ioi_vocabulary.OBJECTS[::2],
)
TEST = Task(
    ioi_vocabulary.TEST_TEMPLATES,
    ioi_vocabulary.NAMES[1::2],
    ioi_vocabulary.PLACES[1::2],
    ioi_vocabulary.OBJECTS[1::2],
)
# For selecting among fits: the training task, with names that are in neither TRAIN nor TEST.
VALIDATION = replace(TRAIN, names=ioi_vocabulary.VALIDATION_NAMES)


@dataclass(frozen=True, eq=False)
class IOIPairs(Pairs):
    """Pairs, with each base prompt's pattern and the positions of its two opening names."""

    is_abb: Tensor
    first_name: Tensor
    second_name: Tensor


@dataclass(frozen=True)
class _Sentence:
    template: str
    indirect_object: str
    subject: str
    place: str
    object: str
    is_abb: bool

    @property
    def opening_names(self) -> tuple[str, str]:
        names = self.indirect_object, self.subject
        return names if self.is_abb else (names[1], names[0])

    def format_text(self, template: str | None = None) -> str:
        first, second = self.opening_names
        return (template or self.template).format(
            first=first, second=second, subject=self.subject, place=self.place, object=self.object
        )

    def format_prefix(self, field: str) -> str:
        return self.format_text("".join(self.template.partition(field)[:2]))


def swapped_pairs(model: Model, count: int, task: Task = TEST, *, seed: int = 0) -> IOIPairs:
    """Pairs to test on: the source is the base with its opening names swapped.

    Bases are ABB and BAB in turn. The target is the subject, the rival the indirect object.
    """
    rng = random.Random(seed)
    bases = [
        _sample_sentence(task, rng, _sample_names(task, rng), row % 2 == 0) for row in range(count)
    ]
    return _tokenize_pairs(model, bases, [replace(base, is_abb=not base.is_abb) for base in bases])


def training_pairs(model: Model, count: int, task: Task = TRAIN, *, seed: int = 0) -> IOIPairs:
    """Pairs to train on, with the four combinations of patterns in turn.

    The source has the base's two names, and a template, place and object of its own. The target
    is the base's name at the position where the source has its indirect object.
    """
    rng = random.Random(seed)
    bases, sources = [], []
    for row in range(count):
        names = _sample_names(task, rng)
        bases.append(_sample_sentence(task, rng, names, row % 2 == 0))
        sources.append(_sample_sentence(task, rng, names, row % 4 < 2))
    return _tokenize_pairs(model, bases, sources)


def compute_name_mover_gradients(
    model: Model, pairs: IOIPairs, site: Site, count: int | None = None
) -> Tensor:
    """Return the gradients that shift each name mover's attention to the first name.

    They are those of the base prompts: of all, or of the first `count`.
    """
    toward, away = pairs.first_name[:count], pairs.second_name[:count]
    return attention_gradients(model, pairs.base[:count], site, NAME_MOVERS, toward, away)


def _sample_names(task: Task, rng: random.Random) -> list[str]:
    return rng.sample(list(dict.fromkeys(task.names)), 2)


def _sample_sentence(task: Task, rng: random.Random, names: list[str], is_abb: bool) -> _Sentence:
    template, place, item = map(rng.choice, (task.templates, task.places, task.objects))
    return _Sentence(template, names[0], names[1], place, item, is_abb)


def _tokenize_pairs(model: Model, bases: list[_Sentence], sources: list[_Sentence]) -> IOIPairs:
    both = list(zip(bases, sources, strict=True))
    pairs = model.pair(
        [base.format_text() for base in bases],
        [source.format_text() for source in sources],
        targets=[" " + base.opening_names[not source.is_abb] for base, source in both],
        rivals=[" " + base.opening_names[source.is_abb] for base, source in both],
    )
    first, second = (
        model.tokenize([base.format_prefix(field) for base in bases]).positions
        for field in ("{first}", "{second}")
    )
    is_abb = torch.tensor([base.is_abb for base in bases])
    return IOIPairs(pairs.base, pairs.source, pairs.targets, pairs.rivals, is_abb, first, second)
