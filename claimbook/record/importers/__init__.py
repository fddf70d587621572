"""Conversion of external files and identifiers to entries."""
