"""A mark: a claim's verdict with the evidence and notes behind it."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

from pydantic import Field

from claimbook.schema.base import Model
from claimbook.schema.entry import Claim, Entry, Link, Problem
from claimbook.schema.evidence.binding import Binding
from claimbook.schema.evidence.measurement import Measurement
from claimbook.schema.evidence.receipt import Acceptance, Receipt
from claimbook.schema.evidence.values import StructuredResult
from claimbook.schema.evidence.verdict import Judgement, Verdict


class Evidence(Model):
    """The bindings and receipts of a claim or of one of its pieces, with their parse errors."""

    bindings: list[Binding] = Field(default_factory=list)
    binding_problem: Problem | None = None
    receipts: list[Receipt] = Field(default_factory=list)
    control_receipts: list[Receipt] = Field(default_factory=list)
    unreadable_receipts: list[Problem] = Field(default_factory=list)
    acceptances: list[Acceptance] = Field(default_factory=list)
    renamed_ids: dict[str, str] = Field(default_factory=dict)  # those that stored wordings cite

    @property
    def binding(self) -> Binding | None:
        """The binding of one piece, such as a value of `split_pieces`."""
        assert len(self.bindings) <= 1
        return self.bindings[0] if self.bindings else None

    @property
    def next_sequence(self) -> int:
        """The sequence number of the claim's next runs."""
        return 1 + max((run.sequence for run in self.receipts + self.control_receipts), default=0)

    def add_receipts(self, receipts: Iterable[Receipt]) -> Evidence:
        """Return a copy that also has `receipts`, with those of controls kept apart."""
        fields = {"receipts": [*self.receipts], "control_receipts": [*self.control_receipts]}
        for receipt in receipts:
            fields["control_receipts" if receipt.control else "receipts"].append(receipt)
        return self.model_copy(update=fields)

    def split_pieces(self) -> dict[str, Evidence]:
        """Return each piece by name: the bound ones, then those of which only receipts remain."""
        pieces = {binding.name: [binding] for binding in self.bindings}
        receipts = defaultdict(list)
        for run in self.receipts + self.control_receipts:
            receipts[self._get_piece_name(run)].append(run)
        empty: dict[str, object] = {"receipts": [], "control_receipts": []}
        return {
            name: self.model_copy(update=empty | {"bindings": pieces.get(name, [])}).add_receipts(
                receipts.get(name, ())
            )
            for name in [*pieces, *sorted(receipts.keys() - pieces.keys())] or [""]
        }

    def select_piece(self, binding: Binding) -> Evidence:
        """Return the piece that `binding` has, or would have if it were the current one."""
        others = [other for other in self.bindings if other.name != binding.name]
        evidence = self.model_copy(update={"bindings": [*others, binding]})
        return evidence.split_pieces()[binding.name]

    def _get_piece_name(self, run: Receipt) -> str:
        """Return the name in `run` or, if no piece has it now, that of the only piece like it."""
        if any(binding.name == run.evidence_name for binding in self.bindings):
            return run.evidence_name
        matches = [b for b in self.bindings if (b.runner, b.target) == (run.runner, run.script)]
        if len(matches) > 1:
            matches = [b for b in matches if b.rank_params(run.params) is not None]
        if len(matches) > 1:
            matches = [b for b in matches if b.criteria == run.criteria]
        return matches[0].name if len(matches) == 1 else run.evidence_name


class Mark(Judgement):
    name: str = ""  # of a piece of evidence
    # Empty unless there are several. Each then has the criteria and the receipt, and this has none.
    pieces: list[Mark] = Field(default_factory=list)
    covers: str = ""
    receipt: Receipt | None = None  # the newest of the pooled runs
    last: Verdict | None = None  # of a stale claim's newest run, by that run's criteria
    notes: list[str] = Field(default_factory=list)  # other runs and earlier criteria
    # Set by a contradicting run. Only a later run with a standing verdict clears it.
    is_challenged: bool = False

    @property
    def piece_marks(self) -> list[Mark]:
        """The mark of each piece of evidence, which for a single binding is this one."""
        return self.pieces or [self]

    @property
    def passes(self) -> bool:
        """Whether `verify --check` accepts it."""
        return all(mark.verdict.passes for mark in self.piece_marks)

    @property
    def risk_cause(self) -> str:
        """Why this claim puts its dependents at risk, or an empty string."""
        if self.pieces and self.verdict != Verdict.CONTRADICTED:
            piece = max(self.pieces, key=lambda mark: (mark.is_challenged, bool(mark.risk_cause)))
            if piece.risk_cause and (piece.is_challenged or piece.verdict != self.verdict):
                return f"{self.verdict} ({piece.name}: {piece.risk_cause})"
        if self.is_challenged and self.verdict != Verdict.CONTRADICTED:
            if count := sum(run.verdict == Verdict.CONTRADICTED for run in self.runs):
                return f"{self.verdict}, contradicted in {count} of {len(self.runs)} runs"
            return f"{self.verdict}, last {Verdict.CONTRADICTED}"
        return self.verdict if self.verdict in (Verdict.CONTRADICTED, Verdict.STALE) else ""

    @property
    def unjudged(self) -> dict[str, Measurement | StructuredResult]:
        """The measurements that no condition or reported number shows."""
        shown = {comparison.name for comparison in self.comparisons}
        conditions = self.preconditions + self.conditions
        shown.update(name for condition in conditions for name in condition.formatted_values)
        if not (run := self.receipt):
            return {}
        others = {name: StructuredResult(run.get_value(name)) for name in run.structured}
        return {name: value for name, value in (run.measured | others).items() if name not in shown}

    @property
    def measured(self) -> dict[str, float]:
        measured = self.receipt.measured if self.receipt else {}
        return {name: measurement.value for name, measurement in measured.items()}


# Not validated, because building the validator would slow the start of every command.
UNBOUND = Mark.model_construct(verdict=Verdict.NO_EVIDENCE, reason=Verdict.NO_EVIDENCE.meaning)


class Risk(Model):
    """Why a claim is at risk."""

    path: list[str]  # from the claim to the cause
    cause: str
    label: Literal["at risk", "at risk, acknowledged", "source challenged"]
    acknowledged: bool = False  # every path ends at a retired entry that a directive accepts


class MarkedClaim(Claim):
    mark: Mark
    risk: Risk | None = None  # set only by queries for claims at risk
    drift: list[str] = Field(default_factory=list)  # machine-specific, so not in the mark
    backlinks: list[Link] = Field(default_factory=list)  # set only by `show` of a claim row

    @property
    def verdict(self) -> Verdict:
        return self.mark.verdict

    @property
    def measured(self) -> dict[str, float]:
        return self.mark.measured


class MarkedEntry(Entry):
    claims: list[MarkedClaim]
    links: list[Link]
    backlinks: list[Link]
    problems: list[Problem]


class VerifyResult(MarkedClaim):
    """A claim after `verify`, and the action that `verify` took."""

    action: Literal["ran", "skipped", "trial", "could-not-start", "would-run", "checked"]
    detail: str = ""
    result: Mark | None = None  # of this command's runs alone, which may not be those that count
    failed: bool = False  # a run is unusable or stale, a control passed, or a check failed
    log: str | None = None  # the path of the script's output
    log_tail: list[str] = Field(default_factory=list)  # its last lines, after a failure
