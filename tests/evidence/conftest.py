import subprocess
import sys

import pytest

from claimbook import Record

NEEDS_LINUX = pytest.mark.skipif(sys.platform != "linux", reason="seccomp needs Linux")


@pytest.fixture(
    params=[
        pytest.param("system-calls", marks=NEEDS_LINUX),
        pytest.param("fallback", marks=pytest.mark.slow),
    ]
)
def tracing(request, monkeypatch):
    """Run the test under each tracing method."""
    monkeypatch.setenv("CLAIMBOOK_TRACING", request.param)
    return request.param


@pytest.fixture
def verify_claim(note):
    """A function that binds and verifies a script, asserts `holds`, and returns the receipt."""

    def verify_script(body, binding="holds_if: [x > 0]", row="C1"):
        note.bind_claim(body, binding, row)
        (result,) = note.record.verify(f"NOTE-1.{row}")
        assert result.verdict == "holds", (result.mark.reason, result.log_tail)
        return result.mark.receipt

    return verify_script


@pytest.fixture
def assert_stale(note):
    def assert_reason(reason="", row="C1"):
        mark = note.get_mark(row)
        assert (mark.verdict, mark.measured) == ("stale", {})
        # The fallback has one digest for all the files that native code may have read.
        assert reason in mark.reason or "a project file, which the script may" in mark.reason

    return assert_reason


@pytest.fixture
def clone_project(note, tmp_path_factory):
    """Make the record's parent a git work tree. Returns a function that commits and clones it."""

    def run_git(*arguments):
        identity = "-c", "user.name=Test", "-c", "user.email=test@example.org"
        subprocess.run(["git", *identity, *arguments], cwd=note.root.parent, check=True)

    def create_clone():
        target = tmp_path_factory.mktemp("clone")
        run_git("add", "-A")
        run_git("commit", "-qm", "Test", "--allow-empty")
        run_git("clone", "-q", ".", target)
        return Record(target / note.root.name)

    run_git("init", "-q")
    return create_clone
