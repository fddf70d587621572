"""Text, JSON and CSV output."""
