"""The JSON objects and CSV columns of every result type, shared by every front end.

The keys and columns are a public interface. Each `*_COLUMNS` constant lists, in order, the keys of
the corresponding object that CSV output includes.
"""

import math
from typing import Any

# The CLI imports this module at startup, and these modules import pydantic.
lazy from claimbook.schema.entry import EntrySummary, Finding
lazy from claimbook.schema.evidence.mark import Mark, MarkedClaim, MarkedEntry, VerifyResult
lazy from claimbook.schema.results import (
    BindingSuggestion,
    Change,
    ImportResult,
    LinkedItem,
    PastRun,
    RecordStatus,
    RunEnvironment,
    RunLog,
    SearchHit,
    SqlResult,
    TreeNode,
)

type JsonObject = dict[str, Any]

_CLAIM_FIELDS = ("id", "text", "strength", "strength_text", "support")
_PIECE_FIELDS = {"name", "verdict", "reason", "last", "notes"}

ENTRY_COLUMNS = ("id", "kind", "title", "status", "tags", "path")
CLAIM_COLUMNS = (*_CLAIM_FIELDS, "verdict", "reason", "notes", "drift")
AT_RISK_CLAIM_COLUMNS = (*CLAIM_COLUMNS, "label", "cause", "path", "acknowledged")
SEARCH_HIT_COLUMNS = ("id", "kind", "title", "status", "verdict", "snippet")
LINK_COLUMNS = ("direction", "relation", "source", "target", "id", "title", "status", "verdict")
CHANGE_COLUMNS = ("type", "id", "title", "before", "after", "detail")
FINDING_COLUMNS = ("rule", "severity", "path", "line", "message")
TREE_NODE_COLUMNS = (
    *("id", "title", "status", "verdict", "trouble"),
    *("depth", "parent", "relation", "via", "label", "repeat"),
)


def serialize_row(
    row: BindingSuggestion
    | EntrySummary
    | SearchHit
    | LinkedItem
    | TreeNode
    | Finding
    | ImportResult
    | Change,
) -> JsonObject:
    """Return all fields of one row of a listing, such as `list`, `search` or `check`."""
    # The fields are JSON values already, and `model_dump` is slow on long lists.
    return vars(row).copy()


def serialize_report(report: RecordStatus | PastRun | RunEnvironment | RunLog) -> JsonObject:
    """Return all fields of the result of `status` or `env`, or of one past run or log."""
    return report.model_dump(mode="json")


def serialize_claim_summary(claim: MarkedClaim) -> JsonObject:
    """Return a claim's fields, verdict and risk, without measurements: one result of `claims`."""
    mark = claim.mark
    return {
        **{name: getattr(claim, name) for name in _CLAIM_FIELDS},
        "page": claim.page,
        "quote": claim.quote,
        "remark": claim.remark,
        "verdict": mark.verdict,
        "reason": mark.reason,
        "last": mark.last,
        "notes": mark.notes,
        "drift": claim.drift,
        "pieces": [piece.model_dump(include=_PIECE_FIELDS) for piece in mark.pieces],
        **(vars(claim.risk) if claim.risk else {}),
    }


def serialize_claim(claim: MarkedClaim) -> JsonObject:
    """Return a claim's summary together with its criteria, measurements and run."""
    return serialize_claim_summary(claim) | _serialize_mark(claim.mark)


def serialize_entry(entry: MarkedEntry) -> JsonObject:
    """Return an entry with its claims. One that is a claim also has those keys at the top level."""
    claims = [serialize_claim(claim) for claim in entry.claims]
    claim_fields = next((claim for claim in claims if claim["id"] == entry.id), {})
    return claim_fields | entry.model_dump(mode="json", exclude={"claims"}) | {"claims": claims}


def serialize_entry_or_claim(subject: MarkedEntry | MarkedClaim) -> JsonObject:
    """Return the object for either type of result of `show`."""
    if isinstance(subject, MarkedEntry):
        return serialize_entry(subject)
    return serialize_claim(subject) | subject.model_dump(include={"backlinks"})


def serialize_verify_result(result: VerifyResult) -> JsonObject:
    """Return a claim with the action of `verify`, and under `result` the mark of this run alone."""
    action_fields = result.model_dump(include={"action", "detail", "failed", "log", "log_tail"})
    run_mark = result.result and _serialize_mark(result.result)
    return serialize_claim(result) | action_fields | {"result": run_mark}


def serialize_sql_result(result: SqlResult) -> tuple[list[str], list[JsonObject]]:
    """Return unique column names, and one object for each row.

    A duplicate column name gets the suffix `:N`, where N is its 1-based position. Blobs become
    hexadecimal strings, and non-finite floats become strings.
    """
    columns = [
        f"{name}:{index + 1}" if name in result.columns[:index] else name
        for index, name in enumerate(result.columns)
    ]
    rows = [dict(zip(columns, map(_serialize_sql_value, row), strict=True)) for row in result.rows]
    return columns, rows


def _serialize_sql_value(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.hex()
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _serialize_mark(mark: Mark) -> JsonObject:
    verdict_fields = {
        *("verdict", "reason", "covers", "preconditions", "conditions", "comparisons"),
        *("controls", "runs", "spread"),
    }
    large_fields = {"fingerprint", "figures"}
    return mark.model_dump(mode="json", include=verdict_fields) | {
        "measured": mark.measured,
        "pieces": [
            piece.model_dump(include=_PIECE_FIELDS) | _serialize_mark(piece)
            for piece in mark.pieces
        ],
        "run": mark.receipt and mark.receipt.model_dump(mode="json", exclude=large_fields),
    }
