import itertools
import random

import pytest

from claimbook.query.revisions.implication import is_implied

pytestmark = pytest.mark.slow

LOOSENED, TIGHTENED = "criteria-loosened", "criteria-tightened"
HOLDS = "holds_if: [x > 0]; "


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("holds_if: [x > 1, y > 1]", "holds_if: [x > 1]", [(LOOSENED, "holds_if")]),
        ("holds_if: [x > 1]", "holds_if: [x >= 1]", [(LOOSENED, "holds_if")]),
        ("holds_if: [x > 1]", "holds_if: [x > 1 or y > 1]", [(LOOSENED, "holds_if")]),
        ("holds_if: [x > 0.5 * y]", "holds_if: [x > 0.6 * y]", [(LOOSENED, "holds_if")]),
        ("holds_if: [abs(x) < 0.2]", "holds_if: [0.1 > abs(x)]", [(TIGHTENED, "holds_if")]),
        ("holds_if: [x > -1]", "holds_if: [x == 0, y < 1]", [(TIGHTENED, "holds_if")]),
        ("holds_if: [0 < x < 1]", "holds_if: [x<1, x>0]", []),
        ("reported: {x: 1}", "reported: {x: 1}; holds_if: [x > 0]", [(LOOSENED, "holds_if")]),
        ("reported: {x: 1, y: 2}", "reported: {x: 1}", [(LOOSENED, "reported.y")]),
        ("reported: {x: 1.10}", "reported: {x: 1.1}", [(LOOSENED, "reported.x")]),
        ("reported: {x: 1}", "reported: {x: {value: 1, where: Table 1}}", []),
        (
            "reported: {x: {value: 1, within: 0.1}, y: {value: 1, within: 0.1}}",
            "reported: {x: {value: 1, within: 0.2}, y: {value: 1, within: 0.05}}",
            [(LOOSENED, "reported.x"), (TIGHTENED, "reported.y")],
        ),
        (
            "reported: {x: {value: 1, within: 0.2}}",
            "reported: {x: {value: 2, within: 0.1}}",
            [(LOOSENED, "reported.x")],
        ),
        (
            "reported: {x: {value: 1, interval: [0.9, 1.1]}}",
            "reported: {x: {value: 1, interval: [0.5, 1.5]}}",
            [(LOOSENED, "reported.x")],
        ),
        (f"{HOLDS}preconditions: [y > 1]", HOLDS, [(LOOSENED, "preconditions")]),
        (
            f"{HOLDS}preconditions: y > 1",
            f"{HOLDS}preconditions: y > 0",
            [(LOOSENED, "preconditions")],
        ),
        (HOLDS, "holds_if: [x > 0, exit_status <= 1]", [(LOOSENED, "holds_if")]),
        (f"{HOLDS}seeds: [0, 1, 2]", f"{HOLDS}seeds: [0, 2, 3]", [(LOOSENED, "seeds")]),
        (f"{HOLDS}seeds: [0, 1]", f"{HOLDS}seeds: [1, 0]", []),
        (HOLDS, f"{HOLDS}seeds: [0, 1]", [(TIGHTENED, "seeds")]),
        (
            f"{HOLDS}params: {{seed: 7}}",
            f"{HOLDS}params: {{seed: 7}}; seeds: [0, 1]",
            [(LOOSENED, "seeds")],
        ),
        (
            f"{HOLDS}seeds: [0, 1]",
            f"{HOLDS}seeds: [0, 1]; profiles: {{quick: {{seeds: [0]}}}}",
            [(LOOSENED, "profiles.quick.seeds")],
        ),
        (
            f"{HOLDS}controls: {{a: {{n: 0}}, b: {{n: 1}}}}",
            f"{HOLDS}controls: {{b: {{n: 2}}, c: {{n: 3}}}}",
            [(LOOSENED, "controls.a"), (LOOSENED, "controls.b"), (TIGHTENED, "controls.c")],
        ),
        (
            "holds_if: [x > 0]; setting: {layer: 8}; params: {pairs: 100}",
            "holds_if: [x > 0]; setting: {layer: 2}; params: {pairs: 10}",
            [(LOOSENED, "setting.layer"), ("binding-modified", "params")],
        ),
    ],
)
def test_binding_edit_is_classified(note, repository, old, new, expected):
    note.bind_claim("return {}", old.replace("; ", "\n"))
    repository.commit_all()
    note.write_file("evidence/NOTE-001.yaml", "")
    note.bind_claim("return {}", new.replace("; ", "\n"))
    assert [(c.type, c.detail) for c in note.record.diff_revisions("HEAD")] == expected


def test_removed_binding_is_loosened(note, repository):
    note.bind_claim("return {}")
    repository.commit_all()
    (note.root / "evidence/NOTE-001.yaml").unlink()
    loosened, mark_change = note.record.diff_revisions("HEAD")
    assert (loosened.type, mark_change.after) == (LOOSENED, "no-evidence")
    assert "x > 0" in loosened.before


def test_pieces_are_compared_by_name_on_any_entry(book, repository):
    def bind_pieces(**conditions):
        pieces = [
            {"name": name, "command": "true", "holds_if": c} for name, c in conditions.items()
        ]
        book.record.set_binding("THEORY-1", pieces, replace=True)

    book.write_entry("THEORY-001")
    bind_pieces(relaxed="a > 1", removed="b > 1", unnamed="c > 1")
    repository.commit_all()
    bind_pieces(added="d > 1", renamed="c > 1", relaxed="a > 0")
    assert [(c.type, c.id, c.detail) for c in book.record.diff_revisions("HEAD")] == [
        (LOOSENED, "THEORY-001", "relaxed: holds_if"),
        (LOOSENED, "THEORY-001", "evidence removed"),
        (TIGHTENED, "THEORY-001", "evidence added"),
    ]


def test_proven_implication_has_no_counterexample():
    generator = random.Random(0)

    def generate_condition(depth=0):
        if depth < 2 and generator.random() < 0.3:
            operator = generator.choice([" and ", " or "])
            return f"({operator.join(generate_condition(depth + 1) for _ in 'ab')})"
        sides = [generator.choice(["x", "x", "y"]), generator.choice(["-1", "0", "1", "y * 2"])]
        generator.shuffle(sides)
        return f" {generator.choice(['<', '<=', '>', '>=', '==', '!='])} ".join(sides)

    values = [-2, -1, -0.5, 0, 0.5, 1, 2]
    points = [{"x": x, "y": y} for x, y in itertools.product(values, values)]
    pairs = [(generate_condition(), generate_condition()) for _ in range(1500)]
    proven = [(premise, goal) for premise, goal in pairs if is_implied(goal, [premise])]
    assert len(proven) > 100
    for premise, goal in proven:
        implication = compile(f"not ({premise}) or ({goal})", "", "eval")
        assert all(eval(implication, {}, point) for point in points), (premise, goal)
