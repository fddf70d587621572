import pytest

from claimbook.schema.entry import classify_strength


@pytest.mark.parametrize(
    ("text", "strength"),
    [
        ("**Strong**", "strong"),
        ("weak: a hypothesis", "weak"),
        ("moderate (weak baseline)", "moderate"),
        ("weak–moderate", "mixed"),
        ("strong / weak", "mixed"),
        ("moderate as a finding, weak as a mechanism", "mixed"),
        ("not strong", "ungraded"),
        ("strongly implied", "ungraded"),
        ("conjecture", "ungraded"),
        ("", "ungraded"),
    ],
)
def test_classify_strength(text, strength):
    assert classify_strength(text) == strength
