"""Renders entries and their marks as Markdown and HTML. It never runs the record's code."""
