"""Renders entry pages in one format, and provides the filters that look up other entries."""

import hashlib
import json
import re
from collections.abc import Callable, Container, Iterable
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from markupsafe import Markup

from claimbook.record.store.entry_queries import EntryText
from claimbook.render.pages import entry_context
from claimbook.render.pages.images import IMAGE_KEY_PREFIX, Image, ImageLoader, format_image_key
from claimbook.render.pages.links import Citation, DestinationType, classify_destination
from claimbook.render.pages.markdown import MarkdownRenderer
from claimbook.render.pages.notation import Replacement, apply_replacements
from claimbook.render.pages.placeholders import Placeholders
from claimbook.render.pages.runs.plot import build_plot
from claimbook.render.pages.runs.sources import SOURCE_KEY_PREFIX, Listing, SourceLoader
from claimbook.render.site_data import Card, SiteData
from claimbook.render.templating import Templates
from claimbook.schema import ids
from claimbook.schema.evidence.mark import Mark
from claimbook.schema.evidence.receipt import Receipt


class SiteInfo(NamedTuple):
    """The template global `site`."""

    title: str
    is_whole: bool  # the site has index pages
    is_standalone: bool


@lru_cache(maxsize=2**12)
def get_tag_stem(tag: str) -> str:
    """Return the filename stem of the page for `tag`, with a digest if its slug is ambiguous."""
    slug = re.sub("[^a-z0-9]+", "-", tag.casefold())[:60]
    digest = hashlib.sha256(tag.casefold().encode(errors="replace")).hexdigest()[:8]
    return f"tag_{slug}" if slug == tag.casefold() else f"tag_{slug}_{digest}"


