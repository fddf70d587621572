"""Resolving a claim's receipts to one mark."""

from collections.abc import Sequence

from claimbook.evidence.fingerprint.file_snapshot import FileSnapshot
from claimbook.evidence.fingerprint.freshness import Freshness
from claimbook.evidence.marks import notes, pieces, pooling, wording
from claimbook.evidence.marks.pooling import Pool, RunGroup
from claimbook.evidence.marks.verdicts import compute_verdict, judge_control
from claimbook.schema.entry import Claim
from claimbook.schema.evidence.binding import Binding, Criteria, list_differing_keys
from claimbook.schema.evidence.mark import UNBOUND, Evidence, Mark, MarkedClaim
from claimbook.schema.evidence.provenance import Fingerprint
from claimbook.schema.evidence.receipt import Receipt
from claimbook.schema.evidence.verdict import JudgedControl, Verdict
from claimbook.schema.formatting import format_truncated_list

_TEXT_CHANGED = "the claim's text changed"


class MarkResolver:
    """Computes marks against one file snapshot. Create a new instance for each query."""

    def __init__(self, snapshot: FileSnapshot) -> None:
        self._freshness = Freshness(snapshot)

    def list_changes(self, claim: Claim, evidence: Evidence, run: Receipt) -> list[str]:
        """Describe each change that makes `run` stale. The list is empty if it is fresh.

        The parameters of a control's run are not compared.
        """
        if not (binding := evidence.binding):
            return ["it has no usable binding"]
        changes = self._list_content_changes(claim, evidence, binding, run)
        if not run.control and binding.rank_params(run.params) is None:
            keys = min(
                (list_differing_keys(run.params, p) for p in binding.list_run_params(run.profile)),
                key=len,
            )
            changes.insert(0, f"the parameters changed ({', '.join(keys)})")
        return changes

    def list_drift(self, run: Receipt) -> list[str]:
        """Describe how this machine differs from the one that produced `run`."""
        return self._freshness.list_drift(run)

    def attach_mark(self, claim: Claim, mark: Mark) -> MarkedClaim:
        """Return `claim` with `mark` and this machine's drift from the selected runs."""
        runs = (piece.receipt for piece in mark.piece_marks if piece.receipt)
        drift = list(dict.fromkeys(item for run in runs for item in self.list_drift(run)))
        return MarkedClaim(**vars(claim), mark=mark, drift=drift)

    def select_pool(self, claim: Claim, evidence: Evidence) -> Pool | None:
        """Return the runs that determine one piece's verdict, or None if no run is fresh."""
        return self._select_runs(claim, evidence)[0]

    def compute_mark(self, claim: Claim, evidence: Evidence) -> Mark:
        """Return the mark that `evidence` gives `claim`."""
        bound, removed = [], []
        for name, piece in evidence.split_pieces().items():
            mark = self._compute_piece_mark(claim, piece).model_copy(update={"name": name})
            if piece.binding:
                bound.append(mark)
            else:
                removed.append((mark, piece))
        if len(bound) > 1:
            mark = pieces.combine_marks(bound)
        elif bound:
            mark = bound[0]
        else:
            removed.sort(key=lambda item: item[0].is_challenged)
            mark, _ = removed.pop()
        all_notes = [
            *(f"A receipt is left out: {problem}" for problem in evidence.unreadable_receipts),
            *mark.notes,
            *(note for _, piece in removed for note in _describe_removed_piece(piece)),
        ]
        was_contradicted = any(other.is_challenged for other, _ in removed)
        is_challenged = mark.is_challenged or (was_contradicted and not mark.verdict.stands)
        return mark.model_copy(update={"notes": all_notes, "is_challenged": is_challenged})

    def _compute_piece_mark(self, claim: Claim, evidence: Evidence) -> Mark:
        binding, groups = evidence.binding, pooling.group_runs(pooling.sort_runs(evidence.receipts))
        criteria = binding.criteria if binding else None
        pool, fresh = self._select_runs(claim, evidence)
        if binding and pool:
            mark, groups_to_note = self._judge_pool(claim, evidence, binding, pool, fresh, groups)
        else:
            mark, groups_to_note = self._explain_missing_result(claim, evidence, groups)

        def list_changes_since(run: Receipt) -> list[str]:
            edits = notes.describe_criteria_edits(run.criteria, criteria) if criteria else ()
            changes = format_truncated_list(self.list_changes(claim, evidence, run))
            return [*edits, changes] if changes else [*edits]

        all_notes = [
            *mark.notes,
            *notes.describe_contradictions(groups_to_note, list_changes_since),
        ]
        is_challenged = not mark.verdict.stands and (
            mark.is_challenged or _was_contradicted(groups, criteria)
        )
        return mark.model_copy(update={"notes": all_notes, "is_challenged": is_challenged})

    def _list_content_changes(
        self, claim: Claim, evidence: Evidence, binding: Binding, run: Receipt
    ) -> list[str]:
        changes = []
        if not (
            wording.is_same_wording(claim.text, evidence, run)
            or wording.is_rewording_accepted(claim.text, evidence, run)
        ):
            changes.append(_TEXT_CHANGED)
        if (run.runner, run.script) != (binding.runner, binding.target):
            changes.append(f"the {binding.runner} is now {binding.target}")
        for key in ("stdout_patterns", "results_file"):
            if getattr(run, key) != getattr(binding, key):
                changes.append(f"the binding's `{key}` changed")
        if run.fingerprint.inputs != binding.inputs:
            changes.append("the binding's `inputs` changed")
        changes += self._freshness.list_changed_inputs(run.fingerprint)
        return list(dict.fromkeys(changes))

    def _select_runs(self, claim: Claim, evidence: Evidence) -> tuple[Pool | None, list[Receipt]]:
        """Return the pool, and every run that is fresh or pooled."""
        if not (binding := evidence.binding):
            return None, []
        fresh, reseeded = [], []
        for run in pooling.sort_runs(evidence.receipts):
            if not self._list_content_changes(claim, evidence, binding, run):
                if binding.rank_params(run.params) is not None:
                    fresh.append(run)
                elif run.format > 1:
                    # Removing a seed from the binding must not remove its result from the pool.
                    reseeded.append(run)
        if not fresh:
            return None, []
        pool = pooling.select_pool(binding, fresh, reseeded)
        return pool, pooling.sort_runs([*fresh, *filter(pool.has_run, reseeded)])

    def _judge_pool(
        self,
        claim: Claim,
        evidence: Evidence,
        binding: Binding,
        pool: Pool,
        fresh: Sequence[Receipt],
        groups: Sequence[RunGroup],
    ) -> tuple[Mark, list[RunGroup]]:
        """Return the mark, and the groups whose contradictions it does not state yet."""
        criteria, fresh_ids = binding.criteria, set(map(id, fresh))
        controls, control_notes = self._judge_controls(claim, evidence, binding, pool)
        judgement = compute_verdict(
            criteria, *pool.runs, missing_seeds=list(pool.missing), controls=controls
        )
        fresh_groups = [group for group in groups if fresh_ids.issuperset(map(id, group.runs))]
        mark = Mark(
            **vars(judgement),
            covers=binding.covers,
            receipt=pool.receipt,
            notes=[
                *notes.describe_unpooled_runs(criteria, pool, judgement.verdict, fresh),
                *notes.describe_rejudged_runs(criteria, fresh_groups),
                *control_notes,
                *notes.describe_omissions(pool.runs),
                *_describe_rewordings(claim, evidence, pool.runs),
            ],
            is_challenged=any(run.verdict == Verdict.CONTRADICTED for run in judgement.runs),
        )

        def is_stated(group: RunGroup) -> bool:
            if not fresh_ids.issuperset(map(id, group.runs)):
                return False
            if group.judgement.verdict != Verdict.CONTRADICTED:
                return False
            # Outside the pool or under other criteria, one of the notes above states it.
            return (
                mark.verdict == Verdict.CONTRADICTED
                or not pool.has_run(group.runs[0])
                or bool(notes.describe_rejudged_runs(criteria, [group]))
            )

        return mark, [group for group in groups if not is_stated(group)]

    def _judge_controls(
        self, claim: Claim, evidence: Evidence, binding: Binding, pool: Pool
    ) -> tuple[list[JudgedControl], list[str]]:
        """Return the controls at the pool's level of effort, and notes on others that passed."""
        criteria, controls, matched_ids = binding.criteria, [], set[int]()
        fresh = [
            run
            for run in pooling.sort_runs(evidence.control_receipts)
            if not self.list_changes(claim, evidence, run)
        ]
        for name, overrides in binding.controls.items():
            params = binding.get_params(pool.profile) | overrides
            runs = [run for run in fresh if binding.is_same_level(run.params, params)]
            matched_ids.update(map(id, runs))
            usable = pooling.select_newest_versions([run for run in runs if not run.error])
            controls.append(judge_control(criteria, name, overrides, usable or runs))
        passed = {
            run.control: run
            for run in fresh
            if id(run) not in matched_ids
            and (criteria.holds_if or criteria.preconditions or run.assertions)
            and judge_control(criteria, run.control, {}, [run]).outcome == "passed"
        }
        return controls, [
            f"The control {name} passed {run.label}, with parameters that do not count now."
            for name, run in passed.items()
        ]

    def _explain_missing_result(
        self, claim: Claim, evidence: Evidence, groups: Sequence[RunGroup]
    ) -> tuple[Mark, list[RunGroup]]:
        """Return the mark without a fresh run, and the groups whose verdicts it does not state."""
        binding = evidence.binding
        # Of concurrent runs, a contradiction is the one that a reader must see.
        last = max(
            reversed(groups),
            key=lambda g: (g.runs[-1].order, g.judgement.verdict == Verdict.CONTRADICTED),
            default=None,
        )
        if evidence.binding_problem:
            verdict = Verdict.ERROR
            reason = f"The binding cannot be read: {evidence.binding_problem}."
        elif not binding:
            verdict, reason = Verdict.NO_EVIDENCE, UNBOUND.reason
        elif binding.source_path and self._is_absent(binding.source_path):
            verdict, reason = Verdict.ERROR, f"There is no {binding.source_description}."
        elif last:
            changes = self.list_changes(claim, evidence, last.runs[-1])
            verdict, reason = Verdict.STALE, f"Since it ran, {format_truncated_list(changes)}."
        elif evidence.unreadable_receipts:
            verdict, reason = Verdict.STALE, "None of its receipts can be read."
        else:
            verdict, reason = Verdict.NOT_RUN, Verdict.NOT_RUN.meaning
        if last:
            label, last_verdict = last.runs[-1].label, last.judgement.verdict
            reason += f" The last run, {label}, had the verdict {last_verdict}."
        mark = Mark(
            verdict=verdict,
            reason=reason,
            covers=binding.covers if binding else "",
            last=last.judgement.verdict if last else None,
            controls=[
                judge_control(binding.criteria, name, overrides, [])
                for name, overrides in binding.controls.items()
            ]
            if binding
            else [],
        )
        return mark, [g for g in groups if g is not last or mark.last != Verdict.CONTRADICTED]

    def _is_absent(self, path: str) -> bool:
        # Through the snapshot, so that a cached mark is invalidated when the file appears.
        return not self._freshness.list_changed_inputs(Fingerprint(claim="", files={path: None}))


