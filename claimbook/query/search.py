"""Ranked search over entries and claim rows, with filters and verdicts."""

from collections.abc import Callable
from dataclasses import dataclass

from claimbook.evidence.marks.loader import load_verdicts
from claimbook.query.listing import validate_count
from claimbook.record.store import View, entry_queries, id_queries
from claimbook.record.store.database import Store
from claimbook.record.store.search import embedding_model
from claimbook.record.store.search.documents import get_document_kind, get_headings
from claimbook.record.store.search.embedding_model import EmbeddingModel, ModelUnavailableError
from claimbook.record.store.search.query_parser import parse_query
from claimbook.record.store.search.ranking import RankingOptions, SearchIndex
from claimbook.schema import ids
from claimbook.schema.errors import InputError, parse_choice
from claimbook.schema.evidence.verdict import Verdict
from claimbook.schema.results import SearchHit

_MODES = "keyword", "semantic", "hybrid"
_MATCH_RULES = "any", "all"


@dataclass(frozen=True)
class SearchRequest:
    """The unvalidated arguments of `Record.search`."""

    text: str
    like: str | None
    mode: str | None
    match: str
    kind: str | None
    status: str | None
    tag: str | None
    verdict: str | None
    limit: int | None


class Searcher:
    """Answers the searches of one `Record`, and keeps what they share in memory."""

    def __init__(self, store: Store) -> None:
        self._store, self._index = store, SearchIndex(store.on_progress)
        self._allow_download = True

    def search_record(
        self, request: SearchRequest, on_warning: Callable[[str], object]
    ) -> list[SearchHit]:
        """Return the hits by descending relevance. If the text is an id, its hit is first.

        Raises:
            InputError: If an argument of `request` is invalid.
        """
        match_all = parse_choice("match", request.match, _MATCH_RULES) == "all"
        _validate_request(request, match_all)
        default_mode = "hybrid" if embedding_model.is_extra_installed() else "keyword"
        mode = parse_choice("mode", request.mode or default_mode, _MODES)
        model, model_error = None, None
        if mode != "keyword":
            try:  # before the record is locked, because a download can be slow
                model = embedding_model.load_model(allow_download=self._allow_download)
            except ModelUnavailableError as error:
                # A resident process without a network must not wait for a timeout on each call.
                model_error, self._allow_download = error, False
        use_keywords = mode != "semantic" or not model
        hits = self._store.read(
            lambda view: self._find_hits(view, request, model, use_keywords, match_all)
        )
        if model_error:
            on_warning(f"searched by keyword only: {model_error}")
        return hits

    def _find_hits(
        self,
        view: View,
        request: SearchRequest,
        model: EmbeddingModel | None,
        use_keywords: bool,
        match_all: bool,
    ) -> list[SearchHit]:
        like_id = id_queries.resolve_id(view, request.like) if request.like else None
        is_allowed = _build_filter(view, request, like_id)
        if like_id:
            query = self._index.build_like_query(view, like_id)
        else:
            query = parse_query(request.text, view.kinds)
        options = RankingOptions(model, use_keywords, match_all, is_allowed, request.limit)
        snippets = self._index.rank_documents(view, query, options)
        if ids.normalize_id(request.text):
            id = id_queries.resolve_alias(view, request.text)
            if not is_allowed or is_allowed(id):
                snippets.pop(id, None)
                snippets = {id: f"«{id}»"} | snippets
        return _build_hits(view, snippets)[: request.limit]


def _validate_request(request: SearchRequest, match_all: bool) -> None:
    validate_count("limit", request.limit)
    if request.like and request.text:
        raise InputError(f"text and like are mutually exclusive, got text {request.text!r}")
    if request.like and match_all:
        raise InputError(f"match 'all' requires text, got like {request.like!r}")


def _build_filter(
    view: View, request: SearchRequest, like_id: str | None
) -> Callable[[str], bool] | None:
    """Return a predicate on ids for the filters of `request`, or None if there are none."""
    predicates: list[Callable[[str], bool]] = []
    if request.verdict:
        verdict = parse_choice("verdict", request.verdict, Verdict)
        verdicts = load_verdicts(view, None)
        predicates.append(lambda id: verdicts.get(id, Verdict.NO_EVIDENCE) == verdict)
        predicates.append(lambda id: id in verdicts or get_document_kind(id) == "CLAIM")
    if request.kind:
        kind = parse_choice("kind", request.kind, view.kinds)
        predicates.append(lambda id: get_document_kind(id) == kind)
    if request.status or request.tag:
        entry_ids = set(entry_queries.filter_entry_ids(view, None, request.status, request.tag))
        predicates.append(lambda id: ids.get_entry_id(id) in entry_ids)
    if like_id:  # a note and its rows contain each other's text
        containers = like_id, ids.get_entry_id(like_id)
        predicates.append(lambda id: id not in containers and ids.get_entry_id(id) != like_id)
    return (lambda id: all(predicate(id) for predicate in predicates)) if predicates else None


def _build_hits(view: View, snippets: dict[str, str]) -> list[SearchHit]:
    """Return a hit for each id in `snippets` that exists, in order."""
    headings = get_headings(view, snippets)
    verdicts = load_verdicts(view, {ids.get_entry_id(id) for id in headings})
    hits = []
    for id in filter(headings.__contains__, snippets):
        kind, (title, status) = get_document_kind(id), headings[id]
        verdict = verdicts.get(id, Verdict.NO_EVIDENCE if kind == "CLAIM" else None)
        hits.append(
            SearchHit(
                id=id, kind=kind, title=title, status=status, snippet=snippets[id], verdict=verdict
            )
        )
    return hits
