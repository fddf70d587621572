"""Products with frozen weights, by the fastest float32 routine that torch has."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor

_HAS_ONEDNN = torch.backends.mkldnn.is_available() and hasattr(  # type: ignore[no-untyped-call]
    torch.ops.mkldnn, "_linear_pointwise"
)
# On AMD processors oneDNN is up to twice as fast as torch's default with AVX-512, or with few rows.
_HAS_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
_FEW_ROWS = 64
# With more rows than this, a packed weight gains too little for its memory.
_MAX_PACKED_ROWS = 512
_PACKED_BYTES, _USES_BEFORE_PACKING = 2**30, 3


class _PackedWeightCache:
    """Weights in oneDNN's own layout. With few rows, making that is half of a product's time."""

    def __init__(self) -> None:
        self._uses: Counter[object] = Counter()
        self._packed: dict[object, Tensor] = {}
        self._free_bytes = _PACKED_BYTES

    def get_weight(self, weight: Tensor, rows: int) -> Tensor:
        key = weight.data_ptr(), weight.shape, weight.stride()
        self._uses[key] += 1
        if self._uses[key] == _USES_BEFORE_PACKING and weight.nbytes <= self._free_bytes:
            self._packed[key] = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), rows)
            self._free_bytes -= weight.nbytes
        return self._packed.get(key, weight)


_active_cache: ContextVar[_PackedWeightCache | None] = ContextVar(
    "packed_weight_cache", default=None
)


@contextmanager
def cache_packed_weights() -> Iterator[None]:
    """Speed up repeated products. No weight passed to `apply_linear` may change or be freed."""
    with _active_cache.set(_active_cache.get() or _PackedWeightCache()):
        yield


def apply_linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`inputs @ weight + bias` for a matrix of inputs. Only the inputs get a gradient."""
    if _HAS_ONEDNN and inputs.is_cpu and inputs.dtype == torch.float32:
        cache = _active_cache.get() if len(inputs) <= _MAX_PACKED_ROWS else None
        operand = cache.get_weight(weight.T, len(inputs)) if cache else weight.T
        if operand.is_mkldnn or _HAS_AVX512 or len(inputs) <= _FEW_ROWS:
            product: Tensor = _OneDNNProduct.apply(inputs, weight, operand, bias)
            return product
    return torch.nn.functional.linear(inputs, weight.T, bias)


class _OneDNNProduct(torch.autograd.Function):
    """oneDNN's operator has no derivative of its own. `operand` is `weight.T`, packed or not."""

    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, weight: Tensor, operand: Tensor, bias: Tensor | None
    ) -> Any:
        ctx.save_for_backward(weight)
        return torch.ops.mkldnn._linear_pointwise(inputs, operand, bias, "none", [], "")

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        (weight,) = ctx.saved_tensors
        return apply_linear(gradient.contiguous(), weight.T), None, None, None
