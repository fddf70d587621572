import json
import sqlite3


def list_receipts(book):
    return sorted(book.root.glob("receipts/**/*.json"))


def test_receipt_has_criteria_and_no_private_values(note, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "hunter2hunter2")
    note.bind_claim(
        "import os; raise OSError(os.getcwd(), os.environ['MY_TOKEN'], os.environ['HOME'])"
    )
    note("verify")
    text = list_receipts(note)[0].read_text()
    receipt = json.loads(text)
    assert receipt["error"].startswith("OSError: [Errno ./evidence/n] $MY_TOKEN: '~'")
    assert (receipt["format"], receipt["criteria"]["holds_if"]) == (2, ["x > 0"])
    assert "NOTE-001" not in text
    assert str(note.root) not in text


def test_messages_and_tables_are_redacted(note, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("HF_TOKEN", "hf_0123456789")
    monkeypatch.setenv("CLUSTER", "node-seventeen")
    private = "import os\nprivate_text = os.environ['HF_TOKEN'] + os.path.expanduser('~')\n"
    note.bind_claim(
        private + "run.table(private_text, [{private_text: private_text}])\nreturn {'x': 1}"
    )
    note.bind_claim(private + "raise ValueError(private_text + os.environ['CLUSTER'])", row="C2")
    note("verify")
    assert note.get_mark().receipt.tables[0].rows == [["$HF_TOKEN~"]]
    assert "$HF_TOKEN~$CLUSTER" in note.get_mark("C2").reason
    for receipt in note.root.glob("receipts/**/*.json"):
        assert not any(text in receipt.read_text() for text in ("hf_01", str(tmp_path), "node-"))


def test_runs_are_stored_in_sql_tables(note):
    note.bind_claim("return {'x': (1, 0.5, 2)}")
    note("verify")
    store = sqlite3.connect(note.root / ".claimbook/store.sqlite")
    query = """select claim.id, strength, support, name, value, low, high from claim
        join run on run.claim_id = claim.id join measurement on measurement.path = run.path"""
    assert store.execute(query).fetchall() == [("NOTE-001.C1", "strong", "§1", "x", 1, 0.5, 2)]
    store.close()


def test_float_seed_is_stored_as_integer(note):
    note.bind_claim("return {'x': run.seed}", "params: {seed: 7.0}\nholds_if: [x > 0]")
    (result,) = note.record.verify()
    assert (result.mark.receipt.seed, result.measured) == (7, {"x": 7})
