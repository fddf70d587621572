"""Keyword scores and snippets from the FTS5 indexes. Results are keyed by document number."""

import json
from collections.abc import Collection, Iterator

from claimbook.record.store.search.query_parser import Query
from claimbook.record.store.search.text import TOKEN_SEPARATOR
from claimbook.record.store.view import IN_JSON_LIST, View

SNIPPET_WORDS = 16
_COLUMN_WEIGHTS = "3, 10, 3, 1"  # in the order of `TEXT_COLUMNS`
_WORD_PAIR_WEIGHT = 0.5


def score_keywords(view: View, query: Query) -> dict[int, float]:
    """Return the BM25 score of each document that has a scored term or a prefix of `query`."""
    scores: dict[int, float] = {}
    weighted_expressions = (
        (1, "search_text", query.scored_terms),
        (1, "search_unstemmed", query.prefixes),
        (_WORD_PAIR_WEIGHT, "search_text", query.word_pairs),
    )
    for weight, table, expressions in weighted_expressions:
        if expressions:
            sql = f"SELECT rowid, -bm25({table}, {_COLUMN_WEIGHTS}) * ? FROM {table}(?)"
            rows = view.get_driver_connection().execute(sql, (weight, " OR ".join(expressions)))
            scores.update([(n, scores.get(n, 0) + score) for n, score in rows] if scores else rows)
    return scores


def find_full_matches(view: View, query: Query) -> set[int]:
    """Return the documents that have every term and prefix of `query`."""
    matches = [
        {number for (number,) in view.fetch_sql(f"SELECT rowid FROM {table}(?)", expression)}
        for table, expression in _join_expressions(query.terms, query.prefixes, " AND ")
    ]
    return set.intersection(*matches) if matches else set()


def get_snippets(view: View, query: Query, numbers: Collection[int]) -> dict[int, str]:
    """Return an excerpt, with matches in « and », for those of `numbers` that match `query`."""
    snippets = {}
    for table, expression in _join_expressions(query.scored_terms, query.prefixes, " OR "):
        # The unary plus makes this one scan. A lookup for each rowid would reopen every term.
        sql = f"""SELECT rowid, snippet({table}, -1, '«', '»', '…', {SNIPPET_WORDS})
        FROM {table}(?) WHERE +rowid {IN_JSON_LIST}"""
        for number, snippet in view.fetch_sql(sql, expression, json.dumps(list(numbers))):
            snippets[number] = " ".join(snippet.replace(TOKEN_SEPARATOR, "").split())
    return snippets


def _join_expressions(
    terms: list[str], prefixes: list[str], operator: str
) -> Iterator[tuple[str, str]]:
    for table, expressions in (("search_text", terms), ("search_unstemmed", prefixes)):
        if expressions:
            yield table, operator.join(expressions)
