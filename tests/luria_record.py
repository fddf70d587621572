"""A small record in the layout of luria 3.5."""

SETTINGS = """
vocabularies:
  beliefs:
    alert: Closed.
    terms: {Active: {blurb: Held.}, Proposed: Open., Lost: , Rejected: , Superseded: }
  topics: {tides: {primary_for: [LIT]}, winds: {primary_for: [LIT]}, notes: {}}
  strands: {source: STRAND, label: Strands}
relations:
  premise:
    field: rests_on
    converse: supports
    derived: converse
    many: true
    required: false
    between: {CLAIM: CLAIM}
  ground:
    field: grounds
    converse: supports
    derived: converse
    many: true
    required: false
    converse_label: Supports
    between: {CLAIM: [LIT]}
  rivalry: {field: rivals, converse: rivals, many: true, required: false, between: {CLAIM: CLAIM}}
  pairing:
    {field: leads, converse: trails, complete: true, many: true, required: false,
     between: {CLAIM: CLAIM}}
  succession:
    {field: superseded_by, many: true, required: false, between: {CLAIM: CLAIM, LIT: [LIT, FAR]}}
fields:
  status:
    vocabulary: beliefs
    groups:
      citable: {tags: [Active, Lost]}
      retired: {tags: [Lost, Rejected, Superseded]}
  label: {unique: true, blurb: A short name.}
  strand: {vocabulary: strands, many: true, required: true}
remotes: {FAR: {name: Another record}}
journals: {log: {dir: log, output: docs/log}}
lint: {fail_on: [early]}
patterns:
  early:
    match: "(c:CLAIM {status: 'Active'})-[:rests_on]->(p:CLAIM {status: 'Proposed'})"
    report: true
  weak-base:
    match: (d:CLAIM)-[:rests_on|grounds]->(p:CLAIM|LIT WHERE p.status IN retired)
    report: true
    acknowledgement: dated
  drawing: (a:CLAIM)-[:rests_on*]->(b:CLAIM)
schemes:
  STRAND:
    dir: record/strands.d
    allocate: filing
    alias: STRAND-{slug}
    heading: '{code} — {title}'
    use: [status]
    fields: {slug: {required: true, unique: true}}
  LIT:
    dir: record/literature.d
    alias: LIT-{first_author}-{published:.4}-{number:03d}
    successor: superseded_by
    use: [status]
    references: {supports: , superseded_by: {}}
    field_groups: {locator: {fields: [isbn, issn], require: at-most-one}}
    fields:
      tags: {vocabulary: topics, many: true, groups: {main: {require: at-most-one}}}
      main_topic: {derive: '{tags[0]}'}
  CLAIM:
    dir: record/claims.d
    successor: superseded_by
    use: [status, label, strand]
    references:
      rests_on:
      superseded_by:
        required_when: {status: [Superseded]}
        forbidden_when: {status: [Active]}
    fields:
      strand: {required: false}
      priority: {type: integer, min: -5, max: 9, default: 3}
"""


def write_luria_record(book):
    """Write the settings, STRAND-001, LIT-001, and CLAIM-001 to CLAIM-003 without links."""
    book.write_file("luria.yaml", SETTINGS)
    book.write_file(
        "record/strands.d/STRAND-001.md",
        "---\ntitle: Sea\nstatus: Active\nslug: open-sea\n---\n# STRAND-001 — Sea\n",
    )
    book.write_entry("LIT-001", "first_author: Example; published: '2020-03-01'")
    for number in (1, 2, 3):
        book.write_entry(f"CLAIM-00{number}", f"label: Label {number}")
    return book


def list_typed_links(book):
    rows = book.record.sql(
        "SELECT source, relation, target FROM link WHERE relation != 'cites'"
    ).rows
    return sorted(" ".join(row) for row in rows)
