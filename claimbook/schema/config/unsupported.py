"""Finding the settings that are read but not applied, so that `check` can report them."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from claimbook.schema.config.settings import Config, KindSettings, LuriaConfig
from claimbook.schema.config.vocabulary import Vocabulary
from claimbook.schema.errors import Keys

type UnsupportedSetting = tuple[Keys, str]  # its path in the file, and the consequence

# luria's keys that affect only its pages and messages, or files that are not entries.
_DESCRIPTIVE_KEYS = {"title", "label", "blurb", "alert", "output"}
_IRRELEVANT_KEYS = {
    "": {
        *("issue_url", "stale_days", "load_bearing", "user_agent", "paths", "site", "repair"),
        *("fragments", "code", "checks", "roles", "chains", "views"),
    },
    "schemes": {
        *("templates", "cite", "axis", "group", "titles_generalize", "uniform_ok", "uniform_share"),
        "also_citable",
    },
    "relations": {"converse_label", "converse_blurb", "group"},
    "journals": {"granularity"},
    "patterns": {"layout", "facet_by"},
    "lint": {"narrow_terms", "divergent_relations", "describe", "describe_ok", "network"},
}
_UNEVALUATED_TABLES = {
    "coverage": "coverage rules are not evaluated",
    "logic": "logic programs are not evaluated",
    "extensions": "the checks of extensions are not run",
    "include_records": "nested records are not read: run claimbook in each of them",
}


def describe_unknown_keys(
    key_paths: Iterable[Keys], data: Mapping[str, Any]
) -> Iterator[UnsupportedSetting]:
    """Yield those of `key_paths` in luria's `data` that may affect links, statuses or validity."""
    for keys in key_paths:
        table = str(keys[0]) if len(keys) > 1 else ""
        if keys[-1] in _DESCRIPTIVE_KEYS or keys[-1] in _IRRELEVANT_KEYS.get(table, ()):
            continue
        if table or data.get(str(keys[0])):
            yield keys, _UNEVALUATED_TABLES.get(str(keys[0]), "this key is unknown, and is ignored")
    chains = data.get("chains")
    for name, chain in chains.items() if isinstance(chains, dict) else ():
        if isinstance(chain, dict) and chain.get("invariant"):
            yield ("chains", name, "invariant"), "the invariant of a chain is not checked"


def iter_unapplied_settings(config: Config, vocabulary: Vocabulary) -> Iterator[UnsupportedSetting]:
    """Yield the settings of the expanded `config` that have no effect on `vocabulary`."""
    for name, kind in config.kinds.items():
        for keys, message in _iter_unapplied_kind_settings(kind, config):
            yield ("kinds", name, *keys), message
    if isinstance(config, LuriaConfig):
        skipped = {pattern.name for pattern in vocabulary.patterns}
        skipped.update(config.lint.mute if config.lint else ())
        for name, pattern in config.patterns.items():
            if pattern.report and name not in skipped:
                message = (
                    "only a pattern of one typed link, with conditions on status, is evaluated"
                )
                yield ("patterns", name), message


def _iter_unapplied_kind_settings(
    kind: KindSettings, config: Config
) -> Iterator[UnsupportedSetting]:
    condition_fields = {
        name
        for field in (*kind.fields.values(), *kind.relations.values())
        for name in (*(field.required_when or ()), *(field.forbidden_when or ()))
    }
    for name, field in kind.fields.items():
        vocabulary = config.vocabularies.get(field.vocabulary)
        is_sourced = bool(vocabulary and vocabulary.source)
        is_constrained = field.vocabulary or field.groups or field.type or field.unique
        if field.type not in ("", "integer"):
            yield ("fields", name, "type"), f"the type {field.type!r} is not checked"
        elif not field.type and (field.min, field.max) != (None, None):
            yield ("fields", name), "`min` and `max` apply only with `type: integer`"
        if name == "status" and (field.derive or is_sourced):
            yield ("fields", name), "a derived or sourced status is read as it is written"
        elif field.derive and is_sourced:
            yield ("fields", name, "derive"), "a derived term does not create a link"
        elif field.source_relation and (is_constrained or name in condition_fields):
            yield ("fields", name, "from"), "a value derived from another entry is not checked"
        elif name == "tags" and "[" in field.source_relation:
            yield ("fields", name, "from"), "tags are inherited only through a whole relation"
    for name, relation in kind.relations.items():
        if relation.invariant:
            yield ("relations", name, "invariant"), "the invariant of a relation is not checked"
        if relation.explain == "stated":
            yield ("relations", name, "explain"), "`stated` is checked as `cited`"
