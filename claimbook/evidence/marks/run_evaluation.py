"""Evaluating the preconditions and conditions of one run. Performs no I/O."""

import weakref
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from claimbook.evidence.inputs.huggingface_cache import is_same_model
from claimbook.evidence.marks.intervals import describe_terms, evaluate_condition
from claimbook.schema.evidence.binding import MODEL_KEYS, Criteria
from claimbook.schema.evidence.condition import parse_condition, parse_path
from claimbook.schema.evidence.measurement import Measurement, find_min_digits
from claimbook.schema.evidence.receipt import Receipt
from claimbook.schema.evidence.runner import EXIT_STATUS
from claimbook.schema.evidence.values import MAX_PRINTED_ITEMS, EvaluationError, format_value
from claimbook.schema.evidence.verdict import JudgedCondition


class RunEvaluation(NamedTuple):
    error: str  # why the run has no usable result
    preconditions: list[JudgedCondition]
    conditions: list[JudgedCondition]

    @property
    def is_testable(self) -> bool:
        """Whether the run could test the claim."""
        return not self.error and all(item.outcome == "holds" for item in self.preconditions)


class _UnusableRunError(Exception):
    pass


# By the `id()` of each live receipt, which is immutable but not hashable.
_evaluations: dict[int, list[tuple[Criteria, RunEvaluation]]] = {}


def evaluate_run(criteria: Criteria, run: Receipt) -> RunEvaluation:
    """Evaluate the preconditions and, if they all hold, the conditions. The result is cached."""
    if id(run) not in _evaluations:
        _evaluations[id(run)] = []
        weakref.finalize(run, _evaluations.pop, id(run), None)
    for earlier_criteria, evaluation in _evaluations[id(run)]:
        if earlier_criteria == criteria:
            return evaluation
    _evaluations[id(run)].append((criteria, evaluation := _compute_evaluation(criteria, run)))
    return evaluation


def _compute_evaluation(criteria: Criteria, run: Receipt) -> RunEvaluation:
    try:
        _require_result(criteria, run)
        evaluation = RunEvaluation("", _judge_conditions(criteria.preconditions, run), [])
        # A script may return early, without its other values, once a precondition is unmet.
        if not evaluation.is_testable:
            return evaluation
        _require_setting_read(criteria, run)
        reported = [] if criteria.list_setting_deviations(run.params) else list(criteria.reported)
        return evaluation._replace(conditions=_judge_claim(criteria, run, reported))
    except _UnusableRunError as error:
        return RunEvaluation(str(error), [], [])


def evaluate_control_run(criteria: Criteria, run: Receipt) -> RunEvaluation:
    """Evaluate the preconditions and, unless one fails outright, the conditions."""
    try:
        _require_result(criteria, run)
        preconditions = _judge_conditions(criteria.preconditions, run)
        has_failed = any(item.outcome == "fails" for item in preconditions)
        conditions = [] if has_failed else _judge_claim(criteria, run)
    except _UnusableRunError as error:
        return RunEvaluation(str(error), [], [])
    return RunEvaluation("", preconditions, conditions)


def _judge_claim(
    criteria: Criteria, run: Receipt, reported_paths: Collection[str] = ()
) -> list[JudgedCondition]:
    """Evaluate `holds_if`, after the run's assertions, which count as one condition."""
    assertions = run.assertions
    if not assertions or not assertions.count or assertions.outcome == "caught":
        return _judge_conditions(criteria.holds_if, run, reported_paths)
    judged = JudgedCondition(
        text="the assertions", outcome=assertions.outcome, values={}, detail=assertions.text
    )
    if assertions.outcome == "fails":  # the run stopped there, so its values may be incomplete
        return [judged]
    return [judged, *_judge_conditions(criteria.holds_if, run, reported_paths)]


