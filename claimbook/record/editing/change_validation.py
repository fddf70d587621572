"""Rejecting a change that makes an entry invalid. Violations that it already had are accepted."""

from collections.abc import Iterator, Mapping

from claimbook.record.editing import luria_rules
from claimbook.record.filesystem import layout
from claimbook.record.filesystem.file_io import read_text
from claimbook.record.formats.entry import ParsedEntry
from claimbook.record.store import View, entry_queries, id_queries, link_queries
from claimbook.record.store.changeset import ChangeSet
from claimbook.schema import ids
from claimbook.schema.errors import InputError


def reject_new_violations(
    view: View, changes: ChangeSet, initial_texts: Mapping[str, str] | None = None
) -> None:
    """Raise `InputError` if a staged entry has a new violation, other than a missing field.

    `initial_texts` maps the path of a new entry to its text before the user's fields were set.
    """
    for path in changes.files:
        id = layout.classify_path(path, view.vocabulary).subject
        old_text = (initial_texts or {}).get(path) or read_text(changes.root, path)
        old, new = (
            changes.parse_entry(id, path, text) for text in (old_text, changes.read_text(path))
        )
        accepted = set(_find_violations(view, old))
        for message in (*_find_violations(view, new), *_find_identifier_conflicts(view, old, new)):
            if message not in accepted:
                raise InputError(message)


def _find_violations(view: View, parsed: ParsedEntry) -> Iterator[str]:
    yield from (finding.message for finding in parsed.findings if finding.rule == "bad-value")
    yield from luria_rules.find_violations(view, parsed.entry)


def _find_identifier_conflicts(view: View, old: ParsedEntry, new: ParsedEntry) -> Iterator[str]:
    id, kind = new.entry.id, view.kinds[new.entry.kind]
    successors = {link.target for link in new.references if link.field == kind.successor}
    for scheme, value in sorted(new.identifiers.keys() - old.identifiers.keys()):
        is_alias = scheme == "alias"
        holder_ids = {id, *id_queries.list_identifier_holders(view, scheme, value)}
        if is_alias or (kind.get_rule(scheme).unique and successors.isdisjoint(holder_ids)):
            for other in sorted(holder_ids - {id}):
                if ids.get_kind(other) == new.entry.kind and (
                    is_alias
                    or not entry_queries.is_resolved_duplicate(view, other, scheme, holder_ids)
                ):
                    yield f"`{scheme}` must be unique, but {other} also has {value!r}"
    for scheme, value in old.identifiers.keys() - new.identifiers.keys():
        if scheme == "alias" and link_queries.is_link_target(view, value):
            yield f"other entries link to {id} as {value}, which this change would remove"
