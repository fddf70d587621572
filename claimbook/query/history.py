"""A claim's run history, and the environment that would repeat a run."""

from collections.abc import Iterable, Iterator

from claimbook.evidence.fingerprint.file_snapshot import FileSnapshot
from claimbook.evidence.marks import pooling
from claimbook.evidence.marks.notes import describe_criteria_edits
from claimbook.evidence.marks.pooling import RunGroup
from claimbook.evidence.marks.resolver import MarkResolver
from claimbook.evidence.marks.verdicts import compute_verdict
from claimbook.evidence.trials import load_trials
from claimbook.record.store import View, entry_queries, evidence_queries
from claimbook.schema import ids
from claimbook.schema.entry import Claim
from claimbook.schema.errors import InputError
from claimbook.schema.evidence.binding import list_differing_keys
from claimbook.schema.evidence.mark import Evidence
from claimbook.schema.evidence.receipt import Receipt
from claimbook.schema.evidence.verdict import PooledRun
from claimbook.schema.results import PastRun, RunEnvironment


def list_runs(view: View, raw_id: str) -> list[PastRun]:
    """Return the runs of the claim `raw_id`, without controls, then its trials; oldest first."""
    claim = entry_queries.get_claim(view, raw_id)
    evidence, resolver = _load_evidence(view, claim.id), MarkResolver(FileSnapshot(view.root))
    past_runs: dict[int, PastRun] = {}
    for name, piece in evidence.split_pieces().items():
        past_runs |= _map_past_runs(claim, name, piece, resolver)
    runs = [past_runs[id(run)] for run in pooling.sort_runs(evidence.receipts)]
    return runs + _list_trials(load_trials(view.root, claim.id), evidence)


def _list_trials(trials: list[Receipt], evidence: Evidence) -> list[PastRun]:
    """Compare each trial with its piece's previous trial, and the first with its newest run."""
    pieces = evidence.split_pieces()
    previous_runs = {
        name: pooling.sort_runs(piece.receipts)[-1]
        for name, piece in pieces.items()
        if piece.receipts
    }
    past_runs = []
    for trial in trials:
        name, judgement = trial.evidence_name, compute_verdict(trial.criteria, trial)
        previous, previous_runs[name] = previous_runs.get(name), trial
        binding = pieces[name].binding if name in pieces else None
        keys = list_differing_keys(
            trial.params, binding.get_params(trial.profile) if binding else {}
        )
        values, last_values = _get_values(trial), _get_values(previous) if previous else {}
        past_runs.append(
            PastRun(
                evidence_name=name,
                started=trial.started,
                seconds=trial.seconds,
                profile=trial.profile,
                seed=trial.seed,
                verdict=judgement.verdict,
                reason=judgement.reason,
                verdict_now=None,
                state="trial",
                stale_because=[],
                differences=list(_iter_differences(previous, trial)) if previous else [],
                error=trial.error,
                measured=values,
                overrides={key: trial.params[key] for key in keys if key in trial.params},
                moved=_compute_deltas(last_values, values),
            )
        )
    return past_runs


def _get_values(run: Receipt) -> dict[str, float]:
    return {name: number.value for name, number in run.select_numbers(run.criteria).items()}


def _compute_deltas(old: dict[str, float], new: dict[str, float]) -> dict[str, float]:
    return {name: value - old[name] for name, value in new.items() if name in old}


def _map_past_runs(
    claim: Claim, evidence_name: str, evidence: Evidence, resolver: MarkResolver
) -> dict[int, PastRun]:
    """Map the `id()` of each receipt of one piece of evidence to its item in the history."""
    runs = pooling.sort_runs(evidence.receipts)
    pool = resolver.select_pool(claim, evidence)
    changes = {
        id(run): [] if pool and pool.has_run(run) else resolver.list_changes(claim, evidence, run)
        for run in runs
    }
    original, current = _map_outcomes(pooling.group_runs(runs)), {}
    if pool and evidence.binding:
        criteria = evidence.binding.criteria
        groups = pooling.group_runs([run for run in runs if not changes[id(run)]], criteria)
        pooled = RunGroup(pool.runs, compute_verdict(criteria, *pool.runs))
        current = _map_outcomes([*groups, pooled])
    past_runs = {}
    last_values: dict[str, float] = {}
    for previous, run in zip([None, *runs], runs, strict=False):
        values = _get_values(run)
        is_pooled = pool and pool.has_run(run)
        past_runs[id(run)] = PastRun(
            evidence_name=evidence_name,
            started=run.started,
            seconds=run.seconds,
            profile=run.profile,
            seed=run.seed,
            verdict=original[id(run)].verdict,
            reason=original[id(run)].reason,
            verdict_now=current[id(run)].verdict if id(run) in current else None,
            state="counts" if is_pooled else "stale" if changes[id(run)] else "fresh",
            stale_because=changes[id(run)],
            differences=list(_iter_differences(previous, run)) if previous else [],
            error=run.error,
            measured=values,
            moved=_compute_deltas(last_values, values),
        )
        last_values |= values
    return past_runs


def get_run_environment(view: View, raw_id: str) -> RunEnvironment:
    """Return the environment of the selected run, or of the newest if none is fresh.

    Raises:
        InputError: If the claim has no receipts.
    """
    claim = entry_queries.get_claim(view, raw_id)
    evidence = _load_evidence(view, claim.id)
    if not evidence.receipts:
        raise InputError(f"{claim.id} has never run")
    resolver = MarkResolver(FileSnapshot(view.root))
    pieces = {name: piece for name, piece in evidence.split_pieces().items() if piece.receipts}
    names = [name for name in pieces if pieces[name].binding] or list(pieces)
    environments = [_get_piece_environment(claim, name, pieces[name], resolver) for name in names]
    return environments[0].model_copy(update={"pieces": environments if len(names) > 1 else []})


def _get_piece_environment(
    claim: Claim, evidence_name: str, evidence: Evidence, resolver: MarkResolver
) -> RunEnvironment:
    pool = resolver.select_pool(claim, evidence)
    selected = pool.receipt if pool else None
    run = selected or pooling.sort_runs(evidence.receipts)[-1]
    return RunEnvironment(
        id=claim.id,
        evidence_name=evidence_name,
        run=run.label,
        is_stale=selected is None,
        python=run.python,
        packages=run.packages,
        models={model.name: model.revision for model in run.models},
        device=run.device,
        command=run.format_command(claim.id),
    )


def _load_evidence(view: View, id: str) -> Evidence:
    return evidence_queries.load_evidence(view, [ids.get_entry_id(id)]).get(id, Evidence())


def _map_outcomes(groups: Iterable[RunGroup]) -> dict[int, PooledRun]:
    """Map the `id()` of each receipt to its outcome within its last group."""
    return {
        id(run): outcome
        for runs, judgement in groups
        for run, outcome in zip(runs, judgement.runs, strict=True)
    }


def _iter_differences(previous: Receipt, run: Receipt) -> Iterator[str]:
    """Name each input that differs between the two runs."""
    # The claim digests of different formats are not comparable.
    if previous.format == run.format and previous.fingerprint.claim != run.fingerprint.claim:
        yield "the claim's text"
    yield from (f"the parameter {key}" for key in list_differing_keys(previous.params, run.params))
    if any(describe_criteria_edits(previous.criteria, run.criteria)):
        yield "the criteria"
    yield from pooling.list_input_differences(previous, run)
