"""Parameter types and helpers that several commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from claimbook.cli.completion import complete_id
from claimbook.cli.output.progress import IndexProgressBar
from claimbook.cli.output.terminal import print_diagnostic
from claimbook.schema.errors import InputError
from claimbook.schema.formatting import format_count
lazy from claimbook.api import Record
lazy from claimbook.schema import ids
lazy from claimbook.schema.entry import Problem

JsonFlag = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
CsvFlag = Annotated[bool, typer.Option("--csv", help="Print the result as CSV.")]
LimitOption = Annotated[int | None, typer.Option(min=0, help="The maximum number of results.")]
IdArgument = Annotated[str, typer.Argument(autocompletion=complete_id)]
IdListArgument = Annotated[
    list[str] | None, typer.Argument(metavar="[ID]...", autocompletion=complete_id)
]

_MAX_WARNINGS = 5
_EDIT_WARNING_RULES = ("uncited-link", "pattern-match")  # `luria lint` reports these


def open_record(context: typer.Context, *, watch: bool = False) -> Record:
    """Return the record that contains the `-C` directory, with a progress bar for indexing."""
    progress_bar = IndexProgressBar()
    context.call_on_close(progress_bar.clear)
    return Record(context.obj, on_reading=progress_bar.update, watch=watch)


@contextmanager
def open_for_edit(context: typer.Context) -> Iterator[Record]:
    """Yield the record, then warn about what remains to be fixed in the changed files."""
    record = open_record(context)
    yield record
    _print_warnings(
        [
            str(finding)
            for finding in record.unfinished()
            if finding.severity == "error" or finding.rule in _EDIT_WARNING_RULES
        ]
    )


@contextmanager
def open_for_query(context: typer.Context) -> Iterator[Record]:
    """Yield the record, then warn about the unreadable files and rows that the result omits.

    Those of the entries that the command names are listed. All others share one line.
    """
    record = open_record(context)
    yield record
    if not (problems := record.problems()):
        return
    entry_ids = _get_requested_entry_ids(context)
    related: list[Problem] = []
    unrelated: list[Problem] = []
    for problem in problems:
        path_ids = {ids.normalize_id(part.partition(".")[0]) for part in problem.path.split("/")}
        (related if path_ids & entry_ids else unrelated).append(problem)
    _print_warnings([str(problem) for problem in related])
    if len(unrelated) == 1:
        _print_warnings([str(unrelated[0])])
    elif unrelated:
        file_count = format_count(len({problem.path for problem in unrelated}), "file")
        summary = f"{len(unrelated):,} parse errors in {file_count} may make this result incomplete"
        _print_warnings([f"{summary}: `claimbook check` lists them"])


def _get_requested_entry_ids(context: typer.Context) -> set[str]:
    """Return the entries that the command's id arguments name."""
    parameters = context.params
    raw_ids = [parameters.get("id"), parameters.get("claim"), *(parameters.get("ids") or ())]
    return {ids.get_entry_id(id) for raw_id in raw_ids if (id := ids.normalize_id(raw_id or ""))}


def parse_assignments(arguments: list[str] | None) -> dict[str, str]:
    """Parse `NAME=VALUE` arguments. Names are stripped of whitespace, and values are not.

    Raises:
        InputError: If an argument has no name or no `=`, or a name is repeated.
    """
    values: dict[str, str] = {}
    for argument in arguments or ():
        raw_name, separator, value = argument.partition("=")
        name = raw_name.strip()
        if not separator or not name:
            raise InputError(f"{argument!r} is not of the form NAME=VALUE")
        if name in values:
            raise InputError(f"{name} is given twice: {values[name]!r} and {value!r}")
        values[name] = value
    return values


def _print_warnings(messages: list[str]) -> None:
    for message in messages[:_MAX_WARNINGS]:
        print_diagnostic(f"warning: {message}")
    if (omitted_count := len(messages) - _MAX_WARNINGS) > 0:
        print_diagnostic(f"warning: and {omitted_count:,} more, which `claimbook check` lists")
