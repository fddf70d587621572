"""Proving that a condition has the same outcome for all values.

The condition is split into cases at each `abs`, `min`, `max` and boolean operator. Each case is a
system of linear inequalities, decided by Fourier–Motzkin elimination. A nonlinear term is a new
variable of which only the sign is known. The proof is therefore sound, and complete only for
piecewise linear conditions. An item or a summary of a collection is a new variable too, and so
is the truth of most comparisons between collections.
"""

import ast
import copy
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise, product
from typing import NamedTuple

from claimbook.schema.evidence.condition import parse_condition

_MAX_STEPS = 5000

type _Form = dict[str, Fraction]  # nonzero coefficients by variable; "" has the constant term


class _Inequality(NamedTuple):
    """`form > 0` if strict, else `form >= 0`."""

    form: _Form
    is_strict: bool = False


type _Case = list[_Inequality]  # a conjunction


class _StepLimitError(Exception):
    pass


@lru_cache(maxsize=4096)
def find_constant_outcome(text: str) -> bool | None:
    """Return the outcome that the condition `text` provably has for all values, or None."""
    tree = parse_condition(text).tree
    for outcome in (True, False):
        solver = _Solver()
        try:
            if not any(map(solver.is_satisfiable, solver.iter_cases(tree, not outcome))):
                return outcome
        except _StepLimitError, RecursionError:
            continue
    return None


def _combine_forms(*terms: tuple[Fraction | int, _Form]) -> _Form:
    total: _Form = {}
    for factor, form in terms:
        for name, coefficient in form.items():
            total[name] = total.get(name, 0) + factor * coefficient
    return {name: coefficient for name, coefficient in total.items() if coefficient}


def _require_greater(left: _Form, right: _Form, *, is_strict: bool = False) -> _Inequality:
    return _Inequality(_combine_forms((1, left), (-1, right)), is_strict)


def _require_sign(form: _Form, sign: int) -> _Case:
    if sign:
        return [_Inequality(_combine_forms((sign, form)), is_strict=True)]
    return [_Inequality(form), _require_greater({}, form)]


def _get_constant(form: _Form) -> Fraction | None:
    return form.get("", Fraction(0)) if form.keys() <= {""} else None


# The signs of `left - right` for which each comparison is true.
_TRUE_SIGNS: dict[type[ast.cmpop], set[int]] = {
    ast.Lt: {-1},
    ast.LtE: {-1, 0},
    ast.Gt: {1},
    ast.GtE: {0, 1},
    ast.Eq: {0},
    ast.NotEq: {-1, 1},
}


