"""The project that holds a record: its root, its files, and which of them git ignores."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path
lazy import subprocess

from claimbook.evidence.inputs.scope import is_python_environment, is_tool_state


def find_work_tree(root: Path) -> Path | None:
    """Return the git work tree that contains `root`, or None."""
    for path in (root, *root.parents):
        if (path / ".git").exists() and not root.is_relative_to(path / ".git"):
            return path
    return None


def find_project_root(root: Path) -> Path:
    """Return the work tree that holds `root`, or `root` if none does or it is ignored."""
    work_tree = find_work_tree(root)
    if work_tree in (None, root) or _run_check_ignore(work_tree, [f"{root}/"]):
        return root
    return work_tree


def select_ignored(root: Path, paths: Collection[Path]) -> set[Path]:
    """Return those of `paths` that git ignores in the project of the record `root`.

    The paths need not exist. One that passes through a symbolic link is judged by that link.
    """
    if not paths or (project_root := find_project_root(root)) != find_work_tree(root):
        return set()
    subjects = {
        path: _truncate_at_link(path, project_root)
        for path in paths
        if path.is_relative_to(project_root) and path != project_root
    }
    # A pattern such as `data/` matches an absent directory only if it is given with a slash.
    queries = {str(path) for path in subjects.values()}
    queries |= {f"{path}/" for path in queries if not os.path.lexists(path)}
    ignored = _run_check_ignore(project_root, queries)
    return {path for path, subject in subjects.items() if subject in ignored}


def _truncate_at_link(path: Path, project_root: Path) -> Path:
    parents = reversed(path.parents[: len(path.parts) - len(project_root.parts) - 1])
    return next((parent for parent in parents if parent.is_symlink()), path)


def _run_check_ignore(work_tree: Path, paths: Collection[str]) -> set[Path]:
    # `core.fsmonitor` would run a program that the repository's configuration names.
    command = ["git", "-c", "core.fsmonitor=false", "check-ignore", "--stdin", "-z"]
    environment = {name: value for name, value in os.environ.items() if name[:4] != "GIT_"}
    try:
        result = subprocess.run(
            command,
            cwd=work_tree,
            env=environment,
            input=b"\0".join(map(os.fsencode, paths)),
            capture_output=True,
        )
    except FileNotFoundError:
        return set()
    return {Path(os.fsdecode(path)) for path in result.stdout.split(b"\0") if path}


def iter_files(start: Path) -> Iterator[Path]:
    """Yield the files at or under `start`, but for tool state and Python environments.

    Symbolic links are followed, and each directory is visited once.
    """
    if start.is_file():
        yield start
    visited = set()
    for directory, subdirectories, filenames in os.walk(start, followlinks=True):
        real_path = os.path.realpath(directory)
        is_environment = directory != str(start) and is_python_environment(directory)
        if real_path in visited or is_environment:
            subdirectories.clear()
            continue
        visited.add(real_path)
        subdirectories[:] = sorted(name for name in subdirectories if not is_tool_state(name))
        yield from (Path(directory, name) for name in filenames if not is_tool_state(name))
