"""The result types of record queries."""

from datetime import datetime
from typing import Any, Literal, NamedTuple

from claimbook.schema.base import Model
from claimbook.schema.evidence.verdict import Verdict


class SearchHit(Model):
    """An entry or a claim row that matches a search."""

    id: str
    kind: str
    title: str  # for a claim row, its text
    status: str
    snippet: str  # matches are enclosed in « and »
    verdict: Verdict | None = None


class LinkedItem(Model):
    """A link, with the entry or claim row at its other end."""

    direction: Literal["out", "in"]
    relation: str
    source: str
    target: str
    id: str  # `target` for an outgoing link, and `source` for an incoming one
    title: str
    status: str  # also "missing" or "remote"
    verdict: Verdict | None


class NearDuplicate(Model):
    """An entry or a claim row whose title says nearly the same as another's."""

    id: str
    resembles: str
    title: str  # of `resembles`


class SqlResult(NamedTuple):
    """The column names and rows of an SQL query."""

    columns: list[str]
    rows: list[tuple[Any, ...]]


class TreeNode(Model):
    """An entry or a claim in the tree of `why` or `impact`."""

    id: str
    title: str
    status: str
    verdict: Verdict | None = None
    trouble: str = ""  # the cause of risk for its dependents
    depth: int = 0
    parent: str | None = None
    relation: str = ""
    via: list[str] = []  # intermediate ids between it and its parent, on a path through a paper
    label: Literal["", "source challenged"] = ""
    repeat: Literal["", "shown above", "cycle"] = ""  # why its subtree is omitted


class DependencyTree(NamedTuple):
    root: TreeNode
    nodes: list[TreeNode]  # in depth-first preorder


class ImportResult(Model):
    """The outcome for one item of an imported file."""

    path: str
    line: int | None
    action: Literal["added", "known", "differs", "failed"]
    id: str | None = None
    message: str


class BindingSuggestion(Model):
    """A script that an entry cites and that no binding runs."""

    id: str
    path: str  # relative to the record
    command: str  # the shell command that binds it


class PastRun(Model):
    """One receipt or trial in a claim's history."""

    evidence_name: str = ""  # empty for a binding without a name
    started: datetime
    seconds: float
    profile: str
    seed: int
    verdict: Verdict  # under the criteria at the time of the run
    reason: str
    verdict_now: Verdict | None  # under the current criteria, if the run is fresh
    state: Literal["counts", "fresh", "stale", "trial"]  # every pooled run counts
    stale_because: list[str]
    differences: list[str]  # relative to the previous run
    error: str | None
    measured: dict[str, float]
    overrides: dict[str, Any] = {}  # of a trial: its parameters that differ from the binding's
    moved: dict[str, float]  # the change in each value since its previous measurement


class RunLog(Model):
    """The output of the latest run with one seed, control and piece of evidence."""

    path: str  # relative to the record
    text: str
    is_running: bool


class RunEnvironment(Model):
    """The software versions and the command needed to repeat a run."""

    id: str
    run: str
    is_stale: bool
    python: str
    packages: dict[str, str]
    models: dict[str, str | None]  # with their revisions
    device: str | None
    command: str
    evidence_name: str = ""
    pieces: list[RunEnvironment] = []  # of each piece that ran, if several did; this is the first


class RecordStatus(Model):
    """Summary counts for a record."""

    entries: dict[str, int]  # by kind
    retired: int
    strengths: dict[str, int]
    verdicts: dict[Verdict, int]
    notes_without_claims: list[str]
    at_risk: list[str]
    acknowledged: list[str]  # the claims in `at_risk` whose risk is acknowledged
    unreadable: list[str]  # the entries that could not be parsed, and are not in any count
    errors: int
    warnings: int
    next: list[str]  # suggested actions, by descending priority


# In the order of a diff: what weakens the record is first.
ChangeType = Literal[
    "contradicted",
    "criteria-loosened",
    "receipts-removed",
    "stale",
    "at-risk",
    "claim-reworded",
    "mark-changed",
    "risk-cleared",
    "criteria-tightened",
    "binding-modified",
    "claim-regraded",
    "claim-removed",
    "entry-unreadable",
    "entry-removed",
    "entry-renumbered",
    "claim-added",
    "entry-added",
    "entry-modified",
]


class Change(Model):
    """One difference between two revisions of a record."""

    type: ChangeType
    id: str
    title: str  # for a claim, its text
    before: str = ""
    after: str = ""
    detail: str = ""  # the reason for a verdict, or the names of what changed
