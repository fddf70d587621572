"""Interpreting the assertions and uncaught exceptions of a command, a test or a notebook."""

from claimbook.evidence.inputs.paths import normalize_path
from claimbook.evidence.inputs.scope import InputScope
from claimbook.evidence.worker.main import describe_missing_module
from claimbook.evidence.worker.protocol import (
    AssertionRan,
    CellStarted,
    ExceptionUncaught,
    Failure,
    StartupFailure,
)
from claimbook.schema.evidence.receipt import Assertions


class AssertionLog:
    """Accumulates the events of one run whose entry point is the file `entry_point`."""

    def __init__(self, scope: InputScope, entry_point: str) -> None:
        self._scope, self._entry_point = scope, entry_point
        self._cell_number: int | None = None
        self._executed: set[tuple[str, int]] = set()
        self._failed_locations: list[str] = []
        self._exceptions: list[tuple[ExceptionUncaught, str]] = []

    def add_event(self, event: AssertionRan | CellStarted | ExceptionUncaught) -> None:
        """Record `event`."""
        if isinstance(event, CellStarted):
            self._cell_number = event.number
        elif isinstance(event, ExceptionUncaught):
            # A parent that checks a child's exit status only passes its failure on.
            if event.type_name != "CalledProcessError" or not self._exceptions:
                self._exceptions.append((event, self._format_location(event.path, event.line)))
        else:
            self._executed.add((event.path, event.line))
            if event.has_failed:
                self._failed_locations.append(self._format_location(event.path, event.line))

    def summarize_run(
        self, exit_status: int, *, trusts_exit_status: bool
    ) -> Assertions | Failure | StartupFailure:
        """Return the run's assertions, or the failure that another exception caused.

        With `trusts_exit_status`, a failed assertion that a successful run caught was expected.
        """
        count = len(self._executed)
        if exit_status and self._exceptions:
            for event, location in self._exceptions:
                if event.missing_module and "." not in event.missing_module:
                    return StartupFailure(describe_missing_module(event.missing_module))
                if not event.is_assertion:
                    return Failure(f"{event.type_name}: {event.message}", location)
            event, location = self._exceptions[0]
            return Assertions(
                count=max(count, 1),
                location=location,
                statement=event.statement,
                message=event.message,
                outcome="fails",
            )
        if self._failed_locations and not trusts_exit_status:
            return Assertions(count=count, location=self._failed_locations[0], outcome="caught")
        return Assertions(count=count)

    def _format_location(self, path: str, line: int) -> str:
        name = self._scope.get_name(normalize_path(path)) if path.startswith("/") else None
        if name:
            return f"{name}:{line}"
        if self._cell_number:
            return f"{self._entry_point}, cell {self._cell_number}" + (
                f", line {line}" if line else ""
            )
        return f"line {line}" if line else ""
