"""Which paths can be inputs of a run. Everything is, unless this module exempts it."""

import glob
import os
import re
import sys
from functools import cache, lru_cache

from claimbook.evidence.inputs import huggingface_cache
from claimbook.evidence.inputs.digests import PACKAGE_DIRECTORY
from claimbook.evidence.inputs.paths import PathMapper, is_under
from claimbook.record.filesystem import layout

# Names that are exempt at any depth.
_TOOL_NAMES = (
    rf"{re.escape(layout.CACHE)}(?:-events-\w+)?|(?:site|dist)-packages|__pycache__|\.git"
    r"|\.DS_Store|\.ipynb_checkpoints|\.(?:pytest|mypy|ruff)_cache|torchinductor_[^/]*"
    r"|\.hypothesis|pytest-(?:of|cache-files)-[^/]*|ipykernel_\d+|pyvenv\.cfg|conda-meta"
)
_TOOL_NAME = re.compile(_TOOL_NAMES)
_TOOL_COMPONENT = re.compile(rf"/(?:{_TOOL_NAMES})(?:/|$)")
_SYSTEM_PATH = re.compile(
    r"""/(?: s?bin | etc | lib(?:32|64|exec)? | proc | sys | snap | nix/store | Library
        | dev(?!/shm/) | run(?!/media/|/user/|/shm/) | System(?!/Volumes/Data/)
        | (?:private/)?(?:etc|var/db) | var/(?:cache/(?:fontconfig|ldconfig)|lib/dpkg|run)
        | usr/(?:local/)?(?:s?bin|etc|include|lib(?:32|64|exec)?|share/(?:fonts|jupyter)|ssl)
        | usr/(?:share|X11R6|X11|[\w-]+-linux-gnu) | usr/local/(?:cuda[^/]*|nvidia|Cellar)
        | opt/(?:homebrew|rocm[^/]*)
    )(?:/|$)""",
    re.VERBOSE,
)
# Tool state and credentials, relative to the home directory or to an XDG base directory.
_HOME_STATE = """.ccache .cargo/registry .fontconfig .fonts .fonts.conf .fonts.conf.d .gitconfig
.ipython .jupyter .matplotlib .nv .rustup .triton Library/Fonts Library/Jupyter
.editrc .inputrc .pdbrc .terminfo .aws .git-credentials .kaggle .netrc .pgpass .ssh .huggingface"""
_XDG_STATE = {
    (
        "XDG_CACHE_HOME",
        ".cache",
    ): "ccache fontconfig go-build matplotlib torch_extensions torch/kernels",
    ("XDG_CONFIG_HOME", ".config"): "fontconfig fsspec gcloud git ipython matplotlib",
    ("XDG_DATA_HOME", ".local/share"): "fonts jupyter",
}
_STATE_VARIABLES = "MPLCONFIGDIR IPYTHONDIR PYTHONPYCACHEPREFIX TRITON_CACHE_DIR CUDA_CACHE_PATH"
_ENVIRONMENT_MEMBER = re.compile(r"/(?:bin|etc|include|lib|lib64|share|ssl)(?=/|$)")
_LIBRARY_LOOKUP = re.compile(
    r"\.so(?:\.\d+)*$|/(?:glibc-hwcaps|tls|haswell|x86_64)(?:/|$)|/lib(?:/python3\d+t?\.zip)?$"
)


def is_tool_state(name: str) -> bool:
    """Return whether a file or directory called `name` is exempt wherever it lies."""
    return bool(_TOOL_NAME.fullmatch(name))


def list_directory(path: os.PathLike[str] | str) -> list[str] | None:
    """Return the sorted names in `path` without tool state, or None if it cannot be listed."""
    try:
        return sorted(name for name in os.listdir(path) if not is_tool_state(name))
    except OSError, ValueError:
        return None


