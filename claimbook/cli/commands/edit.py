"""Commands that create or modify a record."""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import Annotated, Any

import typer

from claimbook.cli.completion import complete_id
from claimbook.cli.options import (
    IdArgument,
    IdListArgument,
    JsonFlag,
    open_for_edit,
    open_record,
    parse_assignments,
)
from claimbook.cli.output.terminal import format_columns, print_diagnostic, print_json, print_lines
from claimbook.query import serialization
from claimbook.schema.errors import InputError
from claimbook.schema.formatting import format_truncated_list
lazy from claimbook.api import Record
lazy from claimbook.schema.paper_ids import is_reference

app = typer.Typer()

_MAX_LISTED_DEPENDENTS = 10


@app.command("init")
def create_record(
    context: typer.Context,
    directory: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path(),
    example: Annotated[bool, typer.Option("--example", help="Copy the example record.")] = False,
) -> None:
    """Create a record, and print its root directory."""
    print_lines([str(Record.init(context.obj / directory, example=example).root)])


@app.command("add")
def add_entry(
    context: typer.Context,
    kind: Annotated[str, typer.Argument(help="The entry kind, such as note, lit or claim.")],
    title: Annotated[str, typer.Option(help="The entry's title, or the claim's text.")],
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="FIELD=VALUE", help="Set another field.")
    ] = None,
    note_id: Annotated[
        str | None,
        typer.Option("--to", metavar="NOTE", help="Add the claim as a row of this note."),
    ] = None,
    strength: Annotated[str | None, typer.Option(help="The claim's strength.")] = None,
    support: Annotated[
        str | None, typer.Option(help="The part of the source that supports the claim.")
    ] = None,
) -> None:
    """Add an entry or a claim row, and print its id."""
    claim_fields = {"strength": strength, "support": support}
    fields = parse_assignments(assignments)
    fields |= {name: value for name, value in claim_fields.items() if value is not None}
    with open_for_edit(context) as record:
        id = record.add(kind, title, fields, to=note_id)
        print_lines([id])
        _print_near_duplicates(record, [id])


@app.command("set")
def set_fields(
    context: typer.Context,
    id: IdArgument,
    assignments: Annotated[list[str] | None, typer.Argument(metavar="FIELD=VALUE...")] = None,
    unset: Annotated[
        list[str] | None, typer.Option(metavar="FIELD", help="Remove this field.")
    ] = None,
) -> None:
    """Change fields of an entry, or cells of a claim row."""
    changes: dict[str, Any] = parse_assignments(assignments) | dict.fromkeys(unset or ())
    with open_for_edit(context) as record:
        record.set(id, **changes)


@app.command("link")
def link_entries(
    context: typer.Context, source: IdArgument, relation: str, targets: IdListArgument = None
) -> None:
    """Link entries, as in `link CLAIM-1 rests_on NOTE-1.C2`."""
    with open_for_edit(context) as record:
        record.link(source, relation, *targets or ())


@app.command("edit")
def edit_entry(context: typer.Context, id: IdArgument) -> None:
    """Open an entry in $VISUAL or $EDITOR, and save the result if it parses."""
    with open_for_edit(context) as record:
        record.edit(id, _run_editor)


@app.command("supersede")
def supersede_entry(context: typer.Context, old: IdArgument, new: IdArgument) -> None:
    """Retire OLD, and record NEW as its successor."""
    with open_for_edit(context) as record:
        record.supersede(old, new)
        root, nodes = record.impact(old)
    direct_dependents = (node.id for node in nodes if node.depth == 1 and not node.label)
    if dependent_ids := list(dict.fromkeys(direct_dependents)):
        id_list = format_truncated_list(dependent_ids, _MAX_LISTED_DEPENDENTS)
        print_diagnostic(f"These still rest on {root.id}: {id_list}")


@app.command("renumber")
def renumber_entries(
    context: typer.Context,
    old: Annotated[
        str | None,
        typer.Argument(
            autocompletion=complete_id, help="An id, or a file's path if two files share the id."
        ),
    ] = None,
    new: Annotated[str | None, typer.Argument(help="Defaults to the next unused id.")] = None,
) -> None:
    """Change an entry's id, updating references and evidence. Without OLD, every temporary id."""
    is_path = old and old.lower().endswith(".md")
    id_or_path = str((context.obj / old).absolute()) if is_path else old
    new_ids = open_record(context).renumber(id_or_path, new)
    print_lines(f"{old_id} -> {new_id}" for old_id, new_id in new_ids.items())


@app.command("import")
def import_files(
    context: typer.Context,
    sources: Annotated[
        list[str],
        typer.Argument(metavar="SOURCE", help="A file, a directory, `arXiv:ID` or `doi:DOI`."),
    ],
    as_json: JsonFlag = False,
) -> None:
    """Import Markdown, a plain-text note, BibTeX, RIS or CSL-JSON, or fetch papers by id."""
    with open_for_edit(context) as record:
        results = record.import_(
            *(source if is_reference(source) else context.obj / source for source in sources)
        )
    rejected = [result for result in results if result.action in ("differs", "failed")]
    if as_json:
        print_json([serialization.serialize_row(result) for result in results])
    else:
        accepted = [result for result in results if result.action in ("added", "known")]
        rows = [(result.action, result.id or "", result.message) for result in accepted]
        print_lines(format_columns(rows))
    for result in rejected:
        print_diagnostic(f"error: {InputError(result.message, result.path, result.line)}")
    _print_near_duplicates(
        record, [result.id for result in results if result.id and result.action == "added"]
    )
    raise typer.Exit(2 if rejected else 0)


def _print_near_duplicates(record: Record, new_ids: list[str]) -> None:
    duplicates = record.find_duplicates(*new_ids) if new_ids else []
    for duplicate in duplicates:
        print_diagnostic(f"note: {duplicate.id} resembles {duplicate.resembles}: {duplicate.title}")


def _run_editor(text: str) -> str:
    """Return `text` as saved by the user's editor."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    with tempfile.TemporaryDirectory(prefix="claimbook-") as directory:
        path = Path(directory, "entry.md")
        path.write_bytes(text.encode())
        # Use the shell, as git does, because the variable may include arguments.
        exit_status = subprocess.run(f"{editor} {shlex.quote(str(path))}", shell=True).returncode
        if exit_status:
            raise InputError(
                f"editor {editor!r} exited with status {exit_status}; the entry is unchanged"
            )
        return path.read_bytes().decode(errors="surrogateescape")
