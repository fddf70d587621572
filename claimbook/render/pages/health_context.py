"""What the health page reports: the findings and risks of the published entries."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from claimbook.record.check import RULES
from claimbook.record.filesystem import layout
from claimbook.record.formats.markdown import COMMENT
from claimbook.record.store import View
from claimbook.render.site_data import RiskSummary, SiteData
from claimbook.schema import ids
from claimbook.schema.entry import Finding


class ListedFinding(NamedTuple):
    """A finding of `check`. Templates read its fields."""

    id: str  # the entry or claim that the file belongs to, or ""
    location: str  # the path and the line
    message: str


class FindingGroup(NamedTuple):
    """The findings of one rule and severity. Templates read its fields."""

    rule: str
    severity: str
    meaning: str
    findings: list[ListedFinding]


class RiskGroup(NamedTuple):
    """The entries at risk through one cause. Templates read its fields."""

    cause_id: str  # "" for all unpublished causes together
    cause: str
    claim_count: int
    risks: list[tuple[str, RiskSummary]]  # by entry id, including entries that are not claims


def iter_published_findings(
    view: View, site_data: SiteData, findings: Iterable[Finding]
) -> Iterator[Finding]:
    """Yield the `findings` that neither lie in an unpublished entry's files nor name one."""
    for finding in findings:
        subject = layout.classify_path(finding.path, view.vocabulary).subject
        matches = ids.ANY_CASE_ENTRY_PATTERN.finditer(f"{subject} {finding.message}")
        named_ids = (ids.parse_id(match["id"]) for match in matches if match["id"])
        is_private_file = finding.path in site_data.unpublished_paths
        if not is_private_file and not any(map(site_data.is_unpublished, named_ids)):
            yield finding


def describe_finding(view: View, finding: Finding) -> ListedFinding:
    """Return `finding` as a page shows it, without HTML comments."""
    return ListedFinding(
        layout.classify_path(finding.path, view.vocabulary).subject,
        f"{finding.path}:{finding.line}" if finding.line else finding.path,
        COMMENT.sub("", finding.message),
    )


def group_findings(view: View, findings: Iterable[Finding]) -> list[FindingGroup]:
    """Group `findings` by severity and rule, in their order."""
    groups = defaultdict(list)
    for finding in findings:
        groups[finding.rule, finding.severity].append(describe_finding(view, finding))
    return [
        FindingGroup(rule, severity, RULES[rule], members)
        for (rule, severity), members in groups.items()
    ]


def group_risks(site_data: SiteData, claim_ids: Iterable[str]) -> list[RiskGroup]:
    """Group the risks by cause, those with the most of `claim_ids` first."""
    members_by_cause = defaultdict(list)
    for id in sorted(site_data.risks, key=ids.get_sort_key):
        risk = site_data.risks[id]
        members_by_cause[risk.path[-1], risk.cause].append((id, risk))
    counted_ids = set(claim_ids)
    groups = [
        RiskGroup(*cause, sum(id in counted_ids for id, _ in members), members)
        for cause, members in members_by_cause.items()
    ]
    return sorted(groups, key=lambda group: (-group.claim_count, -len(group.risks)))
