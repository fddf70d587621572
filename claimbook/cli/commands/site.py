"""Commands that render and serve pages. They run no evidence scripts."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from claimbook.cli.options import IdListArgument, open_for_query, open_record
from claimbook.cli.output.terminal import print_lines

app = typer.Typer()


@app.command("render")
def render_pages(
    context: typer.Context,
    ids: IdListArgument = None,
    format: Annotated[str, typer.Option(help="The output format: html or md.")] = "html",
    output_directory: Annotated[
        Path | None,
        typer.Option(
            "--out", metavar="DIR", help="The output directory. Defaults to the record's site/."
        ),
    ] = None,
    standalone: Annotated[
        bool, typer.Option("--standalone", help="Write each entry as a self-contained file.")
    ] = False,
) -> None:
    """Render the pages of these entries, or the whole site."""
    if output_directory or standalone:
        output_directory = context.obj / (output_directory or "")
    with open_for_query(context) as record:
        paths = record.render(
            *ids or (), format=format, out=output_directory, standalone=standalone
        )
    # For the whole site, print only the index page, which is last.
    print_lines(map(str, paths if ids else paths[-1:]))


@app.command("serve")
def serve_site(
    context: typer.Context,
    port: Annotated[int, typer.Option(help="The TCP port. 0 selects an unused one.")] = 8000,
) -> None:
    """Serve the site on the loopback interface, and reload its pages when the record changes."""
    with open_record(context, watch=True).serve(port) as url, suppress(KeyboardInterrupt):
        print_lines([url])
        threading.Event().wait()
