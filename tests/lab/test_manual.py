import re
from pathlib import Path

import pytest

import claimbook.lab

DOCS_DIRECTORY = Path(__file__).parents[2] / "docs"


@pytest.fixture
def run_examples(gpt2, monkeypatch):
    monkeypatch.setattr(claimbook.lab, "load_model", {"openai-community/gpt2": gpt2}.__getitem__)

    def run_page(name):
        namespace, page = {}, (DOCS_DIRECTORY / name).read_text("utf-8")
        for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
            exec(example, namespace)
        return namespace

    return run_page


def test_lab_examples_match_documented_results(run_examples):
    namespace = run_examples("lab.md")
    direction, rowspace = namespace["fldd"]["direction"], namespace["fldd"]["rowspace"]
    assert direction.low > 10
    assert rowspace.value < 0.5 * direction.value
    assert namespace["outcome"].patched < 0 < namespace["outcome"].clean


def test_circuit_examples_match_documented_results(run_examples):
    namespace = run_examples("circuits.md")
    direct, total, head = namespace["direct"], namespace["total"], claimbook.lab.Site("z", 9, 6)
    assert set(direct.rank_sites()[:3]) == set(namespace["movers"])
    assert direct.estimate_change(head).value < 0 < total.estimate_change(head).value
    trace = namespace["trace"]
    assert trace.indirect_effects[-1, -1].item() == pytest.approx(trace.total_effects.item(), 1e-3)
    assert trace.indirect_effects[-1, 0].item() == pytest.approx(0, abs=1e-6)
