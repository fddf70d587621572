import pytest

pytestmark = pytest.mark.slow

STEPS = """
import os, pathlib, time
import scale

def fit(run):
    time.sleep(run.params.get("delay", 0))
    run.table("Fit", [{"layer": run.params["layer"]}])
    value = float(pathlib.Path("data.txt").read_text()) * scale.FACTOR * run.params["layer"]
    return {"value": value, "pid": os.getpid()}

def twice(run):
    return 2 * run.cached(fit, layer=run.params["layer"])["value"]

def save(run):
    pathlib.Path("saved.txt").write_text(str(run.params["layer"]))

def loop(run):
    return run.cached(loop)

def crash(run):
    return float(pathlib.Path("data.txt").read_text()) / 0

def hang(run):
    time.sleep(60)

def unpicklable(run):
    return lambda: 1
"""
FIT_SCRIPT = "import steps\nresult = run.cached(steps.fit, layer=2{})\nreturn {{'x': 1, **result}}"


@pytest.fixture
def steps_record(note):
    note.write_file("evidence/n/steps.py", STEPS)
    note.write_file("evidence/n/scale.py", "FACTOR = 10")
    note.write_file("evidence/n/data.txt", "3")
    return note


def verify_measurements(book, *options):
    results = book("verify", "--json", *options).json
    return [item["measured"] for item in results]


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_step_is_computed_once_per_forced_command(steps_record, jobs):
    for row in ("C1", "C2"):
        steps_record.bind_claim(FIT_SCRIPT.format(", delay=0.3"), row=row)
    first, second = verify_measurements(steps_record, "--jobs", jobs)
    assert first == second
    assert first["value"] == 60
    receipts = [steps_record.get_mark(row).receipt for row in ("C1", "C2")]
    assert sorted(item.facts["shared steps"] for item in receipts) == [
        "steps.fit",
        "steps.fit (reused)",
    ]
    assert [item.tables[0].rows for item in receipts] == [[[2]], [[2]]]
    third, fourth = verify_measurements(steps_record, "--jobs", jobs, "--force")
    assert third == fourth != first


@pytest.mark.parametrize(
    ("file", "old", "new", "value"), [("data.txt", "3", "4", 80), ("scale.py", "10", "11", 66)]
)
def test_claim_inherits_dependencies_of_reused_step(steps_record, file, old, new, value):
    steps_record.bind_claim(FIT_SCRIPT.format(""))
    steps_record.bind_claim(
        "import steps\nreturn {'x': run.cached(steps.twice, layer=2)}", row="C2"
    )
    steps_record("verify")
    assert steps_record.get_mark("C2").receipt.steps == {"steps.twice": False, "steps.fit": True}
    steps_record.replace_text("evidence/n/c1.py", "'x': 1", "'x': 2")
    assert steps_record.get_mark("C2").verdict == "holds"
    steps_record.replace_text(f"evidence/n/{file}", old, new)
    assert f"evidence/n/{file} changed" in steps_record.get_mark("C2").reason
    assert verify_measurements(steps_record)[1] == {"x": 2 * value}


def test_step_is_isolated_from_its_caller(steps_record):
    steps_record.bind_claim(f"import scale\nscale.FACTOR = 0\n{FIT_SCRIPT.format('')}")
    steps_record.bind_claim(FIT_SCRIPT.format("").replace("layer=2", "layer=3"), row="C2")
    assert [item["value"] for item in verify_measurements(steps_record)] == [60, 90]


def test_step_is_recomputed_after_its_output_changes(steps_record):
    read = "run.cached(steps.save, layer={}) or int(open('saved.txt').read())".format
    steps_record.bind_claim(
        f"import steps\nreturn {{'a': {read(1)}, 'b': {read(2)}, 'c': {read(1)}, 'x': 1}}"
    )
    (result,) = steps_record.record.verify()
    assert result.result.measured == {"a": 1, "b": 2, "c": 1, "x": 1}


def test_corrupt_result_is_recomputed(steps_record):
    steps_record.bind_claim(FIT_SCRIPT.format(""))
    steps_record("verify")
    (result,) = steps_record.root.glob(".claimbook/steps/*.pickle")
    result.write_bytes(result.read_bytes()[:-3])
    steps_record.bind_claim(FIT_SCRIPT.format(""), row="C2")
    assert verify_measurements(steps_record)[1]["value"] == 60


def test_step_in_script_runs_under_verify_and_in_notebook(note):
    note.bind_claim("return {'x': run.cached(double, n=2)}")
    note.replace_text(
        "evidence/n/c1.py", "def m", "def double(run): return 2 * run.params['n']\ndef m"
    )
    assert note.record.verify()[0].measured == {"x": 4}
    assert note.record.run_for("NOTE-1.C1").cached(repr, n=1).startswith("<claimbook")


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        ("steps.crash", "ZeroDivisionError: division by zero (evidence/n/steps.py:"),
        ("steps.loop", "steps.loop requires itself"),
        ("steps.hang", "time-out"),
        ("steps.unpicklable", "pickle"),
        ("lambda _: run.params", "at the top of a module"),
        ("steps.fit, layer=run", "not JSON serializable"),
    ],
)
def test_step_failure_is_the_claims_error(steps_record, step, reason):
    steps_record.bind_claim(f"import steps\nrun.cached({step})", "holds_if: [x > 0]\ntimeout: 2")
    assert steps_record("verify").exit_status == 1
    assert steps_record.get_mark().verdict == "error"
    assert reason in steps_record.get_mark().reason
