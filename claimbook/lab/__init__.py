"""Circuit analysis and subspace patching on language models, with torch and TransformerLens."""

from claimbook.lab import circuits, ioi
from claimbook.lab.analysis.attention import attention_gradients, mean_direction
from claimbook.lab.analysis.attribution import writer_sites, written_differences
from claimbook.lab.backends.backend import activations
from claimbook.lab.core.errors import LabError, ModelUnavailableError
from claimbook.lab.core.estimates import Estimate, bootstrap, bootstrap_each, mean, separation
from claimbook.lab.core.intervention import Intervention
from claimbook.lab.core.prompts import ALL, Pairs, Prompts
from claimbook.lab.core.sites import Site
from claimbook.lab.core.subspaces import (
    Decomposition,
    centre,
    decompose,
    orthonormal_basis,
    patch_subspace,
)
from claimbook.lab.interventions.das import Fit, fit_das
from claimbook.lab.interventions.experiment import Experiment
from claimbook.lab.interventions.patcher import Outcome, Patcher
from claimbook.lab.interventions.random_mlp import RandomMLP
from claimbook.lab.models.model import Model, load_model
from claimbook.lab.models.tokenization import LastToken, Span

__all__ = [
    "ALL",
    "Decomposition",
    "Estimate",
    "Experiment",
    "Fit",
    "Intervention",
    "LabError",
    "LastToken",
    "Model",
    "ModelUnavailableError",
    "Outcome",
    "Pairs",
    "Patcher",
    "Prompts",
    "RandomMLP",
    "Site",
    "Span",
    "activations",
    "attention_gradients",
    "bootstrap",
    "bootstrap_each",
    "centre",
    "circuits",
    "decompose",
    "fit_das",
    "ioi",
    "load_model",
    "mean",
    "mean_direction",
    "orthonormal_basis",
    "patch_subspace",
    "separation",
    "writer_sites",
    "written_differences",
]
