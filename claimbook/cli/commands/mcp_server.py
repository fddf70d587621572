"""The command that serves the record to a language model."""

from typing import Annotated

import typer

from claimbook.schema.errors import InputError
lazy from claimbook.mcp.server import RecordServer

app = typer.Typer()


@app.command("mcp")
def serve_mcp(
    context: typer.Context,
    allow_write: Annotated[
        bool, typer.Option("--allow-write", help="Allow filing, editing and binding.")
    ] = False,
    allow_run: Annotated[
        bool,
        typer.Option("--allow-run", help="Allow verify, which runs code with your permissions."),
    ] = False,
) -> None:
    """Run a Model Context Protocol server on stdio. It is read-only by default."""
    try:
        server = RecordServer(context.obj, allow_write=allow_write, allow_run=allow_run)
    except ModuleNotFoundError:
        raise InputError('this needs the `mcp` extra: pip install ".[mcp]" in a clone') from None
    server.run()
