"""Writes a parsed document as HTML. All of its text is escaped, so nothing needs sanitising."""

import re
from collections.abc import Callable, Container
from functools import lru_cache, partial
from html import escape
from typing import Any

from claimbook.record.formats import markdown
from claimbook.render.pages import links
from claimbook.render.pages.links import Citation, DestinationType, LinkResolver
from claimbook.render.pages.notation import Document
from claimbook.render.pages.placeholders import Placeholders
from claimbook.schema import ids

_SIMPLE_TAGS = {
    "Paragraph": ("<p>", "</p>\n"),
    "Emphasis": ("<em>", "</em>"),
    "Strong": ("<strong>", "</strong>"),
    "Strikethrough": ("<del>", "</del>"),
}
_VOID_TAGS = {"HardBreak": "<br>\n", "Rule": "<hr>\n"}
_ID_OR_URL_HINT = re.compile(f"{ids.CITATION_HINT.pattern}|://")
_BARE_URL = re.compile(
    r"(https?://(?:[^\s<>\"()\[\]\u2014\u201d\u3000-\u303f\uff00-\uff65]|\([^\s()]*\))+"
    r"(?<![.,;:!?'’*_~]))"
)
_CALLOUT = re.compile(r"<p>\[!([\w-]+)\][+-]?(?=[\s<])")
_FIRST_LINE_BREAK = re.compile(r"\A(.*)(?<!</p>)(?<!<br>)\n")
_ITEM_NUMBER = re.compile(rb"\s*(\d+)")
_MAX_NUMBER_CELL_BYTES = 24
_MIN_PROSE_CELL_BYTES = 60

# The opening markup of an element, and its closing markup or a function that wraps its content.
type _Element = tuple[str, str | Callable[[str, str], str]]


