import pytest
from hypothesis import given
from hypothesis import strategies as st

from claimbook.record.formats import claims_table

HEADER = "| id | claim | strength | support |\n|---|---|---|---|\n"
ROW = "| C1 | It rises | strong | Table 1 |\n"
QUOTED_TABLE = "".join(f"> {line}\n" for line in (HEADER + ROW).splitlines())
NOTE = "record/notes.d/NOTE-001.md"


def write_note(book, body):
    book.write_entry("LIT-001")
    return book.write_entry("NOTE-001", "paper: LIT-001", body, status="Read")


def list_cells(book):
    return [(claim.text, claim.strength_text, claim.support) for claim in book.record.claims()]


@pytest.mark.parametrize(
    "body",
    [
        *(
            f"{heading}\n\n{HEADER}{ROW}"
            for heading in (
                *("## 3. Claims", "### 2.1 Key claims:", "## IV) **Claims** (graded)"),
                *("## 📌 Claims", "## Claims and evidence", "## Empirical claims", "Claims\n---"),
            )
        ),
        f"## Claims\n\n| # | Claim | Grade | Where |\n|-|-|-|-|\n{ROW.replace('C1', '1')}",
        f"## Claims\n\n{HEADER}{ROW.replace('C1', '**C1** (dissent)')}",
        f"## Claims\n\n{QUOTED_TABLE}",
        f"## Claims\n\n> [!note] Graded\n{QUOTED_TABLE}>\n> A caption.\n",
        "## Claims\n\n- Graded:\n\n" + QUOTED_TABLE.replace(">", " "),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_table_variant_is_read_and_extended(book, body, newline):
    file = write_note(book, body.replace("\n", newline))
    assert list_cells(book) == [("It rises", "strong", "Table 1")]
    old_lines = file.read_text().splitlines()
    book.record.add("claim", "It falls", to="NOTE-1", strength="weak", support="§2")
    assert list_cells(book)[1:] == [("It falls", "weak", "§2")]
    assert [line for line in file.read_text().splitlines() if "C2" not in line] == old_lines
    assert book.list_findings() == []


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("| C1 | p(a|b) | argued | T1 |", ("p(a|b)", "argued", "T1")),
        ("| C1 | |x| < 1 | strong | for |c₁| |", ("|x| < 1", "strong", "for |c₁|")),
        ("| C1 | p(a | do(b)) | argued | T1 |", ("p(a | do(b))", "argued", "T1")),
        ("| C1 | a | b | weak (one run) | c | d |", ("a | b", "weak (one run)", "c | d")),
        ("|C1|a|b|strong|T1|", ("a|b", "strong", "T1")),
        ("C1 | [[LIT-1|the paper]] | weak | T1", ("[[LIT-1|the paper]]", "weak", "T1")),
        ("| C1 | p(a|b) | strong |", ("p(a|b)", "strong", "")),
        ("| C1 | a|argued | weak baseline |", ("a", "argued", "weak baseline")),
        ("| C1 | a | b | argued | T1 |", None),
        ("| C1 | a | strong | weak | T1 |", None),
        ("| C1 | a | argued | weak baseline | T1 |", None),
        ("| C1 | p(a | b) | argued| T1 |", None),
        ("| C1a | a | weak | T1 |", None),
        ("| C1–C3 | a | weak | T1 |", None),
    ],
)
def test_row_is_recovered_only_if_unambiguous(book, row, expected):
    write_note(book, f"## Claims\n\n{HEADER}{row}\n")
    assert list_cells(book) == ([expected] if expected else [])
    assert book.list_findings() == ([] if expected else ["malformed-row error NOTE-001.md:10"])


def test_edit_changes_only_the_cell(book):
    body = "## Claims\n\n> |#|claim|strength|basis|\n> |-|-|-|-|\n"
    file = write_note(book, body + "> |  C1 (dissent) | p(a|b)  |   weak | x\\|y  |\r\n")
    before = file.read_bytes()
    assert book("set", "NOTE-1.C1", "strength=strong").exit_status == 0
    assert file.read_bytes() == before.replace(b"weak", b"strong")
    assert "dissent" in book("show", "NOTE-1.C1").stdout


