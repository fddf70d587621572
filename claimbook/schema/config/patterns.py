"""luria's reported patterns. The supported subset is one link, with conditions on statuses."""

import re
from collections.abc import Iterator
from dataclasses import replace

from claimbook.schema.config.settings import LintSettings, LuriaConfig
from claimbook.schema.config.vocabulary import Pattern, Vocabulary, format_pattern_directive

_NODE = r"\(\s*\w*\s*:([\w|\s]+?)(?:\{([^{}]*)\})?\s*(?:\bWHERE\b([^()]*))?\)"
_ONE_LINK = re.compile(rf"{_NODE}\s*(<?)-\[\s*:([\w|:\s]+)\]-(>?)\s*{_NODE}", re.IGNORECASE)
_STRING = r"""'[^']*'|"[^"]*\""""
_PROPERTY = re.compile(rf"status\s*:\s*({_STRING})")
_COMPARISON = re.compile(
    rf"(NOT\s+)?\w+\.status\s*(=|<>|IN\b)\s*({_STRING}|\[[^]]*\]|[\w-]+)", re.IGNORECASE
)
# The conventional names of the checks on retired dependencies and on retired citations.
_PREMISE_PATTERN, _CITATION_PATTERN = "retired-premises", "retired-citations"


class _UnsupportedError(Exception):
    """The pattern is outside the supported subset."""


def apply_patterns(vocabulary: Vocabulary, config: LuriaConfig) -> Vocabulary:
    """Return `vocabulary` with the supported patterns of `config`, and with its risk directives."""
    lint = config.lint or LintSettings()
    reported = {name: settings for name, settings in config.patterns.items() if settings.report}
    patterns = []
    for name, settings in reported.items():
        try:
            pattern = _parse_pattern(name, settings.match, vocabulary, config)
        except _UnsupportedError:
            continue
        max_matches = 0 if name in lint.fail_on else lint.baseline.get(name)
        is_dated = settings.acknowledgement == "dated"
        patterns.append(pattern._replace(is_dated=is_dated, max_matches=max_matches))
    risk_names = {pattern.name for pattern in patterns if _matches_risks(pattern, vocabulary)}
    risk_names |= reported.keys() & {_PREMISE_PATTERN}
    # Without a check on dependencies, acknowledging the citation acknowledges the dependency.
    risk_directives = {} if risk_names else dict(vocabulary.risk_directives)
    for name in sorted(risk_names or reported.keys() & {_CITATION_PATTERN}):
        risk_directives[format_pattern_directive(name)] = reported[name].acknowledgement == "dated"
    return replace(
        vocabulary,
        patterns=tuple(pattern for pattern in patterns if pattern.name not in lint.mute),
        risk_directives=risk_directives,
    )


def _matches_risks(pattern: Pattern, vocabulary: Vocabulary) -> bool:
    """Return whether every match of `pattern` is a dependency on a retired entry."""
    return (
        not pattern.is_reversed
        and set(pattern.fields) <= set(vocabulary.reliance)
        and all(
            vocabulary.kinds[kind].get_standing(status) == "retired"
            for kind, statuses in pattern.targets.items()
            for status in statuses
        )
    )


def _parse_pattern(name: str, text: str, vocabulary: Vocabulary, config: LuriaConfig) -> Pattern:
    match = _ONE_LINK.fullmatch(text.strip())
    if not match or bool(match[4]) == bool(match[6]):
        raise _UnsupportedError
    first, last = (
        dict(_parse_node(*groups, vocabulary=vocabulary, config=config))
        for groups in (match.group(1, 2, 3), match.group(7, 8, 9))
    )
    holders, targets = (last, first) if match[4] else (first, last)
    fields = tuple(re.findall(r"\w+", match[5]))
    if not all(
        any(field in vocabulary.kinds[kind].relations for kind in holders) for field in fields
    ):
        raise _UnsupportedError
    return Pattern(name, holders, fields, targets, is_reversed=bool(match[4]))


def _parse_node(
    labels: str,
    properties: str | None,
    condition: str | None,
    *,
    vocabulary: Vocabulary,
    config: LuriaConfig,
) -> Iterator[tuple[str, frozenset[str]]]:
    """Yield each kind in `labels` with the statuses that satisfy `properties` and `condition`."""
    comparisons = re.split(r"(?i)\s+AND\s+", condition.strip()) if condition else []
    if properties:
        if not (match := _PROPERTY.fullmatch(properties.strip())):
            raise _UnsupportedError
        comparisons.append(f"node.status = {match[1]}")
    for kind in labels.replace("|", " ").split():
        if kind not in config.kinds or not (statuses := set(vocabulary.kinds[kind].statuses)):
            raise _UnsupportedError
        status_field = config.kinds[kind].fields.get("status")
        groups = status_field.groups if status_field else {}
        for comparison in comparisons:
            if not (match := _COMPARISON.fullmatch(comparison)):
                raise _UnsupportedError
            negation, operator, operand = match.groups()
            values = {string[1:-1] for string in re.findall(_STRING, operand)}
            if not values:
                if operand not in groups:
                    raise _UnsupportedError
                values = set(groups[operand].tags)
            statuses = (
                statuses - values if bool(negation) != (operator == "<>") else statuses & values
            )
        yield kind, frozenset(statuses)
