"""Command definitions. Each parses its arguments, calls `Record` and prints the result."""
