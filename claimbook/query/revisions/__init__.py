"""Comparing a record between git revisions."""
