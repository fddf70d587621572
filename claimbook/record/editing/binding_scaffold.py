"""Generating a claim's initial binding, to existing code or to a new script."""

import os
import re
from collections.abc import Container, Mapping, Sequence
from itertools import count
from pathlib import Path, PurePosixPath
from textwrap import indent
from typing import NamedTuple

from pydantic import ValidationError

from claimbook.record.binding_validation import LocatedBinding, validate_bindings
from claimbook.record.editing import source_inspection
from claimbook.record.editing.binding_writer import read_binding_file
from claimbook.record.filesystem import layout
from claimbook.record.filesystem.file_io import detect_newline
from claimbook.record.formats.binding import format_yaml, parse_bindings
from claimbook.record.formats.yaml_document import describe_validation_error, load_document
from claimbook.record.store import View, entry_queries, id_queries
from claimbook.record.store.changeset import ChangeSet
from claimbook.schema import ids
from claimbook.schema.errors import InputError
from claimbook.schema.evidence.runner import RunnerSpec

_COVERS_LINE = 'covers: ""  # what this does and does not test; shown with the mark\n'
_BINDING_TEMPLATE = (
    "script: {script}\n"
    + _COVERS_LINE
    + """\
setting: {{}}  # what the source measured, such as {{model: openai-community/gpt2}}
params: {{seed: 0}}  # effort, such as the size of a sample
holds_if:  # write these before the first run
  - effect > 0
# reported:
#   effect: {{value: 1.5, within: 0.1, where: Table 1}}
"""
)
_COMMAND_EXAMPLES = """\
# stdout_patterns: {effect: 'effect = (\\S+)'}
# results_file: out/metrics.json
"""
_CRITERIA_EXAMPLES = """\
# params: {seed: 0}
# holds_if: [effect > 0]
# reported: {effect: {value: 1.5, within: 0.1}}
"""
_SCRIPT_TEMPLATE = '''\
"""Evidence for {claim_id}."""

from claimbook.evidence import Run


def measure(run: Run) -> dict[str, float]:
    # `run.params` holds the binding's setting and params. Return each name that the binding
    # judges, as a number or as a tuple (value, low, high).
    raise NotImplementedError("this script measures nothing yet")
'''


class BindResult(tuple[Path, Path | None]):
    """The result of `Record.bind`: the paths of the binding file and of the bound file.

    The second is `None` for a command that names no file.

    Attributes:
        hints: What to fill in before the binding can give a verdict.
    """

    hints: Sequence[str] = ()


def create_binding(
    view: View, changes: ChangeSet, raw_id: str, targets: Mapping[str, str]
) -> BindResult:
    """Stage a binding to the existing code in `targets`, by runner, or else to a new script.

    Raises:
        InputError: If the claim is already bound and `targets` adds nothing, its binding file is
            invalid, or `targets` is invalid or names a file that does not exist.
    """
    id = id_queries.resolve_id(view, raw_id)
    bindings, errors = validate_bindings(view, [id])
    pieces = bindings.get(id, [])
    if pieces and not targets:
        raise InputError(f"{id} is already bound", pieces[0].path, pieces[0].line)
    if errors:
        raise errors[0].problem.to_error()
    draft = _draft_for_code(view.root, targets) if targets else _draft_script(view, changes, id)
    for path, line, binding in pieces:
        if (binding.runner, binding.target) == (draft.spec.runner, draft.spec.target):
            raise InputError(f"{id} is already bound to {binding.target}", path, line)
    file = read_binding_file(view, changes, id)
    if pieces:
        text = _add_piece(file.text, pieces, draft)
    else:
        separator = "\n" * (2 - file.text.endswith("\n")) if file.text.strip("\ufeff") else ""
        block = f"{separator}{file.key}:\n{indent(draft.text, '  ')}"
        text = file.text + block.replace("\n", detect_newline(file.text))
    for parsed in parse_bindings(text, file.entry_id, file.path):  # validate before writing
        if parsed.claim_id == file.claim_id and isinstance(parsed.pieces, InputError):
            raise parsed.pieces
    changes.write_text(file.path, text)
    source_path = Path(os.path.normpath(view.root / draft.source)) if draft.source else None
    result = BindResult((view.root / file.path, source_path))
    result.hints = draft.hints
    return result


class _Draft(NamedTuple):
    spec: RunnerSpec
    text: str  # the binding's keys, as YAML
    source: str | None  # the bound file, relative to the record
    hints: list[str]


