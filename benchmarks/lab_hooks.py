"""Time the lab beside its own fallback to TransformerLens hooks, on the CPU.

Both sides run the same code on the same model, data and threads, and differ only in how they
compute patched logits. Each time includes that side's clean passes.
"""

from collections.abc import Callable
from functools import partial

import torch
from lab_timing import (
    MODEL_NAME,
    assert_equal_results,
    create_parser,
    disable_resumption,
    measure_call,
    print_times,
)

from claimbook.lab import (
    Model,
    Pairs,
    Patcher,
    Site,
    activations,
    corpus,
    covariance,
    edits,
    facts,
    fit_das,
    ioi,
    load_model,
    pair_das,
    rome,
)
from claimbook.lab.sweep import sweep_mlps

MLP, STREAM = Site("mlp_post", 8), Site("resid_post", 8)
UNTUNED_SITES = {
    "EleutherAI/pythia-160m": Site("z", 4),
    "openai-community/gpt2-medium": Site("attn_out", 16),
}

# A job does the timed work, and returns a function that computes its result outside the timing.
Job = Callable[[], Callable[[], float]]


def run_table_1(model: Model, pair_count: int) -> Callable[[], float]:
    """Table 1's 11 patches, with random directions. The result sums the FLDDs."""
    patcher = Patcher(model, ioi.swapped_pairs(model, pair_count), MLP, record=[STREAM])
    generator, outcomes = torch.Generator().manual_seed(0), []
    for view, count in ((patcher, 3), (patcher.at(STREAM), 6)):
        directions = torch.randn(count, view.width, generator=generator)
        outcomes += [view.patch(direction) for direction in (None, *directions)]
    return lambda: sum(outcome.fldd().value for outcome in outcomes)


def run_sweep(model: Model, pair_count: int) -> Callable[[], float]:
    """All 12 MLPs: 1 epoch each, tested on half as many pairs. The result sums the FLDDs."""
    pairs = ioi.training_pairs(model, pair_count), ioi.swapped_pairs(model, pair_count // 2)
    layer_results = sweep_mlps(model, *pairs, range(12), epochs=1, loss="logit_difference")
    return lambda: sum(
        layer_result.estimate_fldds()["das"].value for layer_result in layer_results.values()
    )


def run_fact_patches(model: Model, pairs: Pairs) -> Callable[[], float]:
    """20 steps in layer 5. The result is the percentage that succeed."""
    (patcher,) = pair_das.patchers(model, pairs, [5])
    hits = patcher.hits(patcher.fit(steps=20, rates=[0.06]))
    return lambda: 100 * hits.float().mean().item()


def run_rome_edit(
    model: Model, sigma: covariance.Covariance, prefixes: list[str]
) -> Callable[[], float]:
    """One edit in layer 5, bare and after each prefix. The result is the added vector's length."""
    request = facts.Fact("The mother tongue of {} is", "Vladimir Putin", "French")
    edit: edits.Edits = rome.Editor(model, [request], [5], prefixes).fit(5, sigma)
    return lambda: edit.a.norm().item()


def run_das_on_facts(model: Model, site: Site, pair_count: int) -> Callable[[], float]:
    """4 dimensions, 3 epochs, patched mid-prompt. The result is the last loss."""
    pairs = facts.tokenize_pairs(model, facts.draw_pairs(model, facts.load(), pair_count))
    fit = fit_das(Patcher(model, pairs, site), 4, epochs=3)
    return lambda: fit.losses[-1]


def compare_jobs(label: str, job: Job) -> None:
    seconds, get_result = measure_call(job)
    with disable_resumption():
        peer_seconds, get_peer_result = measure_call(job)
    print_times(label, seconds, "hooks", peer_seconds)
    result = get_result()
    assert_equal_results(f"result {result:.2f}", result, get_peer_result(), tolerance=0.01)


def compare_fact_patches(model: Model, pair_count: int) -> None:
    pairs = facts.tokenize_pairs(
        model, facts.draw_pairs(model, facts.known(model, facts.load()), pair_count)
    )
    compare_jobs("Fact patches", partial(run_fact_patches, model, pairs))


def compare_rome_edit(model: Model, prefix_count: int) -> None:
    sigma = covariance.estimate(model, corpus.load(model, tokens=3 * 3072), layers=[5])[5]
    compare_jobs(
        "A ROME edit",
        partial(run_rome_edit, model, sigma, rome.sample_prefixes(model, prefix_count)),
    )


def compare_untuned_models(_: Model, pair_count: int) -> None:
    """Compare on models, sites and prompts for which the lab was not tuned."""
    for name, site in UNTUNED_SITES.items():
        model = load_model(name, device="cpu")
        activations(model, model.tokenize(["Page the weights in"]), [site])
        compare_jobs(
            f"DAS, {name.partition('/')[2]}, {site}",
            partial(run_das_on_facts, model, site, pair_count),
        )


def main() -> None:
    jobs = {  # each job's function, and its default size
        "facts": (compare_fact_patches, 40),
        "rome": (compare_rome_edit, 20),
        "table": (lambda *args: compare_jobs("Table 1", partial(run_table_1, *args)), 2000),
        "sweep": (lambda *args: compare_jobs("The sweep", partial(run_sweep, *args)), 200),
        "elsewhere": (compare_untuned_models, 60),
    }
    parser = create_parser(__doc__, jobs)
    parser.add_argument("--size", type=int, help="the number of pairs, or of prefixes for rome")
    options = parser.parse_args()
    model = load_model(MODEL_NAME, device="cpu")
    run_table_1(model, 2)  # warm-up: pages the weights in
    for name in options.jobs or jobs:
        compare, default_size = jobs[name]
        compare(model, options.size or default_size)


if __name__ == "__main__":
    main()
