"""Finding the source files that changed since the previous call, without scanning the record.

Linux queues an inotify event before the system call that caused it returns, so the queue already
holds every completed write when it is read. watchfiles has no such guarantee: its events pass
through another thread.
"""

import os
import stat
import sys
import weakref
from collections import defaultdict
from collections.abc import Hashable
from contextlib import suppress
from pathlib import Path, PurePosixPath

lazy from inotify_simple import INotify, flags

from claimbook.record.filesystem import layout
from claimbook.schema.config.vocabulary import Vocabulary

# Other types, such as NFS and FUSE, can change without a system call on this machine.
_LOCAL_FILESYSTEMS = {
    *("bcachefs", "btrfs", "ext2", "ext3", "ext4"),
    *("f2fs", "overlay", "tmpfs", "xfs", "zfs"),
}


class _UnwatchableError(Exception):
    """Events would not cover every change."""


class SourceWatcher:
    """Reports changes to the files that `layout.scan_source_files` lists. Not thread-safe."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._watch: _Watch | None = None

    def collect_changes(self, vocabulary: Vocabulary) -> set[str] | None:
        """Return the paths that were created, modified or deleted since the previous call.

        None means that they are unknown, and that the caller must scan the record. A change during
        that scan is reported by the next call.
        """
        if self._watch and self._watch.vocabulary == vocabulary:
            with suppress(OSError, _UnwatchableError):
                return self._watch.read_changes()
        self._watch = None
        if sys.platform == "linux":
            with suppress(OSError, _UnwatchableError):  # such as the limit on watches
                self._watch = _Watch(self._root, vocabulary)
        return None


class _Watch:
    """An inotify instance for one fixed set of directories."""

    def __init__(self, root: Path, vocabulary: Vocabulary) -> None:
        self._root, self.vocabulary = root, vocabulary
        self._inotify = INotify()
        weakref.finalize(self, self._inotify.close)
        self._suffixes = layout.list_source_directories(root, vocabulary)
        parents = {str(parent) for path in self._suffixes for parent in PurePosixPath(path).parents}
        self._directories_by_descriptor: dict[int, list[str]] = defaultdict(list)
        # A write through another link, or the replacement of an ancestor, gives no event here.
        self._polled_states = {".": _read_state(root)}
        self._local_devices: set[int] = set()
        directories = {layout.ENTRIES, layout.RECEIPTS, *parents, *self._suffixes}
        for directory in sorted(directories, key=lambda path: (path != ".", path)):
            if (root / directory).is_dir():  # otherwise, its parent reports its creation
                self._add_directory(directory)
        if layout.list_source_directories(root, vocabulary) != self._suffixes:
            raise _UnwatchableError

    def _add_directory(self, directory: str) -> None:
        absolute_path = self._root / directory
        if (device := absolute_path.stat().st_dev) not in self._local_devices:
            if _get_filesystem_type(absolute_path) not in _LOCAL_FILESYSTEMS:
                raise _UnwatchableError
            self._local_devices.add(device)
        mask = flags.MODIFY | flags.ATTRIB | flags.CLOSE_WRITE | flags.CREATE | flags.DELETE
        mask |= flags.MOVED_FROM | flags.MOVED_TO | flags.MOVE_SELF | flags.ONLYDIR
        descriptor = self._inotify.add_watch(absolute_path, mask)
        self._directories_by_descriptor[descriptor].append(directory)
        with os.scandir(absolute_path) as children:
            for child in children:
                if not _is_plain_file(child.path) and not child.is_dir(follow_symlinks=False):
                    self._polled_states[_join_path(directory, child.name)] = _read_state(child.path)

    def read_changes(self) -> set[str]:
        """Drain the queue. Raise `_UnwatchableError` if the directories may have changed."""
        paths = set()
        for event in self._inotify.read(timeout=0):
            # An event has no name if the queue overflowed, or a watched directory itself changed.
            if not event.name or event.mask & flags.ISDIR:
                raise _UnwatchableError
            directories = self._directories_by_descriptor[event.wd]
            paths |= {_join_path(directory, event.name) for directory in directories}
        if not all(_is_plain_file(self._root / path) for path in paths):
            raise _UnwatchableError
        for path, previous_state in self._polled_states.items():
            state = self._polled_states[path] = _read_state(self._root / path)
            if state != previous_state or state == "":
                if not isinstance(state, str) or not isinstance(previous_state, str):
                    raise _UnwatchableError
                paths.add(path)
        return set(filter(self._is_source, paths))

    def _is_source(self, path: str) -> bool:
        directory, _, name = path.rpartition("/")
        suffixes = self._suffixes.get(directory, ())
        return layout.is_visible_name(name) and name.lower().endswith(suffixes)


def _join_path(directory: str, name: str) -> str:
    return name if directory == "." else f"{directory}/{name}"


def _is_plain_file(path: Path | str) -> bool:
    """Return whether `path` is absent, or is a regular file that has no other name."""
    try:
        status = os.lstat(path)
    except FileNotFoundError:
        return True
    return stat.S_ISREG(status.st_mode) and status.st_nlink == 1


def _read_state(path: Path | str) -> Hashable:
    """Return a regular file's signature, the identity of anything else, or None if it is absent."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    if stat.S_ISREG(status.st_mode):
        return layout.compute_signature(status)
    return status.st_dev, status.st_ino


def _get_filesystem_type(directory: Path) -> str | None:
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    try:
        details = Path(f"/proc/self/fdinfo/{descriptor}").read_text()
    finally:
        os.close(descriptor)
    mount_id = details.partition("mnt_id:")[2].split()[:1]
    for line in Path("/proc/self/mountinfo").read_text(errors="replace").splitlines():
        if line.split()[:1] == mount_id:
            return line.partition(" - ")[2].split()[0]
    return None
