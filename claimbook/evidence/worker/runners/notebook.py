"""The runner for a Jupyter notebook. It gets the cells, and never opens the notebook's file."""

import ast
import json
import os
import sys
import tempfile
from collections.abc import Callable
from typing import Any

from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from nbformat import v4

from claimbook.evidence import plain_data
from claimbook.evidence.run import Run
from claimbook.evidence.worker.protocol import (
    CellStarted,
    Failure,
    Finished,
    Message,
    NotebookTarget,
    StartupFailure,
)

# IPython handles an exception itself, so the hooks are told as the interpreter would tell them.
_REPORT_EXCEPTION = (
    "(lambda sys: sys.audit('sys.excepthook', None, sys.last_type, sys.last_value, None))"
    "(__import__('sys'))"
)
_DUMP_VARIABLES = "__import__('runpy').run_path({!r})['dump_variables'](globals(), {!r})"
_create_notebook: Any = v4.new_notebook
_create_cell: Any = v4.new_code_cell


def run_notebook(
    target: NotebookTarget, run: Run, emit_event: Callable[[Message], None]
) -> Finished | Failure | StartupFailure:
    """Execute the cells in a new kernel, and return the variables that `target` names."""
    kernels = KernelSpecManager().get_all_specs()
    if target.kernel not in kernels:
        installed = ", ".join(sorted(kernels)) or "none"
        return StartupFailure(
            f"The notebook needs the kernel {target.kernel}, which is not installed "
            f"(installed: {installed})."
        )
    if (language := kernels[target.kernel]["spec"]["language"]) != "python":
        return Failure(f"The kernel's language must be python, got {language}: bind a command.")
    os.chdir(target.directory)
    notebook = _create_notebook(cells=[_create_cell(source) for _, source in target.cells])
    with tempfile.TemporaryDirectory() as directory:
        # Unix sockets, so that nothing listens on a port.
        manager = AsyncKernelManager(
            kernel_name=target.kernel,
            transport="ipc",
            ip=f"{directory}/kernel",
            connection_file=f"{directory}/kernel.json",
        )
        client = NotebookClient(notebook, manager, shutdown_kernel="immediate")
        try:
            with client.setup_kernel(cleanup_kc=True):
                return _execute_cells(client, target, run, emit_event)
        except DeadKernelError:
            return Failure("The notebook's kernel died.")


def _execute_cells(
    client: Any, target: NotebookTarget, run: Run, emit_event: Callable[[Message], None]
) -> Finished | Failure:
    figures: list[dict[str, str]] = []
    exit_status = 0
    for index, (cell, (number, _)) in enumerate(zip(client.nb.cells, target.cells, strict=True)):
        run.progress("Running cells", index, len(target.cells))
        emit_event(CellStarted(number))
        try:
            client.execute_cell(cell, index)
        except CellExecutionError:
            exit_status = 1
            _evaluate_expression(client, _REPORT_EXCEPTION)
        for output in cell.outputs:
            sys.stdout.write(output.get("text") or "\n".join(output.get("traceback", ())))
            if png := output.get("data", {}).get("image/png"):
                figures.append({"title": f"Cell {number}", "png": "".join(png.split())})
        if exit_status:
            break
    reply = _evaluate_expression(
        client, _DUMP_VARIABLES.format(plain_data.__file__, target.variables)
    )
    if reply["status"] != "ok":
        return Finished(1) if exit_status else Failure(reply["evalue"])
    values = json.loads(ast.literal_eval(reply["data"]["text/plain"]))
    return Finished(exit_status, values, [], figures)


def _evaluate_expression(client: Any, expression: str) -> Any:
    message_id = client.kc.execute(
        "", store_history=False, user_expressions={"value": expression}, stop_on_error=False
    )
    return client.wait_for_reply(message_id)["content"]["user_expressions"]["value"]
