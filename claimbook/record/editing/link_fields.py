"""Writing a link into a relation field: of its source, of its target, or of both."""

from collections.abc import Collection, Iterable

from claimbook.record.editing.field_values import LinkTarget
from claimbook.record.formats import front_matter, references
from claimbook.record.store import View, entry_queries, id_queries, link_queries
from claimbook.record.store.changeset import ChangeSet
from claimbook.schema import ids
from claimbook.schema.config.vocabulary import Relation
from claimbook.schema.errors import InputError


def stage_links(
    view: View, changes: ChangeSet, source: str, name: str, targets: Collection[LinkTarget]
) -> None:
    """Stage the links of relation `name` from the entry `source` that do not exist yet."""
    kind = view.kinds[ids.get_kind(source)]
    relation, rule = kind.relations[name], kind.get_rule(name)
    # A link that is stored on its other entry does not satisfy a requirement on this one.
    if relation.stored_on != "both" and not rule.required and not rule.required_when:
        stored = {id for id, _ in link_queries.list_converse_fields(view, source, name, relation)}
        targets = [target for target in targets if target.id not in stored]
    if relation.stored_on != "target":
        _append_items(view, changes, source, name, targets)
    stage_converse_links(view, changes, source, relation, targets)


def stage_converse_links(
    view: View, changes: ChangeSet, source: str, relation: Relation, targets: Iterable[LinkTarget]
) -> None:
    """Stage `source` in the converse field of each target, if `relation` is stored there."""
    for target in targets if relation.stored_on in ("target", "both") else ():
        if relation.stored_on == "both" and ids.is_remote(target.id, view.vocabulary.remotes):
            continue
        id = id_queries.resolve_id(view, target.id)
        if ids.get_row_label(id):
            raise InputError(
                f"`{relation.converse}` is stored on an entry, such as {ids.get_entry_id(id)},"
                f" got the row {id}"
            )
        converse = view.kinds[ids.get_kind(id)].relations.get(relation.converse)
        if converse is None or not ids.has_kind(source, converse.targets):
            raise InputError(f"`{relation.converse}` of {id} cannot reference {source}")
        _append_items(view, changes, id, relation.converse, [LinkTarget(source, source)])


def remove_converse_links(
    view: View, changes: ChangeSet, source: str, name: str, retained_ids: Collection[str]
) -> None:
    """Remove `source` from the converse field of each entry that is not in `retained_ids`."""
    relation = view.kinds[ids.get_kind(source)].relations[name]
    for id, field in link_queries.list_converse_fields(view, source, name, relation):
        if id not in retained_ids and id != source:
            path = entry_queries.get_entry_path(view, id)
            items = _read_items(view, changes, id, path, field)
            remaining = [target.item for target in items if target.id != source]
            text = front_matter.set_field(changes.read_text(path), path, field, remaining or None)
            changes.write_entry(id, path, text)


def _append_items(
    view: View, changes: ChangeSet, id: str, name: str, targets: Iterable[LinkTarget]
) -> None:
    path = entry_queries.get_entry_path(view, id)
    existing = _read_items(view, changes, id, path, name)
    linked_ids = {target.id for target in existing}
    if not (added := [target for target in targets if target.id not in linked_ids]):
        return
    items = [target.item for target in (*existing, *added)]
    is_list = view.kinds[ids.get_kind(id)].get_rule(name).many
    if not is_list and len(items) > 1:
        raise InputError(f"`{name}` takes one id, got {len(items)}: replace it with `set`")
    text = front_matter.set_field(
        changes.read_text(path), path, name, items if is_list else items[0]
    )
    changes.write_entry(id, path, text)


def _read_items(view: View, changes: ChangeSet, id: str, path: str, name: str) -> list[LinkTarget]:
    """Return the staged items of the field `name`, each with the current id that it names."""
    relation = view.kinds[ids.get_kind(id)].relations[name]
    header = front_matter.split_front_matter(changes.read_text(path), path).document
    targets = []
    for item, _ in references.get_relation_items(header, name, relation):
        raw_id = references.parse_target(item, relation)
        if ids.normalize_id(raw_id):
            targets.append(LinkTarget(id_queries.resolve_alias(view, raw_id), item))
        else:
            targets.append(LinkTarget(id_queries.find_aliased_entry(view, raw_id) or raw_id, item))
    return targets
