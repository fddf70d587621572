import json
import shutil
import site
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow


@pytest.fixture
def install_package(tmp_path, monkeypatch):
    """A function that writes the distribution `probe` into a directory on the import path."""
    directory = tmp_path / "lib/site-packages"
    monkeypatch.syspath_prepend(directory)
    monkeypatch.syspath_prepend(tmp_path / "source")
    monkeypatch.setenv("PYTHONPATH", f"{directory}:{tmp_path}/source")

    def install_version(version, value, origin=None):
        shutil.rmtree(directory, ignore_errors=True)
        (metadata := directory / f"probe-{version}.dist-info").mkdir(parents=True)
        (metadata / "METADATA").write_text(f"Name: probe\nVersion: {version}\n")
        (metadata / "RECORD").write_text(f"probe.py,sha256={value},5\n")
        module_directory = tmp_path / "source" if origin == "editable" else directory
        module_directory.mkdir(exist_ok=True)
        (module_directory / "probe.py").write_text(f"X = {value}")
        if origin:
            url = {
                "url": (tmp_path / "source").as_uri(),
                "dir_info": {"editable": origin == "editable"},
            }
            (metadata / "direct_url.json").write_text(json.dumps(url))
        for path in (directory, module_directory):
            sys.path_importer_cache.pop(str(path), None)

    return install_version


@pytest.mark.parametrize(
    ("origin", "version", "drift"),
    [
        (None, "2", "probe was 1, and is 2 here"),
        ("path", "1", "probe differs here"),
        ("editable", "1", "probe differs here"),
    ],
)
def test_changed_package_is_drift_and_runs_again(
    note, verify_claim, install_package, origin, version, drift
):
    install_package("1", 1, origin)
    verify_claim("import probe; return {'x': probe.X}")
    assert note.record.show("NOTE-1.C1").drift == []
    install_package(version, 2, origin)
    claim = note.record.show("NOTE-1.C1")
    assert (claim.verdict, claim.drift) == ("holds", [drift])
    assert "drift" not in note.record.render()[0].read_text()
    (result,) = note.record.verify()
    assert (result.action, result.measured, result.drift) == ("ran", {"x": 2}, [])


