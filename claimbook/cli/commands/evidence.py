"""Commands that bind evidence, run it, and report on its runs."""

import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from claimbook.cli.completion import complete_id
from claimbook.cli.options import (
    IdArgument,
    IdListArgument,
    JsonFlag,
    open_for_query,
    open_record,
    parse_assignments,
)
from claimbook.cli.output import runs
from claimbook.cli.output.entries import format_claim_list
from claimbook.cli.output.progress import RunProgressBar
from claimbook.cli.output.terminal import print_diagnostic, print_json, print_lines, sanitize_text
from claimbook.query import serialization
from claimbook.query.verify_outcome import has_verify_passed, list_skipped_pieces
from claimbook.schema.errors import InputError
lazy from claimbook.api import Record
lazy from claimbook.record.formats.binding import parse_parameter
lazy from claimbook.schema.evidence.mark import VerifyResult

app = typer.Typer()


class _VerifyReporter(RunProgressBar):
    """Displays the progress of runs and, unless `quiet`, each result as it arrives."""

    def __init__(self, context: typer.Context, *, quiet: bool = False, pdb: bool = False) -> None:
        super().__init__()
        self._quiet, self._pdb = quiet, pdb
        context.call_on_close(self.clear)

    def print_result(self, result: VerifyResult) -> None:
        """Replace the progress bar with `result`."""
        self.clear()
        if not self._quiet:
            print_lines([*runs.format_verify_result(result), ""])
        if self._pdb and result.action == "ran" and not has_verify_passed([result]):
            print_diagnostic(
                f"{result.id}: no debugger opened. That needs an uncaught exception in Python; "
                "another language, an exit status, a signal and a failed condition are unsupported."
            )


