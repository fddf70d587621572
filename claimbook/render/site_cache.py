"""The cached state of a site, and which entry pages a change of the record can affect.

A page's cache key decides whether it is outdated. Computing every key takes every link of the
record, so a snapshot of cheaper digests first selects the pages whose key can have changed.
"""

import json
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from claimbook.record.store import View, id_queries, link_queries
from claimbook.record.store.cache import ResultCache, get_code_signature
from claimbook.record.store.view import MAX_INDEXED_VALUES
from claimbook.render.output_directory import OutputDirectory
from claimbook.render.pages.images import IMAGE_KEY_PREFIX
from claimbook.render.pages.renderer import PageRenderer
from claimbook.render.pages.runs.sources import SOURCE_KEY_PREFIX
from claimbook.render.site_data import SiteData
from claimbook.render.site_files import hash_value
from claimbook.schema import ids


class CachedFile(NamedTuple):
    """The state of a file after it was last rendered."""

    signature: str = ""
    cache_key: str = ""
    accessed_ids: str = ""  # newline-separated, which parses faster than a list


class _Snapshot(NamedTuple):
    """Digests of the record as the pages of one format show it."""

    context: str  # of what can affect any page
    entries: dict[str, str]  # of each entry's own data; "" is never up to date
    lookups: dict[str, str]  # of what a page gets for each id that it resolves


_UNCACHED = CachedFile()


class SiteCache:
    """The state of the files in `output` as of the last complete render."""

    def __init__(self, view: View, output: OutputDirectory) -> None:
        self._view, self._output, self._cache = view, output, ResultCache(view)
        self._prefix = f"site {str(output.path)!a} "
        values = self._cache.get_values(self._prefix, get_code_signature())
        rows = json.loads(f"[{','.join(values.values())}]")
        self._files = dict(zip(values, map(CachedFile._make, rows), strict=True))
        self._snapshots: dict[PageRenderer, tuple[_Snapshot, _Snapshot]] = {}  # old and new

    def get_file(self, filename: str) -> CachedFile:
        """Return the state of `filename`, which is empty if the file has changed since."""
        cached = self._files.get(filename, _UNCACHED)
        return cached if cached.signature == self._output.signatures.get(filename) else _UNCACHED

    def find_suspect_entries(self, renderer: PageRenderer, page_ids: list[str]) -> list[str]:
        """Return those of `page_ids` whose page may be outdated. No other page is."""
        stored_json = self._cache.get_value(self._get_subject(renderer), get_code_signature())
        old = _Snapshot(*json.loads(stored_json)) if stored_json else _Snapshot("", {}, {})
        new = _Snapshot(
            self._hash_context(renderer),
            {id: _hash_entry(renderer.site_data, id) for id in renderer.site_data.signatures},
            _hash_lookups(renderer, old.lookups),
        )
        self._snapshots[renderer] = old, new
        changed_ids = {
            id for id, key in new.entries.items() if not key or key != old.entries.get(id)
        }
        if new.context != old.context or len(changed_ids) > MAX_INDEXED_VALUES:
            return page_ids
        # A new link has a changed entry at one end. A page that shows an old link, or a diagram,
        # has resolved the id of each entry on which that depends.
        references = link_queries.list_adjacent_references(self._view, changed_ids)
        linked_ids = {ids.get_entry_id(id) for r in references for id in (r.entry_id, r.target)}
        suspect_ids = changed_ids | linked_ids
        stable_ids = {id for id, _ in new.lookups.items() & old.lookups.items()} - changed_ids
        return [
            id
            for id in page_ids
            if id in suspect_ids
            or not (cached := self.get_file(f"{id}.{renderer.format}")).cache_key
            or not stable_ids.issuperset(cached.accessed_ids.split("\n"))
        ]

    def save_files(self, files: Mapping[str, CachedFile]) -> None:
        """Store the state of all of the site's `files`, which must be up to date."""
        cache, cache_key = self._cache, get_code_signature()
        if not self._files:
            cache.delete_values(self._prefix)  # of another version of the code
        for filename in self._files.keys() - files.keys():
            cache.delete_value(self._prefix + filename)
        accessed_ids: set[str] = set()
        for filename, file in files.items():
            if file != self._files.get(filename):
                cache.put_value(self._prefix + filename, cache_key, json.dumps(file))
                accessed_ids.update(file.accessed_ids.split("\n"))
        for renderer, (old, new) in self._snapshots.items():
            new.lookups.update(_hash_lookups(renderer, accessed_ids - new.lookups.keys()))
            if new != old:
                cache.put_value(self._get_subject(renderer), cache_key, json.dumps(new))
        cache.save_values()

    def _get_subject(self, renderer: PageRenderer) -> str:
        return f"{renderer.format} snapshot of {self._prefix}"

    def _hash_context(self, renderer: PageRenderer) -> str:
        unpublished_ids = sorted(renderer.site_data.unpublished_ids)
        aliases = self._view.compute_once(id_queries.list_referenced_aliases)
        settings = renderer.site, renderer.templates.has_overrides
        return hash_value([settings, unpublished_ids, aliases])


def _hash_entry(site_data: SiteData, id: str) -> str:
    signature = site_data.signatures[id]
    graph = site_data.dependencies.get(id) or None, site_data.list_dependents(id)
    inputs = site_data.tags[id], site_data.risks.get(id), site_data.describe_evidence(id)
    return signature and hash_value([signature, graph, inputs])


def _hash_lookups(renderer: PageRenderer, accessed_ids: Iterable[str]) -> dict[str, str]:
    """Images and sources are omitted, because their files can change during a render."""
    return {
        id: hash_value(renderer.serialize_lookup(id))
        for id in accessed_ids
        if not id.startswith((IMAGE_KEY_PREFIX, SOURCE_KEY_PREFIX))
    }
