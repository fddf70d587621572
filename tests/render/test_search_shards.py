"""Updating the shards of the site's search index."""

import random

import pytest

from claimbook.render import search_shards
from claimbook.render.search_segment import Segment

WORDS = [
    stem + suffix
    for stem in ("agre", "hop", "tide", "gener", "é", "7", "walk", "zon")
    for suffix in ("", "e", "s", "ed", "eed", "ing", "al")
]


def generate_segments(rng, markers):
    segments = {}
    for marker in markers:
        words = rng.sample(WORDS, rng.choice([1, 3, 12]))
        postings = "".join("\n" + rng.choice([":", ";3", ":" * 50]) for _ in words)
        segments[marker] = Segment(" ".join(words), postings, [], [])
    return segments


def merge_into_shards(segments):
    postings = search_shards.merge_segments(sorted(segments.items()))
    return {next(iter(shard)): shard for shard in search_shards.split_into_shards(postings)}


@pytest.mark.parametrize("shard_length", [1, 45, 120])
def test_updated_shards_equal_merged_shards(monkeypatch, shard_length):
    monkeypatch.setattr(search_shards, "_SHARD_LENGTH", shard_length)
    rng, reused_count = random.Random(shard_length), 0
    markers = list(map(search_shards.get_marker, [0, 1, 2, 300, 60_000]))
    for _ in range(100):
        old = generate_segments(rng, rng.sample(markers, rng.randint(1, 5)))
        replaced = {marker: old[marker] for marker in old if rng.random() < 0.3}
        unused_markers = [marker for marker in markers if marker in replaced or marker not in old]
        added = generate_segments(rng, [marker for marker in unused_markers if rng.random() < 0.5])
        new = {marker: old[marker] for marker in old.keys() - replaced} | added
        shards = merge_into_shards(old)
        updater = search_shards.ShardUpdater(
            list(shards), lambda term, shards=shards: dict(shards[term]), new.__getitem__
        )
        updater.replace_blocks(replaced, added)
        results = list(updater.iter_shards())
        reused_count += sum(isinstance(result, str) for result in results)
        actual = [shards[result] if isinstance(result, str) else result for result in results]
        expected = merge_into_shards(new).values()
        assert [list(shard.items()) for shard in actual] == [list(s.items()) for s in expected]
    assert reused_count > 100
