"""Passes through TransformerLens hooks: slower than resuming, but for any decoder."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, override

import torch
from torch import Tensor
from torch.nn import functional

from claimbook.lab.backends.clean_pass import CleanPass, Variant
from claimbook.lab.backends.visitor import Visitor
from claimbook.lab.core.errors import LabError
from claimbook.lab.core.prompts import Positions, Prompts, number_tokens
from claimbook.lab.core.sites import KEY_AXIS_KINDS, Site
from claimbook.lab.models.model import Model

type Hook = tuple[str, Callable[..., Tensor | None]]


class HookPass(CleanPass):
    """Runs the whole model again for each variant."""

    tokens_per_batch = 512

    def __init__(
        self,
        model: Model,
        prompts: Prompts,
        record: Sequence[Site] = (),
        positions: Positions = None,
        interventions: Variant = (),
    ) -> None:
        super().__init__(model, prompts, record, positions, interventions)
        self._checked_layers: set[int] = set()
        with torch.no_grad():
            for rows in prompts.batches(self.tokens_per_batch) if record else ():
                last_layer = max(site.layer for site in record)
                self._run_variant((), rows, last_layer, is_recording=True)

    @override
    def compute_logits(
        self,
        variants: Sequence[Variant],
        rows: Tensor,
        scored: Positions = -1,
        tokens: Tensor | None = None,
    ) -> Tensor:
        batch_rows, positions = self.prompts.select_positions(scored)[rows].nonzero().unbind(dim=1)
        outputs = [self._run_variant(variant, rows)[batch_rows, positions] for variant in variants]
        if tokens is not None:
            tokens = tokens[batch_rows].to(self.model.device)
            outputs = [logits.gather(1, tokens) for logits in outputs]
        return torch.cat(outputs)

    @override
    def run_transforms(self, variants: Sequence[Variant], rows: Tensor) -> None:
        for variant in variants:
            self._run_variant(variant, rows, max(each.site.layer for each in variant))

    def _run_variant(
        self,
        variant: Variant,
        rows: Tensor,
        last_layer: int | None = None,
        *,
        is_recording: bool = False,
    ) -> Tensor:
        batch, interventions = self.prompts[rows], [*self.interventions, *variant]
        batch_rows, positions = batch.mask.nonzero().unbind(dim=1)
        visitor = Visitor(self.model, rows[batch_rows], positions)
        visitor.add_interventions(interventions, self.prompts)
        redirected_layers = {layer for kind, layer in visitor.actions if kind == "resid_mid"}
        for layer in redirected_layers - self._checked_layers:
            self._check_resid_mid(layer)
        if is_recording:
            self._add_recording(visitor, rows, number_tokens(batch.mask))
        adapter = _HookAdapter(visitor, batch.mask.to(self.model.device), self.prompts)
        output = run_with_hooks(
            self.model, batch, adapter.list_hooks(redirected_layers), last_layer
        )
        for kind, layer in visitor.actions.keys() - adapter.visited:
            if last_layer is None or layer <= last_layer:
                raise LabError(f"This model never computes {Site(kind, layer)}.")
        return output

    def _check_resid_mid(self, layer: int) -> None:
        sites = [Site(kind, layer) for kind in ("resid_pre", "attn_out", "resid_mid")]
        recorded = HookPass(self.model, self.prompts[:1], sites).activations
        before, attention, after = (recorded[site] for site in sites)
        if not torch.allclose(before + attention, after, rtol=1e-3, atol=1e-4):
            raise LabError(
                f"In this model {sites[-1]} is not resid_pre + attn_out, and cannot be patched."
            )
        self._checked_layers.add(layer)


class _HookAdapter:
    """Converts between the padded tensors of hooks and the visitor's [token, width]."""

    def __init__(self, visitor: Visitor, mask: Tensor, prompts: Prompts) -> None:
        self._visitor, self._mask, self._key_count = visitor, mask, prompts.tokens.shape[1]
        self._block_inputs: dict[int, Tensor] = {}
        self.visited: set[tuple[str, int]] = set()

    def list_hooks(self, redirected_layers: set[int]) -> list[Hook]:
        """Return the visitor's hooks. In `redirected_layers`, `resid_mid` changes `attn_out`.

        A tensor written to `hook_resid_mid` would reach only the MLP, and not the stream.
        """
        hooks: list[Hook] = [
            (Site(kind, layer).hook_name, partial(self._visit_site, kind, layer))
            for kind, layer in self._visitor.actions
            if kind != "resid_mid" or layer not in redirected_layers
        ]
        for layer in redirected_layers:
            hooks.append((Site("resid_pre", layer).hook_name, partial(self._store_input, layer)))
            hooks.append((Site("attn_out", layer).hook_name, partial(self._visit_stream, layer)))
        return hooks

    def _store_input(self, layer: int, activation: Tensor, hook: Any) -> None:
        self._block_inputs[layer] = activation

    def _visit_stream(self, layer: int, attention: Tensor, hook: Any) -> Tensor:
        stream = self._block_inputs[layer] + attention
        return attention + (self._visit_site("resid_mid", layer, stream, hook) - stream)

    def _visit_site(self, kind: str, layer: int, activation: Tensor, hook: Any) -> Tensor:
        self.visited.add((kind, layer))
        if kind not in KEY_AXIS_KINDS:
            values = activation[self._mask]
            result = self._visitor(kind, layer, values.flatten(1))
            return activation.index_put((self._mask,), result.view_as(values))
        by_query, length = activation.transpose(1, 2), activation.shape[-1]
        keys = torch.arange(self._key_count, device=activation.device)
        is_later = keys > self._mask.nonzero()[:, 1, None, None]
        values = functional.pad(by_query[self._mask], (0, self._key_count - length))
        values = values.masked_fill(is_later, KEY_AXIS_KINDS[kind])
        result = self._visitor(kind, layer, values.flatten(1)).view_as(values)
        result = result.masked_fill(is_later, KEY_AXIS_KINDS[kind])[..., :length]
        return by_query.index_put((self._mask,), result).transpose(1, 2)


def run_with_hooks(
    model: Model, prompts: Prompts, hooks: list[Hook], last_layer: int | None = None
) -> Tensor:
    """Return the logits at every position; or, given `last_layer`, the stream after that layer."""
    stop = None if last_layer in (None, model.n_layers - 1) else (last_layer or 0) + 1
    output: Tensor = model.bridge.run_with_hooks(
        prompts.tokens.to(model.device),
        attention_mask=prompts.mask.long().to(model.device),
        fwd_hooks=hooks,
        stop_at_layer=stop,
    )
    return output
