import pytest

from claimbook import InputError


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("CLAIM-130", ["CLAIM-130", "CLAIM-131", "THEORY-001"]),
        ("GPT-2", ["LIT-001"]),
        ("46.7%", ["LIT-001"]),
        ("do(S)", ["NOTE-001.C1", "NOTE-001"]),
        ("godel", ["LIT-001"]),
        ("patches things", ["CLAIM-130"]),
        ('"things patched"', []),
        ("prob*", ["LIT-001"]),
        ("claim-tmpab12c", ["CLAIM-131"]),
        ('title:x OR NEAR( "', []),
    ],
)
def test_search_returns_expected_ids(linked_record, text, expected):
    ids = linked_record.list_ids("search", text, "--match", "all")
    assert (ids[:1], set(ids)) == (expected[:1], set(expected))


def test_title_match_ranks_first_and_hits_have_snippets(linked_record):
    linked_record.record.add("term", "Apart")
    first, second = linked_record("search", "apart", "--json").json
    assert (first["id"], second["id"]) == ("TERM-001", "THEORY-001")
    assert "2 «apart»" in second["snippet"]
    assert linked_record.list_ids("search", "apart", "--kind", "theory") == ["THEORY-001"]


def test_out_of_range_limit_is_rejected(linked_record):
    limit = "99999999999999999999"
    assert f"got {limit}" in linked_record.assert_rejected("search", "GPT", "--limit", limit)
    with pytest.raises(InputError, match=r"limit .* got -1"):
        linked_record.record.search("GPT", limit=-1)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("about --status proposed", {"CLAIM-131"}),
        ("finds --status read", {"NOTE-001", "NOTE-001.C1"}),
        ("finds --status Superseded", set()),
        ("patching --tag probing", {"LIT-001"}),
        ("finds patched --verdict no-evidence", {"NOTE-001.C1", "CLAIM-130"}),
        ("finds --verdict holds", set()),
        ("CLAIM-130 --kind theory --limit 1", {"THEORY-001"}),
        ("gives -8%", {"LIT-001"}),
        ("gives --limit 0", set()),
    ],
)
def test_filters_apply_before_the_limit(linked_record, arguments, expected):
    assert set(linked_record.list_ids("search", *arguments.split())) == expected


def test_verdict_filter_uses_current_marks(note):
    note.bind_claim("return {'x': 1}")
    note.record.verify()
    assert note.list_ids("search", "effect large", "--verdict", "holds") == ["NOTE-001.C1"]
    assert note.list_ids("search", "effect large", "--verdict", "no-evidence") == ["NOTE-001.C2"]


def test_like_excludes_the_subject_and_its_note_or_rows(note):
    note.record.add("theory", "A real effect")
    assert note.list_ids("search", "--like", "note-1.c1") == ["THEORY-001"]
    assert note.list_ids("search", "--like", "note-1") == ["THEORY-001"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "text must contain a word"),
        ("GPT --stauts Active", "no option --stauts"),
        ("GPT --mode fuzzy", "unknown mode 'fuzzy'"),
        ("GPT --match some", "unknown match 'some'"),
        ("GPT --status Actve", "unknown status 'Actve'"),
        ("GPT --verdict true", "unknown verdict 'true'"),
        ("GPT --like LIT-1", "mutually exclusive"),
        ("--like LIT-1 --match all", "requires text"),
        ("--like LIT-9", "no entry LIT-009"),
    ],
)
def test_invalid_argument_is_rejected(linked_record, arguments, message):
    assert message in linked_record.assert_rejected("search", *arguments.split())
