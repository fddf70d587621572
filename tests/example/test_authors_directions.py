"""The script for the authors' files, on synthetic files in the same formats."""

import hashlib
import json
import pickle
from pathlib import Path

import pytest
import yaml
lazy import joblib

from claimbook import Record
lazy from claimbook.lab import Patcher, Site, ioi, load_model

pytestmark = pytest.mark.slow

PAIR_COUNT = 12


class CreatesFile:
    """Unpickling it creates the file `path`."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def bind_authors_piece(root, **params):
    """Make the piece `authors` the only evidence of C2 and C3, with `params` and no profiles."""
    path = root / "evidence/NOTE-782.yaml"
    bindings = yaml.safe_load(path.read_text())
    pieces = {row: bindings[row][1] for row in ("C2", "C3")}
    for piece in pieces.values():
        piece |= {"params": piece["params"] | params, "profiles": {"quick": {"seeds": [0]}}}
    path.write_text(yaml.safe_dump(pieces))


def test_downloaded_directions_are_patched_on_the_test_half(create_example, served_directory):
    model = load_model("openai-community/gpt2", device="cpu")
    pairs = ioi.swapped_pairs(model, PAIR_COUNT)
    directory, expected_fldds = served_directory / "synthetic", []
    (directory / "data").mkdir(parents=True)
    for filename, kind in ("das_mlp8.joblib", "mlp_post"), ("das_resid.joblib", "resid_post"):
        patcher = Patcher(model, pairs, Site(kind, 8))
        patcher = patcher.centred() if kind == "resid_post" else patcher
        direction = patcher.source[0] - patcher.base[0]
        joblib.dump(direction.numpy(), directory / filename)
        expected_fldds.append(patcher.patch(direction).fldd().value)
    fields = {"first": "name_A", "second": "name_B", "subject": "name_C"}
    placeholders = {key: f"{{{name}}}" for key, name in fields.items()}
    placeholders |= {"place": "{place}", "object": "{object}"}
    for name in "templates", "names", "places", "objects":
        values = [*getattr(ioi.TRAIN, name), *getattr(ioi.TEST, name)]
        values = [value.removeprefix("Then, ").format(**placeholders) for value in values]
        (directory / f"data/{name}.json").write_text(json.dumps(values))
    digests = {
        path.relative_to(directory).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in directory.rglob("*.*")
    }

    root = create_example("synthetic")
    sizes = {"train_pairs": 4, "test_pairs": PAIR_COUNT, "gradient_prompts": 4, "side_epochs": 1}
    bind_authors_piece(root, artifact_digests=digests, **sizes)
    results = Record(root).verify("NOTE-782")
    assert [result.failed for result in results] == [False, False]
    assert [result.measured["das_fldd"] for result in results] == pytest.approx(
        expected_fldds, abs=0.05
    )
    assert min(map(abs, expected_fldds)) > 1
    for result in results:
        assert set(result.mark.receipt.downloads) == set(digests.values())
        assert all(comparison.measured for comparison in result.mark.comparisons)


def test_pickle_with_another_digest_is_not_loaded(create_example, served_directory, tmp_path):
    (served_directory / "changed").mkdir()
    content = pickle.dumps(CreatesFile(tmp_path / "loaded"))
    (served_directory / "changed/das_mlp8.joblib").write_bytes(content)
    root = create_example("changed")
    bind_authors_piece(root)
    (result,) = Record(root).verify("NOTE-782.C2")
    assert (result.action, result.verdict) == ("could-not-start", "not-run")
    assert "Expected sha256" in result.detail
    assert not (tmp_path / "loaded").exists()
