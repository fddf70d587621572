"""Ending a worker without finalizing every module, which takes over a second after torch."""

import atexit
import gc
import os
import socket
import sys
import threading
from contextlib import suppress
from itertools import takewhile

from claimbook.evidence.worker.bootstrap.sitecustomize import is_library_module

_DESCRIPTOR_COUNT = 4  # the standard streams, and the directory that lists them


def exit_early(last_module: str, channel: socket.socket) -> None:
    """Join threads, call exit handlers, close `channel`, finalize the project's modules and exit.

    `last_module` was the last key of `sys.modules` before the run. The function returns if a file
    is still open, since only the interpreter's own shutdown is sure to flush it.
    """
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    channel.close()
    if _has_open_file():  # a collection may close a file before its buffer is flushed
        return
    for name in list(takewhile(last_module.__ne__, reversed(sys.modules))):
        if not is_library_module(sys.modules.get(name)):
            del sys.modules[name]
    gc.collect()
    with suppress(Exception):  # the script may have closed or replaced a stream
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(0)


def _has_open_file() -> bool:
    try:
        return len(os.listdir("/dev/fd")) != _DESCRIPTOR_COUNT
    except OSError:
        return True
