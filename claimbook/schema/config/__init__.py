"""Record settings, and the vocabulary of kinds and relations that they define."""
