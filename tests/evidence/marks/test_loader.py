def test_large_file_edited_in_place_invalidates_cached_mark(note, advanced_clock):
    data = note.write_file("evidence/n/big.bin", b"a" * 2**21)
    note.bind_claim("return {'x': open('big.bin', 'rb').read()[0]}")
    note("verify")
    for letter, verdict in [(b"a", "holds"), (b"b", "stale"), (b"a", "holds")]:
        with data.open("r+b") as file:
            file.write(letter)
        assert [note.get_mark().verdict, note.get_mark().verdict] == [verdict, verdict]


def test_read_commands_run_no_script(note):
    note.bind_claim("return {'x': 1}")
    note.write_file("evidence/n/c1.py", "open('ran', 'w')")
    for command in (["show", "NOTE-1"], ["claims"], ["list"], ["render"]):
        assert note(*command).exit_status == 0
    assert not list(note.root.rglob("ran"))
