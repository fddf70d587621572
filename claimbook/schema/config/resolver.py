"""Resolving a record's settings to its vocabulary."""

from dataclasses import replace
from typing import Literal

from claimbook.schema.config import defaults
from claimbook.schema.config.expansion import is_legacy_layout
from claimbook.schema.config.settings import (
    Config,
    FieldSettings,
    KindSettings,
    LuriaConfig,
    RelationSettings,
    SourceSettings,
    VocabularySettings,
)
from claimbook.schema.config.vocabulary import FieldRule, Group, Kind, Relation, Vocabulary


def resolve_vocabulary(base: Vocabulary, config: Config) -> Vocabulary:
    """Return `base` extended by `config`, which is a result of `expand_settings`.

    A luria config that declares kinds replaces those of `base`.
    """
    is_luria_config = isinstance(config, LuriaConfig)
    reliance = base.reliance if config.reliance is None else tuple(config.reliance)
    replaces_base = is_luria_config and bool(config.kinds)
    kinds = {} if replaces_base else dict(base.kinds)
    for name, settings in config.kinds.items():
        kind = base.kinds.get(name) or defaults.create_default_kind(name)
        if replaces_base:
            kind = replace(kind, relations={}, rules=defaults.COMMON_RULES)
        kind = replace(
            kind,
            directory=settings.dir or kind.directory,
            temporary_ids=settings.allocate == "merge" if settings.allocate else kind.temporary_ids,
            alias=settings.alias or kind.alias,
            heading=settings.heading or kind.heading,
        )
        kind = _apply_status_settings(kind, settings, config)
        kinds[name] = _apply_field_settings(name, kind, settings, config)
    for vocabulary in config.vocabularies.values():
        if source := vocabulary.source:
            kind = kinds.get(source.scheme) or defaults.create_default_kind(source.scheme)
            kinds[source.scheme] = replace(kind, term_fields=(*kind.term_fields, source.key))
    relations = _resolve_relations(kinds, config, reliance, replaces_base=replaces_base)
    return replace(
        base,
        kinds={name: replace(kind, relations=relations[name]) for name, kind in kinds.items()},
        reliance=reliance,
        remotes=(*base.remotes, *map(str.upper, config.remotes)),
        is_luria_record=base.is_luria_record or is_luria_config,
        journals=(*base.journals, *(journal.dir for journal in (config.journals or {}).values())),
    )


def _get_vocabulary(field: FieldSettings, config: Config) -> VocabularySettings:
    return config.vocabularies.get(field.vocabulary) or VocabularySettings()


def _apply_status_settings(kind: Kind, settings: KindSettings, config: Config) -> Kind:
    status = settings.fields.get("status") or FieldSettings()
    groups = {name: group.tags for name, group in status.groups.items()}
    declared = settings.statuses or list(_get_vocabulary(status, config).terms)
    retired = settings.retired or groups.get("retired", [])
    undecided_group = config.pending if isinstance(config, LuriaConfig) else ""
    not_in_force = [*retired, *groups.get(undecided_group or "undecided", [])]
    in_force = groups.get("in_force") or [
        name for name in groups.get("citable", []) if name not in not_in_force
    ]
    candidates = in_force or [name for name in declared if name not in not_in_force] or declared
    active = settings.active or (candidates[0] if candidates else kind.active)
    active = next((name for name in declared if name.casefold() == active.casefold()), active)
    successor = settings.successor or kind.successor
    condition = (settings.relations.get(successor) or FieldSettings()).required_when or {}
    retires_on = settings.retires_on or (condition.get("status") or [kind.retires_on])[0]
    statuses = declared or (kind.statuses and (*kind.statuses, retires_on))
    if "retired" not in groups:
        retired = [*(retired or kind.retired), retires_on, *condition.get("status", ())]
    return replace(
        kind,
        statuses=tuple(dict.fromkeys([active, *statuses, *settings.retired])) if statuses else (),
        active=active,
        in_force=tuple(in_force) or (() if declared or settings.active else kind.in_force),
        retired=tuple(retired),
        retires_on=retires_on,
        successor=successor,
    )


def _apply_field_settings(name: str, kind: Kind, settings: KindSettings, config: Config) -> Kind:
    declared = {**settings.fields, **settings.relations}
    rules = {
        **kind.rules,
        **{key: _create_field_rule(name, field, config) for key, field in declared.items()},
    }
    rules["title"] = defaults.COMMON_RULES["title"]._replace(unique=rules["title"].unique)
    rules["status"] = defaults.COMMON_RULES["status"]
    for key in settings.requires:
        rules[key] = rules.get(key, FieldRule())._replace(required=True, advisory=False)
    groups = settings.field_groups
    for key in (key for group in groups.values() if group.unique for key in group.fields):
        rules[key] = rules.get(key, FieldRule())._replace(unique=True)
    field_groups = (Group(key, tuple(group.fields), group.require) for key, group in groups.items())
    tags = settings.fields.get("tags")
    return replace(
        kind,
        rules=rules,
        field_groups=(*kind.field_groups, *field_groups),
        tags_from=tags.source_relation if tags and tags.derive == "{tags}" else kind.tags_from,
    )


