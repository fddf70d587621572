"""Validating user-supplied values for front-matter fields."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from claimbook.record.editing import luria_rules
from claimbook.record.formats import references
from claimbook.record.formats.front_matter import Value
from claimbook.record.formats.yaml_document import Unquoted
from claimbook.record.store import View, id_queries
from claimbook.schema import ids
from claimbook.schema.config.vocabulary import format_term_alias
from claimbook.schema.errors import InputError, parse_choice


class LinkTarget(NamedTuple):
    id: str
    item: str  # as written in the field: the id with any remark, or a vocabulary term


def validate_field_value(view: View, id: str, name: str, value: Any) -> Value | None:
    """Return the normalized `value` for the field `name` of entry `id`, or raise `InputError`.

    None removes the field.
    """
    if not re.fullmatch(r"[a-z_][a-z0-9_-]*", name):
        raise InputError(f"{name!r} is not a field name: use lower-case letters, digits and _")
    if name in ("id", "number"):
        raise InputError(f"`{name}` is derived from the filename: `claimbook renumber` changes it")
    kind = view.kinds[ids.get_kind(id)]
    rule = kind.get_rule(name)
    if name == "title":
        if isinstance(value, list | tuple | dict | None) or not str(value).strip():
            raise InputError(f"title must be a non-empty string, got {value!r}")
        return " ".join(str(value).split())
    if value is None:
        if rule.required and not rule.advisory:
            raise InputError(
                f"`{name}` is required for a {ids.get_kind(id)}, and cannot be removed"
            )
        return None
    if rule.derived:
        raise InputError(f"a {ids.get_kind(id)}'s `{name}` is derived, and cannot be set")
    relation = kind.relations.get(name)
    values = _to_strings(name, value, split_commas=bool(rule.many) and not relation)
    if relation:
        if not isinstance(value, list | tuple):
            split_items = _split_list if relation.has_terms else references.split_relation_items
            values = split_items(_strip_brackets(values[0]))
        values = [target.item for target in resolve_targets(view, id, name, values)]
    elif rule.bounds:
        values = [_parse_integer(name, raw_value) for raw_value in values]
    elif name in references.PROSE_FIELDS:
        values = [luria_rules.link_citations(view, id, text) for text in values]
    elif allowed_values := kind.statuses if name == "status" else rule.allowed_values:
        values = [
            parse_choice(f"{ids.get_kind(id)} {name}", raw_value, allowed_values)
            for raw_value in values
        ]
    if rule.many or (rule.many is None and isinstance(value, list | tuple)):
        return values
    if len(values) != 1:
        raise InputError(f"`{name}` takes one value, got {len(values)}")
    return values[0]


def resolve_targets(view: View, source: str, name: str, items: Iterable[str]) -> list[LinkTarget]:
    """Return the distinct targets that `items` name, or raise `InputError`."""
    targets = (resolve_link_target(view, source, name, item) for item in items)
    return list({target.id: target for target in targets}.values())


def resolve_link_target(view: View, source: str, name: str, item: str) -> LinkTarget:
    """Return the entry that `item` names: an id, alias or term, possibly with a remark.

    Raises:
        InputError: If it does not exist, or the relation `name` of `source` does not allow it.
    """
    vocabulary, relation = view.vocabulary, view.kinds[ids.get_kind(source)].relations[name]
    item = item.strip()
    if relation.has_terms:
        return _resolve_term(view, source, name, item)
    raw_id = references.parse_target(item, relation)
    is_remote = ids.is_remote(raw_id, vocabulary.remotes)
    id = raw_id if is_remote else id_queries.resolve_id(view, raw_id)
    # luria has no row ids, and treats a row as its note.
    if not ids.has_kind(id, relation.targets, rows_are_claims=not vocabulary.is_luria_record):
        raise InputError(f"`{name}` must reference a {' or '.join(relation.targets)}, got {id}")
    if id == source:
        raise InputError(f"{id} cannot be linked to itself")
    return LinkTarget(id, item.replace(raw_id, id, 1))


def _resolve_term(view: View, source: str, name: str, item: str) -> LinkTarget:
    """Return the entry that has the term or the id `item`."""
    relation = view.kinds[ids.get_kind(source)].relations[name]
    prefix = format_term_alias(relation.targets[0], "")
    terms = {
        alias.removeprefix(prefix): id for alias, id in id_queries.get_aliases(view, prefix).items()
    }
    if item not in terms and ids.normalize_id(item):
        entry_id = id_queries.resolve_alias(view, item)
        item = next((term for term, id in terms.items() if id == entry_id), item)
    if item not in terms:
        if relation.is_open:
            return LinkTarget(prefix + item, item)
        item = parse_choice(f"{ids.get_kind(source)} {name}", item, terms)
    return LinkTarget(terms[item], item)


def _parse_integer(name: str, text: str) -> str:
    try:
        return Unquoted(int(text))
    except ValueError:
        raise InputError(f"`{name}` must be an integer, got {text!r}") from None


def _to_strings(name: str, value: Any, *, split_commas: bool) -> list[str]:
    if isinstance(value, dict):
        raise InputError(f"`{name}` must be a string or a list of strings, got {value!r}")
    if isinstance(value, list | tuple):
        return [str(item) for item in value]
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return _split_list(_strip_brackets(text)) if split_commas else [text]


def _strip_brackets(text: str) -> str:
    text = text.strip()
    return text[1:-1] if text.startswith("[") and text.endswith("]") else text


def _split_list(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]
