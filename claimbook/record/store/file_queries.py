"""Queries on indexed files, and on the errors found while parsing them."""

from collections.abc import Collection, Sequence

from sqlmodel import col, select

from claimbook.record.filesystem import layout
from claimbook.record.store.tables import FileRow, FindingRow, ProblemRow
from claimbook.record.store.view import EntryIds, View, build_in_clause
from claimbook.schema import ids
from claimbook.schema.entry import Finding, Problem


def list_files(view: View, role: str, entry_id: str) -> list[str]:
    """Return the paths with `role` that belong to `entry_id` or its rows, readable or not.

    Of several entry or binding files, the one that is indexed is first.
    """
    statement = select(FileRow.path, FileRow.subject).where(
        col(FileRow.subject).between(entry_id, f"{entry_id}.~"), FileRow.role == role
    )
    rows = view.fetch_rows(statement)
    paths = (path for path, subject in rows if ids.get_entry_id(subject) == entry_id)
    return layout.sort_by_precedence(paths, entry_id)


def list_subjects(view: View, role: str) -> Sequence[tuple[str, str]]:
    """Return the subject and the path of every file with `role`, readable or not."""
    return view.fetch_rows(select(FileRow.subject, FileRow.path).where(FileRow.role == role))


def get_signatures(view: View, role: str) -> dict[str, str]:
    """Map the path of each file with `role` to its signature, which is "" if it is too recent."""
    # SQL text, because wrapping the rows of a large record would double the time.
    return dict(view.fetch_sql("SELECT path, signature FROM file WHERE +role = ?", role))


def find_entry_files(view: View, filename: str) -> Sequence[str]:
    """Return the paths of the entry files whose name is `filename`, readable or not."""
    has_name = col(FileRow.path).endswith(f"/{filename}", autoescape=True)
    return view.fetch_values(select(FileRow.path).where(FileRow.role == "entry", has_name))


def list_problems(
    view: View, entry_ids: EntryIds = None, roles: Collection[str] | None = None
) -> list[Problem]:
    """Return the files and rows that could not be parsed, ordered by path and line."""
    problems = view.fetch_models(
        Problem,
        ProblemRow,
        build_in_clause(ProblemRow.entry_id, entry_ids),
        build_in_clause(ProblemRow.role, roles),
    )
    return sorted(problems, key=lambda problem: (problem.path, problem.line or 0))


def list_file_findings(view: View, paths: Collection[str] | None = None) -> list[Finding]:
    """Return the findings that depend on a single file, for `paths` or for all files."""
    findings = view.fetch_models(Finding, FindingRow, build_in_clause(FindingRow.path, paths))
    statement = select(ProblemRow.rule, ProblemRow.path, col(ProblemRow.line), ProblemRow.message)
    problems = view.fetch_rows(statement.where(build_in_clause(ProblemRow.path, paths)))
    return findings + [
        Finding(rule=rule, path=path, line=line, message=message)
        for rule, path, line, message in problems
    ]


def get_problem_paths(view: View, *roles: str) -> dict[str, str]:
    """Map the subject of each unparsable file or row with one of `roles` to its path."""
    statement = select(ProblemRow.subject, ProblemRow.path).where(
        build_in_clause(ProblemRow.role, roles), ProblemRow.rule != "duplicate-id"
    )
    return dict(view.fetch_rows(statement))


def list_receipt_subjects(view: View) -> Sequence[str]:
    """Return the ids, as stored, that have a receipt file."""
    return view.fetch_values(select(FileRow.subject).where(FileRow.role == "receipt").distinct())
