"""Text and Markdown formatting of the changes between two revisions."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from claimbook.cli.output.terminal import collapse_whitespace
from claimbook.schema.formatting import format_count
lazy from claimbook.schema.results import Change

MAX_MARKDOWN_LENGTH = 60_000  # GitHub rejects a comment of more than 65,536 characters

_HEADINGS = {
    "contradicted": "Contradicted",
    "criteria-loosened": "Criteria loosened",
    "receipts-removed": "Receipts removed",
    "stale": "Made stale",
    "at-risk": "Put at risk",
    "claim-reworded": "Claims reworded",
    "mark-changed": "Other marks",
    "risk-cleared": "No longer at risk",
    "criteria-tightened": "Criteria added or tightened",
    "binding-modified": "Bindings modified",
    "claim-regraded": "Claims regraded",
    "claim-removed": "Claims removed",
    "entry-unreadable": "Entries that became unreadable",
    "entry-removed": "Entries removed",
    "entry-renumbered": "Entries renumbered",
    "claim-added": "Claims added",
    "entry-added": "Entries added",
    "entry-modified": "Entries modified",
}


def format_changes(changes: Sequence[Change]) -> Iterator[str]:
    """Yield `changes`, which must be grouped by type, and then their count."""
    for heading, group in _group_changes(changes):
        yield heading
        for change in group:
            yield f"  {change.id}  {collapse_whitespace(change.title)}"
            yield from (f"    {label:<6}  {text}" for label, text in _list_details(change))
        yield ""
    yield format_count(len(changes), "change")


def format_changes_as_markdown(changes: Sequence[Change]) -> Iterator[str]:
    """Yield `changes` within `MAX_MARKDOWN_LENGTH`. Every heading and count is always included."""
    yield "## Changes to the record"
    if not changes:
        yield "\nNo published entry changed."
    remaining_length = MAX_MARKDOWN_LENGTH
    for heading, group in _group_changes(changes):
        yield f"\n### {heading}\n"
        omitted_count = 0
        for change in group:
            lines = [f"- **{change.id}** {_quote_text(change.title)}".rstrip()]
            lines += [f"  - {label}: {_quote_text(text)}" for label, text in _list_details(change)]
            if len(item := "\n".join(lines)) < remaining_length:
                remaining_length -= len(item) + 1
                yield item
            else:
                omitted_count += 1
        if omitted_count:
            yield f"- {omitted_count:,} not shown, which `claimbook diff` lists"


def _group_changes(changes: Sequence[Change]) -> Iterator[tuple[str, list[Change]]]:
    for type, items in groupby(changes, lambda change: change.type):
        group = list(items)
        yield f"{_HEADINGS[type]} ({len(group):,})", group


def _list_details(change: Change) -> list[tuple[str, str]]:
    details = {"detail": change.detail, "before": change.before, "after": change.after}
    if change.after == change.title:
        del details["after"]
    elif change.type == "criteria-loosened":
        details["after"] = change.after or "(removed)"
    return [(label, collapse_whitespace(text)) for label, text in details.items() if text]


def _quote_text(text: str) -> str:
    """Return a code span. Escapes would not stop GitHub from expanding `@name` and `#12`."""
    if not (text := collapse_whitespace(text)):
        return ""
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"
