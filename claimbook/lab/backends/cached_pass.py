"""Patched passes that resume from a stored clean pass.

A change at one token reaches neither earlier layers nor earlier tokens. So the clean pass stores
residual streams, keys and values, and a patched pass recomputes only the later layers at each
prompt's tail: the tokens from the first changed one on. Prompts share their common prefixes.
"""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import override

import torch
from torch import Tensor

from claimbook.lab.backends.architecture import Architecture
from claimbook.lab.backends.clean_pass import CleanPass, Variant
from claimbook.lab.backends.pass_storage import PassStorage, number_prefixes
from claimbook.lab.backends.token_grid import TokenGrid, select_rows
from claimbook.lab.backends.visitor import Visitor
from claimbook.lab.core.intervention import Shift
from claimbook.lab.core.prompts import Positions, Prompts, extend_to_tails
from claimbook.lab.core.sites import Site
from claimbook.lab.models.model import Model

_CLEAN_TOKENS_PER_BATCH = 1024
_VARIANT_TOKENS_PER_BATCH = 1024
# The variants of a prompt share one attention matrix, whose cost is quadratic in their tokens.
_VARIANT_TOKENS_PER_PROMPT = 128


class CachedPass(CleanPass):
    """A clean pass that can be resumed at `resume_sites`, from `positions` on.

    If its storage would exceed `memory` bytes, it stores only the most recent batch. A variant
    that starts at an earlier site or position is computed from the embeddings.
    """

    tokens_per_batch = 4096

    def __init__(
        self,
        model: Model,
        architecture: Architecture,
        prompts: Prompts,
        record: Sequence[Site] = (),
        positions: Positions = None,
        interventions: Variant = (),
        resume_sites: Sequence[Site] = (),
        memory: float = float("inf"),
    ) -> None:
        super().__init__(model, prompts, record, positions, interventions)
        self._architecture, self._device = architecture, model.device
        self._starts = sorted({architecture.find_resume_sublayer(site) for site in resume_sites})
        self._resumable = extend_to_tails(self._selected, prompts.mask)
        self._storage: PassStorage | None = None
        all_rows = self._stored_rows = torch.arange(len(prompts))
        if not (record or resume_sites):
            return
        self._prefixes = number_prefixes(prompts, self._select_intervened(interventions))
        if resume_sites and (storage := self._plan_storage(all_rows)).byte_count <= memory:
            self._storage = storage
        self._run_clean(all_rows, is_recording=True)

    @override
    def compute_logits(
        self,
        variants: Sequence[Variant],
        rows: Tensor,
        scored: Positions = -1,
        tokens: Tensor | None = None,
    ) -> Tensor:
        outputs = self.prompts.select_positions(scored)[rows]
        stream = self._resume_stream(variants, rows, outputs, self._architecture.sublayer_count)
        if tokens is not None:
            tokens = tokens[outputs.nonzero()[:, 0].repeat(len(variants))]
            tokens = tokens.to(self._device, non_blocking=True)
        return self._architecture.unembed_stream(stream, tokens)

    @override
    def run_transforms(self, variants: Sequence[Variant], rows: Tensor) -> None:
        sites = {intervention.site for variant in variants for intervention in variant}
        stop = max(self._architecture.find_sublayers(site).stop for site in sites)
        self._resume_stream(variants, rows, self.prompts.select_positions(-1)[rows], stop)

    @override
    def group_variants(
        self, variants: Sequence[Variant], rows: Tensor, scored: Positions
    ) -> list[list[int]]:
        outputs = self.prompts.select_positions(scored)[rows]
        limit = min(_VARIANT_TOKENS_PER_BATCH, _VARIANT_TOKENS_PER_PROMPT * len(rows))
        sizes = self._find_tails(variants, rows, outputs).sum(dim=(1, 2)).tolist()
        starts = [self._find_start([variant]) for variant in variants]
        groups: list[list[int]] = []
        token_count = 0
        for index in sorted(range(len(variants)), key=starts.__getitem__):
            token_count += sizes[index]
            if not groups or starts[groups[-1][0]] != starts[index] or token_count > limit:
                groups.append([])
                token_count = sizes[index]
            groups[-1].append(index)
        return groups

    def _resume_stream(
        self, variants: Sequence[Variant], rows: Tensor, outputs: Tensor, stop: int
    ) -> Tensor:
        """Return the stream that enters the sublayer `stop`, at the mask `outputs`."""
        architecture, tails = self._architecture, self._find_tails(variants, rows, outputs)
        offsets, start = self._propagate_shift(variants), self._find_start(variants)
        if offsets is not None:
            start = architecture.find_resume_sublayer(variants[0][0].site)
        stored_start = max((each for each in self._starts if each <= start), default=None)
        if stored_start is None or (tails & ~self._resumable[rows]).any():
            storage, stored_start, tails = None, 0, self.prompts.mask[rows].expand_as(tails)
        else:
            storage = self._get_storage(rows)

        token_variants, batch_rows, positions = tails.nonzero().unbind(dim=1)
        token_rows, grid = rows[batch_rows], TokenGrid.from_tails(tails).move_to(self._device)
        past_slots = first_z = None
        if storage is None:
            tokens = self._move_indices(self.prompts.tokens[token_rows, positions])
            stream = architecture.embed_tokens(tokens, grid.positions)
        else:
            slots = self._move_indices(storage.stream_slots[self._prefixes[token_rows, positions]])
            stream = select_rows(storage.streams[stored_start], slots)
            first_z = _load_head_outputs(storage, stored_start, variants, slots)
            past_slots = self._find_past_slots(storage, rows, grid)

        visitor = Visitor(self.model, token_rows, positions)
        visitor.add_interventions(self.interventions, self.prompts)
        if offsets is not None and stored_start == start:
            shifted = self._select_intervened(variants[0])[token_rows, positions]
            stream = stream.index_add(0, self._move_indices(shifted.nonzero().flatten()), offsets)
        else:
            for index, variant in enumerate(variants):
                visitor.add_interventions(variant, self.prompts, token_variants == index)

        def attend(layer: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
            past = None
            if storage and past_slots is not None:
                past = [(table, past_slots) for table in storage.keys_values[layer]]
            return self._attend_grid(grid, visitor, past, layer, queries, keys, values)

        split = self._find_output_only_start(visitor, stored_start, stop)
        run = partial(architecture.run_sublayers, attend=attend, visit=visitor)
        stream = run(stream, grid.positions, range(stored_start, split), first_z=first_z)
        output_indices = self._move_indices(outputs[batch_rows, positions].nonzero().flatten())
        stream = select_rows(stream, output_indices)
        return run(stream, grid.positions[output_indices], range(split, stop))

    def _find_past_slots(
        self, storage: PassStorage, rows: Tensor, grid: TokenGrid
    ) -> Tensor | None:
        """Return the indices of stored keys that `grid.arrange_heads` takes, if there are any."""
        if not grid.past_length:
            return None
        slots = storage.key_slots[self._prefixes[rows, : grid.past_length]]
        padding = slots[:, :1].expand_as(grid.cell_tokens)
        return self._move_indices(torch.cat([slots, padding], dim=1))

    def _find_output_only_start(self, visitor: Visitor, start: int, stop: int) -> int:
        """Return the sublayer from which only the output tokens must be computed.

        That is the model's last MLP, unless it is intervened on, and otherwise `stop`.
        """
        architecture = self._architecture
        if stop != architecture.sublayer_count or stop <= start or architecture.is_parallel:
            return stop
        sublayers = (architecture.find_sublayers(Site(*key)) for key in visitor.actions)
        return stop - all(each.stop < stop for each in sublayers)

    def _propagate_shift(self, variants: Sequence[Variant]) -> Tensor | None:
        """Return what a lone `Shift` adds to its block's output, if nothing else affects that."""
        match variants:
            case [[only]] if isinstance(only.transform, Shift) and not self.interventions:
                offsets = only.transform.offsets.to(self.model.bridge.embed.weight)
                return self._architecture.propagate_shift(only.site, offsets)
        return None

    def _find_start(self, variants: Sequence[Variant]) -> int:
        find_sublayers = self._architecture.find_sublayers
        starts = (find_sublayers(each.site).start for variant in variants for each in variant)
        return min(starts, default=self._architecture.sublayer_count)

    def _find_tails(self, variants: Sequence[Variant], rows: Tensor, outputs: Tensor) -> Tensor:
        """Return the mask [variant, row, position] of the tokens to recompute."""
        intervened = torch.stack([self._select_intervened(variant)[rows] for variant in variants])
        return extend_to_tails(intervened | outputs, self.prompts.mask[rows])

    def _select_intervened(self, interventions: Variant) -> Tensor:
        distinct = {id(each.positions): each.positions for each in interventions}
        return self.prompts.select_positions(tuple(distinct.values()) or slice(0))

    def _plan_storage(self, rows: Tensor) -> PassStorage:
        prefixes = self._prefixes[rows]
        return PassStorage(self.model, self._starts, prefixes, prefixes[self._resumable[rows]])

    def _get_storage(self, rows: Tensor) -> PassStorage:
        is_complete = len(self._stored_rows) == len(self.prompts)
        if not (self._storage and (is_complete or torch.isin(rows, self._stored_rows).all())):
            self._storage = None  # frees the previous batch first
            self._stored_rows, self._storage = torch.unique(rows), self._plan_storage(rows)
            try:
                self._run_clean(self._stored_rows, is_recording=False)
            except BaseException:
                self._storage = None
                raise
        return self._storage

    @torch.no_grad()
    def _run_clean(self, rows: Tensor, *, is_recording: bool) -> None:
        record = self._record if is_recording else ()
        stops = [self._architecture.find_sublayers(site).stop for site in record]
        if storage := self._storage:
            storage.allocate_tables()
            stops += [*storage.streams, *(2 * layer + 1 for layer in storage.keys_values)]
        # Sorted prompts have their common prefixes in one batch.
        ranks = torch.unique(self.prompts.tokens[rows], dim=0, return_inverse=True)[1]
        sorted_rows = rows[ranks.argsort()]
        for batch in self.prompts[rows].batches(_CLEAN_TOKENS_PER_BATCH) if stops else ():
            self._run_clean_batch(sorted_rows[batch], max(stops), is_recording)

    def _run_clean_batch(self, rows: Tensor, stop: int, is_recording: bool) -> None:
        architecture, storage = self._architecture, self._storage
        length = int(self.prompts.lengths[rows].max())
        host_grid = TokenGrid.from_prefixes(self._prefixes[rows, :length])
        token_rows, positions = rows[host_grid.token_cells // length], host_grid.positions
        prefixes, grid = self._prefixes[token_rows, positions], host_grid.move_to(self._device)
        visitor = Visitor(self.model, token_rows, positions)
        visitor.add_interventions(self.interventions, self.prompts)
        if is_recording:
            self._add_recording(visitor, rows, host_grid.cell_tokens)

        def store_tails(table: Tensor, values: Tensor) -> None:
            assert storage
            slots = storage.stream_slots[prefixes]
            (indices,) = (slots >= 0).nonzero(as_tuple=True)
            table[self._move_indices(slots[indices])] = values[self._move_indices(indices)]

        def attend(layer: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
            if storage and layer in storage.keys_values:
                slots = self._move_indices(storage.key_slots[prefixes])
                storage.keys_values[layer][0, slots] = keys
                storage.keys_values[layer][1, slots] = values
            z = self._attend_grid(grid, visitor, None, layer, queries, keys, values)
            if storage and layer in storage.head_outputs:
                store_tails(storage.head_outputs[layer], z)
            return z

        tokens = self._move_indices(self.prompts.tokens[token_rows, positions])
        stream = architecture.embed_tokens(tokens, grid.positions)
        for start, end in pairwise([0, *(storage.streams if storage else ()), stop]):
            sublayers = range(start, end)
            stream = architecture.run_sublayers(stream, grid.positions, sublayers, attend, visitor)
            if storage and end in storage.streams:
                store_tails(storage.streams[end], stream)

    def _attend_grid(
        self,
        grid: TokenGrid,
        visitor: Visitor,
        past: Sequence[tuple[Tensor, Tensor]] | None,
        layer: int,
        queries: Tensor,
        keys: Tensor,
        values: Tensor,
    ) -> Tensor:
        arrange = partial(grid.arrange_heads, head_width=self._architecture.head_width)
        past_keys, past_values = past or (None, None)
        heads = arrange(queries), arrange(keys, past=past_keys), arrange(values, past=past_values)
        return grid.compute_head_outputs(layer, heads, visitor, self.prompts.tokens.shape[1])

    def _move_indices(self, indices: Tensor) -> Tensor:
        return indices.to(self._device, non_blocking=True)


def _load_head_outputs(
    storage: PassStorage, sublayer: int, variants: Sequence[Variant], slots: Tensor
) -> Tensor | None:
    """Return the stored `z` of `sublayer` at `slots`, unless a variant changes its inputs."""
    layer, is_mlp = divmod(sublayer, 2)
    sites = (intervention.site for variant in variants for intervention in variant)
    if is_mlp or layer not in storage.head_outputs:
        return None
    is_unchanged = all(site.is_after(Site("pattern", layer)) for site in sites)
    return select_rows(storage.head_outputs[layer], slots) if is_unchanged else None
