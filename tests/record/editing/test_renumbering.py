CLAIM = "record/claims.d/CLAIM-001.md"


def test_renumber_moves_references_bindings_and_receipts(note):
    note.bind_claim("return {'x': 1}")
    note("verify")
    prose = (
        "[NOTE-001](../notes.d/NOTE-001.md) and NOTE-001.C2, not `NOTE-001`, ANTH-NOTE-001,"
        " NOTE-0010 or https://example.org/NOTE-001.md\n"
    )
    note.write_entry("CLAIM-001", "rests_on: [note-1.c1]  # kept", prose)
    assert note("renumber", "note-1", "7").stdout == "NOTE-001 -> NOTE-007\n"
    assert "rests_on: [NOTE-007.c1]  # kept" in note.read_file(CLAIM)
    assert note.read_file(CLAIM).endswith(prose.replace("NOTE-001", "NOTE-007", 3))
    assert [path for path in note.read_files() if "NOTE-001" in str(path)] == []
    assert note.record.show("NOTE-7.C1").verdict == note.get_mark().verdict == "holds"
    assert note.record.add("note", "Another") == "NOTE-008"
    assert "is taken" in note.assert_rejected("renumber", "NOTE-8", "NOTE-1")


def test_renumbering_resolves_id_conflict_between_branches(book):
    """Before the merge, one branch renumbers its entry."""
    book.write_entry("CLAIM-042")
    book.write_entry("CLAIM-043", "rests_on: CLAIM-042")
    book.write_file("evidence/s.py", "def measure(run): return {'x': 1}")
    book.write_file("evidence/CLAIM-042.yaml", "CLAIM-042: {script: s.py, holds_if: [x > 0]}")
    book("verify")
    assert book("renumber", "CLAIM-42").stdout == "CLAIM-042 -> CLAIM-044\n"
    book.write_entry("CLAIM-042", "statement: The other branch's")
    assert book.list_ids("why", "CLAIM-43") == ["CLAIM-044"]
    assert [claim.verdict for claim in book.record.claims()] == [*["no-evidence"] * 2, "holds"]
    assert book.list_findings() == []


def test_duplicate_file_is_renumbered_by_path(book):
    book.write_entry("CLAIM-001")
    book.write_file("record/claims.d/CLAIM-001 (theirs).md", "---\ntitle: T\nstatus: Active\n---\n")
    assert "is also for" in book.assert_rejected("show", "CLAIM-1")
    assert book("renumber", "record/claims.d/CLAIM-001 (theirs).md").exit_status == 0
    assert [entry.title for entry in book.record.list()] == ["About claim-001", "T"]


def test_evidence_resolves_through_former_id(book):
    old = book.write_entry("CLAIM-tmpab12c", "statement: It is so")
    book.write_file("evidence/s.py", "def measure(run): return {'x': 1}")
    book.write_file(
        "evidence/CLAIM-tmpab12c.yaml", "CLAIM-tmpab12c: {script: s.py, holds_if: [x > 0]}"
    )
    book("verify")
    old.unlink()
    book.write_entry("CLAIM-005", "statement: It is so; formerly: [CLAIM-tmpab12c]")
    (result,) = book.record.verify()
    assert (result.id, result.verdict, result.action) == ("CLAIM-005", "holds", "skipped")
    assert book.list_findings() == []


def test_renumber_keeps_file_modes(note):
    note.bind_claim("return {'x': 1}")
    modes = {"record/notes.d/NOTE-00{}.md": 0o600, "evidence/NOTE-00{}.yaml": 0o664}
    for path, mode in modes.items():
        (note.root / path.format(1)).chmod(mode)
    note.record.renumber("NOTE-1", "NOTE-9")
    assert {path: (note.root / path.format(9)).stat().st_mode & 0o777 for path in modes} == modes


def test_renumber_moves_a_symlink_and_edits_its_destination(note):
    link, destination = note.root / "record/notes.d/NOTE-001.md", note.root.parent / "reading.md"
    link.rename(destination).chmod(0o640)
    link.symlink_to("../../../reading.md")
    note.record.renumber("NOTE-1", "NOTE-9")
    assert [path.name for path in link.parent.iterdir()] == ["NOTE-009.md"]
    assert str(link.with_name("NOTE-009.md").readlink()) == "../../../reading.md"
    assert "# NOTE-009: A reading" in destination.read_text()
    assert destination.stat().st_mode & 0o777 == 0o640
    assert sorted(path.name for path in destination.parent.iterdir()) == ["book", "reading.md"]
