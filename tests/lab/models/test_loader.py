import os
import re
import socket
import subprocess
import sys

import pytest
import torch
from huggingface_hub import constants

from claimbook.lab import ModelUnavailableError, load_model

# An audit hook cannot be removed, and the hub's client reads its settings once.
OFFLINE_SCRIPT = """
import sys
from claimbook.lab import ModelUnavailableError, load_model

sys.addaudithook(lambda event, args: event == "claimbook.model" and print(*args))
for name in sys.argv[1:]:
    try:
        load_model(name, device="cpu")
    except ModelUnavailableError as error:
        print(error.cannot_start, error)
"""


def test_load_is_silent_and_audited_only_on_success(load_tiny_model):
    directory = load_tiny_model("gpt2").bridge.cfg.model_name
    names = ["openai-community/gpt2", directory, "nobody/absent-model"]
    process = subprocess.run(
        [sys.executable, "-c", OFFLINE_SCRIPT, *names],
        env=os.environ | {"HF_HUB_OFFLINE": "1"},
        capture_output=True,
        text=True,
        check=True,
    )
    cached, local, absent = process.stdout.splitlines()
    assert re.fullmatch("openai-community/gpt2 [0-9a-f]{40} cpu", cached)
    assert local == f"{directory} None cpu"
    assert absent.startswith("True Cannot load the model nobody/absent-model: ")
    assert process.stderr == ""


def test_missing_or_empty_directory_is_rejected(tmp_path):
    with pytest.raises(ModelUnavailableError, match="no such directory"):
        load_model(str(tmp_path / "absent"))
    with pytest.raises(ModelUnavailableError, match="Cannot load the model"):
        load_model(str(tmp_path))


def test_loaded_model_keeps_name_and_is_frozen(gpt2):
    assert gpt2.bridge.cfg.model_name == "openai-community/gpt2"
    assert not any(weight.requires_grad for weight in gpt2.bridge.parameters())
    assert not gpt2.bridge.training


def test_load_preserves_random_state_and_gradient_mode(load_tiny_model):
    directory = load_tiny_model("gpt2").bridge.cfg.model_name
    random_state = torch.get_rng_state()
    with torch.no_grad():
        load_model(directory, device="cpu")
        assert not torch.is_grad_enabled()
    assert torch.equal(torch.get_rng_state(), random_state)


def test_cached_sharded_model_loads_without_network(load_tiny_model, tmp_path, monkeypatch):
    from transformers import AutoModelForCausalLM

    def reject_network(*arguments, **_):
        pytest.fail(f"the load used the network: {arguments}")

    expected, commit = load_tiny_model("neox"), "a" * 40
    repository = tmp_path / "models--owner--sharded"
    snapshot = repository / "snapshots" / commit
    network = AutoModelForCausalLM.from_pretrained(expected.bridge.cfg.model_name)
    network.save_pretrained(snapshot, max_shard_size="7MB")
    expected.bridge.tokenizer.save_pretrained(snapshot)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    shards = sorted(snapshot.glob("model-*.safetensors"))
    assert len(shards) > 1
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(socket, "getaddrinfo", reject_network)
    monkeypatch.setattr(socket.socket, "connect", reject_network)

    actual = load_model("owner/sharded", device="cpu")
    tokens = expected.tokenize(["The tide is high"]).tokens
    assert torch.equal(actual.bridge(tokens), expected.bridge(tokens))
    assert actual.bridge.cfg.model_name == "owner/sharded"

    shards[-1].unlink()
    with pytest.raises(pytest.fail.Exception, match="used the network"):
        load_model("owner/sharded", device="cpu")