def test_page_and_quote_add_columns_without_shifting_other_rows(book):
    write_note(book, f"## Claims\n\n{HEADER}{ROW}| C2 | a|b | argued | T2 |\n")
    cells = list_cells(book)
    assert book("set", "NOTE-1.C1", "page=12", "quote=“It | rises”").exit_status == 0
    book.record.add("claim", "It falls", {"page": "3"}, to="NOTE-1")
    assert list_cells(book)[:2] == cells
    assert [(claim["page"], claim["quote"]) for claim in book("claims", "--json").json] == [
        ("12", "“It | rises”"),
        ("", ""),
        ("3", ""),
    ]
    assert "“It | rises”" in book("show", "NOTE-1.C1").stdout


def test_column_is_not_added_beside_an_ambiguous_row(book):
    write_note(book, f"## Claims\n\n{HEADER}{ROW}| C2 | a | b | c | d |\n")
    before = book.read_files()
    assert book("set", "NOTE-1.C1", "page=12").exit_status == 2
    assert book.read_files() == before


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("## Claims\n\n- It rises.\n", ["unread-claims warning NOTE-001.md:8"]),
        ("## Key claims\n\nIt rises.\n", ["unread-claims warning NOTE-001.md:8"]),
        (f"## Claims\n\n{HEADER}\n- It rises.\n", ["unread-claims warning NOTE-001.md:11"]),
        (f"## Findings\n\n{HEADER}{ROW}", ["unread-claims warning NOTE-001.md:8"]),
        (f"## Claims\n\n{QUOTED_TABLE}\n{HEADER}{ROW}", ["unread-claims warning NOTE-001.md:8"]),
        ("## Claims\n\n<!-- none yet -->\n\n## Method\n\nText.\n", []),
        ("## What the book claims\n\nText.\n", []),
        (f"## Claims\n\nGrade each one.\n\n{HEADER}", []),
        ("<<<<<<< HEAD\na\n=======\nb\n>>>>>>> other\n", ["conflict-marker error NOTE-001.md:6"]),
        ("a\r\n\r\n>>>>>>> other\r\n", ["conflict-marker error NOTE-001.md:8"]),
        (
            "```\n<<<<<<< HEAD\na\n=======\nb\n>>>>>>> other\n```\n",
            ["conflict-marker warning NOTE-001.md:7"],
        ),
        ("Heading\n=======\n", []),
    ],
)
def test_body_finding(book, body, expected):
    write_note(book, body)
    assert book.list_findings() == expected


TEXT = st.lists(st.sampled_from(["a", "|", " ", "(", ")", "weak", "`", "é"]), max_size=7).map(
    "".join
)


@given(
    rows=st.lists(st.tuples(TEXT, TEXT, TEXT), min_size=1, max_size=3), text=TEXT, data=st.data()
)
def test_update_preserves_every_other_cell(rows, text, data):
    lines = (f"| C{number} | {' | '.join(cells)} |\n" for number, cells in enumerate(rows, 2))
    parsed = claims_table.parse_claims_table(f"## Claims\n\n{HEADER}{ROW}{''.join(lines)}")
    readable_lines = [
        f"| {name} | {' | '.join(rows[int(name[1:]) - 2])} |\n" for name in parsed.rows
    ]
    body = f"## Claims\n\n{HEADER}{ROW}{''.join(readable_lines[1:])}"
    label = data.draw(st.sampled_from(list(parsed.rows)))
    column = data.draw(st.sampled_from(["claim", "strength", "support", "quote"]))

    def select_filled_cells(table):
        cells = ((name, *cell) for name, row in table.rows.items() for cell in row.cells.items())
        return {(name, key): value.split() for name, key, value in cells if value}

    expected = select_filled_cells(parsed) | {(label, column): text.split()}
    updated = claims_table.parse_claims_table(claims_table.update_row(body, label, {column: text}))
    assert select_filled_cells(updated) == {key: words for key, words in expected.items() if words}
