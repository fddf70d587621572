import platform
from importlib.metadata import version

import pytest

from claimbook.record.formats.receipt import parse_receipt, serialize_receipt
from claimbook.schema.evidence.receipt import Receipt

READ_FILE = "return {'x': float(open('x.txt').read()), 'y': 1}"


@pytest.fixture
def verified_note(note):
    note.write_file("evidence/n/x.txt", "2")
    note.bind_claim(READ_FILE, "holds_if: [x > 0]\nparams: {n: 1}\nprofiles: {quick: {n: 0}}")
    note("verify")
    return note


def edit_receipt(book, **changes):
    (file,) = book.root.glob("receipts/NOTE-001/C1/*")
    receipt = parse_receipt(file.read_text(), file.name)
    file.write_bytes(serialize_receipt(Receipt.model_validate(receipt.model_dump() | changes)))


def test_history_lists_states_and_differences(verified_note):
    verified_note.write_file("evidence/n/x.txt", "-0.5")
    verified_note("verify")
    verified_note.replace_text("evidence/NOTE-001.yaml", "x > 0", "x > -1")
    first, second = verified_note("history", "note-1.c1", "--json").json
    assert (first["state"], first["stale_because"]) == ("stale", ["evidence/n/x.txt changed"])
    assert (second["state"], second["verdict"], second["verdict_now"]) == (
        "counts",
        "contradicted",
        "holds",
    )
    assert (second["moved"], second["differences"]) == ({"x": -2.5, "y": 0}, ["evidence/n/x.txt"])
    assert "x  -0.5  -2.5\n" in verified_note("history", "note-1.c1").stdout
    assert verified_note("history", "note-1.c2").stdout == "It has never run.\n"


def test_env_prints_requirements_file(note):
    note.bind_claim("import yaml\nreturn {'x': 1}")
    assert "has never run" in note.assert_rejected("env", "NOTE-1.C1")
    note("verify")
    lines = note("env", "NOTE-1.C1").stdout.splitlines()
    assert [line for line in lines if line[0] != "#"] == [f"PyYAML=={version('pyyaml')}"]
    assert f"# Python {platform.python_version()}" in lines
    edit_receipt(note, packages={"a": "1\n-e ."}, models=[{"name": "m\nb", "revision": "abc"}])
    lines = note("env", "NOTE-1.C1").stdout.splitlines()
    assert {line[0] for line in lines} == {"#"}
    assert "# model m b at abc" in lines


def test_changed_claimbook_module_is_drift(note):
    note.bind_claim("import claimbook.schema.paper_ids\nreturn {'x': 1}")
    (result,) = note.record.verify()
    assert (list(result.mark.receipt.modules), result.drift) == (["claimbook.schema.paper_ids"], [])
    edit_receipt(note, modules={"claimbook.schema.paper_ids": "other"})
    (claim,) = note.record.claims("NOTE-1.C1")
    assert (claim.verdict, claim.drift) == ("holds", ["claimbook.schema.paper_ids differs here"])
