"""Selecting the runs that are judged together. Performs no I/O."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from claimbook.evidence.marks.run_evaluation import evaluate_run
from claimbook.evidence.marks.verdicts import compute_verdict
from claimbook.schema.evidence.binding import Binding, Criteria, Params, list_differing_keys
from claimbook.schema.evidence.receipt import Receipt
from claimbook.schema.evidence.verdict import Judgement


class Pool(NamedTuple):
    """The runs behind a mark."""

    runs: list[Receipt]  # oldest first
    receipt: Receipt  # the newest with a usable result, if any has one
    profile: str
    missing: dict[int, Params]  # the parameters of each declared seed that has no run here

    def has_run(self, run: Receipt) -> bool:
        """Return whether `run` itself, and not only an equal receipt, is pooled."""
        return any(run is pooled for pooled in self.runs)


class RunGroup(NamedTuple):
    """Runs of the same inputs and criteria, judged together by those criteria."""

    runs: list[Receipt]
    judgement: Judgement


def select_pool(binding: Binding, fresh: Sequence[Receipt], reseeded: Sequence[Receipt]) -> Pool:
    """Return the pool at the highest level of effort that has a usable result.

    Args:
        binding: The current binding.
        fresh: At least one fresh run, oldest first.
        reseeded: Runs that would be fresh if the binding still had their seed.
    """
    criteria = binding.criteria
    usable_ids = {id(run) for run in [*fresh, *reseeded] if not evaluate_run(criteria, run).error}

    def rank_run(run: Receipt) -> tuple[bool, bool, int]:
        is_source_setting = not binding.list_setting_deviations(run.params)
        return id(run) in usable_ids, is_source_setting, binding.rank_params(run.params) or 0

    best = max(reversed(fresh), key=rank_run)
    level = sort_runs(
        r for r in [*fresh, *reseeded] if binding.is_same_level(r.params, best.params)
    )
    profile = _find_profile(binding, level)
    if id(best) not in usable_ids:
        return Pool([best], best, profile, {})
    runs = select_newest_versions([run for run in level if id(run) in usable_ids])
    receipt, missing = runs[-1], {}
    for seed, params in zip(
        binding.get_seeds(profile), binding.list_run_params(profile), strict=False
    ):
        if all(list_differing_keys(run.params, params) for run in runs):
            # Omitting a seed that crashed would bias the pool toward those that did not.
            errors = [
                run
                for run in level
                if id(run) not in usable_ids and not list_differing_keys(run.params, params)
            ]
            runs += errors[-1:]
            if not errors:
                missing[seed] = params
    return Pool(sort_runs(runs), receipt, profile, missing)


def _find_profile(binding: Binding, level: Sequence[Receipt]) -> str:
    """Return the profile of `level`. Profiles may differ in their seeds alone."""
    profiles = [
        profile
        for profile in [*binding.profiles, ""]
        if binding.is_same_level(binding.get_params(profile), level[0].params)
    ]
    requested = {run.profile for run in level}
    return ([profile for profile in profiles if profile in requested] or profiles)[-1]


def sort_runs(runs: Iterable[Receipt]) -> list[Receipt]:
    """Return `runs` oldest first, and concurrent ones by seed."""
    return sorted(runs, key=lambda run: (run.order, run.seed, run.started))


def list_newest_runs(runs: Sequence[Receipt]) -> list[Receipt]:
    """Return the newest of the sorted `runs`: several, if they are concurrent."""
    return [run for run in runs if run.order == runs[-1].order]


def select_newest_versions(runs: Sequence[Receipt]) -> list[Receipt]:
    """Return those of the sorted `runs` whose versions match any of the newest."""
    newest = list_newest_runs(runs)
    return [run for run in runs if any(not list_version_conflicts(run, new) for new in newest)]


def list_version_conflicts(first: Receipt, second: Receipt) -> list[str]:
    """Name each package, module or model of which the runs used different versions."""
    return _list_conflicts(_collect_versions(first), _collect_versions(second))


def group_runs(runs: Sequence[Receipt], criteria: Criteria | None = None) -> list[RunGroup]:
    """Partition the sorted `runs` as they were pooled when they ran, the newest group last.

    Each group is judged by `criteria`, or by default by the criteria stored in its receipts. A run
    without a usable result is a group of its own.
    """
    groups: list[list[Receipt]] = []
    failures = []
    for run in runs:
        if evaluate_run(criteria or run.criteria, run).error:
            failures.append([run])
        elif group := next((g for g in groups if _is_repetition(g[0], run, criteria)), None):
            group.append(run)
        else:
            groups.append([run])
    return [
        RunGroup(group, compute_verdict(criteria or group[0].criteria, *group))
        for group in sorted(groups + failures, key=lambda group: group[-1].order)
    ]


def list_input_differences(first: Receipt, second: Receipt) -> list[str]:
    """Name each file, version or device that differs between the runs."""
    first_inputs, second_inputs = (
        _collect_files(run)
        | _collect_versions(run)
        | {"Python": run.python, "the device": run.device}
        for run in (first, second)
    )
    return list_differing_keys(first_inputs, second_inputs)


def _is_repetition(first: Receipt, second: Receipt, criteria: Criteria | None) -> bool:
    return (
        (criteria or first.criteria).is_same_level(first.params, second.params)
        and (criteria is not None or first.criteria == second.criteria)
        and (first.script, first.fingerprint.claim) == (second.script, second.fingerprint.claim)
        and not _list_conflicts(_collect_files(first), _collect_files(second))
        and not list_version_conflicts(first, second)
    )


def _list_conflicts(first: dict[str, str | None], second: dict[str, str | None]) -> list[str]:
    # What only one run used is no conflict: a seed may determine what is read or imported.
    return [name for name in first if name in second and first[name] != second[name]]


def _collect_versions(run: Receipt) -> dict[str, str | None]:
    revisions = defaultdict(set)
    for model in run.models:
        revisions[model.name].add(model.revision or "")
    for hub in run.hub_revisions:
        revisions[f"{hub.repository} ({hub.ref or 'pinned'})"].add(hub.revision)
    return {
        **{name: " ".join(sorted(values)) for name, values in revisions.items()},
        **run.packages,
        **{f"the content of {name}": digest for name, digest in run.package_digests.items()},
        **{
            f"{name} in {directory}": version
            for directory, versions in run.external_packages.items()
            for name, version in versions.items()
        },
        **run.modules,
    }


def _collect_files(run: Receipt) -> dict[str, str | None]:
    fingerprint = run.fingerprint
    return {
        **{name: digest for scan in fingerprint.sweeps for name, digest in scan.files.items()},
        **fingerprint.files,
        **fingerprint.folders,
        **({"the project's files": fingerprint.project.unignored} if fingerprint.project else {}),
    }
