"""The ordinary text on which statistics of activations are estimated.

By default it is paragraphs that GPT-2 Small writes from a seed, with no truncation of its
distribution: an imitation of web text, names and places included, that needs no download.
"""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from claimbook.lab.backends.sampler import Sampler
from claimbook.lab.core.errors import LabError
from claimbook.lab.core.file_io import read_text
from claimbook.lab.core.prompts import Prompts
from claimbook.lab.models.model import Model, load_model

WRITER = "openai-community/gpt2"
# A written text ends at its first line break after MIN_LENGTH tokens, or with its document.
MIN_LENGTH, MAX_LENGTH = 32, 128
_TYPICAL_LENGTH = 64
_MAX_TEXTS_PER_BATCH = 160


def load(
    model: Model,
    tokens: int,
    file: str | Path | None = None,
    *,
    bos: bool = False,
    seed: int = 0,
    progress: Callable[[int, int], None] | None = None,
) -> Prompts:
    """Separate texts of differing lengths, as few as hold `tokens` of the model's tokens.

    In a `file`, blank lines separate the texts, and each is cut to the model's context. A smaller
    corpus is the start of a larger one.
    """
    if not isinstance(tokens, int) or tokens < 1:
        raise LabError(f"A corpus needs a whole number of tokens, at least 1, not {tokens!r}.")
    tokenizer = model.bridge.tokenizer
    opening = [tokenizer.bos_token_id] if bos else []
    rows: list[Tensor] = []
    token_count = 0
    if progress:
        progress(token_count, tokens)
    for text in _read_texts(file) if file else _sample_texts(model, tokens, seed):
        ids = tokenizer.encode(text, add_special_tokens=False, verbose=False)
        rows.append(torch.tensor((opening + ids)[: model.bridge.cfg.n_ctx]))
        token_count += len(rows[-1]) - len(opening)
        if progress:
            progress(min(token_count, tokens), tokens)
        if token_count >= tokens:
            lengths = torch.tensor([len(row) for row in rows])
            return Prompts(pad_sequence(rows, batch_first=True), lengths, lengths - 1)
    raise LabError(
        f"{file} gives {token_count} tokens, and {tokens} are needed. Blank lines separate its "
        f"texts, and only the first {model.bridge.cfg.n_ctx} tokens of each are used."
    )


def _read_texts(file: str | Path) -> Iterator[str]:
    return filter(None, (text.strip() for text in re.split(r"\n\s*\n", read_text(file))))


def _sample_texts(model: Model, tokens: int, seed: int) -> Iterator[str]:
    is_writer = model.bridge.cfg.model_name in (WRITER, "gpt2")
    writer = model if is_writer else load_model(WRITER, device=str(model.device))
    tokenizer = writer.bridge.tokenizer
    line_breaks = torch.tensor([writer.token("\n"), writer.token("\n\n")])

    def should_stop(drawn: Tensor, length: int) -> Tensor:
        closed: Tensor = drawn == tokenizer.eos_token_id
        return closed | torch.isin(drawn, line_breaks) if length > MIN_LENGTH else closed

    sampler = Sampler(writer, MAX_LENGTH, seed=seed)
    while True:
        # `tokens` only sizes the batches: the caller stops the iteration.
        drawn = sampler.draw(
            min(max(tokens // _TYPICAL_LENGTH, 4), _MAX_TEXTS_PER_BATCH), should_stop
        )
        tokens -= sum(map(len, drawn))
        texts = tokenizer.batch_decode(drawn, skip_special_tokens=True)
        yield from filter(None, (text.strip() for text in texts))
