"""One import: reading files and fetching identifiers, then adding what is new."""

import os
from collections.abc import Sequence

from claimbook.record.filesystem import layout
from claimbook.record.formats.config import read_vocabulary
from claimbook.record.importers import discovery, merge
from claimbook.record.importers.discovery import ImportFile
from claimbook.record.importers.merge import Item
from claimbook.record.importers.paper_index import PaperIndex
from claimbook.record.store import entry_queries
from claimbook.record.store.database import Store
from claimbook.schema import paper_ids
from claimbook.schema.errors import InputError
from claimbook.schema.paper_ids import PaperId
from claimbook.schema.results import ImportResult
lazy from claimbook.record.importers import remote


def import_sources(store: Store, sources: Sequence[str | os.PathLike[str]]) -> list[ImportResult]:
    """Import paths and identifiers, and return a result for each item, in order.

    Raises `InputError`, before any request, if `sources` is empty or one of them is invalid.
    """
    if not sources:
        raise InputError("at least one path or identifier to import is required")
    vocabulary = read_vocabulary(store.root)
    inputs: list[ImportFile | PaperId] = []
    for source in sources:
        if isinstance(source, str) and paper_ids.is_reference(source):
            inputs.append(paper_ids.parse_reference(source))
        else:
            inputs += discovery.list_import_files(source, vocabulary)
    reader = discovery.FileReader(
        [item for item in inputs if isinstance(item, ImportFile)], vocabulary
    )
    papers = _fetch_new_papers(store, [item for item in inputs if isinstance(item, PaperId)])
    items: list[tuple[str, Item]] = []
    for item in inputs:
        if isinstance(item, PaperId):
            items.append((str(item), papers[item]))
        else:
            items += ((str(item.path), draft) for draft in reader.iter_drafts(item))
    return store.write(lambda view, changes: merge.merge_drafts(view, changes, items))


def _fetch_new_papers(store: Store, identifiers: list[PaperId]) -> dict[PaperId, Item]:
    """Fetch the papers that the record lacks. The record is not locked during a request."""
    if not identifiers:
        return {}
    # A write, so that a read-only record fails before any request.
    index = PaperIndex(store.write(lambda view, _: entry_queries.get_paper_fields(view)))
    papers: dict[PaperId, Item] = {
        identifier: ImportResult(
            path=str(identifier),
            line=None,
            action="known",
            id=id,
            message="the paper already exists",
        )
        for identifier in identifiers
        if (id := index.get_id(*identifier))
    }
    new_ids = [identifier for identifier in identifiers if identifier not in papers]
    papers.update(remote.fetch_papers(new_ids, store.root / layout.CACHE))
    return papers
