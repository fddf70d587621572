"""Tokenising, pairing, and the IOI task's pairs."""

from collections import Counter
from dataclasses import replace

import pytest
import torch

from claimbook.lab import ALL, LabError, LastToken, Site, Span, ioi


def decode_tokens(model, prompts, row):
    tokens = prompts.tokens[row, : prompts.lengths[row]].tolist()
    return [model.bridge.tokenizer.decode(token) for token in tokens]


def extract_names(model, prompts, row, task):
    return [word for word in decode_tokens(model, prompts, row) if word.strip() in task.names]


def test_position_is_index_or_substring(gpt2):
    prompts = gpt2.tokenize(["Zürich lies on a lake"] * 4, at=[0, -2, "Zürich", "on"])
    position_tokens = [
        decode_tokens(gpt2, prompts, row)[position]
        for row, position in enumerate(prompts.positions)
    ]
    assert position_tokens == ["<|endoftext|>", " a", "rich", " on"]
    assert decode_tokens(gpt2, gpt2.tokenize(["Hello"], bos=False), 0) == ["Hello"]
    assert gpt2.token(" Mary") == 5335


def test_named_positions_select_tokens_and_survive_indexing(gpt2):
    named = {
        "second": LastToken("John", occurrence=1),
        "last": LastToken("John", occurrence=-1),
        "city": [Span("Zürich"), Span("New York")],
        "tail": slice(-2, None),
    }
    texts = ["John met John in Zürich", "John, John and John left New York today"]
    prompts = gpt2.tokenize(texts, named=named)

    def decode_selection(prompts, positions):
        selected = zip(prompts.tokens, prompts.select_positions(positions), strict=True)
        return [gpt2.bridge.tokenizer.decode(tokens[mask]) for tokens, mask in selected]

    assert prompts.select_positions("second").nonzero()[:, 1].tolist() == [3, 3]
    assert prompts.select_positions("last").nonzero()[:, 1].tolist() == [3, 5]
    assert decode_selection(prompts, "city") == [" Zürich", " New York"]
    assert decode_selection(prompts[torch.tensor([0, 0])], "city") == [" Zürich"] * 2
    assert decode_selection(prompts, "tail")[1] == " York today"
    assert decode_selection(prompts, (1, -1)) == ["Johnrich", "John today"]
    assert decode_selection(prompts, torch.tensor([2, -1])) == [" met", " today"]
    assert torch.equal(prompts.select_positions(ALL), prompts.mask)


def test_token_ids_are_used_unchanged(gpt2):
    prompts = gpt2.tokenize([[5, 6, 7], [8]], at=[1, 0], named={"all": ALL})
    assert prompts.tokens.tolist() == [[5, 6, 7], [8, 0, 0]]
    assert (prompts.lengths.tolist(), prompts.positions.tolist()) == ([3, 1], [1, 0])
    assert gpt2.tokenize(torch.tensor([[1, 2]])).positions.tolist() == [1]
    pairs = gpt2.pair(prompts, prompts, targets=torch.tensor([1, 2]), rivals=[" Mary", 3])
    assert pairs.answers.tolist() == [[5335, 1], [3, 2]]


def test_swapped_pairs_differ_only_in_first_two_names(gpt2):
    pairs = ioi.swapped_pairs(gpt2, 20)
    assert pairs.is_abb.sum() == 10
    for row in range(20):
        first, second, subject = extract_names(gpt2, pairs.base, row, ioi.TEST)
        assert extract_names(gpt2, pairs.source, row, ioi.TEST) == [second, first, subject]
        assert bool(pairs.is_abb[row]) == (subject == second)
        assert pairs.targets[row] == gpt2.token(subject)
        assert pairs.rivals[row] == gpt2.token(first if subject == second else second)
        differing = (pairs.base.tokens[row] != pairs.source.tokens[row]).nonzero().flatten()
        assert differing.tolist() == [pairs.first_name[row], pairs.second_name[row]]


