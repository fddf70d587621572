"""Printing of list results as text, JSON or CSV."""

import csv
import io
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from claimbook.cli.output.terminal import print_json, print_lines
from claimbook.schema.errors import InputError


class ListPrinter:
    """Prints rows in the format that `--json` or `--csv` selects, and otherwise as text.

    Raises:
        InputError: If both `as_json` and `as_csv` are true.
    """

    def __init__(self, as_json: bool, as_csv: bool) -> None:
        if as_json and as_csv:
            raise InputError("--json and --csv are mutually exclusive")
        self._as_json, self._as_csv = as_json, as_csv
        self.is_text = not (as_json or as_csv)

    def print_rows(
        self,
        csv_columns: Sequence[str],
        rows: Iterable[Mapping[str, Any]],
        format_text: Callable[[], Iterable[str]],
    ) -> None:
        """Print `rows` as JSON or CSV, or the lines that `format_text` returns.

        CSV output has a header even if `rows` is empty.
        """
        if self._as_json:
            print_json(list(rows))
        elif self._as_csv:
            table = [csv_columns, *([row[name] for name in csv_columns] for row in rows)]
            buffer = io.StringIO()
            writer = csv.writer(buffer, lineterminator="\n")
            writer.writerows(map(_format_csv_cell, cells) for cells in table)
            print_lines([buffer.getvalue().removesuffix("\n")])
        else:
            print_lines(format_text())


def _format_csv_cell(value: Any) -> Any:
    """Join a list, and escape text that a spreadsheet would evaluate as a formula."""
    value = "; ".join(value) if isinstance(value, list) else value
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value
