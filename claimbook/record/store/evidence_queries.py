"""Queries on bindings and receipts. Those stored under a former id belong to the current entry."""

from bisect import insort
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from sqlmodel import col, func, select

from claimbook.record.store import entry_queries, id_queries
from claimbook.record.store.tables import (
    AcceptanceRow,
    BindingRow,
    ClaimRow,
    EntryRow,
    FileRow,
    ProblemRow,
    RunRow,
)
from claimbook.record.store.view import EntryIds, View, build_in_clause, select_columns
from claimbook.schema import ids
from claimbook.schema.entry import Problem
lazy from claimbook.schema.evidence.binding import Binding
lazy from claimbook.schema.evidence.mark import Evidence
lazy from claimbook.schema.evidence.receipt import Acceptance, Receipt


class StoredBinding(NamedTuple):
    path: str
    line: int
    definition: str  # JSON

    def parse_definition(self) -> Binding:
        """Return the binding as a model."""
        return Binding.model_validate_json(self.definition)


class EvidenceProblem(NamedTuple):
    """An error in a binding or a receipt."""

    subject: str  # a claim's id, or the entry's if the whole file is affected
    rule: str
    problem: Problem
    is_whole_file: bool = False


def get_bindings(
    view: View, entry_ids: EntryIds = None
) -> tuple[dict[str, list[StoredBinding]], list[EvidenceProblem]]:
    """Return each claim's bindings in file order, and the errors of invalid or duplicate ones."""
    problems = list(_iter_problems(view, entry_ids, "binding"))
    bindings: dict[str, list[StoredBinding]] = {}
    for id, *row in _fetch_rows(view, BindingRow, ("claim_id", *StoredBinding._fields), entry_ids):
        binding, pieces = StoredBinding(*row), bindings.setdefault(id, [])
        if not pieces or pieces[0].path == binding.path:
            insort(pieces, binding, key=lambda piece: piece.line)
        else:
            message = f"{id} is also bound in {pieces[0].path}"
            problem = Problem(path=binding.path, line=binding.line, message=message)
            problems.append(EvidenceProblem(id, "bad-binding", problem))
    return bindings, problems


def list_unreadable_binding_files(view: View) -> set[str]:
    """Return the ids of the entries whose whole binding file cannot be parsed."""
    return {item.subject for item in _iter_problems(view, None, "binding") if item.is_whole_file}


def list_missing_claims(view: View, claim_ids: Collection[str]) -> list[str]:
    """Return those of `claim_ids` that are neither a claim row nor an entry, sorted."""
    rows = view.fetch_values(select(ClaimRow.id).where(build_in_clause(ClaimRow.id, claim_ids)))
    entries = view.fetch_values(select(EntryRow.id).where(build_in_clause(EntryRow.id, claim_ids)))
    return sorted(set(claim_ids).difference(rows, entries))


def list_claims_with_files(view: View, entry_ids: EntryIds) -> set[str]:
    """Return the ids under which a binding or a receipt is stored, readable or not."""
    columns = "claim_id", "path"
    rows = [_fetch_rows(view, table, columns, entry_ids) for table in (BindingRow, RunRow)]
    problems = [_iter_problems(view, entry_ids, role) for role in ("binding", "receipt")]
    return {row[0] for group in (*rows, *problems) for row in group}


def get_evidence_signatures(view: View) -> dict[str, str]:
    """Map each entry that has evidence to the combined signature of its bindings and receipts.

    The signature is empty if any of those files is too recent to have one.
    """
    statement = (
        select(
            FileRow.subject,
            func.group_concat(col(FileRow.path) + " " + FileRow.signature),
            func.min(FileRow.signature),
        )
        .where(build_in_clause(FileRow.role, ["binding", "receipt"]))
        .group_by(FileRow.subject)
    )
    rows = view.fetch_rows(statement)
    stored_ids = [ids.get_entry_id(subject) for subject, _, _ in rows]
    current_ids = id_queries.get_former_ids(view, former_ids=set(stored_ids))
    signatures = defaultdict(list)
    for id, (_, signature, min_signature) in zip(stored_ids, rows, strict=True):
        signatures[current_ids.get(id, id)].append(min_signature and signature)
    return {id: "".join(parts) if all(parts) else "" for id, parts in signatures.items()}