class HtmlWriter:
    """Writes the documents of one page, and keeps their anchors distinct.

    Attributes:
        sections: The text of each `<h2>`, by anchor.
    """

    def __init__(
        self, kinds: Container[str], resolver: LinkResolver, placeholders: Placeholders
    ) -> None:
        self._kinds, self._resolver, self._placeholders = kinds, resolver, placeholders
        self.sections: dict[str, str] = {}
        self.anchors: set[str] = set()
        self._source = b""
        self._verbatim_depth = 0  # open elements in which ids and URLs are not linked
        self._link_depth = 0
        self._item_numbers: list[int] = []  # of each open list, the last number typed
        self._alignments: tuple[str, ...] = ()
        self._cell_tag, self._column = "td", 0

    def write_document(self, document: Document) -> str:
        """Return the HTML of `document`, which still contains placeholders."""
        self._source = document.source
        output: list[str] = []
        texts: list[str] = []  # the output without markup
        stack: list[tuple[Any, int, int]] = []
        text = ""
        for event, span in document.events:
            if type(event) is dict:
                if "Text" in event:
                    text += event["Text"]
                    continue
            elif event == "SoftBreak":
                text += "\n"
                continue
            if text:
                is_plain = self._verbatim_depth or not _ID_OR_URL_HINT.search(text)
                output.append(escape(text, False) if is_plain else self._link_text(text))
                texts.append(text)
                text = ""
            if "End" in event:
                closing, output_index, text_index = stack.pop()
                if type(closing) is not str:
                    content = "".join(output[output_index:])
                    del output[output_index:]
                    closing = closing(content, "".join(texts[text_index:]))
                output.append(closing)
            elif "Start" in event:
                opening, closing = self._open_element(event["Start"], span)
                output.append(opening)
                stack.append((closing, len(output), len(texts)))
            elif type(event) is str:
                output.append(_VOID_TAGS[event])
            else:
                ((name, value),) = event.items()
                output.append(self._format_leaf(name, value))
                if name != "InlineHtml" or not value.startswith("<!--"):
                    texts.append(value)
        return "".join(output)

    def _open_element(self, tag: Any, span: dict[str, int]) -> _Element:
        detail: Any
        if type(tag) is str:
            name, detail = tag, None
        else:
            ((name, detail),) = tag.items()
        if name in _SIMPLE_TAGS:
            return _SIMPLE_TAGS[name]
        match name:
            case "Link" | "Image":
                self._verbatim_depth += 1
                self._link_depth += 1
                return "", partial(self._close_link, name, detail)
            case "Item":
                return self._open_item(span["start"]), "</li>\n"
            case "Heading":
                return "", partial(self._format_heading, detail)
            case "TableCell":
                return self._open_cell(self._source[span["start"] : span["end"]].strip())
            case "List":
                self._item_numbers.append(-1)
                return "", lambda content, _: self._close_list(detail, content)
            case "TableHead":
                self._cell_tag, self._column = "th", 0
                return "<thead><tr>", "</tr></thead>\n"
            case "TableRow":
                self._cell_tag, self._column = "td", 0
                return "<tr>", "</tr>\n"
            case "Table":
                self._alignments = detail
                return '<div class="scroll" tabindex="0"><table>', "</table></div>\n"
            case "HtmlBlock":
                return "", lambda _, text: _format_raw_html(text)
            case "CodeBlock":
                self._verbatim_depth += 1
                return "", self._close_code_block
            case "BlockQuote":
                return "", lambda content, _: _format_block_quote(content)
            case "FootnoteDefinition":
                label, anchor = self._parse_footnote_label(detail)
                link = f'<a href="#{anchor}-ref">{label}</a>'
                return f'<div class="footnote" id="{anchor}">{link}<div>', "</div></div>\n"
        raise AssertionError(f"unexpected element {name!r}")

    def _format_leaf(self, name: str, value: str) -> str:
        if name == "Code":
            return f"<code>{escape(value, False)}</code>"
        if name == "InlineHtml":
            return escape(markdown.COMMENT.sub("", value), False)
        if name != "FootnoteReference":
            return ""  # a line of an `HtmlBlock`, which is written when it closes
        label, anchor = self._parse_footnote_label(value)
        if self._link_depth:
            return f"<sup>{label}</sup>"
        id_attribute = "" if f"{anchor}-ref" in self.anchors else f' id="{anchor}-ref"'
        self.anchors.add(f"{anchor}-ref")
        return f'<sup><a{id_attribute} href="#{anchor}">{label}</a></sup>'

    def _parse_footnote_label(self, label: str) -> tuple[str, str]:
        label = self._placeholders.expand_plain_text(label)
        return escape(label), f"note:{escape(label.casefold())}"

    def _open_item(self, start: int) -> str:
        if not (match := _ITEM_NUMBER.match(self._source, start)):
            return "<li>"
        number, previous_number = int(match[1]), self._item_numbers[-1]
        self._item_numbers[-1] = number
        # A repeated number asks for automatic numbering.
        return "<li>" if number == previous_number else f'<li value="{number}">'

    def _close_list(self, first_number: int | None, content: str) -> str:
        self._item_numbers.pop()
        tag = "ul" if first_number is None else "ol"
        return f"\n<{tag}>\n{content}</{tag}>\n"

    def _open_cell(self, source: bytes) -> _Element:
        alignment = self._alignments[self._column].lower()
        self._column += 1
        classes = [alignment] if alignment in ("center", "right") else []
        if len(source) >= _MIN_PROSE_CELL_BYTES and b" " in source:
            classes.append("prose")
        elif len(source) <= _MAX_NUMBER_CELL_BYTES and self._cell_tag == "td":
            classes.append("number")
        attribute = f' class="{" ".join(classes)}"' if classes else ""
        return f"<{self._cell_tag}{attribute}>", f"</{self._cell_tag}>"

    def _close_code_block(self, content: str, _: str) -> str:
        self._verbatim_depth -= 1
        return f'<pre tabindex="0"><code>{content}</code></pre>\n'

    def _format_heading(self, heading: dict[str, Any], content: str, text: str) -> str:
        tag, title = heading["level"].lower(), self._placeholders.expand_plain_text(text)
        anchor = stem = links.format_anchor(title) or "section"
        repeat_count = 0
        while anchor in self.anchors:
            repeat_count += 1
            anchor = f"{stem}-{repeat_count}"
        self.anchors.add(anchor)
        if tag == "h2":
            self.sections[anchor] = title
        return f'<{tag} id="{anchor}">{content}</{tag}>\n'

    def _close_link(self, name: str, link: dict[str, str], content: str, text: str) -> str:
        self._verbatim_depth -= 1
        self._link_depth -= 1
        to_plain_text = self._placeholders.expand_plain_text
        url, title = to_plain_text(link["dest_url"]), to_plain_text(link["title"])
        destination_type, id = links.classify_destination(url)
        content, detached = self._placeholders.detach_markup(content)
        if name == "Image" and (image_url := self._resolver.resolve_image(url)):
            attributes = f'src="{escape(image_url)}" alt="{escape(to_plain_text(text))}"'
            return f"<img {attributes}{_format_title(title)}>{detached}"
        if destination_type is DestinationType.ENTRY:
            citation = self._resolver.resolve_citation(id, links.parse_anchor(url))
            if title:
                citation = citation._replace(tooltip=f"{title} · {citation.tooltip}")
        elif link["link_type"] == "Email":
            citation = Citation(f"mailto:{url}")
        elif destination_type is DestinationType.URL:
            citation = Citation(url, title)
        elif destination_type is DestinationType.FRAGMENT:
            citation = Citation(f"#{links.parse_anchor(url)}", title)
        else:
            tooltip = _format_title(f"Not part of the site: {url}")
            return f'<span class="unlinked"{tooltip}>{content or escape(url)}</span>{detached}'
        if self._link_depth:  # a remote image in a link
            citation = Citation()
        return _format_link(citation, content or escape(id or url)) + detached

    def _link_text(self, text: str) -> str:
        """Return `text` escaped, with its bare URLs and ids linked."""
        output = []
        for index, piece in enumerate(_BARE_URL.split(text)):
            if index % 2:
                url = self._placeholders.expand_plain_text(piece)
                content, detached = self._placeholders.detach_markup(escape(piece, False))
                output += [_format_link(Citation(url), content), detached]
                continue
            position = 0
            for id, start, end in markdown.find_citations(piece, self._kinds):
                link = _format_link(self._resolver.resolve_citation(id), piece[start:end])
                output += [escape(piece[position:start], False), link]
                position = end
            output.append(escape(piece[position:], False))
        return "".join(output)


def _format_title(title: str) -> str:
    return f' title="{escape(title)}"' if title else ""


def _format_link(citation: Citation, content: str) -> str:
    opening, closing = _format_link_tags(citation)
    return opening + content + closing


@lru_cache(maxsize=2**15)
def _format_link_tags(citation: Citation) -> tuple[str, str]:
    url, tooltip, warning = citation
    if not url:
        return "", warning
    return f'<a href="{escape(url)}"{_format_title(tooltip)}>', f"</a>{warning}"


def _format_raw_html(text: str) -> str:
    visible_text = markdown.COMMENT.sub("", text).strip()
    return f'<p class="typed">{escape(visible_text, False)}</p>\n' if visible_text else ""


def _format_block_quote(content: str) -> str:
    """Return a block quote, or a callout if `content` starts like `[!NOTE] Title`."""
    if not (match := _CALLOUT.match(content)):
        return f"<blockquote>\n{content}</blockquote>\n"
    label = f'<b class="label">{match[1].capitalize()}</b>'
    rest = _FIRST_LINE_BREAK.sub(r"\1<br>", content[match.end() :], count=1)
    return f'<blockquote class="callout">\n<p>{label}{rest}</blockquote>\n'
