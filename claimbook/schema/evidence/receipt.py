"""The stored result of one run. Stored receipts must open in every later release."""

import shlex
from datetime import UTC
from functools import reduce
from typing import Literal

from pydantic import AwareDatetime, Base64Bytes, Field, JsonValue

from claimbook.schema.base import Model
from claimbook.schema.evidence.binding import MODEL_KEYS, Criteria, Params, format_params
from claimbook.schema.evidence.condition import parse_path
from claimbook.schema.evidence.measurement import Measurement
from claimbook.schema.evidence.provenance import Provenance
from claimbook.schema.evidence.runner import RunnerName
from claimbook.schema.evidence.values import (
    EvaluationError,
    Value,
    decode_value,
    get_item,
    iter_numbers,
)

FORMAT = 2
FORMAT_2_KEYS = {
    *("sequence", "evidence_name", "control", "claim_text", "read_params"),
    *("runner", "stdout_patterns", "results_file", "assertions"),
    *("structured", "omitted", "dropped_attachments"),
}


class Acceptance(Model):
    """A statement that rewording a claim to `text` left its meaning unchanged."""

    previous_digest: str  # the `fingerprint.claim` of the receipts that it applies to
    previous_text: str | None = None  # None if those receipts have format 1
    text: str


class Assertions(Model):
    """The `assert` statements in the project's own files that a run executed."""

    count: int  # of distinct statements
    outcome: Literal["holds", "fails", "caught"] = "holds"  # caught: a failure was handled
    location: str = ""  # of the one that failed
    statement: str = ""
    message: str = ""

    @property
    def text(self) -> str:
        """The failed statement with its location and message, or else the count."""
        if self.outcome == "holds":
            return f"{self.count} executed"
        return ": ".join(filter(None, [self.location, self.statement, self.message]))


class Table(Model):
    title: str
    columns: list[str]
    rows: list[list[str | int | float | Measurement | None]]


class Figure(Model):
    title: str
    png: Base64Bytes


class Receipt(Provenance):
    """One run. The file also has a checksum, which is verified when it is parsed."""

    format: Literal[1, 2]
    sequence: int = 0  # one more than the claim's highest when the run was planned
    evidence_name: str = ""  # the binding's `name`
    control: str = ""
    claim_text: str | None = None  # as rendered
    read_params: list[str] | None = None  # the keys that the script read; None if unknown
    started: AwareDatetime
    seconds: float
    runner: RunnerName = "script"
    script: str  # the binding's value for `runner`: a path, a command or a node id
    stdout_patterns: dict[str, str] = Field(default_factory=dict)
    results_file: str | None = None
    profile: str
    params: Params
    seed: int
    criteria: Criteria
    measured: dict[str, Measurement] = Field(default_factory=dict)
    not_finite: list[str] = Field(default_factory=list)
    structured: dict[str, JsonValue] = Field(default_factory=dict)  # for `decode_value`
    omitted: dict[str, str] = Field(default_factory=dict)  # the limit that each result exceeded
    error: str | None = None
    assertions: Assertions | None = None  # None for a script
    steps: dict[str, bool] = Field(default_factory=dict)  # whether each shared step was reused
    tables: list[Table] = Field(default_factory=list)
    figures: list[Figure] = Field(default_factory=list)
    dropped_attachments: list[str] = Field(default_factory=list)  # a sentence on each

    def get_value(self, path: str, digits: int | None = None) -> Value:
        """Return a result, or a part such as `loss.test[0]`, rounded if `digits` is given.

        Raises:
            EvaluationError: If the run has no such value.
        """
        is_name = path in self.measured or path in self.structured
        name, keys = (path, ()) if is_name else parse_path(path)
        if number := self.measured.get(name):
            value = number.round_value(digits) if digits else number
        elif name in self.structured:
            value = decode_value(self.structured[name], digits)
        else:
            raise EvaluationError(f"there is no result {name}")
        return reduce(get_item, keys, value)

    def get_number(self, path: str) -> Measurement | None:
        """Return the number at `path`, or None if there is none."""
        try:
            value = self.get_value(path)
        except EvaluationError:
            return None
        return value if isinstance(value, Measurement) else None

    def select_numbers(self, criteria: Criteria) -> dict[str, Measurement]:
        """Return the results that are numbers, and the nested numbers that `criteria` name."""
        numbers = {path: self.get_number(path) for path in criteria.paths if self.structured}
        return self.measured | {path: number for path, number in numbers.items() if number}

    def flatten_numbers(self) -> dict[str, Measurement]:
        """Return every number by its path."""
        results = (iter_numbers(name, self.get_value(name)) for name in self.structured)
        return {path: number for numbers in results for path, number in numbers} | self.measured

    @property
    def order(self) -> tuple[int, float]:
        """The sort key from old to new. Runs with equal keys are concurrent.

        Clocks differ between machines, so only format 1, which has no sequence, uses `started`.
        """
        return self.sequence, self.started.timestamp() if self.format == 1 else 0

    @property
    def has_failed_assertion(self) -> bool:
        """Whether a failed assertion ended the run."""
        return self.assertions is not None and self.assertions.outcome == "fails"

    @property
    def label(self) -> str:
        """The date and profile, as a phrase that identifies the run in a message."""
        profile = f" with profile {self.profile}" if self.profile else ""
        return f"on {self.started.astimezone(UTC):%Y-%m-%d}{profile}"

    @property
    def facts(self) -> dict[str, str]:
        """The run's metadata for display, without empty values."""
        models = [f"{m.name} at {m.revision[:8]}" if m.revision else m.name for m in self.models]
        expects_model = not self.params.keys().isdisjoint(MODEL_KEYS)
        versions = {"Python": self.interpreter or self.python, **self.main_packages}
        other_count = len(self.packages) - len(self.main_packages)
        facts = {
            self.runner: self.script,
            "model": ", ".join(models) or ("none was seen loading" if expects_model else ""),
            "device": self.device or "",
            "profile": self.profile,
            "parameters": format_params(self.params),
            "shared steps": ", ".join(
                name + " (reused)" * is_reused for name, is_reused in self.steps.items()
            ),
            **self.dependency_facts,
            "when": f"{self.started.astimezone(UTC):%Y-%m-%d %H:%M} UTC, for {self.seconds:.1f} s",
            "versions": ", ".join(f"{name} {version}" for name, version in versions.items())
            + (f", and {other_count} more in the receipt" if other_count else ""),
        }
        return {name: fact for name, fact in facts.items() if fact}

    def format_command(self, claim_id: str) -> str:
        """Return the shell command that repeats the run."""
        return shlex.join(["claimbook", "verify", claim_id, "--force", "--profile", self.profile])
