"""Binding existing code, and suggestions of what to bind."""

import json
import shlex

import pytest

pytestmark = pytest.mark.slow

BINDING = "evidence/NOTE-001.yaml"
CHECK = "n = 2\nassert n + n == 4\n"


@pytest.mark.parametrize(
    ("option", "target"),
    [
        ("--command", "python -I 'my checks/test_a.py' --label 'a: #b'"),
        ("--command", "'my checks/test_a.py'"),
        ("--pytest", "my checks/test_a.py::test_sum"),
    ],
)
def test_bound_code_holds_without_an_edit(note, option, target):
    path = note.write_file("my checks/test_a.py", "def test_sum(n=2):\n assert n\ntest_sum()")
    result = note("bind", "NOTE-1.C1", option, target)
    assert result == (0, f"{note.root / BINDING}\n{path}\n", "")
    assert (note("verify").exit_status, note.get_mark().verdict) == (0, "holds")


def test_script_without_assertion_gets_hints_and_examples(note):
    note.write_file("a.py", "# assert nothing\nprint('effect = 1.5')")
    result = note("bind", "NOTE-1.C1", "--command", "python a.py")
    assert "a.py has no `assert`: capture its numbers with `stdout_patterns`" in result.stderr
    assert note.record.verify()[0].verdict == "inconclusive"
    for key in ("stdout_patterns", "holds_if", "reported"):
        note.replace_text(BINDING, f"# {key}", key)
    assert note.record.verify()[0].verdict == "reproduced"


def test_paths_may_be_given_from_the_working_directory(note, monkeypatch):
    path = note.write_file("tests/test_a.py", "def test_sum(n=2):\n assert n")
    monkeypatch.chdir(path.parent)
    result = note("bind", "NOTE-1.C1", "--command", "python test_a.py")
    assert result.stderr.endswith("from which paths are given: write tests/test_a.py\n")
    assert note.record.bind("NOTE-1.C1", pytest="test_a.py::test_sum")[1] == path
    assert "tests/test_a.py::test_sum" in note.read_file(BINDING)


def test_first_condition_on_an_unmeasured_value_leaves_no_note(note):
    cell = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    cells = [cell | {"source": "x = 2"}]
    notebook = {"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": cells}
    note.write_file("a.ipynb", json.dumps(notebook))
    note.record.bind("NOTE-1.C1", notebook="a.ipynb")
    assert note.record.verify()[0].verdict == "inconclusive"
    note.replace_text(BINDING, "# holds_if: [effect", "holds_if: [x")
    assert note.record.verify()[0].verdict == "holds"
    assert not note.get_mark().notes


@pytest.mark.parametrize(
    ("source", "command", "expected"),
    [
        ("import helper", "python a.py", []),
        ("\ufeffassert len('a')\r\n", "python a.py", []),
        (CHECK, "python a.py {size}", ["under `params`: size"]),
        ("import sys; sys.exit(main())", "python a.py", ["no `assert`", "exit_status == 0"]),
        ("", "awk 'BEGIN { print 1 }'", ["Only Python's"]),
    ],
)
def test_hints(note, source, command, expected):
    note.write_file("a.py", source.encode())
    note.write_file("helper.py", CHECK)
    hints = note.record.bind("NOTE-1.C1", command=command).hints
    assert all(text in hint for text, hint in zip(expected, hints, strict=True))


def test_notebook_is_bound_by_its_absolute_path(note):
    cells = [{"cell_type": "code", "source": ["x = 1\n"]}]
    path = note.write_file("fit.ipynb", json.dumps({"cells": cells}, indent=1))
    result = note.record.bind("NOTE-1.C1", notebook=path)
    assert result == (note.root / BINDING, path)
    assert "conditions on its variables" in result.hints[0]
    assert "notebook: fit.ipynb\n" in note.read_file(BINDING)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("NOTE-1.C1 --command 'python b.py'", "there is no b.py"),
        ("NOTE-1.C1 --command 'python a.py > out'", "no shell runs"),
        ("NOTE-1.C1 --command ''", "expected a program"),
        ("NOTE-1.C1 --pytest a.py::test_b", "no test test_b"),
        ("NOTE-1.C1 --notebook a.py", "an .ipynb file"),
        ("NOTE-1.C1 --notebook a.ipynb", "there is no a.ipynb"),
        ("NOTE-1.C1 --command a.py --pytest a.py", "got command and pytest"),
        ("NOTE-1.C1 --suggest", "cannot be combined"),
        ("", "needs CLAIM or --suggest"),
    ],
)
def test_invalid_arguments_are_rejected(note, arguments, message):
    note.write_file("a.py", CHECK)
    assert message in note.assert_rejected("bind", *shlex.split(arguments))


