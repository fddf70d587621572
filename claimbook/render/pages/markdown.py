"""Renders the Markdown of one page, in either format."""

import html
import re
from collections.abc import Container, Iterator
from functools import cached_property
from urllib.parse import quote

import pyromark
from markupsafe import Markup

from claimbook.record.formats import markdown
from claimbook.render.pages import links, notation
from claimbook.render.pages.html_writer import HtmlWriter
from claimbook.render.pages.links import LinkResolver
from claimbook.render.pages.markdown_writer import MarkdownWriter, format_formula
from claimbook.render.pages.notation import Formula, Replacement
from claimbook.render.pages.placeholders import Placeholders
lazy from claimbook.render.pages.mathml import render_mathml

_MARKUP_OR_ID = re.compile(r"[\\`*\[<&~$_\0]|-(?<=[A-Z]-)|://")
_INLINE_PREFIX = "x "  # prevents a leading `1.` or `#` from opening a block
_FOOTNOTE_DEFINITION = re.compile(r"^ {0,3}\[\^[^\]\n]+\]:", re.MULTILINE)


class MarkdownRenderer:
    """Renders the texts of the page for `body`, whose definitions apply to all of them."""

    def __init__(
        self,
        format: str,
        kinds: Container[str],
        resolver: LinkResolver,
        placeholders: Placeholders,
        body: str = "",
    ) -> None:
        self._is_html, self._kinds, self._resolver = format == "html", kinds, resolver
        self._placeholders, self._body = placeholders, body
        self.html_writer = HtmlWriter(kinds, resolver, placeholders)
        self._writer = (
            self.html_writer if self._is_html else MarkdownWriter(kinds, resolver, placeholders)
        )

    def render_block(self, text: str) -> Markup:
        """Return the Markdown document `text` in the page's format, with placeholders."""
        text = notation.replace_formulas(text, self._render_formula)
        if "[[" in text:
            text = notation.apply_replacements(text.encode(), self._convert_wikilinks(text))
        return Markup(self._writer.write_document(notation.parse_document(text)))

    def render_inline(self, text: object) -> Markup:
        """Return `text` as one line of inline markup that is also valid in a table cell."""
        line = " ".join(str(text).split())
        if self._is_html and not _MARKUP_OR_ID.search(line):
            return Markup(html.escape(line))
        definitions = self._definitions if "[" in line else ""
        block = str(self.render_block(f"{_INLINE_PREFIX}{line}\n\n{definitions}"))
        if self._is_html:
            return Markup(block.partition("</p>")[0].removeprefix("<p>x").lstrip())
        line = block.partition("\n")[0].removeprefix(_INLINE_PREFIX)
        return Markup(re.sub(r"\\?\|", r"\\|", line))

    @cached_property
    def _definitions(self) -> str:
        """The link definitions of the body, and an empty definition of each of its footnotes."""
        if "]:" not in self._body:
            return ""
        source = self._body.encode()
        definitions = pyromark.reference_definitions(self._body, options=markdown.OPTIONS)
        spans = (definition["span"] for definition in definitions.values())
        link_definitions = [source[span["start"] : span["end"]].decode() for span in spans]
        return "\n\n".join([*link_definitions, *_FOOTNOTE_DEFINITION.findall(self._body)])

    def _render_formula(self, formula: Formula) -> str:
        tex, detached = self._placeholders.detach_markup(formula.tex)
        typed_text = self._placeholders.expand_plain_text(formula.typed_text)
        if self._is_html:
            markup = str(render_mathml(tex, typed_text, is_display=formula.is_display))
        else:
            markup = format_formula(formula._replace(tex=tex))
        return self._placeholders.create_token(markup, typed_text) + detached

    def _convert_wikilinks(self, text: str) -> Iterator[Replacement]:
        """Replace each wikilink to a published entry or image by an ordinary link."""
        source = text.encode()
        for node in markdown.parse_nodes(text, skim=True):
            if node.name != "WikiLink":
                continue
            destination, label = node.detail["destination"], node.detail["label"]
            is_embed = source[node.start] == ord("!")
            key = markdown.parse_wikilink_target(destination, self._kinds)
            if is_embed and self._resolver.resolve_image(quote(destination)):
                link = f"![{destination}]({quote(destination)})"
            elif id := self._resolver.resolve_id(key):
                anchor = links.parse_anchor(destination)
                link = f"[{label}]({id}.md{'#' * bool(anchor)}{anchor})"
            else:
                continue
            yield Replacement(node.start, node.end, link)
