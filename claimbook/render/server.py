"""Serves the site on loopback, and reloads an open page when its content changes."""

import hashlib
import html
import mimetypes
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode

lazy import watchfiles

from claimbook.record.filesystem import layout
from claimbook.record.store.database import Store
from claimbook.render.live_site import LiveSite, MissingFileError
from claimbook.render.search_index import MANIFEST_FILENAME
from claimbook.render.site_files import ASSET_FILENAMES
from claimbook.schema.errors import InputError

# A mark can depend on files outside the record, which produce no event.
_MARK_CHECK_INTERVAL_SECONDS = 15.0
# Limits the renders that a continuously written file, such as a log, can cause.
_COOLDOWN_SECONDS = 3.0
_EDITED_SUFFIXES = {".md", ".yaml", ".yml", ".j2", ".css", ".js", ".py"}  # these have no cooldown
_WATCH_TIMEOUT_MS = 300
_WATCH_STEP_MS = 25
_IGNORED_DIRECTORIES = {layout.CACHE, ".git"}
# A hidden tab does not poll, because a browser opens only six connections to a host.
_RELOAD_SCRIPT = b"""{
const url = "/live/wait" + new URL(document.currentScript.src).search;
let controller;
const pollServer = async () => {
  controller?.abort();
  const { signal } = (controller = new AbortController());
  while (!document.hidden && !signal.aborted) {
    try {
      if ((await (await fetch(url, { signal })).text()) === "changed") return location.reload();
    } catch {
      await new Promise((resolve) => setTimeout(resolve, 1000));
    }
  }
};
document.addEventListener("visibilitychange", pollServer);
pollServer();
}
"""
_ERROR_PAGE = """<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<link rel="icon" href="data:,">
<title>{heading}</title>
<main style="max-width: 45rem; margin: 3rem auto; padding: 1rem; font: 1rem/1.5 system-ui">
<h1>{heading}</h1>
<p role="alert" style="white-space: pre-wrap; overflow-wrap: anywhere">{message}</p>
<p>This page reloads when that changes. <a href="/">Home</a></p>
</main>
"""


class _Response(NamedTuple):
    status: HTTPStatus
    data: bytes
    digest: str = ""  # of a page and of the files that it loads


class _SiteServer(ThreadingHTTPServer):
    def __init__(self, port: int, site: LiveSite) -> None:
        self._site, self.stop_event = site, threading.Event()
        self._change_condition, self._change_count = threading.Condition(), 0
        self._next_mark_check = time.monotonic() + _MARK_CHECK_INTERVAL_SECONDS
        super().__init__(("127.0.0.1", port), _RequestHandler)

    def build_response(self, filename: str) -> _Response:
        """Return a file of the site, or else a page that says why it is unavailable."""
        try:
            if self.stop_event.is_set():
                raise InputError("The record is no longer watched for changes.")
            self._check_marks()
            data = self._site.get_file(filename)
            if not filename.endswith(".html"):
                return _Response(HTTPStatus.OK, data)
            loaded = [*ASSET_FILENAMES, *([MANIFEST_FILENAME] if filename == "search.html" else [])]
            digest = hashlib.sha256(b"".join([data, *map(self._site.get_file, loaded)]))
            return _Response(HTTPStatus.OK, data, digest.hexdigest())
        except MissingFileError as error:
            return _build_error_page(HTTPStatus.NOT_FOUND, "No such page", error)
        except (InputError, OSError) as error:
            status = HTTPStatus.INTERNAL_SERVER_ERROR
            return _build_error_page(status, "This page cannot be rendered", error)

    def wait_for_change(self, filename: str, digest: str) -> bool:
        """Return whether the page differs from `digest`, or False after a change or a timeout."""
        change_count = self._change_count
        if self.build_response(filename).digest != digest:
            return True
        with self._change_condition:
            self._change_condition.wait_for(
                lambda: self._change_count != change_count, _MARK_CHECK_INTERVAL_SECONDS
            )
        return False  # the page asks again if it is still open

    def watch_record(self, root: Path) -> None:
        """Invalidate the site after each change under `root`, until `stop_event` is set."""
        # The first invalidation is unconditional: it covers changes made before the watch began.
        is_pending, cooldown_end = True, 0.0
        try:
            for paths in _watch_directory(root, self.stop_event):
                is_pending = is_pending or bool(paths)
                is_edit = any(path.suffix.lower() in _EDITED_SUFFIXES for path in paths)
                if is_edit or (is_pending and time.monotonic() >= cooldown_end):
                    self._invalidate_site()
                    is_pending, cooldown_end = False, time.monotonic() + _COOLDOWN_SECONDS
        finally:
            self.stop_event.set()

    def _check_marks(self) -> None:
        if time.monotonic() >= self._next_mark_check:
            if self._site.have_marks_changed():
                self._invalidate_site()
            self._next_mark_check = time.monotonic() + _MARK_CHECK_INTERVAL_SECONDS

    def _invalidate_site(self) -> None:
        self._site.invalidate_files()
        with self._change_condition:
            self._change_count += 1
            self._change_condition.notify_all()


