"""Reading existing code, without running it, to tell how to bind it and what its binding lacks."""

import os
import re
import shlex
from pathlib import Path, PurePosixPath

from claimbook.record.filesystem.file_io import MAX_BYTES
from claimbook.schema.errors import InputError
from claimbook.schema.evidence.runner import INTERPRETERS, RunnerName, RunnerSpec

# `"` starts a line in a notebook's JSON.
_ASSERTION = re.compile(r'(?m)(?:^|[:;]|^ *")[ \t]*(?:assert\b|raise AssertionError)')
_EXIT_CALL = re.compile(r"\b(?:exit|quit|SystemExit|die|stop|stopifnot)\b(?!\(0?\))")
_IMPORT = re.compile(r"(?m)^[ \t]*(?:from|import)[ \t]+(\w[\w.]*)")
_TEST_FILENAME = re.compile(r"test_.*\.py|.*_test\.py")
_TEST_FUNCTION = re.compile(r"(?m)^\s*(?:async )?def test")


def choose_runner(root: Path, path: str) -> tuple[RunnerName, str]:
    """Return the runner and the target that run the file `path`, which is relative to `root`."""
    name = PurePosixPath(path)
    if name.suffix.lower() == ".ipynb":
        return "notebook", path
    if _TEST_FILENAME.fullmatch(name.name) and _TEST_FUNCTION.search(_read_source(root / path)):
        return "pytest", path
    operand = f"./{path}" if path.startswith("-") else path
    return "command", f"{INTERPRETERS[name.suffix.lower()]} {shlex.quote(operand)}"


def add_interpreter(root: Path, command: str) -> str:
    """Prefix `command` with an interpreter if it starts with a script that cannot be executed."""
    program = shlex.split(command)[0]
    interpreter = INTERPRETERS.get(PurePosixPath(program).suffix.lower())
    is_executable = "/" in program and os.access(root / program, os.X_OK)
    if interpreter and (root / program).is_file() and not is_executable:
        return f"{interpreter} {command}"
    return command


def find_source(root: Path, spec: RunnerSpec) -> str | None:
    """Return the file that `spec` runs, relative to `root`, or None if a command names none.

    Raises:
        InputError: If that file, or the test that a node id selects, does not exist.
    """
    paths = spec.list_source_paths()
    path = next((path for path in paths if os.path.exists(root / path)), None)
    # A later word may be an output, or be resolved by a shell or by `python -m`.
    operands = shlex.split(spec.command)[:2] if spec.command else paths
    if not path and (missing := [p for p in paths if p in operands and "{" not in p]):
        message = f"there is no {missing[0]} in {root}, from which paths are given"
        if os.path.exists(missing[0]):
            message += f": write {os.path.relpath(missing[0], root)}"
        raise InputError(message)
    if path and spec.pytest and "::" in spec.pytest:
        name = spec.pytest.partition("[")[0].rpartition("::")[2]
        if not re.search(rf"\b{re.escape(name)}\b", _read_source(root / path)):
            raise InputError(f"there is no test {name}", path)
    return path


def list_hints(root: Path, spec: RunnerSpec, path: str | None) -> list[str]:
    """Return what must be filled in before `spec`, which runs `path`, can give a verdict."""
    hints = []
    if names := ", ".join(sorted(spec.list_placeholders())):
        hints.append(f"Give each placeholder a value under `params`: {names}.")
    if spec.pytest:
        return hints
    source = _read_source(root / path) if path else spec.target
    is_python = path.lower().endswith((".py", ".ipynb")) if path else "python" in source
    helpers = _read_imported_modules(root, path, source) if path else []
    if is_python and any(map(_ASSERTION.search, [source, *helpers])):
        return hints
    cause = (
        f"{path or 'The command'} has no `assert`" if is_python else "Only Python's `assert`s count"
    )
    if spec.notebook:
        return [f"{cause}: add conditions on its variables under `holds_if`."]
    hints.append(
        f"{cause}: capture its numbers with `stdout_patterns` or `results_file`, "
        "and add conditions on them under `holds_if`."
    )
    if _EXIT_CALL.search(source):
        hints.append("If its exit status reports the check, add the condition `exit_status == 0`.")
    return hints


def _read_imported_modules(root: Path, path: str, source: str) -> list[str]:
    directory = (root / path).parent
    names = {name.replace(".", "/") for name in _IMPORT.findall(source)}
    return [_read_source(directory / f"{name}.py") for name in names]


def _read_source(path: Path) -> str:
    if not os.path.isfile(path):
        return ""
    with path.open("rb") as file:
        return file.read(MAX_BYTES).decode("utf-8-sig", errors="replace")