class _Solver:
    def __init__(self) -> None:
        self._step_count = 0

    def _count_steps(self, count: int = 1) -> None:
        self._step_count += count
        if self._step_count > _MAX_STEPS:
            raise _StepLimitError

    def is_satisfiable(self, case: _Case) -> bool:
        """Return whether some real values satisfy every inequality of `case`."""
        while name := next((name for form, _ in case for name in form if name), None):
            lower = [item for item in case if item.form.get(name, 0) > 0]
            upper = [item for item in case if item.form.get(name, 0) < 0]
            self._count_steps(len(lower) * len(upper))
            case = [item for item in case if name not in item.form] + [
                _Inequality(
                    _combine_forms((1 / low.form[name], low.form), (-1 / up.form[name], up.form)),
                    low.is_strict or up.is_strict,
                )
                for low, up in product(lower, upper)
            ]
        return all(form[""] > 0 if form else not is_strict for form, is_strict in case)

    def iter_cases(self, node: ast.expr, truth: bool) -> Iterator[_Case]:
        """Yield cases that together cover all values for which the predicate equals `truth`."""
        match node:
            case ast.UnaryOp(operand=operand):
                yield from self.iter_cases(operand, not truth)
            case ast.BoolOp(_, [operand]):
                yield from self.iter_cases(operand, truth)
            case ast.BoolOp(op, [first, *rest]) if isinstance(op, ast.And) == truth:
                for case in self.iter_cases(first, truth):
                    for other in self.iter_cases(ast.BoolOp(op, rest), truth):
                        yield case + other
            case ast.BoolOp(_, operands):
                for operand in operands:
                    yield from self.iter_cases(operand, truth)
            case ast.Call(args=[ast.GeneratorExp() as generator]):
                # The collection is not empty, so some item gives the outcome of `all` or `any`.
                self._count_steps()
                yield from self.iter_cases(_rename_variables(generator, self._step_count), truth)
            case ast.Compare(left, [ast.NotIn()], rest):
                yield from self.iter_cases(ast.Compare(left, [ast.In()], rest), not truth)
            case ast.Compare(
                left, [ast.In()], [ast.List(items) | ast.Set(items) | ast.Tuple(items)]
            ):
                if items:
                    options: list[ast.expr] = [
                        ast.Compare(left, [ast.Eq()], [item]) for item in items
                    ]
                    yield from self.iter_cases(ast.BoolOp(ast.Or(), options), truth)
                elif not truth:
                    yield []
            case ast.Compare(left, [op], [right]) if isinstance(op, ast.In) or any(
                map(_is_collection, (left, right))
            ):
                yield from _iter_collection_cases(left, op, right, truth)
            case ast.Compare(left, [op], [right]):
                signs = [sign for sign in (-1, 0, 1) if (sign in _TRUE_SIGNS[type(op)]) == truth]
                for form, case in self._iter_forms(ast.BinOp(left, ast.Sub(), right)):
                    yield from (case + _require_sign(form, sign) for sign in signs)
            case ast.Compare(left, ops, rest):
                pairs = zip(ops, pairwise([left, *rest]), strict=True)
                operands = [ast.Compare(first, [op], [second]) for op, (first, second) in pairs]
                yield from self.iter_cases(ast.BoolOp(ast.And(), operands), truth)

    def _iter_forms(self, node: ast.expr) -> Iterator[tuple[_Form, _Case]]:
        """Yield each linear form of the arithmetic `node`, with the case in which it applies."""
        self._count_steps()
        match node:
            case ast.Name(name):
                yield {name: Fraction(1)}, []
            case ast.Constant(str(text)):  # only equality applies, so any distinct number will do
                yield {"": Fraction(int.from_bytes(b"\1" + ascii(text).encode()))}, []
            case ast.Constant(int() | float() as number):
                yield _combine_forms((Fraction(str(number + 0)), {"": Fraction(1)})), []
            case ast.UnaryOp(op, operand):
                for form, case in self._iter_forms(operand):
                    yield _combine_forms((-1 if isinstance(op, ast.USub) else 1, form)), case
            case ast.Call(ast.Name("abs"), [argument]):
                for form, case in self._iter_forms(argument):
                    for signed in (form, _combine_forms((-1, form))):
                        yield signed, [*case, _Inequality(signed)]
            case ast.Call(ast.Name("len"), [argument]):
                length = _get_length(argument)
                form = {ast.dump(node): Fraction(1)} if length is None else {"": Fraction(length)}
                yield (form := _combine_forms((1, form))), [_Inequality(form)]
            case ast.Call(ast.Name("min" | "max" as name) as function, [first, second, *rest]):
                others = ast.Call(function, [second, *rest]) if rest else second
                for left, right, case in self._iter_pairs(first, others):
                    for greater, lesser in ((left, right), (right, left)):
                        extremum = greater if name == "max" else lesser
                        yield extremum, [*case, _require_greater(greater, lesser)]
            case ast.BinOp(first, op, second):
                for left, right, case in self._iter_pairs(first, second):
                    for form, signs in _iter_operation_forms(op, left, right):
                        yield form, case + signs
            case _:
                yield {ast.dump(node): Fraction(1)}, []

    def _iter_pairs(
        self, first: ast.expr, second: ast.expr
    ) -> Iterator[tuple[_Form, _Form, _Case]]:
        for left, left_case in self._iter_forms(first):
            for right, right_case in self._iter_forms(second):
                yield left, right, left_case + right_case