def compute_runs_mark(binding: Binding, runs: Sequence[Receipt]) -> Mark:
    """Return the mark that `runs` give by themselves, without the claim's other receipts."""
    runs = pooling.sort_runs(runs)
    judgement = compute_verdict(binding.criteria, *runs)
    return Mark(
        **vars(judgement),
        name=binding.name,
        covers=binding.covers,
        receipt=max(reversed(runs), key=lambda run: not run.error),
        is_challenged=any(run.verdict == Verdict.CONTRADICTED for run in judgement.runs),
    )


def _describe_removed_piece(evidence: Evidence) -> list[str]:
    def list_changes(run: Receipt) -> list[str]:
        name = f"{run.evidence_name} " if run.evidence_name else ""
        return [f"the evidence {name}({run.script}) is no longer bound"]

    groups = pooling.group_runs(pooling.sort_runs(evidence.receipts))
    return notes.describe_contradictions(groups, list_changes)


def _describe_rewordings(claim: Claim, evidence: Evidence, runs: Sequence[Receipt]) -> list[str]:
    reworded = (run for run in runs if not wording.is_same_wording(claim.text, evidence, run))
    return [
        "The claim was reworded after the run, and the rewording was accepted. "
        + (
            "The receipt does not store the earlier wording."
            if text is None
            else f"It was: “{text}”"
        )
        for text in dict.fromkeys(run.claim_text for run in reworded)
    ]


def _was_contradicted(groups: Sequence[RunGroup], criteria: Criteria | None) -> bool:
    """Decide by the newest group that stands or has a contradicted run.

    A group is judged both by its own criteria and by `criteria`. A contradiction wins a tie.
    """
    decided = []
    for runs, original in groups:
        judgements = [original, compute_verdict(criteria, *runs)] if criteria else [original]
        if any(run.verdict == Verdict.CONTRADICTED for item in judgements for run in item.runs):
            decided.append((runs[-1].order, True))
        elif any(item.verdict.stands for item in judgements):
            decided.append((runs[-1].order, False))
    return max(decided)[1] if decided else False
