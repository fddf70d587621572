"""Names and digests of a run's inputs. Imports neither pydantic nor sqlmodel."""
