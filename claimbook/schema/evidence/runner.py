"""The part of a binding that says what runs: a script, a command, pytest tests or a notebook."""

import json
import posixpath
import re
import shlex
from collections.abc import Mapping
from itertools import pairwise
from pathlib import PurePosixPath
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from claimbook.schema.base import Model

type RunnerName = Literal["script", "command", "pytest", "notebook"]

RUNNERS: tuple[RunnerName, ...] = ("script", "command", "pytest", "notebook")
EXIT_STATUS = "exit_status"  # the measurement that every command has
INTERPRETERS = {  # by a script's suffix
    **{".py": "python", ".sh": "bash", ".r": "Rscript", ".jl": "julia", ".js": "node"},
    **{".mjs": "node", ".pl": "perl", ".rb": "ruby", ".awk": "awk -f", ".lean": "lean"},
}

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_SHELL_OPERATOR = re.compile(r"\|\|?|&&?|;|\d?>>?(&\d)?|<")
_SHELLS = {"sh", "bash", "dash", "ksh", "zsh", "fish"}


def substitute_params(text: str, params: Mapping[str, Any]) -> str:
    """Replace each `{name}` in `text` that names a parameter. Other braces stay as they are."""

    def format_value(match: re.Match[str]) -> str:
        value = params.get(match[1], match[0])
        return value if isinstance(value, str) else json.dumps(value)

    return _PLACEHOLDER.sub(format_value, text)


def list_program_paths(command: str) -> list[str]:
    """Return the paths at which `command` may have its program's source, most likely first."""
    words = shlex.split(command)
    modules = [f"{name.replace('.', '/')}.py" for option, name in pairwise(words) if option == "-m"]
    nested_words = [part for word in words for part in word.split()]  # as in sh -c 'python a.py'
    scripts = [
        word
        for word in words + nested_words
        if posixpath.splitext(word)[1].lower() in INTERPRETERS and not word.startswith("-")
    ]
    programs = [word for word in words[:1] if "/" in word]
    return list(dict.fromkeys(map(posixpath.normpath, scripts + modules + programs)))


def _normalize_path(text: str, description: str, suffix: str = "") -> str:
    path = PurePosixPath(text.replace("\\", "/"))
    if path.is_absolute() or not path.parts or suffix not in ("", path.suffix) or "\0" in text:
        raise ValueError(f"expected {description}, got {text!r}")
    return str(path)


class RunnerSpec(Model):
    """Exactly one of `script`, `command`, `pytest` and `notebook` is set."""

    script: str | None = None
    command: str | None = None
    pytest: str | None = None
    notebook: str | None = None
    stdout_patterns: dict[str, str] = Field(default_factory=dict)
    results_file: str | None = None

    @field_validator("script")
    @classmethod
    def _validate_script(cls, script: str | None) -> str | None:
        return script and _normalize_path(script, "a .py file relative to evidence/", ".py")

    @field_validator("notebook")
    @classmethod
    def _validate_notebook(cls, path: str | None) -> str | None:
        return path and _normalize_path(path, "an .ipynb file relative to the record", ".ipynb")

    @field_validator("results_file")
    @classmethod
    def _validate_results_file(cls, path: str | None) -> str | None:
        return path and _normalize_path(path, "a file relative to the record")

    @field_validator("pytest")
    @classmethod
    def _validate_node_id(cls, node_id: str | None) -> str | None:
        if not node_id:
            return None
        path, separator, test = node_id.partition("::")
        description = "a node id relative to the record, such as tests/test_a.py::test_b"
        if path.startswith(("-", "@")):
            raise ValueError(f"expected {description}, got {node_id!r}")
        return _normalize_path(path, description) + separator + test

    @field_validator("command", mode="before")
    @classmethod
    def _validate_command(cls, command: Any) -> Any:
        if isinstance(command, list) and all(isinstance(word, str) for word in command):
            return shlex.join(command)
        if not isinstance(command, str):
            return command
        words = shlex.split(command)  # raises ValueError for an unclosed quote
        if not words or "\0" in command:
            raise ValueError(f"expected a program and its arguments, got {command!r}")
        if operators := list(filter(_SHELL_OPERATOR.fullmatch, shlex.split(command, posix=False))):
            raise ValueError(f"no shell runs the command, so {operators[0]} needs sh -c '...'")
        if re.match(r"\w+=", words[0]):
            raise ValueError(f"no shell runs the command, so write: env {command}")
        return command.strip()

    @field_validator("stdout_patterns")
    @classmethod
    def _validate_patterns(cls, patterns: dict[str, str]) -> dict[str, str]:
        for name, pattern in patterns.items():
            try:
                group_count = re.compile(pattern).groups
            except (re.PatternError, RecursionError, OverflowError) as error:
                raise ValueError(f"the pattern of {name} is invalid: {error}") from None
            if group_count != 1:
                raise ValueError(f"the pattern of {name} must have 1 group, got {group_count}")
            if name == EXIT_STATUS:
                raise ValueError(f"{EXIT_STATUS} is the command's own exit status")
        return patterns

    @model_validator(mode="after")
    def _require_one_runner(self) -> Self:
        if len(keys := [name for name in RUNNERS if getattr(self, name)]) != 1:
            actual = " and ".join(keys) or "none"
            raise ValueError(f"expected exactly one of {', '.join(RUNNERS)}, got {actual}")
        if self.stdout_patterns and not self.command:
            raise ValueError("`stdout_patterns` needs `command`")
        if self.results_file and self.script:
            raise ValueError("a script returns its results, and has no `results_file`")
        return self

    @property
    def runner(self) -> RunnerName:
        """The key that is set."""
        return next(name for name in RUNNERS if getattr(self, name))

    @property
    def target(self) -> str:
        """The value of the key that is set. A receipt stores it as `script`."""
        return str(getattr(self, self.runner))

    @property
    def source_path(self) -> str | None:
        """The bound file or directory, relative to the record. A command has none."""
        if self.script:
            return posixpath.normpath(f"evidence/{self.script}")
        return None if self.command else posixpath.normpath(self.target.partition("::")[0])

    @property
    def source_description(self) -> str:
        """`source_path` with its kind, such as `script evidence/a.py`."""
        return f"{'test file' if self.pytest else self.runner} {self.source_path}"

    def list_source_paths(self) -> list[str]:
        """Return `source_path`, or the paths at which a command may have its program's source."""
        return [self.source_path] if self.source_path else list_program_paths(self.target)

    def list_placeholders(self) -> set[str]:
        """Return the names in braces in `command`."""
        return set(_PLACEHOLDER.findall(self.command or ""))

    def list_shell_placeholders(self) -> set[str]:
        """Return the names in braces in the text that `command` passes to a shell's `-c`."""
        words = shlex.split(self.command or "")
        for index, word in enumerate(words):
            is_shell_option = not _SHELLS.isdisjoint(map(posixpath.basename, words[:index]))
            if is_shell_option and re.fullmatch("-[a-z]*c[a-z]*", word):
                text = next((later for later in words[index + 1 :] if later[:1] != "-"), "")
                return set(re.findall(rf"(?<!\$){_PLACEHOLDER.pattern}", text))
        return set()
