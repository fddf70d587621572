"""The messages between a worker and its parent process, each one JSON object with a `type`.

The parent sends one `Request`. The worker, its tracer and its Python children append events
to one file. `name` is a path as a receipt names it, and `path` is an absolute path.
"""

import json
import struct
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, dataclass_transform

# For each job, the fork server sends the worker's process id, and later its exit status. After a
# `PreloadTarget` it sends 0.
INTEGER = struct.Struct("i")
RESTART, CONTINUE = b"r", b"c"  # the replies to `PreloadOffered`


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Message:
    """A frozen dataclass that is registered under its class name."""

    types: ClassVar[dict[str, type[Message]]] = {}

    def __init_subclass__(cls) -> None:
        # The fork server imports this module, and generating `repr` and `eq` doubles that time.
        Message.types[cls.__name__] = dataclass(frozen=True, repr=False, eq=False)(cls)


def encode_message(message: Message) -> bytes:
    """Return `message` as one line of JSON."""
    return json.dumps(message, default=_to_fields).encode() + b"\n"


def decode_message(line: bytes) -> Message:
    """Return the message that `encode_message` encoded as `line`."""
    fields = json.loads(line)
    if "target" in fields:
        fields["target"] = _from_fields(fields["target"])
    return _from_fields(fields)


def _to_fields(value: object) -> dict[str, Any]:
    if not isinstance(value, Message):
        raise TypeError(f"expected JSON data, got a value of type {type(value).__name__}")
    return {"type": type(value).__name__, **vars(value)}


def _from_fields(fields: dict[str, Any]) -> Message:
    return Message.types[fields.pop("type")](**fields)


# What to run.


class ScriptTarget(Message):
    """Call `measure(run)` of the file `script`."""

    script: str


class StepTarget(Message):
    """Call a shared step of `script`, and pickle its `StepResult` into `result_path`."""

    script: str
    module: str
    function: str
    result_path: str


class CommandTarget(Message):
    """Run a program in the record's directory, and append its standard output to `stdout_path`."""

    arguments: list[str]
    stdout_path: str


class PytestTarget(Message):
    node_id: str


class NotebookTarget(Message):
    """Execute `cells` in a new kernel in `directory`, and return the values of `variables`."""

    kernel: str
    directory: str
    cells: list[tuple[int, str]]  # each one's number, or 0 if it is injected; and its source
    variables: list[str]


type Target = ScriptTarget | StepTarget | CommandTarget | PytestTarget | NotebookTarget


class PreloadStep(Message):
    """Call `function` of `module` in the working directory `directory`."""

    module: str
    function: str
    arguments: list[Any]
    directory: str
    search_path: list[str]  # `sys.path`


class PreloadTarget(Message):
    """Run `steps` in a new fork server, before it serves any job."""

    steps: list[dict[str, Any]]  # the fields of each `PreloadStep`


class Request(Message):
    target: Target | PreloadTarget
    params: dict[str, Any]
    root: str
    project_root: str
    # Set by the worker pool:
    events_path: str = ""
    offers_steps: bool = False  # whether the worker may send `PreloadOffered`


# Events about dependencies. A claim that reuses a shared step replays them.


class Dependency(Message):
    pass


class TracingStarted(Dependency):
    method: Literal["system-calls", "fallback"]


class FileRead(Dependency):
    name: str
    digest: str | None


class FileProbed(Dependency):
    """The file's existence or size was queried."""

    name: str
    digest: str | None


class FileWritten(Dependency):
    name: str
    is_created: bool  # none of its previous content remains


class DirectoryListed(Dependency):
    name: str
    entries: list[str]


class HubAccessed(Dependency):
    cache: str
    repository: str
    revision: str | None
    ref: str | None
    is_weights: bool


class UnobservedAccess(Dependency):
    """From `time_ns` on, the run may access files without being traced."""

    time_ns: int
    existing_paths: list[str]  # under the project root


class ModuleLoaded(Dependency):
    module: str
    path: str


class InterpreterStarted(Dependency):
    version: str


class ModuleAbsent(Dependency):
    """The import system looked for `module` in the directory `path`."""

    module: str
    path: str
    is_import_error: bool  # the project's own code imported it, and no other directory has it


class ModelLoaded(Dependency):
    model: str
    revision: str | None
    device: str | None


class VariableRead(Dependency):
    variable: str


class FileDownloaded(Dependency):
    sha256: str
    filename: str


class StepUsed(Dependency):
    step: str
    is_reused: bool


# Other events.


class VariableWritten(Message):
    """The value is needed for redaction, and is never stored."""

    variable: str
    value: str


class ParamRead(Message):
    key: str


class ProgressReported(Message):
    message: str
    done: int | None
    total: int | None


class StepRequested(Message):
    """The worker waits for a file descriptor with a pickled `StepResult` or failure."""

    module: str
    function: str
    params: dict[str, Any]


class PreloadOffered(Message):
    """The worker waits for one byte. After `RESTART` it exits, and the job starts again."""

    step: dict[str, Any]  # the fields of a `PreloadStep`
    local_modules: list[str]  # the imported top-level modules that no installed package provides


class ServerPreloaded(Message):
    module_paths: list[str]
    private_bytes: int  # of memory


class AssertionRan(Message):
    path: str
    line: int
    has_failed: bool


class ExceptionUncaught(Message):
    """An exception ended a Python process, a test or a cell. `path` is the last own file in it."""

    type_name: str
    message: str
    path: str
    line: int
    statement: str
    is_assertion: bool  # the project's own code raised an `AssertionError`
    missing_module: str | None


class CellStarted(Message):
    number: int


class DebuggerOpened(Message):
    pass


# Outcomes. A worker reports at most one.


class Outcome(Message):
    pass


class Measured(Outcome):
    """The script returned a result."""

    values: dict[str, Any]  # each as `to_plain_data` returns it
    tables: list[dict[str, Any]]  # a faulty table or figure has only `title` and `error`
    figures: list[dict[str, str]]


class Finished(Outcome):
    """A command, tests or a notebook ran to an end, which its assertion events explain."""

    exit_status: int
    values: dict[str, Any] = field(default_factory=dict)
    tables: list[dict[str, Any]] = field(default_factory=list)
    figures: list[dict[str, str]] = field(default_factory=list)


class StepCompleted(Outcome):
    pass


class Failure(Outcome):
    """The script ran and gave no usable result."""

    message: str
    location: str = ""  # `name:line` in the project's own code


class StartupFailure(Outcome):
    """A package, model or download is unavailable, so the run leaves no receipt."""

    message: str
