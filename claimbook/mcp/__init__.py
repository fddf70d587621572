"""The Model Context Protocol server. Each tool calls `Record` and serializes the result."""
