import pytest

from claimbook.record.store import cache


@pytest.mark.parametrize(
    ("path", "is_covered"),
    [("api.py", True), ("evidence/marks/verdicts.py", True), ("lab/core/sites.py", False)],
)
def test_code_signature_covers_subpackages(tmp_path, monkeypatch, path, is_covered):
    module = tmp_path / path
    module.parent.mkdir(parents=True, exist_ok=True)
    module.write_text("value = 1")
    monkeypatch.setattr(cache, "files", lambda _: tmp_path)
    compute_signature = cache.get_code_signature.__wrapped__
    old_signature, old_ctime_ns = compute_signature(), module.stat().st_ctime_ns
    while module.stat().st_ctime_ns == old_ctime_ns:  # two writes may share a timestamp tick
        module.write_text("value = 2")
    assert (compute_signature() != old_signature) == is_covered
