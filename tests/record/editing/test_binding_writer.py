import pytest

from claimbook import InputError

PATH = "evidence/NOTE-001.yaml"
DEFINITION = {"script": "a.py", "holds_if": ["x > 0"]}
BLOCK = "C1:\n  script: a.py\n  holds_if:\n  - x > 0\n"


@pytest.mark.parametrize(("prefix", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
@pytest.mark.parametrize(
    "old_block", ["c1: {script: b.py}\n", "NOTE-1.C1:\n  script: b.py\n  covers: |\n    é\n"]
)
def test_replacement_preserves_the_rest_of_the_file(note, prefix, newline, old_block):
    def encode_file(block):
        text = f"{prefix}# é\n{block}\n# Second\nC2: {{script: c.py, holds_if: y > 0}}\n"
        return text.replace("\n", newline).encode()

    path = note.write_file(PATH, encode_file(old_block))
    with pytest.raises(InputError, match=r"NOTE-001.yaml:2: NOTE-001.C1 is already bound"):
        note.record.set_binding("NOTE-1.C1", DEFINITION)
    assert note.record.set_binding("NOTE-1.C1", DEFINITION, replace=True) == path
    assert path.read_bytes() == encode_file(BLOCK)


def test_binding_is_appended(note):
    note.record.set_binding("NOTE-1.C2", DEFINITION)
    note.record.set_binding("NOTE-1.C1", DEFINITION)
    assert note.read_file(PATH) == f"{BLOCK.replace('C1', 'C2')}\n{BLOCK}"


def test_parameters_keep_their_types(note):
    texts = ["1e5", "2,000", "no", "−1", "a: b\n# c", "", "null"]
    params = {"texts": texts, "numbers": [1e-5, 10, 1.0], "others": [True, None, {"1": []}]}
    note.write_file("evidence/a.py", "")
    note.record.set_binding("NOTE-1.C1", DEFINITION | {"params": params})
    assert repr(dict(note.record.run_for("NOTE-1.C1").params)) == repr(params)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"holds_iff": ["x > 1"]}, "holds_iff: unknown key"),
        ({"holds_if": ["x"]}, "is not a comparison"),
        ({"params": {"a": object()}}, "only JSON values"),
    ],
)
def test_invalid_definition_writes_nothing(note, keys, expected):
    before = note.read_files()
    with pytest.raises(InputError, match=expected):
        note.record.set_binding("NOTE-1.C1", DEFINITION | keys)
    assert note.read_files() == before
