"""Parsing publication dates, as bibliographies write them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from typing import NamedTuple

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NUMERIC_DATE = re.compile(r"(?<![\d-])(\d{4})(?:([-/])(\d\d?)(?:\2(\d\d?))?)?(?!\d)")
_MONTH_NAME = re.compile(
    r"\b(?:january|february|march|april|june|july|august|september|october|november|december"
    rf"|sept|{'|'.join(_MONTHS)})\b",
    re.IGNORECASE,
)
_DAY = re.compile(r"\b(\d\d?)(?:st|nd|rd|th)?\b")


class PublicationDate(NamedTuple):
    iso: str = ""  # YYYY, YYYY-MM or YYYY-MM-DD
    text: str = ""  # the date as written, if `iso` omits part of it: a range, a season, "in press"


def parse_date(text: str) -> PublicationDate:
    """Return the date in `text`, such as `2020-03-05`, `2020/03/` or `March 5, 2020`."""
    match = _NUMERIC_DATE.search(text)
    if not match:
        return PublicationDate(text=text.strip())
    parts = [int(part) for part in match.group(1, 3, 4) if part]
    remainder = text[: match.start()] + " " + re.sub(r"^T[\d:]+\S*", "", text[match.end() :])
    if len(parts) == 1 and (month := _MONTH_NAME.search(remainder)):
        parts.append(_MONTHS.index(month[0][:3].lower()) + 1)
        remainder = remainder.replace(month[0], "", 1)
        if day := _DAY.search(remainder):
            parts.append(int(day[1]))
            remainder = remainder.replace(day[0], "", 1)
    iso = _format_valid_prefix(parts)
    is_complete = len(iso.split("-")) == len(parts) and not remainder.strip(" .,/")
    return PublicationDate(iso, "" if is_complete else text.strip(" /"))


def _format_valid_prefix(parts: Sequence[int]) -> str:
    """Return the longest prefix of (year, month, day) that is a date, in ISO format."""
    for count in range(len(parts), 0, -1):
        with suppress(ValueError):
            year, month, day = [*parts[:count], 1, 1][:3]
            return date(year, month, day).isoformat()[: 1 + 3 * count]
    return ""


def is_month_name(text: str) -> bool:
    """Return whether `text` is the English name of a month, or its abbreviation."""
    return bool(_MONTH_NAME.fullmatch(text))
