"""Parsing the arXiv ids and DOIs that identify a paper."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import unquote

from claimbook.schema.errors import InputError

_ARXIV_ID = r"(\d{4}\.\d{4,5}|[a-z-]{2,20}(?:\.[a-z-]{2,20})?/\d{7})(?:v\d+)?(?!\d)"
_ARXIV = re.compile(rf"arxiv(?:\.org/(?:abs|pdf|html)/|[:.\s-]\s?|\spreprint\s){_ARXIV_ID}")
_DOI = re.compile(r"\b10\.\d{4,9}(?:\.\d+)*/\S+")
_REFERENCE = re.compile(
    r"(arxiv|doi):|https?://(?:www\.|dx\.|export\.)?(arxiv|doi)\.org/", re.IGNORECASE
)


class PaperId(NamedTuple):
    scheme: str  # "arxiv" or "doi"
    value: str  # in lower case

    def __str__(self) -> str:
        return f"{'arXiv' if self.scheme == 'arxiv' else self.scheme}:{self.value}"


def is_reference(text: str) -> bool:
    """Return whether `text` starts with `arXiv:` or `doi:`, or is a URL of either service."""
    return bool(_REFERENCE.match(text))


def parse_reference(text: str) -> PaperId:
    """Return the identifier in `text`, or raise `InputError`. arXiv's own DOIs give its ids."""
    match = _REFERENCE.match(text)
    scheme = (match[1] or match[2]).lower() if match else ""
    if len(text.partition(":")[2].split()) == 1:
        for identifier in extract_identifiers({scheme: text}):
            return PaperId(*identifier)
    raise InputError(f"expected an id such as arXiv:2211.00593 or doi:10.1000/182, got {text!r}")


def parse_arxiv_id(text: str) -> str | None:
    """Return the unversioned id in `2311.17030v2`, `arXiv:2311.17030`, a URL or a DOI, or None."""
    normalized = text.strip().lower()
    match = re.fullmatch(_ARXIV_ID, normalized) or _ARXIV.search(normalized)
    # A subject class, as in math.GT/0301999, is not part of the id.
    return re.sub(r"\.[a-z-]+/", "/", match[1]) if match else None


def parse_doi(text: str) -> str | None:
    """Return the first DOI in `text`, which may be percent-encoded, or None."""
    match = _DOI.search(unquote(text))
    return match[0] if match else None


def extract_identifiers(fields: Mapping[str, Any]) -> dict[tuple[str, str], str]:
    """Map each `(scheme, value)` identifier in `fields` to the first field that contains it."""
    identifiers: dict[tuple[str, str], str] = {}
    for name in ("arxiv", "doi", "url"):
        value = fields.get(name)
        if not isinstance(value, str):
            continue
        if arxiv_id := parse_arxiv_id(value):
            identifiers.setdefault(("arxiv", arxiv_id), name)
        elif (name == "doi" or "doi.org/" in value) and (doi := parse_doi(value)):
            identifiers.setdefault(("doi", doi.lower()), name)
    return identifiers
