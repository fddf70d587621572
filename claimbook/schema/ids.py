"""Ids of entries (`NOTE-005`) and of claim rows (`NOTE-005.C2`)."""

import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache

from claimbook.schema.errors import InputError

_SERIAL = "[0-9]{1,9}|tmp[a-z0-9]{5}"
_ROW_NUMBER = "[0-9]{1,6}"
_ID = re.compile(rf"([a-z]+)-({_SERIAL})(?:\.c({_ROW_NUMBER}))?", re.IGNORECASE)
# A word character of a script with spaces. In Thai or CJK text, an id touches the words around it.
_WORD_CHARACTER = r"(?=\w)(?-i:[\0-\u0dff\u1e00-\u209f])"
_URL = r"://[^\s\u3001-\u3003\u3008-\u301f\uff01-\uff0f\uff1a-\uff1f]+"  # up to CJK punctuation
# The group `id` is unset for a URL. `(?<!-)` excludes remote ids such as ANTH-LIT-698.
_IN_TEXT = rf"{_URL}|(?=[A-Z])(?<!{_WORD_CHARACTER})(?<!-)(?P<id>{{}})(?!{_WORD_CHARACTER})"
CITATION_PATTERN = re.compile(_IN_TEXT.format(rf"[A-Z]+-(?:{_SERIAL})(?:\.C{_ROW_NUMBER})?"))
# Text without a match has no citation. This pattern is far faster, as it starts with a literal.
CITATION_HINT = re.compile(r"-(?<=[A-Z]-)[0-9t]")
ANY_CASE_ENTRY_PATTERN = re.compile(_IN_TEXT.format(f"[a-z]+-(?:{_SERIAL})"), re.IGNORECASE)
NAME_PREFIX = "[["  # distinguishes the key of a file name from an id
_PAPER_REMOTES = ("ARXIV", "DOI")


@lru_cache(maxsize=2**17)
def normalize_id(text: str) -> str | None:
    """Return the canonical form of the id `text`, or None if it is not an id."""
    match = _ID.fullmatch(text.strip())
    if not match:
        return None
    kind, serial, row = match.groups()
    entry_id = f"{kind.upper()}-{f'{int(serial):03d}' if serial.isdigit() else serial.lower()}"
    return f"{entry_id}.C{int(row)}" if row else entry_id


def parse_id(text: str) -> str:
    """Return the canonical form of the id `text`, or raise `InputError`."""
    id = normalize_id(text)
    if id is None:
        raise InputError(f"{text!r} is not an id such as NOTE-782 or NOTE-782.C2")
    return id


def format_name_key(file_name: str) -> str:
    """Return the key under which a wikilink to `file_name` resolves, like a former id.

    Letter case, Unicode normalization and the `.md` suffix are ignored. The key has no dot,
    which would start a row label.
    """
    name = " ".join(unicodedata.normalize("NFC", file_name).casefold().split())
    return NAME_PREFIX + re.sub(r"\.(md|markdown)$", "", name).replace(".", "%2e") + "]]"


def is_remote(text: str, remotes: Collection[str]) -> bool:
    """Return whether `text` is an external id, such as ANTH-LIT-698 or ARXIV-2311.17030."""
    prefix, suffix = re.split("[-:]|$", text, maxsplit=1)
    if remotes or prefix in _PAPER_REMOTES:
        return bool(suffix) and prefix in (*remotes, *_PAPER_REMOTES)
    return prefix.isupper() and normalize_id(suffix) is not None


def has_kind(id: str, kinds: Collection[str], *, rows_are_claims: bool = True) -> bool:
    """Return whether the prefix of `id` is in `kinds`. An empty `kinds` matches every id."""
    if not kinds or get_kind(id).partition(":")[0] in kinds:
        return True
    return rows_are_claims and "CLAIM" in kinds and bool(get_row_label(normalize_id(id) or ""))


def get_entry_id(id: str) -> str:
    """Return `id` without its row label."""
    return id.partition(".")[0]


def get_row_label(id: str) -> str:
    """Return the row label of `id`, such as `C2`, or an empty string for an entry."""
    return id.partition(".")[2]


def replace_entry_id(id: str, entry_id: str) -> str:
    """Return `entry_id` followed by the row label of `id`, if it has one."""
    return entry_id + id.removeprefix(get_entry_id(id))


def get_kind(id: str) -> str:
    """Return the kind prefix of `id`, such as `NOTE`."""
    return id.partition("-")[0]


def get_number(id: str) -> int | None:
    """Return the entry number of `id`, or None for a temporary id."""
    serial = get_entry_id(id).partition("-")[2]
    return int(serial) if serial.isdigit() else None


def get_sort_key(id: str) -> tuple[str, bool, int, str, int]:
    """Return a key that orders by kind, number and row, with temporary ids after numbered ones."""
    entry_id, _, row_label = id.partition(".")
    kind, _, serial = entry_id.partition("-")
    row_number = int(row_label[1:]) if len(row_label) > 1 else 0
    if serial.isdigit():
        return kind, False, int(serial), entry_id, row_number
    return kind, True, 0, entry_id, row_number
