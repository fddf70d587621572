"""Proving that conditions imply another. The proof is sound and incomplete."""

import ast
from collections.abc import Iterable, Iterator
from itertools import pairwise

from claimbook.schema.evidence.condition import parse_condition

_MIRRORED: dict[type[ast.cmpop], type[ast.cmpop]] = {ast.Gt: ast.Lt, ast.GtE: ast.LtE}


def is_implied(condition: str, premises: Iterable[str]) -> bool:
    """Return whether `condition` provably holds wherever all of `premises` hold."""
    facts = [fact for premise in premises for fact in _split_conjuncts(_parse_tree(premise))]
    return _is_entailed(_parse_tree(condition), facts)


def _parse_tree(condition: str) -> ast.expr:
    return parse_condition(condition).tree


def _split_conjuncts(node: ast.expr) -> Iterator[ast.expr]:
    """Split `and` and chained comparisons, and rewrite `>` and `>=` as `<` and `<=`."""
    match node:
        case ast.BoolOp(ast.And(), operands):
            for operand in operands:
                yield from _split_conjuncts(operand)
        case ast.Compare(first, operators, rest):
            for operator, (left, right) in zip(operators, pairwise([first, *rest]), strict=True):
                if mirrored := _MIRRORED.get(type(operator)):
                    yield ast.Compare(right, [mirrored()], [left])
                else:
                    yield ast.Compare(left, [operator], [right])
        case _:
            yield node


def _is_entailed(node: ast.expr, facts: list[ast.expr]) -> bool:
    return all(_is_conjunct_entailed(conjunct, facts) for conjunct in _split_conjuncts(node))


def _is_conjunct_entailed(goal: ast.expr, facts: list[ast.expr]) -> bool:
    if any(_is_disjunction_at_least(fact, goal) or _is_at_least(fact, goal) for fact in facts):
        return True
    match goal:
        case ast.BoolOp(ast.Or(), alternatives):
            return any(_is_entailed(alternative, facts) for alternative in alternatives)
    return False


def _is_disjunction_at_least(fact: ast.expr, goal: ast.expr) -> bool:
    match fact:
        case ast.BoolOp(ast.Or(), cases):
            return all(_is_entailed(goal, list(_split_conjuncts(case))) for case in cases)
    return False


def _is_at_least(fact: ast.expr, goal: ast.expr) -> bool:
    """Return whether `fact` is `goal`, or bounds the same expression at least as tightly."""
    match fact, goal:
        case (
            ast.Compare(fact_low, [ast.Lt() | ast.LtE() | ast.Eq() as fact_operator], [fact_high]),
            ast.Compare(low, [ast.Lt() | ast.LtE() as operator], [high]),
        ):
            is_strict_enough = isinstance(fact_operator, ast.Lt) or isinstance(operator, ast.LtE)
            sides = [(fact_low, fact_high)]
            if isinstance(fact_operator, ast.Eq):
                sides.append((fact_high, fact_low))
            for left, right in sides:
                margins = _compute_margin(left, low), _compute_margin(high, right)
                if min(margins) >= 0 and (is_strict_enough or max(margins) > 0):
                    return True
    return ast.compare(fact, goal)


def _compute_margin(left: ast.expr, right: ast.expr) -> float:
    """Return `left - right` for two numbers or equal expressions, and otherwise -1."""
    if ast.compare(left, right):
        return 0
    try:
        return float(ast.literal_eval(left) - ast.literal_eval(right))
    except ValueError, TypeError, OverflowError:
        return -1
