"""Forking workers from a server that has already imported torch, or loaded a model.

Every script starts in a plain worker. When it reaches an expensive step, `triggers` offers that
step to the parent process, which may restart the script in a fork of a server that has run it.
"""
