"""Lookup and SQL queries whose results include marks."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import NamedTuple

from claimbook.evidence.marks.loader import (
    load_claims_with_evidence,
    load_marked_claims,
    load_marked_entry,
    load_marks,
)
from claimbook.query.listing import Page, load_page
from claimbook.query.risk import RiskAnalyzer
from claimbook.record.store import View, entry_queries, id_queries, link_queries, readonly_sql
from claimbook.schema import ids
from claimbook.schema.entry import Strength
from claimbook.schema.errors import parse_choice
from claimbook.schema.evidence.mark import MarkedClaim, MarkedEntry
from claimbook.schema.evidence.verdict import Verdict
from claimbook.schema.results import SqlResult


class ClaimFilters(NamedTuple):
    """The unvalidated arguments of `Record.claims`."""

    id: str | None
    strength: str | None
    verdict: str | None
    status: str | None
    tag: str | None
    where: Mapping[str, str] | None
    at_risk: bool


def get_entry_or_claim(view: View, raw_id: str) -> MarkedEntry | MarkedClaim:
    """Return the claim if `raw_id` identifies a claim row, and otherwise the entry.

    Raises:
        InputError: If `raw_id` is malformed or unknown.
    """
    id = id_queries.resolve_id(view, raw_id)
    entry = load_marked_entry(view, ids.get_entry_id(id))
    backlinks = [*entry.backlinks, *link_queries.list_journal_links(view, entry.id)]
    entry = entry.model_copy(update={"backlinks": backlinks})
    if ids.get_row_label(id):
        claim = next(claim for claim in entry.claims if claim.id == id)
        backlinks = [link for link in entry.backlinks if link.target == id]
        return claim.model_copy(update={"backlinks": backlinks})
    return entry


def list_marked_claims(
    view: View, filters: ClaimFilters, *, offset: int, limit: int | None
) -> Page[MarkedClaim]:
    """Return a page of the claims that match all of `filters`. With `at_risk`, `risk` is set.

    Raises:
        InputError: If a filter's value is malformed or unknown, or `offset` or `limit` is out of
            range.
    """
    strength = parse_choice("strength", filters.strength, Strength) if filters.strength else None
    verdict = parse_choice("verdict", filters.verdict, Verdict) if filters.verdict else None
    id = id_queries.resolve_id(view, filters.id) if filters.id else None
    risks = RiskAnalyzer(view).find_risks() if filters.at_risk else None
    entry_ids = _select_entry_ids(view, filters, id, risks)
    if limit is not None and not (id or verdict or filters.at_risk):
        claim_ids = _list_claim_ids(view, entry_ids, strength)
        return load_page(claim_ids, offset, limit, partial(_load_claims_by_id, view))
    has_evidence = verdict not in (None, Verdict.NO_EVIDENCE)
    load_claims = load_claims_with_evidence if has_evidence else load_marked_claims
    claims = [
        claim if risks is None else claim.model_copy(update={"risk": risks[claim.id]})
        for claim in load_claims(view, entry_ids)
        if (id is None or id in (claim.id, ids.get_entry_id(claim.id)))
        and strength in (None, claim.strength)
        and verdict in (None, claim.verdict)
        and (risks is None or claim.id in risks)
    ]
    return load_page(claims, offset, limit, list)


def _select_entry_ids(
    view: View, filters: ClaimFilters, id: str | None, risk_ids: Collection[str] | None
) -> set[str] | None:
    """Return the entries whose claims can match, or None if that is every entry."""
    id_sets = [{ids.get_entry_id(id)}] if id else []
    if filters.status or filters.tag or filters.where:
        arguments = filters.status, filters.tag, filters.where
        id_sets.append(set(entry_queries.filter_entry_ids(view, None, *arguments)))
    if risk_ids is not None:
        id_sets.append(set(risk_ids))
    return set.intersection(*id_sets) if id_sets else None


def _list_claim_ids(view: View, entry_ids: set[str] | None, strength: str | None) -> list[str]:
    claim_ids = (
        id
        for id, claim_strength in entry_queries.get_claim_strengths(view).items()
        if strength in (None, claim_strength)
        and (entry_ids is None or ids.get_entry_id(id) in entry_ids)
    )
    return sorted(claim_ids, key=ids.get_sort_key)


def _load_claims_by_id(view: View, claim_ids: list[str]) -> list[MarkedClaim]:
    claims = load_marked_claims(view, set(map(ids.get_entry_id, claim_ids)))
    claims_by_id = {claim.id: claim for claim in claims}
    return [claims_by_id[id] for id in claim_ids]


def execute_sql(view: View, query: str) -> SqlResult:
    """Execute a user's SELECT statement, with the current verdicts available to it.

    Raises:
        InputError: If `query` is not a single valid read-only statement.
    """
    # Computing marks checks every script and data file, so skip it unless `query` can use them.
    entry_ids = None if "mark" in query.lower() else ()
    return readonly_sql.execute_readonly(view, query, load_marks(view, entry_ids))
