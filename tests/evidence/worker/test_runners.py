"""Commands, pytest tests and notebooks, from a binding to a verdict."""

import json
import subprocess
import sys

import pytest
import yaml

pytestmark = pytest.mark.slow

BINDING = "evidence/NOTE-001.yaml"


@pytest.fixture
def verify_binding(note):
    """A function that binds C1 with the given keys, verifies it and returns its mark."""

    def verify_piece(jobs=None, **binding):
        note.write_file(BINDING, yaml.safe_dump({"C1": binding}).encode())
        (result,) = note.record.verify(jobs=jobs)
        assert result.action != "could-not-start", result.detail
        return result.mark

    return verify_piece


@pytest.mark.parametrize(
    "launch", ["python check.py", "python -I check.py", "sh -c 'python check.py'"]
)
@pytest.mark.parametrize(
    ("source", "verdict", "reason"),
    [
        ("def f(n):\n assert n\nf(1); f(2)\nassert len('a')", "holds", "2 executed"),
        (
            "n = 2\nassert n == 3, f'n is {n}'",
            "contradicted",
            "check.py:2: assert n == 3, f'n is {n}': n is 2",
        ),
        ("print('all good')", "inconclusive", "executed no assertion"),
    ],
)
def test_assertions_are_conditions(note, verify_binding, launch, source, verdict, reason):
    note.write_file("check.py", source)
    mark = verify_binding(command=launch)
    assert (mark.verdict, reason in mark.reason) == (verdict, True), mark.reason


def test_control_that_executes_no_assertion_passes(note):
    note.write_file("check.py", "import sys\nfor n in range(int(sys.argv[1])): assert n < 5")
    binding = "C1: {command: 'python check.py {n}', params: {n: 2}, controls: {other: {n: 0}}}"
    note.write_file(BINDING, binding)
    (result,) = note.record.verify(controls=True)
    (control,) = result.mark.controls
    assert (result.verdict, control.outcome) == ("inconclusive", "passed")
    assert "executed no assertion" in control.reason
    note.replace_text(BINDING, "{n: 0}", "{n: 9}")
    (result,) = note.record.verify(controls=True)
    assert (result.verdict, result.mark.controls[0].outcome) == ("holds", "failed")
    assert "The control other passed" in result.mark.notes[0]


@pytest.mark.parametrize(
    ("options", "source", "verdict", "reason"),
    [
        ("", "for n in []: assert n\ndef f(n): assert n", "inconclusive", "no assertion"),
        ("-O", "n = 0\nassert n", "inconclusive", "no assertion"),
        ("", "n = 0\ntry: assert n\nexcept AssertionError: pass", "inconclusive", "continued past"),
        ("", "import unittest; unittest.TestCase().fail('no')", "error", "AssertionError: no"),
        ("", "n = 1\nassert n\nn / 0", "error", "ZeroDivisionError: division by zero (check.py:3)"),
        ("", "n = 1\nassert n\nraise SystemExit(3)", "error", "exited with status 3"),
        ("", "import os; os.abort()", "error", "signal 6"),
        (
            "-IB -X utf8",
            "import sys; assert (sys.argv, __name__) == (['check.py'], '__main__')",
            "holds",
            "",
        ),
    ],
)
def test_only_an_own_failed_assertion_contradicts(
    note, verify_binding, options, source, verdict, reason
):
    note.write_file("check.py", source)
    mark = verify_binding(command=f"python {options} check.py")
    assert (mark.verdict, reason in mark.reason) == (verdict, True), mark.reason


def test_condition_may_name_exit_status(note, verify_binding):
    note.write_file("a.txt", "yes")
    assert (
        verify_binding(command="grep -q yes a.txt", holds_if=["exit_status == 0"]).verdict
        == "holds"
    )
    note.write_file("a.txt", "no")
    assert note.get_mark().verdict == "stale"
    assert note.record.verify()[0].verdict == "contradicted"


def test_helper_edit_goes_stale_and_then_contradicted(note, verify_binding, tracing):
    note.write_file(
        "scratch/check.py",
        "import sys; sys.path.append('scratch')\nimport helper\nassert helper.N == 1",
    )
    note.write_file("scratch/helper.py", "N = 1")
    note.write_entry("CLAIM-001", "rests_on: NOTE-001.C1")
    assert verify_binding(command="python -I scratch/check.py").verdict == "holds"
    note.write_file("scratch/README.md", "")
    assert note.get_mark().verdict == ("stale" if tracing == "fallback" else "holds")
    note.write_file("scratch/helper.py", "N = 2")
    assert note.get_mark().verdict == "stale"
    assert note.record.verify()[0].verdict == "contradicted"
    assert note.list_ids("claims", "--at-risk") == ["CLAIM-001"]


