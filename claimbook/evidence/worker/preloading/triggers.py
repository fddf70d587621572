"""Finding, in a running script, a step that a fork server could have run before the script."""

import dis
import os
import sys
import threading
import time
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

from claimbook.evidence.worker.bootstrap.sitecustomize import find_importing_frame, is_library
from claimbook.evidence.worker.preloading.patches import LibrarySnapshot, can_patch
from claimbook.evidence.worker.protocol import PreloadStep

# The project's first import statement for one of these is a step. So is any import of torch.
_PRELOADED_PACKAGES = ("transformer_lens", "transformers")
# Another installed package may have effects that no event shows, such as a write to a database.
_REPEATABLE_PACKAGES = {
    *("claimbook", "einops", "jaxtyping", "matplotlib", "numpy", "pandas", "scipy", "seaborn"),
    *("sklearn", "torch", "tqdm", "yaml"),
}
# The parent process checks for written files.
_UNREPEATABLE_EVENTS = (
    *("os.chmod", "os.chown", "os.remove", "os.rename", "os.rmdir", "os.truncate", "os.utime"),
    *("os.fork", "os.forkpty", "os.kill", "os.killpg", "os.posix_spawn", "os.system"),
    *("_posixsubprocess.fork_exec", "subprocess.Popen", "resource.setrlimit", "time.sleep"),
    *("socket.bind", "socket.connect", "socket.sendto", "sqlite3.connect"),
)
_MAX_REPEATED_CPU_SECONDS = 2


class PreloadTrigger:
    """Offers a step while the script can be repeated, and has changed nothing that the step uses.

    Attributes:
        handlers: The function to call with the arguments of each audit event, by its name.
    """

    def __init__(
        self, libraries: LibrarySnapshot, offer_step: Callable[[PreloadStep, list[str]], None]
    ) -> None:
        """`offer_step` also takes the names of the uninstalled modules, and may never return."""
        self._libraries, self._offer_step = libraries, offer_step
        self._finders, self._cpus = list(sys.meta_path), os.sched_getaffinity(0)
        self._imported_packages: set[str] = set()  # by the project's own code
        self._variables: dict[bytes, tuple[bytes | None, bytes | None]] = {}  # first, last value
        self._can_patch = False
        self.handlers: dict[str, Callable[..., None]] = {
            "claimbook.preload": self._on_step,
            "exec": self._on_exec,
            "import": self._on_import,
            "os.putenv": self._on_variable,
            "os.unsetenv": self._on_variable,
        }
        self.handlers.update(dict.fromkeys(_UNREPEATABLE_EVENTS, self._on_effect))
        libraries.start_monitoring()

    def _disable_offers(self) -> None:
        self.handlers.clear()
        self._libraries.stop_monitoring()

    def _on_effect(self, *_: object) -> None:
        frame = sys._getframe(2)
        if find_importing_frame(frame) is frame:  # the import system only caches bytecode
            self._disable_offers()

    def _on_variable(self, name: bytes, value: bytes | None = None) -> None:
        first_value, _ = self._variables.get(name) or (os.environb.get(name), None)
        self._variables[name] = first_value, value

    def _on_exec(self, code: object) -> None:
        if isinstance(code, CodeType) and is_project_code(code):
            self._can_patch = self._can_patch or can_patch(code)

    def _on_import(self, name: str, extension_path: str | None, *_: object) -> None:
        package, frame = name.partition(".")[0], find_importing_frame(sys._getframe(2))
        is_own_statement = not is_library(frame.f_code.co_filename)
        if extension_path and not is_library(extension_path):
            self._disable_offers()
        elif name == "torch":
            self._on_step("importlib", "import_module", [name])
        elif is_own_statement and package in _PRELOADED_PACKAGES and package not in sys.modules:
            self._on_step("builtins", "__import__", [name, None, None, _read_from_list(frame)])
        elif is_own_statement:
            self._imported_packages.add(package)

    def _on_step(self, module: str, function: str, arguments: list[Any]) -> None:
        self._disable_offers()
        local_modules = [
            name
            for name, value in list(sys.modules.items())
            if "." not in name and not is_library(str(getattr(value, "__file__", "")))
        ]
        packages = self._imported_packages.intersection(sys.modules).difference(local_modules)
        if (
            packages <= _REPEATABLE_PACKAGES | sys.stdlib_module_names
            and time.process_time() < _MAX_REPEATED_CPU_SECONDS
            and threading.active_count() == 1
            and all(first == last for first, last in self._variables.values())
            and sys.meta_path[: len(self._finders)] == self._finders
            and os.sched_getaffinity(0) == self._cpus
            and not (self._can_patch and self._libraries.is_patched())  # 0.1 s after torch
        ):
            search_path = [os.path.abspath(entry) for entry in sys.path]
            step = PreloadStep(module, function, list(arguments), os.getcwd(), search_path)
            self._offer_step(step, local_modules)


def is_project_code(code: CodeType) -> bool:
    """Return whether `code` was compiled from a file that belongs to no library."""
    return os.path.isabs(code.co_filename) and not is_library(code.co_filename)


def _read_from_list(frame: FrameType) -> list[str]:
    """Return the names after `import` in the `from` statement that `frame` executes, if any."""
    names: Any = None
    for instruction in dis.get_instructions(frame.f_code):
        if instruction.offset == frame.f_lasti and instruction.opname == "IMPORT_NAME":
            return list(names or ())
        if instruction.opname != "EXTENDED_ARG":
            names = instruction.argval
    return []
