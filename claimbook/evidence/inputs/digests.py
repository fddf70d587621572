"""Digests of files, computed identically during a run and when its receipt is read.

A recorded digest identifies its own algorithm, so a receipt of any format can be checked.
"""

import ast
import hashlib
import inspect
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Literal

from claimbook.evidence.inputs.notebook_source import NotebookSource, parse_notebook

type Algorithm = Literal["content", "syntax", "notebook", "size", "existence"]

DIRECTORY = "folder"  # recorded for a directory, of which only the existence matters
FILE_EXISTS = "exists"
CHANGED = "changed during the run"  # equals no digest, so the receipt is never fresh
PACKAGE_DIRECTORY = Path(__file__).parents[2]

_SYNTAX_PREFIX, _NOTEBOOK_PREFIX, _SIZE_PREFIX = "py:", "nb:", "size:"
_FORMATTING_FIELDS = {"ctx", "kind", "type_comment", "type_ignores"}
_DOCUMENTED_NODES = ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef


def hash_text(text: str) -> str:
    """Return the SHA-256 digest of `text`."""
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def hash_names(names: Iterable[str]) -> str:
    """Return the digest of a directory listing, in any order."""
    return hash_text("/".join(sorted(names)))


def choose_algorithm(path: str) -> Algorithm:
    """Return the algorithm with which a run records that it read `path`."""
    return "syntax" if path.endswith(".py") else "content"


def detect_algorithm(digest: str | None) -> Algorithm:
    """Return the algorithm that produced the recorded `digest`."""
    if digest in (None, DIRECTORY, FILE_EXISTS):
        return "existence"
    if digest.startswith(_SYNTAX_PREFIX):
        return "syntax"
    if digest.startswith(_NOTEBOOK_PREFIX):
        return "notebook"
    return "size" if digest.startswith(_SIZE_PREFIX) else "content"


def hash_file(path: Path, algorithm: Algorithm | None = None) -> str | None:
    """Return the digest of `path`, or None if no regular file or directory can be read there."""
    algorithm = algorithm or choose_algorithm(path.name)
    try:
        if not path.is_file():  # reading a pipe or a device might block
            return DIRECTORY if path.is_dir() else None
        if algorithm == "existence":
            return FILE_EXISTS
        if algorithm == "size":
            return f"{_SIZE_PREFIX}{path.stat().st_size}"
        if algorithm == "notebook":
            with suppress(ValueError):  # otherwise its content is hashed, which matches nothing
                return hash_notebook(parse_notebook(path.read_bytes()))
        if path.suffix == ".py":
            return hash_source(path.read_bytes(), algorithm)
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError, ValueError:
        return None


@lru_cache(maxsize=256)  # one `verify` hashes a script several times, and a helper for each claim
def hash_source(source: bytes, algorithm: Algorithm) -> str:
    """Return the digest of Python `source`: of its syntax tree, or of its bytes with CRLF as LF."""
    if algorithm == "syntax":
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(source)
            return _SYNTAX_PREFIX + hash_text("\n".join(_iter_syntax_tokens(tree)))
        except SyntaxError, ValueError, RecursionError, MemoryError:
            pass
    return hashlib.sha256(source.replace(b"\r\n", b"\n")).hexdigest()


def hash_notebook(notebook: NotebookSource) -> str:
    """Return the digest of the kernel's name and the code cells, without outputs or Markdown."""
    cells = [
        f"{cell.is_parameters} {hash_source(cell.source.encode(errors='replace'), 'syntax')}"
        for cell in notebook.cells
    ]
    return _NOTEBOOK_PREFIX + hash_text("\n".join([notebook.kernel, *cells]))


def is_recorded_source(source: bytes, digest: str | None) -> bool:
    """Return whether Python `source` has the recorded `digest`."""
    return hash_source(source, detect_algorithm(digest)) == digest


def _iter_syntax_tokens(tree: ast.AST) -> Iterator[str]:
    """Serialize `tree`. Unlike `ast.dump`, the result does not change when Python adds a field."""
    stack: list[object] = [tree]
    while stack:
        value = stack.pop()
        if isinstance(value, ast.Constant):
            # `repr` depends on the Unicode version, and refuses very large integers.
            constant = value.value
            yield f"Integer {constant:x}" if type(constant) is int else f"Constant {constant!a}"
        elif isinstance(value, ast.AST):
            _normalize_docstring(value)
            fields = {
                name: field
                for name, field in sorted(ast.iter_fields(value))
                if field and name not in _FORMATTING_FIELDS
            }
            yield " ".join([type(value).__name__, *fields])
            stack += fields.values()
        elif isinstance(value, list):
            yield f"[{len(value)}]"
            stack += value
        else:
            yield ascii(value)


def _normalize_docstring(node: ast.AST) -> None:
    """Remove the indentation and trailing whitespace that a formatter may change."""
    if isinstance(node, _DOCUMENTED_NODES):
        match node.body:
            case [ast.Expr(ast.Constant(str(text)) as constant), *_]:
                lines = inspect.cleandoc(text).strip().splitlines()
                constant.value = "\n".join(line.rstrip() for line in lines)


def hash_own_module(name: str) -> str | None:
    """Return a short digest of claimbook's module `name`, without importing it."""
    path = PACKAGE_DIRECTORY.parent.joinpath(*name.split("."))
    path = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    digest = hash_file(path, "content")
    return digest and digest[:16]
