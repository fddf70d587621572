"""Deciding whether an imported paper is one that the record already has."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from claimbook.record.formats.front_matter import to_list
from claimbook.schema import paper_ids

_BYLINE_FIELDS = ("first_author", "published")
# If both papers have one of these and its values differ, they are different publications.
_LOCATOR_FIELDS = ("volume", "issue_number", "part", "chapter", "pages", "edition", "isbn")

type Fields = Mapping[str, Any]


class PaperMatch(NamedTuple):
    """`same` and `uncertain` papers are not imported. A `distinct` one is, with its message."""

    outcome: Literal["same", "uncertain", "distinct"]
    id: str
    message: str


class PaperIndex:
    """The fields of papers, by identifier and by title."""

    def __init__(self, papers: Mapping[str, Fields]) -> None:
        self._papers: dict[tuple[str, str], list[tuple[str, Fields]]] = defaultdict(list)
        for id, fields in papers.items():
            self.add_paper(id, fields)
            # Within one bibliography a key may repeat. In the record, a title may have been edited.
            if key := fields.get("citation_key"):
                self._papers["citation_key", str(key)].append((id, fields))

    def add_paper(self, id: str, fields: Fields) -> None:
        """Index the entry `id`."""
        for key in _list_keys(fields):
            self._papers[key].append((id, fields))

    def get_id(self, scheme: str, value: str) -> str | None:
        """Return the id of the first paper that has this identifier, or None."""
        return next((id for id, _ in self._papers.get((scheme, value.lower()), ())), None)

    def find_match(self, fields: Fields) -> PaperMatch | None:
        """Return the closest paper that shares an identifier or a title with `fields`, or None."""
        matches = [
            _compare_papers(key[0], fields, id, other)
            for key in [*_list_keys(fields), ("citation_key", str(fields.get("citation_key")))]
            for id, other in self._papers.get(key, ())
            if key[0] != "citation_key" or not _list_differences(fields, other)
        ]
        ranks = {"same": 0, "uncertain": 1, "distinct": 2}
        return min(matches, key=lambda match: ranks[match.outcome], default=None)


def _list_keys(fields: Fields) -> list[tuple[str, str]]:
    return [*paper_ids.extract_identifiers(fields), ("title", _fold_text(fields.get("title")))]


def _compare_papers(shared: str, fields: Fields, id: str, other: Fields) -> PaperMatch:
    """Compare two papers that have the same value of `shared`, a field name."""
    if shared == "title":
        # A title alone identifies nothing, so here a missing author or year is a difference.
        differences = _list_differences(fields, other) + [
            name for name in _BYLINE_FIELDS if bool(fields.get(name)) != bool(other.get(name))
        ]
        is_distinct = bool(differences)
    else:
        differences = [
            name
            for name in ("title", "first_author", "chapter", "pages")
            if _has_conflict(name, fields, other)
        ]
        # Chapters may carry their book's DOI. A title alone may have been edited or revised.
        is_distinct = shared == "doi" and bool(set(differences) - {"title"})
    if not differences:
        missing = [name for name in ("arxiv", "doi") if fields.get(name) and not other.get(name)]
        remarks = (f", but lacks `{name}: {fields[name]}`" for name in missing)
        return PaperMatch("same", id, "the paper already exists" + "".join(remarks))
    message = f"{id} has the same `{shared}`, but another `{'`, `'.join(differences)}`"
    return PaperMatch("distinct" if is_distinct else "uncertain", id, message)


def _list_differences(fields: Fields, other: Fields) -> list[str]:
    """Return the fields other than the title in which two papers conflict."""
    identifiers, other_identifiers = (
        dict(iter(paper_ids.extract_identifiers(paper))) for paper in (fields, other)
    )
    differences = [
        scheme
        for scheme, value in identifiers.items()
        if other_identifiers.get(scheme, value) != value
    ]
    names = [*_BYLINE_FIELDS, "authors", *_LOCATOR_FIELDS]
    # Equal pages show that another venue is only another spelling, such as an abbreviation.
    if not (fields.get("pages") and other.get("pages")):
        names += ["publisher", "venue" if fields.get("venue") or other.get("venue") else "url"]
    return differences + [name for name in names if _has_conflict(name, fields, other)]


def _has_conflict(name: str, fields: Fields, other: Fields) -> bool:
    """Return whether both papers have the field `name`, with incompatible values."""
    first, second = str(fields.get(name) or ""), str(other.get(name) or "")
    if not (first and second):
        return False
    if name == "authors":
        # Given names may be abbreviated, and a list may be cut short by "and others".
        pairs = zip(to_list(fields[name]), to_list(other[name]), strict=False)
        return any(
            len({_fold_text(_get_last_word(author)) for author in pair}) > 1 for pair in pairs
        )
    if name == "published":
        # A luria record pads a partial date with -01, so that is compatible with any month or day.
        first, second = (re.sub("(-01)+$", "", date) for date in (first, second))
        return not (first.startswith(second) or second.startswith(first))
    if name == "pages":
        first, second = (re.split(r"[-–—]", pages)[0] for pages in (first, second))
    if name in ("first_author", "venue", "publisher") and _is_word_subset(first, second):
        return False
    return _fold_text(first) != _fold_text(second)


def _get_last_word(author: Any) -> str:
    return str(author).partition(",")[0].rpartition(" ")[2]


def _is_word_subset(first: str, second: str) -> bool:
    """Return whether one text has all words of the other, as `van Example` has of `Example`."""
    words, other_words = ({*map(_fold_text, text.split())} for text in (first, second))
    return words <= other_words or other_words <= words


def _fold_text(value: Any) -> str:
    """Return `value` without case, Latin accents, spaces or punctuation. `C++` is not `C`."""
    text = unicodedata.normalize("NFKD", str(value or "")).casefold()
    return re.sub(r"[\u0300-\u036f]|[^\w+#\u0900-\u0e7f\u3099\u309a]", "", text) or text
