"""GPT-2: learned positions, and one matrix for queries, keys and values."""

import math
from typing import override

import torch
from torch import Tensor
from torch.nn import functional

from claimbook.lab.backends.architecture import Architecture, Rotate

_GELU_LINEAR = torch.tensor(math.sqrt(8 / math.pi))
_GELU_CUBIC = 0.044715 * math.sqrt(8 / math.pi)


class GPT2(Architecture):
    supported_config = {
        "model_type": ["gpt2"],
        "activation_function": ["gelu_new"],
        "add_cross_attention": [False],
        "scale_attn_by_inverse_layer_idx": [False],
        "scale_attn_weights": [True],
    }

    @override
    def embed_tokens(self, tokens: Tensor, positions: Tensor) -> Tensor:
        position_embeddings = functional.embedding(positions, self.bridge.pos_embed.weight)
        return super().embed_tokens(tokens, positions) + position_embeddings

    @override
    def project_heads(self, layer: int, normed: Tensor) -> tuple[Tensor, ...]:
        return self.apply_projection(layer, "attn.qkv", normed).chunk(3, dim=1)

    @override
    def build_rotation(self, stream: Tensor, positions: Tensor) -> Rotate:
        return lambda vectors: vectors

    @override
    def activate_mlp(self, layer: int, mlp_pre: Tensor, normed: Tensor) -> Tensor:
        if mlp_pre.requires_grad or not mlp_pre.is_cpu:
            return functional.gelu(mlp_pre, approximate="tanh")
        # The same function, as x·sigmoid(2u). On a CPU, torch's tanh takes twice as long.
        gate = torch.addcmul(_GELU_LINEAR, mlp_pre, mlp_pre, value=_GELU_CUBIC)
        return gate.mul_(mlp_pre).sigmoid_().mul_(mlp_pre)
