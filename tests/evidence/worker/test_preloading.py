"""A script in a preloaded fork server gives the receipt that it gives in a new process.

A command with one job never preloads, so it is the reference. Most tests replace torch and
transformers with small packages, to be quick.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from textwrap import dedent
from threading import Event

import psutil
import pytest

from claimbook import Record
from tests.processes import TIMEOUT_SECONDS, is_running, wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="preloading needs seccomp")

TORCH = """
    import os, random, types
    try:
        import plugin
    except ImportError:
        plugin = None
    print("importing torch")
    IMPORTED_IN, VERSION = os.getpid(), 1
    SCALE = int(os.environ.get("SCALE", 1)) * getattr(plugin, "SCALE", 1)
    if os.path.exists("torchrc"):
        SCALE *= int(open("torchrc").read())
    if os.path.exists(ref := f"{os.environ['HF_HUB_CACHE']}/models--a--b/refs/main"):
        SCALE *= int(open(ref.replace("refs/main", f"snapshots/{open(ref).read()}/w.bin")).read())
    default_generator = random.Random()
    def get_width(): return 1
"""
TRANSFORMERS = """
    import os, torch
    __path__ = []
    def __getattr__(name):
        if name != "Model":
            raise AttributeError(name)
        global Model
        class Model:
            created_in, width, weights = os.getpid(), torch.get_width(), [1]
        return Model
"""
NUMPY = """
    FACTOR, _cache = 1, None
    class Array:
        SCALE = 1
        def get_factor(): return 1
    def import_yaml(): return __import__("yaml")
    def fill_cache(): globals().update(_cache={})
"""
TORCH_WITH_LIBRARIES = """
    import json, numpy, yaml
    SCALE *= numpy.FACTOR * numpy.Array.get_factor() * getattr(numpy, "EXTRA", 1) * yaml.FACTOR
    SCALE *= getattr(numpy.Array, "SCALE", 3) * json.loads("1") * abs(1)
"""
REPORT = "print('preloaded' if torch.IMPORTED_IN != os.getpid() else 'cold')"


@pytest.fixture
def install_package(tmp_path, monkeypatch):
    """Install stand-ins for torch and transformers. Returns a function that installs a module."""
    directory = tmp_path / "site-packages"
    directory.mkdir()
    monkeypatch.setenv("PYTHONPATH", str(directory))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))

    def write_module(name, source):
        (directory / f"{name}.py").write_text(dedent(source))

    write_module("torch", TORCH)
    write_module("transformers", TRANSFORMERS)
    return write_module


def bind_script(book, number, body, directory="a", options=""):
    lines = "".join(f"    {line}\n" for line in dedent(body).strip().splitlines())
    book.write_file(
        f"evidence/{directory}/s{number}.py", f"import os, sys\ndef measure(run):\n{lines}"
    )
    book.write_entry(id := f"CLAIM-{number:03}")
    binding = f"{id}: {{script: {directory}/s{number}.py, holds_if: [x > 0], {options}}}"
    book.write_file(f"evidence/{id}.yaml", binding)


def bind_torch_script(book, number, before="", after="", **options):
    body = [dedent(before), "import torch", dedent(after), REPORT]
    bind_script(book, number, "\n".join([*body, "return {'x': torch.SCALE}"]), **options)


def describe_run(book, result):
    """Return the receipt without what differs between any two runs, and the log's lines."""
    receipt = result.mark.receipt.model_dump(exclude={"sequence", "started", "seconds"})
    receipt["environment"] = receipt["environment"] and receipt["environment"]["is_set"]
    return receipt, book.read_file(result.log).splitlines()


def assert_equal_to_cold(book, ids):
    """Verify all claims together, then `ids` alone. Return the results and logs of the former."""
    results = {result.id: result for result in book.record.verify(force=True)}
    runs = {id: describe_run(book, result) for id, result in results.items()}
    for id in ids:
        receipt, log = describe_run(book, *book.record.verify(id, force=True))
        assert log[-1] == "cold"
        assert runs[id][1][:-1] == log[:-1]
        assert runs[id][0] == receipt
    return list(results.values()), [log for _, log in runs.values()]


