"""The example as it ships. Nothing here loads a model."""

import os
import subprocess
import sys

import pytest

from claimbook import Record

BLOCK_LAB_IMPORTS = """
import sys

class ImportBlocker:
    def find_spec(self, name, *_):
        if name in ("torch", "transformer_lens", "matplotlib", "numpy"):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)

sys.meta_path.insert(0, ImportBlocker())
"""


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    return Record.init(tmp_path_factory.mktemp("example"), example=True)


def test_example_has_no_broken_links_or_problems(example):
    entry_ids = {entry.id for entry in example.list()}
    targets = {link.target.partition(".")[0] for id in entry_ids for link in example.show(id).links}
    assert (targets - entry_ids, example.problems()) == (set(), [])
    strengths = [claim.strength for claim in example.claims("NOTE-782")]
    assert strengths == ["strong", *["moderate"] * 4, "weak"]


def test_each_piece_has_a_fresh_receipt_and_failed_controls(example):
    claims = [claim for claim in example.claims() if claim.verdict != "no-evidence"]
    assert len(claims) >= 7
    for claim in claims:
        for piece in claim.mark.piece_marks:
            assert piece.receipt, f"{claim.id}: {piece.reason}"
            assert {control.outcome for control in piece.controls} == {"failed"}, claim.id


def test_authors_directions_give_the_fldds_of_table_1(example):
    outcomes = [
        comparison.outcome
        for claim in example.claims("NOTE-782")
        for piece in claim.mark.pieces
        for comparison in piece.comparisons
        if comparison.reported.where == "Table 1" and comparison.name.endswith("_fldd")
    ]
    assert outcomes == ["agrees"] * 11


def test_c6_reports_its_earlier_contradiction(example):
    mark = example.show("NOTE-782.C6").mark
    assert mark.verdict.stands
    assert any("contradicted" in note for note in mark.notes)


def test_c2_rests_on_the_ioi_circuit(example):
    assert [node.id for node in example.why("NOTE-782.C2").nodes if node.depth == 1] == [
        "THEORY-980"
    ]


@pytest.mark.slow  # starts about ten processes
def test_commands_except_verify_work_without_lab_extra(example, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(BLOCK_LAB_IMPORTS)

    def run_claimbook(*arguments):
        argv = [sys.executable, "-c", "import claimbook.cli as c; c.main()", *arguments]
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        return subprocess.run(argv, cwd=tmp_path, env=environment, capture_output=True, text=True)

    run_claimbook("init", "shipped", "--example")
    run_claimbook("-C", "shipped", "render")
    for page in example.render():
        assert (tmp_path / "shipped/site" / page.name).read_bytes() == page.read_bytes()

    demo = run_claimbook("demo")
    assert demo.returncode == 1
    assert demo.stdout.count('pip install "claimbook[lab]"') == 6
    assert not (tmp_path / "claimbook-demo/receipts").exists()
    for command in ("claims", "show NOTE-782", "add lit --title T", "render --format md"):
        assert run_claimbook("-C", "claimbook-demo", *command.split()).returncode == 0

    note_path = tmp_path / "claimbook-demo/record/notes.d/NOTE-782.md"
    note_path.write_text(note_path.read_text() + "My own remark.\n")
    assert "NOTE-782.md differs from the example's, and was kept" in run_claimbook("demo").stderr
    assert note_path.read_text().endswith("My own remark.\n")