def _judge_conditions(
    texts: Collection[str], run: Receipt, reported_paths: Collection[str] = ()
) -> list[JudgedCondition]:
    absent_paths = [path for path in reported_paths if not run.get_number(path)]
    names = [name for text in texts for name in parse_condition(text).names]
    missing = [name for name in names if name not in run.measured and name not in run.structured]
    missing = list(dict.fromkeys([*missing, *absent_paths]))
    if not_finite := [name for name in missing if name in run.not_finite]:
        raise _UnusableRunError(
            f"The {_name_source(run)} gave no finite value for {', '.join(not_finite)}."
        )
    for name, _ in map(parse_path, missing):
        if name in run.omitted:
            raise _UnusableRunError(f"The result {name} was not stored: {run.omitted[name]}.")
        if name in run.structured:
            path = next(path for path in missing if parse_path(path)[0] == name)
            raise _UnusableRunError(f"The {_name_source(run)} returned no finite number as {path}.")
    if missing:
        raise _UnusableRunError(f"The {_name_source(run)} returned no {', '.join(missing)}.")
    return [_judge_condition(text, run) for text in texts]


def _judge_condition(text: str, run: Receipt) -> JudgedCondition:
    condition, values = parse_condition(text), {}
    results = {name: run.get_value(name) for name in condition.names}
    for path in condition.paths:
        with suppress(EvaluationError):  # `and` may skip an absent item
            values[path] = run.get_value(path)
    try:
        outcome = evaluate_condition(text, results)
    except (ArithmeticError, EvaluationError) as error:
        shown = (values or results).items()
        formatted = ", ".join(f"{name} = {format_value(value)}" for name, value in shown)
        raise _UnusableRunError(f"Cannot evaluate {text} at {formatted}: {error}.") from None

    def gives_outcome(digits: int) -> bool:
        rounded = {name: run.get_value(name, digits) for name in results}
        try:
            return rounded == results or evaluate_condition(text, rounded) == outcome
        except ArithmeticError, EvaluationError:
            return False

    digits = find_min_digits(gives_outcome)
    numbers = {path: value for path, value in values.items() if isinstance(value, Measurement)}
    texts = describe_terms(text, results, digits)
    # Beside a ranking or a summary of a long collection, its first items are irrelevant.
    summarized = {
        path
        for path, value in values.items()
        if isinstance(value, dict | list) and len(value) > MAX_PRINTED_ITEMS
        if any(f"({path}," in term or f"({path})" in term for term in texts)
    }
    for path, value in values.items():
        if path not in numbers and path not in summarized:
            texts[path] = format_value(value, digits)
    return JudgedCondition(
        text=text,
        outcome=outcome,
        values=numbers,
        texts=texts,
        digits=digits,
    )


def _name_source(run: Receipt) -> str:
    return "test" if run.runner == "pytest" else run.runner


def _require_result(criteria: Criteria, run: Receipt) -> None:
    if run.error:
        raise _UnusableRunError(run.error)
    exit_status = run.measured.get(EXIT_STATUS) if run.runner == "command" else None
    if exit_status and exit_status.value and not run.has_failed_assertion:
        conditions = map(parse_condition, [*criteria.preconditions, *criteria.holds_if])
        if all(EXIT_STATUS not in condition.names for condition in conditions):
            raise _UnusableRunError(f"The command exited with status {exit_status.value:g}.")
    loaded = [model.name for model in run.models]
    for key in MODEL_KEYS:
        expected = run.params.get(key) if key in criteria.setting and loaded else None
        for name in expected if isinstance(expected, list) else [expected]:
            if isinstance(name, str) and not any(is_same_model(name, other) for other in loaded):
                names = ", ".join(loaded)
                message = f"The binding names the model {name}, but the script loaded {names}."
                raise _UnusableRunError(message)


def _require_setting_read(criteria: Criteria, run: Receipt) -> None:
    if run.read_params is None:
        return
    for key in MODEL_KEYS:
        if criteria.setting.get(key) and key not in run.read_params and not run.models:
            raise _UnusableRunError(
                f"The setting has {key} = {criteria.setting[key]}, "
                "but the script neither read that parameter nor loaded a model."
            )
    if unread := [key for key in criteria.overridden_keys if key not in run.read_params]:
        raise _UnusableRunError(
            f"A profile overrides the setting's {', '.join(unread)}, which the script never read."
        )
