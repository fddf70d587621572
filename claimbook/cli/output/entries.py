"""Text formatting of entries and claims."""

from collections.abc import Iterable, Iterator, Sequence

from claimbook.cli.output.terminal import collapse_whitespace, format_columns
from claimbook.schema.formatting import format_truncated_list
lazy from claimbook.schema import ids
lazy from claimbook.schema.config.vocabulary import CITES
lazy from claimbook.schema.entry import EntrySummary, Link
lazy from claimbook.schema.evidence.mark import Mark, MarkedClaim, MarkedEntry


def format_entry_list(entries: Sequence[EntrySummary]) -> list[str]:
    """Return one aligned line for each entry."""
    return format_columns([(entry.id, entry.status, entry.title) for entry in entries])


def format_claim_list(claims: Sequence[MarkedClaim]) -> Iterator[str]:
    """Yield one aligned line for each claim, followed by any risk, failure reason or caveat."""
    rows = [
        (claim.id, _format_strength(claim), claim.verdict.label, claim.text) for claim in claims
    ]
    for claim, line in zip(claims, format_columns(rows), strict=True):
        yield line
        if claim.risk:
            yield f"  {claim.risk.label}: {' → '.join(claim.risk.path)} ({claim.risk.cause})"
        if claim.mark.last or claim.verdict in ("error", "stale", "inconclusive"):
            yield f"  {claim.mark.reason}"
        if pieces := claim.mark.pieces:
            yield "  " + ", ".join(f"{piece.name} {piece.verdict.label}" for piece in pieces)
        yield from format_caveats(claim)


def _format_strength(claim: MarkedClaim) -> str:
    """Return the claim's grade, or the warrant of a CLAIM entry that has no strength."""
    has_warrant = claim.strength_text.startswith("warrant: ") and not ids.get_row_label(claim.id)
    return claim.strength_text if has_warrant else claim.strength


def format_entry(entry: MarkedEntry) -> Iterator[str]:
    """Yield an entry's title, text-valued fields, backlinks, claims and body."""
    yield f"{entry.id}: {entry.title}"
    rows = [("status", entry.status), ("file", entry.path)]
    for name, value in entry.fields.items():
        items = value if isinstance(value, list) else [value]
        is_text = all(isinstance(item, str) for item in items)
        if is_text and name not in ("title", "status", "number"):
            rows.append((name, collapse_whitespace(", ".join(items))))
    rows += _group_backlinks(entry.id, entry.backlinks)
    yield from format_columns([(name, text) for name, text in rows if text], "  ")
    for claim in entry.claims:
        if claim.id == entry.id:
            yield from ("", *format_claim(claim))
    if claim_rows := [claim for claim in entry.claims if claim.id != entry.id]:
        yield from ("", *format_claim_list(claim_rows))
    yield ""
    yield entry.body.strip("\n")


def format_claim(claim: MarkedClaim) -> Iterator[str]:
    """Yield a claim's fields, criteria, caveats, other measurements and run details."""
    mark = claim.mark
    yield f"{claim.id}  {claim.verdict.label}  {claim.text}"
    fields = {
        "strength": claim.strength_text,
        "support": claim.support,
        "page": claim.page,
        "quote": claim.quote,
        "remark": claim.remark,
        "covers": mark.covers,
    }
    field_rows = [(name, collapse_whitespace(text)) for name, text in fields.items() if text]
    yield from format_columns([*field_rows, *_group_backlinks(claim.id, claim.backlinks)], "  ")
    yield from _format_outcomes(mark)
    yield from format_caveats(claim)
    yield from _format_run(mark)
    for piece in mark.pieces:
        covers = [f"  covers  {collapse_whitespace(piece.covers)}"] if piece.covers else []
        yield from _format_piece(piece, [*covers, *_format_outcomes(piece), *_format_run(piece)])


def _format_piece(piece: Mark, lines: Iterable[str]) -> Iterator[str]:
    yield f"  {piece.name}  {piece.verdict.label}"
    yield from (f"  {line}" for line in lines)


def _format_run(mark: Mark) -> Iterator[str]:
    if mark.unjudged:
        yield "  Also measured:"
        measurement_rows = [(name, value.format_value()) for name, value in mark.unjudged.items()]
        yield from format_columns(measurement_rows, "    ")
    if mark.receipt:
        yield "  What ran:"
        yield from format_columns(list(mark.receipt.facts.items()), "    ")


def _group_backlinks(id: str, backlinks: Sequence[Link]) -> list[tuple[str, str]]:
    """Return each relation with its sources, citations last. A link to a row names that row."""
    sources: dict[str, list[str]] = {}
    for link in sorted(backlinks, key=lambda link: link.relation == CITES):
        row_suffix = "" if link.target == id else f" ({ids.get_row_label(link.target)})"
        sources.setdefault(link.relation, []).append(link.source + row_suffix)
    return [(f"← {relation}", ", ".join(names)) for relation, names in sources.items()]


def format_criteria(mark: Mark) -> Iterator[str]:
    """Yield the reason for a verdict, then the outcome of each criterion, control and run."""
    if not mark.pieces:
        yield from _format_outcomes(mark)
    for piece in mark.pieces:
        yield from _format_piece(piece, _format_outcomes(piece))


def _format_outcomes(mark: Mark) -> Iterator[str]:
    yield f"  {mark.reason}"
    condition_rows = [
        (condition.outcome_label, prefix + condition.text, condition.values_text)
        for prefix, conditions in (("precondition ", mark.preconditions), ("", mark.conditions))
        for condition in conditions
    ]
    yield from format_columns(condition_rows, "    ")
    comparison_rows = [
        (
            comparison.outcome_label,
            comparison.name,
            f"reported {comparison.reported_text}",
            f"measured {comparison.measured_text}",
        )
        for comparison in mark.comparisons
    ]
    yield from format_columns(comparison_rows, "    ")
    control_rows = [
        (control.outcome_label, f"control {control.name}", control.overrides_text, control.reason)
        for control in mark.controls
    ]
    yield from format_columns(control_rows, "    ")
    if mark.spread:
        yield "  Pooled runs (above, their mean and the range of their intervals):"
        yield from format_columns([(f"seed {r.seed}", r.verdict.label) for r in mark.runs], "    ")
        spread_rows = [(name, spread.text) for name, spread in mark.spread.items()]
        yield from format_columns(spread_rows, "    ")


def format_caveats(claim: MarkedClaim) -> Iterator[str]:
    """Yield the notes on a claim's mark, and its drift if it has any."""
    yield from (f"  {note}" for note in claim.mark.notes)
    if claim.drift:
        yield f"  drift: {format_truncated_list(claim.drift)}"