@app.command("bind")
def bind_claim(
    context: typer.Context,
    claim: Annotated[str | None, typer.Argument(autocompletion=complete_id)] = None,
    command: Annotated[
        str | None, typer.Option(help="A program and its arguments, run in the record's root.")
    ] = None,
    pytest: Annotated[
        str | None, typer.Option(metavar="NODE", help="A test file, or a test's node id.")
    ] = None,
    notebook: Annotated[
        str | None, typer.Option(metavar="PATH", help="A Jupyter notebook.")
    ] = None,
    suggest: Annotated[
        bool, typer.Option("--suggest", help="List the cited scripts that are not bound.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Bind a claim to existing code or to a new script template, and print the files' paths."""
    if suggest:
        if claim or command or pytest or notebook:
            raise InputError("--suggest cannot be combined with CLAIM or the code to bind")
        _print_suggestions(context, as_json)
        return
    if claim is None:
        raise InputError("bind needs CLAIM or --suggest")
    result = open_record(context).bind(claim, command=command, pytest=pytest, notebook=notebook)
    binding_path, source_path = (str(path) if path else None for path in result)
    if as_json:
        print_json({"binding": binding_path, "source": source_path, "hints": result.hints})
        return
    print_lines(filter(None, [binding_path, source_path]))
    for hint in result.hints:
        print_diagnostic(f"to fill in: {hint}")


def _print_suggestions(context: typer.Context, as_json: bool) -> None:
    with open_for_query(context) as record:
        suggestions = record.suggest_bindings()
    if as_json:
        print_json([serialization.serialize_row(suggestion) for suggestion in suggestions])
    elif suggestions:
        print_lines(suggestion.command for suggestion in suggestions)
    else:
        print_diagnostic("No entry cites a script that is not bound.")


@app.command("verify")
def verify_claims(
    context: typer.Context,
    ids: IdListArgument = None,
    piece: Annotated[
        str | None, typer.Option(metavar="NAME", help="Run only this piece of evidence.")
    ] = None,
    profile: Annotated[
        str | None, typer.Option(help="Defaults to the record's profile. '' selects none.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Also rerun fresh claims.")] = False,
    assignments: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=VALUE",
            help="Override a parameter in a trial run, with no receipt.",
        ),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print what would run, and why.")
    ] = False,
    check: Annotated[
        bool,
        typer.Option(
            "--check", help="Run nothing. Fail unless each claim stands or is a stand-in."
        ),
    ] = False,
    controls: Annotated[
        bool, typer.Option("--controls", help="Also run the controls, which must fail.")
    ] = False,
    jobs: Annotated[
        int | None, typer.Option("--jobs", "-j", min=1, help="The number of concurrent scripts.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDR", help="Run on this Dask scheduler's workers.")
    ] = None,
    watch: Annotated[
        bool, typer.Option("--watch", help="Verify again after each change of an input.")
    ] = False,
    pdb: Annotated[
        bool, typer.Option("--pdb", help="Open the debugger when a Python process fails.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Run the scripts of claims that lack a fresh run. Scripts have your permissions."""
    overrides = {
        key: parse_parameter(key, text) for key, text in parse_assignments(assignments).items()
    }
    reporter = _VerifyReporter(context, quiet=as_json, pdb=pdb)

    def print_summary(results: list[VerifyResult]) -> None:
        if as_json:
            print_json([serialization.serialize_verify_result(result) for result in results])
            sys.stdout.flush()
            return
        if dry_run or check:
            print_lines(runs.format_preview(results))
        print_lines([runs.format_verify_summary(results)])

    def print_round(outcome: list[VerifyResult] | InputError) -> None:
        if isinstance(outcome, InputError):
            print_diagnostic(f"error: {outcome}")
        else:
            print_summary(outcome)
        print_diagnostic("Watching for changes. Ctrl-C stops.")

    with open_for_query(context) as record:
        results = record.verify(
            *ids or (),
            piece=piece,
            profile=profile,
            force=force,
            set=overrides,
            dry_run=dry_run,
            check=check,
            controls=controls,
            jobs=jobs,
            scheduler=scheduler,
            watch=watch,
            pdb=pdb,
            on_progress=None if pdb else reporter.update,  # a bar would overwrite the prompt
            on_result=reporter.print_result,
            on_idle=print_round,
        )
    print_summary(results)
    raise typer.Exit(0 if has_verify_passed(results, dry_run=dry_run) else 1)


@app.command("logs")
def show_logs(
    context: typer.Context,
    id: IdArgument,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Continue until its runs have ended.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Print the output of a claim's latest runs, also while they are going."""
    last_path = ""

    def print_output(path: str, text: str) -> None:
        nonlocal last_path
        if path != last_path:
            print_diagnostic(f"==> {path}")
        last_path = path
        print(sanitize_text(_normalize_output(text)), end="", flush=True)

    logs = open_record(context).get_logs(
        id, follow=follow, on_output=None if as_json else print_output
    )
    if as_json:
        print_json([serialization.serialize_report(log) for log in logs])


def _normalize_output(text: str) -> str:
    """Remove colour codes, and put each update of a progress bar on its own line."""
    return re.sub(r"\x1b\[[0-9;]*m", "", re.sub(r"\r\n?", "\n", text))


@app.command("accept-wording")
def accept_wording(context: typer.Context, claim: IdArgument) -> None:
    """Record that rewording a claim left its meaning unchanged, which restores its mark."""
    record = open_record(context)
    print_lines(runs.format_acceptances(record.accept_wording(claim)))
    print_lines(format_claim_list(record.claims(claim)))


@app.command("history")
def show_history(context: typer.Context, claim: IdArgument, as_json: JsonFlag = False) -> None:
    """Print a claim's runs, with the change in each measurement."""
    with open_for_query(context) as record:
        past_runs = record.history(claim)
    if as_json:
        print_json([serialization.serialize_report(run) for run in past_runs])
    else:
        print_lines(runs.format_history(past_runs))


@app.command("env")
def show_environment(context: typer.Context, claim: IdArgument, as_json: JsonFlag = False) -> None:
    """Print the package versions of a claim's run, as a requirements file."""
    with open_for_query(context) as record:
        environment = record.env(claim)
    if as_json:
        print_json(serialization.serialize_report(environment))
    else:
        print_lines(runs.format_requirements(environment))


@app.command("demo")
def run_demo(
    context: typer.Context,
    directory: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("claimbook-demo"),
) -> None:
    """Create the example record, verify its note on the pretrained model, and render it."""
    reporter = _VerifyReporter(context)
    results, page_path, modified_paths = Record.demo(
        context.obj / directory, on_progress=reporter.update, on_result=reporter.print_result
    )
    for path in modified_paths:
        print_diagnostic(f"warning: {path} differs from the example's, and was kept")
    for result in results:
        for name in list_skipped_pieces(result):
            print_diagnostic(
                f"warning: {result.id} is marked without its evidence {name}, which could not start"
            )
    print_lines([*format_claim_list(results), "", f"Open {page_path}"])
    # Unlike `verify`, the demo succeeds if a claim is contradicted or a download is unavailable.
    has_failed = any(result.failed and not list_skipped_pieces(result) for result in results)
    raise typer.Exit(1 if has_failed else 0)
