from collections import Counter

import pytest

from claimbook.record.check import RULES

CLAIM = "record/claims.d/CLAIM-900.md"
FRONT_MATTER_START = "---\ntitle: Injected\nstatus: Active\ntags: [basin-studies]\n"
INJECTED_ERRORS = [
    ({CLAIM: FRONT_MATTER_START + "title: Twice\n---\n"}, "unreadable-entry error CLAIM-900.md:5"),
    (
        {"record/claims.d/claim-1.md": FRONT_MATTER_START + "---\n"},
        "duplicate-id error claim-1.md:1",
    ),
    ({CLAIM: FRONT_MATTER_START + "number: 9\n---\n"}, "wrong-number error CLAIM-900.md:5"),
    (
        {
            "record/literature.d/LIT-900.md": FRONT_MATTER_START + "arxiv: 2311.17030\n---\n",
            "record/literature.d/LIT-901.md": FRONT_MATTER_START
            + "url: https://arxiv.org/abs/2311.17030v2\n---",
        },
        "duplicate-paper error LIT-901.md:5",
    ),
    ({CLAIM: "---\ntitle: T\nstatus: Active\n---\n"}, "missing-field error CLAIM-900.md:1"),
    (
        {CLAIM: FRONT_MATTER_START.replace("Active", "Maybe") + "---\n"},
        "unknown-status error CLAIM-900.md:3",
    ),
    ({CLAIM: FRONT_MATTER_START + "role: hero\n---\n"}, "bad-value error CLAIM-900.md:5"),
    (
        {
            "record/notes.d/NOTE-900.md": "---\ntitle: T\nstatus: Read\npaper: LIT-001\n---\n"
            "## Claims\n| id | claim | strength | support |\n|-|-|-|-|\n| C1 | a | b | argued | x |"
        },
        "malformed-row error NOTE-900.md:9",
    ),
    (
        {
            "record/notes.d/NOTE-900.md": "---\ntitle: T\nstatus: Read\npaper: LIT-001\n---\n"
            "# Claims\nA"
        },
        "unread-claims warning NOTE-900.md:7",
    ),
    ({CLAIM: FRONT_MATTER_START + "---\n<<<<<<< HEAD\n"}, "conflict-marker error CLAIM-900.md:6"),
    (
        {CLAIM: FRONT_MATTER_START + "rests_on:\n- CLAIM-777\n---\n"},
        "dangling-reference error CLAIM-900.md:6",
    ),
    (
        {CLAIM: FRONT_MATTER_START + "---\n\nSee LIT-777.\n"},
        "dangling-reference warning CLAIM-900.md:7",
    ),
    ({CLAIM: FRONT_MATTER_START + "uses: LIT-001\n---\n"}, "wrong-kind error CLAIM-900.md:5"),
    (
        {
            CLAIM: FRONT_MATTER_START + "rests_on: CLAIM-901\n---\n",
            "record/claims.d/CLAIM-901.md": FRONT_MATTER_START + "rests_on: CLAIM-900\n---\n",
        },
        "reliance-cycle error CLAIM-900.md:5",
    ),
    (
        {
            CLAIM: FRONT_MATTER_START + "---\n",
            "record/arguments.d/ARG-900.md": FRONT_MATTER_START
            + "concludes: CLAIM-900\nrests_on: CLAIM-900\ngrounds: CASE-900\n---\n",
            "record/cases.d/CASE-900.md": FRONT_MATTER_START + "---\n",
        },
        "reliance-cycle warning ARG-900.md:5",
    ),
    (
        {
            CLAIM: FRONT_MATTER_START + "rests_on: CLAIM-901\n---\n",
            "record/claims.d/CLAIM-901.md": FRONT_MATTER_START.replace("Active", "Rejected")
            + "---\n",
        },
        "rests-on-retired warning CLAIM-900.md:5",
    ),
    (
        {"evidence/CLAIM-001.yaml": "CLAIM-001:\n  script: gone.py\n  holds_if: [x > 0]\n"},
        "bad-binding error CLAIM-001.yaml:1",
    ),
    (
        {"evidence/NOTE-001.yaml": "C99:\n  script: s.py\n  holds_if: [x > 0]\n"},
        "binding-without-claim error NOTE-001.yaml:1",
    ),
    (
        {
            "evidence/s.py": "",
            "evidence/CLAIM-001.yaml": "CLAIM-001:\n  script: s.py\n"
            "  reported: {x: {value: 1, quote: 1 cubit}}",
        },
        "bad-quote error CLAIM-001.yaml:1",
    ),
    ({"receipts/CLAIM-001/r.json": "{"}, "bad-receipt error r.json:1"),
]


