"""Running one request in the worker process, and converting its exceptions to an outcome."""

import os
import shlex
import sys
import traceback
from typing import Any

from claimbook.evidence.inputs.paths import is_outside_project
from claimbook.evidence.inputs.scope import InputScope
from claimbook.evidence.plain_data import UnusableResultError
from claimbook.evidence.run import Run
from claimbook.evidence.worker import protocol
from claimbook.evidence.worker.bootstrap import sitecustomize
from claimbook.evidence.worker.parent_channel import ParentChannel, StepError
from claimbook.evidence.worker.preloading.patches import LibrarySnapshot
from claimbook.evidence.worker.preloading.triggers import PreloadTrigger
from claimbook.evidence.worker.protocol import (
    Failure,
    ModelLoaded,
    Outcome,
    Request,
    ScriptTarget,
    StartupFailure,
    StepTarget,
)
from claimbook.evidence.worker.runners import script
lazy from claimbook.evidence.worker.runners.command import run_command
lazy from claimbook.evidence.worker.runners.notebook import run_notebook
lazy from claimbook.evidence.worker.runners.pytest_tests import run_tests

_EXTRA_BY_MODULE = {
    **dict.fromkeys(["joblib", "torch", "transformer_lens", "transformers", "matplotlib"], "lab"),
    **dict.fromkeys(["jupyter_client", "nbclient", "nbformat"], "notebook"),
}


def run_request(
    request: Request, channel: ParentChannel, scope: InputScope, libraries: LibrarySnapshot | None
) -> Outcome:
    """Run the target of `request`. An exception that it raises becomes a failure outcome.

    With `libraries`, the worker offers its next expensive step for preloading.
    """
    is_script = isinstance(request.target, ScriptTarget | StepTarget)
    sitecustomize.install_hooks(request.events_path, with_assertions=not is_script)
    handlers = PreloadTrigger(libraries, channel.offer_preload).handlers if libraries else {}

    def on_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event in handlers:
            handlers[event](*arguments)
        elif event == "claimbook.model":  # raised by the lab, which cannot import this package
            channel.emit_event(ModelLoaded(*arguments))

    sys.addaudithook(on_audit_event)
    assert not isinstance(request.target, protocol.PreloadTarget)
    os.chdir(request.root)
    run = Run(request.params, channel)
    try:
        match target := request.target:
            case ScriptTarget():
                return script.run_script(scope.mapper.to_path(target.script), run)
            case StepTarget():
                return script.run_step(scope.mapper.to_path(target.script), target, run)
            case protocol.CommandTarget():
                return run_command(target)
            case protocol.PytestTarget():
                return run_tests(target, run)
            case protocol.NotebookTarget():
                return run_notebook(target, run, channel.emit_event)
    except UnusableResultError as error:
        return Failure(str(error))
    except StepError as error:
        return error.outcome
    except BaseException as error:
        traceback.print_exc()
        if is_script:  # the hooks are told as the interpreter would tell them
            sys.audit("sys.excepthook", None, type(error), error, error.__traceback__)
        return _find_startup_failure(error) or _describe_exception(error, scope)


def _find_startup_failure(error: BaseException | None) -> StartupFailure | None:
    """Return the missing package, model or download that caused `error`, if any did."""
    while error is not None:
        if isinstance(error, ModuleNotFoundError) and error.name and "." not in error.name:
            return StartupFailure(describe_missing_module(error.name))
        from_hub = isinstance(error, OSError) and type(error).__module__.startswith("huggingface")
        if from_hub or getattr(error, "cannot_start", False):
            return StartupFailure(str(error).strip().partition("\n")[0])
        error = error.__cause__
    return None


def describe_missing_module(name: str) -> str:
    """Return the message for a run that cannot import the top-level module `name`."""
    if extra := _EXTRA_BY_MODULE.get(name):
        # pip finds claimbook installed for this interpreter, and adds only the extra.
        command = f'{shlex.quote(sys.executable)} -m pip install "claimbook[{extra}]"'
        return f"The run needs {name}, which comes with the `{extra}` extra. Install it: {command}"
    return f"The script imports {name}, which is neither installed nor in the script's directory."


def _describe_exception(error: BaseException, scope: InputScope) -> Failure:
    """Describe `error`, with the last line of the project's own code that it passed through."""
    is_syntax_error = isinstance(error, SyntaxError)
    summary = traceback.format_exception_only(error)[-1 if is_syntax_error else 0]
    frames = [
        (frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    if isinstance(error, SyntaxError):
        frames.append((error.filename or "", error.lineno or 0))
    for path, line in reversed(frames):
        if path.startswith("/") and (name := scope.get_name(path)) and not is_outside_project(name):
            return Failure(summary, f"{name}:{line}")
    return Failure(summary)
