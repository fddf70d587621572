"""The runner for pytest tests."""

import os
import sys
import tempfile
import traceback
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from claimbook.evidence.plain_data import UnusableResultError, to_plain_data
from claimbook.evidence.run import Run
from claimbook.evidence.worker.bootstrap.sitecustomize import is_library
from claimbook.evidence.worker.protocol import Failure, Finished, PytestTarget


class _Plugin:
    def __init__(self, path: Path, run: Run) -> None:
        self._path, self._run = path, run
        self.values: dict[str, Any] = {}
        self.value_error: UnusableResultError | None = None
        self.exceptions: list[BaseException] = []
        self.problems: list[str] = []  # why not every selected test ran and passed

    @pytest.fixture
    def claimbook_run(self) -> Run:
        """The `run` that a script would be given."""
        return self._run

    @pytest.hookimpl(wrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, object, object]:
        # Settings must not move tests to other processes, or select them by an earlier session.
        vars(config.option).update(numprocesses=0, dist="no", tx=[], lf=False, stepwise=False)
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        # pytest would examine every sibling on the way, and make each a dependency.
        paths = collection_path, self._path
        return None if Path(os.path.commonpath(paths)) in paths else True

    def pytest_exception_interact(self, call: pytest.CallInfo[Any]) -> None:
        if call.excinfo:
            error = call.excinfo.value
            self.exceptions.append((error.__cause__ or error) if call.when == "collect" else error)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.skipped:
            self.problems.append(f"{report.nodeid} was skipped")

    def pytest_deselected(self, items: list[pytest.Item]) -> None:
        self.problems += [f"{item.nodeid} was deselected by pytest's settings" for item in items]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if hasattr(report, "wasxfail"):
            self.problems.append(f"{report.nodeid} is marked as an expected failure")
        elif report.skipped:
            self.problems.append(f"{report.nodeid} was skipped")
        for name, value in report.user_properties if report.when == "teardown" else ():
            try:
                plain_value = to_plain_data(name, value)
            except UnusableResultError as error:
                self.value_error = error
                continue
            if self.values.setdefault(name, plain_value) != plain_value:
                self.problems.append(f"the property {name} was recorded with two values")


def run_tests(target: PytestTarget, run: Run) -> Finished | Failure:
    """Run the tests in this process. Their `record_property` values are measurements."""
    sys.path.insert(0, os.getcwd())  # as `python -m pytest` does
    os.environ.pop("PYTEST_ADDOPTS", None)
    plugin = _Plugin(Path(os.path.abspath(target.node_id.partition("::")[0])), run)
    with tempfile.TemporaryDirectory() as directory:
        exit_code = pytest.main([target.node_id, f"--basetemp={directory}/tests"], [plugin])
    if plugin.exceptions:
        # One failed assertion contradicts the claim, whatever happened in the other tests.
        error = next(filter(_is_own_assertion, plugin.exceptions), plugin.exceptions[0])
        sys.audit("sys.excepthook", None, type(error), error, error.__traceback__)
        return Finished(1, plugin.values, run.tables, run.figures)
    if plugin.value_error:
        raise plugin.value_error
    if plugin.problems:
        return Failure(f"Not every test passed: {plugin.problems[0]}.")
    if exit_code in (pytest.ExitCode.NO_TESTS_COLLECTED, pytest.ExitCode.USAGE_ERROR):
        return Failure(f"pytest collected no test for {target.node_id}.")
    if exit_code:
        return Failure(f"pytest exited with status {int(exit_code)}.")
    return Finished(0, plugin.values, run.tables, run.figures)


def _is_own_assertion(error: BaseException) -> bool:
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    return isinstance(error, AssertionError) and not is_library(frames[-1].f_code.co_filename)
