"""Time DAS on GPT-2 Small beside pyvene, TransformerLens hooks and TransformerLens's `fit_das`.

pyvene and hooks run the lab's search on the same pairs, initial basis and batches, and differ only
in how they compute patched logits. TransformerLens's `fit_das` has only cross-entropy, and its own
parametrization, batches and constant rate, so its direction differs: the check is that both sides
give that direction the same logits. It unembeds only the last token. All peers have frozen weights
and stored source activations, and each time includes that side's clean passes.
"""

from collections.abc import Callable
from functools import partial

import torch
from lab_timing import (
    MODEL_NAME,
    FitTiming,
    assert_equal_results,
    check_installed,
    create_parser,
    disable_resumption,
    measure_fit,
    print_fit_times,
)
from torch import Tensor
lazy import pyvene
lazy from transformer_lens.tools.analysis import interchange
lazy from transformers import AutoModelForCausalLM

from claimbook.lab import Model, Pairs, Patcher, Site, activations, fit_das, ioi, load_model
from claimbook.lab.interventions.das import LOSSES

SITES = {"mlp": Site("mlp_post", 8), "stream": Site("resid_post", 8)}
PEERS = ["pyvene", "hooks", "transformer_lens"]
BATCH_SIZE = 20

# Takes the pairs, the site, the loss and the number of epochs. Returns a basis [1, width].
type Search = Callable[[Pairs, Site, str, int], Tensor]


class Pyvene:
    """pyvene's low-rank intervention, whose rotation is the basis that `fit_das` trains."""

    def __init__(self, model: Model, pairs: Pairs, site: Site, network: torch.nn.Module) -> None:
        self.pairs, self._source = pairs, activations(model, pairs.source, [site])[site]
        self.width = self._source.shape[1]
        self._intervention = pyvene.LowRankRotatedSpaceIntervention(
            embed_dim=self.width, low_rank_dimension=1
        )
        self._intervention.rotate_layer = pyvene.models.layers.LowRankRotateLayer(self.width, 1)
        del self._intervention.rotate_layer.weight
        component = {"mlp_post": "mlp_activation", "resid_post": "block_output"}[site.kind]
        representation = {
            "layer": site.layer,
            "component": component,
            "intervention": self._intervention,
        }
        self._model = pyvene.IntervenableModel(representation, network)
        self._model.disable_model_gradients()

    # `fit_das` calls this by the name that `Patcher` gives it.
    def logits(self, basis: Tensor, rows: Tensor, tokens: Tensor | None = None) -> Tensor:
        prompts = self.pairs.base[rows]
        self._intervention.rotate_layer.weight = basis.T
        _, output = self._model(
            {"input_ids": prompts.tokens},
            unit_locations={"base": [prompts.positions[:, None].tolist()]},
            source_representations=[self._source[rows, None]],
        )
        last_logits = output.logits[torch.arange(len(rows)), prompts.lengths - 1]
        return last_logits if tokens is None else last_logits.gather(1, tokens)


def fit_with_patcher(
    create_patcher: Callable, pairs: Pairs, site: Site, loss: str, epochs: int
) -> Tensor:
    patcher = create_patcher(pairs, site)
    return fit_das(patcher, loss=loss, epochs=epochs, batch_size=BATCH_SIZE).basis


def compute_last_logits(model: Model, tokens: Tensor) -> Tensor:
    """Return next-token logits. `tokens` are padded with id 0, which no IOI prompt contains."""
    bridge, lengths = model.bridge, tokens.count_nonzero(dim=1)
    stream = bridge(tokens[:, : lengths.max()], stop_at_layer=model.n_layers)
    return bridge.unembed(bridge.ln_final(stream[torch.arange(len(tokens)), lengths - 1, None]))[
        :, 0
    ]


def fit_with_transformer_lens(
    model: Model, pairs: Pairs, site: Site, loss: str, epochs: int
) -> Tensor:
    assert loss == "cross_entropy"
    return interchange.fit_das(
        model.bridge,
        site.hook_name,
        pairs.base.tokens,
        pairs.source.tokens,
        pairs.targets,
        partial(compute_last_logits, model),
        rank=1,
        base_positions=pairs.base.positions,
        source_positions=pairs.source.positions,
        epochs=epochs,
        batch_size=BATCH_SIZE,
    ).basis.T


def check_transformer_lens_logits(model: Model, site: Site, basis: Tensor) -> None:
    pairs = ioi.swapped_pairs(model, 4)
    patcher = Patcher(model, pairs, site)
    peer_logits = interchange.intervened_logits(
        model.bridge,
        site.hook_name,
        interchange.SubspaceInterchange(basis.T),
        pairs.base.tokens,
        patcher.source,
        partial(compute_last_logits, model),
        positions=pairs.base.positions,
    )
    logits = patcher.logits(basis, torch.arange(len(pairs)))
    assert_equal_results("logits along TransformerLens's direction", logits, peer_logits)


def create_search(model: Model, name: str) -> Search:
    """Return the search of the peer `name`, or of "lab"."""
    if name == "transformer_lens":
        return partial(fit_with_transformer_lens, model)
    if name == "pyvene":
        network = AutoModelForCausalLM.from_pretrained(MODEL_NAME).eval()
        return partial(fit_with_patcher, partial(Pyvene, model, network=network))
    search = partial(fit_with_patcher, partial(Patcher, model))
    return disable_resumption()(search) if name == "hooks" else search


def main() -> None:
    parser = create_parser(__doc__, SITES)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument("--losses", nargs="+", choices=LOSSES, default=LOSSES)
    parser.add_argument("--epochs", type=int, default=30, help="at least 2")
    parser.add_argument("--pairs", type=int, default=200, help="to train on, and as many to test")
    options = parser.parse_args()
    model = load_model(MODEL_NAME, device="cpu")
    peers = [peer for peer in options.peers if peer != "pyvene" or check_installed(peer)]
    searches = {name: create_search(model, name) for name in ["lab", *peers]}
    for search in searches.values():  # warm-up: imports, and pages the weights in
        search(ioi.training_pairs(model, 2), SITES["stream"], "cross_entropy", 1)
    pairs = ioi.training_pairs(model, options.pairs)

    def measure_search(name: str, site: Site, loss: str) -> tuple[FitTiming, Tensor]:
        fit = partial(searches[name], pairs, site, loss, options.epochs)
        return measure_fit(fit, options.epochs)

    for job in options.jobs or SITES:
        site = SITES[job]
        test_patcher = Patcher(model, ioi.swapped_pairs(model, options.pairs), site)
        for loss in options.losses:
            timing, basis = measure_search("lab", site, loss)
            fldd = test_patcher.patch(basis).fldd().value
            for peer in peers:
                if peer == "transformer_lens" and loss != "cross_entropy":
                    continue
                peer_timing, peer_basis = measure_search(peer, site, loss)
                print_fit_times(
                    f"{options.epochs} epochs, {job}, {loss}", timing, peer, peer_timing
                )
                peer_fldd = test_patcher.patch(peer_basis).fldd().value
                print(f"  FLDD on held-out pairs: {fldd:.2f}, {peer} {peer_fldd:.2f}")
                if peer == "transformer_lens":
                    check_transformer_lens_logits(model, site, peer_basis)
                else:
                    assert_equal_results("FLDD", fldd, peer_fldd, tolerance=0.01)


if __name__ == "__main__":
    main()
