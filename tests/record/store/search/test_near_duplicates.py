import random

import pytest


@pytest.mark.parametrize(
    ("title", "is_duplicate"),
    [
        ("Spare capacity decays over time", True),
        ("Over time, SPARE capacities are decaying", True),
        ("Spare parts are expensive", False),
        ("Time", False),
    ],
)
def test_add_names_a_near_duplicate_and_still_files(note, title, is_duplicate):
    note.record.add("claim", "Spare capacity decays over time", to="NOTE-1")
    result = note("add", "claim", "--title", title)
    message = "note: CLAIM-001 resembles NOTE-001.C3: Spare capacity decays over time\n"
    assert (result.exit_status, result.stdout) == (0, "CLAIM-001\n")
    assert (message in result.stderr) == is_duplicate == ("resembles" in result.stderr)


def test_note_is_no_duplicate_of_its_paper(book):
    book.record.add("lit", "Sparse maps of dense graphs")
    book.record.add("note", "Sparse maps of dense graphs")
    assert book.record.find_duplicates("note-1", "LIT-001") == []


def test_cached_model_recognizes_synonyms(book, install_model):
    for title in ("Fast red city car", "Red city river doctor", "Quick red city automobile"):
        book.record.add("term", title)
    assert book.record.find_duplicates("TERM-3") == []
    install_model()
    assert [pair.resembles for pair in book.record.find_duplicates("TERM-3")] == ["TERM-001"]


def test_import_names_each_pair_once(book):
    book.write_file(
        "in.bib",
        """
        @article{a, title={Sparse Maps of Dense Graphs}, author={Example, A}, year=2020}
        @article{b, title={On a Sparse Map for Dense Graphs}, author={Sample, B}, year=2021}
        @article{c, title={Knots}, author={Sample, B}, year=2021}
        """,
    )
    result = book("import", "in.bib", "--json")
    assert [row["action"] for row in result.json] == ["added"] * 3
    assert [line for line in result.stderr.splitlines() if "resembles" in line] == [
        "note: LIT-001 resembles LIT-002: On a Sparse Map for Dense Graphs"
    ]


def test_one_id_has_the_same_duplicates_as_in_a_batch(book):
    words = ["Capacity", "capacities", "decays", "ﬁlter", "filters", "Spare", "the", "Œuvre", "x2"]
    generator = random.Random(0)
    for number in range(1, 16):
        title = " ".join(generator.sample(words, generator.randint(1, 5)))
        book.write_file(f"record/terms.d/TERM-{number:03}.md", f"---\ntitle: {title}\n---\n")
    note_id = book.record.add("note", "Unrelated")
    duplicate_count = 0
    for entry in book.record.list(kind="TERM"):
        duplicates = book.record.find_duplicates(entry.id)
        batch = book.record.find_duplicates(entry.id, note_id)
        assert duplicates == [duplicate for duplicate in batch if duplicate.id == entry.id]
        duplicate_count += len(duplicates)
    assert duplicate_count > 0
