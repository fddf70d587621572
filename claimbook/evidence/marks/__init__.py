"""Verdicts computed from receipts and criteria."""
