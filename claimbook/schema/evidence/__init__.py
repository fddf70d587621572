"""Bindings, receipts, verdicts and marks: the data types of evidence."""
