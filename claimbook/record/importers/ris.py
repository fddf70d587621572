"""Parsing papers from RIS."""

import re
from collections.abc import Iterator

from claimbook.record.importers import dates
from claimbook.record.importers.draft import Draft, Name, Paper
from claimbook.schema.errors import InputError

_TAGGED_LINE = re.compile(r"\ufeff?([A-Z][A-Z0-9]) {1,2}-(?:\s(.*))?")
_RECORD_START = re.compile(r"^\ufeff?TY {1,2}- *\S+[ \t]*\n\s*[A-Z][A-Z0-9] {1,2}-", re.MULTILINE)
_BOOK_TYPES = ("BOOK", "EBOOK", "EDBOOK")
_NAME_WITH_INITIALS = re.compile(r"([^,]+?)((?: [A-Z]\.?)+| (?:[A-Z]\.)+)")
_ISBN = re.compile(r"(?:\d-?){9,12}[\dX]")

type Tags = dict[str, list[str]]


def is_ris(text: str) -> bool:
    """Return whether a RIS record starts near the top of `text`, after any provider's header."""
    return bool(_RECORD_START.search(text, 0, 1000))


def parse_ris(text: str) -> Iterator[Draft | InputError]:
    """Yield a LIT draft, or an error with its line, for each record in `text`."""
    records: list[tuple[int, Tags]] = []
    values: list[str] = []  # of the most recent tag
    for line_number, line in enumerate(text.replace("\xa0", " ").split("\n"), 1):
        if match := _TAGGED_LINE.fullmatch(line.rstrip()):
            if match[1] == "TY" or not records or "ER" in records[-1][1]:
                records.append((line_number, {}))
            values = records[-1][1].setdefault(match[1], [])
            values.append((match[2] or "").strip())
        elif values and line.strip():
            values[-1] += f"\n{line.strip()}"
    if not records:
        yield InputError("the file contains no RIS record")
    for line_number, tags in records:
        warnings = [] if "ER" in tags else ["the record has no `ER` line, so it may be incomplete"]
        try:
            yield _convert_tags(tags).create_draft(line_number, warnings)
        except InputError as error:
            yield error


def _convert_tags(tags: Tags) -> Paper:
    def list_values(*names: str) -> list[str]:
        return [value for name in names for value in tags.get(name, ()) if value]

    def list_lines(*names: str) -> list[str]:
        """EndNote writes further keywords and URLs on lines without a tag."""
        return [line for value in list_values(*names) for line in value.split("\n")]

    def get_value(*names: str) -> str:
        return next(iter(list_values(*names)), "")

    is_book = get_value("TY").upper() in _BOOK_TYPES
    urls = list_lines("UR", "LK", "L2")
    return Paper(
        title=get_value("TI", "T1", "CT", *["BT"] * is_book),
        authors=[*map(_parse_name, list_lines("AU", "A1"))],
        editors=[*map(_parse_name, list_lines("ED", "A2"))],
        date=_select_date([*map(dates.parse_date, list_values("PY", "Y1", "DA"))]),
        doi=get_value("DO", "DI"),
        url=next(iter(urls), ""),
        arxiv_sources=[*urls, *list_values("T2", "JO", "JF")],
        details={
            "venue": "" if is_book else get_value("JF", "T2", "JO", "BT", "JA", "J2", "J1"),
            "series": get_value("T3", *["T2"] * is_book),
            "volume": get_value("VL"),
            "issue_number": get_value("IS"),
            "pages": "–".join(filter(None, [get_value("SP"), get_value("EP")])),
            "edition": get_value("ET"),
            "publisher": get_value("PB"),
            "isbn": next(filter(_ISBN.match, list_values("SN")), ""),
            "keywords": list_lines("KW"),
            "citation_key": get_value("ID"),
        },
        abstract=get_value("AB", "N2"),
        notes=list_values("N1"),
    )


def _parse_name(text: str) -> Name:
    """Parse `Family, Given, Suffix` or `Family G H`. Any other name may be an organization's."""
    if match := _NAME_WITH_INITIALS.fullmatch(text):
        return Name(match[1], match[2].strip())
    return Name(*map(str.strip, text.split(",", 2)))


def _select_date(candidates: list[dates.PublicationDate]) -> dates.PublicationDate:
    """Return the most precise of `candidates` within the first year that they state."""
    year = next((date.iso[:4] for date in candidates if date.iso), "")
    return max(
        (date for date in candidates if date.iso.startswith(year)),
        key=lambda date: len(date.iso),
        default=dates.PublicationDate(),
    )
