"""THEORY-980: the circuit for indirect object identification (arXiv 2211.00593, §3 and §4)."""

from functools import partial

from claimbook.evidence import Run
from claimbook.lab import ALL, Estimate, Experiment, Site, circuits, load_model, mean
from claimbook.lab.analysis.circuit_plots import plot_head_effects
from claimbook.lab.studies import ioi_circuit
from claimbook.lab.studies.ioi_circuit import estimate_attention, estimate_drops, estimate_share


def measure(run: Run) -> dict[str, Estimate | dict[str, Estimate]]:
    model, offset = load_model(run.params["model"]), run.params["head_offset"]
    list_class = partial(ioi_circuit.list_heads, model, offset=offset)
    movers, backups = list_class("name_mover"), list_class("backup_name_mover")

    # §2: the metric, and the ABC prompts from which patches and knock-outs take their values.
    sample = ioi_circuit.sample_prompts(model, run.params["prompt_count"], seed=run.seed)
    metric = circuits.LogitDifference(sample.io_tokens, sample.s_tokens)
    experiment = Experiment(model, sample.prompts, metric)
    clean, heads = experiment.baseline, model.list_heads()
    abc = circuits.Resample(sample.abc_prompts)
    abc_mean = circuits.Mean(sample.abc_prompts, groups=sample.template_ids)

    # §3.1: which heads affect the logits directly?
    progress = partial(run.progress, "Patching paths to the logits")
    direct = circuits.sweep_paths(experiment, heads, "end", abc, progress=progress)

    # §3.2: which earlier heads affect the name movers' queries?
    queries = list_class("name_mover", kind="q")
    senders = model.list_heads(layers=range(max(site.layer for site in queries)))
    progress = partial(run.progress, "Patching paths to the queries")
    through_queries = circuits.sweep_paths(
        experiment, senders, "end", abc, receivers=queries, progress=progress
    )

    # §3.4: which heads take over when the name movers are knocked out?
    knockout = circuits.build_ablation(experiment, movers, "end", abc_mean)
    without_movers = experiment.with_interventions(knockout)
    others = [head for head in heads if head not in movers]
    progress = partial(run.progress, "Patching paths after the knock-out")
    backup = circuits.sweep_paths(without_movers, others, "end", abc, progress=progress)
    backup_gain = ioi_circuit.sum_drops(backup, backups) - ioi_circuit.sum_drops(direct, backups)

    # §4: how much of the logit difference remains with every other head knocked out?
    circuit = ioi_circuit.build_circuit(model, offset=offset)
    only_circuit = experiment.run(circuits.build_circuit_ablation(experiment, circuit, abc_mean))

    # Appendix J: does MLP8 matter?
    mlp8 = [Site("mlp_out", 8)]
    (mlp8_patched,) = circuits.sweep_paths(experiment, mlp8, "end", abc).values
    (mlp8_ablated,) = circuits.sweep_sites(experiment, mlp8, ALL, abc_mean).values

    sweeps = {"to logits": direct, "to queries": through_queries, "after knock-out": backup}
    figure = plot_head_effects(model, sweeps, "change in logit difference, %", outlined=circuit)
    run.figure("Path patching of each head, with the circuit outlined", figure)
    drops = estimate_drops(direct)
    return {
        "logit_difference": mean(clean),
        "task_accuracy": mean(100.0 * (clean > 0)),
        "direct_drop": drops,
        "direct_rise": {head: Estimate(-x.value, -x.high, -x.low) for head, x in drops.items()},
        "name_mover_attention": estimate_attention(experiment, movers, "io"),
        "query_drop": estimate_drops(through_queries),
        "s_inhibition_attention": estimate_attention(experiment, list_class("s_inhibition"), "s2"),
        "knockout_drop": estimate_share(experiment, clean - without_movers.baseline),
        "backup_drop": estimate_drops(backup),
        "backup_gain": mean(backup_gain),
        "faithfulness": estimate_share(experiment, only_circuit),
        "mlp8_direct_drop": estimate_share(experiment, clean - mlp8_patched),
        "mlp8_total_drop": estimate_share(experiment, clean - mlp8_ablated),
    }