def test_receipts_and_logs_equal_cold_ones_in_any_directory(book, install_package):
    before = "print('first'); import json, helper; os.environ.get('MODE')"
    after = """
        from transformers import Model
        print('last', Model.width, Model.weights)
        Model.weights.append(2)
        assert (Model.created_in == os.getpid()) == (torch.IMPORTED_IN == os.getpid())
    """
    for number, directory in enumerate("aab", 1):
        book.write_file(f"evidence/{directory}/helper.py", "")
        bind_torch_script(book, number, before, after, directory=directory)
    children = psutil.Process().children()
    results, logs = assert_equal_to_cold(book, ["CLAIM-001", "CLAIM-002", "CLAIM-003"])
    assert logs == [["first", "importing torch", "last 1 [1]", "preloaded"]] * 3
    assert psutil.Process().children() == children
    assert results[2].mark.receipt.fingerprint.files["evidence/b/torchrc"] is None
    book.write_file("evidence/b/plugin.py", "")
    assert [claim.verdict for claim in book.record.claims()] == ["holds", "holds", "stale"]


def test_one_server_runs_all_scripts_each_with_its_own_random_state(book, install_package):
    for number, directory in enumerate("aab", 1):
        body = (
            "import torch\nreturn {'x': torch.IMPORTED_IN, 'y': torch.default_generator.random()}"
        )
        bind_script(book, number, body, directory)
    results = book.record.verify()
    assert len({result.measured["x"] for result in results}) == 1
    assert len({result.measured["y"] for result in results}) == 3


@pytest.mark.parametrize(
    ("files", "before", "last_line"),
    [
        ({"plugin.py": "SCALE = 3"}, "", "cold"),
        ({"plugin/__init__.py": "SCALE = 3"}, "", "cold"),
        ({"torch.py": TORCH.replace('"SCALE", 1)) ', '"SCALE", 3)) ')}, "", "cold"),
        ({"lib/plugin.py": "SCALE = 3"}, "sys.path.append('lib')", "cold"),
        ({}, "sys.modules['plugin'] = type('Stub', (), {'SCALE': 3})", "cold"),
        ({}, "os.environ['SCALE'] = '3'", "cold"),
        ({"torchrc": "3"}, "", "preloaded"),
        ({"work/torchrc": "3"}, "os.chdir('work')", "preloaded"),
    ],
)
def test_import_sees_what_its_script_provides(book, install_package, files, before, last_line):
    for name, text in files.items():
        book.write_file(f"evidence/b/{name}", text)
    bind_torch_script(book, 1)
    bind_torch_script(book, 2, before, directory="b")
    bind_torch_script(book, 3)
    results, logs = assert_equal_to_cold(book, ["CLAIM-002"])
    assert [result.measured["x"] for result in results] == [1, 3, 1]
    assert [log[-1] for log in logs] == ["preloaded", last_line, "preloaded"]


