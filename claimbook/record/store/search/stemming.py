"""The Porter stems that keyword search uses, for indexes outside the store."""

import json
import sqlite3
from collections.abc import Sequence
from contextlib import closing


def stem_words(words: Sequence[str]) -> list[str]:
    """Return the stem of each of `words`, which consist of lowercase ASCII letters and digits."""
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(
            """
            CREATE VIRTUAL TABLE document USING fts5(text, tokenize='porter ascii', content='');
            CREATE VIRTUAL TABLE token USING fts5vocab(document, instance)"""
        )
        connection.execute("INSERT INTO document VALUES (?)", [" ".join(words)])
        select_stems = "SELECT json_group_array(term) FROM (SELECT term FROM token ORDER BY offset)"
        stems: list[str] = json.loads(connection.execute(select_stems).fetchone()[0])
    return stems
