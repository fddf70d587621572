import pytest

from claimbook import InputError

NOTE = "record/notes.d/NOTE-001.md"
TABLE = "## Claims\n\n| id | claim | strength | support |\n|---|---|---|---|\n"


@pytest.mark.parametrize(
    "convert_text",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text,
        lambda text: "\n" + text,
        lambda text: text.replace("| id | claim |", "| ID | **Claim** |").replace("C2", "c2"),
        lambda text: text.replace("## Claims", "## CLAIMS:\n\nA title above the header."),
        lambda text: text.replace("| C2", "| | | | |\n\n| C2"),
        lambda text: text.replace("status: Read", "status: read"),
    ],
)
def test_formatting_variants_parse_identically(note, convert_text):
    expected = note("claims").stdout, note("list").stdout
    note.write_file(NOTE, convert_text(note.read_file(NOTE)).encode())
    assert (note("claims").stdout, note("list").stdout) == expected
    assert note("list").stderr == ""


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"---\ntitle: a\ntitle: b\n---\n", ":3: the key 'title' is given twice"),
        (b"---\nstatus: Read\ntitle: a: b\n---\n", ":3: invalid YAML"),
        (b"---\ntags:\n\t- a\n---\n", ":3: invalid YAML: indent with spaces"),
        (b"---\ntitle: a\n", ":1: the front matter has no closing"),
        (b"---\ntitle: caf\xe9\n---\n", ":2: this is not UTF-8"),
        (b"---\na: " + b"[" * 50 + b"]" * 50 + b"\n---\n", ":2: nested more than 32"),
        (
            b"---\na0: &a0 [x, x]\n"
            + b"".join(b"a%d: &a%d [*a%d, *a%d]\n" % (n + 1, n + 1, n, n) for n in range(30))
            + b"---\n",
            ":2: more than 100,000 values",
        ),
        (b"x" * (17 * 2**20), ": the file is over the limit"),
    ],
    ids=range(8),
)
def test_unparsable_entry_is_reported_and_others_remain_usable(note, text, message):
    note.write_file("record/notes.d/NOTE-002.md", text)
    assert f"record/notes.d/NOTE-002.md{message}" in note.assert_rejected("show", "NOTE-2")
    result = note("list", "--json")
    assert (result.exit_status, len(result.json)) == (0, 1)
    assert message in result.stderr
    assert note.record.add("note", "Next") == "NOTE-003"


def test_ambiguous_pipe_never_shifts_columns(book):
    book.write_file(NOTE, TABLE + "| C1 | a | b | argued | §1 |\n| C2 | P(a\\|b) | weak | §1 |\n")
    result = book("claims", "--json")
    assert [(claim["text"], claim["strength"]) for claim in result.json] == [("P(a|b)", "weak")]
    assert f"{NOTE}:5: a claim row is not read" in result.stderr
    assert "5 cells for 4 columns" in book.record.render()[0].read_text()


def test_citations_exclude_code_urls_and_remote_ids(book):
    book.write_file(
        NOTE,
        """
        LIT-1, [a paper](../literature.d/LIT-002.md) and NOTE-5.C2's claim. Not GPT-2, CIFAR-10,
        `LIT-3`, ANTH-LIT-698, https://example.org/LIT-4.md or [this](https://example.org/LIT-5.md).
        """,
    )
    targets = [link.target for link in book.record.show("NOTE-1").links]
    assert targets == ["LIT-001", "LIT-002", "NOTE-005.C2"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: " + "[" * 33 + "]" * 33, "nested more than 32 deep"),
        ("a: " + "[" * 100_000, "nest"),
        (
            "a0: &a0 [x, x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30)),
            "more than 100,000 values",
        ),
        ("a: " + "x" * 2**24, "over the limit of 16 MiB"),
    ],
    ids=["nesting", "extreme nesting", "aliases", "size"],
)
def test_size_and_nesting_limits_are_enforced(note, text, message):
    note.write_file("record/claims.d/CLAIM-001.md", f"---\n{text}\n---\n".encode())
    with pytest.raises(InputError, match=message):
        note.record.show("CLAIM-1")
    assert note.list_ids("list") == ["NOTE-001"]
