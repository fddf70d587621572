"""An untrained MLP: a control for what a search finds in a real one."""

import torch
from torch import Tensor

from claimbook.lab.core.errors import LabError
from claimbook.lab.core.sites import Site
from claimbook.lab.interventions.patcher import Patcher


class RandomMLP:
    """A random GELU MLP beside the real one whose `mlp_out` the patcher patches.

    Each weight and bias is Gaussian, with the mean and variance of its real counterpart. The
    output is then scaled to the real MLP's mean norm on the patcher's base prompts. The patcher
    must have recorded the layer's `ln2_out`.
    """

    def __init__(self, patcher: Patcher, *, seed: int = 0) -> None:
        self._input = Site("ln2_out", patcher.site.layer)
        self._output = Site("mlp_out", patcher.site.layer)
        self._check_patcher(patcher)
        real = patcher.model.block(patcher.site.layer).mlp
        generator = torch.Generator().manual_seed(seed)
        self.W_in, self.b_in, W_out, b_out = (
            torch.normal(float(like.mean()), float(like.std()), like.shape, generator=generator)
            for like in (real.W_in, real.b_in, real.W_out, real.b_out)
        )
        output = self.hidden(patcher.recorded[self._input].base) @ W_out + b_out
        real_output = patcher.recorded[self._output].base
        scale = real_output.norm(dim=1).mean() / output.norm(dim=1).mean()
        self.W_out, self.b_out = scale * W_out, scale * b_out

    def hidden(self, inputs: Tensor) -> Tensor:
        """The activations after the non-linearity."""
        return torch.nn.functional.gelu(inputs @ self.W_in + self.b_in, approximate="tanh")

    def graft(self, patcher: Patcher) -> Patcher:
        """A patcher for the hidden layer. Only a patch's change is added to the real output."""
        self._check_patcher(patcher)
        return patcher.through(self.hidden, self.W_out, reading=self._input)

    def _check_patcher(self, patcher: Patcher) -> None:
        if patcher.site != self._output or self._input not in patcher.recorded:
            raise LabError(f"The patcher must patch {self._output} and record {self._input}.")
