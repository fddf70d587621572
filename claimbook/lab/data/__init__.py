"""The default facts and word lists."""
