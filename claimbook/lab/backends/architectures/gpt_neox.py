"""GPT-NeoX and Pythia: partly rotary positions, and parallel or sequential blocks."""

from typing import override

from torch import Tensor
from torch.nn import functional

from claimbook.lab.backends.architecture import Architecture
from claimbook.lab.models.model import Model


class GPTNeoX(Architecture):
    supported_config = {
        "model_type": ["gpt_neox"],
        "hidden_act": ["gelu"],
        "rope_type": ["default"],
    }

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.is_parallel = self.config.use_parallel_residual

    @override
    def activate_mlp(self, layer: int, mlp_pre: Tensor, normed: Tensor) -> Tensor:
        return functional.gelu(mlp_pre)
