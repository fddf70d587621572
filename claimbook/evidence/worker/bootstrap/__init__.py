"""A directory on `PYTHONPATH`, so that every Python process of a run loads its hooks."""
