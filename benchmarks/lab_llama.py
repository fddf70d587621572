"""Time DAS on a Llama of GPT-2 Small's size with random weights, beside causalab if importable.

Both sides train one direction at the last token of a block's output, by Adam at one rate, on the
same IOI pairs. causalab runs with SDPA, and unembeds only the last token. Neither time includes
loading the model or evaluating the result. The two parametrize the direction differently and draw
different batches, so their directions differ: the check is that both give causalab's direction
the same loss on each pair.
"""

import json
import os
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import torch
from lab_timing import (
    MODEL_NAME,
    assert_equal_results,
    check_installed,
    create_parser,
    measure_fit,
    print_fit_times,
)
from safetensors.torch import load_file
from torch import Tensor
from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig
lazy from causalab.io.env import FileArtifacts, FileDatasets, ResolutionEnv
lazy from causalab.neural.engines.pytorch_hooks import ModelBundle, PytorchHooksEngine
lazy from causalab.protocol import run_protocol

from claimbook.lab import Model, Pairs, Patcher, Site, fit_das, ioi, load_model
from claimbook.lab.interventions.das import LOSSES

BATCH_SIZE, RATE = 20, 0.01
MODEL_IDENTITY = {"key": "random-llama", "revision": "main", "dtype": "fp32"}
AGGREGATIONS = {
    "cross_entropy": {"kind": "cross_entropy", "target": "target"},
    "logit_difference": {"kind": "logit_diff", "a": "rival", "b": "target"},
}


def save_llama(directory: Path, width: int) -> None:
    """At `width` 768, a block has as many weights as one of GPT-2 Small."""
    tokenizer = AutoTokenizer.from_pretrained(MODEL_NAME)
    config = LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=width,
        intermediate_size=8 * width // 3,
        num_hidden_layers=12,
        num_attention_heads=12,
        tie_word_embeddings=True,
    )
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(config).save_pretrained(directory)
    tokenizer.save_pretrained(directory)


def fit_with_lab(model: Model, pairs: Pairs, site: Site, loss: str, epochs: int) -> Tensor:
    patcher = Patcher(model, pairs, site)
    assert patcher.resumes
    options = {"batch_size": BATCH_SIZE, "rates": (RATE, RATE)}
    return fit_das(patcher, loss=loss, epochs=epochs, **options).basis


def build_document(site: Site, loss: str, epochs: int) -> dict[str, Any]:
    """Return the fit as a causalab protocol."""
    rotated = {"site": "patched_site", "pos": -1, "featurizer": "direction"}
    objective = {"read": "logits", "model": "patched", "aggregation": AGGREGATIONS[loss]}
    return {
        "header": {"protocol_version": "4", "description": "DAS on IOI pairs"},
        "model": MODEL_IDENTITY | {"attn_implementation": "sdpa"},
        "data": {
            "base": {"dataset": "pairs", "field": "input"},
            "counterfactual": {"dataset": "pairs", "field": "counterfactual_inputs[0]"},
        },
        "method": {
            "intervened_models": {
                "source": {"input": "counterfactual", "reads": ["source_value"]},
                "patched": {"input": "base", "reads": ["logits"], "writes": ["interchange"]},
            },
            "sites": {
                "patched_site": {"component": "block_output", "layers": [site.layer]},
                "unembedding": {"component": "lm_head"},
            },
            "featurizers": {"direction": {"kind": "subspace", "k": 1, "parametrization": "cayley"}},
            "reads": {"source_value": rotated, "logits": {"site": "unembedding", "pos": -1}},
            "writes": {"interchange": rotated | {"do": {"swap": "source_value"}}},
            "train": {
                "objective": {"loss": objective | {"weight": 1.0}},
                "params": ["direction"],
                "optimizer": {"name": "adam", "lr": RATE},
                "steps": {"epochs": epochs},
                "batch": {"pairs": BATCH_SIZE},
                "seed": 0,
            },
            "save": [
                {"train": "loss", "file_path": "losses.json"},
                {"value": "direction", "site": "patched_site", "file_path": "basis.safetensors"},
            ],
        },
    }


