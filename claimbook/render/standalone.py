"""Pages that are one file each, to send to someone who does not have the record."""

import json
from collections.abc import Container, Sequence

from claimbook.record.store import View, entry_queries
from claimbook.render.output_directory import STANDALONE_LABEL, OutputDirectory, encode_with_header
from claimbook.render.pages.entry_context import get_paper_urls
from claimbook.render.pages.links import Citation
from claimbook.render.pages.renderer import PageRenderer, SiteInfo
from claimbook.render.site_data import SiteData
from claimbook.schema import ids


class _StandaloneRenderer(PageRenderer):
    """Links a paper to its publisher, and a citation to the list at the end of the page."""

    def __init__(self, view: View, site_data: SiteData, title: str, id: str, format: str) -> None:
        self._view = view
        site = SiteInfo(title, is_whole=False, is_standalone=True)
        super().__init__(view.root, site_data, format, {id}, site)

    def get_url(self, id: str) -> str | None:
        if (url := super().get_url(id)) or not (current_id := self.resolve_id(id)):
            return url
        entry = entry_queries.get_entry_texts(self._view, [current_id]).get(current_id)
        urls = get_paper_urls(json.loads(entry.fields_json)) if entry else {}
        return next(iter(urls.values()), None)

    def resolve_citation(self, id: str, anchor: str = "") -> Citation:
        citation, current_id = super().resolve_citation(id, anchor), self.resolve_id(id)
        if not current_id or self._has_page(current_id):
            return citation
        if current_id not in self.cited_ids:
            self.cited_ids.append(current_id)
        url = f"#cites:{current_id}" if self.format == "html" else "#what-it-cites"
        return citation._replace(url=url)


def write_standalone_pages(
    view: View, site_data: SiteData, title: str, output: OutputDirectory, filenames: Sequence[str]
) -> None:
    """Write `filenames`, each of which is a published entry's id with a format as its suffix.

    Raises:
        InputError: If a record's template fails, or a user's file would be overwritten.
    """
    for filename in filenames:
        output.require_writable(filename, STANDALONE_LABEL)
    if filenames:
        site_data.load_page_links(view, {filename.partition(".")[0] for filename in filenames})
    for filename in filenames:
        id, _, format = filename.partition(".")
        entry = entry_queries.get_entry_texts(view, [id])[id]
        page = _StandaloneRenderer(view, site_data, title, id, format).render_entry(entry)
        output.write_file(filename, encode_with_header(filename, page, label=STANDALONE_LABEL))


def update_standalone_pages(
    view: View,
    site_data: SiteData,
    title: str,
    output: OutputDirectory,
    site_filenames: Container[str],
) -> None:
    """Update the standalone pages beside `site_filenames`; remove those of unpublished entries."""
    filenames = []
    for filename in list(output.signatures):
        id, _, format = filename.partition(".")
        is_page = filename not in site_filenames and format in ("html", "md")
        if is_page and output.is_generated(filename, STANDALONE_LABEL):
            if id in site_data.signatures:
                filenames.append(filename)
            elif ids.normalize_id(id) == id:
                output.remove_file(filename)
    write_standalone_pages(view, site_data, title, output, filenames)
