"""Expanding shared fields and relations, and luria's defaults, into each kind's own settings."""

from collections import defaultdict
from collections.abc import Iterator

from claimbook.schema.base import Model
from claimbook.schema.config.settings import (
    Config,
    FieldSettings,
    JournalSettings,
    KindSettings,
    LuriaConfig,
    RelationSettings,
    SharedRelationSettings,
)


class SettingsError(ValueError):
    """A setting that refers to something undeclared. `keys` is its path in the file."""

    def __init__(self, message: str, *keys: str) -> None:
        super().__init__(message)
        self.keys = keys


def expand_settings[C: Config](config: C) -> C:
    """Return `config` with every field and relation declared in full on each of its kinds.

    Raises:
        SettingsError: If a kind uses an undeclared field or vocabulary.
    """
    shared_relations: dict[str, dict[str, RelationSettings]] = defaultdict(dict)
    for shared in config.relations.values():
        for kind, name, relation in _expand_relation(shared, config):
            if previous := shared_relations[kind].get(name):
                targets = list(dict.fromkeys([*previous.scheme, *relation.scheme]))
                relation = previous.model_copy(update={"scheme": targets})
            shared_relations[kind][name] = relation
    kinds = {}
    for kind in dict.fromkeys([*config.kinds, *shared_relations]):
        settings = config.kinds.get(kind) or KindSettings()
        relations = _merge_declarations(shared_relations[kind], settings.relations)
        kinds[kind] = settings.model_copy(
            update={"fields": _expand_fields(kind, settings, config), "relations": relations}
        )
    expanded = config.model_copy(update={"kinds": kinds})
    return _apply_luria_defaults(expanded) if isinstance(config, LuriaConfig) else expanded


def _expand_fields(kind: str, settings: KindSettings, config: Config) -> dict[str, FieldSettings]:
    for name in settings.use:
        if name not in config.fields:
            message = f"{kind} uses `{name}`, which the top-level `fields` does not declare"
            raise SettingsError(message, "kinds", kind, "use")
    fields = _merge_declarations(
        {name: config.fields[name] for name in settings.use}, settings.fields
    )
    for name, field in fields.items():
        if field.vocabulary and field.vocabulary not in config.vocabularies:
            message = f"`{name}` of {kind} has the undeclared vocabulary {field.vocabulary!r}"
            raise SettingsError(message, "kinds", kind, "fields", name)
    return fields


def _merge_declarations[M: Model](shared: dict[str, M], own: dict[str, M]) -> dict[str, M]:
    """Return both sets of declarations. The keys that one in `own` sets override `shared`."""
    return shared | {
        name: shared[name].model_copy(
            update={key: getattr(settings, key) for key in settings.model_fields_set}
        )
        if name in shared
        else settings
        for name, settings in own.items()
    }


def _expand_relation(
    shared: SharedRelationSettings, config: Config
) -> Iterator[tuple[str, str, RelationSettings]]:
    """Yield the kind, field name and settings of both ends of each pair in `shared.between`."""
    common = shared.model_dump(exclude={"field", "between", "derived"}, exclude_unset=True)
    forward = RelationSettings(**common, derived=shared.derived == "field")
    backward = forward
    if shared.converse != shared.field:
        backward = RelationSettings(
            converse=shared.field,
            many=True,
            required=False,
            derived=shared.derived == "converse",
            complete=shared.complete,
        )
    for source, targets in shared.between.items():
        yield source, shared.field, forward.model_copy(update={"scheme": targets})
        for target in map(str.upper, targets if shared.converse else ()):
            if target not in config.remotes:
                yield target, shared.converse, backward.model_copy(update={"scheme": [source]})


def is_legacy_layout(config: Config) -> bool:
    """Return whether `config` has settings that luria 3.5 no longer accepts."""
    return any(
        kind.active or kind.retires_on or kind.render == "index" for kind in config.kinds.values()
    )


def _apply_luria_defaults[C: Config](config: C) -> C:
    """Return `config` with the defaults in which luria differs from `claimbook.yaml`."""
    default_allocation = "" if is_legacy_layout(config) else "merge"
    kinds = {
        name: kind.model_copy(
            update={
                "allocate": kind.allocate or default_allocation,
                "relations": {
                    field: _require_by_default(relation)
                    for field, relation in kind.relations.items()
                },
                "field_groups": {
                    key: group.model_copy(update={"require": group.require or "at-least-one"})
                    for key, group in kind.field_groups.items()
                },
            }
        )
        for name, kind in config.kinds.items()
    }
    default_journals = {"devlog": JournalSettings(dir="record/devlog.d")}
    journals = default_journals if config.journals is None else config.journals
    return config.model_copy(update={"kinds": kinds, "journals": journals})


def _require_by_default(relation: RelationSettings) -> RelationSettings:
    is_optional = relation.derived or relation.required_when or relation.forbidden_when
    if is_optional or "required" in relation.model_fields_set:
        return relation
    return relation.model_copy(update={"required": True})
