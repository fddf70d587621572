"""The Jinja environment. A record's templates override the defaults and run in a sandbox."""

import base64
import hashlib
import math
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import (
    ChoiceLoader,
    Environment,
    FileSystemBytecodeCache,
    FunctionLoader,
    PackageLoader,
    PrefixLoader,
    StrictUndefined,
    TemplateSyntaxError,
    nodes,
)
from jinja2.compiler import CodeGenerator, Frame
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from markupsafe import Markup
from pydantic import BaseModel

from claimbook.record.filesystem import layout
from claimbook.record.filesystem.file_io import read_text
from claimbook.record.store.cache import get_code_signature
from claimbook.render.pages import diagram
from claimbook.render.pages.links import get_claim_anchor
from claimbook.render.pages.markdown_writer import escape_markdown
from claimbook.schema import ids
from claimbook.schema.errors import InputError
from claimbook.schema.evidence.measurement import Measurement, format_number
from claimbook.schema.evidence.verdict import Verdict

TIME_LIMIT_SECONDS = 5.0  # of CPU time, for one page
_MAX_RESULT_SIZE = 10**6


def _format_cell(value: object) -> object:
    if isinstance(value, Measurement):
        return value.format_value()
    if isinstance(value, float):
        return format_number(value)
    return "" if value is None else value


def _format_script_hash(script: str) -> Markup:
    """Return the source expression by which a Content-Security-Policy allows an inline script."""
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return Markup(f"'sha256-{digest}'")


_FILTERS: dict[str, Callable[..., Any]] = {
    "text": escape_markdown,
    "code": lambda text: "`" + " ".join(text.replace("`", "'").replace("|", "¦").split()) + "`",
    "anchor": get_claim_anchor,
    "short": lambda id: ids.get_row_label(id) or id,
    "cell": _format_cell,
    "script_hash": _format_script_hash,
}


class _TimedCodeGenerator(CodeGenerator):
    def visit_For(self, node: nodes.For, frame: Frame) -> None:
        node.iter = nodes.Call(
            nodes.EnvironmentAttribute("iter_until_deadline"), [node.iter], [], None, None
        )
        super().visit_For(node, frame)


class _Sandbox(ImmutableSandboxedEnvironment):
    """Also checks `deadline` at each iteration, call and include."""

    code_generator_class = _TimedCodeGenerator
    intercepted_binops = frozenset({"*", "**"})
    deadline = math.inf  # in CPU time of the thread

    def iter_until_deadline(self, items: Iterable[object]) -> Iterator[object]:
        for item in items:
            self._check_deadline()
            yield item

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        self._check_deadline()
        return super().call(context, function, *args, **kwargs)

    def join_path(self, template: str, parent: str) -> str:
        self._check_deadline()
        return template

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        """Reject a huge product or power, during which the deadline could not be checked."""
        if operator == "**":
            size = _measure_size(left) * right if isinstance(right, int) else 0
        elif isinstance(left, int) and isinstance(right, int):
            size = _measure_size(left) + _measure_size(right)
        else:
            count, items = (left, right) if isinstance(left, int) else (right, left)
            size = _measure_size(items) * count if isinstance(count, int) else 0
        if size > _MAX_RESULT_SIZE:
            raise OverflowError(f"the result of {operator} is larger than {_MAX_RESULT_SIZE:,}")
        return super().call_binop(context, operator, left, right)

    def _check_deadline(self) -> None:
        if time.thread_time() > self.deadline:
            raise TimeoutError(f"the page took over the limit of {TIME_LIMIT_SECONDS:g} s")

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        """Also reject the attributes of `BaseModel`, which can read files and load pickles."""
        is_pydantic_attribute = isinstance(obj, BaseModel) and attr in dir(BaseModel)
        return not is_pydantic_attribute and super().is_safe_attribute(obj, attr, value)


def _measure_size(value: object) -> int:
    if isinstance(value, int):
        return value.bit_length()
    return len(value) if isinstance(value, Sized) else 0


