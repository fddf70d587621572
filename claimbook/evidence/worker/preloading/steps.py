"""Running a script's expensive steps in a fork server, and checking that it can still fork."""

import ctypes
import gc
import importlib
import os
import sys
import time
import warnings
import weakref
from contextlib import suppress
from types import CodeType, ModuleType
from typing import Any

from claimbook.evidence.worker import protocol
from claimbook.evidence.worker.bootstrap import sitecustomize
from claimbook.evidence.worker.parent_channel import emit_event
from claimbook.evidence.worker.preloading.patches import LibrarySnapshot
from claimbook.evidence.worker.preloading.triggers import is_project_code
from claimbook.evidence.worker.protocol import PreloadStep, PreloadTarget
from claimbook.evidence.worker.supervisor import Supervisor

# Otherwise pyarrow and tokenizers start threads that a fork would lose. Neither changes a result.
_SINGLE_THREAD_VARIABLES = {
    "JE_ARROW_MALLOC_CONF": "background_thread:false",
    "TOKENIZERS_PARALLELISM": "false",
}
_MAX_STEP_COUNT = 2
_OMP_PAUSE_SOFT = 1
_THREAD_EXIT_SECONDS = 0.5


def preload_steps(
    target: PreloadTarget, events_path: str, supervisor: Supervisor
) -> LibrarySnapshot | None:
    """Run the steps of `target` in this process, which `supervisor` is tracing.

    Returns the libraries with which a further step would run, or None if none may be offered. The
    process exits if a step fails, runs the project's code, or makes it unsafe to fork.
    """
    descriptors = os.listdir("/proc/self/fd")
    try:
        _run_steps(target.steps, events_path)
    except BaseException:  # the script will run the step itself, and report this
        os._exit(1)
    supervisor.finish_tracing()
    if not supervisor.is_tracing or not _prepare_for_fork(descriptors):
        os._exit(1)
    # What the steps created outlives each worker. torch's finalizers would cost each 0.1 s.
    for finalizer in list(weakref.finalize._registry):  # type: ignore[attr-defined]
        finalizer.atexit = False
    libraries = LibrarySnapshot() if len(target.steps) < _MAX_STEP_COUNT else None
    gc.freeze()
    emit_event(events_path, _describe_server())
    return libraries


def reseed_generators() -> None:
    """Give a new worker its own unseeded random state, as a new interpreter would have."""
    if numpy_random := sys.modules.get("numpy.random"):  # Python reseeds `random` itself
        numpy_random.seed()
    if torch := sys.modules.get("torch"):
        torch.default_generator.seed()


def _run_steps(steps: list[dict[str, Any]], events_path: str) -> None:
    """Run each step in the directory and with the search path that the script had."""
    is_running = True

    def reject_own_code(event: str, arguments: tuple[Any, ...]) -> None:
        code = arguments[0] if is_running and event == "exec" else None
        if isinstance(code, CodeType) and is_project_code(code):
            os._exit(1)

    added_variables = _SINGLE_THREAD_VARIABLES.keys() - os.environ.keys()
    os.environ.update({name: _SINGLE_THREAD_VARIABLES[name] for name in added_variables})
    sys.addaudithook(reject_own_code)
    sitecustomize.install_hooks(events_path, with_assertions=False)
    gc.disable()
    for step in (PreloadStep(**fields) for fields in steps):
        own_path = list(sys.path)
        os.chdir(step.directory)
        sys.path[:] = step.search_path
        getattr(importlib.import_module(step.module), step.function)(*step.arguments)
        sys.path[:] = own_path + [entry for entry in sys.path if entry not in step.search_path]
    gc.freeze()
    gc.enable()
    is_running = False
    for name in added_variables:
        del os.environ[name]
    for entry in sys.path_importer_cache.keys() - sys.path:
        if not sitecustomize.is_library(entry):
            del sys.path_importer_cache[entry]
    sitecustomize.install_hooks(os.devnull, with_assertions=False)


def _prepare_for_fork(descriptors: list[str]) -> bool:
    """Stop idle thread pools. Return whether forks would be complete, and would share no state.

    `descriptors` were open before the steps. An initialized GPU holds more.
    """
    with suppress(AttributeError):  # OpenMP starts new threads for its next parallel region
        ctypes.CDLL(None).omp_pause_resource_all(_OMP_PAUSE_SOFT)
    with warnings.catch_warnings(action="ignore"):
        if not (pid := os.fork()):  # OpenBLAS stops its threads before a fork
            os._exit(0)
    os.waitpid(pid, 0)
    with open("/proc/self/maps") as maps:
        has_shared_memory = any(line.split()[1] in ("rw-s", "rwxs") for line in maps)
    return (
        not has_shared_memory
        and os.listdir("/proc/self/fd") == descriptors
        and _wait_for_single_thread()
    )


def _wait_for_single_thread() -> bool:
    deadline = time.monotonic() + _THREAD_EXIT_SECONDS
    while len(os.listdir("/proc/self/task")) > 1:
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True


def _describe_server() -> protocol.ServerPreloaded:
    # `getattr` would make a lazy module import its submodules.
    modules = (module for module in sys.modules.values() if isinstance(module, ModuleType))
    paths = {vars(module).get("__file__") for module in modules}
    with open("/proc/self/statm") as file:
        _, resident_pages, shared_pages, *_ = map(int, file.read().split())
    return protocol.ServerPreloaded(
        [path for path in paths if isinstance(path, str) and os.path.isabs(path)],
        (resident_pages - shared_pages) * os.sysconf("SC_PAGE_SIZE"),
    )
