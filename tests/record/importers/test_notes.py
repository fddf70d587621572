import pytest

from claimbook import Record
from tests.record.helpers import import_text

PASTED_NOTE = """\
NOTE-12: Tides in small basins

Key results

• The range doubles (Table 1).
  ◦ Only in spring.

Claims

id\tclaim\tstrength\tsupport
C1\tP(a|b) is high\tstrong (proof)\t§2
C2\tIt is general\tweak–moderate\t

Limitations

One basin only.
"""


@pytest.mark.parametrize("text", [PASTED_NOTE, "\ufeff" + PASTED_NOTE.replace("\n", "\r\n")])
def test_plain_text_note_is_converted_and_never_overwritten(book, text):
    assert import_text(book, "n.txt", text) == [("added", "NOTE-012")]
    entry = book.record.show("NOTE-12")
    assert entry.title == "Tides in small basins"
    assert [(c.text, c.strength, c.support) for c in entry.claims] == [
        ("P(a|b) is high", "strong", "§2"),
        ("It is general", "mixed", ""),
    ]
    assert "## Key results\n\n- The range doubles (Table 1).\n  - Only in spring." in entry.body
    book("set", "NOTE-12", "tags=mine")
    before = book.read_files()
    assert import_text(book, "n.txt", PASTED_NOTE) == [("known", "NOTE-012")]
    assert import_text(book, "n.txt", PASTED_NOTE.replace("high", "low")) == [
        ("differs", "NOTE-012")
    ]
    assert book.read_files() == before


def test_table_without_tabs_is_rejected(book):
    assert import_text(book, "n.txt", PASTED_NOTE.replace("\t", "    ")) == [("failed", 10)]


def test_note_without_id_is_deduplicated_by_title(book):
    text = "# My note\n\nSome words.\n"
    assert import_text(book, "n.md", text) == [("added", "NOTE-001")]
    assert import_text(book, "n.md", text) == [("known", "NOTE-001")]


def test_directory_import_preserves_bytes(book, generate_record, tmp_path):
    generate_record(40, 5)
    target_record = Record.init(tmp_path / "other")
    (target_record.root / "luria.yaml").write_text(book.read_file("luria.yaml"))
    assert [result.action for result in target_record.import_(book.root / "record")] == [
        "added"
    ] * 40
    assert all(
        (target_record.root / entry.path).read_bytes().decode() == book.read_file(entry.path)
        for entry in target_record.list()
    )
    book.record.set("LIT-1", status="Rejected", title="Changed")
    actions = [result.action for result in target_record.import_(book.root / "record")]
    assert (actions.count("known"), actions.count("differs")) == (39, 1)
    assert target_record.show("LIT-1").title != "Changed"


VAULT = {
    ".obsidian/app.json": "{}",
    ".trash/Old.md": "Deleted.",
    "Dense graphs.md": "---\ntags: [a]\n---\nSee [[sparse maps|maps]] and [[b/Index]].\n\n# Method",
    "GPT-2.md": "A first sentence, which is not a title. See [[Dense graphs#Method]].",
    "a/Index.md": "",
    "a/Sparse maps.md": "\ufeff# On maps\r\n\r\n[[GPT-2]] [[Unwritten]]\r\n",
    "b/Index.md": "",
}


def test_vault_import_keeps_text_and_resolves_wikilinks(book):
    for name, text in VAULT.items():
        book.write_file(f"../vault/{name}", text.encode())
    assert book("import", "../vault/Dense graphs.md").exit_status == 0
    assert book("import", "../vault").exit_status == 0
    entries = [book.record.show(entry.id) for entry in book.record.list()]
    assert [(entry.title, entry.fields["imported_from"]) for entry in entries] == [
        ("Dense graphs", "Dense graphs.md"),
        ("GPT-2", "GPT-2.md"),
        ("Index", "a/Index.md"),
        ("On maps", "a/Sparse maps.md"),
        ("Index", "b/Index.md"),
    ]
    assert entries[1].body == VAULT["GPT-2.md"]
    assert sorted(map(tuple, book.record.sql("SELECT source, target FROM link").rows)) == [
        ("NOTE-001", "NOTE-004"),
        ("NOTE-001", "NOTE-005"),
        ("NOTE-002", "NOTE-001"),
        ("NOTE-004", "NOTE-002"),
    ]
    assert book("check").exit_status == 0
    book.write_file("../vault/GPT-2.md", "Edited.")
    actions = [result.action for result in book.record.import_(book.root.parent / "vault")]
    assert actions == ["known", "differs", "known", "known", "known"]
