"""Computing a verdict from criteria and receipts. Performs no I/O."""

from collections import Counter
from collections.abc import Sequence

from claimbook.evidence.marks import aggregation, agreement
from claimbook.evidence.marks.run_evaluation import (
    RunEvaluation,
    evaluate_control_run,
    evaluate_run,
)
from claimbook.schema.evidence.binding import Criteria, Params, format_params
from claimbook.schema.evidence.receipt import Assertions, Receipt
from claimbook.schema.evidence.verdict import (
    Comparison,
    JudgedCondition,
    JudgedControl,
    Judgement,
    PooledRun,
    Verdict,
)
from claimbook.schema.formatting import format_truncated_list


def compute_verdict(
    criteria: Criteria,
    *runs: Receipt,
    missing_seeds: Sequence[int] = (),
    controls: Sequence[JudgedControl] = (),
) -> Judgement:
    """Judge one run, or several pooled runs whose parameters differ only in the seed.

    Args:
        criteria: The criteria to judge by.
        *runs: At least one receipt, oldest first.
        missing_seeds: The declared seeds that have no run in `runs`.
        controls: The results of `judge_control`.
    """
    evaluations = [evaluate_run(criteria, run) for run in runs]
    pairs = list(zip(runs, evaluations, strict=True))
    sample = aggregation.list_distinct_runs(run for run, item in pairs if item.is_testable)
    judgements = [_judge_run(criteria, run, item, sample) for run, item in pairs]
    pooled_runs = [
        PooledRun(seed=run.seed, seconds=run.seconds, verdict=item.verdict, reason=item.reason)
        for run, item in zip(runs, judgements, strict=True)
    ]
    distinct_count = len(aggregation.list_distinct_runs(runs))
    is_single = distinct_count == 1 and len({run.verdict for run in pooled_runs}) == 1
    judgement = judgements[-1] if is_single else _merge_judgements(judgements, pooled_runs)
    verdict, reasons = judgement.verdict, [judgement.reason]
    if 1 < distinct_count < len(runs):
        reasons.append(f"Only {distinct_count} runs are distinct; the others repeat them exactly.")
    if verdict != Verdict.ERROR:
        if missing_seeds:
            seeds = ", ".join(map(str, missing_seeds))
            verdict, reasons = (
                Verdict.INCONCLUSIVE,
                [f"Seeds that have not run: {seeds}.", *reasons],
            )
        for control in controls:
            if control.outcome == "passed":
                message = f"The control {control.name} passed, so the criteria do not discriminate."
                verdict, reasons = Verdict.INCONCLUSIVE, [message, *reasons]
    return judgement.model_copy(
        update={
            "verdict": verdict,
            "reason": " ".join(reasons),
            "controls": list(controls),
            "runs": pooled_runs,
            "spread": aggregation.compute_spread(sample, criteria),
        }
    )


def judge_control(
    criteria: Criteria, name: str, overrides: Params, runs: Sequence[Receipt]
) -> JudgedControl:
    """Judge a control by its fresh `runs`. It failed only if it failed in each usable one."""
    control = JudgedControl(name=name, overrides=overrides, outcome="not run", reason="")
    for run in runs:
        error, preconditions, conditions = evaluate_control_run(criteria, run)
        judged = preconditions + conditions
        if error:
            if control.outcome == "not run":
                control = control.model_copy(update={"reason": f"It gave an error. {error}"})
        elif any(item.outcome == "fails" for item in judged):
            reason = _describe_unmet_conditions(judged)
            control = control.model_copy(update={"outcome": "failed", "reason": reason})
        else:
            if judged:
                reason = f"Nothing fails outright ({_format_values(judged)})."
            else:
                reason = _describe_missing_checks(run.assertions)
            return control.model_copy(update={"outcome": "passed", "reason": reason})
    return control


def _judge_run(
    criteria: Criteria, run: Receipt, evaluation: RunEvaluation, sample: Sequence[Receipt]
) -> Judgement:
    error, preconditions, conditions = evaluation
    if error:
        return Judgement(verdict=Verdict.ERROR, reason=error)
    deviations = criteria.list_setting_deviations(run.params)
    complete = [other for other in sample if not other.has_failed_assertion] or [run]
    comparisons = []
    for name, reported in criteria.reported.items():
        measured = run.get_number(name)
        if deviations or not evaluation.is_testable or run.has_failed_assertion or not measured:
            item = agreement.create_unjudged_comparison(name, reported, measured)
        elif agreement.is_compared_with_mean(reported):
            numbers = [number for other in complete if (number := other.get_number(name))]
            mean = aggregation.compute_mean(numbers)
            item = agreement.compare_number(name, reported, mean, len(numbers))
        else:
            item = agreement.compare_number(name, reported, measured)
        comparisons.append(item)
    verdict, reason = _decide_verdict(preconditions, conditions, comparisons, bool(deviations))
    if run.assertions and evaluation.is_testable and not conditions and not comparisons:
        reason = _describe_missing_checks(run.assertions)
    if deviations:
        actual, expected = (
            format_params({key: params.get(key) for key in deviations})
            for params in (run.params, criteria.setting)
        )
        reason = f"Ran with {actual}; the source has {expected}. {reason}"
    return Judgement(
        verdict=verdict,
        reason=reason,
        preconditions=preconditions,
        conditions=conditions,
        comparisons=comparisons,
    )


