"""Patches, ablations and the search for subspaces."""
