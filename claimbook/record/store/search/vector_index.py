"""Scoring by meaning: one stored vector for each document, and word-level reranking."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import batched, pairwise
from typing import NamedTuple

lazy import numpy as np
lazy from numpy.typing import NDArray

from claimbook.record.store.search import documents
from claimbook.record.store.search.documents import DocumentText
from claimbook.record.store.search.embedding_model import EmbeddingModel
from claimbook.record.store.view import View

_BATCH_DOCUMENTS = 1000
_PASSAGE_LENGTH = 800
_MAX_PASSAGES = 16
_PASSAGE_COUNT_PENALTY = 0.05  # the best of many passages is higher by chance
_MIN_SIMILARITY = 0.3


class PassageMatch(NamedTuple):
    score: float  # from 0 to 1
    text: str


class Similarities(NamedTuple):
    """The cosine similarity of a text to each document's overview."""

    numbers: NDArray[np.int64]  # ascending
    values: NDArray[np.float32]

    def get_values(self, numbers: Collection[int]) -> list[float]:
        """Return the similarities of the documents `numbers`, in order."""
        indices = self.numbers.searchsorted(np.fromiter(numbers, np.int64))
        return list(self.values[indices].tolist())

    def iter_nearest(self) -> Iterator[int]:
        """Yield the documents that are similar enough to be hits, the most similar first."""
        indices = np.flatnonzero(self.values >= _MIN_SIMILARITY)
        return map(int, self.numbers[indices[np.argsort(-self.values[indices])]])


class VectorIndex:
    """The vectors of all documents, in memory. Creating it embeds the documents that lack one."""

    def __init__(self, view: View, model: EmbeddingModel) -> None:
        self.model = model
        _sync_vectors(view, model)
        rows = view.fetch_sql("SELECT number, vector FROM search_vector ORDER BY number")
        self._numbers = np.array([number for number, _ in rows], np.int64)
        quantized = np.frombuffer(b"".join(vector for _, vector in rows), np.int8)
        self._vectors = _normalize_rows(quantized.reshape(-1, model.encoder.dim).astype(np.float32))

    def compute_similarities(self, text: str) -> Similarities:
        """Compare `text` with every document."""
        # Not `@`, whose BLAS threads cost more CPU time than the product itself.
        values = np.einsum("nd,d->n", self._vectors, self.model.encoder.encode(text))
        return Similarities(self._numbers, values)

    def match_passages(
        self, words: Sequence[str], texts: Mapping[int, DocumentText]
    ) -> dict[int, PassageMatch]:
        """Return the passage of each document that, with the title, best covers `words`.

        Each word is matched to its most similar token, which averaging a passage would dilute.
        """
        if not texts or not words:
            return {}
        encoder = self.model.encoder
        word_vectors = encoder.encode(list(words), normalize=False)
        # The model encodes a word's rarity in its vector's norm.
        weights = np.linalg.norm(word_vectors, axis=1)
        weights /= weights.sum() or 1
        segments = {number: [text.title, *_split_passages(text)] for number, text in texts.items()}
        # The period gives every segment a token, which `reduceat` requires.
        flat_segments = [f"{segment} ." for group in segments.values() for segment in group]
        tokens, offsets = encoder.tokenizer.tokenize(flat_segments)
        is_used = np.bincount(tokens) > 0
        token_vectors = _normalize_rows(np.asarray(encoder.embeddings)[np.flatnonzero(is_used)])
        similarities = np.einsum("wd,td->wt", _normalize_rows(word_vectors), token_vectors)
        by_position = similarities.take((is_used.cumsum() - 1)[tokens], axis=1)
        by_segment = np.maximum.reduceat(by_position, offsets[:-1], axis=1).clip(0)
        matches, start = {}, 0
        for number, group in segments.items():
            columns = by_segment[:, start : start + len(group)]
            scores = weights @ np.maximum(columns[:, :1], columns[:, 1:])
            score = float(scores.max()) - _PASSAGE_COUNT_PENALTY * math.log(len(scores))
            matches[number] = PassageMatch(
                max(score, 0), group[1 + scores.argmax()].strip() or group[0]
            )
            start += len(group)
        return matches


def _split_passages(text: DocumentText) -> list[str]:
    content = f"{text.field_text}\n{text.body}"[: _PASSAGE_LENGTH * _MAX_PASSAGES]
    # Each boundary moves back to a space, so that no word is split.
    boundaries = [
        max(content.rfind(" ", index - _PASSAGE_LENGTH, index), index - _PASSAGE_LENGTH // 8)
        for index in range(_PASSAGE_LENGTH, len(content), _PASSAGE_LENGTH)
    ]
    return [content[start:end] for start, end in pairwise([0, *boundaries, len(content)])]


def _sync_vectors(view: View, model: EmbeddingModel) -> None:
    if view.fetch_sql("SELECT 1 FROM search_state WHERE model_revision != ?", model.revision):
        view.fetch_sql("DELETE FROM search_vector")
        view.fetch_sql("UPDATE search_state SET model_revision = ?", model.revision)
    sql = """SELECT number FROM search_document
    WHERE number > (SELECT coalesce(max(number), 0) FROM search_vector)"""
    for batch in batched(view.fetch_sql(sql), _BATCH_DOCUMENTS, strict=False):
        texts = documents.get_texts(view, [number for (number,) in batch])
        vectors = model.encoder.encode([text.format_overview() for text in texts.values()])
        peaks = np.abs(vectors).max(axis=1, keepdims=True).clip(1e-9)
        quantized = np.rint(vectors * (127 / peaks)).astype(np.int8)
        rows = zip(texts, map(bytes, quantized), strict=True)
        view.get_driver_connection().executemany("INSERT INTO search_vector VALUES (?, ?)", rows)
    view.session.commit()


def _normalize_rows(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    norms: NDArray[np.float32] = np.sqrt(np.einsum("nd,nd->n", vectors, vectors)).clip(1e-9)
    return vectors / norms[:, None]