def _build_error_page(status: HTTPStatus, heading: str, error: Exception) -> _Response:
    page = _ERROR_PAGE.format(heading=heading, message=html.escape(str(error)))
    data = page.encode(errors="replace")
    return _Response(status, data, hashlib.sha256(data).hexdigest())


def _watch_directory(root: Path, stop_event: threading.Event) -> Iterator[list[Path]]:
    """Yield the paths that changed under `root`, after each batch of events or timeout."""
    # The watch fails on an undecodable filename, and at the system's limit of watches.
    with suppress(OSError, RuntimeError):
        for changes in watchfiles.watch(
            root,
            watch_filter=None,  # a filtered batch would restart the timeout without yielding
            step=_WATCH_STEP_MS,
            debounce=_WATCH_TIMEOUT_MS,
            stop_event=stop_event,
            rust_timeout=_WATCH_TIMEOUT_MS,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        ):
            paths = (Path(path.removeprefix(str(root))) for _, path in changes)
            yield [path for path in paths if _IGNORED_DIRECTORIES.isdisjoint(path.parts)]
    while not stop_event.wait(_WATCH_TIMEOUT_MS / 1000):
        yield [Path()]


class _RequestHandler(BaseHTTPRequestHandler):
    server: _SiteServer

    def do_GET(self) -> None:
        """Serve a file of the site or a live-reload endpoint."""
        # Checking the Host header prevents DNS rebinding.
        if self.headers.get("Host", "").partition(":")[0] not in ("127.0.0.1", "localhost"):
            return self.send_error(HTTPStatus.FORBIDDEN)
        filename, _, query = self.path[1:].partition("?")
        filename = filename or "index.html"
        if filename == "live/reload.js":
            return self._send_data(filename, _RELOAD_SCRIPT)
        if filename == "live/wait":
            parameters = dict(parse_qsl(query))
            page, digest = parameters.get("page", ""), parameters.get("digest", "")
            has_changed = self.server.wait_for_change(page, digest)
            return self._send_data(filename, b"changed" if has_changed else b"unchanged")
        status, data, digest = self.server.build_response(filename)
        if not digest:
            return self._send_data(filename, data)
        query = html.escape(urlencode({"page": filename, "digest": digest}))
        reload_tag = f'<script src="/live/reload.js?{query}"></script>'.encode()
        return self._send_data("page.html", data + reload_tag, status)

    def _send_data(self, filename: str, data: bytes, status: HTTPStatus = HTTPStatus.OK) -> None:
        content_type = mimetypes.guess_file_type(filename)[0] or "text/plain"
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", f"{content_type}; charset=utf-8")
            self.send_header("Cache-Control", "no-store")
            self.send_header("Cross-Origin-Resource-Policy", "same-origin")
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_: object) -> None:
        """Suppress the request log."""


@contextmanager
def serve_site(port: int, store: Store) -> Iterator[str]:
    """Serve the site on loopback until the `with` block ends, and yield its URL.

    Args:
        port: The TCP port, or 0 for any free one.
        store: The store of the record, whose root is watched for changes.

    Raises:
        InputError: If `port` cannot be bound.
    """
    try:
        server = _SiteServer(port, LiveSite(store))
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot listen on port {port} ({error}): choose another") from None
    with server:
        # Before any thread starts, so that a first index can fork. Pages show its errors.
        with suppress(InputError, OSError):
            store.sync_index()
        watcher = threading.Thread(target=server.watch_record, args=[store.root], daemon=True)
        watcher.start()
        threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()
            server.stop_event.set()
            watcher.join()