def _decide_verdict(
    preconditions: list[JudgedCondition],
    conditions: list[JudgedCondition],
    comparisons: list[Comparison],
    is_other_setting: bool,
) -> tuple[Verdict, str]:
    if unmet := [item for item in preconditions if item.outcome != "holds"]:
        reason = f"The run could not test the claim. Unmet: {_format_conditions(unmet)}."
        return Verdict.INCONCLUSIVE, reason
    if reason := _describe_unmet_conditions(conditions):
        is_refuted = not is_other_setting and any(item.outcome == "fails" for item in conditions)
        return Verdict.CONTRADICTED if is_refuted else Verdict.INCONCLUSIVE, reason
    if is_other_setting and conditions:
        return Verdict.STAND_IN, f"Every condition holds there ({_format_values(conditions)})."
    if is_other_setting:
        return Verdict.INCONCLUSIVE, "There is no condition, and numbers are not judged there."
    outcomes = {comparison.outcome for comparison in comparisons}
    reason = _describe_comparisons(comparisons)
    if conditions:
        reason = f"Every condition holds ({_format_values(conditions)}). {reason}"
    if outcomes == {"agrees"}:
        return Verdict.REPRODUCED, reason
    if conditions:
        return Verdict.HOLDS, reason
    return Verdict.CONTRADICTED if "differs" in outcomes else Verdict.INCONCLUSIVE, reason


def _merge_judgements(judgements: list[Judgement], runs: list[PooledRun]) -> Judgement:
    verdicts = {run.verdict for run in runs}
    comparisons = aggregation.merge_comparisons(item.comparisons for item in judgements)
    conditions = aggregation.merge_conditions(item.conditions for item in judgements)
    if verdicts <= {Verdict.REPRODUCED, Verdict.HOLDS}:
        verdict, details = _decide_verdict([], conditions, comparisons, is_other_setting=False)
        reason = f"All {len(runs)} runs hold. {details}"
    elif len(verdicts) == 1:
        verdict = runs[-1].verdict
        reason = f"All {len(runs)} runs give {verdict}. {_describe_pooled_run(runs[-1])}"
    else:
        others = [run for run in runs if not run.verdict.passes]
        counts = Counter(run.verdict for run in others)
        summary = ", ".join(f"{count} {name}" for name, count in counts.items())
        example = max(others, key=lambda run: run.verdict == Verdict.CONTRADICTED)
        verdict = Verdict.INCONCLUSIVE
        reason = (
            f"{len(runs) - len(others)} of {len(runs)} runs hold ({summary}). "
            f"{_describe_pooled_run(example)}"
        )
    return Judgement(
        verdict=verdict,
        reason=reason,
        preconditions=aggregation.merge_conditions(item.preconditions for item in judgements),
        conditions=conditions,
        comparisons=comparisons,
    )


def _describe_missing_checks(assertions: Assertions | None) -> str:
    if assertions and assertions.outcome == "caught":
        return f"An assertion failed ({assertions.location}), but the run continued past it."
    return "It executed no assertion, and the binding has no criteria."


def _describe_pooled_run(run: PooledRun) -> str:
    return f"Seed {run.seed}: {run.reason}"


def _describe_unmet_conditions(conditions: list[JudgedCondition]) -> str:
    for outcome, label in (("fails", "Fails"), ("flips", "Flips within the intervals")):
        if unmet := [condition for condition in conditions if condition.outcome == outcome]:
            return f"{label}: {_format_conditions(unmet)}."
    return ""


def _describe_comparisons(comparisons: list[Comparison]) -> str:
    if not comparisons:
        return "No reported number was given to compare."
    sentences = []
    for outcome, verb in (("differs", "differ"), ("undecided", "are undecided")):
        if items := [item for item in comparisons if item.outcome == outcome]:
            count = f"{len(items)} of {len(comparisons)}"
            sentences.append(f"Reported numbers that {verb}: {count} ({_format_numbers(items)}).")
    return " ".join(sentences) or f"Every reported number agrees ({_format_numbers(comparisons)})."


def _format_conditions(conditions: list[JudgedCondition]) -> str:
    return "; ".join(f"{condition.text} ({condition.values_text})" for condition in conditions)


def _format_values(conditions: list[JudgedCondition]) -> str:
    digits = max(condition.digits for condition in conditions)
    details = [f"{item.text}: {item.detail}" for item in conditions if item.detail]
    values = {name: value for item in conditions for name, value in item.values.items()}
    texts = {name: value.format_value(digits) for name, value in values.items()}
    texts |= {name: text for item in conditions for name, text in item.texts.items()}
    return format_truncated_list(details + [f"{name} = {text}" for name, text in texts.items()])


def _format_numbers(comparisons: list[Comparison]) -> str:
    return format_truncated_list(
        [
            f"{item.name} = {item.measured_text}, reported {item.reported_text}"
            for item in comparisons
        ]
    )
