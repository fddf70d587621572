"""The grammar of a binding's conditions: comparisons of measured values and their parts."""

import ast
import math
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

MAX_LENGTH = 500
_OPERATOR_ALIASES = str.maketrans({"≤": "<=", "≥": ">=", "≠": "!=", "−": "-", "×": "*"})
_COMPARISONS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq, ast.In, ast.NotIn)
_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow)
COLLECTION_FUNCTIONS = ("len", "sum", "mean", "min", "max")  # each gives a number
_UNARY_FUNCTIONS = ("abs", "set", *COLLECTION_FUNCTIONS)

type _Variables = Mapping[str, list[str]]  # the paths over which each loop variable ranges


class Condition(NamedTuple):
    tree: ast.expr
    names: tuple[str, ...]  # of the results that it uses
    paths: tuple[str, ...]  # those results with their constant indexes, such as `loss.test[0]`


@lru_cache(maxsize=4096)
def parse_condition(text: str) -> Condition:
    """Parse a condition without executing it.

    Raises:
        ValueError: If `text` is outside the grammar.
    """
    if len(text) > MAX_LENGTH:
        raise ValueError(f"a condition has at most {MAX_LENGTH} characters, got {len(text)}")
    try:
        tree = ast.parse(" ".join(text.translate(_OPERATOR_ALIASES).split()), mode="eval").body
        paths = tuple(dict.fromkeys(_validate_predicate(tree, {})))
        names = dict.fromkeys(parse_path(path)[0] for path in paths)
        return Condition(tree, tuple(names), paths)
    except SyntaxError, RecursionError, OverflowError:
        hint = "write |x| as abs(x)" if "|" in text else "it should look like `a <= 0.5 * b`"
        raise ValueError(f"cannot read the condition {text!r}: {hint}") from None


@lru_cache(maxsize=4096)
def parse_path(text: str) -> tuple[str, tuple[str | int, ...]]:
    """Split a path such as `loss.test[0]` into its name and keys. Any other text is a name."""
    try:
        return _split_path(ast.parse(text, mode="eval").body) or (text, ())
    except SyntaxError, RecursionError, MemoryError:  # the parser's stack overflowed
        return text, ()


def _split_path(node: ast.expr) -> tuple[str, tuple[str | int, ...]] | None:
    match node:
        case ast.Name(name):
            return name, ()
        case ast.Attribute(parent, key) | ast.Subscript(parent, ast.Constant(str(key))):
            return _extend_path(parent, key)
        case ast.Subscript(parent, index) if (number := get_integer(index)) is not None:
            return _extend_path(parent, number)
    return None


def _extend_path(node: ast.expr, key: str | int) -> tuple[str, tuple[str | int, ...]] | None:
    return (path[0], (*path[1], key)) if (path := _split_path(node)) else None


def get_integer(node: ast.expr | None) -> int | None:
    """Return the value of `node` if it is an integer literal, which may be negative."""
    match node:
        case ast.Constant(int(number)):
            return number
        case ast.UnaryOp(ast.USub(), ast.Constant(int(number))):
            return -number
    return None


def _validate_predicate(node: ast.expr, variables: _Variables) -> list[str]:
    """Return the paths in the boolean expression `node`, or raise ValueError."""
    match node:
        case ast.BoolOp(values=operands):
            return [path for item in operands for path in _validate_predicate(item, variables)]
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return _validate_predicate(operand, variables)
        case ast.Compare(left, ops, rest) if all(isinstance(op, _COMPARISONS) for op in ops):
            if paths := _validate_operands(variables, left, *rest):
                return paths
            raise ValueError(f"`{ast.unparse(node)}` names no measured value, so it tests nothing")
        case ast.Call(ast.Name("all" | "any")):
            return _validate_quantifier(node, variables)
    raise ValueError(f"`{ast.unparse(node)}` is not a comparison such as `a >= 1`")


def _validate_quantifier(node: ast.Call, variables: _Variables) -> list[str]:
    match node:
        case ast.Call(
            _, [ast.GeneratorExp(predicate, [ast.comprehension(ifs=[], is_async=0) as loop])], []
        ):
            pass
        case _:
            example = f"{ast.unparse(node.func)}(x > 0 for x in values)"
            raise ValueError(f"`{ast.unparse(node)}` must look like `{example}`")
    match loop.target, loop.iter:
        case _, ast.List([]) | ast.Tuple([]):
            raise ValueError(f"`{ast.unparse(node)}` has an empty collection, so it tests nothing")
        case ast.Name(name), collection:
            names = [name]
        case ast.Tuple([ast.Name(key), ast.Name(item)]), ast.Call(
            ast.Attribute(collection, "items"), [], []
        ):
            names = [key, item]
        case _:
            raise ValueError(
                f"`{ast.unparse(node)}` must loop as `for x in a` or `for k, x in a.items()`"
            )
    paths = _validate_operands(variables, collection)
    return paths + _validate_predicate(predicate, {**variables, **dict.fromkeys(names, paths)})


def _validate_operands(variables: _Variables, *nodes: ast.expr) -> list[str]:
    """Return the paths in the expressions `nodes`, or raise ValueError."""
    paths = []
    for node in nodes:
        if path := _split_path(node):
            paths += variables.get(path[0], [ast.unparse(node)])
        else:
            paths += _validate_operands(variables, *_list_operands(node))
    return paths


def _list_operands(node: ast.expr) -> list[ast.expr]:
    match node:
        case ast.Constant(str()):
            return []
        case ast.Constant(int() | float() as number) if math.isfinite(number):
            return []
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            return items
        case ast.UnaryOp(ast.USub() | ast.UAdd(), operand) | ast.Attribute(operand):
            return [operand]
        case ast.BinOp(left, op, right) if isinstance(op, _ARITHMETIC):
            return [left, right]
        case ast.Subscript(operand, ast.Slice(lower, upper, None)) if all(
            get_integer(bound) is not None for bound in (lower, upper) if bound
        ):
            return [operand]
        case ast.Subscript(operand, index):
            return [operand, index]
        case ast.Call(ast.Name(name), [operand], []) if name in _UNARY_FUNCTIONS:
            return [operand]
        case ast.Call(ast.Name("min" | "max"), [_, _, *_] as arguments, []):
            return arguments
        case ast.Call(ast.Name("top"), [operand, ast.Constant(int(count))], []) if count > 0:
            return [operand]
        case ast.Call(ast.Attribute(operand, "keys" | "values"), [], []):
            return [operand]
    raise ValueError(
        f"`{ast.unparse(node)}` is not allowed: a condition has measured names and their items, "
        "literals, + - * / **, abs, min, max, sum, mean, len, set and top(values, count)"
    )
