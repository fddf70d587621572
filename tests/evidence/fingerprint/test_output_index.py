import shutil

import pytest

pytestmark = pytest.mark.usefixtures("tracing")

CACHING = {
    "python": "if not os.path.exists('cache.txt'): shutil.copyfile('a.txt', 'cache.txt')\n"
    "x = open('cache.txt').read()",
    "renamed": "os.path.exists('cache.txt') or os.rename(shutil.copy('a.txt', 't'), 'cache.txt')\n"
    "x = open('cache.txt').read()",
    "shell": "x = os.popen('test -e cache.txt || cp a.txt cache.txt; cat cache.txt').read()",
}


@pytest.mark.parametrize("writer", CACHING)
def test_own_cache_does_not_mask_changed_data(note, verify_claim, writer):
    note.write_file("evidence/n/a.txt", "5")
    verify_claim(f"import os, shutil\n{CACHING[writer]}\nreturn {{'x': int(x)}}")
    assert note.record.verify(force=True)[0].verdict == "holds"
    note.write_file("evidence/n/a.txt", "-5")
    shutil.rmtree(note.root / ".claimbook")  # the receipts alone must be enough
    assert (note("verify").exit_status, note.get_mark().verdict) == (1, "stale")
    assert "delete evidence/n/cache.txt" in note.get_mark().reason
    (note.root / "evidence/n/cache.txt").unlink()
    assert [(result.verdict, result.measured) for result in note.record.verify()] == [
        ("contradicted", {"x": -5})
    ]


def test_cache_of_a_trial_does_not_mask_changed_data(note):
    note.write_file("evidence/n/a.txt", "5")
    body = f"import os, shutil\n{CACHING['python']}\nreturn {{'x': int(x)}}"
    note.bind_claim(body, "holds_if: [x > 0]\nparams: {n: 1}")
    note.record.verify(set={"n": 2})
    note.write_file("evidence/n/a.txt", "-5")
    assert note.record.verify()[0].verdict == "stale"


def test_reader_of_another_claims_output_inherits_its_inputs(note, verify_claim, assert_stale):
    note.write_file("evidence/n/a.txt", "5")
    verify_claim("open('b.txt', 'w').write(open('a.txt').read()[-1]); return {'x': 1}")
    verify_claim("return {'x': int(open('b.txt').read())}", row="C2")
    note.write_file("evidence/n/a.txt", "15")
    assert_stale("evidence/n/a.txt changed", "C2")
    assert [result.verdict for result in note.record.verify()] == ["holds", "holds"]
