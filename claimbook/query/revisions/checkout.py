"""Checking out a git revision into a temporary repository.

The user's repository is only read. The temporary one shares its objects and none of its
configuration but `_INHERITED_SETTINGS`, so it has no hook or filter to run.
"""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from claimbook.record.filesystem import layout
from claimbook.schema.errors import InputError

_INHERITED_SETTINGS = ("core.autocrlf", "core.eol", "core.excludesFile")
_INHERITED_FILES = ("info/attributes", "info/exclude")
_SYMLINK_MODE, _SUBMODULE_MODE = "120000", "160000"
_LFS_POINTER = re.compile(rb"version https://git-lfs\S+\r?\noid sha256:([0-9a-f]{64})\r?\n")
_MAX_POINTER_BYTES = 1024


class _GitError(InputError):
    """git is missing, or exited with an error."""


@contextmanager
def check_out_record(root: Path, revision: str) -> Iterator[Path]:
    """Yield the root of the record `root` in a temporary work tree of its project at `revision`.

    The directory is empty if the record did not exist at `revision`.

    Raises:
        InputError: If the record is not tracked by git, or `revision` is not a commit.
    """
    project = Path(_run_git(root, "rev-parse", "--show-toplevel"))
    with suppress(_GitError):
        _run_git(root, "check-ignore", "--quiet", ".")
        raise InputError("git ignores this record, so it has no revisions", str(root))
    commit = _resolve_commit(project, revision)
    with tempfile.TemporaryDirectory(prefix="claimbook-") as directory:
        work_tree = Path(directory).resolve()
        _check_out_commit(project, commit, work_tree, project)
        record_root = work_tree / root.relative_to(project)
        if record_root.resolve() != record_root or record_root.is_file():
            raise InputError(f"at revision {revision!r}, this path is not a directory", str(root))
        # A committed store could forge marks, and a committed journal would be replayed.
        cache_directory = record_root / layout.CACHE
        if cache_directory.is_symlink() or cache_directory.is_file():
            cache_directory.unlink()
        elif cache_directory.exists():
            shutil.rmtree(cache_directory)
        record_root.mkdir(parents=True, exist_ok=True)
        yield record_root


def _resolve_commit(repository: Path, revision: str) -> str:
    resolve = "rev-parse", "--verify", "--quiet", "--end-of-options"
    with suppress(_GitError, ValueError):  # ValueError: a null character
        object_id = _run_git(repository, *resolve, revision)
        if object_id.isalnum():  # `^main` resolves to a negation
            return _run_git(repository, *resolve, f"{object_id}^{{commit}}")
    raise InputError(f"revision {revision!r} is not a commit of this clone")


def _check_out_commit(repository: Path, commit: str, work_tree: Path, project: Path) -> None:
    """Write `commit` of `repository`, which is `project` or one of its submodules."""
    git_directory = repository / _run_git(repository, "rev-parse", "--git-common-dir")
    object_format = _run_git(repository, "rev-parse", "--show-object-format")

    def run_isolated(*arguments: str) -> str:
        return _run_git(work_tree, *arguments, is_isolated=True)

    run_isolated("init", "--quiet", "--template=", f"--object-format={object_format}")
    alternates = os.fsencode(git_directory / "objects")
    (work_tree / ".git/objects/info/alternates").write_bytes(alternates)
    (work_tree / ".git/info").mkdir()
    for name in _INHERITED_FILES:
        with suppress(FileNotFoundError):
            shutil.copyfile(git_directory / name, work_tree / ".git" / name)
    for name in _INHERITED_SETTINGS:
        if value := _run_git(repository, "config", "--default=", "--get", name):
            run_isolated("config", "--", name, value)
    run_isolated("read-tree", commit)
    run_isolated("checkout-index", "--all")
    for path in run_isolated("ls-files", "-z", ":(attr:filter=lfs)").split("\0")[:-1]:
        _link_lfs_object(work_tree / path, git_directory)
    for line in run_isolated("ls-files", "-z", "--stage").split("\0")[:-1]:
        description, _, path = line.partition("\t")
        mode, object_id, _ = description.split()
        if mode == _SYMLINK_MODE:
            _redirect_external_link(work_tree / path, repository / path, project)
        elif mode == _SUBMODULE_MODE and (repository / path / ".git").exists():
            submodule_commit = _resolve_commit(repository / path, object_id)
            _check_out_commit(repository / path, submodule_commit, work_tree / path, project)


def _link_lfs_object(file: Path, git_directory: Path) -> None:
    """Replace a Git LFS pointer with a link to its content, if this clone has that."""
    if file.is_symlink() or not file.is_file() or file.stat().st_size > _MAX_POINTER_BYTES:
        return
    if match := _LFS_POINTER.match(file.read_bytes()):
        digest = match[1].decode()
        content = git_directory / "lfs/objects" / digest[:2] / digest[2:4] / digest
        if content.is_file():
            file.unlink()
            file.symlink_to(content)


def _redirect_external_link(link: Path, original: Path, project: Path) -> None:
    """Make a relative `link` that leaves `project` reach what it would reach from `original`."""
    if link.is_symlink():
        target = Path(os.path.normpath(original.parent / link.readlink()))
        if not target.is_relative_to(project):
            link.unlink()
            link.symlink_to(target)


def _run_git(directory: Path, *arguments: str, is_isolated: bool = False) -> str:
    """Return git's output. `is_isolated` also disables the user's and the system's settings."""
    # Inside a hook, GIT_DIR and GIT_INDEX_FILE would redirect writes to the user's repository.
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or (name.startswith("GIT_CONFIG_") and not is_isolated)
    }
    environment["GIT_NO_LAZY_FETCH"] = "1"  # a partial clone would contact its remote
    if is_isolated:
        environment |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    try:
        result = subprocess.run(
            ["git", "-c", "core.fsmonitor=false", *arguments],
            cwd=directory,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    except FileNotFoundError:
        raise _GitError("comparing revisions requires git, which is not on PATH") from None
    if result.returncode:
        message = result.stderr.decode(errors="replace").partition("\n")[0]
        raise _GitError(f"git {arguments[0]} failed: {message}")
    return os.fsdecode(result.stdout).removesuffix("\n")
