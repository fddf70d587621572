import pytest

SETTINGS = """
vocabularies:
  topics:
    label: Topics
    terms: {tides: {blurb: The sea.}, winds: {blurb: The air.}}
  beliefs: {Active: {blurb: Held.}, Proposed: {}, Rejected: {}, Superseded: {}}
reliance: [rests_on, grounds]
patterns: {anything: {match: "(a)-[:rests_on]->(b)"}}
remotes:
  FAR: {name: Another record}
  DOI: {uid: '10\\.\\d+/\\S+', delim: ':'}
schemes:
  LIT:
    dir: record/works.d
    active: Active
    alias: LIT-{first_author}-{number:03d}
    field_groups:
      source: {fields: [arxiv, doi, url], require: at-least-one, unique: true}
    references:
      supports: {scheme: [CLAIM], many: true, converse: grounds, derived: true}
      superseded_by:
        scheme: [LIT, FAR]
        many: true
        required_when: {status: [Superseded]}
        forbidden_when: {status: [Active]}
    fields:
      status: {vocabulary: beliefs}
      tags: {vocabulary: topics, many: true, closed: true, groups: {all: {require: any}}}
  NOTE:
    dir: record/notes.d
    active: Read
    references:
      paper: {scheme: LIT, required: true, many: false}
    fields:
      tags: {derive: '{tags}', from: paper, many: true}
      published: {derive: '{published}', from: paper}
  CLAIM:
    dir: record/claims.d
    active: Active
    allocate: merge
    references:
      rests_on: {scheme: CLAIM, many: true, required: false, converse: supports}
      grounds: {scheme: [LIT], many: true, required: false, converse: supports}
      supports: {scheme: CLAIM, many: true, converse: rests_on, derived: true}
    fields:
      status: {vocabulary: beliefs}
      defeated_if: {required_when: {role: [thesis]}}
"""


@pytest.fixture
def luria_record(book):
    book.write_file("luria.yaml", SETTINGS)
    book.write_entry("LIT-001", "url: https://example.org/1; tags: [tides]; supports: [CLAIM-001]")
    book.write_entry("NOTE-001", "paper: 'LIT-001'", "See FAR-LIT-698 and DOI-10.1/x.", "Read")
    book.write_entry("CLAIM-001", "supports: [CLAIM-002]")
    book.write_entry("CLAIM-002", "rests_on: CLAIM-001")
    book.write_file("record/claims.d/README.stub", "Not an entry.")
    book.write_file("record/devlog.d/LIT-002.md", "Nor is this.")
    return book


def test_luria_record_is_read_without_conversion(luria_record):
    assert luria_record.list_findings() == []
    assert luria_record.list_ids("why", "CLAIM-2") == ["CLAIM-001", "LIT-001"]
    assert luria_record.list_ids("list", "--tag", "tides") == ["LIT-001", "NOTE-001"]


def test_luria_field_rules_are_checked(luria_record):
    luria_record.write_entry("LIT-002", "superseded_by: FAR-LIT-9")
    luria_record.write_entry(
        "LIT-003", "url: https://example.org/1; tags: [fire]", status="Proposed"
    )
    luria_record.write_entry("CLAIM-003", "role: thesis")
    assert luria_record.list_findings() == [
        "duplicate-paper error LIT-003.md:4",
        "missing-field error CLAIM-003.md:1",
        "missing-field error LIT-002.md:1",
        "bad-value error LIT-002.md:4",
        "bad-value error LIT-003.md:5",
    ]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("add theory --title T", "unknown kind"),
        ("set NOTE-1 tags=tides", "is derived"),
        ("set LIT-1 tags=fire", "unknown LIT tags 'fire'"),
        ("link CLAIM-1 grounds NOTE-1", "`grounds` must reference a LIT, got NOTE-001"),
    ],
)
def test_writes_that_violate_luria_rules_are_rejected(luria_record, command, message):
    assert message in luria_record.assert_rejected(*command.split())


def test_unset_removes_link_from_both_entries(luria_record):
    assert luria_record("set", "CLAIM-2", "--unset", "rests_on").exit_status == 0
    assert luria_record.list_ids("why", "CLAIM-2") == []


def test_settings_add_kinds_statuses_and_reliance(book):
    book.write_file(
        "claimbook.yaml",
        """
        reliance: [needs]
        kinds:
          RUN:
            dir: runs
            statuses: [Live, Void]
            retired: [Void]
            relations:
              needs: {scheme: RUN, many: true, converse: needed_by}
        """,
    )
    assert [book("add", "run", "--title", title).stdout for title in "AB"] == [
        "RUN-001\n",
        "RUN-002\n",
    ]
    assert book("link", "RUN-1", "needed_by", "RUN-2").exit_status == 0
    assert book.list_ids("why", "RUN-2") == ["RUN-001"]
    book("set", "RUN-1", "status=void")
    assert book.list_findings() == ["rests-on-retired warning RUN-002.md:7"]
    book.replace_text("claimbook.yaml", "retired:", "retried:")
    assert "claimbook.yaml:6" in book.assert_rejected("list")
