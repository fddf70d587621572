"""Llama: RMSNorm, a gated MLP, and keys and values that groups of query heads share."""

from typing import Any, override

from torch import Tensor
from torch.nn import functional

from claimbook.lab.backends.architecture import Architecture


class Llama(Architecture):
    supported_config = {
        "model_type": ["llama"],
        "hidden_act": ["silu"],
        # The other types choose their frequencies by the length of the batch.
        "rope_type": ["default", "linear", "llama3", "yarn"],
    }
    mlp_pre_path = "mlp.gate"

    @override
    def apply_norm(self, module: Any, stream: Tensor) -> Tensor:
        shape = stream.shape[-1:]
        return functional.rms_norm(stream, shape, module.weight, module.variance_epsilon)

    @override
    def activate_mlp(self, layer: int, mlp_pre: Tensor, normed: Tensor) -> Tensor:
        return functional.silu(mlp_pre) * self.apply_projection(layer, "mlp.in", normed)
