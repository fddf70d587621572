"""Running a query on the record as of a git revision."""

from collections.abc import Callable

from claimbook.query.revisions.checkout import check_out_record
from claimbook.record.store import View
from claimbook.record.store.database import Store
from claimbook.schema.errors import InputError


def read_revision[T](store: Store, revision: str | None, query: Callable[[View], T]) -> T:
    """Return the result of `query` at `revision`, or in the working tree if it is None.

    Raises:
        InputError: If `revision` cannot be checked out, or its settings are invalid.
    """
    if revision is None:
        return store.read(query)
    with check_out_record(store.root, revision) as root:
        revision_store = Store(root)
        revision_store.copy_index(store)
        try:
            return revision_store.read(query)
        except InputError as error:
            raise InputError(error.message, f"{revision}:{error.path or ''}", error.line) from None
