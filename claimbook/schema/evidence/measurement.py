"""A measured number with its interval, and its precision when printed."""

from collections.abc import Callable
from typing import Self

from pydantic import model_validator

from claimbook.schema.base import Model

_EXACT_DIGITS = 17  # enough for any float


class Measurement(Model):
    value: float
    interval: tuple[float, float] | None = None

    @model_validator(mode="after")
    def _validate_interval(self) -> Self:
        if self.interval and not self.interval[0] <= self.value <= self.interval[1]:
            raise ValueError(f"value {self.value} is outside its interval {self.interval}")
        return self

    @property
    def bounds(self) -> tuple[float, float]:
        """The interval, which has zero width if none was measured."""
        return self.interval or (self.value, self.value)

    def round_value(self, digits: int) -> Measurement:
        """Return the measurement as `format_value(digits)` prints it."""
        value, *interval = (
            float(format_number(number, digits)) for number in (self.value, *(self.interval or ()))
        )
        return self.model_copy(update={"value": value, "interval": tuple(interval) or None})

    def format_value(self, digits: int = 4) -> str:
        """Format as `value [low, high]`, each with `digits` significant digits."""
        value = format_number(self.value, digits)
        if not self.interval:
            return value
        low, high = (format_number(end, digits) for end in self.interval)
        return f"{value} [{low}, {high}]"


def format_number(number: float, digits: int = 4) -> str:
    """Format with `digits` significant digits, or with all of the integer part if it has more."""
    if 10**digits <= abs(number) < 1e15:
        return f"{number:.0f}"
    return f"{number + 0.0:.{digits}g}"


def find_min_digits(is_sufficient: Callable[[int], bool], min_digits: int = 4) -> int:
    """Return the lowest sufficient number of significant digits, from `min_digits` on."""
    return next(filter(is_sufficient, range(min_digits, _EXACT_DIGITS)), _EXACT_DIGITS)
