"""Commands that compare git revisions. They execute none of the record's code."""

from typing import Annotated

import typer

from claimbook.cli.options import CsvFlag, JsonFlag, open_record
from claimbook.cli.output.changes import format_changes, format_changes_as_markdown
from claimbook.cli.output.formats import ListPrinter
from claimbook.query import serialization
from claimbook.schema.errors import InputError, parse_choice

app = typer.Typer()


@app.command("diff")
def diff_revisions(
    context: typer.Context,
    old: Annotated[str, typer.Argument(metavar="REV", help="The old git revision.")],
    new: Annotated[
        str | None, typer.Argument(metavar="[REV]", help="Defaults to the working tree.")
    ] = None,
    format: Annotated[
        str, typer.Option(help="The output format: text, or md, which omits unpublished entries.")
    ] = "text",
    as_json: JsonFlag = False,
    as_csv: CsvFlag = False,
) -> None:
    """List the entries, claims, marks, criteria and risks that changed between git revisions."""
    printer = ListPrinter(as_json, as_csv)
    is_markdown = parse_choice("format", format, ["text", "md"]) == "md"
    if is_markdown and not printer.is_text:
        raise InputError("--format md cannot be combined with --json or --csv")
    changes = open_record(context).diff_revisions(old, new, published_only=is_markdown)
    printer.print_rows(
        serialization.CHANGE_COLUMNS,
        map(serialization.serialize_row, changes),
        lambda: (format_changes_as_markdown if is_markdown else format_changes)(changes),
    )
