"""Shell completion of ids. It reads filenames, so it never waits for the store."""

import os
from pathlib import Path

import typer

from claimbook.schema import ids
from claimbook.schema.errors import InputError
lazy from claimbook.record.filesystem import layout
lazy from claimbook.record.filesystem.file_io import read_text
lazy from claimbook.record.formats import claims_table, front_matter
lazy from claimbook.record.formats.config import read_vocabulary


def complete_id(context: typer.Context, incomplete: str) -> list[str]:
    """Return the ids that start with `incomplete`, ignoring case, or none if reading fails.

    Claim rows are included only once `incomplete` contains a dot.
    """
    directory = Path(context.find_root().params.get("directory") or ".")
    try:
        matching_ids = _list_matching_ids(directory, incomplete.upper())
    except InputError, OSError:
        return []
    # The shell discards candidates that do not match the prefix exactly, so preserve its case.
    return [incomplete + id[len(incomplete) :] for id in matching_ids]


def _list_matching_ids(directory: Path, prefix: str) -> list[str]:
    root = layout.find_root(directory)
    vocabulary, entry_prefix = read_vocabulary(root), ids.get_entry_id(prefix)
    sources = [
        layout.classify_path(path, vocabulary)
        for path in layout.scan_source_files(root, vocabulary)
        if entry_prefix in os.path.basename(path).upper()
    ]
    entry_paths = {source.subject: source.path for source in sources if source.role == "entry"}
    candidates = list(entry_paths)
    if "." in prefix and (entry_id := ids.normalize_id(entry_prefix)) in entry_paths:
        text = read_text(root, entry_paths[entry_id])
        body = text[front_matter.split_front_matter(text, entry_paths[entry_id]).body_start :]
        candidates = [f"{entry_id}.{label}" for label in claims_table.parse_claims_table(body).rows]
    return sorted((id for id in candidates if id.upper().startswith(prefix)), key=ids.get_sort_key)
