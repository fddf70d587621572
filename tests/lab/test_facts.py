import json
from collections import Counter

import pytest
import torch
from torch.nn.functional import normalize

from claimbook.lab import LabError, decompose, facts, pair_das
from claimbook.lab.facts import Fact, FactPair

LANGUAGE_TEMPLATE, CREATOR_TEMPLATE = "The mother tongue of {} is", "{} was created by"
PAIRS = [
    FactPair(
        Fact(LANGUAGE_TEMPLATE, "Vladimir Putin", "Russian"),
        Fact(LANGUAGE_TEMPLATE, "Charles de Gaulle", "French"),
    ),
    FactPair(
        Fact(CREATOR_TEMPLATE, "Windows Media Player", "Microsoft"),
        Fact(CREATOR_TEMPLATE, "The iPad", "Apple"),
    ),
]


def create_counterfact_record(
    relation="P103", prompt=LANGUAGE_TEMPLATE, subject="Émile Zola", answer="French"
):
    rewrite = {"prompt": prompt, "relation_id": relation, "subject": subject}
    rewrite |= {"target_true": {"str": answer, "id": "Q1"}, "target_new": {"str": "Welsh"}}
    return {"case_id": 0, "requested_rewrite": rewrite}


@pytest.fixture(scope="module")
def patchers(gpt2):
    return pair_das.patchers(gpt2, facts.tokenize_pairs(gpt2, PAIRS), [5, 3])


def test_default_facts_have_eight_relations_and_unique_prompts():
    all_facts = facts.load()
    assert len({fact.form for fact in all_facts}) == 8
    assert len({fact.prompt for fact in all_facts}) == len(all_facts)


def test_counterfact_relation_uses_template_of_first_record(tmp_path):
    records = [
        create_counterfact_record(),
        create_counterfact_record("P178", CREATOR_TEMPLATE, "Xcode", "Apple"),
        create_counterfact_record(prompt="{} spoke", subject="Kafka", answer="German"),
        create_counterfact_record(subject="Beyond the limit"),
    ]
    file = tmp_path / "counterfact.json"
    text = json.dumps(records, indent=1, ensure_ascii=False)
    file.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert facts.load(file, records=3) == [
        Fact(LANGUAGE_TEMPLATE, "Émile Zola", "French"),
        Fact(CREATOR_TEMPLATE, "Xcode", "Apple"),
        Fact(LANGUAGE_TEMPLATE, "Kafka", "German"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[\n{,}]", "line 2: not JSON"),
        ("{}", "must hold a JSON array"),
        (
            json.dumps([create_counterfact_record(), 7]),
            "record 2: requested_rewrite.relation_id must be",
        ),
        (
            json.dumps([create_counterfact_record(answer=None)]),
            "record 1: requested_rewrite.target_true.str must be",
        ),
        (
            json.dumps([create_counterfact_record(prompt="He speaks")]),
            "record 1: The prompt 'He speaks' must have",
        ),
    ],
)
def test_invalid_counterfact_error_names_file_and_location(tmp_path, text, message):
    file = tmp_path / "bad.json"
    file.write_text(text)
    with pytest.raises(LabError, match=rf"bad\.json.* {message}"):
        facts.load(file)


def test_subject_position_ignores_earlier_occurrences(gpt2):
    prompts = facts.prompts(gpt2, [Fact(LANGUAGE_TEMPLATE, "mother", "x")], ["", "My mother. "])
    assert (prompts.lengths - prompts.positions).tolist() == [2, 2]


def test_known_facts_match_reference_completions(gpt2):
    all_facts = facts.load()[::25]

    def is_completed(fact):
        word = gpt2.bridge.tokenizer.decode(gpt2.bridge(fact.prompt)[0, -1].argmax())
        return f" {fact.object}".startswith(word)

    expected = [fact for fact in all_facts if is_completed(fact)]
    assert 0 < len(expected) < len(all_facts)
    assert facts.known(gpt2, all_facts) == expected


def test_pairs_are_balanced_over_templates_with_enough_facts(gpt2):
    sparse_facts = [Fact("{} plays", "Messi", "football"), Fact("{} plays", "Nadal", "tennis")]
    pairs = facts.draw_pairs(gpt2, sparse_facts + facts.load(), 40)
    assert list(Counter(pair.base.form for pair in pairs).values()) == [5] * 8
    assert all(base.form == source.form and base.object != source.object for base, source in pairs)
    assert len(set(pairs)) == 40
    with pytest.raises(LabError, match="these facts give 0"):
        facts.draw_pairs(gpt2, sparse_facts, 1)


@pytest.mark.parametrize("is_full_patch", [False, True])
def test_pair_patch_matches_reference_hook(gpt2, patchers, is_full_patch):
    patcher, name = patchers[0], "blocks.5.mlp.hook_post"
    directions = normalize(patcher.random_directions() + patcher.source)
    actual = patcher.logits(None if is_full_patch else 3 * directions)
    # Counted from the end: "is" follows the first subject, "was created by" the second.
    for pair, position, direction, logits in zip(PAIRS, (-2, -4), directions, actual, strict=True):
        source = gpt2.bridge.run_with_cache(pair.source.prompt, names_filter=name)[1][name][
            0, position
        ]

        def patch_hidden(hidden, hook, position=position, source=source, unit=direction):
            gap = source - hidden[0, position]
            hidden[0, position] += gap if is_full_patch else (gap @ unit) * unit
            return hidden

        expected = gpt2.bridge.run_with_hooks(pair.base.prompt, fwd_hooks=[(name, patch_hidden)])[
            0, -1
        ]
        torch.testing.assert_close(logits, expected, rtol=0, atol=2e-3)


def test_fitted_direction_changes_fact_and_nullspace_component_does_not(gpt2, patchers):
    patcher = patchers[1]
    directions = patcher.fit(steps=30, rates=[0.06])
    assert patcher.hits(directions).all()
    assert not patcher.hits(patcher.random_directions()).any()
    nullspace = decompose(directions, gpt2.mlp_reader(3)).nullspace
    unpatched = patcher.logits(torch.zeros_like(directions))
    torch.testing.assert_close(patcher.logits(nullspace), unpatched, rtol=0, atol=2e-3)


@pytest.mark.parametrize("optimiser", ["sgd", "adam"])
def test_pair_fit_is_independent_of_batch(load_tiny_model, optimiser):
    model = load_tiny_model("gpt2")

    def fit_first_direction(pairs):
        (patcher,) = pair_das.patchers(model, facts.tokenize_pairs(model, pairs), [0])
        fitted = patcher.fit(steps=4, rates=[0.3, 0.1], optimiser=optimiser)
        assert not torch.allclose(fitted, patcher.random_directions(), atol=1e-3)
        return fitted[0]

    torch.testing.assert_close(
        fit_first_direction(PAIRS), fit_first_direction(PAIRS[:1]), atol=1e-3, rtol=0
    )
