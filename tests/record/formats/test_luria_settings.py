import pytest
from hypothesis import given
from hypothesis import strategies as st

from claimbook.record.formats import references
from claimbook.schema.config.vocabulary import Relation
from tests.luria_record import SETTINGS, list_typed_links, write_luria_record


@pytest.fixture
def luria(book):
    return write_luria_record(book)


def test_shared_relations_terms_aliases_and_remarks_are_links(luria):
    luria.write_entry("CLAIM-001", "grounds: [LIT-Example-2020-001]; strand: [open-sea]")
    luria.write_entry(
        "CLAIM-002", "rests_on: CLAIM-001 (in part, unlike CLAIM-003); rivals: CLAIM-003"
    )
    luria.write_entry("CLAIM-003", "supports: ['see [CLAIM-002](CLAIM-002.md)']")
    assert luria.list_findings() == []
    assert list_typed_links(luria) == [
        "CLAIM-001 grounds LIT-001",
        "CLAIM-001 strand STRAND-001",
        "CLAIM-002 rests_on CLAIM-001",
        "CLAIM-002 rests_on CLAIM-003",
        "CLAIM-002 rivals CLAIM-003",
    ]
    assert luria.record.show("STRAND-open-sea").id == "STRAND-001"
    assert luria.list_ids("list", "--where", "strand=open-sea") == ["CLAIM-001"]


def test_term_follows_the_entry_that_defines_it(luria):
    luria.write_entry("CLAIM-001", "strand: [open-sea]")
    assert luria.list_findings() == []
    luria.replace_text("record/strands.d/STRAND-001.md", "open-sea", "coast")
    assert luria.list_findings() == ["dangling-reference error CLAIM-001.md:4"]
    luria.write_entry("STRAND-002", "slug: open-sea")
    assert list_typed_links(luria) == ["CLAIM-001 strand STRAND-002"]


def test_status_groups_decide_what_is_retired(luria):
    luria.write_entry("LIT-002", status="Lost")
    luria.write_entry("LIT-003", status="Proposed")
    rows = luria.record.sql("SELECT standing FROM entry WHERE kind = 'LIT' ORDER BY id").rows
    assert rows == [("in-force",), ("retired",), ("other",)]


@pytest.mark.parametrize(
    ("id", "fields", "expected"),
    [
        ("CLAIM-004", "priority: 9", None),
        ("CLAIM-004", "priority: 10", "bad-value"),
        ("CLAIM-004", "priority: -6", "bad-value"),
        ("CLAIM-004", "priority: 1.5", "bad-value"),
        ("CLAIM-004", "label: LABEL 1", "duplicate-paper"),
        ("CLAIM-004", "rests_on: LIT-001", "wrong-kind"),
        ("CLAIM-004", "rests_on: CLAIM-001 and CLAIM-002", "dangling-reference"),
        ("CLAIM-004", "superseded_by: CLAIM-001", "bad-value"),
        ("LIT-002", "tags: [tides, notes]", None),
        ("LIT-002", "tags: [tides, winds]", "bad-value"),
        ("LIT-002", "isbn: 1; issn: 2", "bad-value"),
        ("LIT-002", "main_topic: tides", "bad-value"),
        ("LIT-002", "superseded_by: FAR-LIT-007 (the journal version)", None),
    ],
)
def test_field_rules(luria, id, fields, expected):
    luria.write_entry(id, fields)
    assert [finding.split()[0] for finding in luria.list_findings()] == (
        [expected] if expected else []
    )


def test_default_value_matches_a_filter(luria):
    luria.write_entry("CLAIM-002", "priority: 4")
    assert luria.list_ids("list", "--where", "priority=3") == ["CLAIM-001", "CLAIM-003"]


def test_relation_is_required_unless_declared_otherwise(luria):
    luria.replace_text("luria.yaml", "rivals, many: true, required: false", "rivals, many: true")
    assert luria.list_findings() == [f"missing-field error CLAIM-00{n}.md:1" for n in (1, 2, 3)]


@pytest.mark.parametrize("fields", [("rests_on: CLAIM-002", ""), ("", "supports: CLAIM-001")])
def test_pattern_matches_a_link_stored_on_either_entry(luria, fields):
    luria.write_entry("CLAIM-001", fields[0])
    luria.write_entry("CLAIM-002", fields[1], status="Proposed")
    assert [finding.partition(":")[0] for finding in luria.list_findings()] == [
        "pattern-match error CLAIM-001.md"
    ]
    luria.write_entry("CLAIM-001", fields[0], "<!-- pattern-ok: early CLAIM-003 — another -->")
    assert len(luria.list_findings()) == 1
    luria.write_entry("CLAIM-001", fields[0], "<!-- pattern-ok: early — a reason -->")
    assert luria.list_findings() == []


