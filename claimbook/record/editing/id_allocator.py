"""Allocating ids. An id that is still referenced is never reused."""

import random
import string

from claimbook.record.store import View, file_queries, id_queries, link_queries
from claimbook.schema import ids


class IdAllocator:
    """Allocates the ids of one change set, which may add several entries."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._max_numbers: dict[str, int] = {}
        self._allocated: set[str] = set()

    def reserve_id(self, id: str) -> None:
        """Exclude `id`, and every lower number of its kind, from allocation."""
        kind = ids.get_kind(id)
        self._max_numbers[kind] = max(self._get_max_number(kind), ids.get_number(id) or 0)
        self._allocated.add(id)

    def allocate_id(self, kind: str) -> str:
        """Return a new id: temporary or numbered, as the settings of `kind` specify."""
        settings = self._view.kinds[kind]
        return (
            self._allocate_temporary_id(kind)
            if settings.temporary_ids
            else self.allocate_numbered_id(kind)
        )

    def allocate_numbered_id(self, kind: str) -> str:
        """Return the next numbered id of `kind` that no link targets."""
        while True:
            id = ids.parse_id(f"{kind}-{self._get_max_number(kind) + 1}")
            self.reserve_id(id)
            # A link to a deleted entry must not resolve to a new entry.
            if not link_queries.is_link_target(self._view, id):
                return id

    def _allocate_temporary_id(self, kind: str) -> str:
        while True:
            suffix = random.SystemRandom().choices(string.ascii_lowercase + string.digits, k=5)
            id = f"{kind}-tmp{''.join(suffix)}"
            if id not in self._allocated and not is_taken(self._view, id):
                self._allocated.add(id)
                return id

    def _get_max_number(self, kind: str) -> int:
        if kind not in self._max_numbers:
            self._max_numbers[kind] = id_queries.get_max_number(self._view, kind)
        return self._max_numbers[kind]


def is_taken(view: View, id: str) -> bool:
    """Return whether `id` is a current or former id, or has a binding or receipts."""
    has_files = any(
        file_queries.list_files(view, role, id) for role in ("entry", "binding", "receipt")
    )
    return has_files or bool(id_queries.get_former_ids(view, former_ids=[id]))
