"""The tables of the search index.

A document is an entry or a claim row. The indexer only queues the entries that change, through
triggers. A search then updates the tables that it reads, so other commands do not pay for them.
"""

_TOKENIZER = "unicode61 remove_diacritics 2"

TEXT_COLUMNS = "id, title, field_text, body"

STATEMENTS = (
    "CREATE TABLE search_queue (entry_id TEXT PRIMARY KEY) WITHOUT ROWID",
    *(
        f"""CREATE TRIGGER search_after_{event} AFTER {event} ON entry
        BEGIN INSERT OR IGNORE INTO search_queue VALUES ({row}.id); END"""
        for event, row in (("insert", "new"), ("delete", "old"))
    ),
    # `generation` is a random value that changes with the set of documents.
    "CREATE TABLE search_state (generation BLOB, model_revision TEXT)",
    "INSERT INTO search_state VALUES (randomblob(16), '')",
    # A number is never reused, so an index lacks exactly the documents above its highest one.
    """CREATE TABLE search_document (
        number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT, entry_id TEXT
    )""",
    "CREATE INDEX ix_search_document_entry ON search_document (entry_id)",
    f"CREATE VIRTUAL TABLE search_text USING fts5({TEXT_COLUMNS}, tokenize='porter {_TOKENIZER}')",
    # Prefixes need unstemmed words: `generaliz` is no prefix of the stem `gener`.
    f"""CREATE VIRTUAL TABLE search_unstemmed USING fts5(
        {TEXT_COLUMNS}, content=search_text, tokenize='{_TOKENIZER}'
    )""",
    "CREATE TABLE search_vector (number INTEGER PRIMARY KEY, vector BLOB)",
)