@pytest.mark.parametrize(
    ("lint", "expected"),
    [
        ("{}", ["pattern-match warning CLAIM-001.md:4"]),
        ("{baseline: {early: 1}}", ["pattern-match warning CLAIM-001.md:4"]),
        ("{baseline: {early: 0}}", ["pattern-match error CLAIM-001.md:4"]),
        ("{mute: [early]}", []),
    ],
)
def test_lint_settings_set_the_severity_of_a_pattern(luria, lint, expected):
    luria.replace_text("luria.yaml", "{fail_on: [early]}", lint)
    luria.write_entry("CLAIM-001", "rests_on: CLAIM-002")
    luria.write_entry("CLAIM-002", status="Proposed")
    assert luria.list_findings() == expected


def test_target_of_an_explained_relation_must_be_cited(luria):
    luria.replace_text("luria.yaml", "field: grounds", "field: grounds\n    explain: cited")
    luria.write_entry("CLAIM-001", "grounds: LIT-001")
    luria.write_entry("CLAIM-002", "grounds: LIT-001", "As LIT-001 shows.")
    luria.write_entry("CLAIM-003", "grounds: LIT-001", "<!-- ref::grounds: LIT-001 — its data -->")
    assert luria.list_findings() == ["uncited-link warning CLAIM-001.md:4"]


@pytest.mark.parametrize(
    ("old", "new", "key"),
    [
        ("remotes:", "coverage: {gap: {values: strands}}\nremotes:", "coverage"),
        ("remotes:", "inference: {depth: 2}\nremotes:", "inference"),
        ("remotes:", "chains: {a: {invariant: tags}}\nremotes:", "chains.a.invariant"),
        ("field: grounds", "field: grounds\n    transitive: true", "relations.ground.transitive"),
        ("type: integer", "type: date", "schemes.CLAIM.fields.priority.type"),
        ("allocate: filing", "retire_when: Lost", "schemes.STRAND.retire_when"),
        (
            "(a:CLAIM)-[:rests_on*]->(b:CLAIM)",
            "{match: '(a:CLAIM)-[:rests_on*]->(b:CLAIM)', report: true}",
            "patterns.drawing",
        ),
    ],
)
def test_setting_that_is_not_applied_is_a_finding(luria, old, new, key):
    luria.replace_text("luria.yaml", old, new)
    (finding,) = luria.record.check()
    assert (finding.rule, finding.message.partition(":")[0]) == ("unsupported-setting", key)
    assert key.rpartition(".")[2] in luria.read_file("luria.yaml").splitlines()[finding.line - 1]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[status, label, strand]", "[status, colour]", "CLAIM uses `colour`"),
        ("vocabulary: topics", "vocabulary: themes", "undeclared vocabulary 'themes'"),
    ],
)
def test_undeclared_name_in_settings_is_an_error_at_its_line(luria, old, new, message):
    line = SETTINGS.lstrip().partition(old)[0].count("\n") + 1
    luria.replace_text("luria.yaml", old, new)
    error = luria.assert_rejected("list")
    assert f"luria.yaml:{line}: " in error
    assert message in error


def test_journal_is_a_source_of_citations(luria):
    path = "log/2027/01/02/030405.md"
    luria.write_file(path, "---\ntitle: A day\n---\nRead LIT-001, and the deleted LIT-009.\n")
    luria.write_file("log/_template.md", "LIT-001")
    assert [link.source for link in luria.record.show("LIT-1").backlinks] == [path]
    assert [(row["id"], row["status"]) for row in luria("links", "LIT-1", "--json").json] == [
        (path, "journal")
    ]
    assert luria.list_findings() == []
    luria.record.renumber("LIT-1", "LIT-2")
    assert [link.source for link in luria.record.show("LIT-2").backlinks] == [path]
    luria.write_file(path, "Nothing.")
    assert luria.record.show("LIT-2").backlinks == []


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["CLAIM-001", "lit-7", "NOTE-002.C3", "FAR-LIT-004", "LIT-tmpab12c"]),
            st.sampled_from(["", " (in part, cf. LIT-009)", " — partly, well-known", ": Table 2"]),
        ),
        min_size=1,
        max_size=4,
    )
)
def test_ids_are_recovered_from_a_list_with_remarks(items):
    text = ", ".join(id + remark for id, remark in items)
    parsed = [
        references.parse_target(item, Relation()) for item in references.split_relation_items(text)
    ]
    assert parsed == [id for id, _ in items]
