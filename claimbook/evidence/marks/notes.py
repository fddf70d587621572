"""The notes on a mark: what other runs gave, and what changed since they ran."""

from collections.abc import Callable, Iterator, Sequence

from claimbook.evidence.marks import pooling
from claimbook.evidence.marks.pooling import Pool, RunGroup
from claimbook.evidence.marks.verdicts import compute_verdict
from claimbook.schema.evidence.binding import Criteria, format_params, list_differing_keys
from claimbook.schema.evidence.receipt import Receipt
from claimbook.schema.evidence.verdict import Verdict
from claimbook.schema.formatting import format_truncated_list


def describe_unpooled_runs(
    criteria: Criteria, pool: Pool, verdict: Verdict, fresh: Sequence[Receipt]
) -> list[str]:
    """Describe the `fresh` runs outside `pool` that qualify its `verdict`.

    Those are the runs with other versions, the runs with another verdict, and a newer error.
    """
    notes: dict[tuple[str, ...], str] = {}
    for runs, judgement in pooling.group_runs([r for r in fresh if not pool.has_run(r)], criteria):
        run = runs[-1]
        if judgement.verdict == Verdict.ERROR:
            if run.order >= pool.receipt.order and verdict != Verdict.ERROR:
                notes["error",] = f"A newer run, {run.label}, gave an error. {judgement.reason}"
            continue
        subject = f"Another run, {run.label}, gives"
        if len(runs) > 1:
            subject = f"{len(runs)} other runs, the latest {run.label}, give"
        note = f"{subject} {judgement.verdict}. {judgement.reason}"
        if criteria.is_same_level(run.params, pool.receipt.params):
            names = format_truncated_list(pooling.list_version_conflicts(run, pool.receipt))
            notes[judgement.verdict, names] = f"{note} Not pooled: other versions of {names}."
        elif judgement.verdict != verdict:
            keys = ", ".join(list_differing_keys(run.params, pool.receipt.params))
            notes[judgement.verdict, keys] = f"{note} Not pooled: other parameters ({keys})."
    return list(notes.values())


def describe_omissions(runs: Sequence[Receipt]) -> list[str]:
    """Describe each attachment and result that `runs` produced and could not store."""
    notes = [note for run in runs for note in run.dropped_attachments]
    omitted = {name: reason for run in runs for name, reason in run.omitted.items()}
    notes += [f"The result {name} was not stored: {reason}." for name, reason in omitted.items()]
    return list(dict.fromkeys(notes))


def describe_rejudged_runs(criteria: Criteria, groups: Sequence[RunGroup]) -> list[str]:
    """Describe each edit of the criteria that changes the verdict of one of the fresh `groups`."""
    notes = {}
    for runs, original in groups:
        if edits := "; ".join(describe_criteria_edits(runs[0].criteria, criteria)):
            verdict = compute_verdict(criteria, *runs).verdict
            # A run without criteria that lacks the values now judged did not inform the edit.
            is_unrelated = (original.verdict, verdict) == (Verdict.INCONCLUSIVE, Verdict.ERROR)
            before = runs[0].criteria
            is_unrelated &= not (before.preconditions or before.holds_if or before.reported)
            if verdict != original.verdict and not is_unrelated:
                notes[original.verdict, edits] = (
                    f"The criteria were edited after the run {runs[-1].label}, whose verdict "
                    f"changed from {original.verdict} to {verdict}: {edits}."
                )
    return list(notes.values())


def describe_contradictions(
    groups: Sequence[RunGroup], list_changes: Callable[[Receipt], list[str]]
) -> list[str]:
    """Return a note on the runs of `groups` that were contradicted, if any was.

    `list_changes` describes what changed since a run.
    """
    contradicted = [
        (run, pooled.reason)
        for runs, judgement in groups
        for run, pooled in zip(runs, judgement.runs, strict=True)
        if pooled.verdict == Verdict.CONTRADICTED
    ]
    if not contradicted:
        return []
    run, reason = max(contradicted, key=lambda item: (item[0].order, item[0].seed))
    subject = f"A run {run.label} was"
    if len(contradicted) > 1:
        subject = f"{len(contradicted)} runs, the latest {run.label}, were"
    changes = "; ".join(list_changes(run)) or "no criteria, parameters or code changed"
    return [f"{subject} contradicted. {reason} Since then, {changes}."]


def describe_criteria_edits(before: Criteria, after: Criteria) -> Iterator[str]:
    """Yield a phrase for each edit from `before` to `after` that can affect a verdict."""
    for noun, old_texts, new_texts in (
        ("precondition", before.preconditions, after.preconditions),
        ("condition", before.holds_if, after.holds_if),
    ):
        old, new = (
            " and ".join(f"“{text}”" for text in first if text not in second)
            for first, second in ((old_texts, new_texts), (new_texts, old_texts))
        )
        if old or new:
            yield f"{old or f'no {noun}'} became {new or f'no {noun}'}"
    for name in {**before.reported, **after.reported}:
        old, new = (c.reported[name].text if name in c.reported else "" for c in (before, after))
        if old != new:
            yield f"the reported {name} was {old or 'absent'} and is {new or 'absent'}"
    if list_differing_keys(before.setting, after.setting):
        old, new = (format_params(criteria.setting) or "empty" for criteria in (before, after))
        yield f"the setting was {old} and is {new}"
