"""Matching the findings of `check` across revisions, whatever their line numbers."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from functools import cache
from pathlib import PurePosixPath
from typing import NamedTuple

from claimbook.query.revisions.reader import read_revision
from claimbook.record.check import check_record
from claimbook.record.filesystem.file_io import read_text
from claimbook.record.store import View, id_queries
from claimbook.record.store.database import Store
from claimbook.schema import ids
from claimbook.schema.entry import Finding
from claimbook.schema.errors import InputError

_POSITION = re.compile(r"\b(line|column) \d+|(\.(?:md|ya?ml|json)):\d+", re.IGNORECASE)


class _LocatedFinding(NamedTuple):
    finding: Finding
    message: str  # without line numbers and the record's root
    line_text: str


def list_new_findings(store: Store, revision: str) -> list[Finding]:
    """Return the findings of the working tree that `revision` does not have.

    Raises:
        InputError: If `revision` cannot be read.
    """
    new, former_ids = store.read(
        lambda view: (_load_findings(view), id_queries.get_former_ids(view))
    )
    old = read_revision(store, revision, _load_findings)

    def get_key(located: _LocatedFinding) -> Hashable:
        finding = located.finding
        # An entry is identified by its filename, so that moving it changes nothing.
        name = PurePosixPath(finding.path).name if finding.path.endswith(".md") else finding.path
        return finding.rule, finding.severity, _replace_ids(f"{name} {located.message}", former_ids)

    # Among equal findings in one file, the line's text tells which one was added.
    old, new = _remove_matches(old, new, lambda located: (get_key(located), located.line_text))
    _, new = _remove_matches(old, new, get_key)
    return [located.finding for located in new]


def _load_findings(view: View) -> list[_LocatedFinding]:
    @cache
    def read_lines(path: str) -> dict[int | None, str]:
        try:
            return dict(enumerate(read_text(view.root, path).split("\n"), start=1))
        except InputError, OSError:
            return {}

    return [
        _LocatedFinding(
            finding,
            _POSITION.sub(r"\1\2", finding.message.replace(str(view.root), "")),
            read_lines(finding.path).get(finding.line, "").strip(),
        )
        for finding in check_record(view)
    ]


def _replace_ids(text: str, current_ids: Mapping[str, str]) -> str:
    return ids.ANY_CASE_ENTRY_PATTERN.sub(lambda match: current_ids.get(match[0], match[0]), text)


def _remove_matches[T](
    old: list[T], new: list[T], get_key: Callable[[T], Hashable]
) -> tuple[list[T], list[T]]:
    """Pair items that have equal keys, one to one, and return the rest of each list."""

    def subtract_items(items: list[T], others: list[T]) -> list[T]:
        counts, remaining = Counter(map(get_key, others)), []
        for item in items:
            counts[key := get_key(item)] -= 1
            if counts[key] < 0:
                remaining.append(item)
        return remaining

    return subtract_items(old, new), subtract_items(new, old)
