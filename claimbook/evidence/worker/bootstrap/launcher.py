"""Runs a Python program with the hooks, under options such as `-I` that ignore `PYTHONPATH`.

Usage: python [OPTIONS] launcher.py (SCRIPT | -m MODULE | -c CODE) [ARGUMENTS]
"""

import os
import runpy
import sys
from importlib.machinery import SourceFileLoader
from types import ModuleType


def main() -> None:
    directory = os.path.dirname(os.path.abspath(__file__))
    has_script_directory = sys.path[0] == directory
    del sys.argv[0], sys.path[:has_script_directory]
    loader = SourceFileLoader("sitecustomize", os.path.join(directory, "sitecustomize.py"))
    hooks = sys.modules[loader.name] = ModuleType(loader.name)
    hooks.__file__ = loader.path
    loader.exec_module(hooks)
    target = sys.argv[0]
    if has_script_directory:
        first_path = {"-c": "", "-m": os.getcwd()}.get(target)
        sys.path.insert(
            0, os.path.dirname(os.path.realpath(target)) if first_path is None else first_path
        )
    if target == "-m":
        del sys.argv[0]
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
        return
    module = ModuleType("__main__")
    if target == "-c":
        code = compile(sys.argv.pop(1), "<string>", "exec", dont_inherit=True)
    else:
        module.__file__ = os.path.abspath(target)
        with open(target, "rb") as file:
            code = compile(file.read(), module.__file__, "exec", dont_inherit=True)
    sys.modules["__main__"] = module
    exec(code, vars(module))


if __name__ == "__main__":
    main()
