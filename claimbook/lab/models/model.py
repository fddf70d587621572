"""A frozen language model: tokenizing for it, and the weights that read its sites."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from claimbook.lab.core.errors import LabError
from claimbook.lab.core.prompts import Pairs, Prompts
from claimbook.lab.core.sites import Site
from claimbook.lab.core.subspaces import centre
from claimbook.lab.models.loader import load_bridge
from claimbook.lab.models.tokenization import Locator, build_prompts, convert_token_ids

Head = tuple[int, int]  # layer, index

# The modules whose hooks every bridge carries. They change nothing.
_BUILT_IN_HOOKS = ("transformers.", "transformer_lens.model_bridge.")


class Model:
    """A TransformerLens bridge, which this freezes. `load_model` makes one from a name."""

    def __init__(self, bridge: Any) -> None:
        bridge.eval()
        bridge.requires_grad_(False)
        self.bridge = bridge
        self.n_layers: int = bridge.cfg.n_layers
        self.n_heads: int = bridge.cfg.n_heads
        self.n_key_value_heads: int = bridge.cfg.n_key_value_heads or self.n_heads
        self._hook_names = frozenset(bridge.hook_dict)

    @property
    def device(self) -> torch.device:
        return torch.device(next(self.bridge.parameters()).device)

    @property
    def is_hooked(self) -> bool:
        """Whether the model has a user's hook, from TransformerLens or from torch."""
        return any(
            not getattr(hook, "__module__", "").startswith(_BUILT_IN_HOOKS)
            for module in (*self.bridge.modules(), *self.bridge.original_model.modules())
            for kind in ("forward", "forward_pre", "backward", "backward_pre")
            for hook in getattr(module, f"_{kind}_hooks").values()
        )

    def check(self, site: Site) -> None:
        """Refuse a site that the model lacks, such as `resid_mid` in a parallel block."""
        self.block(site.layer)
        if site.hook_name not in self._hook_names:
            raise LabError(f"This model has no {site}.")
        if site.head is not None and site.head not in range(count := self.count_heads(site.kind)):
            raise LabError(f"There is no {site}: {site.kind} has the heads 0 to {count - 1}.")

    def count_heads(self, kind: str) -> int:
        """Return a layer's number of heads at `kind`. Grouped queries share `k` and `v`."""
        return self.n_key_value_heads if kind in ("k", "v") else self.n_heads

    def list_heads(self, kind: str = "z", layers: Iterable[int] | None = None) -> list[Site]:
        """Return a site of `kind` for each head of `layers`, which default to all."""
        return [
            Site(kind, layer, head)
            for layer in (range(self.n_layers) if layers is None else layers)
            for head in range(self.count_heads(kind))
        ]

    def list_layers(self, kind: str) -> list[Site]:
        """Return a site of `kind` for each layer."""
        return [Site(kind, layer) for layer in range(self.n_layers)]

    def block(self, layer: int) -> Any:
        """The bridge's block of that number."""
        if layer not in range(self.n_layers):
            raise LabError(f"There is no layer {layer!r}: the model has 0 to {self.n_layers - 1}.")
        return self.bridge.blocks[layer]

    def attention(self, head: Head) -> Any:
        """The bridge's attention layer that holds this head."""
        layer, index = head
        if index not in range(self.n_heads):
            raise LabError(f"There is no head {index!r}: a layer has 0 to {self.n_heads - 1}.")
        return self.block(layer).attn

    def is_token(self, word: str) -> bool:
        """Whether the word is exactly one token."""
        return len(self._encode_word(word)) == 1

    def token(self, word: str) -> int:
        """The id of a word that is one token. Mind the leading space: `" Paris"`."""
        ids = self._encode_word(word)
        if len(ids) != 1:
            raise LabError(f"{word!r} is {len(ids)} tokens for this model, and must be one.")
        return ids[0]

    def tokenize(
        self,
        texts: Sequence[str] | Sequence[Sequence[int]] | Tensor,
        at: Locator | Sequence[Locator] = -1,
        *,
        bos: bool = True,
        named: Mapping[str, Locator | Sequence[Locator]] | None = None,
    ) -> Prompts:
        """Tokenize prompts, and mark in each the position to read or patch.

        Args:
            texts: Strings, or token ids, which are used as they are.
            at: One token, for all prompts or for each. An index counts the BOS token, and is from
                the end if negative. A string or a `LastToken` selects that text's last token.
            bos: Whether to start each string with the BOS token.
            named: Further positions by name, given like `at`, or as a `Span` or a slice.

        Raises:
            LabError: If a text to locate is absent, or occurs several times and has no
                `occurrence`; or if a prompt exceeds the context or the vocabulary.
        """
        return build_prompts(self.bridge, texts, at, named or {}, bos=bos)

    def pair(
        self,
        base: Prompts | Sequence[str],
        source: Prompts | Sequence[str],
        *,
        targets: Sequence[str | int] | Tensor,
        rivals: Sequence[str | int] | Tensor,
    ) -> Pairs:
        """Pair prompts for patching. Plain texts are patched at their last token."""
        return Pairs(
            base if isinstance(base, Prompts) else self.tokenize(base),
            source if isinstance(source, Prompts) else self.tokenize(source),
            self.encode_answers(targets),
            self.encode_answers(rivals),
        )

    def encode_answers(self, answers: Sequence[str | int] | Tensor) -> Tensor:
        """Return the token id of each answer, which is a word of one token or already an id."""
        ids = [self.token(answer) if isinstance(answer, str) else int(answer) for answer in answers]
        return convert_token_ids(ids, self.bridge.cfg.d_vocab)

    def mlp_reader(self, layer: int) -> Tensor:
        """W_out, the only matrix that reads `mlp_post`: [d_mlp, d_model]."""
        W_out: Tensor = self.block(layer).mlp.W_out
        return W_out.cpu()

    def query_reader(self, heads: Iterable[Head]) -> Tensor:
        """The heads' query weights side by side, with the norm's gain and centring folded in.

        Up to the norm's scale and a bias, `residual @ reader` is their queries.
        """
        config = self.bridge.cfg
        is_plain_rms = config.normalization_type == "RMS" and not config.rmsnorm_uses_offset
        if not (is_plain_rms or config.normalization_type == "LN"):
            raise LabError("Query weights can be folded only with LayerNorm or a plain RMSNorm.")
        folded = [
            self.attention((layer, index)).W_Q[index].T * self.block(layer).ln1.weight
            for layer, index in heads
        ]
        if not folded:
            raise LabError("Give one or more heads.")
        weights = torch.cat(folded).cpu()
        return (weights if is_plain_rms else centre(weights)).T

    def _encode_word(self, word: str) -> list[int]:
        return list(self.bridge.tokenizer.encode(word, add_special_tokens=False))


def load_model(name: str, *, revision: str | None = None, device: str | None = None) -> Model:
    """Load a model from the Hugging Face hub or a directory, with its raw weights in float32.

    A model that is complete in the hub's local cache is read from there, without the network.
    Raises the audit event `claimbook.model` with the name, the commit and the device.
    """
    bridge, commit = load_bridge(name, revision, device)
    model = Model(bridge)
    sys.audit("claimbook.model", name, commit, str(model.device))
    return model
