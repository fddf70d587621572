"""Reading `luria.yaml` and `claimbook.yaml`."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from claimbook.record.filesystem import layout
from claimbook.record.filesystem.file_io import read_text
from claimbook.record.formats import yaml_document
from claimbook.record.formats.yaml_document import Document
from claimbook.schema.config import unsupported
from claimbook.schema.config.defaults import VOCABULARY
from claimbook.schema.config.expansion import SettingsError, expand_settings
from claimbook.schema.config.resolver import resolve_vocabulary
from claimbook.schema.config.settings import Config, LuriaConfig
from claimbook.schema.config.unsupported import UnsupportedSetting
from claimbook.schema.config.vocabulary import UnappliedSetting, Vocabulary
from claimbook.schema.errors import Keys
lazy from claimbook.schema.config.patterns import apply_patterns

_LURIA_KEYS = {"kinds": "schemes", "relations": "references"}


def read_config(root: Path) -> Config | None:
    """Return the settings in `claimbook.yaml`, or None if it is absent.

    Raises `InputError` if they are invalid.
    """
    if not (root / layout.CONFIG).is_file():
        return None
    document = _load_settings(read_text(root, layout.CONFIG), layout.CONFIG)
    return document.validate_model(Config, document.data)


def read_vocabulary(root: Path) -> Vocabulary:
    """Return the default vocabulary with `luria.yaml` and then `claimbook.yaml` applied.

    Raises `InputError` if either is invalid. An unknown key in `luria.yaml` is only a finding.
    """
    vocabulary_files = [
        (name, read_text(root, name))
        for name in (layout.LURIA_CONFIG, layout.CONFIG)
        if (root / name).is_file()
    ]
    return _parse_vocabulary(*vocabulary_files)


@lru_cache(maxsize=4)
def _parse_vocabulary(*names_and_texts: tuple[str, str]) -> Vocabulary:
    vocabulary = VOCABULARY
    for name, text in names_and_texts:
        document = _load_settings(text, name)
        if name == layout.LURIA_CONFIG:
            config = document.validate_model(LuriaConfig, document.data, lenient=True)
            unknown = unsupported.describe_unknown_keys(_list_unknown_keys(document), document.data)
            vocabulary = _apply_config(vocabulary, config, document, list(unknown))
        elif document.data:
            own_config = document.validate_model(Config, document.data)
            vocabulary = _apply_config(vocabulary, own_config, document, [])
    return vocabulary


def _load_settings(text: str, name: str) -> Document:
    document = yaml_document.load_document(text, name, lower_keys=True)
    if name == layout.LURIA_CONFIG and isinstance(document.data.get("luria"), dict):
        # luria also accepts all of its settings under one key.
        document.data = document.data["luria"]
        document.spans = {keys[1:]: span for keys, span in document.spans.items()}
    document.data = _normalize_empty_values(document.data)
    return document


def _list_unknown_keys(document: Document) -> list[Keys]:
    try:
        LuriaConfig.model_validate(document.data)
    except ValidationError as error:
        return [detail["loc"] for detail in error.errors(include_url=False)]
    return []


def _apply_config(
    base: Vocabulary, config: Config, document: Document, unknown: list[UnsupportedSetting]
) -> Vocabulary:
    try:
        config = expand_settings(config)
    except SettingsError as error:
        raise document.create_error(str(error), *_locate_keys(document, error.keys)) from None
    vocabulary = resolve_vocabulary(base, config)
    if isinstance(config, LuriaConfig):
        vocabulary = apply_patterns(vocabulary, config)
    unapplied = list(base.unapplied_settings)
    for raw_keys, reason in (*unknown, *unsupported.iter_unapplied_settings(config, vocabulary)):
        keys = _locate_keys(document, raw_keys)
        message = f"{'.'.join(map(str, keys))}: {reason}"
        unapplied.append(UnappliedSetting(document.path, document.get_line(*keys), message))
    return replace(vocabulary, unapplied_settings=tuple(unapplied))


def _locate_keys(document: Document, keys: Keys) -> Keys:
    """Return `keys` as `document` spells them, since two settings have alternative names."""
    located: Keys = ()
    for key in keys:
        alternative = (*located, _LURIA_KEYS.get(str(key), key))
        located = alternative if alternative in document.spans else (*located, key)
    return located


def _normalize_empty_values(settings: dict[str, Any], depth: int = 0) -> dict[str, Any]:
    """Drop empty settings, so that defaults apply, and map each empty declaration to `{}`."""
    normalized = {}
    for key, value in settings.items():
        if isinstance(value, dict):
            is_term_mapping = not depth and key in ("vocabularies", "remotes")
            normalized[key] = (
                value if is_term_mapping else _normalize_empty_values(value, depth + 1)
            )
        elif value not in (None, "null", "~"):
            normalized[key] = value
        elif depth % 2:  # setting keys and declared names alternate by depth
            normalized[key] = {}
    return normalized
