"""Classifying the edits to a claim's binding by whether they make it easier to pass."""

import json
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from itertools import product
from typing import Any, NamedTuple

from claimbook.query.revisions.implication import is_implied
from claimbook.schema.evidence.condition import parse_condition
from claimbook.schema.results import ChangeType

type Definition = Mapping[str, Any]  # one piece of evidence, as JSON

_CONDITION_KEYS = ("holds_if", "preconditions")
_DESCRIPTIVE_KEYS = {"where", "quote"}  # of a reported number


class BindingEdit(NamedTuple):
    type: ChangeType
    key: str
    before: str
    after: str


def compare_bindings(
    old: Mapping[str, Definition], new: Mapping[str, Definition]
) -> Iterator[BindingEdit]:
    """Yield the edits between two sets of pieces of evidence, each keyed by its name."""
    old = _follow_renames(old, new)
    for name in {**old, **new}:
        label = f"evidence {name}".strip()
        if name not in new:
            yield BindingEdit("criteria-loosened", label, _summarize_definition(old[name]), "")
        elif name not in old:
            yield BindingEdit("criteria-tightened", label, "", _summarize_definition(new[name]))
        else:
            for edit in _compare_definitions(old[name], new[name]):
                yield edit._replace(key=f"{name}: {edit.key}") if name else edit


def _follow_renames(
    old: Mapping[str, Definition], new: Mapping[str, Definition]
) -> dict[str, Definition]:
    """Return `old` with the new name of a claim's only piece, and of each unchanged piece."""
    renamed = dict(old)
    for old_name, new_name in product(old, new):
        if old_name in renamed and old_name not in new and new_name not in renamed:
            is_unchanged = not any(_compare_definitions(old[old_name], new[new_name]))
            if is_unchanged or len(old) == len(new) == 1:
                renamed[new_name] = renamed.pop(old_name)
    return renamed


def _compare_definitions(old: Definition, new: Definition) -> Iterator[BindingEdit]:
    old, new = _add_effective_seeds(old), _add_effective_seeds(new)
    for key in {**old, **new}:
        before, after = old.get(key), new.get(key)
        if _format_value(before) == _format_value(after) or key == "name":
            continue
        if key in _CONDITION_KEYS and _has_lifted_default(key, old, new):
            yield BindingEdit(
                "criteria-loosened", key, "; ".join(before or []), "; ".join(new[key])
            )
        elif key in _CONDITION_KEYS:
            yield from _compare_conditions(key, before or [], after or [])
        elif key in ("reported", "controls", "setting"):
            yield from _compare_mappings(key, before or {}, after or {})
        elif key in ("seeds", "inputs"):
            yield from _compare_members(key, before or [], after or [])
        elif key == "profiles":
            yield from _compare_profiles(old, new)
        else:
            yield BindingEdit("binding-modified", key, _format_value(before), _format_value(after))


def _add_effective_seeds(definition: Definition) -> Definition:
    """Return `definition` with `seeds`, which defaults to the parameter `seed` alone."""
    seeds = definition.get("seeds") or [definition.get("params", {}).get("seed", 0)]
    return {**definition, "seeds": seeds}


def _has_lifted_default(key: str, old: Definition, new: Definition) -> bool:
    """Return whether the new conditions under `key` disable a rule that applies without them."""
    # A number that differs contradicts a claim only if the claim has no condition.
    if key == "holds_if" and old.get("reported") and not old.get(key):
        return True
    # A non-zero exit status is an error unless a condition names it.
    return _names_exit_status(new, [key]) and not _names_exit_status(old, _CONDITION_KEYS)


def _names_exit_status(definition: Definition, keys: Iterable[str]) -> bool:
    conditions = (condition for key in keys for condition in definition.get(key, ()))
    return any("exit_status" in parse_condition(condition).names for condition in conditions)


def _compare_conditions(key: str, old: list[str], new: list[str]) -> Iterator[BindingEdit]:
    """Report as loosened every old condition that the new ones do not provably imply."""
    lost = [condition for condition in old if not is_implied(condition, new)]
    if lost or not all(is_implied(condition, old) for condition in new):
        before = "; ".join(lost or (condition for condition in old if condition not in new))
        after = "; ".join(condition for condition in new if condition not in old)
        yield BindingEdit("criteria-loosened" if lost else "criteria-tightened", key, before, after)


def _compare_mappings(key: str, old: Definition, new: Definition) -> Iterator[BindingEdit]:
    for name in {**old, **new}:
        before, after = (_format_item(key, items, name) for items in (old, new))
        if before == after:
            continue
        type: ChangeType = "criteria-loosened"
        if name not in old or (
            key == "reported" and name in new and _is_narrower(old[name], new[name])
        ):
            type = "criteria-tightened"
        yield BindingEdit(type, f"{key}.{name}", before, after)


def _is_narrower(old: Definition, new: Definition) -> bool:
    """Return whether every value that agrees with the number `new` also agrees with `old`."""
    if old.get("within") is None or new.get("within") is None:
        return False  # without `within`, the tolerance can depend on the runs
    shift = abs(Decimal(new["value"]) - Decimal(old["value"]))
    return shift + Decimal(new["within"]) <= Decimal(old["within"])


def _compare_members(key: str, old: list[Any], new: list[Any]) -> Iterator[BindingEdit]:
    is_removed = any(member not in new for member in old)
    if is_removed or any(member not in old for member in new):
        type: ChangeType = "criteria-loosened" if is_removed else "criteria-tightened"
        yield BindingEdit(type, key, _format_value(old), _format_value(new))


def _compare_profiles(old: Definition, new: Definition) -> Iterator[BindingEdit]:
    old_profiles, new_profiles = old.get("profiles") or {}, new.get("profiles") or {}
    for name in {**old_profiles, **new_profiles}:
        before, after = dict(old_profiles.get(name, {})), dict(new_profiles.get(name, {}))
        seeds: list[Any] = [before.get("seeds", old["seeds"]), after.get("seeds", new["seeds"])]
        # Unless it is a list, `seeds` in a profile is an ordinary parameter.
        if "seeds" in before | after and all(isinstance(value, list) for value in seeds):
            yield from _compare_members(f"profiles.{name}.seeds", *seeds)
            before.pop("seeds", None)
            after.pop("seeds", None)
        old_text, new_text = _format_value(before), _format_value(after)
        if old_text != new_text:
            yield BindingEdit("binding-modified", f"profiles.{name}", old_text, new_text)


def _format_item(key: str, items: Definition, name: str) -> str:
    if name not in items:
        return ""
    if key != "reported":
        return json.dumps(items[name], ensure_ascii=False, sort_keys=True)
    return ", ".join(
        f"{field} {_format_value(value)}"
        for field, value in items[name].items()
        if value is not None and field not in _DESCRIPTIVE_KEYS
    )


def _summarize_definition(definition: Definition) -> str:
    return ", ".join(
        f"{key}: {text}" for key, value in definition.items() if (text := _format_value(value))
    )


def _format_value(value: Any) -> str:
    if value in (None, [], {}):
        return ""
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, sort_keys=True)
