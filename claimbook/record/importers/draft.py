"""Parsed entries that have not been added to the record yet."""

import html
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from claimbook.record.formats.front_matter import Value
from claimbook.record.importers.dates import PublicationDate
from claimbook.schema import paper_ids
from claimbook.schema.errors import InputError

_INLINE_TAG = re.compile(
    r"</?(?:i|b|u|em|strong|sub|sup|sc|scp|tt|span|(?:jats|mml):[\w-]+)(?:\s[^<>]*)?/?>"
)
_BLOCK_TAG = re.compile(r"<jats:title>Abstract</jats:title>|</?(?:jats:)?(?:p|title|br)\s*/?>")
_ENTITY = re.compile(r"&#?\w+;")  # `html.unescape` alone would also replace `&not` in `&notes`


@dataclass(frozen=True)
class Draft:
    kind: str
    line: int | None
    id: str | None = None  # None allocates the next id
    fields: dict[str, Value] = field(default_factory=dict)
    body: str = ""
    text: str | None = None  # the complete text of an entry, written verbatim
    warnings: Sequence[str] = ()


class Name(NamedTuple):
    """A person, or an organization if it has only `family`."""

    family: str  # with its particles
    given: str = ""
    suffix: str = ""

    def __str__(self) -> str:
        return ", ".join(filter(None, [f"{self.given} {self.family}".strip(), self.suffix]))


@dataclass(kw_only=True)
class Paper:
    """What every bibliography format is converted to."""

    title: str
    subtitle: str = ""
    authors: Sequence[Name] = ()
    editors: Sequence[Name] = ()
    date: PublicationDate
    doi: str = ""
    url: str = ""
    arxiv_sources: Sequence[str] = ()  # other values that may hold an arXiv id
    details: Mapping[str, Value] = field(default_factory=dict)  # other fields of the entry
    abstract: str = ""
    notes: Sequence[str] = ()

    def create_draft(self, line: int | None, warnings: Sequence[str] = ()) -> Draft:
        """Return a LIT draft, or raise `InputError` if the title is blank."""
        title, subtitle = _clean_text(self.title), _clean_text(self.subtitle)
        if not title:
            raise InputError("the item has no title", line=line)
        if subtitle.casefold() not in title.casefold():
            title += f" {subtitle}" if title[-1] in ":?!." else f": {subtitle}"
        arxiv_ids = map(paper_ids.parse_arxiv_id, [self.doi, self.url, *self.arxiv_sources])
        creators = [name for name in self.authors or self.editors if str(name)]
        doi = paper_ids.parse_doi(self.doi) or ""
        if self.doi.strip() and not doi:
            warnings = [*warnings, f"{self.doi!r} is not a DOI, and was omitted"]
        fields: dict[str, Value] = {
            "published": self.date.iso,
            "published_text": self.date.text,
            "arxiv": next(filter(None, arxiv_ids), ""),
            "doi": doi,
            "url": self.url,
            "first_author": (creators[0].family or creators[0].given) if creators else "",
            "authors": [str(name) for name in creators],
            "editors": [str(name) for name in self.editors],
            **self.details,
        }
        cleaned = {name: _clean_value(value) for name, value in fields.items()}
        sections = {"Abstract": [self.abstract], "Notes": list(self.notes)}
        body = "\n\n".join(
            "\n\n".join([f"## {heading}", *paragraphs])
            for heading, texts in sections.items()
            if (paragraphs := _clean_value(texts))
        )
        fields = {"title": title} | {name: value for name, value in cleaned.items() if value}
        return Draft("LIT", line, fields=fields, body=body, warnings=warnings)


def split_keywords(text: str) -> list[str]:
    """Split `text` at commas and semicolons."""
    return re.split("[,;]", text)


def _clean_value(value: Value) -> Value:
    if isinstance(value, str):
        return _clean_text(value)
    return [*filter(None, map(_clean_text, value))]


def _clean_text(text: str) -> str:
    """Return `text` on one line, without the HTML or JATS markup that publishers leave in it."""
    text = _INLINE_TAG.sub("", _BLOCK_TAG.sub(" ", text))
    return " ".join(_ENTITY.sub(lambda match: html.unescape(match[0]), text).split())
