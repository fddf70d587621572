"""GET requests to a metadata service, with its rate limit, retries and a size limit."""

import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http.client import HTTPException, IncompleteRead
from pathlib import Path
from typing import Any, NamedTuple
from urllib import request
from urllib.error import HTTPError

from filelock import FileLock

from claimbook.record.filesystem.file_io import MAX_BYTES
from claimbook.schema.errors import InputError

_TIMEOUT_SECONDS = 30  # for each network operation, and for reading a whole body
_MAX_ATTEMPTS = 4
_MAX_RETRY_SECONDS = 120
_RETRY_STATUSES = {408, 429, 500, 502, 503, 504}


class Response(NamedTuple):
    status: int
    content_type: str
    body: bytes


class HttpClient:
    """Sends one request at a time, `interval_seconds` apart, even from several processes.

    `state_path` is a file whose modification time is that of the most recent request.
    """

    def __init__(self, service: str, interval_seconds: float, state_path: Path) -> None:
        self._service, self._interval_seconds = service, interval_seconds
        self._state_path = state_path
        self._refusal: InputError | None = None
        # Unlike `build_opener`, this has no handler for FTP, to which a redirect could lead.
        self._opener = request.OpenerDirector()
        for handler in (
            *(request.ProxyHandler, request.HTTPHandler, request.HTTPSHandler),
            *(request.HTTPRedirectHandler, request.HTTPErrorProcessor),
            *(request.HTTPDefaultErrorHandler, request.UnknownHandler),
        ):
            self._opener.add_handler(handler())

    def fetch_url(self, url: str, accept: str) -> Response:
        """Return the response after redirects, retrying network errors and temporary statuses.

        Raises:
            InputError: If every attempt fails, or the body is too large. Once the service has
                refused with status 429, later calls fail without a request.
        """
        if self._refusal:
            raise self._refusal
        headers = {"Accept": accept, "User-Agent": "claimbook"}
        with FileLock(self._state_path.with_suffix(".lock")):
            for attempt in range(1, _MAX_ATTEMPTS + 1):
                status, retry_seconds = 0, 2.0**attempt
                self._wait_for_interval()
                try:
                    with self._open_url(request.Request(url, headers=headers)) as response:
                        status = response.status
                        if status not in _RETRY_STATUSES:
                            content_type = response.headers.get_content_type()
                            return Response(status, content_type, self._read_body(response))
                        requested_seconds = _parse_retry_after(response.headers["Retry-After"])
                        retry_seconds = max(retry_seconds, requested_seconds)
                        cause = f"HTTP status {status}"
                except (OSError, HTTPException, ValueError) as error:
                    cause = str(getattr(error, "reason", error))
                finally:
                    self._state_path.touch()
                if retry_seconds > _MAX_RETRY_SECONDS:
                    cause += f"; it asks to retry after {retry_seconds:.0f} seconds"
                    break
                if attempt < _MAX_ATTEMPTS:
                    time.sleep(retry_seconds)
        failure = InputError(f"the request to {self._service} failed: {cause}")
        if status == 429 or retry_seconds > _MAX_RETRY_SECONDS:
            self._refusal = failure
        raise failure

    def _wait_for_interval(self) -> None:
        with suppress(FileNotFoundError):
            elapsed_seconds = max(time.time() - self._state_path.stat().st_mtime, 0)
            if elapsed_seconds < self._interval_seconds:
                time.sleep(self._interval_seconds - elapsed_seconds)

    def _open_url(self, http_request: request.Request) -> Any:
        try:
            return self._opener.open(http_request, timeout=_TIMEOUT_SECONDS)
        except HTTPError as error:  # it is also a response
            return error

    def _read_body(self, response: Any) -> bytes:
        body, deadline = bytearray(), time.monotonic() + _TIMEOUT_SECONDS
        while chunk := response.read1(2**16):
            body += chunk
            if len(body) > MAX_BYTES:
                limit = f"{MAX_BYTES // 2**20} MiB"
                raise InputError(f"the response of {self._service} is over the limit of {limit}")
            if time.monotonic() > deadline:
                raise TimeoutError(f"the response took over {_TIMEOUT_SECONDS} seconds")
        if response.length:  # `read1` does not check for a truncated body
            raise IncompleteRead(bytes(body), response.length)
        return bytes(body)


def _parse_retry_after(header: str | None) -> float:
    """Return the seconds that a Retry-After header asks to wait, or 0 if it is invalid."""
    with suppress(ValueError, OverflowError):
        return float(int(header or 0))
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(header or "").timestamp() - time.time()
    return 0