def test_caching_bytecode_does_not_prevent_preloading(book, install_package, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE")
    install_package("numpy", "")
    for number in (1, 2):
        bind_torch_script(book, number, "import numpy")
    _, logs = assert_equal_to_cold(book, ["CLAIM-001"])
    assert [log[-1] for log in logs] == ["preloaded", "preloaded"]


def test_patch_of_torch_reaches_a_later_import(book, install_package):
    for number, patch in enumerate(["pass", "torch.get_width = lambda: 5"], 1):
        body = f"import torch; {patch}\nfrom transformers import Model\nreturn {{'x': Model.width}}"
        bind_script(book, number, body)
    assert [result.measured["x"] for result in book.record.verify()] == [1, 5]


@pytest.mark.parametrize(
    "patch",
    [
        "import numpy; numpy.FACTOR = 3",
        "import numpy; numpy.Array.get_factor = lambda: 3",
        "import numpy; numpy.EXTRA = 3",
        "import numpy; del numpy.Array.SCALE",
        "import numpy; numpy.import_yaml().FACTOR = 3",
        "import json; setattr(json, 'loads', lambda text: 3)",
        "import builtins; vars(builtins).update(abs=lambda number: 3)",
        "from unittest import mock; mock.patch('numpy.FACTOR', 3).start()",
        "import patcher",
    ],
)
def test_patch_of_any_library_reaches_the_import(book, install_package, patch):
    install_package("yaml", "FACTOR = 1")
    install_package("numpy", NUMPY)
    install_package("torch", dedent(TORCH) + dedent(TORCH_WITH_LIBRARIES))
    book.write_file("evidence/a/patcher.py", "import numpy\nnumpy.FACTOR = 3")
    bind_torch_script(book, 1, patch)
    harmless = "import numpy; numpy.import_yaml(); numpy.fill_cache(); measure.count = 1"
    bind_torch_script(book, 2, harmless)
    results, logs = assert_equal_to_cold(book, ["CLAIM-001"])
    assert [result.measured["x"] for result in results] == [3, 1]
    assert [log[-1] for log in logs] == ["cold", "preloaded"]


@pytest.mark.parametrize(
    "effect",
    [
        "open('count', 'a').write('.')",
        "os.system('printf . >> ../../.claimbook/count')",
        "os.remove('once')",
        "import database",
    ],
)
def test_script_with_an_effect_runs_once(book, install_package, effect):
    install_package("database", "open('../../.claimbook/count', 'a').write('.')")
    book.write_file("evidence/a/once", "")
    bind_torch_script(book, 1)
    bind_torch_script(book, 2, effect)
    assert [result.verdict for result in book.record.verify()] == ["holds", "holds"]
    assert book.read_file(".claimbook/logs/CLAIM-002.log") == "importing torch\ncold\n"
    assert [path.read_text() for path in book.root.rglob("count")] == (
        [] if "once" in effect else ["."]
    )


@pytest.mark.parametrize(
    "state",
    [
        "import threading; threading.Thread(target=threading.Event().wait, daemon=True).start()",
        "device = open('/dev/zero')",
        "import mmap; weights = mmap.mmap(-1, 4096)",
    ],
)
def test_import_that_is_unsafe_to_fork_is_not_preloaded(book, install_package, state):
    install_package("torch", f"{dedent(TORCH)}{state}")
    for number in (1, 2):
        bind_torch_script(book, number)
    _, logs = assert_equal_to_cold(book, ["CLAIM-002"])
    assert [log[-1] for log in logs] == ["cold", "cold"]


def test_fallback_tracing_does_not_preload(book, install_package, monkeypatch):
    monkeypatch.setenv("CLAIMBOOK_TRACING", "fallback")
    for number in (1, 2):
        bind_torch_script(book, number)
    _, logs = assert_equal_to_cold(book, ["CLAIM-002"])
    assert [log[-1] for log in logs] == ["cold", "cold"]


def test_trivial_script_is_not_forked_from_a_preloaded_server(book, install_package):
    bind_torch_script(book, 1)
    bind_script(book, 2, "return {'x': 'torch' not in sys.modules}")
    assert [result.verdict for result in book.record.verify()] == ["holds", "holds"]


def test_children_and_steps_of_a_preloaded_script_are_traced(book, install_package):
    book.write_file(
        "evidence/a/steps.py", "def fit(run):\n    import torch\n    return open('b').read()"
    )
    for name in "ab":
        book.write_file(f"evidence/a/{name}", "1")
    bind_torch_script(book, 1, after="import steps; os.system('cat a'); run.cached(steps.fit)")
    bind_torch_script(book, 2)
    results, logs = assert_equal_to_cold(book, ["CLAIM-001", "CLAIM-002"])
    assert [log[-1] for log in logs] == ["preloaded", "preloaded"]
    assert [
        {"evidence/a/a", "evidence/a/b"} & result.mark.receipt.fingerprint.files.keys()
        for result in results
    ] == [{"evidence/a/a", "evidence/a/b"}, set()]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("failure", "reason"),
    [
        ("os._exit(3)", "exited with status 3"),
        ("os.kill(os.getppid(), 9); time.sleep(100)", "ended by signal 9"),
        ("time.sleep(100)", "time-out of 3 s"),
    ],
)
def test_failure_in_a_preloaded_script_affects_no_other(book, install_package, failure, reason):
    child = "import time; os.system('sleep 100 & echo $! > ../../.claimbook/child')"
    bind_torch_script(book, 1, after=f"{child}; {REPORT}; {failure}", options="timeout: 3")
    bind_torch_script(book, 2)
    first, second = book.record.verify()
    assert reason in first.mark.reason
    assert second.verdict == "holds"
    assert [book.read_file(r.log).split()[-1] for r in (first, second)] == ["preloaded"] * 2
    wait_until(lambda: not is_running(book.read_file(".claimbook/child").strip()))


