"""Fetching papers by identifier, from arXiv's API and by DOI content negotiation."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched
from pathlib import Path
from urllib.parse import quote, urlencode
from xml.etree import ElementTree

from claimbook.record.importers import csl, dates
from claimbook.record.importers.draft import Draft, Name, Paper
from claimbook.record.importers.http_client import HttpClient
from claimbook.record.importers.latex import decode_latex
from claimbook.schema import paper_ids
from claimbook.schema.errors import InputError
from claimbook.schema.paper_ids import PaperId

_ARXIV_INTERVAL_SECONDS = 3  # from arXiv's terms of use
_DOI_INTERVAL_SECONDS = 0.25
_ARXIV_BATCH_SIZE = 50
_NAMESPACES = {"": "http://www.w3.org/2005/Atom", "arxiv": "http://arxiv.org/schemas/atom"}
_CSL_JSON = "application/vnd.citationstyles.csl+json"
_DOI_ERRORS = {
    204: "the DOI has no metadata",
    404: "the DOI does not exist",
    406: "the DOI's registration agency does not serve CSL-JSON",
}

type Results = Iterator[tuple[PaperId, Draft | InputError]]


class _RejectedQueryError(InputError):
    """arXiv answered with an error entry."""


def fetch_papers(identifiers: Iterable[PaperId], cache_directory: Path) -> Results:
    """Yield each distinct identifier with its draft, or with the reason that it has none."""
    unique_ids = dict.fromkeys(identifiers)
    client = HttpClient("arXiv", _ARXIV_INTERVAL_SECONDS, cache_directory / "arxiv.time")
    arxiv_ids = [value for scheme, value in unique_ids if scheme == "arxiv"]
    for batch in batched(arxiv_ids, _ARXIV_BATCH_SIZE, strict=False):
        yield from _fetch_arxiv_batch(client, batch)
    client = HttpClient("the DOI resolver", _DOI_INTERVAL_SECONDS, cache_directory / "doi.time")
    for identifier in unique_ids:
        if identifier.scheme == "doi":
            try:
                yield identifier, _fetch_doi(client, identifier.value)
            except InputError as error:
                yield identifier, InputError(error.message)


def _fetch_arxiv_batch(client: HttpClient, arxiv_ids: Sequence[str]) -> Results:
    try:
        drafts = _query_arxiv(client, arxiv_ids)
        failure = InputError("arXiv returned no paper for this id")
    except InputError as error:
        if isinstance(error, _RejectedQueryError) and len(arxiv_ids) > 1:
            # One invalid id fails the whole query.
            for half in batched(arxiv_ids, (len(arxiv_ids) + 1) // 2, strict=False):
                yield from _fetch_arxiv_batch(client, half)
            return
        drafts, failure = {}, error
    for arxiv_id in arxiv_ids:
        yield PaperId("arxiv", arxiv_id), drafts.get(arxiv_id, failure)


def _query_arxiv(client: HttpClient, arxiv_ids: Sequence[str]) -> dict[str, Draft]:
    endpoint = os.environ.get("CLAIMBOOK_ARXIV_URL") or "https://export.arxiv.org/api/query"
    # `max_results` defaults to 10.
    query = urlencode({"id_list": ",".join(arxiv_ids), "max_results": len(arxiv_ids)}, safe=",/")
    response = client.fetch_url(f"{endpoint}?{query}", "application/atom+xml")
    invalid_response = InputError(
        f"expected an Atom feed from arXiv, got {response.content_type}"
        f" with HTTP status {response.status}"
    )
    try:
        feed = ElementTree.fromstring(response.body)
    except ElementTree.ParseError, LookupError, ValueError:
        raise invalid_response from None
    drafts = {}
    for entry in feed.iterfind("entry", _NAMESPACES):
        if "/api/errors" in _get_text(entry, "id"):
            raise _RejectedQueryError(f"arXiv rejected the id: {_get_text(entry, 'summary')}")
        arxiv_id = paper_ids.parse_arxiv_id(_get_text(entry, "id"))
        if arxiv_id and _get_text(entry, "title"):
            drafts[arxiv_id] = _convert_entry(entry, arxiv_id).create_draft(None)
    if response.status != 200 or feed.tag != f"{{{_NAMESPACES['']}}}feed":
        raise invalid_response
    return drafts


def _get_text(element: ElementTree.Element, path: str) -> str:
    return " ".join(element.findtext(path, "", _NAMESPACES).split())


def _convert_entry(entry: ElementTree.Element, arxiv_id: str) -> Paper:
    authors = entry.iterfind("author", _NAMESPACES)
    categories = entry.iterfind("category", _NAMESPACES)
    return Paper(
        title=decode_latex(_get_text(entry, "title")),
        authors=[_split_name(_get_text(author, "name")) for author in authors],
        date=dates.parse_date(_get_text(entry, "published")),
        doi=_get_text(entry, "arxiv:doi"),
        url=f"https://arxiv.org/abs/{arxiv_id}",
        details={
            "venue": _get_text(entry, "arxiv:journal_ref"),
            "keywords": [category.get("term", "") for category in categories],
        },
        abstract=_get_text(entry, "summary"),
        notes=[_get_text(entry, "arxiv:comment")],
    )


def _split_name(text: str) -> Name:
    """Split `Given particle Family Suffix`, the form in which arXiv gives a name."""
    words = text.split()
    if len(words) < 2 or words[-1].lower() in ("collaboration", "consortium", "team"):
        return Name(text)
    suffix = words.pop() if words[-1].rstrip(".") in ("Jr", "Sr", "II", "III", "IV") else ""
    index = next((index for index, word in enumerate(words) if word.islower()), len(words) - 1)
    return Name(" ".join(words[index:]).rstrip(","), " ".join(words[:index]), suffix)


def _fetch_doi(client: HttpClient, doi: str) -> Draft:
    resolver = os.environ.get("CLAIMBOOK_DOI_URL") or "https://doi.org"
    response = client.fetch_url(f"{resolver.rstrip('/')}/{quote(doi)}", _CSL_JSON)
    # Where an agency has no content negotiation, the resolver redirects to the landing page.
    if response.status != 200 or not response.content_type.endswith("json"):
        raise InputError(
            _DOI_ERRORS.get(response.status)
            or f"expected CSL-JSON for the DOI, got {response.content_type}"
            f" with HTTP status {response.status}"
        )
    text = response.body.decode("utf-8-sig", errors="replace")
    draft = next(csl.parse_csl(text), InputError(_DOI_ERRORS[204]))
    if isinstance(draft, InputError):
        raise draft
    fields = {**draft.fields, "doi": draft.fields.get("doi", doi)}
    return Draft("LIT", None, fields=fields, body=draft.body)
