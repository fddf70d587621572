"""Selecting the jobs of a `verify` command, and deciding which of them must run."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from claimbook.evidence.marks import pooling
from claimbook.evidence.marks.resolver import MarkResolver
from claimbook.evidence.marks.run_evaluation import evaluate_control_run, evaluate_run
from claimbook.evidence.params import parse_seed
from claimbook.record.binding_validation import BindingError, LocatedBinding, validate_bindings
from claimbook.record.filesystem.file_io import read_text
from claimbook.record.formats.config import read_config
from claimbook.record.store import View, entry_queries, id_queries
from claimbook.schema import ids
from claimbook.schema.entry import Claim, Problem
from claimbook.schema.errors import InputError, parse_choice
from claimbook.schema.evidence.binding import Binding, Params, list_differing_keys
from claimbook.schema.evidence.mark import Evidence
from claimbook.schema.formatting import format_truncated_list


class JobKey(NamedTuple):
    claim_id: str
    evidence_name: str
    profile: str
    seed: int
    control: str


class Job(NamedTuple):
    """One run of one script."""

    claim: Claim
    binding: Binding
    profile: str
    params: Params
    is_trial: bool
    force_token: str = ""  # identifies a forced command, which recomputes each shared step once
    control: str = ""

    @property
    def evidence_name(self) -> str:
        """The binding's name, which a claim's only binding need not have."""
        return self.binding.name

    @property
    def key(self) -> JobKey:
        """Unique among the jobs of one command."""
        seed = parse_seed(self.params) or 0
        return JobKey(self.claim.id, self.evidence_name, self.profile, seed, self.control)

    @property
    def label(self) -> str:
        """What distinguishes the job from the claim's others, such as `control random, seed 1`."""
        parts = [self.evidence_name] if self.evidence_name else []
        if self.control:
            parts.append(f"control {self.control}")
        if self.binding.get_seeds(self.profile):
            parts.append(f"seed {self.key.seed}")
        return ", ".join(parts)


class Plan(NamedTuple):
    jobs: list[Job]
    errors: dict[str, Problem]  # by the id of a claim that cannot run, or does not exist


class RunReason(NamedTuple):
    message: str
    is_for_drift: bool = False  # the verdict is valid without this run


def plan_jobs(
    view: View,
    raw_ids: Sequence[str],
    profile: str | None,
    overrides: Params,
    *,
    piece_name: str | None = None,
    with_controls: bool = False,
    force_token: str = "",
) -> Plan:
    """Return the jobs of each bound claim of `raw_ids`, or of all if it is empty.

    `profile=None` selects the record's default. With `overrides`, the jobs are trials. With
    `piece_name`, only the pieces of evidence of that name have jobs. An invalid binding is an error
    of its claim alone.

    Raises:
        InputError: If an id, `profile`, `piece_name` or `overrides` is invalid, or nothing is
            bound.
    """
    try:
        overrides = json.loads(json.dumps(overrides, allow_nan=False))
    except (TypeError, ValueError) as cause:
        raise InputError(f"a parameter must be plain data: {cause}") from None
    requested_ids = [id_queries.resolve_id(view, id) for id in raw_ids]
    bindings, binding_errors = validate_bindings(view, requested_ids)
    errors = _assign_errors(view, binding_errors, requested_ids)
    bound_ids = bindings.keys() | errors.keys()
    entry_ids = {ids.get_entry_id(id) for id in bound_ids}
    for id in requested_ids:
        if id not in bound_ids and id not in entry_ids:
            raise InputError(f"{id} has no evidence to verify: `claimbook bind` creates a binding")
    if not bound_ids:
        raise InputError("no claim has evidence to verify: `claimbook bind` creates a binding")
    profile = _resolve_profile(view, profile)
    if piece_name is not None and bindings:
        names = (piece.binding.name for pieces in bindings.values() for piece in pieces)
        name = parse_choice("piece", piece_name, filter(None, names)).casefold()
        bindings = {
            id: selected
            for id, pieces in bindings.items()
            if (selected := [piece for piece in pieces if piece.binding.name.casefold() == name])
        }
    jobs = [
        job._replace(force_token=force_token)
        for claim in entry_queries.list_claims(view, entry_ids)
        if claim.id in bindings and claim.id not in errors
        for job in _create_jobs(claim, bindings[claim.id], profile, overrides, with_controls)
    ]
    return Plan(jobs, errors)


