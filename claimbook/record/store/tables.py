"""The store's tables. A row belongs to one file by its `path` or `entry_id`, if it has one."""

from typing import Any, ClassVar

from sqlalchemy import JSON, Connection, MetaData, String, column, table
from sqlmodel import Field, SQLModel

from claimbook.record.store.search import schema as search_schema

# Increment when the tables or the parsing of files change. A store of another version is rebuilt.
VERSION = 17

_CLUSTERED = {"sqlite_with_rowid": False}  # stored by primary key, which saves an index


class Table(SQLModel):
    # Not sqlmodel's shared metadata, which belongs to the program that imports claimbook.
    metadata: ClassVar[MetaData] = MetaData()
    model_config = {"defer_build": True}  # no instance is ever validated


class FileRow(Table, table=True):
    __tablename__ = "file"
    __table_args__ = _CLUSTERED
    path: str = Field(primary_key=True)
    signature: str
    role: str
    subject: str = Field(index=True)


class KindRow(Table, table=True):
    """A kind with which the files were indexed, and the digest of its settings."""

    __tablename__ = "kind"
    name: str = Field(primary_key=True)
    settings: str


class EntryRow(Table, table=True):
    __tablename__ = "entry"
    id: str = Field(primary_key=True)
    kind: str
    number: int | None
    title: str
    status: str
    standing: str
    is_public: bool
    byline: str
    date: str  # YYYY-MM-DD, or empty
    path: str = Field(index=True)
    tags: list[str] = Field(sa_type=JSON)
    fields: dict[str, Any] = Field(sa_type=JSON)
    field_text: str
    body: str


class ClaimRow(Table, table=True):
    __tablename__ = "claim"
    id: str = Field(primary_key=True)
    entry_id: str = Field(index=True)
    text: str
    strength: str
    strength_text: str
    support: str
    page: str
    quote: str
    remark: str


class ReferenceRow(Table, table=True):
    """An occurrence of an id in an entry, before former ids are resolved."""

    __tablename__ = "reference"
    __table_args__ = _CLUSTERED
    entry_id: str = Field(primary_key=True)
    position: int = Field(primary_key=True)
    line: int
    field: str
    relation: str
    is_converse: bool  # the link runs from `target_id` to `entry_id`
    target_id: str
    row_suffix: str  # such as ".C2"
    has_allowed_prefix: bool  # `target_id` starts with a kind that `field` allows


class FileReferenceRow(Table, table=True):
    """An occurrence of an id in a journal file, or in an entry that could not be parsed."""

    __tablename__ = "file_reference"
    __table_args__ = _CLUSTERED
    path: str = Field(primary_key=True)
    position: int = Field(primary_key=True)
    entry_id: str = Field(index=True)  # empty in a journal
    line: int
    field: str
    relation: str
    is_converse: bool
    target_id: str = Field(index=True)
    row_suffix: str


class DirectiveRow(Table, table=True):
    __tablename__ = "directive"
    __table_args__ = _CLUSTERED
    entry_id: str = Field(primary_key=True)
    position: int = Field(primary_key=True)
    name: str
    target_id: str
    first_line: int
    last_line: int
    until: str


class IdentifierRow(Table, table=True):
    """A value that must be unique: a former id, an alias, a paper id or a unique field."""

    __tablename__ = "identifier"
    __table_args__ = _CLUSTERED
    entry_id: str = Field(primary_key=True)
    scheme: str = Field(primary_key=True)
    value: str = Field(primary_key=True, index=True)
    line: int


class FindingRow(Table, table=True):
    """A `check` finding that depends on a single entry."""

    __tablename__ = "finding"
    id: int | None = Field(default=None, primary_key=True)
    rule: str
    severity: str
    path: str = Field(index=True)
    line: int | None
    message: str


class BindingRow(Table, table=True):
    __tablename__ = "binding"
    claim_id: str = Field(primary_key=True)
    entry_id: str = Field(index=True)
    script: str
    definition: str
    path: str = Field(index=True)
    line: int
    name: str = Field(primary_key=True)


class RunRow(Table, table=True):
    __tablename__ = "run"
    path: str = Field(primary_key=True)
    claim_id: str = Field(index=True)
    entry_id: str = Field(index=True)
    started: str
    seconds: float
    profile: str
    error: str | None
    control: str
    receipt: str
    evidence_name: str


class AcceptanceRow(Table, table=True):
    """An accepted rewording of a claim."""

    __tablename__ = "acceptance"
    path: str = Field(primary_key=True)
    claim_id: str
    entry_id: str = Field(index=True)
    definition: str