def test_package_of_another_interpreter_is_drift(note, verify_claim, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", note.root / "env"], check=True)
    directory = Path(site.getsitepackages([str(note.root / "env")])[0])
    note.write_file(directory / "probe.py", "")
    note.write_file(directory / "probe-1.dist-info/METADATA", "Name: probe\nVersion: 1\n")
    note.write_file(directory / "probe-1.dist-info/RECORD", "probe.py,,\n")
    receipt = verify_claim(
        "import os; return {'x': 1 + os.system('../../env/bin/python -c \"import probe\"')}"
    )
    assert not [name for name in receipt.fingerprint.files if name.startswith("env/")]
    shutil.rmtree(directory / "probe-1.dist-info")
    assert note.record.show("NOTE-1.C1").drift == ["probe was 1, and is not installed here"]


@pytest.mark.parametrize(
    "expression", ["os.environ['SCALE']", "os.getenv('SCALE')", "os.path.expandvars('$SCALE')"]
)
def test_changed_variable_is_drift(note, verify_claim, monkeypatch, expression):
    monkeypatch.setenv("SCALE", "5.0625")
    body = f"""
        import os, tempfile
        dict(os.environ), tempfile.gettempdir(), "UNSET" in os.environ
        return {{"x": int(float({expression}))}}
    """
    receipt = verify_claim(body)
    assert receipt.environment.is_set == {"SCALE": True, "UNSET": False}
    assert "SCALE, UNSET" in note.record.render()[0].read_text()
    assert note.record.verify()[0].action == "skipped"
    monkeypatch.setenv("SCALE", "-5")
    assert note.record.show("NOTE-1.C1").drift == ["$SCALE has another value here"]
    assert not note.record.verify()[0].verdict.stands


@pytest.mark.parametrize(
    ("command", "path", "source"),
    [("sh a.sh", "a.sh", 'n=1; echo "$n${SCALE}"'), ("perl a.pl", "a.pl", "print $ENV{SCALE}")],
)
def test_variable_of_another_language_is_drift(note, monkeypatch, command, path, source):
    monkeypatch.setenv("SCALE", "5")
    note.write_file(path, source)
    binding = f"C1: {{command: {command}, stdout_patterns: {{x: '(.+)'}}, holds_if: [x > 0]}}"
    note.write_file("evidence/NOTE-001.yaml", binding)
    assert note.record.verify()[0].mark.receipt.environment.is_set == {"SCALE": True}
    monkeypatch.setenv("SCALE", "6")
    assert note.record.verify()[0].action == "ran"


@pytest.mark.parametrize(
    "library_call",
    [
        "from urllib import request; request.getproxies_environment()",
        "from unittest import mock; mock.patch.dict(os.environ, N='7')(print)()",
    ],
)
def test_library_that_iterates_or_restores_variables_hides_no_read(
    verify_claim, monkeypatch, library_call
):
    monkeypatch.setenv("N", "5")
    receipt = verify_claim(f"import os\n{library_call}\nreturn {{'x': int(os.environ['N'])}}")
    assert receipt.environment.is_set == {"N": True}


def test_variable_digest_is_not_published(note, verify_claim, monkeypatch):
    monkeypatch.setenv("SCALE", "5")
    verify_claim("import os; return {'x': int(os.environ['SCALE'])}")
    (local_file,) = note.root.glob(".claimbook/environment/*")
    digest = json.loads(local_file.read_text())["SCALE"].encode()
    note.record.render()
    assert not [path for path, data in note.read_files().items() if digest in data]
    local_file.unlink()
    assert "not recorded on this machine" in note.record.show("NOTE-1.C1").drift[0]


@pytest.fixture
def write_snapshot(note, tmp_path, monkeypatch):
    monkeypatch.delenv("HF_HUB_CACHE", raising=False)
    monkeypatch.setenv("SCRATCH", str(tmp_path))
    monkeypatch.setenv("HUGGINGFACE_HUB_CACHE", "$SCRATCH/hub")

    def write_files(repository, ref, digit, filename, cache="hub"):
        """Write a snapshot, and return a statement that reads its file through `ref`."""
        directory = tmp_path / cache / repository
        note.write_file(directory / "refs" / ref, digit * 40)
        note.write_file(directory / "snapshots" / (digit * 40) / filename, "")
        revision = f"open('{directory}/refs/{ref}').read()"
        return f"open('{directory}/snapshots/' + {revision} + '/{filename}')\n"

    return write_files


@pytest.mark.usefixtures("tracing")
@pytest.mark.parametrize(
    ("repository", "ref", "filename", "cache"),
    [
        ("models--a--b", "main", "model.pth", "hub"),
        ("datasets--a--b", "main", "data/train.csv", "hub"),
        ("models--a--b", "step1000", "config.json", "hub"),
        ("models--a--b", "main", "model.safetensors", "custom"),
    ],
)
def test_new_hub_revision_is_drift(
    note, verify_claim, write_snapshot, repository, ref, filename, cache
):
    verify_claim(write_snapshot(repository, ref, "a", filename, cache) + "return {'x': 1}")
    write_snapshot(repository, ref, "b", filename, cache)
    (drift,) = note.record.claims(verdict="holds")[0].drift
    assert drift.endswith(" was at aaaaaaaa, and is at bbbbbbbb here")
    assert [(result.action, result.drift) for result in note.record.verify()] == [("ran", [])]


def test_two_revisions_of_one_model_are_recorded(note, verify_claim, write_snapshot):
    reads = [
        write_snapshot("models--a--b", ref, digit, "model.bin")
        for ref, digit in [("early", "a"), ("main", "b")]
    ]
    binding = "holds_if: [x > 0]\nsetting: {model: a/b}"
    receipt = verify_claim("".join(reads) + "return {'x': 1}", binding)
    assert [model.revision[0] for model in receipt.models] == ["a", "b"]
    write_snapshot("models--a--b", "early", "c", "model.bin")
    assert note.record.show("NOTE-1.C1").drift == [
        "a/b (early) was at aaaaaaaa, and is at cccccccc here"
    ]
    note.replace_text("evidence/NOTE-001.yaml", "a/b", "a/large")
    assert "a/large, but the script loaded a/b" in note.record.verify()[0].mark.reason


def test_model_alias_is_recorded_under_its_repository(verify_claim):
    receipt = verify_claim(
        "from claimbook.lab import load_model\nload_model('gpt2-small'); return {'x': 1}"
    )
    (model,) = receipt.models
    assert (model.revision, "main") in [(hub.revision, hub.ref) for hub in receipt.hub_revisions]
