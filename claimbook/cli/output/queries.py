"""Text formatting of search hits, SQL rows, dependency trees, findings and status."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from textwrap import shorten
from typing import Any

from claimbook.cli.output.terminal import collapse_whitespace, format_columns
from claimbook.schema.formatting import format_count, format_truncated_list
lazy from claimbook.schema import ids
lazy from claimbook.schema.entry import Finding
lazy from claimbook.schema.results import (
    DependencyTree,
    LinkedItem,
    RecordStatus,
    SearchHit,
    TreeNode,
)

_MAX_TITLE_LENGTH = 100
_MAX_INDENT_DEPTH = 24  # deeper nodes show their depth as a number


def format_hits(hits: Sequence[SearchHit]) -> Iterator[str]:
    """Yield a heading line and a snippet line for each hit."""
    for hit in hits:
        state = ", ".join(filter(None, [hit.status, hit.verdict and hit.verdict.label]))
        yield f"{hit.id}  [{state}]  {_truncate_title(hit.title)}"
        yield f"  {hit.snippet}"


def format_links(items: Sequence[LinkedItem]) -> list[str]:
    """Return one aligned line for each link. An incoming link to a row names that row."""
    rows = []
    for item in items:
        row_label = ids.get_row_label(item.target) if item.direction == "in" else ""
        relation = f"{'→' if item.direction == 'out' else '←'} {item.relation} {row_label}"
        verdict = item.verdict.label if item.verdict and item.verdict != "no-evidence" else ""
        state = ", ".join(filter(None, [item.status, verdict]))
        rows.append((relation.rstrip(), item.id, state, _truncate_title(item.title)))
    return format_columns(rows)


def format_table(columns: Sequence[str], rows: Sequence[Mapping[str, Any]]) -> list[str]:
    """Return a header line and one aligned line for each row. None is an empty cell."""
    text_rows = (
        ["" if value is None else collapse_whitespace(str(value)) for value in row.values()]
        for row in rows
    )
    return format_columns([columns, *text_rows])


def format_tree(tree: DependencyTree, empty_message: str) -> Iterator[str]:
    """Yield one line for each node, with `empty_message` after a root that has no children."""
    # Not `rich.tree`: it is much slower, and omits nodes that are indented past the console width.
    yield _format_node(tree.root)
    if not tree.nodes:
        yield empty_message
    last_child_indices = {node.parent: index for index, node in enumerate(tree.nodes)}
    ancestor_guides: list[str] = []
    for index, node in enumerate(tree.nodes):
        is_last_child = last_child_indices[node.parent] == index
        del ancestor_guides[node.depth - 1 :]
        indent = "".join(ancestor_guides[: _MAX_INDENT_DEPTH - 1])
        depth_label = f"(level {node.depth}) " if node.depth > _MAX_INDENT_DEPTH else ""
        yield f"{indent}{'└─' if is_last_child else '├─'} {depth_label}{_format_node(node)}"
        ancestor_guides.append("   " if is_last_child else "│  ")


def format_findings(findings: Sequence[Finding], max_per_rule: int | None) -> Iterator[str]:
    """Yield `findings`, which must be grouped by severity and rule, and then their totals."""
    groups = groupby(findings, lambda finding: (finding.severity, finding.rule))
    for (severity, rule), group in groups:
        rule_findings = list(group)
        yield f"{rule}: {format_count(len(rule_findings), severity)}"
        yield from (f"  {finding}" for finding in rule_findings[:max_per_rule])
        if max_per_rule and (omitted_count := len(rule_findings) - max_per_rule) > 0:
            yield f"  … and {omitted_count:,} more: claimbook check --rule {rule}"
        yield ""
    severity_counts = Counter(finding.severity for finding in findings)
    yield _format_finding_counts(severity_counts["error"], severity_counts["warning"])


def format_status(status: RecordStatus) -> Iterator[str]:
    """Yield the non-empty counts of `status`, and then its suggested commands."""
    entry_count, claim_count = sum(status.entries.values()), sum(status.verdicts.values())
    notes_text = f"{len(status.notes_without_claims):,} with no claims"
    risk_text = f"{len(status.at_risk):,} at risk"
    if status.acknowledged:
        risk_text += f" ({len(status.acknowledged):,} acknowledged)"
    verdict_counts = {verdict.label: count for verdict, count in status.verdicts.items()}
    rows = [
        ("entries", f"{entry_count:,}, of which {status.retired:,} retired"),
        ("kinds", _format_counts(status.entries)),
        ("notes", notes_text if "NOTE" in status.entries else ""),
        ("unreadable", format_truncated_list(status.unreadable)),
        ("claims", f"{claim_count:,}, of which {risk_text}"),
        ("strengths", _format_counts(status.strengths)),
        ("verdicts", _format_counts(verdict_counts)),
        ("check", _format_finding_counts(status.errors, status.warnings)),
    ]
    yield from format_columns([(name, text) for name, text in rows if text])
    if status.next:
        yield "\nNext:"
        # Two spaces separate each command from its comment.
        yield from format_columns([line.partition("  ")[::2] for line in status.next], "  ")


def _format_node(node: TreeNode) -> str:
    relation = node.relation + (f" via {', '.join(node.via)}" if node.via else "")
    annotations = "; ".join(filter(None, [relation, node.label, node.repeat]))
    states = [node.status]
    if node.verdict and node.verdict != "no-evidence":
        states.append(node.verdict.label)
    if node.trouble.endswith("last contradicted"):
        states.append("last contradicted")
    parts = [
        node.id,
        f"[{', '.join(filter(None, states))}]",
        annotations and f"({annotations})",
        "" if node.repeat else _truncate_title(node.title),
    ]
    return "  ".join(filter(None, parts))


def _truncate_title(title: str) -> str:
    if len(title) <= _MAX_TITLE_LENGTH:
        return title
    return shorten(title, _MAX_TITLE_LENGTH, placeholder="…")


def _format_counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


def _format_finding_counts(error_count: int, warning_count: int) -> str:
    return f"{format_count(error_count, 'error')}, {format_count(warning_count, 'warning')}"
