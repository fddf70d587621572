"""Runners, which decide what a worker runs. There is one for each kind of binding."""
