"""The nine verdicts, and the judgement of one run."""

from enum import StrEnum
from typing import Literal

from pydantic import Field

from claimbook.schema.base import Model
from claimbook.schema.evidence.binding import Params, Reported, format_params
from claimbook.schema.evidence.measurement import Measurement, format_number


class Verdict(StrEnum):
    REPRODUCED = "reproduced"
    HOLDS = "holds"
    CONTRADICTED = "contradicted"
    STAND_IN = "stand-in"
    INCONCLUSIVE = "inconclusive"
    ERROR = "error"
    STALE = "stale"
    NOT_RUN = "not-run"
    NO_EVIDENCE = "no-evidence"

    @property
    def stands(self) -> bool:
        return self in (Verdict.REPRODUCED, Verdict.HOLDS)

    @property
    def passes(self) -> bool:
        """Whether `verify --check` accepts it."""
        return self.stands or self == Verdict.STAND_IN

    @property
    def label(self) -> str:
        """The symbol and the name. A mark always shows both."""
        return f"{_LEGEND[self][0]} {self}"

    @property
    def meaning(self) -> str:
        return _LEGEND[self][1]


_LEGEND = {
    Verdict.REPRODUCED: (
        "●",
        "In the source's setting, every condition holds and every reported number agrees.",
    ),
    Verdict.HOLDS: (
        "◐",
        "In the source's setting, every condition holds, "
        "but a reported number differs or is undecided, or none was given.",
    ),
    Verdict.CONTRADICTED: (
        "✗",
        "In the source's setting, a condition fails outright; "
        "or there is none, and a reported number differs.",
    ),
    Verdict.STAND_IN: (
        "◇",
        "Every condition holds, but in another setting than the source's. Numbers are not judged.",
    ),
    Verdict.INCONCLUSIVE: (
        "?",
        "The evidence decides nothing: the intervals are too wide, runs disagree, a precondition "
        "is unmet or a control passes; or, in another setting, a condition fails or there is none.",
    ),
    Verdict.ERROR: ("!", "The script gave no usable result."),
    Verdict.STALE: ("↻", "The code, data, parameters or wording changed after the last run."),
    Verdict.NOT_RUN: ("○", "Evidence is bound, and has never run."),
    Verdict.NO_EVIDENCE: ("–", "No script is bound to the claim."),
}

Outcome = Literal["holds", "fails", "flips"]
Agreement = Literal["agrees", "differs", "undecided"]
_SYMBOLS = {
    **{"holds": "✓", "fails": "✗", "flips": "?"},
    **{"agrees": "✓", "differs": "≠", "undecided": "?"},
    **{"failed": "✓", "passed": "✗", "not run": "○"},
}


class JudgedCondition(Model):
    """A condition or precondition with its outcome.

    For pooled runs, each value is their mean, with an interval that spans all of theirs.
    """

    text: str
    outcome: Outcome  # `flips` also if it differs between pooled runs
    values: dict[str, Measurement]
    texts: dict[str, str] = Field(default_factory=dict)  # the values that are not numbers, printed
    digits: int = 4  # significant digits at which the printed values give `outcome`
    detail: str = ""  # of the assertions, which have no values
    run_outcomes: list[Outcome] = Field(default_factory=list)  # empty for a single run

    @property
    def outcome_label(self) -> str:
        label, outcomes = f"{_SYMBOLS[self.outcome]} {self.outcome}", self.run_outcomes
        if self.outcome == "flips" and outcomes:
            return f"{label}: holds in {outcomes.count('holds')} of {len(outcomes)} runs"
        return f"{label} in {len(outcomes)} runs" if outcomes else label

    @property
    def formatted_values(self) -> dict[str, str]:
        numbers = {name: value.format_value(self.digits) for name, value in self.values.items()}
        return numbers | self.texts

    @property
    def values_text(self) -> str:
        values = (f"{name} = {text}" for name, text in self.formatted_values.items())
        return ", ".join(values) or self.detail


class Comparison(Model):
    """A reported number compared with the measured one, or with the mean of pooled runs."""

    name: str
    reported: Reported
    measured: Measurement | None
    outcome: Agreement | None = None  # None in another setting, or if a precondition is unmet
    agrees: bool | None = None  # None if `outcome` is None or `undecided`
    tolerance: float | None = None
    digits: int = 4  # significant digits at which the printed measurement gives `outcome`

    @property
    def outcome_label(self) -> str:
        return f"{_SYMBOLS[self.outcome]} {self.outcome}" if self.outcome else "not judged"

    @property
    def reported_text(self) -> str:
        """The reported number, with the tolerance if that is derived from `sd`."""
        if self.reported.sd and not self.reported.within and self.tolerance:
            return f"{self.reported.text}, tolerance {format_number(self.tolerance, self.digits)}"
        return self.reported.text

    @property
    def measured_text(self) -> str:
        return self.measured.format_value(self.digits) if self.measured else "nothing"


class JudgedControl(Model):
    """A control, in which a condition or a precondition must fail outright."""

    name: str
    overrides: Params
    outcome: Literal["failed", "passed", "not run"]
    reason: str

    @property
    def outcome_label(self) -> str:
        return f"{_SYMBOLS[self.outcome]} {self.outcome}"

    @property
    def overrides_text(self) -> str:
        return format_params(self.overrides)


class PooledRun(Model):
    """One of the runs behind a verdict."""

    seed: int
    seconds: float
    verdict: Verdict
    reason: str


class Spread(Model):
    """The distribution of one measured value over pooled runs."""

    mean: float
    sd: float
    min: float
    max: float
    count: int

    @property
    def text(self) -> str:
        mean, sd, low, high = map(format_number, (self.mean, self.sd, self.min, self.max))
        return f"mean {mean}, sd {sd}, from {low} to {high} in {self.count} runs"


class Judgement(Model):
    """A verdict with the outcome of each criterion."""

    verdict: Verdict
    reason: str
    preconditions: list[JudgedCondition] = Field(default_factory=list)
    conditions: list[JudgedCondition] = Field(default_factory=list)
    comparisons: list[Comparison] = Field(default_factory=list)
    controls: list[JudgedControl] = Field(default_factory=list)
    runs: list[PooledRun] = Field(default_factory=list)
    spread: dict[str, Spread] = Field(default_factory=dict)  # empty unless runs differ
