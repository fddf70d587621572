"""Progress bars on stderr. rich's console is imported only when a bar is drawn."""

import sys
from typing import override

lazy from rich.console import Console
lazy from rich.live import Live
lazy from rich.progress_bar import ProgressBar
lazy from rich.table import Column, Table
lazy from rich.text import Text

from claimbook.cli.output.terminal import collapse_whitespace, print_diagnostic, sanitize_text

_MIN_FILE_COUNT = 1000
_BAR_WIDTH = 20


class _TransientBar:
    """One terminal line with a description, a bar and a count, which `clear` erases."""

    def __init__(self) -> None:
        self._live: Live | None = None
        self._state: tuple[str, int | None, int | None] = ("", None, None)

    def clear(self) -> None:
        """Erase the line, if it is displayed."""
        if self._live:
            self._live.stop()
            self._live = None

    def _draw_line(
        self, description: str, completed: int | None, total: int | None, *, auto_refresh: bool
    ) -> None:
        """Redraw now, or with `auto_refresh` at a fixed rate from a background thread."""
        self._state = description, completed, total
        if self._live is None:
            self._live = Live(
                console=Console(stderr=True),
                get_renderable=self._render_line,
                auto_refresh=auto_refresh,
                refresh_per_second=10,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start(refresh=True)
            # `Live` hides the cursor, which would stay hidden if a signal ended the process.
            self._live.console.show_cursor()
        elif not auto_refresh:
            self._live.refresh()

    def _render_line(self) -> Table:
        description, completed, total = self._state
        # `Text` is never parsed as markup. Only this column shrinks in a narrow terminal.
        label = Text(sanitize_text(description), no_wrap=True, overflow="ellipsis")
        cells: list[Text | ProgressBar] = []
        # A script's arguments to `run.progress` arrive unvalidated.
        if isinstance(completed, int | float) and isinstance(total, int) and total > 0:
            cells = [ProgressBar(total, completed, _BAR_WIDTH), Text(f"{completed:,}/{total:,}")]
        elif completed is not None:
            cells = [Text(sanitize_text(f"{completed}/{total}" if total else str(completed)))]
        line = Table.grid(Column(), *(Column(no_wrap=True) for _ in cells), padding=(0, 1))
        line.add_row(label, *cells)
        return line


class IndexProgressBar(_TransientBar):
    """The progress of indexing, displayed only on a terminal and for many files."""

    def update(self, indexed_count: int, file_count: int) -> None:
        """Redraw the bar, or erase it once every file is indexed."""
        if indexed_count >= file_count:
            self.clear()
        elif file_count >= _MIN_FILE_COUNT and sys.stderr.isatty():
            # No refresh thread, because the store forks worker processes.
            self._draw_line("Indexing the record", indexed_count, file_count, auto_refresh=False)


class RunProgressBar(_TransientBar):
    """The progress of evidence scripts: a bar on a terminal, otherwise one line for each step."""

    def __init__(self) -> None:
        super().__init__()
        self._printed_steps: set[str] = set()  # concurrent scripts alternate

    @override
    def clear(self) -> None:
        super().clear()
        self._printed_steps.clear()

    def update(self, claim_id: str, message: str, completed: int | None, total: int | None) -> None:
        """Report that the script of `claim_id` is at the step `message`."""
        step = collapse_whitespace(f"{claim_id}: {message}")
        if sys.stderr.isatty():
            self._draw_line(step, completed, total, auto_refresh=True)
        elif step not in self._printed_steps:
            print_diagnostic(step)
            self._printed_steps.add(step)