def is_python_environment(directory: str) -> bool:
    """Return whether `directory` is a virtual environment or the prefix of an interpreter."""
    markers = (os.path.join(directory, name) for name in ("pyvenv.cfg", "conda-meta"))
    return any(map(os.path.exists, markers)) or bool(
        glob.glob("lib/python3*/os.py", root_dir=directory or "/")
    )


class InputScope:
    """Classifies normalized, absolute paths for the record and project of `mapper`."""

    def __init__(self, mapper: PathMapper) -> None:
        self.mapper = mapper
        self._project_root = str(mapper.project_root)
        self._is_environment = cache(is_python_environment)
        self._resolve_directory = cache(os.path.realpath)
        self._program_directories = set(os.get_exec_path())
        self._exempt_prefixes = _list_exempt_prefixes(str(mapper.root), tuple(os.environb.items()))

    def get_name(self, path: str) -> str | None:
        """Return the name under which `path` is recorded, or None if it is exempt."""
        if not self.is_input(path):
            return None
        if not is_under(path, self._project_root):
            # The project may be reached through a symbolic link, such as a linked home directory.
            directory, filename = os.path.split(path)
            real_path = os.path.join(self._resolve_directory(directory), filename)
            if is_under(real_path, self._project_root):
                return self.get_name(real_path)
        return self.mapper.to_name(path)

    def resolve_links(self, path: str) -> str:
        """Return `os.path.realpath(path)`, with the resolution of its directory cached."""
        if os.path.islink(path):
            return os.path.realpath(path)
        directory, filename = os.path.split(path)
        return os.path.join(self._resolve_directory(directory), filename)

    def is_input(self, path: str) -> bool:
        """Return whether a run that accesses `path` depends on it."""
        for match in _TOOL_COMPONENT.finditer(path):
            # A directory that contains the record is not tool state, whatever its name.
            if not is_under(str(self.mapper.root), path[: match.end()]):
                return False
        if f"{path}/".startswith(self._exempt_prefixes):
            return False
        if _SYSTEM_PATH.match(path) and not is_under(path, self._project_root):
            return False
        return not any(
            self._is_environment(prefix := path[: match.start()])
            and not is_under(str(self.mapper.root), path[: match.end()])
            and prefix not in (self._project_root, str(self.mapper.root))
            for match in _ENVIRONMENT_MEMBER.finditer(path)
        )

    def is_program_search(self, path: str) -> bool:
        """Return whether a lookup of `path` is the system's search for a program or a library."""
        return not is_under(path, self._project_root) and (
            os.path.dirname(path) in self._program_directories
            or bool(_LIBRARY_LOOKUP.search(path))
            or (path.endswith(".pkg") and self.is_own_import_root(os.path.dirname(path)))
        )

    def is_own_import_root(self, path: str) -> bool:
        """Return whether `path` is the `sys.path` entry of an editable claimbook, elsewhere.

        Python lists each entry at startup, before the import hooks are installed.
        """
        return path == str(PACKAGE_DIRECTORY.parent) and not is_under(path, self._project_root)


@lru_cache(maxsize=1)
def _list_exempt_prefixes(root: str, _environment: object) -> tuple[str, ...]:
    """Return the directories of claimbook, Python and tool state, with links resolved and not.

    They depend on the environment, so `_environment` is part of the cache key.
    """
    libraries = (f"{prefix}/lib" for prefix in (sys.base_prefix, sys.base_exec_prefix))
    paths = {str(PACKAGE_DIRECTORY), *libraries, *_list_state_directories()}
    paths |= set(map(os.path.realpath, paths))
    return tuple(f"{path}/" for path in paths if not is_under(root, path))


def _list_state_directories() -> list[str]:
    home = os.path.expanduser("~")
    directories = [os.path.join(home, name) for name in _HOME_STATE.split()]
    for (variable, default), names in _XDG_STATE.items():
        base = os.environ.get(variable) or os.path.join(home, default)
        directories += [os.path.join(base, name) for name in names.split()]
    directories += filter(None, map(os.environ.get, _STATE_VARIABLES.split()))
    return [*map(os.path.abspath, directories), *huggingface_cache.list_state_paths()]
