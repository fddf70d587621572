"""Synchronizes an output directory with the record, rendering only the files that are outdated."""

import gc
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import batched
from pathlib import Path

from claimbook.record.filesystem import layout
from claimbook.record.formats.config import read_config
from claimbook.record.parallel import map_in_processes
from claimbook.record.store import View, entry_queries, id_queries
from claimbook.record.store.entry_queries import EntryText
from claimbook.render.output_directory import (
    OutputDirectory,
    encode_with_header,
    get_figure_filename,
)
from claimbook.render.pages.images import IMAGE_KEY_PREFIX
from claimbook.render.pages.renderer import PageRenderer, SiteInfo
from claimbook.render.search_index import SearchIndex
from claimbook.render.site_cache import CachedFile, SiteCache
from claimbook.render.site_data import SiteData
from claimbook.render.site_files import SiteFile, build_entry_file, iter_shared_files
from claimbook.render.standalone import update_standalone_pages, write_standalone_pages
from claimbook.schema import ids
from claimbook.schema.errors import InputError, parse_choice

FORMATS = ("html", "md")
_MAX_SERIAL_FILE_COUNT = 300
_BATCH_COUNT = 16
_CHUNK_SIZE = 16_000  # files whose entry texts are in memory at once
_FILES_PER_COLLECTION = 100


