"""Ranking documents by keyword, by meaning, or by a weighted sum of both."""

import heapq
from collections.abc import Callable, Collection
from itertools import dropwhile, islice
from typing import NamedTuple

from claimbook.record.store.search import documents, full_text_search
from claimbook.record.store.search.embedding_model import EmbeddingModel
from claimbook.record.store.search.query_parser import Query, build_like_query
from claimbook.record.store.view import View
from claimbook.schema import ids
lazy from claimbook.record.store.search.vector_index import VectorIndex

# Keyword scores are scaled to a maximum of 1. docs/search.md says how these were chosen.
_OVERVIEW_WEIGHT = 1.8
_PASSAGE_WEIGHT = 2.0
_ROW_PENALTY = 0.15  # a row is short, and its note has the same words
_KEYWORD_FULL_MATCH_BONUS = 2.0  # puts full matches before all others
_HYBRID_FULL_MATCH_BONUS = 0.2  # a long entry may have every word of a question by chance
_NEAREST_COUNT = 100  # the most hits that meaning alone can add
_RERANK_COUNT = 30

type _Scores = dict[int, float]  # by document number


class RankingOptions(NamedTuple):
    """Scores by meaning if `model` is set, and by keyword if `use_keywords` is true."""

    model: EmbeddingModel | None
    use_keywords: bool
    match_all: bool
    is_allowed: Callable[[str], bool] | None  # filters documents by id
    limit: int | None


class SearchIndex:
    """Searches one store, and keeps its document ids and vectors in memory while they are current.

    It is used only during a `Store` call, whose lock makes it safe to share between threads.
    """

    def __init__(self, on_progress: Callable[[int, int], None] | None = None) -> None:
        self._on_progress = on_progress
        self._generation: bytes | None = None
        self._ids: dict[int, str] = {}
        self._row_numbers: set[int] = set()
        self._vector_index: VectorIndex | None = None

    def build_like_query(self, view: View, id: str) -> Query:
        """Return a query for what resembles the existing entry or claim row `id`."""
        self._sync_documents(view)
        numbers = [number for number, document_id in self._ids.items() if document_id == id]
        (text,) = documents.get_texts(view, numbers).values()
        return build_like_query(text.title, text.format_overview())

    def rank_documents(self, view: View, query: Query, options: RankingOptions) -> dict[str, str]:
        """Map the id of each hit to its snippet, by descending relevance."""
        self._sync_documents(view)
        if query.prefixes:
            documents.sync_unstemmed_index(view)
        full_matches = full_text_search.find_full_matches(view, query)
        if options.use_keywords:
            bonus = _HYBRID_FULL_MATCH_BONUS if options.model else _KEYWORD_FULL_MATCH_BONUS
            scores = _score_keywords(view, query, full_matches, bonus)
        else:
            scores = dict.fromkeys(full_matches if options.match_all else (), 0.0)
        if options.match_all:
            scores = {number: scores[number] for number in full_matches & scores.keys()}
        if is_allowed := options.is_allowed:
            scores = {number: scores[number] for number in scores if is_allowed(self._ids[number])}
        for number in self._row_numbers & scores.keys():
            scores[number] -= _ROW_PENALTY
        passages = {}
        if options.model:
            index = self._get_vector_index(view, options.model)
            passages = self._add_semantic_scores(view, index, query, options, scores)
        numbers = self._select_best(scores, options.limit)
        snippets = full_text_search.get_snippets(view, query, numbers)
        texts = documents.get_texts(view, set(numbers) - snippets.keys() - passages.keys())
        passages |= {number: text.body or text.title for number, text in texts.items()}
        return {
            self._ids[number]: snippets.get(number) or _format_excerpt(passages[number])
            for number in numbers
        }

    def _add_semantic_scores(
        self, view: View, index: VectorIndex, query: Query, options: RankingOptions, scores: _Scores
    ) -> dict[int, str]:
        """Update `scores`, adding similar documents. Return the reranked ones' best passages."""
        similarities = index.compute_similarities(query.text)
        if not (options.match_all or (options.use_keywords and query.is_literal)):
            is_allowed = options.is_allowed or bool
            nearest = (n for n in similarities.iter_nearest() if is_allowed(self._ids[n]))
            for number in islice(nearest, _NEAREST_COUNT):
                scores.setdefault(number, -_ROW_PENALTY if number in self._row_numbers else 0)
        for number, similarity in zip(scores, similarities.get_values(scores), strict=True):
            scores[number] += _OVERVIEW_WEIGHT * similarity
        texts = documents.get_texts(view, self._select_best(scores, _RERANK_COUNT))
        matches = index.match_passages(query.words, texts)
        for number, match in matches.items():
            scores[number] += _PASSAGE_WEIGHT * match.score
        return {number: match.text for number, match in matches.items()}

    def _sync_documents(self, view: View) -> None:
        documents.sync_documents(view, self._on_progress)
        ((generation,),) = view.fetch_sql("SELECT generation FROM search_state")
        if generation != self._generation:
            self._ids = dict(view.fetch_sql("SELECT number, id FROM search_document"))
            self._row_numbers = {number for number, id in self._ids.items() if "." in id}
            self._vector_index, self._generation = None, generation

    def _get_vector_index(self, view: View, model: EmbeddingModel) -> VectorIndex:
        if not self._vector_index or self._vector_index.model.revision != model.revision:
            self._vector_index = VectorIndex(view, model)
        return self._vector_index

    def _select_best(self, scores: _Scores, count: int | None) -> list[int]:
        """Return the `count` best documents. Ties go by id, as numbers depend on edit history."""
        numbers = list(scores)
        if count is not None and 0 < count < len(scores):
            min_score = heapq.nlargest(count, scores.values())[-1]
            numbers = [number for number, score in scores.items() if score >= min_score]
        return sorted(numbers, key=lambda number: (-scores[number], self._ids[number]))[:count]


def _score_keywords(
    view: View, query: Query, full_matches: Collection[int], full_match_bonus: float
) -> _Scores:
    scores = full_text_search.score_keywords(view, query)
    max_score = max(scores.values(), default=1)
    return {
        number: score / max_score + (full_match_bonus if number in full_matches else 0)
        for number, score in scores.items()
    }


def _format_excerpt(passage: str) -> str:
    words = list(dropwhile(ids.normalize_id, passage.split()))  # such as the field `formerly`
    max_count = full_text_search.SNIPPET_WORDS
    return " ".join(words[:max_count]) + ("…" if len(words) > max_count else "")
