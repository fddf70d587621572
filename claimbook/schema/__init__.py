"""Data models for entries, claims, bindings, receipts and verdicts. No I/O."""