class MeasurementRow(Table, table=True):
    __tablename__ = "measurement"
    path: str = Field(primary_key=True)
    name: str = Field(primary_key=True)
    value: float
    low: float | None
    high: float | None


class ProblemRow(Table, table=True):
    """A file, or a part of one, that could not be read."""

    __tablename__ = "problem"
    id: int | None = Field(default=None, primary_key=True)
    role: str
    rule: str
    subject: str
    entry_id: str = Field(index=True)
    path: str = Field(index=True)
    line: int | None
    message: str
    is_whole_file: bool


class CacheRow(Table, table=True):
    __tablename__ = "cache"
    subject: str = Field(primary_key=True)
    cache_key: str
    value: str


ALIAS = table("alias", column("id", String), column("entry_id", String))
FORMER = table("former", column("id", String), column("entry_id", String))
LINK = table(
    "link", *(column(name, String) for name in ("source", "relation", "target", "target_entry"))
)
ENTRY_CLAIM = table(
    "entry_claim", *(column(field.name, String) for field in Table.metadata.tables["claim"].columns)
)
RESOLVED = table(
    "resolved",
    *(column(field.name, field.type) for field in Table.metadata.tables["reference"].columns),
    column("target_entry", String),
)

# Former ids and aliases are resolved at query time, because they depend on other files.
# So are the name keys of wikilinks, which start with `[`. One that names no entry is not a link.
# An entry of another kind than CLAIM is a claim only while it has a binding or a receipt.
_VIEWS = """
CREATE VIEW alias AS
SELECT value AS id, entry_id, scheme FROM identifier AS alias
WHERE scheme IN ('formerly', 'name', 'alias')
AND NOT EXISTS (SELECT 1 FROM file WHERE subject = alias.value AND role = 'entry')
AND NOT EXISTS (
    SELECT 1 FROM identifier
    WHERE value = alias.value AND scheme = alias.scheme AND entry_id != alias.entry_id
);

CREATE VIEW former AS SELECT id, entry_id FROM alias WHERE scheme != 'alias';

CREATE VIEW resolved AS
SELECT reference.*, target_id AS target_entry FROM reference
WHERE NOT EXISTS (SELECT 1 FROM alias WHERE id = target_id) AND target_id NOT GLOB '[[]*'
UNION ALL
SELECT reference.*, alias.entry_id FROM reference JOIN alias ON alias.id = target_id;

CREATE VIEW link AS
SELECT entry_id AS source, relation, target_entry || row_suffix AS target, target_entry
FROM resolved WHERE NOT is_converse AND (relation != 'cites' OR target_entry != entry_id)
UNION
SELECT target_entry, relation, entry_id, entry_id FROM resolved WHERE is_converse;

CREATE VIEW entry_claim AS
WITH subject(id) AS (
    SELECT claim_id FROM binding UNION SELECT claim_id FROM run
    UNION SELECT subject FROM problem WHERE role = 'receipt'
    OR role = 'binding' AND NOT (is_whole_file AND subject GLOB 'NOTE-*')
)
SELECT id, id AS entry_id,
    coalesce(nullif(trim(json_extract(fields, '$.statement')), ''), title) AS text,
    'ungraded' AS strength, '' AS strength_text, '' AS support,
    '' AS page, '' AS quote, '' AS remark
FROM entry WHERE kind != 'CLAIM' AND id IN (
    SELECT coalesce((SELECT entry_id FROM former WHERE former.id = subject.id), id) FROM subject
);

CREATE INDEX ix_file_role ON file (role, subject);

CREATE INDEX ix_entry_metadata
ON entry (kind, standing, id, status, number, path, is_public, date, byline, tags, title);

CREATE INDEX ix_reference_target ON reference (target_id);

CREATE INDEX ix_reference_row ON reference (target_id, row_suffix) WHERE row_suffix != '';

CREATE INDEX ix_reference_typed ON reference (
    relation, entry_id, position, line, field, is_converse, target_id, row_suffix,
    has_allowed_prefix
) WHERE relation != 'cites'
"""


def create_schema(connection: Connection) -> None:
    """Create the tables, views and indexes in an empty database."""
    Table.metadata.create_all(connection, checkfirst=False)
    for statement in (*_VIEWS.split(";"), *search_schema.STATEMENTS):
        connection.exec_driver_sql(statement)
    connection.exec_driver_sql(f"PRAGMA user_version = {VERSION}")
