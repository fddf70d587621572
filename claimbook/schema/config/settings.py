"""The settings in `claimbook.yaml` and `luria.yaml`, which declare kinds with one syntax."""

import re
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AliasChoices, BeforeValidator, Field, model_validator

from claimbook.schema.base import Model


def _validate_kind_name(name: str) -> str:
    if not re.fullmatch("[A-Za-z]+", name):
        raise ValueError(f"a kind name must contain only ASCII letters, got {name!r}")
    return name.upper()


def _validate_relative_directory(directory: str) -> str:
    path = PurePosixPath(directory.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or not path.parts:
        raise ValueError(
            f"expected a directory inside the record, such as record/cases.d, got {directory!r}"
        )
    return str(path)


def _to_list(value: Any) -> Any:
    """Return a list for one string, or for the keys of a mapping."""
    return [value] if isinstance(value, str) else list(value) if isinstance(value, dict) else value


def _create_shorthand_validator(key: str) -> BeforeValidator:
    """Return a validator that reads a string as the mapping `{key: string}`."""
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str) else value)


StringList = Annotated[list[str], BeforeValidator(_to_list)]
KindName = Annotated[str, AfterValidator(_validate_kind_name)]
Directory = Annotated[str, AfterValidator(_validate_relative_directory)]


class TermSettings(Model):
    primary_for: StringList = []  # the kinds whose value groups contain the term by default


class SourceSettings(Model):
    scheme: KindName
    key: str = "slug"  # the field that contains each entry's term


class VocabularySettings(Model):
    """A set of terms: either listed, or one for each entry of a kind."""

    terms: dict[str, TermSettings] = {}
    source: Annotated[SourceSettings, _create_shorthand_validator("scheme")] | None = None

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, value: Any) -> Any:
        """Accept the terms alone, as a list or a mapping. A term's description is dropped."""
        if isinstance(value, dict) and "source" in value and _is_source(value["source"]):
            return value
        is_nested = isinstance(value, dict) and isinstance(value.get("terms"), dict | list)
        settings = value if is_nested else {"terms": value or []}
        terms = settings["terms"]
        if isinstance(terms, list) and all(isinstance(term, str) for term in terms):
            terms = dict.fromkeys(terms)
        if isinstance(terms, dict):
            terms = {
                term: {"primary_for": detail.get("primary_for") or []}
                if isinstance(detail, dict)
                else {}
                for term, detail in terms.items()
            }
        return settings | {"terms": terms}


def _is_source(value: Any) -> bool:
    """Distinguish the setting `source` from a term of that name, which has a description."""
    return (
        "scheme" in value if isinstance(value, dict) else isinstance(value, str) and value.isalpha()
    )


class ValueGroupSettings(Model):
    tags: StringList = []
    require: Literal["any", "at-most-one", "exactly-one"] = "any"
    excluded_by: StringList = []


class FieldSettings(Model):
    many: bool = False
    required: bool = False
    required_when: dict[str, StringList] | None = None
    forbidden_when: dict[str, StringList] | None = None
    unique: bool = False
    vocabulary: str = ""
    closed: bool = True
    groups: dict[str, ValueGroupSettings] = {}
    default: StringList = []
    type: str = ""
    min: int | None = None
    max: int | None = None
    derive: str = ""
    source_relation: str = Field("", alias="from")


class RelationSettings(FieldSettings):
    scheme: StringList = []
    converse: str = ""
    derived: bool = False
    complete: bool = False
    explain: str = ""
    invariant: str = ""


class SharedRelationSettings(Model):
    """A relation that is declared once for all of its kinds."""

    field: str
    between: dict[KindName, StringList]
    converse: str = ""
    derived: Literal["", "converse", "field"] = ""
    many: bool = False
    required: bool = False
    complete: bool = False
    explain: str = ""
    invariant: str = ""


class FieldGroupSettings(Model):
    fields: StringList = []
    require: Literal["", "at-least-one", "exactly-one", "at-most-one"] = ""
    unique: bool = False


class KindSettings(Model):
    dir: Directory = ""
    statuses: StringList = []
    active: str = ""
    retired: StringList = []
    retires_on: str = ""
    successor: str = ""
    influence: str = ""
    allocate: str = ""
    alias: str = ""
    heading: str = ""
    render: str = ""  # only identifies an older luria layout
    requires: StringList = []
    use: StringList = []
    fields: dict[str, FieldSettings] = {}
    field_groups: dict[str, FieldGroupSettings] = {}
    relations: dict[str, RelationSettings] = Field(
        {}, validation_alias=AliasChoices("relations", "references")
    )


class JournalSettings(Model):
    dir: Directory


class Config(Model):
    title: str = ""  # of the site
    default_profile: str = ""
    publish_sources: StringList = []  # globs of files that a page shows if its run read them
    example: bool = False  # the record was created from the example, so `demo` may reuse it
    kinds: dict[KindName, KindSettings] = Field(
        {}, validation_alias=AliasChoices("kinds", "schemes")
    )
    vocabularies: dict[str, VocabularySettings] = {}
    fields: dict[str, FieldSettings] = {}
    relations: dict[str, SharedRelationSettings] = {}
    journals: dict[str, JournalSettings] | None = None
    reliance: StringList | None = None
    remotes: StringList = []


class PatternSettings(Model):
    match: str
    report: bool = False
    acknowledgement: Literal["any", "dated"] = "any"


class LintSettings(Model):
    fail_on: StringList = []
    mute: StringList = []
    baseline: dict[str, int] = {}


class LuriaConfig(Config):
    pending: str = ""  # the name of the status group that means undecided
    patterns: dict[str, Annotated[PatternSettings, _create_shorthand_validator("match")]] = {}
    lint: LintSettings | None = None
