import pytest
from hypothesis import given
from hypothesis import strategies as st

from claimbook.record.formats.wording import parse_acceptance, render_text, serialize_acceptance
from claimbook.schema.evidence.receipt import Acceptance


@pytest.mark.parametrize(
    ("first", "second", "is_same"),
    [
        ("As in NOTE-002", "As in [NOTE-002](NOTE-002.md)", True),
        ("As in NOTE-002 and this", "As in [[NOTE-002]] and [[NOTE-003|this]]", True),
        ("It is large", "It  is **large** <!-- check -->", True),
        ("a < b_1", "a &lt; `b_1`", True),
        ("It is not large", "It is ~~not~~ large", False),
        ("It is ~~not~~ large", "It is ~~not large~~", False),
        ("> 5 heads", "5 heads", False),
        ("- 5 points", "5 points", False),
        ("2*3*4 cases", "234 cases", False),
        ("$a*b*c$ holds", "$abc$ holds", False),
        ("a<b and c>d", "a<e and c>d", False),
    ],
)
def test_rendered_text_comparison(first, second, is_same):
    assert (render_text(first) == render_text(second)) is is_same


@given(st.text())
def test_acceptance_round_trip(text):
    rendered = render_text(text)
    acceptance = Acceptance(previous_digest="0123", previous_text=rendered, text=rendered)
    assert parse_acceptance(serialize_acceptance(acceptance), "a.yaml") == acceptance
