"""Validating an entry's fields against the rules of its kind."""

import re
from collections.abc import Iterator, Mapping
from string import Formatter
from typing import Any, Literal

from claimbook.record.formats.front_matter import to_list
from claimbook.record.formats.yaml_document import Document
from claimbook.schema import ids
from claimbook.schema.config.vocabulary import FieldCondition, FieldRule, Group, Kind
from claimbook.schema.entry import Entry, Finding
from claimbook.schema.formatting import format_truncated_list

Violation = tuple[str, str, str]  # the rule, the field and the message

_INTEGER = re.compile(r"[-+]?[0-9]{1,100}")


def validate_fields(entry: Entry, header: Document, kind: Kind) -> Iterator[Finding]:
    """Yield a finding for each violation of the rules of `kind`, at the field's line."""
    for rule, name, message in _find_violations(entry, kind):
        is_advisory = rule == "missing-field" and kind.get_rule(name).advisory
        severity: Literal["error", "warning"] = "warning" if is_advisory else "error"
        line = header.get_line(name) if name in header.data else 1
        yield Finding(rule=rule, severity=severity, path=entry.path, line=line, message=message)


def _find_violations(entry: Entry, kind: Kind) -> Iterator[Violation]:
    fields = _compute_effective_fields(entry.fields, kind)
    if entry.status and kind.statuses and entry.status not in kind.statuses:
        message = f"{entry.status!r} is not a {entry.kind} status ({', '.join(kind.statuses)})"
        yield "unknown-status", "status", message
    number = str(fields.get("number") or "")
    if number.isdecimal() and ids.normalize_id(f"{entry.kind}-{number}") != entry.id:
        yield "wrong-number", "number", f"`number` is {number}, but the file is {entry.id}"
    for group in kind.field_groups:
        present = [name for name in group.members if to_list(fields.get(name))]
        yield from _find_group_violations(entry, group, present, present[-1] if present else "")
    for name, rule in kind.rules.items():
        if name not in fields and not (rule.required or rule.required_when or rule.groups):
            continue
        if rule.derived and to_list(entry.fields.get(name)):
            yield "bad-value", name, f"a {entry.kind}'s `{name}` is derived, and may not be written"
        elif rule.template or not rule.derived:
            yield from _find_field_violations(entry, fields, name, rule)


def render_template(template: str, values: Mapping[str, Any]) -> Any:
    """Return the format string `template` applied to `values`, or None if one is missing.

    A template that is exactly one placeholder returns its value, which may be a list.
    """
    present = {name: value for name, value in values.items() if to_list(value)}
    try:
        if match := re.fullmatch(r"\{([^{}:!]+)\}", template):
            return Formatter().get_field(match[1], (), present)[0]
        return template.format_map(present).strip()
    except LookupError, AttributeError, TypeError, ValueError:
        return None


def _compute_effective_fields(fields: dict[str, Any], kind: Kind) -> dict[str, Any]:
    """Return `fields` with defaults, and with the values that are derived from them."""
    effective = dict(fields)
    for name, rule in kind.rules.items():
        if rule.template:
            effective[name] = render_template(rule.template, fields)
        elif rule.default and not to_list(fields.get(name)):
            effective[name] = list(rule.default) if rule.many else rule.default[0]
    return effective


def _find_field_violations(
    entry: Entry, fields: dict[str, Any], name: str, rule: FieldRule
) -> Iterator[Violation]:
    values = to_list(fields[name]) if name in fields else []
    for group in rule.groups:
        present = [value for value in group.members if value in values]
        yield from _find_group_violations(entry, group, present, name)
        if present and (excluding := [value for value in group.excluded_by if value in values]):
            yield "bad-value", name, f"`{name}` may not have both {excluding[0]} and {present[0]}"
    if not values:
        if rule.required:
            yield "missing-field", name, f"{entry.id} has no `{name}`"
        elif rule.required_when and (cause := _describe_met_condition(rule.required_when, fields)):
            yield "missing-field", name, f"{entry.id} has {cause}, but no `{name}`"
        return
    if rule.forbidden_when and (cause := _describe_met_condition(rule.forbidden_when, fields)):
        yield "bad-value", name, f"an entry with {cause} may not have `{name}`"
    if rule.many is False and len(values) > 1:
        yield "bad-value", name, f"`{name}` takes one value, got {len(values)}"
    elif rule.bounds and (message := _describe_invalid_integer(fields[name], *rule.bounds)):
        yield "bad-value", name, f"`{name}` must be {message}, got {fields[name]!r}"
    for value in values if rule.allowed_values else ():
        if value not in rule.allowed_values and str(value).casefold() not in map(
            str.casefold, rule.allowed_values
        ):
            allowed = format_truncated_list(list(rule.allowed_values), 8)
            yield "bad-value", name, f"{value!r} is not an allowed value of `{name}` ({allowed})"


def _describe_invalid_integer(value: Any, minimum: int | None, maximum: int | None) -> str:
    """Return the requirement that `value` violates, or ""."""
    if not isinstance(value, str) or not _INTEGER.fullmatch(value):
        return "an integer"
    if minimum is not None and int(value) < minimum:
        return f"at least {minimum}"
    return f"at most {maximum}" if maximum is not None and int(value) > maximum else ""


def _find_group_violations(
    entry: Entry, group: Group, present: list[str], field_name: str
) -> Iterator[Violation]:
    if not present and group.require in ("at-least-one", "exactly-one"):
        members = format_truncated_list([f"`{member}`" for member in group.members], 8)
        yield "missing-field", field_name, f"{entry.id} needs one of {members}"
    if len(present) > 1 and group.require in ("at-most-one", "exactly-one"):
        message = f"the group `{group.name}` allows only one of `{'`, `'.join(present)}`"
        yield "bad-value", field_name, message


def _describe_met_condition(condition: FieldCondition, fields: dict[str, Any]) -> str:
    """Return a description of `condition` if `fields` satisfy it, and otherwise ""."""
    causes = []
    for name, expected in condition.items():
        actual = {str(value).casefold() for value in to_list(fields.get(name))}
        if not (matches := [value for value in expected if value.casefold() in actual]):
            return ""
        causes.append(f"`{name}: {matches[0]}`")
    return " and ".join(causes)