def test_parameter_is_one_argument(note, verify_binding):
    note.write_file(
        "check.py", "import sys\nassert sys.argv[1:] == ['a b; $(touch x)', '--n=2', '{other}']"
    )
    params = {"text": "a b; $(touch x)", "n": 2}
    assert (
        verify_binding(command="python check.py {text} --n={n} {other}", params=params).verdict
        == "holds"
    )


@pytest.mark.parametrize(
    ("output", "verdict", "reason"),
    [
        (r"rate = 0.010\r\nrate = 1e-2\n", "holds", "rate = 0.01"),
        (r"rate = \033[1m−2\033[0m", "holds", "rate = -2"),
        ("rate = 0.5", "contradicted", "rate = 0.5"),
        ("ratio = 1", "error", "matches nothing"),
        (r"rate = 0.01\nrate = 0.5", "error", "different values: 0.01 and 0.5"),
        ("rate = nan", "error", "no finite value"),
    ],
)
def test_stdout_patterns(verify_binding, output, verdict, reason):
    patterns = {"rate": r"rate = (\S+)"}
    mark = verify_binding(
        command=["printf", output], stdout_patterns=patterns, holds_if=["rate < 0.05"]
    )
    assert (mark.verdict, reason in mark.reason) == (verdict, True), mark.reason


def test_changed_pattern_makes_mark_stale(note, verify_binding):
    verify_binding(command="echo 1 2", stdout_patterns={"x": r"(\d) \d"}, holds_if=["x > 0"])
    note.replace_text(BINDING, r"(\d) \d", r"\d (\d)")
    assert "`stdout_patterns` changed" in note.get_mark().reason


def test_results_file_must_be_written_by_the_run(note, verify_binding, tracing):
    note.write_file("out.json", '{"x": 1}')
    binding = {"results_file": "out.json", "holds_if": ["x > 0"]}
    assert "from an earlier run" in verify_binding(command="true", **binding).reason
    note.write_file("write.sh", 'echo "{\\"x\\": $1}" > out.json; sleep 0.1')
    mark = verify_binding(jobs=2, command="sh write.sh {seed}", seeds=[2, 4], **binding)
    assert (mark.verdict, mark.spread["x"].mean) == ("holds", 3)


@pytest.mark.parametrize(
    ("binding", "message"),
    [
        ({"command": "a | b"}, "no shell runs the command"),
        ({"command": "A=1 b"}, "env A=1 b"),
        ({"command": "a 'b"}, "No closing quotation"),
        ({"command": "bash -ec 'echo {n}'", "params": {"n": 1}}, "{n} would be shell text"),
        ({"command": "a", "pytest": "b"}, "got command and pytest"),
        ({"command": "a", "stdout_patterns": {"x": r"\d"}}, "must have 1 group, got 0"),
        ({"notebook": "missing.ipynb"}, "no notebook missing.ipynb"),
    ],
)
def test_invalid_binding_is_an_error(verify_binding, note, binding, message):
    note.write_file(BINDING, yaml.safe_dump({"C1": binding}).encode())
    assert (note.get_mark().verdict, message in note.get_mark().reason) == ("error", True)


@pytest.mark.parametrize("command", ["no-such-program", "python -c 'import not_installed'"])
def test_missing_program_or_package_leaves_no_receipt(note, command):
    note.write_file(BINDING, yaml.safe_dump({"C1": {"command": command}}).encode())
    (result,) = note.record.verify()
    assert (result.action, result.verdict) == ("could-not-start", "not-run")


def test_script_may_lie_outside_evidence_directory(note, verify_binding):
    note.write_file("src/study.py", "def measure(run): return {'x': 1}")
    assert verify_binding(script="../src/study.py", holds_if=["x > 0"]).verdict == "holds"
    note.write_file("../study.py", "def measure(run): return {'x': 1}")
    assert (
        "under the project root"
        in verify_binding(script="../../study.py", holds_if=["x > 0"]).reason
    )


TESTS = """
import pytest, model
def test_pass(tmp_path, record_property, claimbook_run):
    (tmp_path / "a").write_text("a")
    record_property("x", claimbook_run.seed)
    assert model.N == 1
def test_fail(): assert model.N == 2
def test_crash(): model.N / 0
def test_empty(): pass
@pytest.mark.skip
def test_skip(): assert model.N
@pytest.mark.xfail
def test_xfail(): assert model.N == 2
"""


