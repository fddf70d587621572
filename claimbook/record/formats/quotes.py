"""Locating the numbers that bindings quote in an entry's prose."""

import re
from bisect import bisect_right
from decimal import Decimal

from claimbook.record.formats import markdown
lazy from claimbook.schema.evidence.binding import Reported

_NUMBER = re.compile(
    r"(?<![\w.⁻])[-−+]?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?=\.\d))(?:\.\d+)?(?:[eE][-−+]?\d{1,2})?+"
    r"(?![\d⁻⁰¹²³⁴-⁹^]|\.\d)(?P<percent> ?%)?"
)
_BLOCKS = {"Paragraph", "Heading", "Item", "TableCell", "CodeBlock", "Code"}


class QuoteError(ValueError):
    """A quote is missing, is ambiguous, or does not contain its reported value."""


class QuoteLocator:
    """Searches the rendered text of `body`, without emphasis markers, code or line breaks."""

    def __init__(self, body: str) -> None:
        self._nodes: list[markdown.Node] = []
        self._starts: list[int] = []
        self._source = body.encode()
        nodes = markdown.parse_nodes(body)
        notation = [
            markdown.Node("Text", chr(self._source[offset]), offset, offset + 1, ())
            for node in nodes
            if node.name in markdown.DELIMITED_ELEMENTS
            for offset in markdown.find_false_delimiters(
                self._source, node.name, node.start, node.end
            )
        ]
        pieces, length = [], 0
        for node in sorted(nodes + notation, key=lambda node: node.start):
            if is_text := node.name == "Text" and "CodeBlock" not in node.parents:
                self._nodes.append(node)
                self._starts.append(length)
            separator = "\0" if node.name in _BLOCKS else " " if node.name.endswith("Break") else ""
            pieces.append(node.detail if is_text else separator)
            length += len(pieces[-1])
        self._text = "".join(pieces)

    def find_number(self, reported: Reported) -> tuple[int, int]:
        """Return the byte span of the quoted number, or raise `QuoteError`.

        A quote without a number gives the empty span at its end.
        """
        # An asterisk in the quote is either emphasis or notation, as in `A* = 0.5`.
        words = (map(re.escape, re.split(r"\*+", word)) for word in reported.quote.split())
        quote_pattern = r"\s+".join(r"\**".join(pieces) for pieces in words)
        # "5%" must not match in "−5%" or "0.5%", nor "0.7" in "0.78". Digit-dash is a range.
        pattern = rf"(?<![\w.])(?<!\d,)(?<!\D[-−])(?<!^[-−]){quote_pattern}(?!\w|[.,]\d)"
        matches = list(re.finditer(pattern, self._text))
        if len(matches) != 1:
            raise QuoteError(
                f"stands {len(matches)} times in the text" if matches else "is not in the text"
            )
        start, end = matches[0].span()
        numbers = list(_NUMBER.finditer(self._text, start, end))
        for number in numbers:
            if _is_equal_number(number, Decimal(reported.value)):
                return self._to_byte_span(*number.span())
        if numbers:
            raise QuoteError(f"does not give its value, {reported.value}")
        return self._to_byte_span(end, end)

    def _to_byte_span(self, start: int, end: int) -> tuple[int, int]:
        index = bisect_right(self._starts, end - 1) - 1
        node, node_offset = self._nodes[index], self._starts[index]
        if self._source[node.start : node.end] != node.detail.encode():  # such as `&deg;`
            return node.end, node.end
        prefix, prefix_and_match = (
            node.detail[: max(start - node_offset, 0)],
            node.detail[: end - node_offset],
        )
        return node.start + len(prefix.encode()), node.start + len(prefix_and_match.encode())


def _is_equal_number(number: re.Match[str], value: Decimal) -> bool:
    parsed = Decimal(re.sub("[, %]", "", number[0]).replace("−", "-"))
    return parsed == value or (bool(number["percent"]) and parsed == value * 100)
