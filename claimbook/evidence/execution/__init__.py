"""Planning and running evidence jobs."""
