"""Mistral: Llama with an optional sliding window."""

from claimbook.lab.backends.architectures.llama import Llama
from claimbook.lab.models.model import Model


class Mistral(Llama):
    supported_config = {**Llama.supported_config, "model_type": ["mistral"]}

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        # Within one window, attention is plainly causal.
        self.max_length = self.config.sliding_window or self.max_length
