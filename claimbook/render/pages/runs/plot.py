"""The geometry of the plot of reported against measured values."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from claimbook.schema.evidence.measurement import find_min_digits, format_number
from claimbook.schema.evidence.verdict import Comparison

_MARGIN_PERCENT = 3


class PlotRow(NamedTuple):
    """One quantity on its own axis. Positions are percentages of the width."""

    comparison: Comparison
    reported: float
    measured: float
    tolerance: tuple[float, float] | None
    reported_interval: tuple[float, float] | None
    measured_interval: tuple[float, float] | None
    ticks: list[tuple[float, str]]  # the position and the label of each end of the axis


def build_plot(comparisons: Iterable[Comparison]) -> list[PlotRow]:
    """Return a row for each of `comparisons` that has a measured value and a finite range."""
    return [row for comparison in comparisons if (row := _build_row(comparison))]


def _build_row(comparison: Comparison) -> PlotRow | None:
    if not (measured := comparison.measured):
        return None
    reported, tolerance = float(comparison.reported.value), comparison.tolerance
    bounds = comparison.reported.interval
    spans = [
        (reported - tolerance, reported + tolerance) if tolerance else None,
        (float(bounds[0]), float(bounds[1])) if bounds else None,
        measured.interval,
    ]
    values = [reported, measured.value, *(end for span in spans if span for end in span)]
    low, high = min(values), max(values)
    if not math.isfinite(high - low):
        return None

    def get_position(value: float) -> float:
        fraction = (value - low) / (high - low) if high > low else 0.5
        return round(_MARGIN_PERCENT + fraction * (100 - 2 * _MARGIN_PERCENT), 2)

    digits = find_min_digits(
        lambda n: low == high or format_number(low, n) != format_number(high, n)
    )
    band, reported_interval, measured_interval = (
        (get_position(span[0]), get_position(span[1])) if span else None for span in spans
    )
    return PlotRow(
        comparison,
        get_position(reported),
        get_position(measured.value),
        band,
        reported_interval,
        measured_interval,
        [(get_position(end), format_number(end, digits)) for end in sorted({low, high})],
    )
