"""Qwen2 and Qwen3. Like Mistral they can have a sliding window, and Qwen3 normalizes q and k."""

from typing import override

import torch
from torch import Tensor

from claimbook.lab.backends.architectures.mistral import Mistral


class Qwen2(Mistral):
    supported_config = {**Mistral.supported_config, "model_type": ["qwen2"]}


class Qwen3(Mistral):
    supported_config = {**Mistral.supported_config, "model_type": ["qwen3"]}

    @override
    def normalize_heads(self, layer: int, kind: str, vectors: Tensor) -> Tensor:
        heads = torch.unflatten(vectors, 1, (-1, self.head_width))
        return self.apply_norm(self.get_module(layer, f"attn.{kind}_norm"), heads).flatten(1)
