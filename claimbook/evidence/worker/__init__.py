"""Code that runs in a script's process. Imports neither pydantic nor sqlmodel."""
