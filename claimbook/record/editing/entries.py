"""Creating and updating entries. Each function raises `InputError` on invalid input."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from claimbook.record.editing import entry_template, field_values, link_fields, luria_rules
from claimbook.record.editing.change_validation import reject_new_violations
from claimbook.record.editing.id_allocator import IdAllocator
from claimbook.record.formats import claims_table, front_matter
from claimbook.record.formats.front_matter import Value
from claimbook.record.store import (
    View,
    entry_queries,
    evidence_queries,
    id_queries,
    link_queries,
)
from claimbook.record.store.changeset import ChangeSet
from claimbook.schema import ids
from claimbook.schema.errors import InputError, parse_choice

_ROW_FIELDS = {
    "claim": "claim",
    "text": "claim",
    "title": "claim",
    "strength": "strength",
    "support": "support",
    "page": "page",
    "quote": "quote",
}


def add_entry(view: View, changes: ChangeSet, kind: str, fields: Mapping[str, Any]) -> str:
    """Stage a new entry of `kind` with `fields`, and return its id."""
    kinds = view.kinds
    kind = parse_choice("kind", kind, kinds)
    id = IdAllocator(view).allocate_id(kind)
    validated = {
        name: _stage_field(view, changes, id, name, value) for name, value in fields.items()
    }
    path = entry_template.choose_entry_path(view, id)
    changes.require_absent(path)
    render_entry = partial(entry_template.render_from_template, changes, id, path, kinds[kind])
    changes.write_entry(id, path, render_entry(validated))
    reject_new_violations(view, changes, {path: render_entry({"title": "Untitled"})})
    return id


def _stage_field(
    view: View, changes: ChangeSet, id: str, name: str, raw_value: Any
) -> Value | None:
    """Return the value for the field `name` of `id`, and stage its converse on other entries."""
    value = field_values.validate_field_value(view, id, name, raw_value)
    if relation := view.kinds[ids.get_kind(id)].relations.get(name):
        targets = field_values.resolve_targets(view, id, name, front_matter.to_list(value))
        link_fields.remove_converse_links(
            view, changes, id, name, {target.id for target in targets}
        )
        link_fields.stage_converse_links(view, changes, id, relation, targets)
        if relation.stored_on == "target":
            return None
    return value


def add_row(view: View, changes: ChangeSet, note: str, cells: Mapping[str, Any]) -> str:
    """Stage a new row in the Claims table of `note`, and return the row's id."""
    id, path, text = _load_entry(view, changes, note)
    if ids.get_kind(id) != "NOTE" or ids.get_row_label(id):
        raise InputError(f"a claim row can only be added to a NOTE, got {id}")
    start = front_matter.split_front_matter(text, path).body_start
    # A deleted row's number is not reused while a receipt, binding or link references it.
    referenced_ids = [
        *evidence_queries.list_claims_with_files(view, [id]),
        *(link.target for link in link_queries.list_links(view, [id], incoming=True)),
    ]
    used_numbers = [int(ids.get_row_label(claim)[1:] or 0) for claim in referenced_ids]
    max_row_number = claims_table.parse_claims_table(text[start:]).max_row_number
    row = f"C{max([max_row_number, *used_numbers]) + 1}"
    body = claims_table.append_row(text[start:], row, _validate_cells(view, id, cells))
    if row not in claims_table.parse_claims_table(body).rows:
        raise InputError("the new row would not be parsed: check for an unclosed code block", path)
    changes.write_entry(id, path, text[:start] + body)
    return f"{id}.{row}"


def set_fields(view: View, changes: ChangeSet, raw_id: str, fields: Mapping[str, Any]) -> None:
    """Stage new values for the fields of an entry or the cells of a row. None removes a field."""
    if not fields:
        raise InputError("at least one FIELD=VALUE is required")
    id, path, text = _load_entry(view, changes, raw_id)
    if row := ids.get_row_label(id):
        start = front_matter.split_front_matter(text, path).body_start
        text = text[:start] + claims_table.update_row(
            text[start:], row, _validate_cells(view, id, fields)
        )
    else:
        for name, raw_value in fields.items():
            value = _stage_field(view, changes, id, name, raw_value)
            text = front_matter.set_field(text, path, name, value)
            if name == "title":
                text = entry_template.replace_heading(
                    text, path, id, view.kinds[ids.get_kind(id)], str(value)
                )
    changes.write_entry(ids.get_entry_id(id), path, text)
    reject_new_violations(view, changes)


def add_links(
    view: View, changes: ChangeSet, source: str, name: str, targets: Sequence[str]
) -> None:
    """Stage the missing links of relation `name`. A derived relation is written on the targets."""
    id = id_queries.resolve_id(view, source)
    if ids.get_row_label(id):
        raise InputError(
            f"source must be an entry, because the row {id} has no front matter to hold a link:"
            f" link from {ids.get_entry_id(id)}, or add the claim as a CLAIM entry"
        )
    if not targets:
        raise InputError("at least one link target is required")
    kind = view.kinds[ids.get_kind(id)]
    names = [key for key, relation in kind.relations.items() if relation.stored_on != "none"]
    name = name if name in names else name.replace("-", "_")
    name = parse_choice(f"{ids.get_kind(id)} relation", name, names)
    resolved = field_values.resolve_targets(view, id, name, targets)
    link_fields.stage_links(view, changes, id, name, resolved)
    reject_new_violations(view, changes)


def supersede_entry(view: View, changes: ChangeSet, raw_old_id: str, raw_new_id: str) -> None:
    """Stage retiring an entry and linking it to its successor. A successor cycle is rejected."""
    old_id = id_queries.resolve_id(view, raw_old_id)
    if ids.get_row_label(old_id):
        raise InputError(
            f"the row {old_id} has no status of its own: supersede {ids.get_entry_id(old_id)},"
            " or change the row with `set`"
        )
    kind = view.kinds[ids.get_kind(old_id)]
    successor = field_values.resolve_link_target(view, old_id, kind.successor, raw_new_id)
    link_fields.stage_links(view, changes, old_id, kind.successor, [successor])
    successors = {successor.id}
    visited: set[str] = set()
    while successors := successors - visited:
        if old_id in successors:
            raise InputError(f"{old_id} itself supersedes {successor.id}")
        visited |= successors
        successors = {
            link.target
            for link in link_queries.list_links(view, successors, relations=[kind.successor])
        }
    set_fields(view, changes, old_id, {"status": kind.retires_on})


def _load_entry(view: View, changes: ChangeSet, raw_id: str) -> tuple[str, str, str]:
    """Return the resolved id, and the path and staged text of its entry."""
    id = id_queries.resolve_id(view, raw_id)
    path = entry_queries.get_entry_path(view, id)
    return id, path, changes.read_text(path)


def _validate_cells(view: View, id: str, fields: Mapping[str, Any]) -> dict[str, str]:
    cells = {
        _ROW_FIELDS[parse_choice("field of a claim row", name, _ROW_FIELDS)]: str(value or "")
        for name, value in fields.items()
    }
    if "claim" in cells and not cells["claim"].strip():
        raise InputError("the text of a claim must not be empty")
    entry_id = ids.get_entry_id(id)
    return {name: luria_rules.link_citations(view, entry_id, text) for name, text in cells.items()}
