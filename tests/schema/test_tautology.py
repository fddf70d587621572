from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from claimbook.schema.evidence.tautology import find_constant_outcome

ALWAYS_TRUE = """x == x; x >= x; abs(x) >= 0; abs(x - y) > -1; x ** 2 >= 0; x * x + 1 > 0
    (x - y) ** 4 >= 0; x + 1 > x; x - x == 0; 0 * x < 1; x > 0 or x <= 0; not (x < 0 and x > 1)
    max(x, 1) >= 1; min(x, y, z) <= y; abs(x) >= x; abs(x + y) <= abs(x) + abs(y); x / x == 1
    abs(x) / abs(y) >= 0; x ** 0.5 >= 0; 2 ** x > 0; x * y == y * x; x < 5 or x > 3
    -1 <= min(max(x, -1), 1) <= 1; x * 0.1 * 10 == x"""
NEVER_TRUE = "x != x; abs(x) < 0; 3 < x < 2; x > y and y > x; x ** 2 < 0"
INFORMATIVE = """x > 0; x != 3.7; abs(x) > 0; x ** 2 > 0; x ** 3 >= 0; abs(x - 2 * y - 7) > 1e-9
    x * y != 17; x >= 0.5 * x; x < 1e300; x == y; x * x >= x; x ** y > 0; x < 3 or x > 3
    abs(x) >= 0 and y > 0; x ** -1 > 0; x / y >= 0; max(a, b, c, d, e, f, g, h, i, j, k, m) < 9"""


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        (text.strip(), outcome)
        for texts, outcome in ((ALWAYS_TRUE, True), (NEVER_TRUE, False), (INFORMATIVE, None))
        for text in texts.replace("\n", ";").split(";")
    ],
)
def test_constant_outcome_table(text, outcome):
    assert find_constant_outcome(text) is outcome


TEMPLATES = "({} + {}); ({} - {}); ({} * {}); min({}, {}); max({}, {}); abs({}); (-{}); ({} ** 3)"
terms = st.recursive(
    st.sampled_from(["a", "b", "0", "2"]),
    lambda inner: st.builds(str.format, st.sampled_from(TEMPLATES.split("; ")), inner, inner),
    max_leaves=4,
)


@settings(max_examples=300)
@given(terms, st.sampled_from(["<", "<=", ">", ">=", "==", "!="]), st.sampled_from(["a", "0 * a"]))
def test_proved_outcome_matches_python_at_every_point(left, operator, right):
    text = f"{left} {operator} {right}"
    outcome, grid = find_constant_outcome(text), product([-9, -2, -0.5, 0, 0.5, 1, 2, 9], repeat=2)
    assert outcome is None or {eval(text, {"a": a, "b": b}) for a, b in grid} == {outcome}