class PageRenderer:
    """Renders pages in `format` for a site in which the entries `page_ids` have pages.

    Each id, image and source that a page looks up is added to `accessed_ids`, for its cache key.
    """

    def __init__(
        self, root: Path, site_data: SiteData, format: str, page_ids: Container[str], site: SiteInfo
    ) -> None:
        self.site_data = site_data
        self.format, self.page_ids, self.site = format, page_ids, site
        self.accessed_ids: set[str] = set()
        self.cited_ids: list[str] = []  # collected only for a standalone page
        self._images = ImageLoader(root)
        self._sources = SourceLoader(root, [kind.directory for kind in site_data.kinds.values()])
        self._entry_path = ""  # of the entry being rendered
        filters: dict[str, Callable[..., Any]] = {
            "card": self._get_card,
            "href": self.get_url,
            "reference": self._render_reference,
            "diagram_box": self._render_diagram_box,
            "prose": self._render_inline,
            "figure_address": lambda figure: self._get_image_url(Image(figure.png, ".png")),
            "sources": self._list_sources,
            "plot_rows": build_plot,
            "tag_address": lambda tag: f"{get_tag_stem(tag)}.{format}",
        }
        self.templates = Templates(root, format, filters, site=site)
        self._call_cached_macro = cache(self.templates.call_macro)
        self._get_cached_box = cache(
            lambda id: Markup(self.templates.render_template("diagram_box", {"id": id}).strip())
        )
        self._get_cached_citation = cache(self._build_citation)
        self.serialize_lookup = cache(self._serialize_lookup)

    def get_url(self, id: str) -> str | None:
        """Return the relative URL of the entry or claim `id`, or None if it has no page."""
        card = self._get_card(id)
        entry_id, _, row_label = card.id.partition(".") if card else ("", "", "")
        if entry_id not in self.page_ids:
            return None
        filename = "" if self.site.is_standalone else f"{entry_id}.{self.format}"
        return f"{filename}#{row_label.lower()}" if row_label else filename or "#"

    def resolve_id(self, key: str) -> str | None:
        """Return the current id for an id or a name key, or None if that is not published."""
        return card.id if (card := self._get_card(key)) else None

    def resolve_citation(self, id: str, anchor: str = "") -> Citation:
        """Return the citation of the entry or claim `id`, at the heading `anchor` if given."""
        self.accessed_ids.add(id)
        return self._get_cached_citation(id, anchor)

    def resolve_image(self, destination: str) -> str | None:
        """Return the URL of the image that the current entry has at `destination`, or None."""
        if destination.startswith("data:image/"):
            return destination
        is_file = classify_destination(destination)[0] is DestinationType.FILE
        if not is_file or not self._entry_path:
            return None
        key = format_image_key(self._entry_path, destination)
        self.accessed_ids.add(key)
        return self._get_image_url(image) if (image := self._images.load_image(key)) else None

    def collect_images(self, accessed_ids: Iterable[str]) -> dict[str, bytes]:
        """Return the contents, by filename, of the images among the `accessed_ids` of pages."""
        keys = (key for key in accessed_ids if key.startswith(IMAGE_KEY_PREFIX))
        images = filter(None, map(self._images.load_image, keys))
        return {image.get_filename(): image.data for image in images}

    def render_entry(self, entry: EntryText) -> str:
        """Return the page of a published entry. Raise `InputError` if a record's template fails."""
        self._entry_path = entry.path
        try:
            return self._render_entry(entry)
        finally:
            self._entry_path = ""

    def _render_entry(self, entry: EntryText) -> str:
        kinds, fields = self.site_data.kinds, json.loads(entry.fields_json)
        placeholders = Placeholders(entry.fields_json + entry.body)
        markdown = MarkdownRenderer(self.format, kinds, self, placeholders, entry.body)
        annotated_body = self._annotate_numbers(entry, placeholders)
        claims_token = placeholders.create_token("")
        claims, row_errors, body = entry_context.extract_claims(
            self.site_data, self._get_script, entry.id, annotated_body, claims_token
        )
        relations = kinds[ids.get_kind(entry.id)].relations
        visible_fields = entry_context.select_visible_fields(fields, relations)
        links = entry_context.build_link_context(self.site_data, entry.id)
        # The keys are documented in docs/site.md.
        context = {
            "entry": self._get_card(entry.id),
            "summary": summary if isinstance(summary := fields.get("summary"), str) else "",
            "fields": entry_context.link_paper_fields(visible_fields),
            "claims": claims,
            "tally": entry_context.count_verdicts(claim.mark.verdict for claim in claims),
            "unread_rows": row_errors,
            "prose": markdown.render_inline,
            "tags": links.tags,
            "relations": links.relations,
            "cites": self.cited_ids,
            "cited_by": links.referrers,
            "resting_on": links.dependents,
            "diagram": links.diagram,
            "danger": links.risk,
        }
        markdown.html_writer.anchors.update(entry_context.list_reserved_anchors(claims))
        content = str(markdown.render_block(body)).strip("\n")
        if claims or row_errors:
            claims_markup = self.templates.render_template("claims", context).strip()
            marker = f"<p>{claims_token}</p>" if self.format == "html" else claims_token
            if marker in content:
                content = content.replace(marker, claims_markup, 1)
            else:
                content = f"{claims_markup}\n\n{content}"
        context |= {"body": Markup(content), "sections": markdown.html_writer.sections}
        return placeholders.expand_markup(self.templates.render_template("entry", context))

    def _annotate_numbers(self, entry: EntryText, placeholders: Placeholders) -> str:
        """Return the body with each quoted number replaced by a placeholder for its markup."""
        quotes_by_span = entry_context.find_quoted_numbers(self.site_data, entry.id, entry.body)
        if not quotes_by_span:
            return entry.body
        source, replacements = entry.body.encode(), []
        for (start, end), quotes in quotes_by_span.items():
            number = source[start:end].decode()
            markup = self.templates.call_macro("number", number, quotes)
            mark = self.templates.call_macro("number", "", quotes)
            token = placeholders.create_token(markup, number, mark)
            replacements.append(Replacement(start, end, token))
        return apply_replacements(source, replacements)

    def _list_sources(self, run: Receipt) -> list[Listing]:
        return self._sources.list_sources(run, self.accessed_ids)

    def _get_script(self, mark: Mark) -> str:
        sources = self._list_sources(mark.receipt) if mark.receipt else []
        return "\n\n".join(source.text for source in sources if source.is_bound)

    def _get_card(self, id: str) -> Card | None:
        self.accessed_ids.add(id)
        return self.site_data.get_card(id)

    def _render_reference(self, id: str) -> Markup:
        self.accessed_ids.add(id)
        return self._call_cached_macro("reference", id)

    def _render_diagram_box(self, id: str) -> Markup:
        self.accessed_ids.add(id)
        return self._get_cached_box(id)

    def _build_citation(self, id: str, anchor: str) -> Citation:
        if not (card := self._get_card(id)):
            return Citation()
        url = self.get_url(id) or ""
        if anchor and self._has_page(card.id) and not ids.get_row_label(card.id):
            url = f"{url.partition('#')[0]}#{anchor}"
        state = ", ".join(filter(None, [card.status, card.verdict]))
        warning = str(self._call_cached_macro("flag", id)) if card.warning else ""
        return Citation(url, f"{card.title} ({state})" if state else card.title, warning)

    def _has_page(self, id: str) -> bool:
        return ids.get_entry_id(id) in self.page_ids

    def _render_inline(self, text: str) -> Markup:
        placeholders = Placeholders(text)
        markdown = MarkdownRenderer(self.format, self.site_data.kinds, self, placeholders)
        return Markup(placeholders.expand_markup(str(markdown.render_inline(text))))

    def _get_image_url(self, image: Image) -> str:
        return image.format_data_url() if self.site.is_standalone else image.get_filename()

    def _serialize_lookup(self, id: str) -> str:
        """Return, as JSON, everything that a page can read by looking up `id`."""
        if id.startswith(SOURCE_KEY_PREFIX):
            return json.dumps(self._sources.get_lookup_result(id))
        if id.startswith(IMAGE_KEY_PREFIX):
            return json.dumps((image := self._images.load_image(id)) and image.get_filename())
        card = self.site_data.get_card(id)
        successor_urls = [self.get_url(successor) for successor in card.successors] if card else []
        return json.dumps([card, self.get_url(id), successor_urls])
