"""Writing to stdout and stderr. A record's text is never emitted as a control sequence."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

lazy from rich.cells import cell_len

# C0 and C1 controls except tab and newline, bidirectional overrides, and surrogates.
_UNSAFE_CHARACTER = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)


def sanitize_text(text: str) -> str:
    """Replace each character that a terminal could interpret or fail to encode with U+FFFD."""
    return _UNSAFE_CHARACTER.sub("\ufffd", text)


def collapse_whitespace(text: str) -> str:
    """Strip `text`, and replace each run of whitespace with one space."""
    return " ".join(text.split())


def print_lines(lines: Iterable[str]) -> None:
    """Write sanitized `lines` to stdout, and flush it."""
    sys.stdout.write(sanitize_text("".join(f"{line}\n" for line in lines)))
    sys.stdout.flush()


def print_json(value: Any) -> None:
    """Write `value` to stdout as ASCII JSON, indented only on a terminal."""
    print(json.dumps(value, indent=2 if sys.stdout.isatty() else None, allow_nan=False))


def print_diagnostic(message: str) -> None:
    """Write `message` to stderr as one sanitized line."""
    print(sanitize_text(" ".join(message.splitlines())), file=sys.stderr)


def format_columns(rows: Sequence[Sequence[str]], indent: str = "") -> list[str]:
    """Return one line for each row, with columns aligned by display width and never truncated."""
    # Not `rich.table`, which is too slow for long listings.
    columns: list[Sequence[str]] = list(zip(*rows, strict=True))
    columns[:-1] = map(_pad_column, columns[:-1])
    return [(indent + "  ".join(row)).rstrip() for row in zip(*columns, strict=True)]


def _pad_column(cells: Sequence[str]) -> list[str]:
    text = "".join(cells)
    # Calling `cell_len` on each cell is slow, so measure each distinct character once, and
    # translate it to as many spaces as it is wide.
    characters = set() if text.isascii() else set(text)
    spaces = {ord(character): " " * cell_len(sanitize_text(character)) for character in characters}
    if all(replacement == " " for replacement in spaces.values()):
        max_length = max(map(len, cells))
        return [cell.ljust(max_length) for cell in cells]
    widths = [len(cell.translate(spaces)) for cell in cells]
    max_width = max(widths)
    return [cell + " " * (max_width - width) for cell, width in zip(cells, widths, strict=True)]
