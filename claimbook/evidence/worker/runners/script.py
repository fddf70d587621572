"""The runner for a script that defines `measure(run)`, and for its shared steps."""

import importlib.util
import os
import pickle
import sys
from pathlib import Path
from types import ModuleType

from claimbook.evidence.plain_data import UnusableResultError
from claimbook.evidence.run import Run, StepResult
from claimbook.evidence.worker.measurements import parse_measurements
from claimbook.evidence.worker.protocol import Measured, StepCompleted, StepTarget


def run_script(script: Path, run: Run) -> Measured:
    """Call `measure(run)` of `script`, in its directory."""
    _prepare_interpreter(script)
    module = _load_script(script)
    if not callable(getattr(module, "measure", None)):
        raise UnusableResultError(f"{script.name} defines no function measure(run).")
    return Measured(parse_measurements(module.measure(run)), run.tables, run.figures)


def run_step(script: Path, target: StepTarget, run: Run) -> StepCompleted:
    """Call the step that `script` requested, and pickle its result."""
    _prepare_interpreter(script)
    is_in_script = target.module == _choose_module_name(script)
    module = _load_script(script) if is_in_script else importlib.import_module(target.module)
    value = getattr(module, target.function)(run)
    with open(target.result_path, "wb") as file:
        pickle.dump(StepResult(value, run.tables, run.figures), file)
    return StepCompleted()


def _prepare_interpreter(script: Path) -> None:
    os.chdir(script.parent)
    sys.path.insert(0, str(script.parent))
    sys.argv = [str(script)]


def _choose_module_name(script: Path) -> str:
    return f"{script.stem}_script" if script.stem in sys.modules else script.stem


def _load_script(script: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(_choose_module_name(script), script)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
