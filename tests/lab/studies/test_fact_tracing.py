import pytest
import torch

from claimbook.lab import LabError, circuits, facts
from claimbook.lab.facts import Fact
from claimbook.lab.studies import fact_tracing

FORM = "The mother tongue of {} is"


def test_sampled_facts_are_the_top_token_without_a_bos_token(gpt2):
    candidates = facts.load()[::12]
    expected = [
        fact
        for fact, answer in zip(candidates, facts.answers(gpt2, candidates), strict=True)
        if gpt2.bridge(fact.prompt, prepend_bos=False)[0, -1].argmax() == answer
    ]
    assert set(expected) != set(facts.known(gpt2, candidates))
    assert set(fact_tracing.sample_known_facts(gpt2, candidates, 1000)) == set(expected)
    assert len(fact_tracing.sample_known_facts(gpt2, expected, 3)) == 3


def test_sampling_rejects_an_empty_result(gpt2):
    unknown = [Fact(FORM, "Victor Hugo", "Zulu")]
    with pytest.raises(LabError, match="none of the 1 facts"):
        fact_tracing.sample_known_facts(gpt2, unknown, 1)
    with pytest.raises(LabError, match="max_count must be at least 1, got 0"):
        fact_tracing.sample_known_facts(gpt2, unknown, 0)


def test_counterfact_has_the_same_form_and_another_first_token(gpt2):
    fact, german = Fact(FORM, "A", "South African"), Fact(FORM, "B", "German")
    unusable = [fact, Fact(FORM, "C", "South Korean"), Fact("{} was born in", "D", "Rome")]
    counterfacts = fact_tracing.sample_counterfacts(gpt2, [fact] * 20, [*unusable, german])
    assert set(counterfacts) == {Fact(FORM, "A", "German")}
    with pytest.raises(LabError, match="No fact of the form"):
        fact_tracing.sample_counterfacts(gpt2, [fact], unusable)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("subject", [" Leo Tolstoy", "Windows XP", " tongue"]),
        ("first", [" Leo", "Windows", " tongue"]),
        ("last", ["oy", " XP", " tongue"]),
    ],
)
def test_named_positions_select_the_subject(gpt2, name, expected):
    forms = {"Leo Tolstoy": FORM, "Windows XP": "{} was created by", "tongue": FORM}
    prompts = fact_tracing.tokenize_facts(gpt2, [Fact(form, s, "X") for s, form in forms.items()])
    selected = [ids[mask] for ids, mask in zip(prompts.tokens, prompts.named[name], strict=True)]
    assert gpt2.bridge.tokenizer.batch_decode(selected) == expected
    assert prompts.named[name][2].nonzero().item() == 4  # the form's own "tongue" has index 2


def test_curve_interval_covers_competing_peaks():
    effects = torch.tensor([[0.0, 0, 0, 0], [9, 0, 9, 0], [1, 1, 1, 1], [0, 8, 0, 8]])
    curve = fact_tracing.estimate_curve(effects)
    assert [each.value for each in curve.effects] == [0, 4.5, 1, 4]
    assert (curve.peak.value, curve.depth) == (4.5, (0.25, 0.25, 0.75))


def test_restored_fraction_takes_the_best_position_and_needs_a_total_effect():
    clean, corrupted = torch.tensor([0.5, 0.5, 0.5, 0.1]), torch.tensor([0.1, 0.1, 0.1, 0.2])
    restored = torch.tensor([[[0.2, 0.9, 0.0, 0.1], [0.3, torch.nan, torch.nan, 0.1]]])
    fractions = fact_tracing.compute_restored_fractions(circuits.Trace(clean, corrupted, restored))
    expected = torch.tensor([[0.5], [1], [0], [torch.nan]])
    torch.testing.assert_close(fractions, expected, equal_nan=True)
