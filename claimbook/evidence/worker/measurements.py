"""Converting what a run returned to plain data."""

from collections.abc import Mapping
from typing import Any

from claimbook.evidence.plain_data import UnusableResultError, to_plain_data


def parse_measurements(result: Any) -> dict[str, Any]:
    """Map each name in `result` to its value as `to_plain_data` returns it."""
    if not isinstance(result, Mapping) or not result:
        is_empty = result is None or isinstance(result, Mapping)
        actual = "nothing" if is_empty else f"a value of type {type(result).__name__}"
        raise UnusableResultError(f"measure(run) must return a dict of results, and gave {actual}.")
    return {str(name): to_plain_data(str(name), value) for name, value in result.items()}