@pytest.mark.parametrize(("entry_count", "seed"), [(10, 3), (150, 1), (400, 2)])
def test_generated_record_matches_generator_counts(book, generate_record, entry_count, seed):
    expected = generate_record(entry_count, seed)
    before = book.read_files()
    summaries = book("list", "--json").json
    assert Counter(row["kind"] for row in summaries) == expected["entries_per_kind"]
    assert Counter(row["status"] for row in summaries) == expected["entries_per_status"]
    rows = Counter(row["strength"] for row in book("claims", "--json").json if "." in row["id"])
    names = {"range": "mixed", "other": "ungraded"}
    assert rows == Counter(
        {names.get(name, name): n for name, n in expected["claim_rows_per_strength"].items()}
    )
    links = book.record.sql("SELECT source, relation, target FROM link").rows
    assert sum(relation != "cites" for _, relation, _ in links) == expected["relation_edges"]
    assert sum(relation == "cites" for _, relation, _ in links) == expected["prose_pairs"]
    assert len({(source, target) for source, _, target in links}) == expected["citation_pairs"]
    assert book("check").exit_status == 0
    assert book.read_files() == before


@pytest.mark.slow
def test_injected_error_adds_exactly_one_finding(book, generate_record):
    generate_record(120, 4)
    baseline = book.list_findings()
    for files, finding in INJECTED_ERRORS:
        paths = [book.write_file(path, text) for path, text in files.items()]
        assert Counter(book.list_findings()) == Counter([*baseline, finding])
        assert book("check").exit_status == (" error " in finding)
        for file in paths:
            file.unlink()
        assert book.list_findings() == baseline
    # These need a `luria.yaml` or a second injected error: see test_luria_settings and test_risk.
    other_rules = {"pattern-match", "uncited-link", "unreadable-link", "unsupported-setting"}
    assert {finding.split()[0] for _, finding in INJECTED_ERRORS} == set(RULES) - other_rules


@pytest.mark.parametrize(
    ("fields", "body", "is_suppressed"),
    [
        ("rests_on: CLAIM-002", "", False),
        ("rests_on: CLAIM-002", "<!-- inactive-ok-file: LIT-9 CLAIM-002 — why -->", True),
        ("rests_on: CLAIM-002", "<!-- inactive-ok-file:\n  claim-2 -->", True),
        ("rests_on: CLAIM-002", "<!-- inactive-ok-file: LIT-9 — not CLAIM-002 -->", False),
        ("rests_on: CLAIM-002", "<!-- inactive-ok: CLAIM-002 — only this line -->", False),
        ("rests_on: CLAIM-002", "`<!-- inactive-ok-file: CLAIM-002 -->`", False),
        ("rests_on: CLAIM-002", "<!-- unresolved-ok-file: CLAIM-002 -->", False),
        ("rests_on: CLAIM-002", "<!-- inactive-ok-file: CLAIM-002 until 2001-01-01 -->", False),
        ("rests_on: CLAIM-002", "<!-- inactive-ok-file: CLAIM-002 until 2999-01-01 -->", True),
        ("# inactive-ok: CLAIM-002 — why; rests_on:; - CLAIM-002", "", True),
        ("", "<!-- unresolved-ok: LIT-009 -->\nSee LIT-009.", True),
        ("", "<!-- unresolved-ok: LIT-009 -->\nOne line.\nSee LIT-009.", False),
        ("", "<!-- unresolved-ok-block: LIT-009 -->\n\nOne line.\nSee LIT-009.", True),
        ("", "<!-- unresolved-ok-block: LIT-009 -->\n\nOne block.\n\nSee LIT-009.", False),
    ],
)
def test_directives_suppress_findings_in_scope(book, fields, body, is_suppressed):
    book.write_entry("CLAIM-001", fields, body)
    book.write_entry("CLAIM-002", status="Rejected")
    assert len(book.list_findings()) == (0 if is_suppressed else 1)


def test_kind_of_a_target_is_that_of_its_current_id(book):
    book.write_entry("CLAIM-001", "uses: [TERM-009, LIT-009]")
    book.write_entry("LIT-001", "formerly: [TERM-009]")
    book.write_entry("TERM-001", "formerly: [LIT-009]")
    messages = [finding.message for finding in book.record.check()]
    assert messages == ["`uses` must reference a TERM, got LIT-001"]


def test_findings_are_grouped_and_counted(book):
    for number in range(1, 9):
        book.write_entry(f"CLAIM-00{number}", "rests_on: CLAIM-999", "See LIT-005.")
    result = book("check")
    assert result.exit_status == 1
    assert "dangling-reference: 8 errors" in result.stdout
    assert "… and 3 more: claimbook check --rule dangling-reference" in result.stdout
    assert result.stdout.endswith("8 errors, 8 warnings\n")
    assert book("check", "--all").stdout.count("CLAIM-999") == 8


def test_example_has_no_findings(book, tmp_path):
    assert book.record.init(tmp_path / "example", example=True).check() == []


def test_each_cyclic_component_is_reported_once(book):
    dependencies = {1: [2], 2: [3, 1], 3: [1, 4], 4: [5], 5: [4, 6], 6: [], 7: [7]}
    for number, targets in dependencies.items():
        target_ids = ", ".join(f"CLAIM-{target}" for target in targets)
        book.write_entry(f"CLAIM-00{number}", f"rests_on: [{target_ids}]")
    assert [finding.message for finding in book.record.check()] == [
        "CLAIM-001 rests on itself: CLAIM-001 → CLAIM-002 → CLAIM-001",
        "CLAIM-004 rests on itself: CLAIM-004 → CLAIM-005 → CLAIM-004",
        "CLAIM-007 rests on itself: CLAIM-007 → CLAIM-007",
    ]
