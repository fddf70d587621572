"""Functions of the logits that an experiment reports."""

import torch
from torch import Tensor

from claimbook.lab.core.errors import LabError
from claimbook.lab.core.intervention import TokenFunction


class Metric:
    """`function(logits, rows, positions)` returns one value for each scored token.

    With `tokens` [prompt, n], `logits` has only each prompt's own n entries, which is faster.
    `prompt_count` is the number of prompts that the metric requires, if it is fixed.
    """

    def __init__(self, function: TokenFunction, tokens: Tensor | None = None) -> None:
        self.function, self.tokens = function, tokens
        self.prompt_count = None if tokens is None else len(tokens)


class LogitDifference(Metric):
    """logit(`correct`) − logit(`incorrect`), each of which has one token id for each prompt."""

    def __init__(self, correct: Tensor, incorrect: Tensor) -> None:
        if correct.ndim != 1 or correct.shape != incorrect.shape:
            raise LabError(
                "correct and incorrect must each have one token id for each prompt, got the shapes "
                f"{list(correct.shape)} and {list(incorrect.shape)}."
            )
        tokens = torch.stack([correct, incorrect], dim=1).cpu()
        super().__init__(lambda logits, rows, positions: subtract_logits(logits), tokens)


class Probability(Metric):
    """The probability of `targets`, which has one token id for each prompt."""

    def __init__(self, targets: Tensor) -> None:
        def compute_probability(logits: Tensor, rows: Tensor, positions: Tensor) -> Tensor:
            return logits.softmax(dim=1).gather(1, targets[rows, None].to(logits.device))[:, 0]

        super().__init__(compute_probability)
        self.prompt_count = len(targets)


def subtract_logits(logits: Tensor) -> Tensor:
    """Return the first column minus the second, as for the logits of `Pairs.answers`."""
    return logits[:, 0] - logits[:, 1]
