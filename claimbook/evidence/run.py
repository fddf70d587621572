"""The object that is passed to an evidence script."""

import base64
import io
import json
import sys
import traceback
from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, cast

from claimbook.evidence.params import TrackedParams, parse_seed
from claimbook.evidence.plain_data import to_plain_data
lazy from claimbook.evidence import downloads

type Progress = Callable[[str, int | None, int | None], None]  # message, done, total

_MAX_CELLS = 50_000


class StepResult(NamedTuple):
    value: Any
    tables: list[dict[str, Any]]
    figures: list[dict[str, str]]


class RunHost:
    """What a `Run` delegates to. This base class serves a notebook, where nothing is recorded."""

    def __init__(self, root: Path = Path()) -> None:
        self.download_directory = root.absolute() / ".claimbook" / "downloads"

    def report_progress(self, message: str, done: int | None, total: int | None) -> None:
        """Handle `Run.progress`."""

    def report_param_read(self, key: str) -> None:
        """Handle the first read of `Run.params[key]`."""

    def report_download(self, path: Path) -> None:
        """Handle a use of the cached download `path`."""

    def run_step(self, step: Callable[[Run], Any], params: dict[str, Any]) -> StepResult:
        """Return the result of `step` for `params`."""
        run = Run(params, self)
        return StepResult(step(run), run.tables, run.figures)


class Run:
    """A script's parameters, and its interface for progress, attachments and shared work.

    It holds no conditions and no reported values: a script measures and never judges.

    Attributes:
        params: The binding's `setting` and `params`, merged with the profile's overrides.
    """

    def __init__(self, params: Mapping[str, Any], host: RunHost | None = None) -> None:
        self._host = host or RunHost()
        self.params: dict[str, Any] = TrackedParams(params, self._host.report_param_read)
        self.tables: list[dict[str, Any]] = []
        self.figures: list[dict[str, str]] = []

    @property
    def seed(self) -> int:
        """The parameter `seed`, or 0 if there is none. Seeding is the script's job."""
        if (seed := parse_seed(self.params)) is None:
            raise ValueError(f"seed must be an integer, got {self.params['seed']!r}")
        return seed

    def progress(self, message: str, done: int | None = None, total: int | None = None) -> None:
        """Report the current stage and, if known, `done` of `total` units of it."""
        self._host.report_progress(message, done, total)

    def cached[T](self, step: Callable[[Run], T], /, **params: Any) -> T:
        """Return `step(run)` for a run with `params`, computed once for all claims.

        Under `verify` the step runs in its own process, so it depends only on `params` and files.

        Raises:
            TypeError: If `step` is not a module-level function, or `params` is not JSON data.
        """
        module, name = getattr(step, "__module__", ""), getattr(step, "__qualname__", "")
        if getattr(sys.modules.get(module), name, None) is not step:
            raise TypeError(f"step must be a function at the top of a module, got {name or step}")
        params = json.loads(json.dumps(dict(sorted(params.items())), allow_nan=False))
        value, tables, figures = self._host.run_step(step, params)
        self.tables += tables
        self.figures += figures
        return cast(T, value)

    def download_file(self, url: str, *, sha256: str) -> Path:
        """Return the path of a cached copy of `url`, whose SHA-256 digest must be `sha256`.

        Raises:
            OSError: If the download fails or has another digest. The run then leaves no receipt.
        """
        path = downloads.download_file(url, sha256, self._host.download_directory)
        self._host.report_download(path)
        return path

    def table(self, title: str, rows: Iterable[Mapping[str, Any]]) -> None:
        """Attach a table. Each of `rows` maps columns to text, numbers or `(value, low, high)`.

        A table with any other cell, or over 50,000 cells, is dropped, and the mark says so.
        """
        _append_attachment(self.tables, title, lambda: _convert_table(rows))

    def figure(self, title: str, figure: Any) -> None:
        """Attach a matplotlib figure, or any object with its `savefig` method.

        A figure that cannot be saved is dropped, and the mark says so.
        """
        _append_attachment(self.figures, title, lambda: _convert_figure(figure))


def _append_attachment(
    attachments: list[dict[str, Any]], title: str, convert: Callable[[], dict[str, Any]]
) -> None:
    try:
        content = convert()
    except Exception as error:  # an attachment must not cost the run its measurements
        traceback.print_exc()
        content = {"error": f"{type(error).__name__}: {error}"}
    attachments.append({"title": str(title), **content})


def _convert_figure(figure: Any) -> dict[str, Any]:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=150, bbox_inches="tight")
    return {"png": base64.b64encode(image.getvalue()).decode()}


def _convert_table(rows: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    rows = list(islice(rows, _MAX_CELLS + 1))
    columns = list(dict.fromkeys(column for row in rows for column in row))
    if len(rows) * max(len(columns), 1) > _MAX_CELLS:
        raise ValueError(f"rows must have at most {_MAX_CELLS:,} cells")
    return {
        "columns": [str(column) for column in columns],
        "rows": [[_convert_cell(column, row.get(column)) for column in columns] for row in rows],
    }


def _convert_cell(column: Any, value: Any) -> Any:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return value
    match cell := to_plain_data(f"the column {column}", value):
        case None:  # not finite
            return str(value if isinstance(value, tuple | Mapping) else float(value))
        case {"value": float(number), "low": float(low), "high": float(high)}:
            return {"value": number, "interval": [low, high]}
        case float():
            return cell
    raise TypeError(f"the column {column} must hold text or numbers, got a {type(value).__name__}")
