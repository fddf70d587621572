"""Converting a job's binding to the target that a worker runs."""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

from claimbook.evidence.execution.planner import Job
from claimbook.evidence.fingerprint.environment_variables import SOURCE_SUFFIXES
from claimbook.evidence.inputs import digests
from claimbook.evidence.inputs.notebook_source import CodeCell, parse_notebook
from claimbook.evidence.inputs.paths import is_outside_project, normalize_path
from claimbook.evidence.inputs.scope import InputScope
from claimbook.evidence.plain_data import UnusableResultError
from claimbook.evidence.worker import protocol
from claimbook.schema.evidence.binding import Params
from claimbook.schema.evidence.condition import parse_path
from claimbook.schema.evidence.runner import substitute_params


class PreparedTarget(NamedTuple):
    target: protocol.Target
    directory: Path  # from which the binding's `inputs` are given
    entry_point: str = ""  # the name of the file that starts the run, if one is known
    digest: str | None = None  # of `entry_point`
    read_params: frozenset[str] = frozenset()  # those that are passed in, not read by the run
    test_patterns: tuple[str, ...] = ()  # a new file that matches one is a new test


def prepare_target(job: Job, scope: InputScope, stdout_path: str) -> PreparedTarget:
    """Return what `job` runs. A command's standard output is appended to `stdout_path`.

    Raises:
        UnusableResultError: If the bound file cannot be run.
    """
    binding, mapper = job.binding, scope.mapper
    if not binding.source_path:
        return _prepare_command(job, scope, stdout_path)
    path = mapper.to_path(binding.source_path)
    if is_outside_project(name := mapper.to_name(path)):
        raise UnusableResultError(f"{binding.source_path} must lie under the project root.")
    if binding.notebook:
        return _prepare_notebook(job, path, name, mapper.root)
    if binding.script:
        return PreparedTarget(
            protocol.ScriptTarget(name), path.parent, name, digests.hash_file(path)
        )
    patterns = (f"{name}/**/test_*.py", f"{name}/**/*_test.py") if path.is_dir() else ()
    target = protocol.PytestTarget(binding.target)
    return PreparedTarget(
        target, mapper.root, name, digests.hash_file(path), test_patterns=patterns
    )


def _prepare_command(job: Job, scope: InputScope, stdout_path: str) -> PreparedTarget:
    root = scope.mapper.root
    arguments = [substitute_params(word, job.params) for word in shlex.split(job.binding.target)]
    read_params = frozenset(job.binding.list_placeholders() & job.params.keys())
    prepared = PreparedTarget(
        protocol.CommandTarget(arguments, stdout_path), root, read_params=read_params
    )
    # The program, or the first operand of an interpreter. A later operand may be an output.
    for word in [word for word in arguments if not word.startswith("-")][:2]:
        path = Path(normalize_path(str(root / word)))
        is_program = word is arguments[0] or path.suffix.lower() in {".py", *SOURCE_SUFFIXES}
        if is_program and path.is_file() and (name := scope.get_name(str(path))):
            return prepared._replace(entry_point=name, digest=digests.hash_file(path))
    return prepared


def _prepare_notebook(job: Job, path: Path, name: str, root: Path) -> PreparedTarget:
    try:
        notebook = parse_notebook(path.read_bytes())
    except (OSError, ValueError) as error:
        raise UnusableResultError(f"Cannot read {name}: {error}.") from None
    # Parameters are assigned after the cell tagged `parameters`, or else before the first.
    index = next((i + 1 for i, cell in enumerate(notebook.cells) if cell.is_parameters), 0)
    read_params = _find_used_params(job.params, notebook.cells[index:])
    cells = [(cell.number, cell.source) for cell in notebook.cells]
    cells.insert(index, (0, f"globals().update({job.params!r})"))
    variables = [parse_path(path)[0] for path in job.binding.paths]
    target = protocol.NotebookTarget(notebook.kernel, str(path.parent), cells, variables)
    return PreparedTarget(target, root, name, digests.hash_notebook(notebook), read_params)


def _find_used_params(params: Params, cells: list[CodeCell]) -> frozenset[str]:
    """Return the keys that `cells` mention. One that a cell assigns anew would have no effect."""
    used: set[str] = set()
    for cell in cells:
        for key in params.keys() - used:
            word = rf"\b{re.escape(key)}\b"
            if match := re.search(rf"(?m)^[^#\n]*?{word}.*", cell.source):
                if re.match(rf"{word}\s*(?::[^=]*)?=(?!=)(?!.*{word})", match[0]):
                    raise UnusableResultError(
                        f"Cell {cell.number} overwrites the parameter {key}: tag it `parameters`."
                    )
                used.add(key)
    return frozenset(used)
