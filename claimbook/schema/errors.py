"""The exception for invalid user input."""

from collections.abc import Iterable

type Keys = tuple[str | int, ...]  # the path of a value in a YAML or JSON document


class InputError(Exception):
    """Invalid input or usage. Formats as `path:line: message`, omitting an unknown path or line."""

    def __init__(self, message: str, path: str | None = None, line: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.path = path
        self.line = line

    def __str__(self) -> str:
        location = ":".join(str(part) for part in (self.path, self.line) if part)
        return f"{location}: {self.message}" if location else self.message


def parse_choice(parameter_name: str, value: str, choices: Iterable[str]) -> str:
    """Return the choice that equals `value` case-insensitively, or raise `InputError`."""
    choices_by_key = {choice.casefold(): choice for choice in choices}
    try:
        return choices_by_key[value.strip().casefold()]
    except KeyError:
        choice_list = ", ".join(choices_by_key.values()) or "none"
        raise InputError(f"unknown {parameter_name} {value!r} (known: {choice_list})") from None
