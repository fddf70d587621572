"""Combining the measurements and outcomes of pooled runs."""

import json
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence

from claimbook.schema.evidence.binding import Criteria
from claimbook.schema.evidence.measurement import Measurement
from claimbook.schema.evidence.receipt import Receipt
from claimbook.schema.evidence.verdict import Comparison, JudgedCondition, Spread


def list_distinct_runs(runs: Iterable[Receipt]) -> list[Receipt]:
    """Return `runs` without exact repetitions, which add no information."""
    distinct = {
        (run.seed, frozenset(run.measured.items()), json.dumps(run.structured, sort_keys=True)): run
        for run in runs
    }
    return list(distinct.values())


def compute_mean(measurements: Sequence[Measurement]) -> Measurement:
    """Return the mean of the values and of the bounds. The runs may share their test data."""
    columns = zip(*((item.value, *item.bounds) for item in measurements), strict=True)
    return _create_measurement(*map(statistics.mean, columns))


def compute_spread(runs: Iterable[Receipt], criteria: Criteria) -> dict[str, Spread]:
    """Return the spread of each value that at least two of `runs` measured."""
    samples = defaultdict(list)
    for run in runs:
        for name, measurement in run.select_numbers(criteria).items():
            samples[name].append(measurement.value)
    return {
        name: Spread(
            mean=statistics.mean(values),
            sd=statistics.stdev(values),
            min=min(values),
            max=max(values),
            count=len(values),
        )
        for name, values in samples.items()
        if len(values) > 1 and max(values) - min(values) < float("inf")
    }


def merge_conditions(by_run: Iterable[list[JudgedCondition]]) -> list[JudgedCondition]:
    """Combine each condition over the runs in which it was evaluated."""
    by_text, merged = defaultdict(list), []
    for conditions in by_run:
        for text, item in {item.text: item for item in conditions}.items():
            by_text[text].append(item)
    for items in by_text.values():
        outcomes = [item.outcome for item in items]
        values = {
            name: _compute_envelope([item.values[name] for item in items if name in item.values])
            for name in items[0].values
        }
        example = min(items, key=lambda item: item.outcome == "holds")
        texts = {
            name: text
            if all(item.texts.get(name) == text for item in items)
            else f"{text} in one run"
            for name, text in example.texts.items()
        }
        condition = JudgedCondition(
            text=items[0].text,
            outcome=outcomes[0] if len(set(outcomes)) == 1 else "flips",
            values=values,
            digits=max(item.digits for item in items),
            texts=texts,
            detail=example.detail,
            run_outcomes=outcomes,
        )
        merged.append(condition if len(items) > 1 else items[0])
    return merged


def merge_comparisons(by_run: Iterable[list[Comparison]]) -> list[Comparison]:
    """Combine each comparison over the runs. It is undecided unless they have one outcome."""
    merged = []
    for items in zip(*filter(None, by_run), strict=True):
        judged = [item for item in items if item.outcome] or items
        measurements = [item.measured for item in judged if item.measured]
        fields: dict[str, object] = {
            "measured": _compute_envelope(measurements) if measurements else None,
            "digits": max(item.digits for item in items),
        }
        if len({item.outcome for item in items}) > 1:
            fields |= {"outcome": "undecided", "agrees": None}
        merged.append(judged[0].model_copy(update=fields))
    return merged


def _compute_envelope(measurements: Sequence[Measurement]) -> Measurement:
    bounds = [bound for item in measurements for bound in item.bounds]
    mean = statistics.mean(item.value for item in measurements)
    return _create_measurement(mean, min(bounds), max(bounds))


def _create_measurement(value: float, low: float, high: float) -> Measurement:
    return Measurement(value=value, interval=(low, high) if low < high else None)
