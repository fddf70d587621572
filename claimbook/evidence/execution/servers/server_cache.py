"""The idle fork servers of one `verify` command."""

import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path

lazy import psutil

from claimbook.evidence.execution.servers.fork_server import ForkServer
from claimbook.evidence.worker.protocol import (
    Message,
    PreloadStep,
    Request,
    encode_message,
)
lazy from claimbook.evidence.execution.servers.preloaded_server import PreloadedServer

type _Acquired = tuple[PreloadedServer, list[Message]]  # and the events of its steps

_MEMORY_FRACTION = 0.25
_CONTAINER_LIMIT_PATH = Path("/sys/fs/cgroup/memory.max")


class ServerCache:
    """A server runs one job at a time, so a thread acquires it, and later releases it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._plain_servers: list[ForkServer] = []
        self._preloaded_servers: list[PreloadedServer] = []  # the least recently used first
        self._failed_steps: set[bytes] = set()

    @cached_property
    def _max_idle_bytes(self) -> float:
        byte_count = psutil.virtual_memory().available
        with suppress(OSError, ValueError):
            byte_count = min(byte_count, int(_CONTAINER_LIMIT_PATH.read_text()))
        return _MEMORY_FRACTION * byte_count

    def acquire_plain(self, environment: Mapping[str, str]) -> ForkServer:
        """Return a server that has `environment`, and has run nothing."""
        with self._lock:
            while self._plain_servers:
                server = self._plain_servers.pop()
                if server.environment == environment and server.is_current():
                    return server
                server.close()
        return ForkServer(environment)

    def acquire_preloaded(
        self,
        environment: Mapping[str, str],
        steps: list[PreloadStep],
        local_modules: list[str],
        request: Request,
        should_stop: Callable[[], bool],
    ) -> _Acquired | None:
        """Return a server that has run `steps` without importing `local_modules`, and its events.

        A new one is started if none is idle. Returns None if the job must run the last step itself.
        """
        acquired = self._take_idle(environment, steps) or self._start_preloaded(
            environment, steps, request, should_stop
        )
        if acquired and acquired[0].has_imported(set(local_modules)):
            self.release_server(acquired[0])
            return None
        return acquired

    def _take_idle(
        self, environment: Mapping[str, str], steps: list[PreloadStep]
    ) -> _Acquired | None:
        with self._lock:
            for server in reversed(self._preloaded_servers.copy()):
                if server.environment == environment and (events := server.replay_events(steps)):
                    self._preloaded_servers.remove(server)
                    if server.is_current():
                        return server, events
                    server.close()
        return None

    def _start_preloaded(
        self,
        environment: Mapping[str, str],
        steps: list[PreloadStep],
        request: Request,
        should_stop: Callable[[], bool],
    ) -> _Acquired | None:
        if (key := b"".join(map(encode_message, steps))) in self._failed_steps:
            return None
        max_bytes = self._max_idle_bytes  # measured before the first server takes its share
        with ExitStack() as cleanup:
            server = PreloadedServer(environment, steps, request)
            cleanup.callback(server.close)
            is_ready = server.run_steps(should_stop) and server.private_bytes <= max_bytes
            if is_ready and (events := server.replay_events(steps)):
                cleanup.pop_all()
                return server, events
        self._failed_steps.add(key)
        return None

    def release_server(self, server: ForkServer) -> None:
        """Keep `server` for another job, if it is reusable and memory allows."""
        with self._lock:
            if not server.is_reusable:
                server.close()
            elif not server.steps:
                self._plain_servers.append(server)
            else:
                assert isinstance(server, PreloadedServer)
                servers = self._preloaded_servers
                servers.append(server)
                while sum(idle.private_bytes for idle in servers) > self._max_idle_bytes:
                    servers.pop(0).close()

    def close(self) -> None:
        for servers in (self._plain_servers, self._preloaded_servers):
            while servers:
                servers.pop().close()
