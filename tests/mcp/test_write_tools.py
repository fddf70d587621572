import pytest

BINDING = {"script": "check.py", "holds_if": ["x > 0"]}
WRITES = {
    "add": {"kind": "term", "title": "A term"},
    "set": {"id": "NOTE-1", "fields": {"title": "Changed"}},
    "edit": {"id": "NOTE-1", "new_text": "More"},
    "link": {"source": "NOTE-1", "relation": "extends", "targets": ["NOTE-2"]},
    "supersede": {"old": "NOTE-1", "new": "NOTE-2"},
    "bind": {"id": "NOTE-1.C1", "binding": BINDING},
}


@pytest.mark.parametrize("allow_run", [False, True])
def test_writes_are_refused_without_their_flag(note, connect, allow_run):
    note.record.add("note", "Another")
    client, before = connect(allow_run=allow_run), note.read_files()
    for name, arguments in WRITES.items():
        assert "without --allow-write" in client.get_error(name, **arguments)
    assert note.read_files() == before
    tools = client.list_tools().values()
    assert [tool.name for tool in tools if not tool.annotations.read_only_hint] == [
        "verify"
    ] * allow_run


def test_writes_succeed_and_run_nothing(note, connect, tmp_path):
    note.record.add("note", "Another")
    note.write_file("evidence/check.py", f"open({str(tmp_path / 'executed')!r}, 'w')\n")
    client = connect(allow_write=True)
    for name, arguments in WRITES.items():
        before = note.read_files()
        assert client.call_tool(name, **arguments)["ok"]
        assert note.read_files() != before
    targets = {"command": "python evidence/check.py", "pytest": "evidence/check.py::test_a"}
    for key, target in targets.items():
        client.call_tool("bind", id="NOTE-1.C2", binding={key: target}, replace=True)
    assert "without --allow-run" in client.get_error("verify", ids=[])
    assert client.call_tool("show", id="NOTE-1.C1")["verdict"] == "not-run"
    assert client.call_tool("check")["total"] > 0
    assert not (tmp_path / "executed").exists()


def test_write_through_a_link_out_of_the_record_is_refused(note, connect, tmp_path):
    note.record.add("note", "Another")
    for name in ("record", "evidence"):
        (note.root / name).mkdir(exist_ok=True)
        (note.root / name).symlink_to((note.root / name).rename(tmp_path / name))

    def read_external_files():
        paths = [*(tmp_path / "record").rglob("*"), *(tmp_path / "evidence").rglob("*")]
        return {path: path.read_bytes() for path in paths if path.is_file()}

    client, before = connect(allow_write=True), read_external_files()
    for name, arguments in WRITES.items():
        assert "outside the record" in client.get_error(name, **arguments)
    assert read_external_files() == before


def test_edit_replaces_unique_text_and_keeps_line_endings(book, connect):
    path = book.write_file("record/terms.d/TERM-001.md", b"---\r\ntitle: T\r\n---\r\na\r\nb b\r\n")
    client = connect(allow_write=True)
    assert "got 2 occurrences" in client.get_error("edit", id="TERM-1", old_text="b", new_text="")
    client.call_tool("edit", id="TERM-1", old_text="a\nb", new_text="c\nd")
    result = client.call_tool("edit", id="TERM-1", new_text="e")
    assert path.read_bytes().endswith(b"---\r\nc\r\nd b\r\n\r\ne\r\n")
    assert [finding["rule"] for finding in result["findings"]] == ["missing-field"]


def test_add_names_near_duplicates(note, connect):
    response = connect(allow_write=True).call_tool("add", kind="claim", title="This effect is real")
    assert response["near_duplicates"] == {"NOTE-001.C1": "The effect is real"}
