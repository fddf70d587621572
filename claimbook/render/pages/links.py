"""What a link's destination refers to."""

import re
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple, Protocol
from urllib.parse import unquote

from claimbook.record.formats import markdown
from claimbook.schema import ids

_URL = re.compile(r"(?:https?://|mailto:)\S", re.IGNORECASE)
_FILE_PATH = re.compile(r"[^:#?]*(?:\.[A-Za-z]\w{1,5}|/)(?:[#?].*)?")
_NON_ANCHOR_CHARACTER = re.compile(r"[^\w -]")


class DestinationType(Enum):
    """The types of destination that make `[text](destination)` a link."""

    ENTRY = auto()
    URL = auto()
    FRAGMENT = auto()
    FILE = auto()


class Citation(NamedTuple):
    """How a page shows a citation."""

    url: str = ""  # empty if the target has no page
    tooltip: str = ""
    warning: str = ""  # markup that follows the citation


class LinkResolver(Protocol):
    """Looks up the targets of one page's links."""

    def resolve_id(self, key: str) -> str | None:
        """Return the current id for an id or a name key, or None if that is not published."""

    def resolve_citation(self, id: str, anchor: str = "") -> Citation:
        """Return the citation of the entry or claim `id`, at the heading `anchor` if given."""

    def resolve_image(self, destination: str) -> str | None:
        """Return the URL of the image file at `destination`, or None if it is not published."""


@lru_cache(maxsize=2**16)
def classify_destination(destination: str) -> tuple[DestinationType | None, str]:
    """Return the type of `destination`, which is None for the `x` of `[f](x)`, and its entry id."""
    if id := markdown.parse_link_target(destination):
        return DestinationType.ENTRY, id
    if _URL.match(destination):
        return DestinationType.URL, ""
    if destination.startswith("#"):
        return DestinationType.FRAGMENT, ""
    return DestinationType.FILE if _FILE_PATH.fullmatch(destination) else None, ""


@lru_cache(maxsize=2**12)
def format_anchor(heading: str) -> str:
    """Return the anchor that GitHub gives to the first heading with the text `heading`."""
    return _NON_ANCHOR_CHARACTER.sub("", heading.strip().lower()).replace(" ", "-")


def get_claim_anchor(claim_id: str) -> str:
    """Return the anchor of a claim on its entry's page."""
    return ids.get_row_label(claim_id).lower() or "claim"


def parse_anchor(destination: str) -> str:
    """Return the anchor that the fragment of `destination` names, or "" if it has none."""
    return format_anchor(unquote(destination.partition("#")[2])) if "#" in destination else ""
