"""The architectures whose passes can be resumed, one module each."""

from claimbook.lab.backends.architecture import Architecture
from claimbook.lab.backends.architectures.gpt2 import GPT2
from claimbook.lab.backends.architectures.gpt_neox import GPTNeoX
from claimbook.lab.backends.architectures.llama import Llama
from claimbook.lab.backends.architectures.mistral import Mistral
from claimbook.lab.backends.architectures.qwen import Qwen2, Qwen3
from claimbook.lab.models.model import Model


def find_architecture(model: Model) -> Architecture | None:
    """Return the architecture that supports the config of `model`, or None."""
    config = getattr(model.bridge.original_model, "config", None)
    if config is None or model.bridge.compatibility_mode:
        return None
    settings = config.to_dict()
    settings |= settings.get("rope_parameters") or {}
    for architecture in GPT2, GPTNeoX, Llama, Mistral, Qwen2, Qwen3:
        supported = architecture.supported_config.items()
        if all(settings.get(key) in values for key, values in supported):
            return architecture(model)
    return None
