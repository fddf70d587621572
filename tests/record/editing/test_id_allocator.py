from concurrent.futures import ThreadPoolExecutor

import pytest

from claimbook import Record
from tests.record.helpers import start_cli

NOTE = "record/notes.d/NOTE-001.md"


def test_referenced_id_of_deleted_row_is_not_reused(note):
    note.record.add("claim", "Ours", rests_on="NOTE-1.C2")
    note.replace_text(NOTE, "| C2 | It is large | weak | §2 |\n", "")
    assert note.record.add("claim", "New", to="NOTE-1") == "NOTE-001.C3"


def test_concurrent_threads_get_unique_ids(book):
    with ThreadPoolExecutor(8) as pool:
        ids = list(pool.map(lambda n: Record(book.root).add("lit", f"Paper {n}"), range(20)))
    assert {book.record.show(id).title for id in ids} == {f"Paper {n}" for n in range(20)}


@pytest.mark.slow
def test_concurrent_processes_get_unique_ids(book):
    processes = [start_cli(book, "add", "lit", "--title", f"Paper {n}") for n in range(20)]
    titles = {item.communicate()[0].strip(): f"Paper {n}" for n, item in enumerate(processes)}
    assert len(titles) == 20
    assert {item.id: item.title for item in book.record.list()} == titles
