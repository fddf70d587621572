"""Observing a run's file accesses.

A tracer reports each access to an `AccessRecorder` before it happens. `system_calls` sees every
process of the run. `audit_hooks` is the fallback, and sees only the worker's own Python code.
"""
