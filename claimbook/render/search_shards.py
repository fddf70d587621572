"""The terms of the site's index, merged from segments and split into ranges of limited length.

The shards depend only on the current segments, whether they were merged at once or updated.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from claimbook.record.store.search.stemming import stem_words
from claimbook.render.search_segment import Segment, append_all

type Shard = dict[str, str]  # posting lists by term

_MIN_MARKER = 0x100  # above the character of any offset; search.js has this constant too
_MARKER = re.compile(rf"[^\0-{chr(_MIN_MARKER - 1)}]")
_SURROGATES = range(0xD800, 0xE000)
_SHARD_LENGTH = 16_000
_MAX_TOKEN_LENGTH = 64


def get_marker(block_index: int) -> str:
    """Return the character that starts the postings of a block. It increases with the index."""
    code = _MIN_MARKER + block_index
    return chr(code if code < _SURROGATES.start else code + len(_SURROGATES))


def merge_segments(marked_segments: Iterable[tuple[str, Segment]]) -> Shard:
    """Map each term to its posting list, ordered by marker, and each key `WORD STEM` to ""."""
    pieces: dict[str, list[str]] = defaultdict(list)
    for marker, segment in marked_segments:
        marked_postings = segment.postings.replace("\n", "\n" + marker).split("\n")[1:]
        append_all(pieces, segment.words.split(" "), marked_postings)
    for word in [word for word in pieces if len(word) > _MAX_TOKEN_LENGTH]:
        del pieces[word]
    words = [word for word in pieces if word.isascii() and word.isalnum() and not word.isdigit()]
    stems = zip(words, stem_words(words), strict=True)
    # All are removed first, because a stem can be a word that has another stem.
    inflections = [(word, stem, pieces.pop(word)) for word, stem in stems if word != stem]
    for word, stem, word_pieces in inflections:
        pieces[stem] += word_pieces
        pieces[f"{word} {stem}"] = []
    for stem in {stem for _, stem, _ in inflections}:
        pieces[stem].sort()
    return dict(zip(pieces, map("".join, pieces.values()), strict=True))


def split_into_shards(postings: Shard) -> Iterator[Shard]:
    """Yield consecutive ranges of terms. A frequent term has a shard to itself."""
    shard: Shard = {}
    shard_length = 0
    for term in sorted(postings):
        term_length = len('"":"",') + len(term) + len(postings[term])
        if shard and shard_length + term_length > _SHARD_LENGTH:
            yield shard
            shard, shard_length = {}, 0
        shard[term] = postings[term]
        shard_length += term_length
    if shard:
        yield shard


class ShardUpdater:
    """Replaces the postings of a few blocks, and loads only the shards that this can affect.

    `load_shard` returns the existing shard that starts with one of `first_terms`, and
    `load_segment` the new segment of the block with a marker.
    """

    def __init__(
        self,
        first_terms: Sequence[str],
        load_shard: Callable[[str], Shard],
        load_segment: Callable[[str], Segment],
    ) -> None:
        self._first_terms, self._load_shard = first_terms, load_shard
        self._load_segment = load_segment
        self._edited_shards: dict[int, Shard] = {}

    def replace_blocks(self, old: Mapping[str, Segment], new: Mapping[str, Segment]) -> None:
        """Remove the postings of the segments `old`, and add those of `new`. Keys are markers."""
        removed_keys = set()
        for marker in old.keys() | new.keys():
            before, after = (
                merge_segments([(marker, segments[marker])] if marker in segments else [])
                for segments in (old, new)
            )
            for term in {term for term, _ in before.items() ^ after.items()}:
                shard = self._edit_shard(term)
                if " " not in term:
                    shard[term] = _replace_postings(
                        shard.get(term, ""), marker, after.get(term, "")
                    )
                    if not shard[term]:
                        del shard[term]
                elif term in after:
                    shard[term] = ""
                else:
                    removed_keys.add(term)
        for key in removed_keys:
            word, stem = key.split(" ")
            segments = map(
                self._load_segment, _MARKER.findall(self._edit_shard(stem).get(stem, ""))
            )
            if not any(f" {word} " in f" {segment.words} " for segment in segments):
                del self._edit_shard(key)[key]

    def iter_shards(self) -> Iterator[Shard | str]:
        """Yield what `split_into_shards` would, but only the first term of an unaffected shard."""
        pending: Shard = {}
        for index, first_term in enumerate(self._first_terms):
            # Where a shard ends also depends on the length of the next shard's first term.
            is_affected = index in self._edited_shards or index + 1 in self._edited_shards
            if pending or is_affected:
                shard = self._edited_shards.get(index)
                terms = pending | (self._load_shard(first_term) if shard is None else shard)
                *complete_shards, pending = list(split_into_shards(terms)) or [{}]
                yield from complete_shards
                if is_affected or next(iter(pending)) != first_term:
                    continue
                pending = {}
            yield first_term
        if pending:
            yield pending

    def _edit_shard(self, term: str) -> Shard:
        index = max(bisect_right(self._first_terms, term) - 1, 0)
        if index not in self._edited_shards:
            self._edited_shards[index] = self._load_shard(self._first_terms[index])
        return self._edited_shards[index]


def _replace_postings(postings: str, marker: str, replacement: str) -> str:
    """Return `postings` with `replacement` as the part that belongs to the block of `marker`."""
    match = re.match(rf"([\0-{chr(ord(marker) - 1)}]*)[\0-{marker}]*", postings)
    assert match
    return match[1] + replacement + postings[match.end() :]
