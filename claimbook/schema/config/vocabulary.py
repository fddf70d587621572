"""The resolved definitions of a record's kinds, fields and relations."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

CITES = "cites"  # the relation of an id cited in prose

Standing = Literal["in-force", "retired", "other"]
FieldCondition = Mapping[str, list[str]]  # true if each field has one of its listed values

_ACTIVE_STATUSES = ("Active", "Read", "Open", "Current", "Accepted")
_RETIRED_STATUSES = ("Superseded", "Rejected", "Unread", "Dissolved", "Done", "Dropped")


class Group(NamedTuple):
    """Fields, or values of one field, of which an entry may have a limited number."""

    name: str
    members: tuple[str, ...]
    require: str  # at-least-one, exactly-one or at-most-one; anything else allows any number
    excluded_by: tuple[str, ...] = ()  # the values that may not accompany a member


class FieldRule(NamedTuple):
    """The constraints on one field."""

    many: bool | None = None  # None: either one value or several
    required: bool = False
    required_when: FieldCondition | None = None
    forbidden_when: FieldCondition | None = None
    advisory: bool = False  # its absence is a warning, not an error
    allowed_values: tuple[str, ...] = ()  # empty allows any
    derived: bool = False  # computed from other fields, and never written
    template: str = ""  # the format string that derives it from the entry's own fields
    unique: bool = False
    default: tuple[str, ...] = ()
    bounds: tuple[int | None, int | None] | None = None  # inclusive; set only for an integer
    groups: tuple[Group, ...] = ()


class Relation(NamedTuple):
    """A field whose values are ids of other entries."""

    targets: tuple[str, ...] = ()  # allowed kinds or remotes; empty allows any
    converse_of: str = ""  # for a backward relation, the forward field on the target entry
    converse: str = ""  # the declared field for the same link on the target entry
    # The entry on which a new link is written. A relation with "none" is only read.
    stored_on: Literal["source", "target", "both", "none"] = "source"
    has_terms: bool = False  # its values are the terms of its targets, instead of their ids
    is_open: bool = False  # a term does not need an entry
    needs_citation: bool = False  # the body must cite each target


@dataclass(frozen=True)
class Kind:
    directory: str
    statuses: tuple[str, ...] = ()  # empty allows any
    active: str = ""  # the default status of a new entry
    in_force: tuple[str, ...] = ()  # if empty, `active` is the only status in force
    retired: tuple[str, ...] = _RETIRED_STATUSES
    retires_on: str = "Superseded"
    successor: str = "superseded_by"
    temporary_ids: bool = False
    tags_from: str = ""  # the relation from whose target the entry inherits tags
    sections: tuple[str, ...] = ()  # the initial headings of a new entry
    relations: Mapping[str, Relation] = field(default_factory=dict)
    rules: Mapping[str, FieldRule] = field(default_factory=dict)
    field_groups: tuple[Group, ...] = ()
    alias: str = ""  # the format string for another name of an entry
    term_fields: tuple[str, ...] = ()  # the fields whose value is an entry's term in a vocabulary
    heading: str = "{code}: {title}"

    def get_rule(self, name: str) -> FieldRule:
        """Return the rule of the field `name`. An undeclared relation is multi-valued."""
        return self.rules.get(name) or FieldRule(many=True if name in self.relations else None)

    def normalize_status(self, status: str) -> str:
        """Return `status` in its declared letter case, or unchanged if it is undeclared."""
        return next(
            (name for name in self.statuses if name.casefold() == status.casefold()), status
        )

    def get_standing(self, status: str) -> Standing:
        """Classify `status` case-insensitively as in force, retired or other."""
        normalized = status.casefold()
        in_force = self.in_force or ((self.active,) if self.active else _ACTIVE_STATUSES)
        if any(normalized == name.casefold() for name in in_force):
            return "in-force"
        # "Superseded by CLAIM-7" is an invalid status, but must still count as retired.
        first_word = normalized.partition(" ")[0].rstrip(",;:")
        is_retired = any(name.casefold() in (normalized, first_word) for name in self.retired)
        return "retired" if is_retired else "other"


class Pattern(NamedTuple):
    """A kind of link that the record reports, by the kinds and statuses of its two entries."""

    name: str
    holders: Mapping[str, frozenset[str]]  # the matching statuses of each kind that has the field
    fields: tuple[str, ...]
    targets: Mapping[str, frozenset[str]]
    is_reversed: bool  # a match is reported on the target instead of the holder
    is_dated: bool = False  # only a directive with an expiry date acknowledges a match
    max_matches: int | None = None  # more matches are errors; None means that they are warnings


class UnappliedSetting(NamedTuple):
    """A setting that is unknown, or that has no effect here."""

    path: str
    line: int
    message: str


@dataclass(frozen=True)
class Vocabulary:
    kinds: Mapping[str, Kind]
    reliance: tuple[str, ...]
    remotes: tuple[str, ...] = ()  # the prefixes of other records' ids
    is_luria_record: bool = False  # luria reads this record too
    journals: tuple[str, ...] = ()  # the directories of dated files that cite entries
    patterns: tuple[Pattern, ...] = ()
    # Each directive that acknowledges a retired dependency, and whether it needs an expiry date.
    risk_directives: Mapping[str, bool] = field(default_factory=lambda: {"inactive-ok": False})
    unapplied_settings: tuple[UnappliedSetting, ...] = ()


def format_term_alias(kind: str, term: str) -> str:
    """Return the name under which the entry of `kind` that defines `term` is indexed."""
    return f"{kind}:{term}"


def format_pattern_directive(pattern_name: str) -> str:
    """Return the name under which a `pattern-ok` directive for `pattern_name` is indexed."""
    return f"pattern-ok {pattern_name}"
