import ast
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claimbook.evidence.inputs.digests import PACKAGE_DIRECTORY, hash_source
from claimbook.evidence.inputs.paths import PathMapper
from claimbook.evidence.inputs.scope import InputScope

DISTINCT_SOURCES = [
    *["x = 1", "x = 1.0", "x = True", "x = '1'", "x = b'1'", "x = 0", "x = None", "x = ''"],
    *["x = [1], 2", "x = [1, 2]", "x[1:]", "x[:1]", "{**a, b: c}", "{b: c, **a}", "f'{x!r}'"],
    *["f'{x}'", "import a", "lazy import a", "from . import a", "from .. import a", "x = ("],
    *["if a:\n b\n c", "if a:\n b\nc", "'a'", "'b'", "x = ' a'", "x = 'a'", "x = 0x" + "f" * 5000],
]


def hash_syntax(text):
    return hash_source(text.encode(), "syntax")


def test_different_programs_have_different_digests():
    assert len(set(map(hash_syntax, DISTINCT_SOURCES))) == len(DISTINCT_SOURCES)


def test_digest_survives_reformatting():
    for path in PACKAGE_DIRECTORY.glob("evidence/worker/*.py"):
        text = path.read_text()
        assert hash_syntax(ast.unparse(ast.parse(text))) == hash_syntax(text)
    assert hash_syntax('def f():\n  """a \n  b"""') == hash_syntax("def f():\n\t'''a\n\tb\n\t'''")


def test_digest_is_part_of_the_receipt_format():
    source = "def measure(run):\n    '''é'''\n    return {'x': f'{run.seed:>3}' * -2.5}\n"
    assert (
        hash_syntax(source) == "py:95cd6fbed4c2cdd967f316ce7c7cbe277883b21db839122d395d6eefd41a3eeb"
    )


@given(
    st.sampled_from(["/project/book", "/project", os.path.expanduser("~"), "/data"]),
    st.lists(st.sampled_from([b"~", b"a", b"e9", b"\xe9", "\ufffd".encode(), b"/b"]), min_size=1),
)
def test_name_round_trip(directory, parts):
    mapper = PathMapper(Path("/project/book"), Path("/project"))
    path = os.path.normpath(f"{directory}/{os.fsdecode(b''.join(parts))}")
    assert str(mapper.to_path(mapper.to_name(path).encode().decode())) == path


@pytest.mark.parametrize(
    ("path", "is_input"),
    [
        *[(path, True) for path in ("~/.cache/data/a", "/dev/shm/a", "/usr/src/app/a", "/opt/a")],
        *[
            (path, False)
            for path in ("/usr/lib/a", "/etc/hosts", "/dev/null", "~/.netrc", os.__file__)
        ],
    ],
)
def test_exempt_paths(tmp_path, path, is_input):
    assert InputScope(PathMapper(tmp_path)).is_input(os.path.expanduser(path)) is is_input
