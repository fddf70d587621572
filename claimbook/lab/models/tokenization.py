"""Conversion of strings or token ids to `Prompts`, and of substrings to positions."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from claimbook.lab.core.errors import LabError
from claimbook.lab.core.prompts import Prompts


@dataclass(frozen=True)
class Span:
    """All tokens of a substring. `occurrence` indexes its matches, and is required for several."""

    text: str
    occurrence: int | None = None


class LastToken(Span):
    """The last token of a substring."""


type Locator = int | str | slice | Span


@dataclass(frozen=True)
class _EncodedPrompt:
    tokens: Tensor
    text: str | None = None
    character_spans: Sequence[tuple[int, int]] = ()

    def locate_tokens(self, locator: Locator, row: int) -> Sequence[int]:
        """Return the positions that `locator` selects in this prompt, whose index is `row`."""
        positions = range(len(self.tokens))
        if isinstance(locator, slice):
            return positions[locator]
        if not isinstance(locator, str | Span):
            if not -len(positions) <= locator < len(positions):
                raise LabError(
                    f"The position for prompt {row} lies outside its {len(positions)} tokens."
                )
            return [positions[locator]]
        span = LastToken(locator) if isinstance(locator, str) else locator
        start = self._find_substring(span)
        overlapping = [
            position
            for position, (first, stop) in enumerate(self.character_spans)
            if first < start + len(span.text) and start < stop
        ]
        return overlapping[-1:] if isinstance(span, LastToken) else overlapping

    def _find_substring(self, span: Span) -> int:
        if self.text is None:
            raise LabError(f"{span.text!r} cannot be located in token ids: give an index.")
        starts = [match.start() for match in re.finditer(f"(?={re.escape(span.text)})", self.text)]
        if not (span.text and starts):
            raise LabError(f"{span.text!r} does not occur in {self.text!r}.")
        if span.occurrence is None and len(starts) == 1:
            return starts[0]
        if span.occurrence is None or not -len(starts) <= span.occurrence < len(starts):
            raise LabError(
                f"{span.text!r} has {len(starts)} matches in {self.text!r}: give a longer text, or "
                f"{type(span).__name__}({span.text!r}, occurrence=N) with N from 0 to "
                f"{len(starts) - 1}."
            )
        return starts[span.occurrence]


def build_prompts(
    bridge: Any,
    texts: Sequence[str] | Sequence[Sequence[int]] | Tensor,
    at: Locator | Sequence[Locator],
    named: Mapping[str, Locator | Sequence[Locator]],
    *,
    bos: bool,
) -> Prompts:
    """Implement `Model.tokenize`."""
    if isinstance(texts, str) or not len(texts):
        raise LabError("Give a list of one or more prompts.")
    strings = [text for text in texts if isinstance(text, str)]
    if len(strings) == len(texts):
        encoded = _encode_strings(bridge.tokenizer, strings, bos=bos)
    else:
        encoded = [_EncodedPrompt(convert_token_ids(ids, bridge.cfg.d_vocab)) for ids in texts]
    lengths = torch.tensor([len(prompt.tokens) for prompt in encoded])
    if lengths.max() > bridge.cfg.n_ctx:
        raise LabError(
            f"A prompt has {int(lengths.max())} tokens, and the model takes {bridge.cfg.n_ctx}."
        )
    tokens = pad_sequence([prompt.tokens for prompt in encoded], batch_first=True)
    marked = _build_mask(encoded, at, tokens)
    for row, count in enumerate(marked.sum(dim=1).tolist()):
        if count != 1:
            raise LabError(f"`at` selects {count} tokens of prompt {row}: use `named` for a span.")
    masks = {name: _build_mask(encoded, locators, tokens) for name, locators in named.items()}
    return Prompts(tokens, lengths, marked.nonzero()[:, 1], masks)


def convert_token_ids(ids: Any, vocabulary_size: int) -> Tensor:
    """Return a sequence of token ids as a tensor, or raise `LabError` if it is anything else."""
    try:
        tokens = torch.as_tensor(ids).cpu()
    except (TypeError, ValueError, RuntimeError) as error:
        raise LabError(f"Expected a sequence of token ids, got {ids!r}.") from error
    if tokens.ndim != 1 or not len(tokens) or tokens.is_floating_point():
        raise LabError(f"Expected a sequence of token ids, got {ids!r}.")
    invalid = tokens[(tokens < 0) | (tokens >= vocabulary_size)]
    if len(invalid):
        raise LabError(f"Token id {int(invalid[0])} is outside 0 to {vocabulary_size - 1}.")
    return tokens.long()


def _encode_strings(tokenizer: Any, texts: list[str], *, bos: bool) -> list[_EncodedPrompt]:
    if bos and tokenizer.bos_token_id is None:
        raise LabError("This model has no BOS token: pass bos=False.")
    prefix = [tokenizer.bos_token_id] if bos else []
    batch = tokenizer(texts, add_special_tokens=False, return_offsets_mapping=True)
    return [
        _EncodedPrompt(torch.tensor(prefix + ids).long(), text, [(0, 0)] * len(prefix) + spans)
        for text, ids, spans in zip(texts, batch["input_ids"], batch["offset_mapping"], strict=True)
    ]


def _build_mask(
    prompts: Sequence[_EncodedPrompt], locators: Locator | Sequence[Locator], tokens: Tensor
) -> Tensor:
    if isinstance(locators, int | str | slice | Span):
        locators = [locators] * len(prompts)
    if len(locators) != len(prompts):
        raise LabError(f"There are {len(prompts)} prompts but {len(locators)} positions.")
    cells = [
        row * tokens.shape[1] + int(position)
        for row, (prompt, locator) in enumerate(zip(prompts, locators, strict=True))
        for position in prompt.locate_tokens(locator, row)
    ]
    mask = torch.zeros_like(tokens, dtype=torch.bool)
    mask.view(-1)[cells] = True
    return mask
