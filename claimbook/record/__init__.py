"""A record's files, and the SQLite store that indexes them."""
