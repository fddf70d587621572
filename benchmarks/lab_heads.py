"""Time a sweep over GPT-2 Small's heads, beside TransformerLens's patching utility and nnsight.

Each head's output is replaced, one head at a time, by its value on IOI prompts with swapped names.
The prompts have one length, so no side computes padding. Each time includes that side's clean
passes. nnsight skips the blocks below the head, and unembeds only the two scored tokens.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product

import torch
from lab_timing import (
    MODEL_NAME,
    assert_equal_results,
    check_installed,
    create_parser,
    measure_call,
    print_times,
)
from torch import Tensor
lazy import nnsight
lazy import pandas
lazy from transformer_lens import patching
lazy from transformers import AutoModelForCausalLM

from claimbook.lab import ALL, Experiment, Model, Pairs, Site, circuits, ioi, load_model

POSITIONS = {"last": slice(-1, None), "all": ALL}
PEERS = ["transformer_lens", "nnsight"]

type Heads = Sequence[tuple[int, int]]  # layer, index


def sweep_with_lab(model: Model, pairs: Pairs, heads: Heads, positions: slice) -> Tensor:
    """Return the logit differences [head, prompt], as the peers' functions do."""
    metric = circuits.LogitDifference(pairs.rivals, pairs.targets)
    experiment, sites = Experiment(model, pairs.base, metric), [Site("z", *head) for head in heads]
    replacement = circuits.Resample(pairs.source)
    return circuits.sweep_sites(experiment, sites, positions, replacement).values


def sweep_with_transformer_lens(
    model: Model, pairs: Pairs, heads: Heads, positions: slice
) -> Tensor:
    def patch_head(z: Tensor, index: Sequence[int], source_z: Tensor) -> Tensor:
        z[:, positions, index[1]] = source_z[:, positions, index[1]]
        return z

    _, cache = model.bridge.run_with_cache(
        pairs.source.tokens,
        names_filter=lambda name: name.endswith("hook_z"),
        stop_at_layer=model.n_layers,
    )
    return patching.generic_activation_patch(
        model.bridge,
        pairs.base.tokens,
        cache,
        lambda logits: -logits[:, -1].gather(1, pairs.answers).diff()[:, 0],
        patch_head,
        "z",
        index_df=pandas.DataFrame(heads, columns=["layer", "head"]),
        reduce="none",
    ).values


def sweep_with_nnsight(
    transformer: nnsight.NNsight, pairs: Pairs, heads: Heads, positions: slice
) -> Tensor:
    blocks, head_width = transformer.h, transformer.h[0].attn.head_dim
    source_zs, streams, results = [], [], []
    with transformer.trace(pairs.source.tokens, use_cache=False):
        for block in blocks:
            source_zs.append(block.attn.c_proj.input)
    with transformer.trace(pairs.base.tokens, use_cache=False):
        for block in blocks:
            streams.append(block.output)
    directions = transformer.wte.weight[pairs.rivals] - transformer.wte.weight[pairs.targets]
    for layer, head in heads:
        index = ALL, positions, slice(head * head_width, (head + 1) * head_width)
        with transformer.trace(pairs.base.tokens, use_cache=False):
            for earlier in range(layer):
                blocks[earlier].skip(streams[earlier])
            blocks[layer].attn.c_proj.input[index] = source_zs[layer][index]
            results.append((transformer.ln_f.output[:, -1] * directions).sum(dim=1))
    return torch.stack(results)


@torch.no_grad()
def main() -> None:
    parser = create_parser(__doc__, POSITIONS)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument("--prompts", type=int, default=16)
    parser.add_argument("--layers", type=int, nargs="+", default=range(12))
    parser.add_argument("--heads", type=int, nargs="+", default=range(12), help="in each layer")
    options = parser.parse_args()
    model = load_model(MODEL_NAME, device="cpu")
    task = replace(ioi.TEST, templates=ioi.TEST.templates[:1])
    pairs = ioi.swapped_pairs(model, options.prompts, task)
    assert pairs.base.mask.all(), f"The prompts differ in length: {pairs.base.lengths}"
    heads = list(product(options.layers, options.heads))

    peers = {}
    if "transformer_lens" in options.peers:
        peers["TransformerLens"] = partial(sweep_with_transformer_lens, model)
    if "nnsight" in options.peers and check_installed("nnsight"):
        network = AutoModelForCausalLM.from_pretrained(MODEL_NAME).eval()
        peers["nnsight"] = partial(sweep_with_nnsight, nnsight.NNsight(network.transformer))
    for sweep in partial(sweep_with_lab, model), *peers.values():
        sweep(pairs, heads[:1], POSITIONS["last"])  # warm-up: imports, and pages the weights in
    for job in options.jobs or POSITIONS:
        arguments = pairs, heads, POSITIONS[job]
        seconds, values = measure_call(partial(sweep_with_lab, model, *arguments))
        label = f"{len(heads)} heads at {job}, tokens {list(pairs.base.tokens.shape)}"
        for peer, sweep in peers.items():
            peer_seconds, peer_values = measure_call(partial(sweep, *arguments))
            print_times(label, seconds, peer, peer_seconds)
            assert_equal_results("each head's logit difference", values, peer_values)


if __name__ == "__main__":
    main()
