from functools import cache
from pathlib import Path

import pytest
lazy import torch

lazy from claimbook.lab import load_model

_SIZES = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2}
_GROUPED = {"intermediate_size": 64, "num_attention_heads": 4, "num_key_value_heads": 2}
_LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 100.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 16,
}
_TINY_CONFIGS = {
    "gpt2": ("gpt2", {}),
    "gpt2, scaled by layer": ("gpt2", {"scale_attn_by_inverse_layer_idx": True}),
    "neox": ("gpt_neox", {"intermediate_size": 64}),
    "neox, sequential": ("gpt_neox", {"intermediate_size": 64, "use_parallel_residual": False}),
    "llama": ("llama", _GROUPED),
    "llama3": ("llama", _GROUPED | {"rope_parameters": _LLAMA3_ROPE, "tie_word_embeddings": True}),
    "llama, relu": ("llama", _GROUPED | {"hidden_act": "relu"}),
    "mistral": ("mistral", _GROUPED | {"sliding_window": 16}),
    "qwen2": ("qwen2", _GROUPED),
    "qwen3": ("qwen3", _GROUPED | {"head_dim": 16}),
}


@pytest.hookimpl(tryfirst=True)  # before `-m` deselects
def pytest_collection_modifyitems(items):
    """Mark the tests in this directory as slow. The hook receives those of the whole session."""
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def gpt2():
    """GPT-2 Small. Every test shares it, so leave no hook or edit on it."""
    return load_model("openai-community/gpt2", device="cpu")


@pytest.fixture(scope="session")
def save_tiny_model(tmp_path_factory):
    """A function that saves a three-layer model with random weights, and returns its directory."""
    from transformers import AutoConfig, AutoModelForCausalLM

    def save_model(name, tokenizer):
        model_type, options = _TINY_CONFIGS[name]
        config = AutoConfig.for_model(model_type, vocab_size=len(tokenizer), **_SIZES | options)
        network = AutoModelForCausalLM.from_config(config)
        generator = torch.Generator().manual_seed(0)
        # The default initialisation's zero biases and nearly uniform attention would hide bugs.
        for parameter in network.parameters():
            parameter.data.normal_(std=0.4, generator=generator)
        directory = tmp_path_factory.mktemp(model_type)
        network.save_pretrained(directory)
        tokenizer.save_pretrained(directory)
        return str(directory)

    return save_model


@pytest.fixture(scope="session")
def load_tiny_model(gpt2, save_tiny_model):
    """A function that loads a local three-layer model with random weights and GPT-2's tokenizer."""
    tokenizer = gpt2.bridge.tokenizer
    return cache(lambda name: load_model(save_tiny_model(name, tokenizer), device="cpu"))
