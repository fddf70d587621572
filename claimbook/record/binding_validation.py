"""Validating bindings against the record, for `check`, `verify` and `bind`."""

from collections.abc import Collection
from typing import NamedTuple

from claimbook.record.store import View, evidence_queries, file_queries
from claimbook.schema import ids
from claimbook.schema.entry import Problem
lazy from claimbook.schema.evidence.binding import Binding

# `NamedTuple` evaluates annotations, which would resolve the lazy import. An alias defers that.
type _Binding = Binding


class LocatedBinding(NamedTuple):
    path: str
    line: int
    binding: _Binding


class BindingError(NamedTuple):
    subject: str  # a claim's id, or the entry's if the whole file is affected
    rule: str
    problem: Problem
    is_whole_file: bool = False
    is_parse_error: bool = False  # `problem` is in the bound entry or row, not in the binding


def validate_bindings(
    view: View, requested_ids: Collection[str] = ()
) -> tuple[dict[str, list[LocatedBinding]], list[BindingError]]:
    """Return the parsed bindings of existing claims by claim id, and every binding error.

    `requested_ids` restricts both to those entries and claims. If it is empty, all are included.
    """
    entry_ids = [ids.get_entry_id(id) for id in requested_ids] or None
    stored, problems = evidence_queries.get_bindings(view, entry_ids)
    errors = [BindingError(*problem) for problem in problems]
    for id in evidence_queries.list_missing_claims(view, stored):
        path, line, _ = stored.pop(id)[0]
        causes = file_queries.list_problems(view, [ids.get_entry_id(id)], ["entry", "row"])
        missing = Problem(path=path, line=line, message=f"there is no claim {id} to bind")
        rule, problem = "binding-without-claim", (causes or [missing])[0]
        errors.append(BindingError(id, rule, problem, is_parse_error=bool(causes)))
    bindings = {
        id: [LocatedBinding(row.path, row.line, row.parse_definition()) for row in rows]
        for id, rows in stored.items()
    }
    for id, pieces in bindings.items():
        for path, line, binding in pieces:
            if binding.source_path and not (view.root / binding.source_path).exists():
                message = f"there is no {binding.source_description}"
                problem = Problem(path=path, line=line, message=message)
                errors.append(BindingError(id, "bad-binding", problem))

    def is_requested(id: str) -> bool:
        return not entry_ids or id in requested_ids or ids.get_entry_id(id) in requested_ids

    return (
        {id: pieces for id, pieces in bindings.items() if is_requested(id)},
        [error for error in errors if error.is_whole_file or is_requested(error.subject)],
    )
