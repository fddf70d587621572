import pytest

from claimbook.query.verify_outcome import has_verify_passed


@pytest.mark.parametrize(
    ("script", "expected"),
    [("return {'x': 1}", True), ("return {'x': -1}", False), ("raise ValueError", False)],
    ids=["holds", "contradicted", "error"],
)
def test_the_exit_status_follows_the_shared_rule(note, script, expected):
    note.bind_claim(script)
    assert has_verify_passed(note.record.verify()) is expected
    assert note("verify").exit_status == note("verify", "--check").exit_status == int(not expected)
    assert note("verify", "--dry-run").exit_status == 0
