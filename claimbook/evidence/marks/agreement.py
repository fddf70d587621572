"""Comparing a reported number with a measurement."""

from decimal import Decimal

from claimbook.schema.evidence.binding import Reported
from claimbook.schema.evidence.measurement import Measurement, find_min_digits
from claimbook.schema.evidence.verdict import Agreement, Comparison

_MAX_RELATIVE_HALF_WIDTH = Decimal("0.1")


def is_compared_with_mean(reported: Reported) -> bool:
    """Return whether `reported` is compared with the pooled mean instead of with each run."""
    return reported.sd is not None and reported.within is None


def compute_tolerance(reported: Reported, run_count: int) -> Decimal:
    """Return `within`, else the source's uncertainty, else half a unit of the last digit."""
    if reported.within is not None:
        return Decimal(reported.within)
    if reported.interval:
        return (Decimal(reported.interval[1]) - Decimal(reported.interval[0])) / 2
    if reported.sd and reported.n:
        return 2 * Decimal(reported.sd) * (1 / Decimal(reported.n) + 1 / Decimal(run_count)).sqrt()
    return Decimal("0.5").scaleb(int(Decimal(reported.value).as_tuple().exponent))


def compare_number(
    name: str, reported: Reported, measured: Measurement, run_count: int = 1
) -> Comparison:
    """Compare `reported` with `measured`, which is the mean of `run_count` runs."""
    tolerance = compute_tolerance(reported, run_count)
    outcome = _classify_agreement(reported, measured, tolerance)

    def gives_outcome(digits: int) -> bool:
        return _classify_agreement(reported, measured.round_value(digits), tolerance) == outcome

    return Comparison(
        name=name,
        reported=reported,
        measured=measured,
        outcome=outcome,
        agrees={"agrees": True, "differs": False}.get(outcome),
        tolerance=float(tolerance),
        digits=find_min_digits(gives_outcome, _count_min_digits(reported)),
    )


def create_unjudged_comparison(
    name: str, reported: Reported, measured: Measurement | None
) -> Comparison:
    """Return a comparison that shows both numbers and has no outcome."""
    digits = _count_min_digits(reported)
    return Comparison(name=name, reported=reported, measured=measured, digits=digits)


def _count_min_digits(reported: Reported) -> int:
    return max(4, len(Decimal(reported.value).as_tuple().digits) + 1)


def _classify_agreement(reported: Reported, measured: Measurement, tolerance: Decimal) -> Agreement:
    # Decimal arithmetic, so that 0.3 is within 0.1 of 0.4.
    expected = Decimal(reported.value)
    value, low, high = (Decimal(repr(number)) for number in (measured.value, *measured.bounds))
    half_width = (high - low) / 2
    if abs(value - expected) <= tolerance and half_width <= tolerance:
        return "agrees"
    is_precise = half_width <= _MAX_RELATIVE_HALF_WIDTH * abs(expected)
    if reported.within is None and low <= expected <= high and is_precise:
        return "agrees"
    return "differs" if max(low - expected, expected - high) > tolerance else "undecided"