def _create_bytecode_cache(format: str) -> FileSystemBytecodeCache | None:
    """Return a cache in the user's temporary directory, or None if that is unusable.

    It is not in the record, whose files must never be executed by `render`.
    """
    try:
        return FileSystemBytecodeCache(pattern=f"claimbook-{get_code_signature()[:16]}-{format}-%s")
    except OSError, RuntimeError:
        return None


class Templates:
    """The templates of one format. An error in an override is raised as `InputError`."""

    def __init__(
        self, root: Path, format: str, filters: Mapping[str, Callable[..., Any]], **globals: Any
    ) -> None:
        self._root, self._format = root, format
        default_loader = PackageLoader("claimbook", "templates")
        # Any other file in the directory is reachable only from an override.
        self.has_overrides = (root / layout.TEMPLATES).is_dir() and any(
            (root / layout.TEMPLATES / name).is_file() for name in default_loader.list_templates()
        )
        loaders = [
            FunctionLoader(self._load_override),
            default_loader,
            PrefixLoader({"default": default_loader}),
        ]
        self._environment = (_Sandbox if self.has_overrides else Environment)(
            loader=ChoiceLoader(loaders),
            autoescape=format == "html",
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
            auto_reload=False,
            bytecode_cache=None if self.has_overrides else _create_bytecode_cache(format),
        )
        self._environment.filters.update(_FILTERS, **filters)
        box_size = diagram.BOX_WIDTH, diagram.BOX_HEIGHT
        self._environment.globals.update(globals, verdicts=list(Verdict), box_size=box_size)
        with self._guard_template():
            self._macros = self._environment.get_template(f"parts.{format}.j2").module
        self._environment.globals["parts"] = self._macros
        if not self.has_overrides:  # these built-in macros depend only on their arguments
            for name in vars(self._macros).keys() & {"mark", "legend"}:
                setattr(self._macros, name, cache(getattr(self._macros, name)))

    def render_template(self, name: str, context: Mapping[str, Any]) -> str:
        """Render the template `<name>.<format>.j2` with `context`."""
        return self.render_file(f"{name}.{self._format}.j2", context)

    def render_file(self, filename: str, context: Mapping[str, Any]) -> str:
        """Render the template file `filename` with `context`."""
        with self._guard_template():
            return self._environment.get_template(filename).render(context)

    def call_macro(self, macro: str, *arguments: object) -> Markup:
        """Call `macro` of `parts.<format>.j2`. Raise `InputError` if an override omits it."""
        if not hasattr(self._macros, macro):
            path = f"{layout.TEMPLATES}/parts.{self._format}.j2"
            raise InputError(f"the macro `{macro}` is missing", path, 1)
        with self._guard_template():
            return Markup(getattr(self._macros, macro)(*arguments))

    def _load_override(self, name: str) -> tuple[str, str, None] | None:
        path = f"{layout.TEMPLATES}/{name}"
        file = (self._root / path).resolve()
        if not file.is_file() or not file.is_relative_to(self._root / layout.TEMPLATES):
            return None
        return read_text(self._root, path).removeprefix("\ufeff"), path, None

    @contextmanager
    def _guard_template(self) -> Iterator[None]:
        """Limit the time of a record's template, and raise its exception as `InputError`."""
        sandbox = self._environment if isinstance(self._environment, _Sandbox) else None
        if sandbox and sandbox.deadline < math.inf:
            sandbox = None  # a nested call keeps the deadline
        if sandbox:
            sandbox.deadline = time.thread_time() + TIME_LIMIT_SECONDS
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            locations = [
                (frame.filename, frame.lineno)
                for frame in traceback.extract_tb(error.__traceback__)
                if frame.filename.startswith(f"{layout.TEMPLATES}/")
            ]
            if not locations and not self.has_overrides:
                raise
            message = error.message if isinstance(error, TemplateSyntaxError) else error
            path, line = locations[-1] if locations else (layout.TEMPLATES, None)
            raise InputError(f"{type(error).__name__}: {message}", path, line) from None
        finally:
            if sandbox:
                sandbox.deadline = math.inf
