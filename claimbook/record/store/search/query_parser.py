"""Parsing search text into FTS5 expressions. The text itself is never parsed as FTS5 syntax."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import pairwise

from claimbook.record.store.search import text as search_text
from claimbook.schema import ids
from claimbook.schema.errors import InputError

MAX_WORDS = 100
_MAX_LIKE_WORDS = 16
_TERM = re.compile(r'["“”]([^"“”]*)["“”](\*?)|(\S+)')
_INVALID_CHARACTER = re.compile(r"[\x00\ud800-\udfff]")
_POSSESSIVE = re.compile(r"(?<=\w)['’]s\b")
_COMPOUND_SEPARATOR = re.compile(r"(?<=[^\W\d]{2})[-–—/,](?=[^\W\d]{2})")


@dataclass
class Query:
    """What to search for. The lists other than `words` contain FTS5 expressions."""

    text: str  # what is embedded
    words: list[str]  # distinct, and without stop words
    terms: list[str] = field(default_factory=list)  # a full match has these, and `prefixes`
    prefixes: list[str] = field(default_factory=list)
    scored_terms: list[str] = field(default_factory=list)  # a match has one, or one of `prefixes`
    word_pairs: list[str] = field(default_factory=list)  # adjacent words, which add to the score
    is_literal: bool = False  # whether it has a quoted phrase, a prefix, an id or CJK text


def parse_query(raw_text: str, kinds: Collection[str]) -> Query:
    """Parse words, `"quoted phrases"`, `prefixes*` and the ids of `kinds`.

    Raises:
        InputError: If `raw_text` has no word, or more than `MAX_WORDS`.
    """
    text = search_text.normalize_text(_INVALID_CHARACTER.sub(" ", raw_text))
    word_count = len(search_text.split_words(text))
    if word_count > MAX_WORDS:
        raise InputError(f"text must have at most {MAX_WORDS} words, got {word_count}")
    if not word_count:
        raise InputError(f"text must contain a word or a number, got {raw_text!r}")
    query = Query(text, list(dict.fromkeys(search_text.list_content_words(text))))
    plain_words = []
    for quoted, star, word in _TERM.findall(text):
        if not search_text.split_words(quoted or word):
            continue
        id = ids.normalize_id(word)
        is_id = id and ids.get_kind(id) in kinds
        if star or word.endswith("*"):
            query.prefixes.append(f"{_quote_phrase(quoted or word)}*")
        elif quoted or is_id:
            term = _quote_phrase(quoted) if quoted else f'("{id}" OR {_quote_phrase(word)})'
            query.terms.append(term)
            query.scored_terms.append(term)
        else:
            word = _POSSESSIVE.sub("", word)
            query.terms.append(_quote_phrase(word))
            plain_words += _split_compound(word)
    has_other_terms = bool(query.prefixes or query.scored_terms)
    # The embedding model knows English only, and finds all CJK texts similar.
    query.is_literal = has_other_terms or bool(search_text.UNSPACED_RUN.search(text))
    content_words = [word for word in plain_words if not _is_stop_word(word)]
    query.scored_terms += map(
        _quote_phrase, content_words or (() if has_other_terms else plain_words)
    )
    query.scored_terms = list(dict.fromkeys(query.scored_terms))
    query.word_pairs = [
        _quote_phrase(" ".join(pair))
        for pair in pairwise(plain_words)
        if set(pair) <= set(content_words)
    ]
    return query


def build_like_query(title: str, overview: str) -> Query:
    """Return a query for what resembles a document: its title's words, then its frequent ones."""
    counts = Counter(search_text.list_content_words(overview))
    frequent_words = [word for word, _ in counts.most_common() if word.isalpha()]
    words = list(dict.fromkeys([*search_text.list_content_words(title), *frequent_words]))
    del words[_MAX_LIKE_WORDS:]
    return Query(overview, words, scored_terms=list(map(_quote_phrase, words)))


def _quote_phrase(phrase: str) -> str:
    return '"' + search_text.separate_characters(phrase.lower()).replace('"', " ") + '"'


def _is_stop_word(word: str) -> bool:
    return all(map(search_text.is_stop_word, search_text.split_words(word)))


def _split_compound(word: str) -> list[str]:
    """Split `low-rank` but not `GPT-2` or `46.7`, and split CJK text into character bigrams."""
    runs = search_text.UNSPACED_RUN.findall(word)
    bigrams = [run[index : index + 2] for run in runs for index in range(max(1, len(run) - 1))]
    parts = _COMPOUND_SEPARATOR.sub(" ", search_text.UNSPACED_RUN.sub(" ", word)).split()
    return [*filter(search_text.split_words, parts), *bigrams]