def _assign_errors(
    view: View, errors: Sequence[BindingError], requested_ids: Sequence[str]
) -> dict[str, Problem]:
    """Map claim ids to errors. An error in a whole file belongs to each claim of its entry."""
    problems: dict[str, Problem] = {}
    for subject, _, problem, is_whole_file, _ in errors:
        claims = entry_queries.list_claims(view, [subject]) if is_whole_file else []
        for id in [claim.id for claim in claims] or [subject]:
            if not requested_ids or {id, ids.get_entry_id(id)}.intersection(requested_ids):
                problems.setdefault(id, problem)
    return problems


def _resolve_profile(view: View, profile: str | None) -> str:
    if profile is None:
        config = read_config(view.root)
        profile = config.default_profile if config else ""
    if not profile:
        return ""
    bindings, errors = validate_bindings(view)
    names = [
        name for pieces in bindings.values() for piece in pieces for name in piece.binding.profiles
    ]
    for error in errors:  # an unparsable binding may be the only one that defines the profile
        with suppress(InputError, OSError):
            if f"{profile}:" in read_text(view.root, error.problem.path):
                names.insert(0, profile)
    return parse_choice("profile", profile, names)


def _create_jobs(
    claim: Claim,
    pieces: Sequence[LocatedBinding],
    profile: str,
    overrides: Params,
    with_controls: bool,
) -> list[Job]:
    """Return the jobs of each piece. A trial runs only those that have an overridden parameter."""
    keys = set[str]().union(*(piece.binding.param_names for piece in pieces))
    # A misspelled key would change nothing, and the trial would seem to show a robust result.
    if unknown := sorted(overrides.keys() - keys):
        known = ", ".join(sorted(keys)) or "none"
        message = f"{claim.id} has no parameter {unknown[0]!r} (known: {known})"
        raise InputError(message, pieces[0].path, pieces[0].line)
    jobs = []
    for _, _, binding in pieces:
        own = {key: value for key, value in overrides.items() if key in binding.param_names}
        if own or not overrides:
            jobs += _create_piece_jobs(claim, binding, profile, own, with_controls)
    return jobs


def _create_piece_jobs(
    claim: Claim, binding: Binding, profile: str, overrides: Params, with_controls: bool
) -> list[Job]:
    profile = profile if profile in binding.profiles else ""
    variants = {"": overrides, **(binding.controls if with_controls else {})}
    return [
        Job(claim, binding, profile, params, bool(overrides), control=control)
        for control, variant in variants.items()
        for params in binding.list_run_params(profile, variant)
    ]


def get_run_reason(job: Job, evidence: Evidence, resolver: MarkResolver) -> RunReason | None:
    """Return why `job` must run, or None if it has a fresh measurement without drift."""
    if job.is_trial or job.force_token:
        return RunReason("It is a trial." if job.is_trial else "It is forced.")
    evidence = evidence.select_piece(job.binding)
    receipts = pooling.sort_runs(evidence.control_receipts if job.control else evidence.receipts)
    runs = [run for run in receipts if not list_differing_keys(run.params, job.params)]
    if not runs:
        return RunReason(f"It has never run{' with these parameters' if receipts else ''}.")
    criteria, evaluate = job.binding.criteria, evaluate_control_run if job.control else evaluate_run
    drifts = [
        resolver.list_drift(run)
        for run in runs
        if not resolver.list_changes(job.claim, evidence, run) and not evaluate(criteria, run).error
    ]
    if not drifts:
        if changes := resolver.list_changes(job.claim, evidence, runs[-1]):
            return RunReason(f"Since it ran, {format_truncated_list(changes)}.")
        return RunReason("Its last run gave an error.")
    if not job.control and job.binding.get_seeds(job.profile):
        pool = resolver.select_pool(job.claim, evidence)
        if pool and job.params in pool.missing.values():
            return RunReason("Another seed ran with other versions.")
    if all(drifts):
        return RunReason(f"Run again for drift: {format_truncated_list(drifts[-1])}.", True)
    return None
