import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claimbook import Record
from tests.record.helpers import import_text

BIBTEX = r"""
@string{jt = "Journal of Tests"}
@article{one,
  title = {{GPT-2} and 50% of {\"O}sterreich: $x_i$},
  author = {G{\"o}del, Kurt and Ludwig van Beethoven and others},
  journal = jt, year = 2023, month = jun,
  eprint = {2311.17030v2}, archivePrefix = {arXiv}
}
@article{broken,
  title = {Never closed,
  year = 2020

@book{two, Title = "A second", doi = {10.1000/A\_b}, date = {1999-02-03}}
"""

WORDS = st.text(st.characters(categories=["L", "N", "P", "S"], exclude_characters="<&"), min_size=1)


@pytest.mark.parametrize("text", [BIBTEX, BIBTEX.replace(" and L", "\xa0and\xa0L")])
def test_bibtex_import_reports_invalid_entries_and_is_idempotent(book, text):
    assert import_text(book, "a.bib", text) == [
        ("added", "LIT-001"),
        ("failed", 9),
        ("added", "LIT-002"),
    ]
    first, second = (book.record.show(id).fields for id in ("LIT-1", "LIT-2"))
    assert first["title"] == "GPT-2 and 50% of Österreich: $x_i$"
    assert first["authors"] == ["Kurt Gödel", "Ludwig van Beethoven"]
    assert (first["published"], first["arxiv"]) == ("2023-06", "2311.17030")
    assert (first["venue"], second["doi"]) == ("Journal of Tests", "10.1000/A_b")
    before = book.read_files()
    repeated = book("import", "../a.bib")
    assert (repeated.exit_status, repeated.stdout.count("known"), book.read_files()) == (
        2,
        2,
        before,
    )
    assert "a.bib:9" in repeated.stderr


def test_csl_json_is_deduplicated_by_arxiv_id_or_doi(book):
    import_text(book, "a.bib", BIBTEX)
    items = [
        {"title": "GPT-2 and 50% of Osterreich: $x_i$", "URL": "https://arxiv.org/pdf/2311.17030"},
        {"title": "A Second.", "DOI": "https://doi.org/10.1000/a_B"},
        {
            "title": ["<i>New</i> &amp; old"],
            "issued": {"date-parts": [[2020.0, 1]]},
            "DOI": "10.1000/new",
        },
        {"title": "New & Old", "DOI": "10.1000/NEW"},
        {"author": []},
    ]
    text = "[\n" + ",\n".join(map(json.dumps, items)) + "\n]"
    assert import_text(book, "a.json", text) == [
        ("known", "LIT-001"),
        ("known", "LIT-002"),
        ("added", "LIT-003"),
        ("known", "LIT-003"),
        ("failed", 6),
    ]
    fields = book.record.show("LIT-3").fields
    assert (fields["title"], fields["published"]) == ("New & old", "2020-01")


@pytest.mark.slow
@given(titles=st.lists(st.lists(WORDS, min_size=1, max_size=4).map(" ".join), max_size=4))
def test_imported_titles_round_trip_without_duplicates(tmp_path_factory, titles):
    record = Record.init(tmp_path_factory.mktemp("papers"))
    items = [{"title": title, "DOI": f"10.1000/{n}"} for n, title in enumerate(titles)]
    (file := record.root / "a.json").write_text(json.dumps(items))
    record.import_(file, file)
    assert [entry.title for entry in record.list()] == titles


def format_item(**overrides):
    item = {"title": "Maps", "author": [{"family": "Example"}], "issued": "2020", "page": "1-9"}
    return json.dumps(item | overrides)


DOI, ARXIV = {"DOI": "10.5555/b1"}, {"URL": "https://arxiv.org/abs/math/0301999"}
OTHER_AUTHOR = {"author": [{"family": "Sample"}]}


