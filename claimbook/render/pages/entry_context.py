"""Builds the parts of an entry page's template context."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import quote

from claimbook.record.formats import claims_table
from claimbook.record.formats.markdown import COMMENT
from claimbook.record.formats.quotes import QuoteError, QuoteLocator
from claimbook.record.store.entry_queries import ClaimCells
from claimbook.render.pages.diagram import Diagram, build_diagram
from claimbook.render.pages.links import get_claim_anchor
from claimbook.render.site_data import RiskSummary, SiteData
from claimbook.schema import ids, paper_ids
from claimbook.schema.evidence.binding import Reported
from claimbook.schema.evidence.mark import UNBOUND, Mark
from claimbook.schema.evidence.verdict import Comparison, Verdict

_VERDICTS = tuple(Verdict)
_HEADER_FIELDS = {"number", "title", "status", "summary", "tags"}
_METADATA_FIELDS = {"formerly", "history", "publish", "version"}
_PAPER_FIELDS = ("arxiv", "doi", "url")
_PAPER_URL_PREFIXES = {"arxiv": "https://arxiv.org/abs/", "doi": "https://doi.org/"}
_WEB_URL = re.compile(r"https?://[^\s<>]+")


class LinkContext(NamedTuple):
    """The data on an entry's page that depends on other entries."""

    tags: list[str]
    relations: dict[str, list[str]]
    referrers: list[str]
    dependents: list[str]
    diagram: Diagram | None
    risk: RiskSummary | None


class ClaimContext(NamedTuple):
    """A claim on its entry's page. Templates read its fields."""

    id: str
    text: str
    strength: str
    strength_text: str
    support: str
    further: dict[str, str]  # the cells of user-defined columns
    mark: Mark
    script: str  # the source code behind the mark's receipt, or ""
    pieces: tuple[ClaimContext, ...] = ()  # the same claim, with the mark of each of several pieces


class QuotedNumber(NamedTuple):
    """A reported number that is quoted in the body. Templates read its fields."""

    claim: str
    verdict: Verdict
    reported: Reported
    comparison: Comparison | None  # None unless a usable run measured the number
    evidence_name: str
    piece_verdict: Verdict  # of the piece of evidence that reports the number


class ExtractedClaims(NamedTuple):
    """An entry's body, split into its claims and the remaining Markdown."""

    claims: list[ClaimContext]
    row_errors: list[str]  # a message for each table row that cannot be parsed
    body: str


def build_link_context(site_data: SiteData, id: str) -> LinkContext:
    """Return the link context of the published entry `id`."""
    return LinkContext(
        site_data.tags[id],
        site_data.relations.get(id, {}),
        site_data.list_referrers(id),
        site_data.list_dependents(id),
        build_diagram(id, site_data.dependencies.__getitem__),
        site_data.risks.get(id),
    )


def select_visible_fields(fields: dict[str, Any], relations: Container[str]) -> dict[str, str]:
    """Return the text fields of the page's field list, omitting `relations` and metadata."""
    visible = {}
    for name, value in fields.items():
        values = value if isinstance(value, list) else [value]
        is_hidden = name in _HEADER_FIELDS or name in _METADATA_FIELDS or name in relations
        if not is_hidden and values and all(isinstance(item, str) for item in values):
            visible[name] = ", ".join(values)
    return visible


def get_paper_urls(fields: dict[str, Any]) -> dict[str, str]:
    """Map each field that holds an arXiv id, a DOI or a paper's URL to its URL."""
    urls = {
        name: _PAPER_URL_PREFIXES[scheme] + quote(value, "/():;")
        for (scheme, value), name in paper_ids.extract_identifiers(fields).items()
    }
    for name in _PAPER_FIELDS:
        if isinstance(value := fields.get(name), str) and _WEB_URL.fullmatch(value):
            urls[name] = value
    return urls


def link_paper_fields(fields: dict[str, str]) -> dict[str, str]:
    """Return `fields` with each arXiv id, DOI and paper URL replaced by a Markdown autolink."""
    return fields | {name: f"<{url}>" for name, url in get_paper_urls(fields).items()}