@pytest.mark.parametrize(
    ("node", "verdict", "reason"),
    [
        ("::test_pass", "holds", "1 executed"),
        (
            "::test_fail",
            "contradicted",
            "tests/test_a.py:6: def test_fail(): assert model.N == 2: assert 1 == 2",
        ),
        ("::test_crash", "error", "ZeroDivisionError"),
        ("::test_empty", "inconclusive", "no assertion"),
        ("::test_skip", "error", "was skipped"),
        ("::test_xfail", "error", "expected failure"),
        ("::test_missing", "error", "collected no test"),
        ("", "contradicted", "assert 1 == 2"),
    ],
)
def test_pytest_outcomes(note, verify_binding, node, verdict, reason):
    note.write_file("tests/test_a.py", TESTS)
    note.write_file("model.py", "N = 1")
    mark = verify_binding(pytest=f"tests/test_a.py{node}")
    assert (mark.verdict, reason in mark.reason) == (verdict, True), mark.reason


def test_pytest_dependencies(note, verify_binding, tracing):
    note.write_file("tests/test_a.py", TESTS.partition("def test_fail")[0])
    note.write_file("private_notes/referee.txt", "")
    note.write_file("pytest.ini", "[pytest]\naddopts = -n 2")
    note.write_file("model.py", "N = 1")
    subprocess.run([sys.executable, "-m", "pytest", "-n0"], cwd=note.root, capture_output=True)
    mark = verify_binding(pytest="tests", seeds=[1, 3], holds_if=["x > 0"])
    assert (mark.verdict, mark.spread["x"].mean) == ("holds", 2)
    assert "private_notes" not in mark.receipt.model_dump_json()
    if tracing != "fallback":
        note.write_file("tests/README.md", "")
        note.write_file("README.md", "")
        assert note.get_mark().verdict == "holds"
    for path in ("tests/test_b.py", "tests/conftest.py"):
        file = note.write_file(path, "")
        assert note.get_mark().verdict == "stale"
        file.unlink()
    note.write_file("model.py", "N = 2")
    assert note.get_mark().verdict == "stale"


def write_notebook(note, *sources, kernel="python3", outputs=()):
    """Write a notebook. A source that starts with `# parameters` gets that tag."""
    cells = [
        {
            "cell_type": "code",
            "source": source.splitlines(keepends=True),
            "metadata": {"tags": ["parameters"] if source.startswith("# parameters") else []},
            "outputs": list(outputs),
        }
        for source in sources
    ]
    notebook = {"cells": cells, "metadata": {"kernelspec": {"name": kernel}}, "nbformat": 4}
    return note.write_file("analysis/fit.ipynb", json.dumps(notebook))


def test_notebook_gives_variables_and_figures(note, verify_binding):
    note.write_file("analysis/a.txt", "2")
    sources = [
        "# parameters\nn = 1",
        "import numpy\nx = numpy.float32(open('a.txt').read()) * n\nassert x > 0",
        "%matplotlib inline\nimport matplotlib.pyplot as plt\nplt.plot([1, 2]);",
    ]
    before = write_notebook(note, *sources).read_bytes()
    mark = verify_binding(notebook="analysis/fit.ipynb", params={"n": 3}, reported={"x": 6})
    assert (mark.verdict, mark.conditions[0].detail) == ("reproduced", "1 executed"), mark.reason
    assert note.read_file("analysis/fit.ipynb").encode() == before
    assert 'src="figures/' in note.record.render()[0].read_text()
    write_notebook(note, *sources, outputs=[{"output_type": "stream", "text": "saved"}])
    assert note.get_mark().verdict == "reproduced"
    note.write_file("analysis/a.txt", "3")
    assert "a.txt changed" in note.get_mark().reason
    write_notebook(note, *sources, "x = 7")
    assert "fit.ipynb changed" in note.get_mark().reason


@pytest.mark.parametrize(
    ("source", "verdict", "reason"),
    [
        (
            "x = 1\nassert x == 2, 'off'",
            "contradicted",
            "fit.ipynb, cell 2, line 2: assert x == 2, 'off': off",
        ),
        ("1 / 0", "error", "ZeroDivisionError: division by zero (analysis/fit.ipynb, cell 2"),
        ("y = 1", "error", "returned no x"),
        ("x = object()", "error", "x must hold numbers"),
        ("import os; os._exit(1)", "error", "kernel died"),
        ("n = 5\nx = n", "error", "overwrites the parameter n"),
    ],
)
def test_notebook_failures(note, verify_binding, source, verdict, reason):
    write_notebook(note, "pass", source)
    mark = verify_binding(notebook="analysis/fit.ipynb", params={"n": 1}, holds_if=["x > 0"])
    assert (mark.verdict, reason in mark.reason) == (verdict, True), mark.reason


def test_missing_kernel_is_named(note):
    write_notebook(note, "x = 1", kernel="study-env")
    note.write_file(BINDING, "C1: {notebook: analysis/fit.ipynb}")
    result = note("verify")
    assert (result.exit_status, "kernel study-env, which is not installed" in result.stdout) == (
        1,
        True,
    )
