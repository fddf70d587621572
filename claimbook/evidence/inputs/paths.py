"""The names that receipts give to paths."""

import os
import re
from pathlib import Path

# A byte that is not UTF-8 is written as U+FFFD and two hexadecimal digits, and so is U+FFFD itself.
_NEEDS_ESCAPE = re.compile("[\udc80-\udcff\ufffd]")
_ESCAPED_BYTES = re.compile("(?:\ufffd[0-9a-f]{2})+")


def escape_name(name: str) -> str:
    """Return `name` as valid Unicode, reversibly."""
    return _NEEDS_ESCAPE.sub(
        lambda match: "".join(f"\ufffd{byte:02x}" for byte in os.fsencode(match[0])), name
    )


def _unescape_name(name: str) -> str:
    return _ESCAPED_BYTES.sub(
        lambda match: os.fsdecode(bytes.fromhex(match[0].replace("\ufffd", ""))), name
    )


def is_outside_project(name: str) -> bool:
    """Return whether the recorded `name` lies outside the project root."""
    return name == "~" or name.startswith(("~/", "/"))


def is_under(path: str, directory: str) -> bool:
    """Return whether the normalized `path` is `directory` or lies under it."""
    return f"{path}/".startswith(f"{directory.rstrip('/')}/")


def normalize_path(path: str) -> str:
    """Normalize the absolute `path`. Symbolic links are resolved only up to its last `..`."""
    if "/." not in path and "//" not in path:
        return path.rstrip("/") or "/"
    head, parent, tail = f"{path}/".rpartition("/../")
    if parent:
        path = f"{os.path.realpath(head + parent)}/{tail}"
    return os.path.normpath("/" + path.lstrip("/"))


class PathMapper:
    """Converts between absolute paths and the names that are valid in any clone of the project."""

    def __init__(self, root: Path, project_root: Path | None = None) -> None:
        """`root` is the record's directory. Only `to_name` needs `project_root`."""
        self.root, self.project_root = root, project_root or root
        self._homes = str(Path.home()), os.path.realpath(Path.home())

    def to_name(self, path: str | Path) -> str:
        """Return the name of the normalized, absolute `path`."""
        path = str(path)
        if is_under(path, str(self.project_root)):
            name = os.path.relpath(path, self.root)
            return escape_name(f"./{name}" if is_outside_project(name) else name)
        for home in self._homes:
            if home != "/" and is_under(path, home):
                return escape_name(f"~{path.removeprefix(home)}")
        return escape_name(path)

    def to_path(self, name: str) -> Path:
        """Return the absolute path of `name` on this machine."""
        name = _unescape_name(name)
        if name == "~" or name.startswith("~/"):
            return Path(self._homes[0], name[2:])
        return Path(os.path.normpath(self.root / name))