def find_quoted_numbers(
    site_data: SiteData, id: str, body: str
) -> dict[tuple[int, int], list[QuotedNumber]]:
    """Map byte spans of `body` to their reported numbers, omitting quotes that `check` rejects."""
    quotes_by_span, locator = defaultdict(list), None
    claim_ids = site_data.claims.get(id, ())
    for claim_id, binding in ((id, b) for id in claim_ids for b in site_data.parse_bindings(id)):
        mark = site_data.marks.get(claim_id, UNBOUND)
        piece = next((piece for piece in mark.pieces if piece.name == binding.name), mark)
        comparisons = {item.name: item for item in piece.comparisons if item.measured}
        for name, reported in binding.reported.items():
            if reported.quote.strip():
                locator = locator or QuoteLocator(body)
                with suppress(QuoteError):
                    comparison = comparisons.get(name)
                    number = QuotedNumber(
                        claim_id, mark.verdict, reported, comparison, binding.name, piece.verdict
                    )
                    quotes_by_span[locator.find_number(reported)].append(number)
    return quotes_by_span


def extract_claims(
    site_data: SiteData, get_script: Callable[[Mark], str], id: str, body: str, placeholder: str
) -> ExtractedClaims:
    """Extract the claims of entry `id`, and put `placeholder` at their position in `body`."""
    lines, rows = body.split("\n"), site_data.claims.get(id, {})
    is_note = ids.get_kind(id) == "NOTE" and "|" in body
    table = claims_table.parse_claims_table(body) if is_note else claims_table.ClaimsTable()
    if table.lines:
        lines[table.lines.start : table.lines.stop] = ["", placeholder, ""]
    elif rows or table.errors:
        lines = [placeholder, "", *lines]
    if card := site_data.get_card(id):
        _remove_title_heading(lines, id, card.title)
    claims = []
    for row in rows.values():
        # Cells come from `body`, not the store, because they may hold annotated numbers.
        table_row = table.rows.get(ids.get_row_label(row.id))
        mark = site_data.marks.get(row.id, UNBOUND)
        claims.append(
            _build_claim_context(row, table_row.cells if table_row else {}, mark, get_script)
        )
    row_errors = [COMMENT.sub("", message) for _, message in table.errors]
    return ExtractedClaims(claims, row_errors, "\n".join(lines))


def _remove_title_heading(lines: list[str], id: str, title: str) -> None:
    """Blank the first top-level heading if it repeats `title`, which the template renders."""
    index = next((index for index, line in enumerate(lines) if line.startswith("# ")), None)
    if index is not None and lines[index][2:].strip().removeprefix(f"{id}: ") == title:
        lines[index] = ""


def _build_claim_context(
    row: ClaimCells, cells: Mapping[str, str], mark: Mark, get_script: Callable[[Mark], str]
) -> ClaimContext:
    claim = ClaimContext(
        row.id,
        cells.get("claim", row.text),
        row.strength,
        cells.get("strength", row.strength_text),
        cells.get("support", row.support),
        {name: cell for name, cell in cells.items() if cell and name not in claims_table.COLUMNS},
        mark,
        get_script(mark),
    )
    pieces = (claim._replace(mark=piece, script=get_script(piece)) for piece in mark.pieces)
    return claim._replace(pieces=tuple(pieces))


def list_reserved_anchors(claims: list[ClaimContext]) -> list[str]:
    """Return the anchors that the templates define, which no heading may take."""
    anchors = [get_claim_anchor(claim.id) for claim in claims]
    return ["text", "standing", *anchors, *(f"{anchor}-script" for anchor in anchors)]


def count_verdicts(verdicts: Iterable[Verdict]) -> dict[Verdict, int]:
    """Return the non-zero count of each verdict, in the order of `Verdict`."""
    counts = Counter(verdicts)
    return {verdict: counts[verdict] for verdict in _VERDICTS if verdict in counts}
