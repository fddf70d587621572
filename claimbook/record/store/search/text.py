"""Text normalization and word splitting, applied to both documents and queries."""

import re
import unicodedata

# These scripts do not separate words, so each character is indexed as a token.
_UNSPACED = (
    r"\u3005-\u3007\u3041-\u3096\u30a1-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff"
    r"\U00020000-\U0003ffff"
)
TOKEN_SEPARATOR = "\u2063"  # invisible, and no token character for FTS5
# `[x][x]*` scans faster than `[x]+`, because `re` then skips to the first character.
UNSPACED_RUN = re.compile(f"[{_UNSPACED}][{_UNSPACED}]*")

# Not NFKC throughout, which would show 10² as 102 in a snippet.
_COMPATIBILITY_FORMS = r"\xad\xc6\xe6\u0132\u0133\u0152\u0153\ufb00-\ufb06\uff01-\uff9f"
_COMPATIBILITY_RUN = re.compile(f"[{_COMPATIBILITY_FORMS}][{_COMPATIBILITY_FORMS}]*")
_UNDECOMPOSED_FORMS = str.maketrans({"\xad": "", "Æ": "AE", "æ": "ae", "Œ": "OE", "œ": "oe"})
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_FILE_LINK = re.compile(r"\[([^\[\]]*)\]\(([^()\s:#]*)\.md(?:#[^()\s]*)?\)")

STOP_WORDS = frozenset(
    """a about after all also an and any are as at be because been before being between both but
    by can could did do does doing for from had has have he her here him his how i if in into is it
    its just me more most my no nor not of on once one only or other our out over own s same she
    should so some such t than that the their them then there these they this those through to too
    under up very was we were what when where whether which while who whom whose why will with
    would you your""".split()  # noqa: SIM905
)


def normalize_text(text: str) -> str:
    """Compose accents, expand ligatures and full-width forms, and drop soft hyphens."""
    if text.isascii():
        return text
    return _COMPATIBILITY_RUN.sub(_expand_forms, unicodedata.normalize("NFC", text))


def _expand_forms(match: re.Match[str]) -> str:
    return unicodedata.normalize("NFKC", match[0]).translate(_UNDECOMPOSED_FORMS)


def separate_characters(text: str) -> str:
    """Put `TOKEN_SEPARATOR` around each Chinese, Japanese and Korean character."""
    if text.isascii():
        return text
    return UNSPACED_RUN.sub(lambda run: TOKEN_SEPARATOR.join(["", *run[0], ""]), text)


def strip_link_paths(text: str) -> str:
    """Replace each Markdown link to a file with its label, and the file's name if it differs."""
    return _FILE_LINK.sub(_format_link, text)


def _format_link(match: re.Match[str]) -> str:
    label, name = match[1], match[2].rpartition("/")[2]
    return label if name in label else f"{label} ({name})"


def split_words(text: str) -> list[str]:
    """Return the lowercase words of `text`. Each CJK character is a word."""
    return _WORD.findall(text.lower())


def is_stop_word(word: str) -> bool:
    """Return whether `word` is an English function word, in any letter case."""
    return word.lower() in STOP_WORDS


def list_content_words(text: str) -> list[str]:
    """Return the words of `text` that are not stop words, or all words if there are no others."""
    words = split_words(text)
    return [word for word in words if word not in STOP_WORDS] or words
