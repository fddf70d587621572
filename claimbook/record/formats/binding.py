"""Parsing and serializing the bindings in `evidence/ID.yaml`."""

import re
from itertools import pairwise
from typing import Any, NamedTuple

import yaml

from claimbook.record.formats import yaml_document
from claimbook.record.formats.yaml_document import Document, Unquoted
from claimbook.schema import ids
from claimbook.schema.errors import InputError
from claimbook.schema.evidence.binding import NUMBER, Binding
from claimbook.schema.evidence.tautology import find_constant_outcome

_LITERALS = {"true": True, "false": False, "null": None, "~": None}
_COMMA_NUMBER = re.compile(
    r"[-+−]?[0-9.]+,[0-9]+([eE][-+]?[0-9]+)?|[-+−]?[0-9]+(,[0-9]{3})+[.0-9]*"
)
# `[1,000]`, or `[0,5, 0,25]`. A list such as `[0,5]` is valid as it is.
_SPLIT_LIST = re.compile(r"\b([0-9]+,0[0-9]+)|\[\s*(-?[0-9]+,[0-9]+)(?:,\s+-?[0-9]+,[0-9]+)+\s*\]")


class ParsedBinding(NamedTuple):
    claim_id: str
    line: int
    # Each piece of evidence with its line. An error in one claim does not affect the others.
    pieces: list[tuple[int, Binding]] | InputError


class _BindingDumper(yaml.SafeDumper):
    """Quotes text such as `1e5` and `2,000`, which PyYAML would leave to be read as a number."""

    def represent_text(self, text: str) -> yaml.Node:
        style = None if text[:1].isalpha() else "'"
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)

    def ignore_aliases(self, data: Any) -> bool:
        return True


_BindingDumper.add_representer(str, _BindingDumper.represent_text)


def format_yaml(value: object) -> str:
    """Return `value` as the YAML of a binding file."""
    return yaml.dump(value, Dumper=_BindingDumper, allow_unicode=True, sort_keys=False, width=2**31)


def parse_bindings(text: str, entry_id: str, path: str) -> list[ParsedBinding]:
    """Return each claim's bindings, or their validation error, in file order.

    Raises `InputError` for invalid YAML, or for a duplicate key or one that is not a claim of
    `entry_id`.
    """
    document = yaml_document.load_document(text, path)
    bindings: dict[str, ParsedBinding] = {}
    for key in document.data:
        claim_id = ids.normalize_id(key) or ids.normalize_id(f"{entry_id}.{key}")
        if claim_id is None or ids.get_entry_id(claim_id) != entry_id:
            example = "C1" if ids.get_kind(entry_id) == "NOTE" else entry_id
            raise document.create_error(
                f"{key!r} is not a claim of {entry_id}: expected {example}", key
            )
        if claim_id in bindings:
            raise document.create_error(f"{claim_id} is bound twice", key)
        try:
            bindings[claim_id] = ParsedBinding(
                claim_id, document.get_line(key), _parse_pieces(document, key, text)
            )
        except InputError as error:
            bindings[claim_id] = ParsedBinding(claim_id, document.get_line(key), error)
    return list(bindings.values())


def parse_parameter(name: str, text: str) -> Any:
    """Parse a command-line parameter with the type conversions of a binding file."""
    document = Document(f"--set {name}", 0)
    return _convert_scalars(yaml_document.load_value(text, document), document, name)


def _parse_pieces(document: Document, key: str, text: str) -> list[tuple[int, Binding]]:
    definition = document.data[key]
    _reject_split_numbers(definition, document, text, key)
    if not isinstance(definition, list):
        return [(document.get_line(key), _parse_binding(document, definition, key))]
    if not definition:
        raise document.create_error(f"{key}: expected at least one piece of evidence, got []", key)
    pieces = {}
    for index, item in enumerate(definition):
        binding = _parse_binding(document, item, key, index)
        if not binding.name:
            raise document.create_error(f"{key}: each item of a list needs a `name`", key, index)
        if binding.name.casefold() in pieces:  # a name is part of a log's filename
            message = f"{key}: the name {binding.name} is used twice"
            raise document.create_error(message, key, index, "name")
        pieces[binding.name.casefold()] = document.get_line(key, index), binding
    return list(pieces.values())


def _parse_binding(document: Document, definition: Any, *keys: str | int) -> Binding:
    if isinstance(definition, dict):
        definition = {name: value for name, value in definition.items() if value is not None}
        for name in definition.keys() & {"setting", "params", "seeds", "profiles", "controls"}:
            definition[name] = _convert_scalars(definition[name], document, *keys, name)
        if isinstance(profiles := definition.get("profiles"), dict):
            definition["profiles"] = {name: params or {} for name, params in profiles.items()}
    binding = document.validate_model(Binding, definition, *keys)
    for name in ("preconditions", "holds_if"):
        for index, condition in enumerate(getattr(binding, name)):
            if (outcome := find_constant_outcome(condition)) is not None:
                verb = "fail" if outcome else "satisfy"
                message = f"no value can {verb} `{condition}`, so it tests nothing"
                raise document.create_error(f"{keys[0]}.{name}: {message}", *keys, name, index)
    return binding


def _reject_split_numbers(value: Any, document: Document, text: str, *keys: str | int) -> None:
    """Reject a number that YAML split at a comma, such as `{pairs: 2,000}` or `[1,000]`."""
    if isinstance(value, dict):
        for (name, first), (second, item) in pairwise(value.items()):
            is_split = item is None and isinstance(first, Unquoted) and NUMBER.fullmatch(first)
            if is_split and second[:1].isdecimal():
                raise document.create_error(_describe_comma(f"{first},{second}"), *keys, name)
    elif isinstance(value, list) and (span := document.spans.get(keys)):
        is_numeric = all(isinstance(item, Unquoted) and NUMBER.fullmatch(item) for item in value)
        if is_numeric and (match := _SPLIT_LIST.search(text[span.start : span.end])):
            raise document.create_error(_describe_comma(match[1] or match[2]), *keys)
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            _reject_split_numbers(item, document, text, *keys, key)


def _describe_comma(number: str) -> str:
    return (
        f"{number} has a comma: write a number with a decimal point and no thousands separator, "
        "and put text in quotes"
    )


def _convert_scalars(value: Any, document: Document, *keys: str | int) -> Any:
    if isinstance(value, dict):
        return {key: _convert_scalars(item, document, *keys, key) for key, item in value.items()}
    if isinstance(value, list):
        return [_convert_scalars(item, document, *keys, index) for index, item in enumerate(value)]
    if not isinstance(value, Unquoted):
        return value
    if value.lower() in ("yes", "no", "on", "off"):
        raise document.create_error(
            f"{value} is ambiguous: write true or false, or quote it", *keys
        )
    if _COMMA_NUMBER.fullmatch(value):
        raise document.create_error(_describe_comma(value), *keys)
    if re.fullmatch(r"[-+−]?[0-9]{1,40}(_[0-9]{3}){0,9}", value):
        return int(value.replace("−", "-"))
    if len(value) < 100 and NUMBER.fullmatch(value):
        return float(value.replace("−", "-"))
    return _LITERALS.get(value.lower(), str(value))