def load_evidence(view: View, entry_ids: EntryIds = None) -> dict[str, Evidence]:
    """Return the evidence of each claim of `entry_ids` that has a binding or a receipt."""
    fields: dict[str, dict[str, Any]] = defaultdict(dict)
    bindings, binding_problems = get_bindings(view, entry_ids)
    for id, pieces in bindings.items():
        fields[id]["bindings"] = [piece.parse_definition() for piece in pieces]
    wordings = defaultdict(set)
    for id, _, text in _fetch_rows(view, RunRow, ("claim_id", "path", "receipt"), entry_ids):
        run = Receipt.model_validate_json(text)
        fields[id].setdefault("control_receipts" if run.control else "receipts", []).append(run)
        wordings[id].add(run.claim_text or "")
    columns = "claim_id", "path", "definition"
    for id, _, text in _fetch_rows(view, AcceptanceRow, columns, entry_ids):
        acceptance = Acceptance.model_validate_json(text)
        fields[id].setdefault("acceptances", []).append(acceptance)
        wordings[id].add(acceptance.text)
    for id, texts in wordings.items():
        matches = ids.ANY_CASE_ENTRY_PATTERN.finditer(" ".join(texts))
        if cited_ids := {ids.normalize_id(match["id"] or "") or "" for match in matches}:
            fields[id]["renamed_ids"] = id_queries.get_former_ids(view, former_ids=cited_ids)
    for id, _, problem, _ in _iter_problems(view, entry_ids, "receipt"):
        fields[id].setdefault("unreadable_receipts", []).append(problem)
    for subject, _, problem, is_whole_file in binding_problems:
        for claim in entry_queries.list_claims(view, [ids.get_entry_id(subject)]):
            if is_whole_file or subject == claim.id:
                fields[claim.id] |= {"bindings": [], "binding_problem": problem}
    return {claim_id: Evidence(**values) for claim_id, values in fields.items()}


def get_definition_signatures(view: View, entry_ids: Collection[str]) -> dict[str, dict[str, str]]:
    """Map each of `entry_ids` to the indexed signatures of its entry and binding files."""
    current_ids = {id: id for id in entry_ids} | id_queries.get_former_ids(view, entry_ids)
    statement = select(FileRow.subject, FileRow.path, FileRow.signature).where(
        build_in_clause(FileRow.subject, current_ids), FileRow.role != "receipt"
    )
    signatures: dict[str, dict[str, str]] = {id: {} for id in entry_ids}
    for subject, path, signature in view.fetch_rows(statement):
        signatures[current_ids[subject]][path] = signature
    return signatures


def _fetch_rows(
    view: View,
    table: type[AcceptanceRow | BindingRow | RunRow | ProblemRow],
    columns: tuple[str, ...],
    entry_ids: EntryIds,
    *conditions: Any,
) -> list[Any]:
    """Return rows ordered by the second column, with the id in the first column made current."""
    if entry_ids is not None:
        entry_ids = [*entry_ids, *id_queries.get_former_ids(view, entry_ids)]
    statement = select_columns(table, columns)
    rows = view.fetch_rows(statement.where(build_in_clause(table.entry_id, entry_ids), *conditions))
    if not rows:
        return []
    stored_ids = {ids.get_entry_id(row[0]) for row in rows}
    current_ids = {id: id for id in stored_ids}
    current_ids |= id_queries.get_former_ids(view, former_ids=stored_ids)
    return [
        (ids.replace_entry_id(id, current_ids[ids.get_entry_id(id)]), *values)
        for id, *values in sorted(rows, key=lambda row: row[1])
    ]


def _iter_problems(view: View, entry_ids: EntryIds, role: str) -> Iterator[EvidenceProblem]:
    columns = "subject", "path", "line", "message", "rule", "is_whole_file"
    rows = _fetch_rows(view, ProblemRow, columns, entry_ids, ProblemRow.role == role)
    for subject, path, line, message, rule, is_whole_file in rows:
        problem = Problem(path=path, line=line, message=message)
        yield EvidenceProblem(subject, rule, problem, is_whole_file)
