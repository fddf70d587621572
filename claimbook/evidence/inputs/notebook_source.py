"""The part of a Jupyter notebook that decides what it computes."""

import json
from typing import NamedTuple


class CodeCell(NamedTuple):
    number: int  # among the code cells, from 1
    source: str
    is_parameters: bool  # it has the tag `parameters`


class NotebookSource(NamedTuple):
    kernel: str
    cells: list[CodeCell]  # without empty cells, and those tagged `skip-execution`


def parse_notebook(data: bytes) -> NotebookSource:
    """Return the kernel and the code cells of a notebook of format 4, or raise `ValueError`."""
    try:
        notebook = json.loads(data)
        kernel = notebook.get("metadata", {}).get("kernelspec", {}).get("name") or "python3"
        code_cells = (cell for cell in notebook["cells"] if cell["cell_type"] == "code")
        cells = [
            CodeCell(number, source, "parameters" in tags)
            for number, cell in enumerate(code_cells, 1)
            if "skip-execution" not in (tags := cell.get("metadata", {}).get("tags", ()))
            and ((source := "".join(cell["source"])).strip() or "parameters" in tags)
        ]
    except (AttributeError, LookupError, TypeError, RecursionError) as error:
        raise ValueError(f"it is not a notebook of format 4 ({error!r})") from None
    return NotebookSource(str(kernel), cells)
