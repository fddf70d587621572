"""The example's model scripts give the CPU's numbers on a GPU, with random weights."""

import importlib
import math

import pytest
import yaml
lazy import torch

from claimbook import Record
from claimbook.evidence.worker.measurements import parse_measurements
lazy from claimbook.lab import corpus, facts
lazy from claimbook.lab.models import loader

pytestmark = pytest.mark.slow

CLAIMS = [
    *(f"NOTE-782.C{number}" for number in range(1, 7)),
    *(f"THEORY-{number}" for number in (980, 998, 1024)),
    "CLAIM-151",
]


@pytest.fixture(scope="module", autouse=True)
def require_cuda():
    """Skip at setup, so that collection does not import torch."""
    if not torch.cuda.is_available():
        pytest.skip("CUDA is not available")


@pytest.fixture(scope="module")
def model_directories(tmp_path_factory):
    """Narrow models with GPT-2 Small's depth, heads and tokenizer."""
    from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

    tokenizer, directories = AutoTokenizer.from_pretrained(corpus.WRITER), []
    sizes = {"hidden_size": 192, "num_hidden_layers": 12, "num_attention_heads": 12}
    for kind, options in [("gpt2", {}), ("gpt_neox", {"intermediate_size": 768})]:
        torch.manual_seed(0)
        config = AutoConfig.for_model(kind, vocab_size=50257, **sizes, **options)
        network = AutoModelForCausalLM.from_config(config)
        for parameter in network.parameters():
            parameter.data += 0.05 * torch.randn_like(parameter)
        directories.append(str(tmp_path_factory.mktemp(kind)))
        network.save_pretrained(directories[-1])
        tokenizer.save_pretrained(directories[-1])
    return directories


@pytest.mark.parametrize("claim", CLAIMS)
def test_gpu_measurements_match_cpu(claim, model_directories, tmp_path, monkeypatch):
    record = Record.init(tmp_path, example=True)
    entry, _, row = claim.partition(".")
    binding = yaml.safe_load((tmp_path / f"evidence/{entry}.yaml").read_text())[row or entry]
    first_evidence = binding[0] if isinstance(binding, list) else binding
    script = tmp_path / "evidence" / first_evidence["script"]
    monkeypatch.syspath_prepend(script.parent)
    monkeypatch.setattr(corpus, "WRITER", model_directories[0])
    # A random model knows no fact.
    monkeypatch.setattr(facts, "known", lambda model, all_facts, **options: all_facts)

    def measure_on_device(device):
        monkeypatch.setattr(loader, "_select_device", lambda: device)
        run = record.run_for(claim, profile="quick")
        run.params |= {"model": model_directories[0], "models": model_directories[1:]}
        measurements = parse_measurements(importlib.import_module(script.stem).measure(run))
        return {
            name: data["value"] if isinstance(data, dict) else math.nan if data is None else data
            for name, data in measurements.items()
            if not isinstance(data, dict) or "value" in data  # a structured result is no number
        }

    expected = measure_on_device("cpu")
    torch.cuda.reset_peak_memory_stats()
    assert measure_on_device("cuda") == pytest.approx(expected, rel=0.01, abs=1e-3, nan_ok=True)
    assert torch.cuda.max_memory_allocated() > 2**25
