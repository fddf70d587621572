"""A transformer's arithmetic on a flat list of tokens, so that a pass computes only those it needs.

Sublayers alternate: 0 is the first attention layer, 1 the first MLP, and so on.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from functools import cache
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from claimbook.lab.backends.matmul import apply_linear
from claimbook.lab.core.sites import ATTENTION_KINDS, Site
from claimbook.lab.models.model import Model

# Receives a site's kind, layer and activation [token, width]. Returns the activation to use.
type Visit = Callable[[str, int, Tensor], Tensor]
# Turns a layer's index, queries, keys and values, each [token, width], into its heads' outputs.
type Attend = Callable[[int, Tensor, Tensor, Tensor], Tensor]
# Applies the position encoding to queries or keys [token, width].
type Rotate = Callable[[Tensor], Tensor]

# A change at one of these kinds reaches the end of its block through no non-linearity.
_LINEAR_KINDS = ("mlp_post", "mlp_out", "resid_post")


class Architecture(ABC):
    """A pre-norm decoder with LayerNorm and rotary positions. A subclass overrides what differs."""

    # The values of the Hugging Face config for which the subclass is correct.
    supported_config: ClassVar[Mapping[str, Collection[object]]]
    # The path in a block of the projection whose output is `mlp_pre`.
    mlp_pre_path = "mlp.in"
    # Whether each MLP reads its block's input instead of the stream after attention.
    is_parallel = False

    def __init__(self, model: Model) -> None:
        self.bridge = model.bridge
        self.config = model.bridge.original_model.config
        self.head_width: int = model.bridge.cfg.d_head
        self.sublayer_count = 2 * model.n_layers
        # A prompt longer than this must run under hooks.
        self.max_length: int = model.bridge.cfg.n_ctx
        self.get_module = cache(self._get_module)

    @abstractmethod
    def activate_mlp(self, layer: int, mlp_pre: Tensor, normed: Tensor) -> Tensor:
        """Return `mlp_post`, given `mlp_pre` and the MLP's input."""

    def embed_tokens(self, tokens: Tensor, positions: Tensor) -> Tensor:
        """Return the residual stream [token, d_model] that enters the first block."""
        return functional.embedding(tokens, self.bridge.embed.weight)

    def apply_norm(self, module: Any, stream: Tensor) -> Tensor:
        """Apply the Hugging Face normalization `module` to the last dimension of `stream`."""
        shape = stream.shape[-1:]
        return functional.layer_norm(stream, shape, module.weight, module.bias, module.eps)

    def project_heads(self, layer: int, normed: Tensor) -> tuple[Tensor, ...]:
        """Return the sites `q`, `k` and `v`."""
        return tuple(self.apply_projection(layer, f"attn.{kind}", normed) for kind in "qkv")

    def normalize_heads(self, layer: int, kind: str, vectors: Tensor) -> Tensor:
        """Return the site `q` or `k` as it enters the position encoding."""
        return vectors

    def build_rotation(self, stream: Tensor, positions: Tensor) -> Rotate:
        """Return the position encoding for tokens at `positions`."""
        cos, sin = self.bridge.rotary_emb.original_component(stream, positions[:, None])

        def rotate_heads(vectors: Tensor) -> Tensor:
            heads = torch.unflatten(vectors, 1, (-1, self.head_width))
            rotary, remainder = heads.tensor_split([cos.shape[-1]], dim=-1)
            first, second = rotary.chunk(2, dim=-1)
            rotated = rotary * cos + torch.cat([-second, first], dim=-1) * sin
            return torch.cat([rotated, remainder], dim=-1).flatten(1)

        return rotate_heads

    def apply_projection(self, layer: int, path: str, inputs: Tensor) -> Tensor:
        """Apply the linear module at `path` in a block, without its hooks."""
        module = self.get_module(layer, path)
        return apply_linear(inputs, _get_weight(module), module.bias)

    def find_sublayers(self, site: Site) -> range:
        """Return the fewest sublayers that compute `site` from the residual stream alone."""
        sublayer = 2 * site.layer + (site.kind not in ATTENTION_KINDS)
        return range(2 * site.layer if self.is_parallel else sublayer, sublayer + 1)

    def find_resume_sublayer(self, site: Site) -> int:
        """Return the first sublayer that a pass must recompute after a shift at `site`."""
        sublayers = self.find_sublayers(site)
        return sublayers.stop if site.kind in _LINEAR_KINDS else sublayers.start

    def propagate_shift(self, site: Site, offsets: Tensor) -> Tensor | None:
        """Return what a shift at `site` adds to the block's output, or None if it is not linear."""
        if site.kind == "mlp_post":
            return apply_linear(offsets, _get_weight(self.get_module(site.layer, "mlp.out")))
        return offsets if site.kind in _LINEAR_KINDS else None

    def run_sublayers(
        self,
        stream: Tensor,
        positions: Tensor,
        sublayers: range,
        attend: Attend,
        visit: Visit,
        first_z: Tensor | None = None,
    ) -> Tensor:
        """Return the residual stream [token, d_model] after `sublayers`.

        `first_z` is the heads' output in the first sublayer, if that is already known.
        """
        rotate = self.build_rotation(stream, positions)
        for sublayer in sublayers:
            layer, is_mlp = divmod(sublayer, 2)
            if not is_mlp:
                inputs = visit("resid_pre", layer, stream)
                z = first_z if sublayer == sublayers.start else None
                z = self._run_heads(layer, inputs, rotate, attend, visit) if z is None else z
                output = self.apply_projection(layer, "attn.o", visit("z", layer, z))
                stream = inputs + visit("attn_out", layer, output)
            else:
                if not self.is_parallel:
                    inputs = stream = visit("resid_mid", layer, stream)
                stream = visit("resid_post", layer, stream + self._run_mlp(layer, inputs, visit))
        return stream

    def unembed_stream(self, stream: Tensor, tokens: Tensor | None) -> Tensor:
        """Return logits for the whole vocabulary, or only for each row's own `tokens`."""
        normed = self.apply_norm(self.bridge.ln_final.original_component, stream)
        weight: Tensor = self.bridge.unembed.weight
        if tokens is None:
            return apply_linear(normed, weight.T)
        return (functional.embedding(tokens, weight) * normed[:, None]).sum(dim=-1)

    def _run_heads(
        self, layer: int, stream: Tensor, rotate: Rotate, attend: Attend, visit: Visit
    ) -> Tensor:
        q, k, v = self.project_heads(layer, self.apply_norm(self.get_module(layer, "ln1"), stream))
        q = rotate(self.normalize_heads(layer, "q", visit("q", layer, q)))
        k = rotate(self.normalize_heads(layer, "k", visit("k", layer, k)))
        return attend(layer, q, k, visit("v", layer, v))

    def _run_mlp(self, layer: int, stream: Tensor, visit: Visit) -> Tensor:
        normed = visit("ln2_out", layer, self.apply_norm(self.get_module(layer, "ln2"), stream))
        hidden = visit("mlp_pre", layer, self.apply_projection(layer, self.mlp_pre_path, normed))
        hidden = visit("mlp_post", layer, self.activate_mlp(layer, hidden, normed))
        return visit("mlp_out", layer, self.apply_projection(layer, "mlp.out", hidden))

    def _get_module(self, layer: int, path: str) -> Any:
        return self.bridge.blocks[layer].get_submodule(path).original_component


def _get_weight(module: Any) -> Tensor:
    """Return the weight as [input, output], which is the layout of GPT-2's Conv1D."""
    weight: Tensor = module.weight.T if isinstance(module, nn.Linear) else module.weight
    return weight
