"""Paths, atomic writes and multi-file transactions."""
