"""Entries, their claims and their links."""

import re
from enum import StrEnum
from functools import lru_cache
from typing import Any, Literal

from claimbook.schema.base import Model
from claimbook.schema.errors import InputError


class Strength(StrEnum):
    STRONG = "strong"
    MODERATE = "moderate"
    WEAK = "weak"
    MIXED = "mixed"
    UNGRADED = "ungraded"


_GRADE = "(strong|moderate|weak)"
_LEADING_GRADE = re.compile(rf"{_GRADE}\b(?!\?)")
# A second grade joins the first or opens a clause. In "moderate (weak baseline)" it does neither.
_ADDITIONAL_GRADE = re.compile(
    rf"(?:[-–—/]\s*|\b(?:to|or)[\s-]+){_GRADE}\b"
    rf"|(?:[,;:(]|\b(?:but|and)\b)\s*{_GRADE}\s*(?:$|[^\w\s]|(?:as|for|in|on|at|if|here)\b)"
)


@lru_cache(maxsize=2**10)
def classify_strength(text: str) -> Strength:
    """Return the strength that `text` states, or `UNGRADED` unless it starts with a grade."""
    normalized = " ".join(re.sub(r"[*_`]", "", text).casefold().split())
    leading = _LEADING_GRADE.match(normalized)
    if not leading:
        return Strength.UNGRADED
    other_grades = {
        joined or clause for joined, clause in _ADDITIONAL_GRADE.findall(normalized)
    } - {leading[1]}
    return Strength.MIXED if other_grades else Strength(leading[1])


class Link(Model):
    source: str
    relation: str
    target: str


class Claim(Model):
    """A row of a note's Claims table, a CLAIM entry, or another entry that has evidence."""

    id: str
    text: str
    strength: Strength
    strength_text: str
    support: str
    page: str = ""  # where the source makes the claim
    quote: str = ""  # the source's own words
    remark: str = ""  # the text after a row's id, as in `C7 (dissent)`


class EntrySummary(Model):
    """The fields of an entry that a listing shows."""

    id: str
    kind: str
    title: str
    status: str
    tags: list[str]
    path: str


class Entry(EntrySummary):
    fields: dict[str, Any]  # the front matter, with every scalar as an unconverted string
    body: str


class Finding(Model):
    """A rule violation that `check` reports."""

    rule: str
    severity: Literal["error", "warning"] = "error"
    path: str
    line: int | None
    message: str

    def __str__(self) -> str:
        return str(InputError(self.message, self.path, self.line))


class Problem(Model):
    """A read or parse error in a file."""

    path: str
    line: int | None
    message: str

    def to_error(self) -> InputError:
        """Return an `InputError` with the same message, path and line."""
        return InputError(self.message, self.path, self.line)

    def __str__(self) -> str:
        return str(self.to_error())
