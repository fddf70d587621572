"""CLAIM-151: search each model for an MLP with the illusion, and test it on held-out pairs."""

from functools import partial

from claim_151_report import Sweep, attach_results, attach_sweeps, format_model_name
from run_params import get_choice

from claimbook.evidence import Run
from claimbook.lab import Estimate, ioi, load_model, mean
from claimbook.lab.core.estimates import estimate_absolute, estimate_maximum, estimate_minimum
from claimbook.lab.sweep import sweep_mlps


def measure(run: Run) -> dict[str, float | Estimate]:
    sweeps, layers, results = {}, {}, {}
    for name in run.params["models"]:
        sweeps[name], layers[name], results[name] = search_and_test(run, name)
    attach_sweeps(run, sweeps, layers)
    attach_results(run, results, layers)

    def list_values(key: str) -> list[Estimate]:
        return [result[key] for result in results.values()]

    measured: dict[str, float | Estimate] = {
        "lowest_task_accuracy": estimate_minimum(list_values("task_accuracy")),
        "largest_full_fldd": estimate_maximum(map(estimate_absolute, list_values("full_fldd"))),
        "lowest_das_fldd": estimate_minimum(list_values("das_fldd")),
        "largest_rowspace_share": estimate_maximum(list_values("rowspace_share")),
    }
    for name, result in results.items():
        measured[f"{format_model_name(name)}_layer"] = layers[name]
        measured |= {f"{format_model_name(name)}_{key}": value for key, value in result.items()}
    return measured


def search_and_test(run: Run, name: str) -> tuple[Sweep, int, dict[str, Estimate]]:
    """Return the sweep on validation pairs, the selected layer, and its held-out results."""
    params = run.params
    is_trained = get_choice(run, "direction", "trained", "untrained") == "trained"
    run.progress(f"Loading {name}")
    model = load_model(name)
    train_task, test_task = ioi.TRAIN.for_model(model), ioi.TEST.for_model(model)
    train = ioi.training_pairs(model, params["train_pairs"], train_task, seed=run.seed)
    validation = ioi.swapped_pairs(model, params["validation_pairs"], train_task, seed=run.seed + 1)
    test = ioi.swapped_pairs(model, params["test_pairs"], test_task, seed=run.seed)
    sweep = partial(
        sweep_mlps, model, train, progress=run.progress, loss=params["loss"], seed=run.seed
    )

    layers = [n for n in range(model.n_layers) if n / model.n_layers >= params["lowest_depth"]]
    swept = sweep(validation, layers, epochs=params["sweep_epochs"] if is_trained else 0)
    fldds = {n: mlp.estimate_fldds() for n, mlp in swept.items()}
    layer = max(fldds, key=lambda n: compute_unexplained_fldd(fldds[n]))

    tested = sweep(test, [layer], epochs=params["epochs"] if is_trained else 0)[layer]
    das = tested.outcomes["das"]
    result = {f"{part}_fldd": fldd for part, fldd in tested.estimate_fldds().items()} | {
        "rowspace_share": tested.outcomes["rowspace"].share_of(das),
        "das_accuracy": das.accuracy(),
        "task_accuracy": mean(100 * (das.clean > 0)),
        "logit_difference": mean(das.clean),
    }
    return fldds, layer, result


def compute_unexplained_fldd(fldd: dict[str, Estimate]) -> float:
    """Return the direction's FLDD, minus that of its rowspace part and of the whole MLP."""
    return fldd["das"].value - fldd["rowspace"].value - abs(fldd["full"].value)
