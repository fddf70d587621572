"""Ablations, sweeps, path patching and causal tracing on an `Experiment`."""

from claimbook.lab.interventions.causal_tracing import Trace, trace_states
from claimbook.lab.interventions.metrics import LogitDifference, Metric, Probability
from claimbook.lab.interventions.replacements import Mean, Resample, Zero
from claimbook.lab.interventions.sweeps import (
    Effects,
    build_ablation,
    build_circuit_ablation,
    sweep_paths,
    sweep_sites,
)

__all__ = [
    "Effects",
    "LogitDifference",
    "Mean",
    "Metric",
    "Probability",
    "Resample",
    "Trace",
    "Zero",
    "build_ablation",
    "build_circuit_ablation",
    "sweep_paths",
    "sweep_sites",
    "trace_states",
]
