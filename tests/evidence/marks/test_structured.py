"""Nested mappings, lists, sets and text as results, and conditions on them."""

import json
import random
from itertools import product

import pytest

from claimbook.evidence.marks.intervals import evaluate_condition
from claimbook.evidence.plain_data import UnusableResultError, to_plain_data
from claimbook.schema.evidence.condition import parse_condition
from claimbook.schema.evidence.tautology import find_constant_outcome
from claimbook.schema.evidence.values import EvaluationError, decode_value

RESULTS = {
    "effect": {"9.9": (5, 4, 6), "9.6": (4, 3, 5), "10.0": (2, 1.5, 2.5), "0.1": 0},
    "by_head": {(9, 9): 2, (9, 6): 1},
    "by_layer": {8: 1, 10: 3},
    "loss": {"test": [3, 2, 1], "train": [float("nan")]},
    "heads": {"9.9", "9.6"},
    "label": "copy",
    "tied": [1, 1, 0],
    "empty": [],
}


def evaluate_text(text, results=RESULTS):
    stored = json.loads(json.dumps({key: to_plain_data(key, results[key]) for key in results}))
    return evaluate_condition(text, {key: decode_value(data) for key, data in stored.items()})


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ("effect['9.9'] > 3", "holds"),
        ("effect['9.9'] > 5", "flips"),
        ("loss.test[-1] < loss['test'][0]", "holds"),
        ("loss.test[:2] == [3, 2]", "holds"),
        ("loss.test == [1, 2, 3]", "fails"),
        ("label == 'copy' and label not in ['a', 'b']", "holds"),
        ("label == 'Copy'", "fails"),
        ("heads == ['9.9', '9.6'] and heads == {'9.6', '9.9'}", "holds"),
        ("heads < effect.keys()", "holds"),
        ("heads > {'9.6', '9.9'}", "fails"),
        ("top(effect, 2) == ['9.9', '9.6']", "flips"),
        ("top(effect, 2) == ['9.6', '9.9']", "flips"),
        ("top(effect, 2) == ['9.9', '10.0']", "fails"),
        ("set(top(effect, 2)) == heads", "holds"),
        ("'9.6' in top(effect, 2)", "holds"),
        ("'9.6' in top(effect, 1)", "flips"),
        ("top(effect, 3)[2] == '10.0'", "holds"),
        ("top(tied, 1) == [0]", "flips"),
        ("top(by_head, 2) == [(9, 9), (9, 6)] and by_head[9, 9] == 2", "holds"),
        ("top(by_layer, 1) == [10] and top(by_layer, 1)[0] > 9 and by_layer[8] == 1", "holds"),
        ("all(x >= 0 for x in effect.values())", "holds"),
        ("all(effect[head] > 3.5 for head in heads)", "flips"),
        ("all(effect[head] > 2.9 for head in top(effect, 2))", "holds"),
        ("all(x <= effect['10.0'] or head in heads for head, x in effect.items())", "holds"),
        ("any(x > 6 for x in effect.values())", "fails"),
        ("len(empty) > 0 and all(x > 0 for x in empty)", "fails"),
        ("len(set(tied)) == 2 and len(tied) == 3", "holds"),
        ("mean(loss.test) == 2 and sum(loss.test) == 6 and min(effect) == 0", "holds"),
        ("max(effect) > 5", "flips"),
    ],
)
def test_outcome(text, outcome):
    assert find_constant_outcome(text) is None
    assert evaluate_text(text) == outcome


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("all(x > 0 for x in empty)", "empty is empty"),
        ("not any(x > 0 for x in empty)", "empty is empty"),
        ("all(x > 0 for x in loss.train)", "not finite"),
        ("label == 1", "compares text with a number"),
        ("loss.valid > 0", "no item 'valid'"),
        ("label.__class__ == 'a'", "no item '__class__'"),
        ("top(effect, 1) == [9.9]", "text in quotes"),
        ("'9.9' in top(effect, 5)", "top needs 5 values, got 4"),
        ("'c' in label", "expected a list"),
    ],
)
def test_misuse_is_an_error_and_never_a_contradiction(text, message):
    with pytest.raises(EvaluationError, match=message):
        evaluate_text(text)