@pytest.mark.parametrize(
    ("first", "second", "action", "message"),
    [
        (DOI, DOI | OTHER_AUTHOR | {"title": "Graphs"}, "added", "LIT-001 has the same `doi`"),
        (DOI, DOI | {"title": "Graphs", "page": "10-19"}, "added", "another `title`, `pages`"),
        (DOI, DOI | OTHER_AUTHOR, "added", "another `first_author`"),
        (DOI, DOI | {"title": "Graphs"}, "differs", "'Graphs' was not added"),
        (ARXIV, ARXIV | {"title": "Graphs"}, "differs", "LIT-001 has the same `arxiv`"),
        (ARXIV, {"number": "arXiv:math.GT/0301999v2", "issued": "2021"}, "known", "exists"),
        (DOI, {"DOI": "10.5555/b2"}, "added", "same `title`, but another `doi`"),
        ({}, {"page": "10-19"}, "added", "another `pages`"),
        ({"volume": 1}, {"volume": 2}, "added", "another `volume`"),
        ({"issued": "2020-03"}, {"issued": "2020-06"}, "added", "another `published`"),
        ({"title": "C"}, {"title": "C++"}, "added", "C++"),
        ({}, {"author": [{"family": "van Exámple"}], "title": "MAPS."}, "known", "exists"),
        ({"citation-key": "k"}, {"citation-key": "k", "title": "Graphs"}, "added", "Graphs"),
        ({"author": ["Example", "Bo Test"]}, {"author": ["Example", "Sample"]}, "added", "authors"),
        ({"author": ["Example", "Bo Test"]}, {"author": ["Example", "B. Test"]}, "known", "exists"),
        ({}, DOI, "known", "lacks `doi: 10.5555/b1`"),
    ],
)
def test_different_works_are_never_merged_silently(book, first, second, action, message):
    file = book.write_file("../a.json", f"[{format_item(**first)}, {format_item(**second)}]")
    result = book.record.import_(file)[1]
    assert result.action == action
    assert message in result.message
    before = book.read_files()
    book.record.import_(file)
    assert book.read_files() == before


@pytest.mark.parametrize(
    ("item", "expected"),
    [
        (
            {
                "author": [
                    {
                        "given": "Ada",
                        "dropping-particle": "de",
                        "non-dropping-particle": "la",
                        "family": "Example",
                        "suffix": "Jr.",
                    }
                ]
            },
            {"authors": ["Ada de la Example, Jr."], "first_author": "de la Example"},
        ),
        ({"author": [{"non-dropping-particle": "d'", "family": "Ex"}]}, {"first_author": "d'Ex"}),
        ({"author": [{"literal": "Test Lab"}, {"given": "Ada"}]}, {"authors": ["Test Lab", "Ada"]}),
        ({"issued": {"raw": "March 5, 2020"}}, {"published": "2020-03-05", "published_text": None}),
        (
            {"issued": {"date-parts": [[2019, 5], [2020]]}},
            {"published": "2019-05", "published_text": "2019-5 to 2020"},
        ),
        (
            {"issued": {"date-parts": [[2020]], "season": 1, "circa": True}},
            {"published": "2020", "published_text": "circa Spring 2020"},
        ),
        (
            {"issued": {"date-parts": [[2020, 2, 31]]}},
            {"published": "2020-02", "published_text": "2020-2-31"},
        ),
        ({"issued": {"literal": "in press"}}, {"published": None, "published_text": "in press"}),
        ({"issued": {"date-parts": [[None]]}}, {"published": None, "published_text": None}),
        (
            {"subtitle": ["A study"], "DOI": "10.5555.10/a"},
            {"title": "Maps: A study", "doi": "10.5555.10/a"},
        ),
    ],
)
def test_csl_field_is_kept(book, item, expected):
    import_text(book, "a.json", format_item(**item))
    fields = book.record.show("LIT-1").fields
    assert {name: fields.get(name) for name in expected} == expected


RIS = """\
Provider: a publisher

TY  - JOUR
T1  - Maps of
  small basins
AU  - Example, Ada, Jr.
AU  - Sample B C
PY  - 2020
DA  - 2020/03/05/
JO  - Journal of Tests
SP  - 1
EP  - 9
KW  - tides
basins
AB  - We map them.
DO  - https://doi.org/10.5555/maps
ER  -

TY  - JOUR
AU  - Example, Ada
ER  -
TY  - BOOK
BT  - Graphs
"""


@pytest.mark.parametrize(("name", "newline"), [("a.ris", "\n"), ("a.txt", "\r\n")])
def test_ris_import_keeps_fields_and_reports_incomplete_records(book, name, newline):
    results = book.record.import_(
        book.write_file(f"../{name}", RIS.replace("\n", newline).encode())
    )
    assert [(row.action, row.line) for row in results] == [
        ("added", 3),
        ("failed", 19),
        ("added", 22),
    ]
    assert results[2].message.startswith("Graphs (the record has no `ER` line")
    entry = book.record.show("LIT-1")
    expected = {
        "title": "Maps of small basins",
        "authors": ["Ada Example, Jr.", "B C Sample"],
        "published": "2020-03-05",
        "venue": "Journal of Tests",
        "pages": "1–9",
        "keywords": ["tides", "basins"],
        "doi": "10.5555/maps",
    }
    assert {name: entry.fields[name] for name in expected} == expected
    assert "## Abstract\n\nWe map them." in entry.body


def test_paper_with_edited_title_is_reported_by_its_citation_key(book):
    item = format_item(**{"citation-key": "k"})
    import_text(book, "a.json", item)
    book.record.set("LIT-1", title="My own title")
    assert import_text(book, "a.json", item) == [("differs", "LIT-001")]
