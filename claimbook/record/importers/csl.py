"""Parsing papers from CSL-JSON, as exported by Zotero and doi.org."""

import json
import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from claimbook.record.formats.markdown import create_line_finder
from claimbook.record.formats.yaml_document import describe_validation_error
from claimbook.record.importers import dates
from claimbook.record.importers.draft import Draft, Name, Paper, split_keywords
from claimbook.schema.errors import InputError

_SEASONS = {"1": "Spring", "2": "Summer", "3": "Autumn", "4": "Winter"}
_SEPARATOR = re.compile(r"[\s,]*")


def _unwrap_list(value: Any) -> Any:
    """Return the first item of a list, which Crossref uses for some strings. None becomes ""."""
    first = next(iter(value), None) if isinstance(value, list) else value
    return "" if first is None else first


Text = Annotated[str, BeforeValidator(_unwrap_list)]


class _CslModel(BaseModel):
    model_config = ConfigDict(
        coerce_numbers_to_str=True, alias_generator=lambda name: name.replace("_", "-")
    )


class _Name(_CslModel):
    family: Text = ""
    given: Text = ""
    suffix: Text = ""
    literal: Text = ""
    name: Text = ""  # Crossref's key for an organization
    dropping_particle: Text = ""
    non_dropping_particle: Text = ""


class _Date(_CslModel):
    date_parts: list[list[str | None]] = []
    season: Text = ""
    circa: bool | Text = False
    raw: Text = ""
    literal: Text = ""


class _Item(_CslModel):
    title: Text = ""
    subtitle: Text = ""
    author: list[_Name | str] | None = None
    editor: list[_Name | str] | None = None
    issued: _Date | str | None = None
    doi: Text = ""
    url: Text = ""
    number: Text = ""
    container_title: Text = ""
    event_title: Text = ""
    collection_title: Text = ""
    volume: Text = ""
    issue: Text = ""
    chapter_number: Text = ""
    page: Text = ""
    edition: Text = ""
    publisher: Text = ""
    isbn: Text = ""
    keyword: list[str] | Text = ""
    citation_key: Text = ""
    abstract: Text = ""
    note: Text = ""


def parse_csl(text: str) -> Iterator[Draft | InputError]:
    """Yield a LIT draft or an error for each item. Raises `InputError` if `text` is not JSON."""
    for line, item in _iter_items(text):
        try:
            if not isinstance(item, dict):
                raise InputError("a CSL-JSON item must be an object with a title", line=line)
            validated = _Item.model_validate({key.lower(): value for key, value in item.items()})
            yield _convert_item(validated).create_draft(line)
        except ValidationError as error:
            yield InputError(describe_validation_error(error)[1], line=line)
        except InputError as error:
            yield error


def _iter_items(text: str) -> Iterator[tuple[int, Any]]:
    """Yield `(line, item)` for each item of a JSON array, or for a single top-level value."""
    try:
        document = json.loads(text, parse_float=lambda literal: literal.removesuffix(".0"))
    except (ValueError, RecursionError) as error:
        cause, line = getattr(error, "msg", "size limit exceeded"), getattr(error, "lineno", 1)
        raise InputError(f"invalid JSON: {cause}", line=line) from None
    if not isinstance(document, list):
        yield 1, document
        return
    offset, get_line_number = text.index("[") + 1, create_line_finder(text, 1)
    for item in document:
        separator = _SEPARATOR.match(text, offset)
        start = separator.end() if separator else offset
        offset = json.JSONDecoder().raw_decode(text, start)[1]
        yield get_line_number(start), item


def _convert_item(item: _Item) -> Paper:
    keywords = item.keyword if isinstance(item.keyword, list) else split_keywords(item.keyword)
    return Paper(
        title=item.title,
        subtitle=item.subtitle,
        authors=[*map(_convert_name, item.author or ())],
        editors=[*map(_convert_name, item.editor or ())],
        date=_convert_date(item.issued or ""),
        doi=item.doi,
        url=item.url,
        arxiv_sources=[item.number, item.container_title],
        details={
            "venue": item.container_title or item.event_title,
            "series": item.collection_title,
            "volume": item.volume,
            "issue_number": item.issue or item.number,
            "chapter": item.chapter_number,
            "pages": item.page,
            "edition": item.edition,
            "publisher": item.publisher,
            "isbn": item.isbn,
            "keywords": keywords,
            "citation_key": item.citation_key,
        },
        abstract=item.abstract,
        notes=[item.note],
    )


def _convert_name(name: _Name | str) -> Name:
    if isinstance(name, str):
        return Name(name)
    if not name.family and (literal := name.literal or name.name):
        return Name(literal)
    particles = filter(None, [name.dropping_particle, name.non_dropping_particle])
    # No space follows a particle such as d' or al-.
    prefix = "".join(word if word[-1] in "'’-" else f"{word} " for word in particles)
    return Name(prefix + name.family, name.given, name.suffix)


def _convert_date(date: _Date | str) -> dates.PublicationDate:
    if isinstance(date, str):
        return dates.parse_date(date)
    bounds = [
        "-".join(takewhile(bool, (part or "" for part in parts))) for parts in date.date_parts
    ]
    text = " to ".join(dict.fromkeys(filter(None, bounds)))
    if not text:
        text = date.literal or date.raw
    elif date.literal:
        return dates.parse_date(text)._replace(text=date.literal)
    is_approximate = date.circa not in (False, "", "0", "false")
    season = _SEASONS.get(date.season, date.season)
    return dates.parse_date(" ".join(filter(None, ["circa" * is_approximate, season, text])))
