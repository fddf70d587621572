import json

import pytest

from claimbook.record.formats import receipt as receipt_format


@pytest.fixture
def receipt_path(note):
    note.bind_claim("run.table('Größe', [{'a': 0.1}]); return {'x': -5}")
    note("verify")
    (path,) = note.root.glob("receipts/**/*.json")
    return path


def test_reformatted_receipt_counts(note, receipt_path):
    text = json.dumps(json.loads(receipt_path.read_text()), indent=4, sort_keys=True)
    receipt_path.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    assert (note.get_mark().verdict, note.record.check(rule="bad-receipt")) == ("contradicted", [])


def test_receipt_counts_after_model_gains_field(receipt_path, monkeypatch):
    class LaterReceipt(receipt_format.Receipt):
        later_field: int = 1

    monkeypatch.setattr(receipt_format, "Receipt", LaterReceipt)
    assert receipt_format.parse_receipt(receipt_path.read_text(), "a.json").later_field == 1


def test_edited_receipt_does_not_count(note, receipt_path):
    original = json.loads(receipt_path.read_text())
    edited = original | {"measured": {"x": {"value": 5.0, "interval": None}}}
    unsigned = {key: value for key, value in edited.items() if key != "checksum"}
    for fields in (
        edited,
        original | {"sequence": 9},
        unsigned,
        *(base | {"format": version} for base in (edited, unsigned) for version in (1, 1.0, 2.0)),
    ):
        receipt_path.write_text(json.dumps(fields))
        assert note.get_mark().verdict == "stale"
        assert f"bad-receipt error {receipt_path.name}:None" in note.list_findings()
    format_1_keys = unsigned.keys() - receipt_format.FORMAT_2_KEYS
    receipt_path.write_text(json.dumps({key: edited[key] for key in format_1_keys} | {"format": 1}))
    assert note.get_mark().verdict == "stale"
