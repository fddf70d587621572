"""The command-line interface. Each command parses arguments, calls `Record` and prints."""

import atexit
import gc
import io
import sys
from copy import copy
from pathlib import Path
from typing import Annotated
lazy from importlib.metadata import version

import typer

from claimbook.cli.commands import edit, entries, evidence, mcp_server, query, review, site
from claimbook.cli.output.terminal import print_diagnostic
from claimbook.schema.errors import InputError

_COMMAND_MODULES = edit, entries, query, review, evidence, site, mcp_server

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command_module in _COMMAND_MODULES:
    app.add_typer(command_module.app)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"claimbook {version('claimbook')}")
        raise typer.Exit


@app.callback()
def apply_global_options(
    context: typer.Context,
    # `completion` reads this parameter by name, because callbacks do not run during completion.
    directory: Annotated[
        Path, typer.Option("-C", metavar="DIR", help="Run as if started in DIR.")
    ] = Path(),
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Record notes and claims, recompute their evidence, and render them with marks."""
    context.obj = directory


def _select_command(arguments: list[str]) -> typer.Typer:
    """Return `app` with only the command that `arguments` name, since typer builds every one."""
    name = next(iter(arguments[2:] if arguments[:1] == ["-C"] else arguments), None)
    for module in _COMMAND_MODULES:
        for command in module.app.registered_commands:
            if name and name == (command.name or getattr(command.callback, "__name__", "")):
                selected = copy(app)
                selected.registered_groups, selected.registered_commands = [], [command]
                return selected
    return app


def main() -> None:
    """Run the command in `sys.argv` and exit. An input or OS error gives exit status 2."""
    # Commands allocate many objects but few cycles, so collect rarely, and not at exit.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # the encoding may lack the verdict symbols
    try:
        _select_command(sys.argv[1:])()
    except InputError as error:
        print_diagnostic(f"error: {error}")
        sys.exit(2)
    except OSError as error:
        print_diagnostic(f"error: {InputError(error.strerror or str(error), error.filename)}")
        sys.exit(2)