def test_training_target_has_index_of_source_indirect_object(gpt2):
    pairs, patterns = ioi.training_pairs(gpt2, 20), Counter()
    for row in range(20):
        base, source = (
            extract_names(gpt2, side, row, ioi.TRAIN) for side in (pairs.base, pairs.source)
        )
        name_index = int(source[0] == source[2])
        assert pairs.targets[row] == gpt2.token(base[name_index])
        assert pairs.rivals[row] == gpt2.token(base[1 - name_index])
        patterns[base[0] == base[2], name_index] += 1
    assert list(patterns.values()) == [5] * 4


def test_pairs_are_deterministic_for_seed(gpt2):
    first, repeated, other = (
        ioi.swapped_pairs(gpt2, 6, seed=s).targets.tolist() for s in (1, 1, 2)
    )
    assert first == repeated != other


@pytest.mark.parametrize("field", ["templates", "names", "places", "objects"])
def test_train_and_test_tasks_are_disjoint(field):
    assert not set(getattr(ioi.TRAIN, field)) & set(getattr(ioi.TEST, field))


def test_task_keeps_only_single_token_names(gpt2):
    mixed = replace(ioi.TEST, names=["Ann", "Zbigniew", "Tom"])
    assert mixed.for_model(gpt2).names == ["Ann", "Tom"]
    for task in ioi.TRAIN, ioi.TEST:
        assert task.for_model(gpt2).names == list(task.names)


@pytest.mark.parametrize(
    ("invalid_call", "message"),
    [
        (lambda model: Site("mlp", 8), "no site 'mlp'. Choose from resid_pre"),
        (lambda model: model.mlp_reader(-1), "no layer -1: the model has 0 to 11"),
        (lambda model: model.query_reader([(9, 12)]), "no head 12"),
        (lambda model: model.token(" Zbigniew"), "tokens for this model, and must be one"),
        (lambda model: model.tokenize("one text"), "Give a list"),
        (lambda model: model.tokenize(["a b"], at=3), "prompt 0 lies outside its 3 tokens"),
        (lambda model: model.tokenize(["a b"], at=-4), "prompt 0 lies outside"),
        (lambda model: model.tokenize(["a b"], at="c"), "'c' does not occur"),
        (lambda model: model.tokenize(["John saw John"], at="John"), "'John' has 2 matches"),
        (lambda model: model.tokenize(["a b"], at=LastToken("b", 1)), "N from 0 to 0"),
        (lambda model: model.tokenize(["a b"], at=Span("a b")), "selects 2 tokens of prompt 0"),
        (lambda model: model.tokenize([[1, 50257]]), "id 50257 is outside 0 to 50256"),
        (lambda model: model.tokenize([1, 2]), "sequence of token ids, got 1"),
        (lambda model: model.tokenize([[1]], at="a"), "cannot be located in token ids"),
        (lambda model: model.tokenize(["a"]).select_positions("x"), "No position is named 'x'"),
        (lambda model: model.tokenize(["a"]).select_positions([0]), r"tuple of these, got \[0\]"),
        (lambda model: Site("mlp_out", 0, head=1), "head=1 needs one of the kinds q, k"),
        (lambda model: model.check(Site("z", 0, 12)), "no z of head 0.12"),
        (lambda model: model.tokenize(["a", "b"], at=[1]), "2 prompts but 1 positions"),
        (lambda model: model.tokenize([" a" * 1024]), "1025 tokens, and the model takes 1024"),
        (lambda model: model.pair(["a"], ["b", "c"], targets=["a"], rivals=["b"]), "2 sources"),
        (lambda model: model.pair(["a"], ["b"], targets=["a"], rivals=["a"]), "same token"),
        (lambda model: replace(ioi.TEST, templates=["{first} and {second}"]), "after a space"),
        (lambda model: replace(ioi.TEST, names=["Ann", "Ann"]), "two names"),
    ],
)
def test_invalid_argument_raises_lab_error(gpt2, invalid_call, message):
    with pytest.raises(LabError, match=message):
        invalid_call(gpt2)
