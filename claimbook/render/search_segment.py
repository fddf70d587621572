"""Tokenizing a block of entries for the site's index. `search_index.py` describes the format."""

import json
import re
import unicodedata
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import filterfalse, pairwise
from typing import NamedTuple

from claimbook.record.formats.markdown import COMMENT
from claimbook.record.store.entry_queries import EntryText
from claimbook.record.store.search.text import normalize_text
from claimbook.render.pages.entry_context import select_visible_fields
from claimbook.render.site_data import SiteData

BLOCK_SIZE = 64
_OFFSET_CODE = 58  # the code point of offset 0, above the digits; search.js has this constant too
_MAX_UNSUMMED_POSTINGS = 4 * BLOCK_SIZE
_MAX_EXCERPT_LENGTH = 200
_TITLE_WEIGHT, _FIELD_WEIGHT = 10, 3  # as in keyword search

_LINK_DESTINATION = re.compile(r"\]\([^()\s]*\)")
_LINK = re.compile(rf"\[([^\[\]]*){_LINK_DESTINATION.pattern}")
_COMBINING_MARK = re.compile("[\u0300-\u036f]")
_CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
_TOKEN = rf"((?:(?=\w)[{_CJK}])+)|[^\W_{_CJK}]+"  # compiled on first use, which is slow
_ASCII_FOLDING = bytes(
    code if code > 127 else ord(chr(code).lower() if chr(code).isalnum() else " ")
    for code in range(256)
)


class Segment(NamedTuple):
    """The inverted index of one block."""

    words: str  # space-separated
    postings: str  # those of each word, after a newline
    lengths: list[int]  # the token count at each offset, or 0
    excerpts: list[str]


def build_segment(
    site_data: SiteData, texts: Mapping[str, EntryText], block: Mapping[int, str]
) -> Segment:
    """Return the segment of `block`, which maps each offset to the id of a published entry."""
    postings: dict[bytes, list[str]] = defaultdict(list)
    lengths, excerpts = [0] * BLOCK_SIZE, []
    for offset, id in block.items():
        card, fields = site_data.get_card(id), json.loads(texts[id].fields_json)
        assert card
        summary = _LINK.sub(r"\1", COMMENT.sub(" ", str(fields.get("summary") or "")))
        visible = select_visible_fields(fields, site_data.kinds[card.kind].relations)
        visible.pop("date", None)
        field_text = _remove_hidden_text(" ".join(visible.values()))
        offset_code = chr(_OFFSET_CODE + offset)
        postings[f"={id.lower()}".encode()] = [offset_code]
        for weight, text in (
            (_TITLE_WEIGHT, card.title),
            (_FIELD_WEIGHT, " ".join([id, summary, field_text, *site_data.tags[id]])),
            ("", _remove_hidden_text(texts[id].body)),
        ):
            # Splitting bytes is several times faster than a pattern, which few runs need.
            runs = text.encode(errors="replace").translate(_ASCII_FOLDING).split()
            append_all(postings, runs, [f"{offset_code}{weight}"] * len(runs))
            lengths[offset] += len(runs)
        excerpts.append(summary[:_MAX_EXCERPT_LENGTH] + "…" * (len(summary) > _MAX_EXCERPT_LENGTH))
    for run, codes in [(run, postings.pop(run)) for run in [*filterfalse(bytes.isascii, postings)]]:
        for token in _tokenize_run(run):
            postings[token] += codes
    posting_lists = [
        "".join(codes) if len(codes) <= _MAX_UNSUMMED_POSTINGS else _sum_postings(codes)
        for codes in postings.values()
    ]
    words = b" ".join(postings).decode()
    return Segment(words, "\n".join(["", *posting_lists]), lengths, excerpts)


def _remove_hidden_text(text: str) -> str:
    return _LINK_DESTINATION.sub(" ", COMMENT.sub(" ", text))


def _sum_postings(codes: list[str]) -> str:
    """Return a posting list in which equal `codes` are combined."""
    counts = Counter(codes).items()
    return "".join([f"{code[0]}{count * int(code[1:] or 1)}" for code, count in counts])


@lru_cache(maxsize=2**16)
def _tokenize_run(run: bytes) -> list[bytes]:
    """Return the tokens of a non-ASCII `run`, as `tokenizeText` in search.js does.

    They have no diacritics. CJK text yields its characters and their pairs.
    """
    decomposed = unicodedata.normalize("NFKD", normalize_text(run.decode()))
    unaccented = _COMBINING_MARK.sub("", decomposed)
    tokens: list[str] = []
    for match in re.finditer(_TOKEN, unicodedata.normalize("NFC", unaccented).lower()):
        if characters := match[1]:
            tokens += [*characters, *map("".join, pairwise(characters))]
        else:
            tokens.append(match[0].replace("ς", "σ"))
    return [token.encode() for token in tokens]


def append_all[K](lists: dict[K, list[str]], keys: Iterable[K], values: Iterable[str]) -> None:
    """Append each value to its key's list. This is the hot loop, so it runs in C."""
    deque(map(list.append, map(lists.__getitem__, keys), values, strict=True), maxlen=0)
