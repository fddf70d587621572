"""Parsers and serializers for a record's files."""
