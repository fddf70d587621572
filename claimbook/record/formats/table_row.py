"""Splitting a line of a Claims table into cells, and replacing cells within it.

Cells are split here, because the Markdown parser silently drops surplus cells.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from claimbook.schema.entry import Strength, classify_strength

type Span = tuple[int, int]

_PIPE = re.compile(r"(?<!\\)\|")
_CONTAINER_PREFIX = re.compile(r"[\s>]*")
# Code, maths, or a bracketed expression. A pipe in one of these is probably not a separator.
_ENCLOSURE = re.compile(
    r"`[^`]+`|\$\S[^$]*\$|\([^()]*(?:\([^()]*\)[^()]*)*\)|\[[^\[\]]*\]|\{[^{}]*\}"
)
# Stricter than `classify_strength`, which also accepts a claim such as "Strong coupling fails".
_GRADE_CELL = re.compile(r"[*_`]*(?:strong|moderate|weak)[*_`]*\s*(?:$|[(,;])", re.IGNORECASE)


def get_prefix(line: str) -> str:
    """Return the indentation and block quote markers that start `line`."""
    match = _CONTAINER_PREFIX.match(line)
    return match[0] if match else ""


def split_cells(line: str) -> list[str]:
    """Return the text of the cells of `line`, split at every unescaped pipe."""
    return [_get_text(line, span) for span in _find_spans(line)]


def parse_cells(line: str, columns: Sequence[str]) -> dict[str, str] | None:
    """Map `columns` to the cells of `line`, or return None if its surplus pipes are ambiguous."""
    spans = _assign_spans(line, columns)
    if spans is None:
        return None
    return {name: _get_text(line, span) for name, span in zip(columns, spans, strict=False)}


def format_cells(columns: Sequence[str], cells: Mapping[str, str]) -> str:
    """Return a table line with `cells`, whose pipes are escaped."""
    return f"| {' | '.join(_escape_text(cells.get(name, '')) for name in columns)} |"


def replace_cells(line: str, columns: Sequence[str], cells: Mapping[str, str]) -> str:
    """Return `line` with `cells` replaced. All other text is preserved."""
    spans = _assign_spans(line, columns) or []
    last_index = max((columns.index(name) for name in cells if cells[name]), default=0)
    line = append_cells(
        line, [cells.get(name, "") for name in columns[len(spans) : last_index + 1]]
    )
    for name, (start, end) in reversed(list(zip(columns, spans, strict=False))):
        if name in cells:
            old_text, new_text = line[start:end], _escape_text(cells[name])
            new_text = (
                old_text.replace(old_text.strip(), new_text, 1)
                if old_text.strip()
                else f" {new_text} "
            )
            line = line[:start] + new_text + line[end:]
    return line


def append_cells(line: str, texts: Sequence[str]) -> str:
    """Return `line` with a cell appended for each of `texts`."""
    if not texts:
        return line
    content = line.rstrip()
    closing_pipe = "" if _PIPE.match(content, len(content) - 1) else " |"
    new_cells = "".join(f" {_escape_text(text)} |" for text in texts)
    return content + closing_pipe + new_cells + line[len(content) :]


def _escape_text(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")


def _get_text(line: str, span: Span) -> str:
    return line[span[0] : span[1]].strip().replace("\\|", "|")


def _find_spans(line: str) -> list[Span]:
    start, end = len(get_prefix(line)), len(line.rstrip())
    pipes = [match.start() for match in _PIPE.finditer(line)]
    edges = sorted({*pipes, start if start in pipes else start - 1})
    if edges[-1] < end - 1:
        edges.append(end)
    return [(left + 1, right) for left, right in pairwise(edges)]


def _assign_spans(line: str, columns: Sequence[str]) -> list[Span] | None:
    """Return at most one span for each column, treating some pipes as text where necessary."""
    spans = _find_spans(line)
    grade_index = columns.index("strength") if "strength" in columns else len(spans)

    def is_graded(candidate: list[Span]) -> bool:
        return grade_index < len(candidate) <= len(columns) and (
            classify_strength(_get_text(line, candidate[grade_index])) is not Strength.UNGRADED
        )

    if is_graded(spans):
        return spans
    pipes = {end for _, end in spans[:-1]}
    enclosed = {
        pipe for match in _ENCLOSURE.finditer(line) for pipe in range(*match.span())
    } & pipes
    if len(spans) <= len(columns):
        # As in `| C1 | p(a|b) | strong |`, only the grade's position shows that a pipe is text.
        merged = _merge_spans(spans, enclosed)
        return merged if is_graded(merged) else spans
    unspaced = {pipe for pipe in pipes if line[pipe - 1].strip() or line[pipe + 1].strip()}
    grade_spans = [span for span in spans if _GRADE_CELL.match(_get_text(line, span))]
    separators = {pipe for start, end in grade_spans for pipe in (start - 1, end)}
    candidates = [
        _merge_spans(spans, text_pipes - separators)
        for text_pipes in (unspaced, enclosed, unspaced | enclosed)
    ]
    if len(grade_spans) == 1 and "strength" in columns:
        candidates += _split_at_grade(spans, spans.index(grade_spans[0]), columns)
    complete = [candidate for candidate in candidates if len(candidate) == len(columns)]
    if graded := [*filter(is_graded, complete + candidates)]:
        return graded[0]
    is_unambiguous = complete and not grade_spans and complete.count(complete[0]) == len(complete)
    return complete[0] if is_unambiguous else None


def _split_at_grade(spans: list[Span], index: int, columns: Sequence[str]) -> Iterator[list[Span]]:
    """Yield `spans` merged on each side of the grade at `index` where only one cell can grow."""
    column_index, text_pipes = columns.index("strength"), set()
    if list(columns[:column_index]) == ["id", "claim"]:
        text_pipes |= {end for _, end in spans[1:index][:-1]}
    if column_index == len(columns) - 2:
        text_pipes |= {end for _, end in spans[index + 1 : -1]}
    merged = _merge_spans(spans, text_pipes)
    if len(merged) == len(columns):
        yield merged


def _merge_spans(spans: list[Span], text_pipes: set[int]) -> list[Span]:
    merged = spans[:1]
    for start, end in spans[1:]:
        if start - 1 in text_pipes:
            merged[-1] = merged[-1][0], end
        else:
            merged.append((start, end))
    return merged
