"""Removing secrets and machine paths from the texts of a receipt, which people publish."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from claimbook.evidence.inputs.paths import PathMapper
from claimbook.evidence.plain_data import REDACTED

_SECRET_NAME = re.compile("token|secret|passw|key|credential|auth", re.IGNORECASE)
# Narrower, because data files have fields such as `key`, `author` and `tokens`.
_SECRET_SETTING = re.compile(
    r"secret|passw|credential|(?:api|access|private)_?key|[_-](?:key|token)$", re.IGNORECASE
)
_SECRETS_FILE = re.compile(
    rf"(?:^|\.)env(?:\.|$)|(?:^|\.)(?:key|token)(?:\.|$)|{_SECRET_SETTING.pattern}", re.IGNORECASE
)
_ASSIGNMENT = re.compile(
    r"""(?<![\w.-])([\w.-]{1,100})["']?[ \t]*[:=][ \t]*(?:"(.*?)"|'(.*?)'|([^\s,]+))"""
)
_MIN_LENGTH = 8  # a shorter value would also match ordinary words
_MAX_SETTINGS_BYTES = 2**16
_MAX_MESSAGE_LENGTH = 500


class Redactor:
    """Knows the values that were available to one run."""

    def __init__(
        self, mapper: PathMapper, variables: Iterable[tuple[str, str]], read_paths: Iterable[Path]
    ) -> None:
        """`variables` are those that the run set, and `read_paths` the files that it read."""
        self._mapper, self._variables, self._read_paths = mapper, variables, read_paths

    def redact_data(self, data: Any) -> Any:
        """Return JSON `data` without home paths, or values whose names suggest a secret."""
        if isinstance(data, list):
            return [self.redact_data(item) for item in data]
        if isinstance(data, dict):
            return {key: self.redact_data(item) for key, item in data.items()}
        return self._replace_values(data, self._secret_pattern) if isinstance(data, str) else data

    def redact_result(self, data: Any) -> Any:
        """Return `data` redacted, keys too, with `REDACTED` around each changed text or mapping."""
        if isinstance(data, list):
            return [self.redact_result(item) for item in data]
        if isinstance(data, dict):
            items = {self.redact_data(key): self.redact_result(item) for key, item in data.items()}
            return items if items.keys() == data.keys() else {REDACTED: items}
        redacted = self.redact_data(data)
        return data if redacted == data else {REDACTED: redacted}

    def redact_message(self, message: str) -> str:
        """Return `message` as one short line, without home paths or any variable's value."""
        pattern = _compile_alternatives(self._replacements)
        return " ".join(self._replace_values(message, pattern).split())[:_MAX_MESSAGE_LENGTH]

    def _replace_values(self, text: str, pattern: re.Pattern[str]) -> str:
        text = pattern.sub(lambda match: self._replacements[match[0]][0], text)
        return text.encode(errors="backslashreplace").decode()

    @cached_property
    def _secret_pattern(self) -> re.Pattern[str]:
        return _compile_alternatives(
            value for value, (_, is_secret) in self._replacements.items() if is_secret
        )

    @cached_property
    def _replacements(self) -> dict[str, tuple[str, bool]]:
        """Map each private value to its replacement, and to whether it is removed from data too."""
        variables = [*os.environ.items(), *self._variables]
        values = [(name, value, bool(_SECRET_NAME.search(name))) for name, value in variables]
        values += [value for path in self._read_paths for value in _iter_file_values(path)]
        replacements = {
            spelling: (f"${name}", is_secret)
            for name, value, is_secret in sorted(values, key=lambda value: value[2])
            for spelling in (value.strip(), repr(value.strip())[1:-1])
            if len(spelling) >= _MIN_LENGTH
        }
        mapper = self._mapper
        for path in (Path.home(), Path.home().resolve()):
            replacements[str(path)] = "~", True
        for path in (mapper.project_root, mapper.root):
            replacements[str(path)] = mapper.to_name(path), True
        replacements.pop("/", None)
        return replacements


def _iter_file_values(path: Path) -> Iterator[tuple[str, str, bool]]:
    """Yield the name and value of each setting in a small file, and whether it looks secret."""
    is_secrets_file = (
        any(map(_SECRETS_FILE.search, (path.name, path.stem))) and path.suffix != ".py"
    )
    with suppress(OSError, ValueError):
        if path.is_file() and path.stat().st_size <= _MAX_SETTINGS_BYTES:
            text = path.read_text()
            if is_secrets_file and len(text.split()) == 1 and "=" not in text.rstrip("=\n"):
                yield "SECRET", text, True
            for name, *alternatives in _ASSIGNMENT.findall(text):
                is_secret = bool(
                    (_SECRET_NAME if is_secrets_file else _SECRET_SETTING).search(name)
                )
                # In Python source, only a quoted value is a literal.
                value = "".join(alternatives[:2] if path.suffix == ".py" else alternatives)
                if is_secret or is_secrets_file:
                    yield name, value, is_secret


def _compile_alternatives(values: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, sorted(values, key=len, reverse=True))) or "(?!)")