def _rename_variables(generator: ast.GeneratorExp, suffix: int) -> ast.expr:
    """Return the predicate of `generator`, with loop variables that no other loop has."""
    target, predicate = generator.generators[0].target, copy.deepcopy(generator.elt)
    names = {node.id for node in ast.walk(target) if isinstance(node, ast.Name)}
    functions = [node.func for node in ast.walk(predicate) if isinstance(node, ast.Call)]
    for node in ast.walk(predicate):
        if isinstance(node, ast.Name) and node.id in names and node not in functions:
            node.id += f" {suffix}"
    return predicate


def _is_collection(node: ast.expr) -> bool:
    match node:
        case ast.List() | ast.Tuple() | ast.Set() | ast.Call(ast.Name("top" | "set")):
            return True
    return False


def _get_length(node: ast.expr) -> int | None:
    match node:
        case ast.List(items) | ast.Tuple(items):
            return len(items)
        case ast.Call(ast.Name("top"), [_, ast.Constant(int(count))]):
            return count
        case ast.Call(ast.Name("set"), [ast.List([])]):
            return 0
    return None


def _iter_collection_cases(
    left: ast.expr, op: ast.cmpop, right: ast.expr, truth: bool
) -> Iterator[_Case]:
    if isinstance(op, ast.NotEq):
        op, truth = ast.Eq(), not truth
    if isinstance(op, ast.Gt | ast.GtE):
        left, op, right = right, ast.Lt() if isinstance(op, ast.Gt) else ast.LtE(), left
    outcome, lengths = None, (_get_length(left), _get_length(right))
    match op, lengths:
        case ast.Eq() | ast.LtE() | ast.Lt(), _ if ast.compare(left, right):
            outcome = not isinstance(op, ast.Lt)
        case ast.Eq(), (int(first), int(second)) if first != second:
            outcome = False
        case ast.LtE(), (0, _):
            outcome = True
        case ast.Lt() | ast.In(), (_, 0):
            outcome = False
    if outcome is None:
        name = ast.dump(ast.Compare(left, [op], [right]))
        yield _require_sign({name: Fraction(1)}, 1 if truth else -1)
    elif outcome == truth:
        yield []


def _iter_operation_forms(
    op: ast.operator, left: _Form, right: _Form
) -> Iterator[tuple[_Form, _Case]]:
    left_value, right_value = _get_constant(left), _get_constant(right)
    match op:
        case ast.Add() | ast.Sub():
            yield _combine_forms((1, left), (1 if isinstance(op, ast.Add) else -1, right)), []
        case ast.Mult() if left_value is not None:
            yield _combine_forms((left_value, right)), []
        case ast.Mult() if right_value is not None:
            yield _combine_forms((right_value, left)), []
        case ast.Div() if right_value:
            yield _combine_forms((1 / right_value, left)), []
        case ast.Div() if left == right:
            yield {"": Fraction(1)}, []
        case ast.Pow() if right_value in (0, 1):
            yield (left if right_value else {"": Fraction(1)}), []
        case ast.Pow() if right_value == 2:
            yield from _iter_operation_forms(ast.Mult(), left, left)
        case _:
            yield from _iter_nonlinear_forms(op, left, right)


def _iter_nonlinear_forms(
    op: ast.operator, left: _Form, right: _Form
) -> Iterator[tuple[_Form, _Case]]:
    operands = [sorted(left.items()), sorted(right.items())]
    name = repr((type(op), sorted(operands) if isinstance(op, ast.Mult) else operands))
    result, exponent = {name: Fraction(1)}, _get_constant(right)
    if not isinstance(op, ast.Pow):
        for left_sign, right_sign in product((1, -1, 0), repeat=2):
            case = _require_sign(left, left_sign) + _require_sign(right, right_sign)
            yield result, case + _require_sign(result, left_sign * right_sign)
        return
    yield result, _require_sign(left, 1) + _require_sign(result, 1)
    yield result, [*_require_sign(left, 0), _Inequality(result)]
    if exponent is None:
        yield result, _require_sign(left, -1)
    elif exponent.denominator == 1:  # other powers of a negative number are undefined
        yield result, _require_sign(left, -1) + _require_sign(result, -1 if exponent % 2 else 1)