@contextmanager
def pause_garbage_collection() -> Iterator[None]:
    """Disable automatic collection, which would double the time to load a large record."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@pause_garbage_collection()
def render_site(
    view: View, raw_ids: Sequence[str], format: str, output_directory: Path
) -> list[Path]:
    """Render the pages of `raw_ids` in `format`, or the whole site if `raw_ids` is empty.

    Generated pages already in `output_directory` are updated too, in either format, so that none
    shows an outdated mark.

    Returns:
        The requested pages; for the whole site, every entry's page and then the index.

    Raises:
        InputError: If `format` is unknown, an id is unknown or unpublished, a record's template
            fails, `output_directory` is unusable, or a user's file would be overwritten.
    """
    format = parse_choice("format", format, FORMATS)
    builder = _SiteBuilder(view, output_directory)
    requested_ids = builder.resolve_published_ids(raw_ids)
    renderers = [
        builder.plan_format(name, requested_ids if name == format else None) for name in FORMATS
    ]
    builder.write_site([renderer for renderer in renderers if renderer])
    stems = requested_ids or [*builder.site_data.signatures, "index"]
    return [output_directory / f"{stem}.{format}" for stem in stems]


def render_standalone(
    view: View, raw_ids: Sequence[str], format: str, output_directory: Path
) -> list[Path]:
    """Write one file per entry, with its stylesheet and images inlined. Return the paths.

    Raises:
        InputError: If `raw_ids` is empty, and as `render_site`.
    """
    if not raw_ids:
        raise InputError("standalone requires at least one entry id")
    format, builder = parse_choice("format", format, FORMATS), _SiteBuilder(view, output_directory)
    filenames = [f"{id}.{format}" for id in builder.resolve_published_ids(raw_ids)]
    write_standalone_pages(view, builder.site_data, builder.title, builder.output, filenames)
    return [output_directory / filename for filename in filenames]


def read_site_title(root: Path) -> str:
    """Return the title of the record at `root`, or a generic one."""
    config = read_config(root)
    return (config and config.title) or "The record"


def collect_figures(site_data: SiteData, renderers: list[PageRenderer]) -> dict[str, bytes]:
    """Map the filename of each figure on the pages of `renderers` to its PNG data."""
    return {
        get_figure_filename(figure.png): figure.png
        for claim_id, mark in site_data.marks.items()
        if any(ids.get_entry_id(claim_id) in renderer.page_ids for renderer in renderers)
        for piece in mark.piece_marks
        if piece.receipt
        for figure in piece.receipt.figures
    }


class _SiteBuilder:
    def __init__(self, view: View, output_directory: Path) -> None:
        self._view = view
        for directory in (layout.ENTRIES, *(kind.directory for kind in view.kinds.values())):
            if output_directory.resolve().is_relative_to(view.root / directory):
                raise InputError(
                    f"cannot render into out={output_directory}: "
                    f"pages in {directory}/ would be read as entries"
                )
        self.output = OutputDirectory(output_directory)
        self.site_data = SiteData(view)
        self.title = read_site_title(view.root)

    def resolve_published_ids(self, raw_ids: Sequence[str]) -> list[str]:
        """Return the distinct entry ids of `raw_ids`. Raise `InputError` for an unpublished one."""
        entry_ids = dict.fromkeys(
            ids.get_entry_id(id_queries.resolve_id(self._view, raw_id)) for raw_id in raw_ids
        )
        for id in entry_ids:
            if id not in self.site_data.signatures:
                raise InputError(f"{id} is not to be published: see its field `publish`")
        return list(entry_ids)

    def plan_format(self, format: str, requested_ids: list[str] | None) -> PageRenderer | None:
        """Return a renderer for the existing and the requested pages, or None if there are none.

        An empty `requested_ids` requests the whole site, and None requests nothing.
        """
        published_ids = self.site_data.signatures.keys()

        def has_page(stem: str) -> bool:
            filename = f"{stem}.{format}"
            return filename in self.output.signatures and self.output.is_generated(filename)

        if requested_ids == [] or has_page("index"):
            return self.create_renderer(format, published_ids, is_whole=True)
        page_ids = {*(requested_ids or ()), *filter(has_page, published_ids)}
        return self.create_renderer(format, page_ids) if page_ids else None

    def create_renderer(
        self, format: str, page_ids: Container[str], *, is_whole: bool = False
    ) -> PageRenderer:
        """Return a renderer for a site in which the entries `page_ids` have pages."""
        site = SiteInfo(self.title, is_whole, is_standalone=False)
        return PageRenderer(self._view.root, self.site_data, format, page_ids, site)

    def write_site(self, renderers: list[PageRenderer]) -> None:
        """Write the outdated files of `renderers`, and remove obsolete ones."""
        view, cache = self._view, SiteCache(self._view, self.output)
        # The index is written first, so that an interrupted build is recognised as a whole site.
        files = [
            file for renderer in renderers for file in list(iter_shared_files(view, renderer))[::-1]
        ]
        filenames = [file.filename for file in files]
        index = SearchIndex(view, self.site_data) if "search.html" in filenames else None
        script_keys = index.cache_keys if index else {}
        for renderer in renderers:
            page_ids = [id for id in self.site_data.signatures if id in renderer.page_ids]
            filenames += [f"{id}.{renderer.format}" for id in page_ids]
            suspect_ids = cache.find_suspect_entries(renderer, page_ids)
            self.site_data.load_page_links(view, set(suspect_ids))
            files += [build_entry_file(renderer, id) for id in suspect_ids]
        current = {filename: cache.get_file(filename) for filename in (*filenames, *script_keys)}
        for filename, cached in current.items():
            if not cached.signature:
                self.output.require_writable(filename)
        self._synchronize_files(renderers, current)
        update_standalone_pages(view, self.site_data, self.title, self.output, current)
        written = self._write_files(
            [file for file in files if not _is_up_to_date(file, current[file.filename])]
        )
        outdated_scripts = dict.fromkeys(
            name for name, key in script_keys.items() if not key or key != current[name].cache_key
        )
        for name, text in index.render_files(outdated_scripts) if index else ():
            written[name] = CachedFile(self._write_text(name, text), script_keys[name])
        if written:
            self._synchronize_files(renderers, current | written)  # they may have other images
        cache.save_files(current | written)

    def _synchronize_files(
        self, renderers: list[PageRenderer], files: dict[str, CachedFile]
    ) -> None:
        """Write the figures and images that `files` show, and remove all other generated files."""
        figures = collect_figures(self.site_data, renderers)
        for file in files.values():
            if IMAGE_KEY_PREFIX in file.accessed_ids:
                figures |= renderers[0].collect_images(file.accessed_ids.split("\n"))
        self.output.remove_obsolete_files({*figures, *files})
        for filename, data in figures.items():
            self.output.write_file(filename, data)

    def _write_files(self, files: list[SiteFile]) -> dict[str, CachedFile]:
        written: dict[str, CachedFile] = {}
        for chunk in batched(files, _CHUNK_SIZE, strict=False):
            texts = entry_queries.get_entry_texts(self._view, {file.entry_id for file in chunk})
            batch_count = _BATCH_COUNT if len(chunk) > _MAX_SERIAL_FILE_COUNT else 1
            batches = [chunk[start::batch_count] for start in range(batch_count)]
            for result in map_in_processes(partial(self._write_batch, texts), batches):
                written |= result
        return written

    def _write_batch(
        self, texts: dict[str, EntryText], files: Sequence[SiteFile]
    ) -> dict[str, CachedFile]:
        written = {}
        for index, file in enumerate(files, 1):
            file.renderer.accessed_ids.clear()
            signature = self._write_text(file.filename, file.render_from(texts))
            accessed_ids = "\n".join(sorted(file.renderer.accessed_ids))
            cache_key = file.compute_cache_key(accessed_ids)
            written[file.filename] = CachedFile(signature, cache_key, accessed_ids)
            if index % _FILES_PER_COLLECTION == 0:
                gc.collect(0)  # automatic collection is paused, and a page leaves reference cycles
        return written

    def _write_text(self, filename: str, text: str) -> str:
        """Write a generated file, and return its signature."""
        self.output.write_file(filename, encode_with_header(filename, text))
        return self.output.signatures[filename]


def _is_up_to_date(file: SiteFile, cached: CachedFile) -> bool:
    return bool(cached.cache_key) and cached.cache_key == file.compute_cache_key(
        cached.accessed_ids
    )
