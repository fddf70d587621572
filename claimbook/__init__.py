"""A knowledge record that links notes, claims and evidence."""

from claimbook.schema.errors import InputError

# Lazy, so that `--help` and evidence scripts import neither pydantic nor sqlmodel.
lazy from claimbook.api import Record

__all__ = ["InputError", "Record"]