@pytest.mark.parametrize(
    "text",
    [
        "all(abs(x) >= 0 for x in a)",
        "any(x > 0 or x <= 0 for x in a.values())",
        "all(a[k] == a[k] for k in a)",
        "len(a) >= 0",
        "len(top(a, 3)) == 3",
        "top(a, 3) != ['x', 'y']",
        "top(a, 3) == top(a, 3)",
        "a.b != 'x' or a.b != 'y'",
        "a not in []",
        "a in b or a not in b",
        "set([]) <= set(a)",
    ],
)
def test_condition_that_cannot_fail_is_detected(text):
    assert find_constant_outcome(text) is True


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("all(x > a for x in [])", "empty collection"),
        ("all(x > 0 for x in [1, 2])", "names no measured value"),
        ("all(a)", "must look like"),
        ("all(x > 0 for x in a if x > 0)", "must look like"),
        ("a.pop() > 0", "is not allowed"),
        ("top(a, 0) == []", "is not allowed"),
        ("__import__('os').values() == a", "is not allowed"),
    ],
)
def test_invalid_condition(text, message):
    with pytest.raises(ValueError, match=message):
        parse_condition(text)


def test_outright_outcome_of_a_ranking_is_that_of_every_point():
    generator, outcomes = random.Random(0), set()
    for _ in range(150):
        bounds = {key: sorted(generator.sample(range(40), 2)) for key in "abcd"}
        bounds = {key: (low, low + (high - low) // 3) for key, (low, high) in bounds.items()}
        keys, is_set = generator.sample("abcd", 2), generator.random() < 0.5
        convert = set if is_set else list
        results = {"x": {key: (low, low, high) for key, (low, high) in bounds.items()}}
        outcomes.add(outcome := evaluate_text(f"top(x, 2) == {convert(keys)}", results))
        for corner in product(*bounds.values()) if outcome != "flips" else ():
            ranking = sorted("abcd", key=dict(zip("abcd", corner, strict=True)).get, reverse=True)
            assert (convert(ranking[:2]) == convert(keys)) == (outcome == "holds"), (bounds, keys)
    assert outcomes == {"holds", "fails", "flips"}


def test_conversion_is_idempotent_and_bounded():
    cyclic = []
    cyclic.append(cyclic)
    for value in [*RESULTS.values(), cyclic, range(10**9), "a" * 1001]:
        data = to_plain_data("x", value)
        assert to_plain_data("x", json.loads(json.dumps(data))) == data
    assert to_plain_data("x", cyclic) == {"$omitted": "it has over 8 levels"}
    with pytest.raises(UnusableResultError, match="two keys"):
        to_plain_data("x", {1: 0, "1": 0})


SOURCE = """fit = {'heads': {'9.9': 3, '9.6': 2}, 'label': 'copy', 'loss': [0.5, 0.25]}
fit['gain'] = {'value': 2, 'low': 1, 'high': 3}
"""
NOTEBOOK = {
    "nbformat": 4,
    "nbformat_minor": 4,
    "metadata": {},
    "cells": [{"cell_type": "code", "metadata": {}, "source": SOURCE, "outputs": []}],
}


@pytest.mark.parametrize(
    ("runner", "path", "source"),
    [
        ({"script": "a.py"}, "evidence/a.py", SOURCE + "def measure(run): return {'fit': fit}"),
        (
            {"command": "python a.py", "results_file": "out.json"},
            "a.py",
            SOURCE + "import json\nwith open('out.json', 'w') as f: json.dump({'fit': fit}, f)",
        ),
        (
            {"pytest": "test_a.py"},
            "test_a.py",
            SOURCE + "def test_a(record_property): record_property('fit', fit)",
        ),
        pytest.param(
            {"notebook": "a.ipynb"}, "a.ipynb", json.dumps(NOTEBOOK), marks=pytest.mark.slow
        ),
    ],
    ids=["script", "command", "pytest", "notebook"],
)
def test_every_runner_returns_structured_results(note, runner, path, source):
    note.write_file(path, source)
    conditions = ["top(fit.heads, 2) == ['9.9', '9.6']", "fit.label == 'copy'", "fit.gain > 0"]
    criteria = {"holds_if": conditions, "reported": {"fit.loss[1]": 0.25}}
    note.record.set_binding("NOTE-1.C1", runner | criteria)
    (result,) = note.record.verify()
    assert result.verdict == "reproduced", result.mark.reason
    assert "top(fit.heads, 2) = ['9.9', '9.6']" in note("show", "NOTE-1.C1").stdout
    query = "SELECT value FROM measurement WHERE name = 'fit.heads[''9.6'']'"
    assert note.record.sql(query).rows == [(2,)]


def test_reason_names_the_item_that_fails(note):
    note.bind_claim("return {'x': {'a': 1, 'b': -2}}", "holds_if: all(v > 0 for k, v in x.items())")
    (result,) = note.record.verify()
    assert (result.verdict, "at k = 'b', at v = -2" in result.mark.reason) == ("contradicted", True)


def test_mean_and_sd_over_seeds(note):
    binding = "seeds: [0, 1, 2, 3, 4]\nreported: {score.test: {value: 0.83, sd: 0.02, n: 5}}"
    note.bind_claim("return {'score': {'test': 0.78 + 0.02 * run.seed}}", binding)
    (result,) = note.record.verify()
    assert result.verdict == "reproduced"
    spread = result.mark.spread["score.test"]
    assert (spread.mean, spread.sd, spread.count) == pytest.approx((0.82, 0.0316, 5), abs=1e-4)
    assert note.record.history("NOTE-1.C1")[0].measured == {"score.test": 0.78}
    note.replace_text("evidence/NOTE-001.yaml", "0.83", "0.85")
    assert note.get_mark().verdict == "contradicted"
    note.replace_text("evidence/NOTE-001.yaml", "score.test", "score")
    assert "no finite number as score" in note.get_mark().reason


def test_oversized_result_is_an_error_only_if_it_is_judged(note):
    note.bind_claim("return {'x': 1, 'trace': [0] * 10_001}")
    (result,) = note.record.verify()
    message = "The result trace was not stored: it has over 10,000 values."
    assert (result.verdict, result.mark.notes) == ("holds", [message])
    note.replace_text("evidence/NOTE-001.yaml", "x > 0", "len(trace) > 1")
    assert (note.get_mark().verdict, note.get_mark().reason) == ("error", message)


def test_redacted_text_is_neither_stored_nor_compared(note, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "hunter2hunter2")
    body = "s = 'hunter2' * 2\nreturn {'x': {'n': 1, s: 2}, 'y': [s]}"
    note.bind_claim(body, "holds_if: x.n > 0")
    assert note.record.verify()[0].verdict == "holds"
    assert "hunter2" not in next(note.root.glob("receipts/**/*.json")).read_text()
    for condition in ("y[0] == 'hunter2hunter2'", "'hunter2hunter2' in x"):
        note.record.set_binding(
            "NOTE-1.C1", {"script": "n/c1.py", "holds_if": condition}, replace=True
        )
        assert (note.get_mark().verdict, "redacted" in note.get_mark().reason) == ("error", True)


def test_faulty_attachments_are_dropped(note):
    note.bind_claim(r"""
        import collections
        estimate = collections.namedtuple("Estimate", "value low high")(2, 1, 3.5)
        run.table("Cell", [{"a": object()}])
        run.table("Long", ({"a": n} for n in range(10**9)))
        run.table("Large", [{"a": "a" * 2**25}])
        run.figure("Plot", None)
        run.table("Kept", [{"a": estimate, "b": float("inf")}])
        return {"x": 1}
    """)
    (result,) = note.record.verify()
    assert (result.verdict, result.measured) == ("holds", {"x": 1})
    assert [text.partition(" was dropped: ")[0] for text in result.mark.notes] == [
        "The table “Cell”",
        "The table “Long”",
        "The table “Large”",
        "The figure “Plot”",
    ]
    page = next(path for path in note.record.render("NOTE-1") if path.stem == "NOTE-001")
    assert "<td>2 [1, 3.5]</td><td>inf</td>" in page.read_text()


def test_reason_gives_ranking_instead_of_long_collection(note):
    note.bind_claim("return {'x': list(range(50))}", "holds_if: ['top(x, 2) == [0, 1]']")
    (result,) = note.record.verify()
    assert result.mark.reason == "Fails: top(x, 2) == [0, 1] (top(x, 2) = [49, 48])."
