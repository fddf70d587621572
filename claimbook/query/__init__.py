"""Read-only queries that combine entries with their marks."""
