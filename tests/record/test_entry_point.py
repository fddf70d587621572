import os
import subprocess
import sys

import pytest

NOTE = "record/notes.d/NOTE-001.md"


@pytest.mark.parametrize(
    ("command", "unloaded"),
    [
        ("--help", {"sqlmodel", "pydantic", "torch"}),
        ("check", {"claimbook.schema.evidence.binding", "claimbook.schema.evidence.receipt"}),
        ("render", {"torch", "numpy"}),
    ],
)
def test_command_does_not_import_unneeded_packages(note, command, unloaded):
    program = [sys.executable, "-X", "importtime", "-c", "import claimbook.cli as c; c.main()"]
    process = subprocess.run([*program, command], cwd=note.root, capture_output=True, text=True)
    loaded = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert (process.returncode, "typer" in loaded, loaded & unloaded) == (0, True, set())


@pytest.mark.parametrize(
    ("prefix", "expected"),
    [
        ("show no", "noTE-001"),
        ("bind NOTE-001.", "NOTE-001.C1 NOTE-001.C2"),
        ("imp", "impact import"),
    ],
)
def test_shell_completion(note, prefix, expected):
    command_line = f"claimbook {prefix}"
    environment = {"_CLAIMBOOK_COMPLETE": "complete_bash", "COMP_WORDS": command_line}
    stdout = subprocess.check_output(
        [os.path.join(os.path.dirname(sys.executable), "claimbook")],
        cwd=note.root,
        env=os.environ | environment | {"COMP_CWORD": str(command_line.count(" "))},
        text=True,
    )
    assert sorted(stdout.split()) == expected.split()


def test_terminal_control_characters_are_replaced(book):
    book.write_file(NOTE, '---\ntitle: "a\\e[2Jb"\n---\n\x1b]0;x\x07')
    assert "a\ufffd[2Jb" in book("list").stdout
    assert "\x1b" not in book("show", "NOTE-1").stdout
