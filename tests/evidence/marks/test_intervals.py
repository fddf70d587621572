from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claimbook.evidence.marks.intervals import evaluate_condition
from claimbook.schema.evidence.measurement import Measurement


def create_measurement(value):
    if isinstance(value, tuple):
        return Measurement(value=value[0], interval=value[1:])
    return Measurement(value=value)


@pytest.mark.parametrize(
    ("condition", "x", "outcome"),
    [
        ("abs(x) >= 1", (2, -2, 2), "flips"),  # it holds at both ends, and not between them
        ("x ** 2 >= 1", (2, -2, 2), "flips"),
        ("x * x >= -1", (0, -2, 2), "holds"),
        ("x >= 0.5 * x", (5, 1, 9), "holds"),
        ("1 / x < 100", (1, -1, 2), "flips"),
        ("x >= 1", (1, 1, 2), "holds"),
        ("x > 1", (2, 1, 2), "flips"),
        ("0 < x < 3", (1, 0.5, 2), "holds"),
        ("x == 1", (1, 0, 2), "flips"),
        ("x != 5", (1, 0, 2), "holds"),
        ("x == 0 or 1 / x > 5", 0, "holds"),
        ("not (x > 0 and x < 9)", (5, 1, 8), "fails"),
        ("max(x, 3) ≤ min(x + 5, 4)", (1, 0, 2), "holds"),
    ],
)
def test_condition_is_evaluated_over_whole_interval(condition, x, outcome):
    assert evaluate_condition(condition, {"x": create_measurement(x)}) == outcome


terms = st.recursive(
    st.sampled_from(["a", "b", "2", "0.5"]),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(
            ["({} + {})", "({} - {})", "({} * {})", "min({}, {})", "abs({})", "(-{})", "({} ** 2)"]
        ),
        inner,
        inner,
    ),
    max_leaves=5,
)


intervals = st.lists(st.integers(-4, 4), min_size=3, max_size=3).map(sorted)


@given(terms, st.sampled_from(["<", "<=", ">", ">=", "==", "!="]), intervals, intervals)
def test_decided_outcome_matches_python_at_every_point(term, sign, a, b):
    condition = f"{term} {sign} a"
    values = {
        name: create_measurement((m, low, high)) for name, (low, m, high) in (("a", a), ("b", b))
    }
    grid = product(*([step / 2 for step in range(2 * s[0], 2 * s[2] + 1)] for s in (a, b)))
    truths = {eval(condition, {"a": first, "b": second}) for first, second in grid}
    outcome = evaluate_condition(condition, values)
    assert truths <= {"holds": {True}, "fails": {False}, "flips": {True, False}}[outcome]
    point = evaluate_condition(
        condition, {"a": create_measurement(a[1]), "b": create_measurement(b[1])}
    )
    assert point == ("holds" if eval(condition, {"a": a[1], "b": b[1]}) else "fails")
