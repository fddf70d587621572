"""Lays out an entry's dependency graph in columns, from left to right. Templates read the types."""

from collections.abc import Callable
from typing import NamedTuple

from claimbook.render.site_data import Dependency

BOX_WIDTH, BOX_HEIGHT = 136, 40
_COLUMN_STRIDE, _ROW_STRIDE = 176, 50
_MAX_COLUMNS, _MAX_ROWS = 3, 6


class Box(NamedTuple):
    """A node, positioned by its top left corner."""

    id: str
    x: int
    y: int


class Line(NamedTuple):
    """An edge between two boxes."""

    path: str  # SVG path data
    is_source: bool


class Diagram(NamedTuple):
    """A laid-out graph, in SVG units."""

    width: int
    height: int
    boxes: list[Box]
    lines: list[Line]
    is_cut: bool  # some edges are omitted


def build_diagram(
    root_id: str, get_dependencies: Callable[[str], list[Dependency]]
) -> Diagram | None:
    """Return two levels of the dependencies of `root_id`, or None if it has none."""
    if not get_dependencies(root_id):
        return None
    columns, visited = [[root_id]], {root_id}
    while len(columns) < _MAX_COLUMNS:
        candidates = dict.fromkeys(
            dependency.id for id in columns[-1] for dependency in get_dependencies(id)
        )
        if not (column := [id for id in candidates if id not in visited][:_MAX_ROWS]):
            break
        columns.append(column)
        visited.update(column)
    row_count = max(map(len, columns))
    boxes = {
        id: Box(
            id,
            1 + column_index * _COLUMN_STRIDE,
            1 + (2 * row_index + row_count - len(column)) * _ROW_STRIDE // 2,
        )
        for column_index, column in enumerate(columns)
        for row_index, id in enumerate(column)
    }
    edges = [
        (box, boxes.get(id), is_source)
        for box in boxes.values()
        for id, is_source in get_dependencies(box.id)
    ]
    lines = [
        Line(_format_curve(start, end), is_source)
        for start, end, is_source in edges
        if end and end.x > start.x
    ]
    size = (
        (len(columns) - 1) * _COLUMN_STRIDE + BOX_WIDTH + 2,
        (row_count - 1) * _ROW_STRIDE + BOX_HEIGHT + 2,
    )
    return Diagram(*size, list(boxes.values()), lines, len(lines) < len(edges))


def _format_curve(start: Box, end: Box) -> str:
    start_x, start_y, end_y = (
        start.x + BOX_WIDTH,
        start.y + BOX_HEIGHT // 2,
        end.y + BOX_HEIGHT // 2,
    )
    control_x = (start_x + end.x) // 2
    return f"M{start_x} {start_y}C{control_x} {start_y} {control_x} {end_y} {end.x} {end_y}"