def _draft_script(view: View, changes: ChangeSet, id: str) -> _Draft:
    entry_id, row = ids.get_entry_id(id), ids.get_row_label(id)
    is_claim = row or ids.get_kind(id) == "CLAIM"
    text = (
        entry_queries.get_claim(view, id).text
        if is_claim
        else entry_queries.list_summaries(view, [id])[0].title
    )
    # The name includes claim text, so two branches that allocate one id get different scripts.
    name = "_".join([row or "claim", *re.findall("[A-Za-z]{4,20}", text)[:3]])
    script = f"{entry_id.replace('-', '_')}/{name}.py".lower()
    script_path = f"{layout.EVIDENCE}/{script}"
    if not (changes.root / script_path).exists():
        changes.write_text(script_path, _SCRIPT_TEMPLATE.format(claim_id=id))
    return _Draft(
        RunnerSpec(script=script), _BINDING_TEMPLATE.format(script=script), script_path, []
    )


def _draft_for_code(root: Path, targets: Mapping[str, str]) -> _Draft:
    relative_targets = {
        runner: target if runner == "command" else _convert_to_record_path(root, target)
        for runner, target in targets.items()
    }
    try:
        spec = RunnerSpec.model_validate(relative_targets)
    except ValidationError as error:
        raise InputError(describe_validation_error(error)[1]) from None
    if spec.command:
        spec = RunnerSpec(command=source_inspection.add_interpreter(root, spec.command))
    source = source_inspection.find_source(root, spec)
    hints = source_inspection.list_hints(root, spec, source)
    text = format_yaml({spec.runner: spec.target}) + _COVERS_LINE
    if hints:
        text += _COMMAND_EXAMPLES * bool(spec.command) + _CRITERIA_EXAMPLES
    return _Draft(spec, text, source, hints)


def _convert_to_record_path(root: Path, target: str) -> str:
    """Return a path or node id relative to `root`. It may be given from the working directory."""
    path, separator, test = target.partition("::")
    if os.path.isabs(path) or (os.path.exists(path) and not os.path.exists(root / path)):
        return os.path.relpath(path, root) + separator + test
    return target


def _add_piece(old_text: str, pieces: Sequence[LocatedBinding], draft: _Draft) -> str:
    """Return `old_text` with `draft` after `pieces`, as a list. Comments are preserved."""
    path, first_line, first = pieces[0]
    document = load_document(old_text, path)
    key = [key for key in document.data if document.get_line(key) <= first_line][-1]
    lines, start = re.findall(r".*\n|.+", old_text), document.get_line(key)
    if re.match(r"[^:#]*:\s*[^\s#]", lines[start - 1]):
        message = f"cannot add a piece to {key}: write its binding on the lines below the key"
        raise InputError(message, path, start)
    next_line = min((n for n in map(document.get_line, document.data) if n > start), default=0)
    end = next_line - 1 if next_line else len(lines)
    while not lines[end - 1].strip() or lines[end - 1].startswith(("#", "...")):
        end -= 1
    body = "".join(lines[start:end])
    newline = detect_newline(old_text)
    body += newline * (not body.endswith("\n"))
    margin = re.findall(r"(?m)^( *)[^\s#]", body)[0]
    names = {piece.binding.name.casefold() for piece in pieces}

    def format_name(spec: RunnerSpec) -> str:
        name = _choose_name(spec, names)
        names.add(name)
        return format_yaml({"name": name})

    if not isinstance(document.data[key], list):
        name_line = "\n" if first.name else format_name(first)
        body = f"{margin}- {name_line}".replace("\n", newline) + indent(body, "  ")
    item = f"- {format_name(draft.spec)}{indent(draft.text, '  ')}"
    return "".join(
        [*lines[:start], body, indent(item, margin).replace("\n", newline), *lines[end:]]
    )


def _choose_name(spec: RunnerSpec, used_names: Container[str]) -> str:
    """Return an unused name for a piece of evidence, from the test or the file that it runs."""
    path = next(iter(spec.list_source_paths()), spec.target.split()[0])
    test = spec.pytest.partition("::")[2] if spec.pytest else ""
    words = re.findall("[a-z0-9]+", (test or PurePosixPath(path).stem).lower())
    stem = "_".join(words)[:60] or spec.runner
    names = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
    return next(name for name in names if name not in used_names)
