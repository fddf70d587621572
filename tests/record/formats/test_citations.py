import pytest

from claimbook.record.formats import markdown


def list_cited_ids(book, id):
    rows = book("sql", f"SELECT target FROM link WHERE source = '{id}'", "--json").json
    return sorted(row["target"] for row in rows)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[[NOTE-12]]", {"NOTE-012"}),
        ("[[note-12|a label]]", {"NOTE-012"}),
        ("![[notes.d/note-12.md#Claims]]", {"NOTE-012"}),
        ("| a |\n|---|\n| [[note-12\\|label]] |", {"NOTE-012"}),
        ("[[NOTE-12.C2]]", {"NOTE-012.C2"}),
        ("`[[note-12]]` \\[[note-12]] [[note-12]](https://example.org)", set()),
        ("```\n[[note-12]]\n```", set()),
        ("见NOTE-12的结论", {"NOTE-012"}),
        ("これはNOTE-12.C2を参照", {"NOTE-012.C2"}),
        ("NOTE-12는", {"NOTE-012"}),
        ("https://example.org/中文NOTE-1，见NOTE-12。", {"NOTE-012"}),
        ("éNOTE-12 NOTE-12é ЖNOTE-12 见ANTH-NOTE-12", set()),
    ],
)
def test_citation_is_found(text, expected):
    document = markdown.parse_nodes(text, skim=True)
    assert {id for id, _ in markdown.find_cited_ids(document, {"NOTE"})} == expected


def test_wikilink_resolves_to_unambiguous_file_name(book):
    book.write_entry("TERM-001", "imported_from: a/Maps v1.2.md")
    book.write_entry("TERM-002", "imported_from: a/Index.md")
    book.write_entry("TERM-003", "imported_from: b/Index.md")
    book.write_entry("TERM-004", body="[[maps V1.2#Method|maps]] [[Index]] [[Missing]] [[0, 1]]")
    book.write_entry("TERM-005", body="[[b/Index]]")
    assert list_cited_ids(book, "TERM-004") == ["TERM-001"]
    assert list_cited_ids(book, "TERM-005") == ["TERM-003"]
    assert book.list_findings() == []
    book.record.renumber("TERM-1", "TERM-9")
    assert list_cited_ids(book, "TERM-004") == ["TERM-009"]


def test_renumber_replaces_id_in_cjk_text(book):
    book.write_entry("TERM-001")
    file = book.write_entry("TERM-002", body="见TERM-001的定义")
    book.record.renumber("TERM-1", "TERM-9")
    assert file.read_text().endswith("见TERM-009的定义")


def test_wikilink_in_summary_is_a_citation(book):
    book.write_file("record/notes.d/NOTE-001.md", "---\nimported_from: Sparse maps.md\n---\n")
    book.write_file("record/notes.d/NOTE-002.md", "---\nsummary: See [[Sparse maps]].\n---\n")
    assert list_cited_ids(book, "NOTE-002") == ["NOTE-001"]
