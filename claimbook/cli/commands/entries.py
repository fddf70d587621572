"""Commands that print entries and claims. They execute none of the record's code."""

from typing import Annotated

import typer

from claimbook.cli.completion import complete_id
from claimbook.cli.options import (
    CsvFlag,
    IdArgument,
    JsonFlag,
    LimitOption,
    open_for_query,
    parse_assignments,
)
from claimbook.cli.output.entries import (
    format_claim,
    format_claim_list,
    format_entry,
    format_entry_list,
)
from claimbook.cli.output.formats import ListPrinter
from claimbook.cli.output.terminal import print_json, print_lines
from claimbook.query import serialization
lazy from claimbook.schema.evidence.mark import MarkedEntry

app = typer.Typer()

StatusOption = Annotated[str | None, typer.Option(help="Filter by entry status.")]
TagOption = Annotated[str | None, typer.Option(help="Filter by entry tag.")]
WhereOption = Annotated[
    list[str] | None, typer.Option(metavar="FIELD=VALUE", help="Filter by an entry field's value.")
]


@app.command("show")
def show_entry_or_claim(context: typer.Context, id: IdArgument, as_json: JsonFlag = False) -> None:
    """Print an entry, or one claim with its evidence."""
    with open_for_query(context) as record:
        subject = record.show(id)
    if as_json:
        print_json(serialization.serialize_entry_or_claim(subject))
    elif isinstance(subject, MarkedEntry):
        print_lines(format_entry(subject))
    else:
        print_lines(format_claim(subject))


@app.command("list")
def list_entries(
    context: typer.Context,
    kind: Annotated[str | None, typer.Option(help="Filter by entry kind.")] = None,
    status: StatusOption = None,
    tag: TagOption = None,
    where: WhereOption = None,
    limit: LimitOption = None,
    as_json: JsonFlag = False,
    as_csv: CsvFlag = False,
) -> None:
    """List entries."""
    printer = ListPrinter(as_json, as_csv)
    with open_for_query(context) as record:
        field_values = parse_assignments(where)
        entries = record.list(kind=kind, status=status, tag=tag, where=field_values, limit=limit)
    printer.print_rows(
        serialization.ENTRY_COLUMNS,
        map(serialization.serialize_row, entries),
        lambda: format_entry_list(entries),
    )


@app.command("claims")
def list_claims(
    context: typer.Context,
    id: Annotated[
        str | None, typer.Argument(autocompletion=complete_id, help="Filter by entry or claim id.")
    ] = None,
    strength: Annotated[str | None, typer.Option(help="Filter by strength.")] = None,
    verdict: Annotated[str | None, typer.Option(help="Filter by verdict.")] = None,
    status: StatusOption = None,
    tag: TagOption = None,
    where: WhereOption = None,
    at_risk: Annotated[
        bool,
        typer.Option(
            "--at-risk",
            help="List only claims that rest on something retired, failing or unreadable.",
        ),
    ] = False,
    limit: LimitOption = None,
    as_json: JsonFlag = False,
    as_csv: CsvFlag = False,
) -> None:
    """List claims with their strengths and marks."""
    printer = ListPrinter(as_json, as_csv)
    with open_for_query(context) as record:
        claims = record.claims(
            id,
            strength=strength,
            verdict=verdict,
            status=status,
            tag=tag,
            where=parse_assignments(where),
            at_risk=at_risk,
            limit=limit,
        )
    printer.print_rows(
        serialization.AT_RISK_CLAIM_COLUMNS if at_risk else serialization.CLAIM_COLUMNS,
        map(serialization.serialize_claim_summary, claims),
        lambda: format_claim_list(claims),
    )
