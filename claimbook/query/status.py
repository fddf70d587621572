"""Summary counts of a record, and the commands suggested by them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Set

from claimbook.query.risk import RiskAnalyzer
from claimbook.query.suggestions import list_suggestions
from claimbook.record.check import check_record
from claimbook.record.store import View, entry_queries, link_queries
from claimbook.schema import ids
from claimbook.schema.entry import Finding, Strength
from claimbook.schema.evidence.verdict import Verdict
from claimbook.schema.results import RecordStatus


def compute_status(view: View) -> RecordStatus:
    """Return the counts of entries, claims and findings, with suggested commands by priority."""
    status = summarize_record(view, check_record(view))
    if count := len({suggestion.path for suggestion in list_suggestions(view)}):
        command = f"claimbook bind --suggest  # cited scripts that are not bound: {count:,}"
        return status.model_copy(update={"next": [*status.next, command]})
    return status


def summarize_record(
    view: View, findings: Iterable[Finding], excluded_ids: Set[str] = frozenset()
) -> RecordStatus:
    """Return the status given `findings`. It neither counts nor names entries in `excluded_ids`."""

    def is_included(id: str) -> bool:
        return ids.get_entry_id(id) not in excluded_ids

    analyzer = view.compute_once(RiskAnalyzer)
    claim_strengths = {
        id: strength
        for id, strength in entry_queries.get_claim_strengths(view).items()
        if is_included(id)
    }
    strength_counts = Counter(claim_strengths.values())
    verdict_counts = Counter(mark.verdict for id, mark in analyzer.marks.items() if is_included(id))
    verdict_counts[Verdict.NO_EVIDENCE] += len(claim_strengths) - verdict_counts.total()
    risks = {id: risk for id, risk in analyzer.find_risks().items() if id in claim_strengths}
    severity_counts = Counter(finding.severity for finding in findings)
    status = RecordStatus(
        entries=entry_queries.count_entries(view, excluded_ids),
        retired=sum(map(is_included, entry_queries.get_retired_statuses(view))),
        strengths={key: strength_counts[key] for key in Strength if strength_counts[key]},
        verdicts={key: verdict_counts[key] for key in Verdict if verdict_counts[key]},
        notes_without_claims=list(
            filter(is_included, entry_queries.list_notes_without_claims(view))
        ),
        at_risk=sorted(risks, key=ids.get_sort_key),
        acknowledged=sorted((id for id in risks if risks[id].acknowledged), key=ids.get_sort_key),
        unreadable=sorted(
            filter(is_included, analyzer.graph.unreadable_paths), key=ids.get_sort_key
        ),
        errors=severity_counts["error"],
        warnings=severity_counts["warning"],
        next=[],
    )
    cause_ids = (risk.path[-1] for risk in risks.values() if not risk.acknowledged)
    commands = _iter_suggested_commands(
        status,
        Counter(filter(is_included, cause_ids)),
        _find_note_to_extend(view, status.notes_without_claims),
    )
    return status.model_copy(update={"next": list(commands)})


def _find_note_to_extend(view: View, note_ids: list[str]) -> str | None:
    """Return the last of `note_ids` whose paper is not the source of a THEORY, or None."""
    if not note_ids:
        return None
    links = link_queries.list_link_tuples(view, relations=["paper", "source"])
    papers = {link.source: link.target for link in links if link.relation == "paper"}
    papers_with_theory = {link.target for link in links if ids.get_kind(link.source) == "THEORY"}
    return next((id for id in reversed(note_ids) if papers.get(id) not in papers_with_theory), None)


def _iter_suggested_commands(
    status: RecordStatus, cause_counts: Counter[str], note_id: str | None
) -> Iterator[str]:
    """`cause_counts` maps an id to the number of claims that it puts at risk."""
    if not status.entries:
        yield "claimbook add note --title TITLE  # the record is empty"
    if status.errors:
        yield f"claimbook check  # errors: {status.errors:,}"
    for verdict in (Verdict.CONTRADICTED, Verdict.ERROR, Verdict.INCONCLUSIVE):
        if count := status.verdicts.get(verdict):
            yield f"claimbook claims --verdict {verdict}  # claims: {count:,}"
    if pending_count := sum(
        status.verdicts.get(key, 0) for key in (Verdict.STALE, Verdict.NOT_RUN)
    ):
        yield f"claimbook verify  # claims that are stale or were never run: {pending_count:,}"
    for id, count in cause_counts.most_common(2):
        yield f"claimbook impact {id}  # claims that are at risk through it: {count:,}"
    if status.warnings and not status.errors:
        yield f"claimbook check  # warnings: {status.warnings:,}"
    if note_id:
        yield f"claimbook add claim --to {note_id} --title TEXT  # the newest note with no claims"
