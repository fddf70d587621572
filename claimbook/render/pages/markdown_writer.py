"""Rewrites a parsed document for a Markdown page: links are resolved, and raw HTML is escaped."""

import re
from collections.abc import Container, Iterator

from claimbook.record.formats import markdown
from claimbook.record.formats.markdown import Node
from claimbook.render.pages import links
from claimbook.render.pages.links import Citation, DestinationType, LinkResolver
from claimbook.render.pages.notation import Document, Formula, Replacement, apply_replacements
from claimbook.render.pages.placeholders import Placeholders

# An underscore between letters or digits is not Markdown syntax, so it needs no escape.
_SPECIAL_CHARACTER = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])")
_TITLE_SPECIAL_CHARACTER = re.compile(r'["\\&|<`$*\[\]\n]')
_URL_SPECIAL_CHARACTER = re.compile(r"[\s<>()\\|]", re.ASCII)
_CALLOUT_OR_CHECKBOX = re.compile(rb"\[(?:![\w-]+|[ xX])\][+-]?\s")
# A renderer without support for TeX must not parse it as HTML, a link or a table's cells.
_TEX_SUBSTITUTES = {"<": r"\lt ", ">": r"\gt ", "](": "] (", r"\|": r"\Vert ", "|": r"\vert "}


def escape_markdown(text: object) -> str:
    """Return one line of Markdown that displays `text` literally, with whitespace collapsed."""
    return _SPECIAL_CHARACTER.sub(r"\\\g<0>", " ".join(str(text).split()))


def format_formula(formula: Formula) -> str:
    """Return `formula` on one line, between dollar signs."""
    tex, delimiter = formula.tex, "$$" if formula.is_display else "$"
    for original, substitute in _TEX_SUBSTITUTES.items():
        tex = tex.replace(original, substitute)
    return delimiter + " ".join(tex.split()) + delimiter


class MarkdownWriter:
    """Writes the documents of one page."""

    def __init__(
        self, kinds: Container[str], resolver: LinkResolver, placeholders: Placeholders
    ) -> None:
        self._kinds, self._resolver, self._placeholders = kinds, resolver, placeholders

    def write_document(self, document: Document) -> str:
        """Return the Markdown of `document`, which still contains placeholders."""
        return apply_replacements(document.source, self._iter_replacements(document.source))

    def _iter_replacements(self, source: bytes) -> Iterator[Replacement]:
        nodes, text_end = markdown.parse_nodes(source.decode()), 0
        for index, node in enumerate(nodes):
            name, start, end, parents = node.name, node.start, node.end, node.parents
            if name == "Text" and "CodeBlock" not in parents:
                # A removed link or comment must not let the text around it form a link or a tag.
                is_escaped = source[start - 1 : start] == b"\\" and text_end != start
                is_opening = source[start] in b"<[" and not is_escaped
                if is_opening and not _CALLOUT_OR_CHECKBOX.match(source, start):
                    yield Replacement(start, start, "\\")
                if markdown.is_prose(node):
                    yield from self._link_bare_ids(source, start, end)
                text_end = end
            elif name in ("Link", "Image"):
                yield from self._rewrite_link(node, _find_content_end(nodes, index))
            elif name in ("HtmlBlock", "InlineHtml"):
                raw_html = source[start:end].decode()
                visible_text = escape_markdown(markdown.COMMENT.sub("", raw_html))
                yield Replacement(start, end, visible_text + "\n" * raw_html.endswith("\n"))

    def _rewrite_link(self, node: Node, content_end: int) -> Iterator[Replacement]:
        destination, is_image = node.detail["dest_url"], node.name == "Image"
        destination_type, id = links.classify_destination(destination)
        if node.detail["link_type"] in ("Autolink", "Email"):
            return
        opening = "["
        if is_image and (image_url := self._resolver.resolve_image(destination)):
            opening, citation = "![", Citation(image_url, node.detail["title"])
        elif destination_type is DestinationType.ENTRY:
            citation = self._resolver.resolve_citation(id, links.parse_anchor(destination))
        elif destination_type in (DestinationType.URL, DestinationType.FRAGMENT):
            citation = Citation(destination, node.detail["title"])
        else:
            citation = Citation(warning=f" ({escape_markdown(destination)})")
        yield Replacement(node.start, node.start + 1 + is_image, opening if citation.url else "")
        yield Replacement(content_end, node.end, self._format_link_suffix(citation))

    def _link_bare_ids(self, source: bytes, offset: int, end_offset: int) -> Iterator[Replacement]:
        text, position = source[offset:end_offset].decode(), 0
        for id, start, end in markdown.find_citations(text, self._kinds):
            offset, position = offset + len(text[position:start].encode()), start
            citation = self._resolver.resolve_citation(id)
            if source[offset - 1 : offset] in (b"!", b"\\"):
                citation = citation._replace(url="")
            link = "[" * bool(citation.url) + text[start:end] + self._format_link_suffix(citation)
            yield Replacement(offset, offset + end - start, link)

    def _format_link_suffix(self, citation: Citation) -> str:
        """Return the Markdown that follows the text of a link."""
        if not citation.url:
            return citation.warning
        url, title = map(self._placeholders.expand_plain_text, (citation.url, citation.tooltip))
        url = _URL_SPECIAL_CHARACTER.sub(lambda match: f"%{ord(match[0]):02X}", url)
        title = _TITLE_SPECIAL_CHARACTER.sub(lambda match: f"&#{ord(match[0])};", title)
        return (f']({url} "{title}")' if title else f"]({url})") + citation.warning


def _find_content_end(nodes: list[Node], index: int) -> int:
    link = nodes[index]
    end = link.start + 1 + (link.name == "Image")
    for position in range(index + 1, len(nodes)):
        if not link.start <= nodes[position].start < link.end or nodes[position].name == "WikiLink":
            break
        end = max(end, nodes[position].end)
    return end