class Causalab:
    """Fits the model that is saved in `directory`, where it also writes its data and results."""

    def __init__(self, directory: Path, pairs: Pairs) -> None:
        os.environ["CAUSALAB_PROJECT_HEAD_UNDER_GRAD"] = "1"
        network = AutoModelForCausalLM.from_pretrained(directory, attn_implementation="sdpa")
        tokenizer = AutoTokenizer.from_pretrained(directory, padding_side="left")
        tokenizer.pad_token = tokenizer.eos_token
        network.eval().requires_grad_(False)
        self._bundle = ModelBundle.from_model(network, tokenizer, **MODEL_IDENTITY)
        self._directory = directory
        rows = [
            {
                "input": tokenizer.decode(pairs.base.tokens[row, : pairs.base.lengths[row]]),
                "counterfactual_inputs": [
                    tokenizer.decode(pairs.source.tokens[row, : pairs.source.lengths[row]])
                ],
                "target": tokenizer.decode(pairs.targets[row]),
                "rival": tokenizer.decode(pairs.rivals[row]),
                "split": "all",
            }
            for row in range(len(pairs))
        ]
        (directory / "pairs.json").write_text(json.dumps(rows))

    def fit_direction(self, site: Site, loss: str, epochs: int) -> tuple[Tensor, Tensor]:
        """Return the basis [1, width], and its loss on each pair."""
        root = self._directory
        environment = ResolutionEnv(datasets=FileDatasets(root), artifacts=FileArtifacts(root))
        engine, output = PytorchHooksEngine(bundle=self._bundle), Path(tempfile.mkdtemp(dir=root))
        run_protocol(build_document(site, loss, epochs), environment, engine, output)
        (basis,) = load_file(output / "basis.safetensors").values()
        losses = [row["value"] for row in json.loads((output / "losses.json").read_text())]
        return basis.T, torch.tensor(losses)


def compute_losses(patcher: Patcher, basis: Tensor, loss: str) -> Tensor:
    """Return the lab's loss on each pair."""
    if loss == "logit_difference":
        return patcher.patch(basis).patched
    logits = patcher.logits(basis, torch.arange(len(patcher.pairs)))
    return torch.nn.functional.cross_entropy(logits, patcher.pairs.targets, reduction="none")


def main(directory: Path) -> None:
    parser = create_parser(__doc__, LOSSES)
    parser.add_argument("--epochs", type=int, default=30, help="at least 2")
    parser.add_argument("--pairs", type=int, default=200)
    parser.add_argument("--layer", type=int, default=8)
    parser.add_argument("--width", type=int, default=768, help="a multiple of 24")
    options = parser.parse_args()
    if not check_installed("causalab"):
        return
    save_llama(directory, options.width)
    model, site = load_model(str(directory), device="cpu"), Site("resid_post", options.layer)
    fits = partial(fit_with_lab, model, ioi.training_pairs(model, 4))
    for fit in fits, Causalab(directory, ioi.training_pairs(model, 4)).fit_direction:
        fit(site, "cross_entropy", 1)  # warm-up: imports, and pages the weights in
    pairs = ioi.training_pairs(model, options.pairs)
    peer = Causalab(directory, pairs)
    for loss in options.jobs or LOSSES:
        arguments = site, loss, options.epochs
        timing, basis = measure_fit(partial(fit_with_lab, model, pairs, *arguments), options.epochs)
        peer_timing, (peer_basis, peer_losses) = measure_fit(
            partial(peer.fit_direction, *arguments), options.epochs
        )
        print_fit_times(f"{options.epochs} epochs, {loss}", timing, "causalab", peer_timing)
        patcher = Patcher(model, pairs, site)
        losses = compute_losses(patcher, basis, loss)
        print(f"  mean loss after the fit: {losses.mean():.4f}, causalab {peer_losses.mean():.4f}")
        assert_equal_results(
            "each pair's loss along causalab's direction",
            compute_losses(patcher, peer_basis, loss),
            peer_losses,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(Path(temporary_directory))