@pytest.mark.parametrize(
    "text",
    [
        "C1:\n  command: python a.py  # first\n  covers: |\n    A\n\n# next\nC2:\n  command: x\n",
        "\ufeffC2:\r\n  command: x\r\nC1:\r\n    name: a\r\n    command: python a.py  # first",
        "C1:\n- name: a\n  command: python a.py  # first\nC2:\n  command: x\n",
    ],
)
def test_binding_again_adds_a_named_piece(note, text):
    note.write_file("a.py", CHECK)
    note.write_file(BINDING, text.encode())
    note.record.verify("NOTE-1.C1")
    for command in ("python -I a.py", "python -B a.py"):
        assert note("bind", "NOTE-1.C1", "--command", command).exit_status == 0
    assert [(piece.name, piece.verdict) for piece in note.get_mark().pieces] == [
        ("a", "holds"),
        ("a_2", "not-run"),
        ("a_3", "not-run"),
    ]
    assert ("# first" in note.read_file(BINDING), note.get_mark("C2").verdict) == (True, "not-run")
    assert "already bound to" in note.assert_rejected("bind", "NOTE-1.C1", "--command", "a.py")


def test_any_entry_can_be_bound(book):
    book.write_file("a.py", CHECK)
    book.write_entry("THEORY-001")
    book.write_entry("THEORY-002")
    book.record.bind("theory-1", command="python a.py")
    assert book.record.bind("THEORY-2")[1].name == "claim_about_theory.py"
    assert book.record.verify("THEORY-1")[0].verdict == "holds"


def test_suggestions_bind_cited_scripts(book, advanced_clock):
    for path in ("s/full.py", "s/bare.py", "s/twice.py", "t/twice.py", "s/old.py", "../outside.py"):
        book.write_file(path, CHECK)
    book.write_file("s/test_a.py", "def test_a(n=1):\n assert n")
    book.write_file("s/fit.R", "print(1)")
    book.write_entry("CLAIM-001", body="See `s/full.py`, twice.py, absent.py and ../outside.py.")
    book.write_file(".github/release.sh", "exit 0")
    book.write_entry("CLAIM-002", body="Checked (bare.py), and run by .github/release.sh.")
    book.write_entry("CLAIM-003", body="[The test](../../s/test_a.py), not s/old.py.bak")
    book.write_entry("CLAIM-004", body="fit.R's output")
    book.write_entry("CLAIM-005", body="s/old.py", status="Superseded")
    commands = book("bind", "--suggest").stdout.splitlines()
    assert commands == [
        "claimbook bind CLAIM-002 --command 'python s/bare.py'",
        "claimbook bind CLAIM-004 --command 'Rscript s/fit.R'",
        "claimbook bind CLAIM-001 --command 'python s/full.py'",
        "claimbook bind CLAIM-003 --pytest s/test_a.py",
    ]
    assert "cited scripts that are not bound: 4" in book("status").stdout
    for command in commands:
        assert book(*shlex.split(command)[1:]).exit_status == 0
    assert book("bind", "--suggest", "--json").json == []
    assert "--suggest" not in book("status").stdout
    book.write_entry("CLAIM-002", body="Checked again in t/twice.py")
    assert [row.path for row in book.record.suggest_bindings()] == ["t/twice.py"]


def test_suggestions_follow_edits_of_single_entries(book, advanced_clock):
    for number in (1, 2, 3):
        book.write_file(f"s{number}.py", "")
        book.write_entry(f"CLAIM-00{number}", body=f"Checked in s{number}.py")
    assert len(book.record.suggest_bindings()) == 3
    book.write_entry("CLAIM-001", body="Checked again in s2.py")
    (book.root / "record/claims.d/CLAIM-002.md").unlink()
    suggestions = [(row.id, row.path) for row in book.record.suggest_bindings()]
    assert suggestions == [("CLAIM-001", "s2.py"), ("CLAIM-003", "s3.py")]