def _create_field_rule(kind_name: str, settings: FieldSettings, config: Config) -> FieldRule:
    terms, is_integer = _get_vocabulary(settings, config).terms, settings.type == "integer"
    primary_terms = [
        term for term, detail in terms.items() if kind_name in map(str.upper, detail.primary_for)
    ]
    # For an untyped field, `many: false` is a default, not a constraint.
    is_typed = bool(settings.vocabulary) or is_integer or isinstance(settings, RelationSettings)
    return FieldRule(
        many=settings.many if settings.many or is_typed else None,
        required=settings.required,
        required_when=settings.required_when,
        forbidden_when=settings.forbidden_when,
        allowed_values=tuple(terms) if settings.closed else (),
        derived=bool(settings.derive),
        template="" if settings.source_relation else settings.derive,
        unique=settings.unique,
        default=tuple(settings.default),
        bounds=(settings.min, settings.max) if is_integer else None,
        groups=tuple(
            Group(name, tuple(group.tags or primary_terms), group.require, tuple(group.excluded_by))
            for name, group in settings.groups.items()
            if group.require != "any" or group.excluded_by
        ),
    )


def _resolve_relations(
    kinds: dict[str, Kind], config: Config, reliance: tuple[str, ...], *, replaces_base: bool
) -> dict[str, dict[str, Relation]]:
    # luria ignores an undeclared field. It is still read, so that a dependency is never lost.
    implicit = Relation(stored_on="none" if replaces_base else "source")
    has_builtin_successor = is_legacy_layout(config) or not any(
        settings.successor in settings.relations for settings in config.kinds.values()
    )
    relations_by_kind = {}
    for name, kind in kinds.items():
        settings = config.kinds.get(name) or KindSettings()
        relations = dict.fromkeys(reliance, implicit)
        relations[kind.successor] = Relation() if has_builtin_successor else implicit
        if settings.influence:
            relations[settings.influence] = Relation()
        if replaces_base:
            relations = {
                key: value for key, value in relations.items() if key not in settings.fields
            }
        elif config.reliance is not None:
            kind = replace(kind, relations=_make_writable(kind, reliance))
        relations_by_kind[name] = relations | dict(kind.relations)
        for key, field in settings.fields.items():
            if (source := _get_vocabulary(field, config).source) and key != "status":
                relations_by_kind[name][key] = _create_term_relation(source, field)
    declared_names = {name for settings in config.kinds.values() for name in settings.relations}
    for name, settings in config.kinds.items():
        for key, declaration in settings.relations.items():
            relation = _create_relation(key, declaration, config, reliance, declared_names)
            relations_by_kind[name][key] = relation
            if relation.converse not in ("", key):
                for target in relations_by_kind.keys() & (relation.targets or kinds):
                    relations_by_kind[target].setdefault(
                        relation.converse, _reverse_relation(key, relation)
                    )
    return relations_by_kind


def _make_writable(kind: Kind, names: tuple[str, ...]) -> dict[str, Relation]:
    """Return the relations of `kind`, in which those in `names` are no longer only read."""
    return {
        name: Relation() if name in names and relation.stored_on == "none" else relation
        for name, relation in kind.relations.items()
    }


def _create_term_relation(source: SourceSettings, field: FieldSettings) -> Relation:
    return Relation((source.scheme,), has_terms=True, is_open=not field.closed)


def _create_relation(
    name: str,
    settings: RelationSettings,
    config: Config,
    reliance: tuple[str, ...],
    declared_names: set[str],
) -> Relation:
    def get_direction_rank(name: str, is_derived: bool) -> tuple[bool | str, ...]:
        """Return a sort key. Of two converse relations, the greater is the backward one."""
        flags = name not in reliance, is_derived, name not in defaults.RELATIONS
        return *flags, name not in declared_names, name.endswith("_by"), name

    targets, converse = tuple(map(str.upper, settings.scheme)), settings.converse
    converses = [
        config.kinds[target].relations[converse]
        for target in config.kinds.keys() & (targets or config.kinds)
        if converse in config.kinds[target].relations
    ]
    is_converse_derived = any(other.derived for other in converses)
    is_backward = bool(converse) and (
        get_direction_rank(name, settings.derived)
        > get_direction_rank(converse, is_converse_derived)
    )
    stored_on: Literal["source", "target", "both"] = "source"
    if converse and any(side.complete for side in (settings, *converses)):
        stored_on = "both"
    elif converse and not is_converse_derived:
        # luria accepts either side of a pair without a derived side, and may require this one.
        prefers_forward = is_backward and not isinstance(config, LuriaConfig)
        stored_on = "target" if settings.derived or prefers_forward else "source"
    return Relation(
        targets,
        converse if is_backward else "",
        converse,
        stored_on,
        needs_citation=settings.explain.lower() not in ("", "false"),
    )


def _reverse_relation(name: str, relation: Relation) -> Relation:
    """Return the converse of the relation `name`, for a target kind that does not declare it."""
    reversed_relation = Relation((), "" if relation.converse_of else name, name, relation.stored_on)
    if relation.stored_on == "both":
        return reversed_relation
    return reversed_relation._replace(
        stored_on="target" if relation.stored_on == "source" else "source"
    )
