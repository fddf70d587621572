"""Seeded sampling of many texts in one batch."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from claimbook.lab.backends.architecture import Architecture
from claimbook.lab.backends.backend import Backend
from claimbook.lab.backends.hook_pass import HookPass
from claimbook.lab.backends.matmul import cache_packed_weights
from claimbook.lab.backends.token_grid import compute_attention
from claimbook.lab.models.model import Model

# Returns which texts are complete, given the token that each has just drawn and their length.
type StopCondition = Callable[[Tensor, int], Tensor]

_NOISE_WINDOWS = 2**22


class Sampler:
    """Draws texts of at most `max_length` tokens, each from the start of a document.

    A text depends only on the seed and on how many were drawn before it, not on the batch. Each
    token is the largest of logits plus Gumbel noise, so another machine's rounding changes it only
    where two tokens nearly tie. The hooks that are on the model during `draw` apply.
    """

    def __init__(
        self, model: Model, max_length: int, *, top_k: int | None = None, seed: int = 0
    ) -> None:
        self._model, self._max_length, self._top_k = model, max_length, top_k
        self._generator = torch.Generator().manual_seed(seed)
        # Windows on one long vector: fresh noise for every token would cost as much as the model.
        vocabulary = model.bridge.cfg.d_vocab
        uniform = torch.rand(
            _NOISE_WINDOWS + vocabulary, generator=self._generator, dtype=torch.float64
        )
        self._noise = (-(-uniform.log()).log()).float().to(model.device).unfold(0, vocabulary, 1)

    @cache_packed_weights()
    def draw(self, count: int, should_stop: StopCondition | None = None) -> list[list[int]]:
        """Return the next `count` texts, as tokens. The token that ends a text is part of it."""
        texts: list[list[int]] = [[] for _ in range(count)]
        with torch.no_grad():
            for rows, tokens in self._generate_tokens(count, should_stop):
                for row, token in zip(rows.tolist(), tokens.tolist(), strict=True):
                    texts[row].append(token)
        return texts

    def _generate_tokens(
        self, count: int, should_stop: StopCondition | None
    ) -> Iterator[tuple[Tensor, Tensor]]:
        model, max_length = self._model, self._max_length
        windows = torch.randint(_NOISE_WINDOWS, (count, max_length), generator=self._generator)
        architecture, cache = Backend(model).architecture, None
        if architecture and max_length <= architecture.max_length:
            cache = _KeyValueCache(model, architecture, count, max_length)
        tokenizer, rows = model.bridge.tokenizer, torch.arange(count)
        # A model without BOS, such as Qwen, separates documents by EOS.
        first = tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id
        texts = torch.full([count, 1], first)
        while len(rows) and (length := texts.shape[1]) <= max_length:
            logits = cache.append_tokens(texts[:, -1]) if cache else self._run_hooks(texts)
            if self._top_k:
                logits[logits < logits.topk(self._top_k).values[:, -1:]] = -torch.inf
            noise = self._noise[windows[rows, length - 1].to(model.device)]
            tokens = (logits + noise).max(dim=1).indices.cpu()
            yield rows, tokens
            texts = torch.cat([texts, tokens[:, None]], dim=1)
            if should_stop:
                order = _compact_rows(should_stop(tokens, length))
                rows, texts = rows[order], texts[order]
                if cache:
                    cache.reorder_rows(order)

    def _run_hooks(self, texts: Tensor) -> Tensor:
        hook_pass = HookPass(self._model, self._model.tokenize(texts))
        batches = hook_pass.prompts.batches(hook_pass.tokens_per_batch)
        return torch.cat([hook_pass.compute_logits([[]], rows) for rows in batches])


class _KeyValueCache:
    """The keys and values of the unfinished texts, which all have the same length."""

    def __init__(
        self, model: Model, architecture: Architecture, count: int, max_length: int
    ) -> None:
        self._architecture, self._length = architecture, 0
        layer_shape = 2, model.n_key_value_heads, max_length, architecture.head_width
        self._table = model.bridge.embed.weight.new_empty(count, model.n_layers, *layer_shape)

    def append_tokens(self, tokens: Tensor) -> Tensor:
        """Append one token to each text, and return the next logits."""
        architecture, device = self._architecture, self._table.device
        positions = torch.full([len(tokens)], self._length, device=device)
        self._length += 1
        stream = architecture.embed_tokens(tokens.to(device), positions)
        sublayers = range(architecture.sublayer_count)
        stream = architecture.run_sublayers(
            stream, positions, sublayers, self._attend, lambda kind, layer, values: values
        )
        return architecture.unembed_stream(stream, None)

    def reorder_rows(self, order: Tensor) -> None:
        """Apply an order from `_compact_rows`."""
        filled = self._table[..., : self._length, :]
        for destination, source in enumerate(order.tolist()):
            if destination != source:
                filled[destination] = filled[source]

    def _attend(self, layer: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        shape = len(queries), -1, 1, self._architecture.head_width
        all_keys, all_values = self._table[: len(queries), layer, :, :, : self._length].unbind(1)
        all_keys[:, :, -1:], all_values[:, :, -1:] = keys.view(shape), values.view(shape)
        return compute_attention(queries.view(shape), all_keys, all_values).flatten(1)


def _compact_rows(is_finished: Tensor) -> Tensor:
    """Return the unfinished rows, with the last ones moved to the indices of finished ones."""
    order = torch.arange(int((~is_finished).sum()))
    vacant = is_finished[: len(order)].nonzero().flatten()
    order[vacant] = len(order) + (~is_finished[len(order) :]).nonzero().flatten()
    return order
