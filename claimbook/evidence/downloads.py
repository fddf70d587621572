"""Downloading a file that is pinned by its digest."""

import hashlib
import re
import shutil
import tempfile
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit
lazy from http.client import HTTPException
lazy from urllib.request import urlopen

_TIMEOUT_SECONDS = 60


class DownloadError(OSError):
    """A download failed or had another digest, so the run cannot start."""

    cannot_start = True


def download_file(url: str, sha256: str, cache_directory: Path) -> Path:
    """Return the path under `cache_directory` of the file with digest `sha256`.

    The file is fetched from `url` unless an intact copy is cached.

    Raises:
        ValueError: If `url` is not HTTP or HTTPS, or `sha256` is not a SHA-256 digest.
        DownloadError: If the request fails, or its content has another digest.
    """
    address = urlsplit(url)
    if address.scheme not in ("http", "https"):
        raise ValueError(f"url must use http or https, got {address.scheme!r}")
    if not re.fullmatch("[0-9a-f]{64}", sha256 := sha256.lower()):
        raise ValueError(f"sha256 must be 64 hexadecimal digits, got {sha256!r}")
    filename = PurePosixPath(address.path).name.lstrip(".")[-100:] or "download"
    path = cache_directory / sha256 / filename
    if path.is_file() and _hash_file(path) == sha256:
        return path
    source = f"{filename} from {address.hostname}"  # the full URL may contain a token
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as directory:
        partial_path = Path(directory, filename)
        try:
            with (
                urlopen(url, timeout=_TIMEOUT_SECONDS) as response,
                partial_path.open("wb") as file,
            ):
                shutil.copyfileobj(response, file)
        except (OSError, HTTPException) as error:
            raise DownloadError(f"Cannot download {source}: {error}") from error
        if (digest := _hash_file(partial_path)) != sha256:
            raise DownloadError(f"Expected sha256 {sha256} for {source}, got {digest}.")
        partial_path.replace(path)
    return path


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
