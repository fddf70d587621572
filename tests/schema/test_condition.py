import pytest

from claimbook.schema.evidence.condition import parse_condition


@pytest.mark.parametrize(
    "text",
    [
        "x",
        "1 < 2",
        "True",
        "x.conjugate() > 0",
        "print(x) > 0",
        "x is 1",
        "x = 1",
        "|x| < 1",
        "x>0" * 200,
    ],
)
def test_text_outside_grammar_is_rejected(text):
    with pytest.raises(ValueError, match=r"comparison|allowed|tests nothing|cannot read|at most"):
        parse_condition(text)
