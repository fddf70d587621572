"""Commands that search, follow links, and check the record. They execute none of its code."""

import re
from typing import Annotated

import typer

from claimbook.cli.completion import complete_id
from claimbook.cli.options import (
    CsvFlag,
    IdArgument,
    JsonFlag,
    LimitOption,
    open_for_query,
    open_record,
)
from claimbook.cli.output import queries
from claimbook.cli.output.formats import ListPrinter
from claimbook.cli.output.terminal import print_diagnostic, print_json, print_lines
from claimbook.query import serialization
from claimbook.schema.errors import InputError
lazy from claimbook.schema.results import DependencyTree

app = typer.Typer()

# These limits apply to text output only.
_DEFAULT_HIT_LIMIT = 20
_MAX_FINDINGS_PER_RULE = 5

_LONG_OPTION = re.compile(r"--[a-zA-Z][\w-]*(=.*)?")


# Unknown options reach the function as words, so that `search -8%` works.
@app.command("search", context_settings={"ignore_unknown_options": True})
def search_record(
    context: typer.Context,
    words: Annotated[
        list[str] | None, typer.Argument(help='Words, "quoted phrases" and prefixes*.')
    ] = None,
    like: Annotated[
        str | None,
        typer.Option(
            metavar="ID", autocompletion=complete_id, help="Find what resembles this entry or row."
        ),
    ] = None,
    mode: Annotated[
        str | None,
        typer.Option(
            metavar="keyword|semantic|hybrid",
            help="Defaults to hybrid with the extra `semantic`, and otherwise to keyword.",
        ),
    ] = None,
    match: Annotated[
        str, typer.Option(metavar="any|all", help="Whether a hit must contain all of the words.")
    ] = "any",
    kind: Annotated[
        str | None, typer.Option(help="Filter by kind. Claim rows have the kind CLAIM.")
    ] = None,
    status: Annotated[str | None, typer.Option(help="Filter by the entry's status.")] = None,
    tag: Annotated[str | None, typer.Option(help="Filter by a tag of the entry.")] = None,
    verdict: Annotated[str | None, typer.Option(help="Find only claims with this verdict.")] = None,
    limit: LimitOption = None,
    as_json: JsonFlag = False,
    as_csv: CsvFlag = False,
) -> None:
    """Search entries and claim rows by keyword and by meaning."""
    printer = ListPrinter(as_json, as_csv)
    for word in words or ():
        if _LONG_OPTION.fullmatch(word):
            raise InputError(f"search has no option {word}; to search for it, omit the dashes")
    uses_default_limit = printer.is_text and limit is None
    with open_for_query(context) as record:
        hits = record.search(
            " ".join(words or ()),
            like=like,
            mode=mode,
            match=match,
            kind=kind,
            status=status,
            tag=tag,
            verdict=verdict,
            # One extra hit reveals whether the output is truncated.
            limit=_DEFAULT_HIT_LIMIT + 1 if uses_default_limit else limit,
            on_warning=lambda message: print_diagnostic(f"warning: {message}"),
        )
    visible_hits = hits[:_DEFAULT_HIT_LIMIT] if uses_default_limit else hits
    printer.print_rows(
        serialization.SEARCH_HIT_COLUMNS,
        map(serialization.serialize_row, visible_hits),
        lambda: queries.format_hits(visible_hits),
    )
    if len(visible_hits) < len(hits):
        print_diagnostic(f"These are the best {_DEFAULT_HIT_LIMIT}. --limit shows more.")


@app.command("sql")
def execute_sql(
    context: typer.Context, query: str, as_json: JsonFlag = False, as_csv: CsvFlag = False
) -> None:
    """Execute one SELECT statement on the store."""
    printer = ListPrinter(as_json, as_csv)
    with open_for_query(context) as record:
        result = record.sql(query)
    columns, rows = serialization.serialize_sql_result(result)
    printer.print_rows(columns, rows, lambda: queries.format_table(columns, rows))


@app.command("links")
def list_links(
    context: typer.Context,
    id: IdArgument,
    direction: Annotated[str | None, typer.Option(help="Filter by direction: in or out.")] = None,
    relation: Annotated[
        str | None, typer.Option(help="Filter by relation. An id in prose is `cites`.")
    ] = None,
    limit: LimitOption = None,
    as_json: JsonFlag = False,
    as_csv: CsvFlag = False,
) -> None:
    """List the direct links from and to an entry or a claim."""
    printer = ListPrinter(as_json, as_csv)
    with open_for_query(context) as record:
        items = record.list_links(id, direction=direction, relation=relation)[:limit]
    printer.print_rows(
        serialization.LINK_COLUMNS,
        map(serialization.serialize_row, items),
        lambda: queries.format_links(items),
    )


@app.command("why")
def show_dependencies(
    context: typer.Context, id: IdArgument, as_json: JsonFlag = False, as_csv: CsvFlag = False
) -> None:
    """Print the transitive dependencies of an entry or a claim."""
    printer = ListPrinter(as_json, as_csv)
    with open_for_query(context) as record:
        _print_tree(printer, record.why(id), "It rests on nothing.")


@app.command("impact")
def show_dependents(
    context: typer.Context, id: IdArgument, as_json: JsonFlag = False, as_csv: CsvFlag = False
) -> None:
    """Print the transitive dependents of an entry or a claim."""
    printer = ListPrinter(as_json, as_csv)
    with open_for_query(context) as record:
        _print_tree(printer, record.impact(id), "Nothing rests on it.")


def _print_tree(printer: ListPrinter, tree: DependencyTree, empty_message: str) -> None:
    printer.print_rows(
        serialization.TREE_NODE_COLUMNS,
        map(serialization.serialize_row, tree.nodes),
        lambda: queries.format_tree(tree, empty_message),
    )


@app.command("check")
def check_record(
    context: typer.Context,
    rule: Annotated[
        str | None, typer.Option(help="Print only this rule's findings, without truncation.")
    ] = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="REV", help="Omit the findings that this git revision has."),
    ] = None,
    show_all: Annotated[bool, typer.Option("--all", help="Print every finding.")] = False,
    as_json: JsonFlag = False,
    as_csv: CsvFlag = False,
) -> None:
    """Validate the record. The exit status is 1 if any finding is an error."""
    printer = ListPrinter(as_json, as_csv)
    findings = open_record(context).check(rule=rule, since=since)
    max_per_rule = None if rule or show_all else _MAX_FINDINGS_PER_RULE
    printer.print_rows(
        serialization.FINDING_COLUMNS,
        map(serialization.serialize_row, findings),
        lambda: queries.format_findings(findings, max_per_rule),
    )
    raise typer.Exit(1 if any(finding.severity == "error" for finding in findings) else 0)


@app.command("status")
def show_status(context: typer.Context, as_json: JsonFlag = False) -> None:
    """Print a summary of the record, and suggested commands."""
    status = open_record(context).status()
    if as_json:
        print_json(serialization.serialize_report(status))
    else:
        print_lines(queries.format_status(status))
