"""The template contexts of the pages that cover the whole record. docs/site.md lists the keys."""

from collections import defaultdict
from collections.abc import Iterator
from operator import attrgetter
from typing import Any, NamedTuple

from claimbook.query.status import summarize_record
from claimbook.record.check import check_record
from claimbook.record.store import View, file_queries
from claimbook.render.pages import health_context
from claimbook.render.pages.entry_context import count_verdicts
from claimbook.render.pages.links import get_claim_anchor
from claimbook.render.pages.renderer import get_tag_stem
from claimbook.render.site_data import Card, SiteData
from claimbook.schema import ids
from claimbook.schema.entry import Finding
from claimbook.schema.evidence.verdict import Verdict
from claimbook.schema.results import RecordStatus

_PROBLEM_VERDICTS = (Verdict.CONTRADICTED, Verdict.STALE, Verdict.ERROR, Verdict.INCONCLUSIVE)
_RECENT_ENTRY_COUNT = 10


class IndexPage(NamedTuple):
    """A page to render as `<stem>.<format>`."""

    stem: str
    template: str
    context: dict[str, Any]  # serialisable, since it is part of the page's cache key


class ListedEntry(NamedTuple):
    """An entry in a list. Templates read its fields."""

    card: Card
    tally: dict[Verdict, int]
    danger: str  # the risk label, if it is at risk


class ListedClaim(NamedTuple):
    """A row of the table of all claims. Templates read its fields, also by position."""

    id: str
    address: str
    text: str
    strength: str
    verdict: Verdict
    status: str
    danger: str  # the risk label, if it is at risk


def iter_index_pages(view: View, site_data: SiteData, format: str) -> Iterator[IndexPage]:
    """Yield the kind, tag, claims and health pages, and last the index. Lists are newest first."""
    entries = list(_iter_listed_entries(site_data))
    by_kind: dict[str, list[ListedEntry]] = defaultdict(list)
    by_tag: dict[str, list[ListedEntry]] = defaultdict(list)
    for entry in entries:
        by_kind[entry.card.kind].append(entry)
        for tag in sorted({tag.casefold() for tag in site_data.tags[entry.card.id]}):
            by_tag[tag].append(entry)
    for kind, members in by_kind.items():
        yield IndexPage(f"kind_{kind.lower()}", "list", {"heading": kind, "entries": members})
    for tag, members in by_tag.items():
        yield IndexPage(get_tag_stem(tag), "list", {"heading": f"Tagged {tag}", "entries": members})

    claims = [claim for entry in entries for claim in _iter_claims(site_data, entry.card, format)]
    tally = count_verdicts(claim.verdict for claim in claims)
    dates = {id: card.date for card, *_ in entries for id in site_data.claims.get(card.id, ())}
    yield IndexPage("claims", "all_claims", {"claims": claims, "tally": tally, "dates": dates})

    findings = list(health_context.iter_published_findings(view, site_data, check_record(view)))
    status = summarize_record(view, findings, site_data.unpublished_ids)
    overview = {
        "tally": tally,
        "status": status,
        "next_steps": [command.rpartition("  # ")[::2] for command in status.next],
    }
    health = _build_health_context(view, site_data, claims, findings, status)
    yield IndexPage("health", "health", overview | health)
    index = {
        "kinds": status.entries,
        "tags": {tag: len(by_tag[tag]) for tag in sorted(by_tag)},
        "entries": [entry for entry in entries if entry.tally],
        "recent": entries[:_RECENT_ENTRY_COUNT],
    }
    yield IndexPage("index", "index", overview | index)


def _iter_listed_entries(site_data: SiteData) -> Iterator[ListedEntry]:
    """Yield the entries by descending date and then descending id, with undated ones last."""
    cards = filter(None, map(site_data.get_card, reversed(site_data.signatures)))
    evidence_ids = set(map(ids.get_entry_id, site_data.marks))
    for card in sorted(cards, key=attrgetter("date"), reverse=True):
        tally = {}
        if card.id in evidence_ids:
            tally = count_verdicts(map(site_data.get_verdict, site_data.claims.get(card.id, ())))
        has_evidence = tally.keys() - {Verdict.NO_EVIDENCE}
        yield ListedEntry(card, tally if has_evidence else {}, _get_risk_label(site_data, card.id))


def _iter_claims(site_data: SiteData, card: Card, format: str) -> Iterator[ListedClaim]:
    for row in site_data.claims.get(card.id, {}).values():
        yield ListedClaim(
            row.id,
            f"{card.id}.{format}#{get_claim_anchor(row.id)}",
            row.text,
            row.strength,
            site_data.get_verdict(row.id),
            card.status,
            _get_risk_label(site_data, row.id),
        )


def _get_risk_label(site_data: SiteData, id: str) -> str:
    return risk.label if (risk := site_data.risks.get(id)) else ""


def _build_health_context(
    view: View,
    site_data: SiteData,
    claims: list[ListedClaim],
    findings: list[Finding],
    status: RecordStatus,
) -> dict[str, Any]:
    problems = file_queries.list_problems(view, roles=["entry", "binding", "receipt", "journal"])
    unreadable = {(problem.path, problem.message) for problem in problems}
    findings_by_path = {
        finding.path: finding
        for finding in reversed(findings)
        if (finding.path, finding.message) in unreadable
    }
    return {
        "troubled": [
            (claim, site_data.marks[claim.id].reason)
            for claim in claims
            if claim.verdict in _PROBLEM_VERDICTS
        ],
        "not_run": [claim for claim in claims if claim.verdict is Verdict.NOT_RUN],
        "at_risk": [(claim, site_data.risks[claim.id]) for claim in claims if claim.danger],
        "risk_groups": health_context.group_risks(site_data, status.at_risk),
        "finding_groups": health_context.group_findings(view, findings),
        "unreadable": [
            health_context.describe_finding(view, findings_by_path[path])
            for path in sorted(findings_by_path)
        ],
        "bare_notes": list(map(site_data.get_card, reversed(status.notes_without_claims))),
    }
