"""The context and markup of individual pages."""
