"""Tokens that carry trusted markup through the parsing and escaping of an entry's text."""

import hashlib
from collections.abc import Callable
from typing import NamedTuple


class _Fragment(NamedTuple):
    markup: str
    plain_text: str
    detached_markup: str


class Placeholders:
    """The placeholders of one page. Each is alphanumeric and starts with a digit, like a number."""

    def __init__(self, source_text: str) -> None:
        # `source_text` cannot contain its own digest, so it cannot forge a placeholder.
        self._prefix = "0z" + hashlib.sha256(source_text.encode(errors="replace")).hexdigest()[:24]
        self._fragments: list[_Fragment] = []

    def create_token(self, markup: str, plain_text: str = "", detached_markup: str = "") -> str:
        """Return a token that stands for `markup`.

        Args:
            markup: The markup, in the page's format.
            plain_text: Replaces the token where no markup is valid, as in an attribute.
            detached_markup: If given, `markup` is invalid inside a link or a formula. There
                `plain_text` replaces the token, and this follows the enclosing element.
        """
        # `Markup` would escape concatenated text.
        self._fragments.append(_Fragment(str(markup), plain_text, str(detached_markup)))
        return f"{self._prefix}{len(self._fragments) - 1}z"

    def expand_markup(self, page: str) -> str:
        """Return `page` with each token replaced by its markup."""
        return self._replace_tokens(page, lambda fragment: fragment.markup)

    def expand_plain_text(self, text: str) -> str:
        """Return `text` with each token replaced by its plain text."""
        return self._replace_tokens(text, lambda fragment: fragment.plain_text)

    def detach_markup(self, content: str) -> tuple[str, str]:
        """Return the `content` of a link or formula, and the tokens that must follow it."""
        if self._prefix not in content:
            return content, ""
        detached: list[str] = []

        def detach_fragment(fragment: _Fragment) -> str:
            if not fragment.detached_markup:
                return self.create_token(*fragment)
            markup = fragment.detached_markup
            detached.append(self.create_token(markup, "", markup))
            return fragment.plain_text

        return self._replace_tokens(content, detach_fragment), "".join(detached)

    def _replace_tokens(self, text: str, get_text: Callable[[_Fragment], str]) -> str:
        if self._prefix not in text:
            return text
        first, *rest = text.split(self._prefix)
        parts = (piece.partition("z") for piece in rest)
        return first + "".join(
            get_text(self._fragments[int(index)]) + suffix for index, _, suffix in parts
        )
