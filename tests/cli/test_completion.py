import os
import shlex
import subprocess
import sys

import pytest

PROGRAM = "import sys, claimbook.cli as cli; sys.argv[0] = 'claimbook'; cli.main()"


def complete_in_bash(words, working_directory):
    variables = {
        "_CLAIMBOOK_COMPLETE": "complete_bash",
        "COMP_WORDS": shlex.join(["claimbook", *words]),
        "COMP_CWORD": str(len(words)),
    }
    process = subprocess.run(
        [sys.executable, "-c", PROGRAM],
        cwd=working_directory,
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert process.stderr == ""
    return process.stdout.split()


@pytest.mark.parametrize(
    ("prefix", "expected"),
    [("no", ["noTE-001"]), ("NOTE-001.", ["NOTE-001.C1", "NOTE-001.C2"])],
)
def test_completion_reads_the_record_of_the_directory_option(note, tmp_path, prefix, expected):
    assert complete_in_bash(["-C", str(note.root), "show", prefix], tmp_path) == expected


def test_completion_defaults_to_the_working_directory(note, tmp_path):
    assert complete_in_bash(["why", "NO"], note.root) == ["NOTE-001"]
    assert complete_in_bash(["why", "NO"], tmp_path) == []