def test_change_of_a_preloaded_input_during_a_run_makes_it_stale(book, install_package):
    book.write_file("evidence/a/torchrc", "2")
    # The tracer does not see this, as it does not see another program's writes.
    bind_torch_script(book, 2, after="os.utime('torchrc')")
    bind_script(book, 1, "return {'x': 1}")
    _, result = book.record.verify()
    assert "torchrc changed during the run" in result.mark.reason
    assert book.read_file(result.log).endswith("preloaded\n")


@pytest.mark.slow
def test_watch_keeps_a_server_until_something_that_it_loaded_changes(book, install_package):
    rounds, cancel_event = SimpleQueue(), Event()

    def save_script(number):
        body = "'x': torch.SCALE * torch.VERSION, 'pid': torch.IMPORTED_IN"
        source = f"import torch\ndef measure(run):\n    return {{{body}, 'n': {number}}}\n"
        book.write_file("evidence/a/s1.py", source)

    def download_model(revision_digit):
        book.write_file(
            f"../hub/models--a--b/snapshots/{revision_digit * 40}/w.bin", revision_digit
        )
        book.write_file("../hub/models--a--b/refs/main", revision_digit * 40)

    def measure_after(change, number):
        change()
        save_script(number)
        while True:
            (result,) = rounds.get(timeout=TIMEOUT_SECONDS)
            if result.measured.get("n") == number:
                return result.measured["x"], result.measured["pid"]

    bind_script(book, 1, "return {'x': 1}")
    with ThreadPoolExecutor() as threads:
        arguments = {"watch": True, "on_idle": rounds.put, "cancel_event": cancel_event}
        threads.submit(Record(book.root).verify, **arguments)
        try:
            rounds.get(timeout=TIMEOUT_SECONDS)
            first = measure_after(lambda: None, 1)
            assert measure_after(lambda: None, 2) == first
            changes = [
                lambda: install_package("torch", TORCH.replace("(), 1", "(), 2")),
                lambda: install_package("plugin", "SCALE = 3"),
                lambda: book.write_file("evidence/a/torchrc", "5"),
                lambda: book.write_file("evidence/a/torchrc", "7"),
                lambda: download_model("2"),
                lambda: download_model("3"),
                lambda: book.write_file("evidence/a/plugin.py", "SCALE = 11"),
            ]
            values = [measure_after(change, n)[0] for n, change in enumerate(changes, 3)]
        finally:
            cancel_event.set()
    assert values == [2, 6, 30, 42, 84, 126, 462]
    assert not is_running(int(first[1]))


MODEL_SCRIPT = """
    is_preloaded = "transformers" in sys.modules
    import random, numpy, torch
    from claimbook.lab import load_model
    if run.seed:
        random.seed(run.seed), numpy.random.seed(run.seed), torch.manual_seed(run.seed)
    torch.set_grad_enabled(False)
    measure.count = 1  # no patch of a library, so it must not prevent preloading
    model = load_model("openai-community/gpt2", device="cpu")
    draws = [random.random(), numpy.random.rand(), float(torch.rand(1))]
    logits = model.bridge(model.tokenize(["The tide is high", "It is low"] * 8).tokens)
    for weight in model.bridge.parameters():
        weight.mul_(0.5)
    matrix = numpy.arange(250_000.0).reshape(500, 500) ** 0.5
    print("preloaded" if is_preloaded else "cold")
    return {
        "x": float(logits.double().abs().sum()),
        "product": float((matrix @ matrix).sum()),
        "threads": torch.get_num_threads(),
        "variables": sorted(os.environ),
        "draws": draws,
    }
"""


@pytest.mark.slow
def test_preloaded_gpt2_gives_the_cold_receipt(book, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setenv("OMP_NUM_THREADS", "2")  # a pool that is inherited would hang the script
    monkeypatch.setenv("OMP_WAIT_POLICY", "PASSIVE")
    for number, seed in enumerate([0, 0, 7], 1):
        options = f"params: {{seed: {seed}}}, timeout: 600"
        bind_script(book, number, MODEL_SCRIPT, f"d{number}", options)
    results, logs = assert_equal_to_cold(book, ["CLAIM-003"])
    assert [log[-1] for log in logs] == ["preloaded"] * 3
    receipts = [result.mark.receipt for result in results]
    assert len({result.measured["x"] for result in results}) == 1
    assert not {*receipts[0].structured["draws"]} & {*receipts[1].structured["draws"]}
    assert (receipts[2].device, len(receipts[2].models[0].revision)) == ("cpu", 40)
    assert "transformer-lens" in receipts[2].packages
