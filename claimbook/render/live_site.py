"""The site as `serve` provides it: each file is rendered in memory when it is first requested."""

import threading
from functools import partial

from claimbook.query.risk import RiskAnalyzer
from claimbook.record.store import View, entry_queries, file_queries
from claimbook.record.store.database import Store
from claimbook.render.builder import collect_figures, pause_garbage_collection, read_site_title
from claimbook.render.pages.renderer import PageRenderer, SiteInfo
from claimbook.render.search_index import SearchIndex
from claimbook.render.site_data import SiteData
from claimbook.render.site_files import ASSET_FILENAMES, iter_shared_files
from claimbook.schema import ids


class MissingFileError(LookupError):
    """The site has no such file. The message tells a reader why."""


class LiveSite:
    """The HTML site of a store. It shows the record as of the last `invalidate_files` or later."""

    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self._renderer: PageRenderer | None = None
        self._files: dict[str, bytes] = {}
        self._missing_pages: set[str] = set()  # an open page asks for its file repeatedly
        # Outlives the renderer, because a page may request its images after an invalidation.
        self._accessed_ids: set[str] = set()

    def invalidate_files(self) -> None:
        """Discard everything that was computed from the record."""
        with self._lock:
            self._renderer, self._files, self._missing_pages = None, {}, set()

    def have_marks_changed(self) -> bool:
        """Return whether a mark differs from the one that pages show."""
        if not (renderer := self._renderer) or not (marks := renderer.site_data.marks):
            return False
        return marks != self._store.read(lambda view: RiskAnalyzer(view).marks)

    def get_file(self, filename: str) -> bytes:
        """Return the content of `filename`, which is relative to the site's root.

        Raises:
            MissingFileError: If the site has no such file.
            InputError: If the file's entry, the settings or a record's template has an error.
        """
        with self._lock:
            if filename not in self._files and filename not in self._missing_pages:
                with pause_garbage_collection():
                    self._files |= self._store.read(partial(self._render_files, filename))
            if filename not in self._files:
                if filename.endswith(".html"):
                    self._missing_pages.add(filename)
                raise MissingFileError(f"The site has no file {filename}.")
            return self._files[filename]

    def _render_files(self, filename: str, view: View) -> dict[str, bytes]:
        """Render `filename` if it exists, and the files that are needed or computed with it."""
        renderer = self._renderer = self._renderer or _create_renderer(view)
        if filename.startswith("figures/"):
            images = renderer.collect_images(self._accessed_ids)
            return collect_figures(renderer.site_data, [renderer]) | images
        stem = filename.removesuffix(".html")
        if filename.startswith("search/"):
            index = SearchIndex(view, renderer.site_data)
            texts = dict(index.render_files(index.cache_keys))
        elif filename != stem == ids.normalize_id(ids.get_entry_id(stem)):
            texts = {filename: _render_entry(view, renderer, stem)}
            self._accessed_ids |= renderer.accessed_ids
            texts |= _render_shared_files(view, renderer, set(ASSET_FILENAMES))
        elif filename != stem or filename in ASSET_FILENAMES:
            texts = _render_shared_files(view, renderer, {filename, *ASSET_FILENAMES})
        else:
            return {}
        return {name: text.encode(errors="replace") for name, text in texts.items()}


def _create_renderer(view: View) -> PageRenderer:
    site_data = SiteData(view)
    site = SiteInfo(read_site_title(view.root), is_whole=True, is_standalone=False)
    return PageRenderer(view.root, site_data, "html", site_data.signatures.keys(), site)


def _render_entry(view: View, renderer: PageRenderer, id: str) -> str:
    if id in renderer.page_ids and (text := entry_queries.get_entry_texts(view, [id]).get(id)):
        renderer.site_data.load_page_links(view, [id])
        return renderer.render_entry(text)
    for problem in file_queries.list_problems(view, [id], ["entry"]):
        raise problem.to_error()
    if (card := renderer.site_data.get_card(id)) and card.id != id:
        raise MissingFileError(f"{id} is now {card.id}.")
    raise MissingFileError(f"{id} has no page: its file was deleted, or it is not published.")


def _render_shared_files(view: View, renderer: PageRenderer, filenames: set[str]) -> dict[str, str]:
    texts = {}
    for file in iter_shared_files(view, renderer):
        if file.filename in filenames:
            texts[file.filename] = file.render_text()
            if len(texts) == len(filenames):
                break
    return texts
