"""The text files of a site, each with the inputs that determine its content."""

import hashlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from claimbook.record.store import View
from claimbook.record.store.entry_queries import EntryText
from claimbook.render.pages.entry_context import build_link_context
from claimbook.render.pages.index_context import iter_index_pages
from claimbook.render.pages.renderer import PageRenderer
from claimbook.render.search_index import MANIFEST_FILENAME

ASSET_FILENAMES = ("site.css", "site.js")
_SERIALIZER: TypeAdapter[Any] = TypeAdapter(Any)  # faster than `json` on many small tuples


class SiteFile(NamedTuple):
    """A text file that can be rendered on demand."""

    filename: str
    renderer: PageRenderer
    inputs: object  # serialisable; with the ids looked up, determines the text. None: uncacheable
    render_text: Callable[..., str]
    entry_id: str = ""  # of an entry's page, whose `render_text` takes its `EntryText`

    def render_from(self, texts: dict[str, EntryText]) -> str:
        """Return the file's text. `texts` must include `entry_id`, if the file has one."""
        return self.render_text(texts[self.entry_id]) if self.entry_id else self.render_text()

    def compute_cache_key(self, accessed_ids: str) -> str:
        """Return a digest of the inputs and of the newline-separated `accessed_ids`.

        It is empty if the file is uncacheable. A record's templates can read any input.
        """
        if self.inputs is None or self.renderer.templates.has_overrides:
            return ""
        lookups = "".join(map(self.renderer.serialize_lookup, accessed_ids.split("\n")))
        inputs = _SERIALIZER.dump_json([self.renderer.site, self.inputs])
        return hashlib.sha256(inputs + lookups.encode()).hexdigest()[:32]


def hash_value(value: object) -> str:
    """Return a short digest of a serialisable `value`."""
    return hashlib.blake2b(_SERIALIZER.serializer.to_json(value), digest_size=8).hexdigest()


def build_entry_file(renderer: PageRenderer, id: str) -> SiteFile:
    """Return the page of the entry `id`, whose links must be loaded."""
    site_data, inputs = renderer.site_data, None
    if signature := site_data.signatures[id]:
        inputs = signature, build_link_context(site_data, id), site_data.describe_evidence(id)
    return SiteFile(f"{id}.{renderer.format}", renderer, inputs, renderer.render_entry, id)


def iter_shared_files(view: View, renderer: PageRenderer) -> Iterator[SiteFile]:
    """Yield the files other than entry pages, lazily, with the costliest inputs last."""
    format = renderer.format
    if format == "html":
        for filename in ASSET_FILENAMES:
            yield _build_template_file(renderer, filename, filename, {})
        if renderer.site.is_whole:
            context = {"shards": [MANIFEST_FILENAME]}
            yield _build_template_file(renderer, "search.html", "search.html.j2", context)
    if renderer.site.is_whole:
        for stem, template, context in iter_index_pages(view, renderer.site_data, format):
            template_filename = f"{template}.{format}.j2"
            yield _build_template_file(renderer, f"{stem}.{format}", template_filename, context)


def _build_template_file(
    renderer: PageRenderer, filename: str, template_filename: str, context: dict[str, Any]
) -> SiteFile:
    return SiteFile(
        filename,
        renderer,
        [context],
        lambda: renderer.templates.render_file(template_filename, context),
    )
