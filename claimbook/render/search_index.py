"""The site's full-text index, as scripts, because a `file:` page cannot fetch JSON.

Entries are grouped in blocks, by kind and range of numbers. Each block is tokenized into a segment,
and the segments are merged into shards. The store keeps both, so that an edit updates only the
terms that it changes. These are the files that search.js reads:

- `search/index.js` lists the blocks, the length of each entry and the first term of each shard.
- `search/terms_*.js` maps a range of terms to posting lists. In one, a block's marker is followed
  by a character for an entry's offset per occurrence, and by its weight in digits unless that is 1.
  The term `=ID` finds an entry by id, and the key `WORD STEM` leads from a prefix to a term.
- `search/hits_*.js` has what the results show, for a few consecutive entries.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cache, partial
from itertools import batched, zip_longest
from typing import NamedTuple

from claimbook.record.parallel import map_in_processes
from claimbook.record.store import View, entry_queries
from claimbook.record.store.cache import ResultCache, get_code_signature
from claimbook.record.store.search.text import STOP_WORDS
from claimbook.render.search_segment import BLOCK_SIZE, Segment, build_segment
from claimbook.render.search_shards import (
    Shard,
    ShardUpdater,
    get_marker,
    merge_segments,
    split_into_shards,
)
from claimbook.render.site_data import SiteData
from claimbook.schema import ids

MANIFEST_FILENAME = "search/index.js"
_HITS_PER_FILE = 16  # search.js has this constant too
_MAX_SERIAL_ENTRY_COUNT = 1000
_MAX_UPDATED_BLOCK_COUNT = 16  # above it, merging all segments again is faster
_CHUNK_SIZE = 256  # blocks whose entry texts are in memory at once
_SUBJECT_PREFIX = "search "


class _Manifest(NamedTuple):
    """Describes the segments and shards in the store, with which it is saved atomically."""

    segment_keys: dict[str, str]  # by block name, in marker order; "" is never up to date
    lengths: dict[str, list[int]]  # of each block's entries
    shard_digests: dict[str, str]  # by first term, in order


class SearchIndex:
    """The index of the published entries. Creating it updates its copy in the store.

    Attributes:
        cache_keys: For each filename, a key that determines the file's text unless it is empty.
    """

    def __init__(self, view: View, site_data: SiteData) -> None:
        self._view, self._site_data, self._cache = view, site_data, ResultCache(view)
        self._blocks = _group_into_blocks(site_data.signatures)
        self._markers = {name: get_marker(index) for index, name in enumerate(self._blocks)}
        # A script of another version has other markers, so search.js rejects it.
        self._version = _hash_json(list(self._blocks))
        self._new_segments: dict[str, Segment] = {}
        self._manifest = self._update_store()
        self.cache_keys = {
            filename: key and f"{self._version} {key}"
            for filename, key in self._iter_content_keys()
        }

    def render_files(self, filenames: Collection[str]) -> Iterator[tuple[str, str]]:
        """Yield each of `filenames`, which are in `cache_keys`, with the text of that script."""
        contents = {MANIFEST_FILENAME: _dump_json(self._describe_index())}
        for term in self._manifest.shard_digests:
            if (filename := _get_shard_filename(term)) in filenames:
                contents[filename] = self._get_stored_json(filename)
        for name, block in self._blocks.items():
            if any(_get_hits_filename(name, offset) in filenames for offset in block):
                contents |= self._describe_hits(name)
        for filename in filenames:
            stem = filename.removeprefix("search/").removesuffix(".js")
            yield (
                filename,
                f'addSearchData(...["{stem}","{self._version}",{contents[filename]}]);\n',
            )

    def _iter_content_keys(self) -> Iterator[tuple[str, str]]:
        yield MANIFEST_FILENAME, _hash_json(self._describe_index())
        for term, digest in self._manifest.shard_digests.items():
            yield _get_shard_filename(term), digest
        for name, segment_key in self._manifest.segment_keys.items():
            block = self._blocks[name]
            cards = filter(None, map(self._site_data.get_card, block.values()))
            key = segment_key and _hash_json([segment_key, [(c.status, c.warning) for c in cards]])
            yield from ((_get_hits_filename(name, offset), key) for offset in block)

    def _describe_index(self) -> dict[str, object]:
        _, lengths, shard_digests = self._manifest
        return {
            "blocks": [(marker, name, lengths[name]) for name, marker in self._markers.items()],
            "stopWords": sorted(STOP_WORDS),
            "shards": [(term, _hash_json(term)) for term in shard_digests],
        }

    def _describe_hits(self, block_name: str) -> dict[str, str]:
        """Map the block's filenames to what its results show, in the order that search.js reads."""
        contents: dict[str, dict[int, tuple[str, ...]]] = defaultdict(dict)
        excerpts = self._load_segment(block_name).excerpts
        for (offset, id), excerpt in zip(self._blocks[block_name].items(), excerpts, strict=True):
            card = self._site_data.get_card(id)
            assert card
            hit = id, card.title, card.status, card.warning, card.date, excerpt
            contents[_get_hits_filename(block_name, offset)][offset] = hit
        return {filename: _dump_json(hits) for filename, hits in contents.items()}

    def _update_store(self) -> _Manifest:
        if stored_json := self._get_stored_json("manifest"):
            old = _Manifest(*json.loads(stored_json))
        else:
            old = _Manifest({}, {}, {})
            self._cache.delete_values(_SUBJECT_PREFIX)  # of another version of the code
        keys = {name: self._compute_segment_key(name) for name in self._blocks}
        outdated = [
            name for name, key in keys.items() if not key or key != old.segment_keys.get(name)
        ]
        if not outdated and list(keys) == list(old.segment_keys):
            return old
        self._build_segments(outdated)
        lengths = old.lengths | {name: self._new_segments[name].lengths for name in outdated}
        new = _Manifest(keys, {name: lengths[name] for name in keys}, dict(self._save_shards(old)))
        for name in old.segment_keys.keys() - keys.keys():
            self._cache.delete_value(_SUBJECT_PREFIX + name)
        for term in old.shard_digests.keys() - new.shard_digests.keys():
            self._cache.delete_value(_SUBJECT_PREFIX + _get_shard_filename(term))
        for name, value in (*self._new_segments.items(), ("manifest", new)):
            self._put_json(name, json.dumps(value))
        self._cache.save_values()
        return new

    def _compute_segment_key(self, block_name: str) -> str:
        signatures, tags = self._site_data.signatures, self._site_data.tags
        entry_ids = list(self._blocks[block_name].values())
        if not all(signatures[id] for id in entry_ids):
            return ""
        relations = list(self._view.kinds[ids.get_kind(entry_ids[0])].relations)
        return _hash_json([relations, [(id, signatures[id], tags[id]) for id in entry_ids]])

    def _build_segments(self, block_names: list[str]) -> None:
        for names in batched(block_names, _CHUNK_SIZE, strict=False):
            blocks = [self._blocks[name] for name in names]
            entry_ids = [id for block in blocks for id in block.values()]
            texts = entry_queries.get_entry_texts(self._view, entry_ids)
            build = partial(build_segment, self._site_data, texts)
            is_large = len(entry_ids) > _MAX_SERIAL_ENTRY_COUNT
            results = map_in_processes(build, blocks) if is_large else map(build, blocks)
            self._new_segments.update(zip(names, results, strict=True))

    def _save_shards(self, old: _Manifest) -> Iterator[tuple[str, str]]:
        """Store the shards that have changed, and yield the first term and digest of each shard."""
        for shard in self._compute_shards(old):
            if isinstance(shard, str):
                yield shard, old.shard_digests[shard]
                continue
            first_term, text = next(iter(shard)), _dump_json(shard)
            if (digest := _hash_text(text)) != old.shard_digests.get(first_term):
                self._put_json(_get_shard_filename(first_term), text)
            yield first_term, digest

    def _compute_shards(self, old: _Manifest) -> Iterator[Shard | str]:
        names_by_marker = {marker: name for name, marker in self._markers.items()}
        changes = [
            (get_marker(index), old_name, name)
            for index, (old_name, name) in enumerate(zip_longest(old.segment_keys, self._blocks))
            if name != old_name or name in self._new_segments
        ]
        if not old.shard_digests or len(changes) > _MAX_UPDATED_BLOCK_COUNT:
            segments = map(self._load_segment, self._blocks)
            return split_into_shards(merge_segments(zip(names_by_marker, segments, strict=True)))
        updater = ShardUpdater(
            list(old.shard_digests),
            lambda term: json.loads(self._get_stored_json(_get_shard_filename(term))),
            cache(lambda marker: self._load_segment(names_by_marker[marker])),
        )
        updater.replace_blocks(
            {marker: self._load_stored_segment(name) for marker, name, _ in changes if name},
            {marker: self._load_segment(name) for marker, _, name in changes if name},
        )
        return updater.iter_shards()

    def _load_segment(self, block_name: str) -> Segment:
        return self._new_segments.get(block_name) or self._load_stored_segment(block_name)

    def _load_stored_segment(self, block_name: str) -> Segment:
        return Segment(*json.loads(self._get_stored_json(block_name)))

    def _get_stored_json(self, name: str) -> str:
        return self._cache.get_value(_SUBJECT_PREFIX + name, get_code_signature()) or ""

    def _put_json(self, name: str, text: str) -> None:
        self._cache.put_value(_SUBJECT_PREFIX + name, get_code_signature(), text)


def _group_into_blocks(entry_ids: Iterable[str]) -> dict[str, dict[int, str]]:
    """Map each block's name to its entry ids by offset. The name and offset determine the id."""
    blocks: dict[str, dict[int, str]] = defaultdict(dict)
    temporary_ids = defaultdict(list)
    for id in entry_ids:
        if (number := ids.get_number(id)) is None:
            temporary_ids[ids.get_kind(id)].append(id)
        else:
            range_index, offset = divmod(number, BLOCK_SIZE)
            blocks[f"{ids.get_kind(id).lower()}_{range_index}"][offset] = id
    for kind, members in temporary_ids.items():
        for batch in batched(members, BLOCK_SIZE, strict=False):
            blocks[f"{kind.lower()}_t{_hash_json(batch)}"] = dict(enumerate(batch))
    return blocks


def _get_shard_filename(first_term: str) -> str:
    return f"search/terms_{_hash_json(first_term)}.js"


def _get_hits_filename(block_name: str, offset: int) -> str:
    return f"search/hits_{block_name}_{offset // _HITS_PER_FILE}.js"


def _dump_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _hash_json(value: object) -> str:
    return _hash_text(json.dumps(value))


def _hash_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
