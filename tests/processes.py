"""Helpers for tests that start processes and poll their state."""

import subprocess
import sys
import time
from contextlib import suppress

import pytest

# Restores the SIGINT handler: pytest inherits SIG_IGN if it runs as a shell's background job.
_RESTORE_SIGINT = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
CLAIMBOOK = [sys.executable, "-c", f"{_RESTORE_SIGINT}; import claimbook.cli as c; c.main()"]
TIMEOUT_SECONDS = 60
POLL_INTERVAL_SECONDS = 0.05


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


def wait_until(predicate):
    """Poll `predicate` and return its first truthy result. Retry on OSError and ValueError."""
    for _ in range(round(TIMEOUT_SECONDS / POLL_INTERVAL_SECONDS)):
        with suppress(OSError, ValueError):
            if result := predicate():
                return result
        time.sleep(POLL_INTERVAL_SECONDS)
    pytest.fail(f"predicate {predicate!r} was not true within {TIMEOUT_SECONDS} s")
