"""Forward passes: resumed from a stored pass, or under TransformerLens hooks."""
