"""The runner for any program."""

import os
import re
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path
from typing import IO

from claimbook.evidence.worker.bootstrap import launcher
from claimbook.evidence.worker.protocol import CommandTarget, Failure, Finished, StartupFailure

_PYTHON = re.compile(r"python[\d.]*t?")
_OPTIONS_WITH_VALUE = "WX"
_DRAIN_TIMEOUT_SECONDS = 1


def run_command(target: CommandTarget) -> Finished | Failure | StartupFailure:
    """Run the program, and copy its standard output to the job's log and to a file."""
    # Last, so that `python` exists without an activated environment and never shadows the user's.
    os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), os.path.dirname(sys.executable)])
    os.environ.setdefault("PYTHONUNBUFFERED", "1")
    program = target.arguments[0]
    try:
        process = subprocess.Popen(_insert_launcher(target.arguments), stdout=subprocess.PIPE)
    except OSError as error:
        if os.sep not in program and not shutil.which(program):
            return StartupFailure(f"The command needs {program}, which is not on PATH.")
        return Failure(f"Cannot execute {program}: {error.strerror}.")
    copier = threading.Thread(target=_copy_output, args=[process.stdout, target], daemon=True)
    copier.start()
    exit_status = process.wait()
    copier.join(_DRAIN_TIMEOUT_SECONDS)  # a background process may keep the pipe open
    if exit_status < 0:
        name = signal.strsignal(-exit_status)
        return Failure(f"The command was ended by signal {-exit_status} ({name}).")
    return Finished(exit_status)


def _copy_output(pipe: IO[bytes], target: CommandTarget) -> None:
    with open(target.stdout_path, "ab", buffering=0) as file:
        while data := os.read(pipe.fileno(), 2**16):
            file.write(data)
            sys.stdout.buffer.write(data)


def _insert_launcher(arguments: list[str]) -> list[str]:
    """Route a Python command through the launcher if its options disable `sitecustomize`."""
    if not _PYTHON.fullmatch(Path(arguments[0]).name):
        return arguments
    options, rest = [], arguments[1:]
    while rest and (match := re.fullmatch(r"-(?=[a-zA-Z])([^cmWX]*)(.?)(.*)", rest[0], re.DOTALL)):
        flags, option, value = match.groups()
        rest = rest[1:]
        options += [f"-{flags}"] if flags else []
        if option and option not in _OPTIONS_WITH_VALUE:  # -c or -m, which end the options
            rest = [f"-{option}", *([value] if value else []), *rest]
            break
        if option:
            options += [f"-{option}", *([value] if value else rest[:1])]
            rest = rest if value else rest[1:]
    has_target = bool(rest) and (rest[0] in ("-c", "-m") or not rest[0].startswith("-"))
    if has_target and any(re.fullmatch("-[a-zA-Z]*[EIS][a-zA-Z]*", word) for word in options):
        return [arguments[0], *options, launcher.__file__, *rest]
    return arguments
