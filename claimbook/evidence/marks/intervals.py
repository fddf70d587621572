"""Evaluating a condition over the measurements' intervals, by interval arithmetic."""

import ast
import math
import operator
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import pairwise

from claimbook.evidence.marks import comparator
from claimbook.evidence.marks.comparator import (
    Comparator,
    Interval,
    Key,
    Ranking,
    Truth,
    UndecidedError,
    conjoin,
    disjoin,
    is_less,
    negate,
)
from claimbook.schema.evidence.condition import COLLECTION_FUNCTIONS, get_integer, parse_condition
from claimbook.schema.evidence.measurement import Measurement
from claimbook.schema.evidence.values import (
    EvaluationError,
    Value,
    ValueSet,
    format_value,
    get_item,
)
from claimbook.schema.evidence.verdict import Outcome

_MAX_BOXES = 256
_MAX_STEPS = 300_000  # for one box, and for starting another

type _Box = dict[int, Interval]  # by the `id()` of a measurement
type _Scope = Mapping[str, Value]


def evaluate_condition(text: str, measured: _Scope) -> Outcome:
    """Return `holds` or `fails` if that is so throughout the intervals, and otherwise `flips`.

    Raises:
        ArithmeticError: If the condition is undefined at the measured values.
        EvaluationError: If it uses an absent item or a value of the wrong type, or is too large.
    """
    tree = parse_condition(text).tree
    truth = _Evaluator(None).evaluate_predicate(tree, measured)
    # Interval arithmetic is too wide where a name occurs twice. Bisecting the box narrows it.
    boxes, full_box, step_count = deque[_Box]([{}]), dict[int, Interval](), 0
    for _ in range(_MAX_BOXES):
        if truth is None or step_count > _MAX_STEPS:
            break
        evaluator = _Evaluator(box := boxes.popleft())
        try:
            box_truth = evaluator.evaluate_predicate(tree, measured)
        except ArithmeticError, EvaluationError:
            box_truth = None
        step_count += evaluator.step_count
        full_box |= evaluator.used_intervals
        if box_truth is None and full_box:
            boxes.extend(_bisect_box(full_box | box, full_box))
        elif box_truth != truth:
            break
        if not boxes:
            return "holds" if truth else "fails"
    return "flips"


def describe_terms(text: str, measured: _Scope, digits: int) -> dict[str, str]:
    """Format each ranking and summary in the condition, and the item that decides a loop."""
    terms, nodes = dict[str, str](), deque([parse_condition(text).tree])
    while nodes:
        with suppress(ArithmeticError, EvaluationError, UndecidedError):  # `and` may skip a term
            match node := nodes.popleft():
                case ast.Call(ast.Name(name), [ast.GeneratorExp() as generator]):
                    terms |= _describe_deciding_item(generator, name == "any", measured, digits)
                case ast.Call(ast.Name(name), arguments) if name == "top" or (
                    name in COLLECTION_FUNCTIONS and len(arguments) == 1
                ):
                    evaluator = _Evaluator(None if name == "top" else {})
                    value = evaluator.evaluate_operand(node, measured)
                    terms[ast.unparse(node)] = _format_term(value, digits)
                case _:
                    nodes += (n for n in ast.iter_child_nodes(node) if isinstance(n, ast.expr))
    return terms


def _describe_deciding_item(
    generator: ast.GeneratorExp, deciding_truth: bool, measured: _Scope, digits: int
) -> dict[str, str]:
    evaluator, loop = _Evaluator({}), generator.generators[0]
    for variables in evaluator.list_iterations(loop, measured):
        truth = evaluator.evaluate_predicate(generator.elt, {**measured, **variables})
        if truth in (deciding_truth, None):
            return {f"at {name}": _format_term(value, digits) for name, value in variables.items()}
    return {}


def _format_term(value: Value, digits: int) -> str:
    match value:
        case Ranking():
            return f"[{', '.join(_format_term(key, digits) for key in value)}]"
        case Key(options):
            return " or ".join(map(repr, options[:3])) + (" or others" if options[3:] else "")
        case Interval(low, high):
            ends = (format_value(Measurement(value=end), digits) for end in (low, high))
            return " to ".join(dict.fromkeys(ends))
    return format_value(value, digits)


def _bisect_box(box: _Box, full_box: _Box) -> list[_Box]:
    key = max(box, key=lambda key: box[key].half_width / (full_box[key].half_width or 1))
    low, high = box[key]
    middle = low + box[key].half_width
    return [box | {key: Interval(low, middle)}, box | {key: Interval(middle, high)}]


class _Evaluator:
    """Evaluates within `box`, by default each whole interval; or at the values if it is None."""

    def __init__(self, box: _Box | None) -> None:
        self._box, self._comparator = box, Comparator(self._to_interval, self._count_step)
        self.used_intervals: _Box = {}
        self.step_count = 0

    def evaluate_predicate(self, node: ast.expr, scope: _Scope) -> Truth:
        try:
            match node:
                case ast.BoolOp(op, operands):
                    truths = (self.evaluate_predicate(operand, scope) for operand in operands)
                    return conjoin(truths) if isinstance(op, ast.And) else disjoin(truths)
                case ast.UnaryOp(operand=operand):
                    return negate(self.evaluate_predicate(operand, scope))
                case ast.Call(ast.Name(name), [ast.GeneratorExp(predicate, [loop])]):
                    scopes = ({**scope, **item} for item in self.list_iterations(loop, scope))
                    results = [self.evaluate_predicate(predicate, inner) for inner in scopes]
                    return conjoin(results) if name == "all" else disjoin(results)
            assert isinstance(node, ast.Compare)
            sides = (self.evaluate_operand(side, scope) for side in (node.left, *node.comparators))
            pairs = zip(node.ops, pairwise(sides), strict=True)
            return conjoin(self._compare_values(op, *pair) for op, pair in pairs)
        except UndecidedError:
            return None

    def list_iterations(self, loop: ast.comprehension, scope: _Scope) -> list[_Scope]:
        """Return the values of the loop's variables for each item, of which there must be one."""
        iterations: list[_Scope]
        match loop.target, loop.iter:
            case ast.Tuple([ast.Name(first), ast.Name(second)]), ast.Call(ast.Attribute(operand)):
                mapping = _require_type(self.evaluate_operand(operand, scope), dict, "a mapping")
                iterations = [{first: Key((key,)), second: mapping[key]} for key in mapping]
            case _:
                name = ast.unparse(loop.target)
                members = comparator.list_members(self.evaluate_operand(loop.iter, scope))
                if isinstance(members, Ranking) and len(members.certain_keys) == len(members):
                    members = members.certain_keys  # their order does not matter here
                iterations = [{name: member} for member in members]
        if not iterations:
            raise EvaluationError(f"{ast.unparse(loop.iter)} is empty, so it tests nothing")
        return iterations

    def evaluate_operand(self, node: ast.expr, scope: _Scope) -> Value:
        self._count_step()
        match node:
            case ast.Name(name):
                return scope[name]
            case ast.Constant(int() | float() as number):
                return Interval(float(number), float(number))
            case ast.Constant(text):
                return text
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                values = [self.evaluate_operand(item, scope) for item in items]
                return ValueSet(values) if isinstance(node, ast.Set) else values
            case ast.Attribute(operand, key):
                return get_item(self.evaluate_operand(operand, scope), key)
            case ast.Subscript(operand, ast.Slice(lower, upper)):
                values = _require_type(self.evaluate_operand(operand, scope), list, "a list")
                return values[get_integer(lower) : get_integer(upper)]
            case ast.Subscript(operand, index):
                container, item = (self.evaluate_operand(n, scope) for n in (operand, index))
                return get_item(container, self._comparator.to_key(item))
            case ast.UnaryOp(sign, operand):
                low, high = self._to_interval(self.evaluate_operand(operand, scope))
                return Interval(-high, -low) if isinstance(sign, ast.USub) else Interval(low, high)
            case ast.BinOp(left, op, right):
                sides = (self._to_interval(self.evaluate_operand(n, scope)) for n in (left, right))
                return _apply_operator(op, *sides)
            case ast.Call(ast.Attribute(operand, name)):
                mapping = _require_type(self.evaluate_operand(operand, scope), dict, "a mapping")
                keys = ValueSet(comparator.list_members(mapping))
                return keys if name == "keys" else list(mapping.values())
        assert isinstance(node, ast.Call)
        arguments = [self.evaluate_operand(argument, scope) for argument in node.args]
        return self._call_function(ast.unparse(node.func), arguments)

    def _call_function(self, name: str, arguments: list[Value]) -> Value:
        match name, arguments:
            case "abs", [number]:
                low, high = self._to_interval(number)
                return Interval(max(low, -high, 0), max(-low, high))
            case "set", [collection]:
                return ValueSet(comparator.list_members(collection))
            case "len", [collection]:
                count = self._count_members(collection)
                return Interval(count, count)
            case "top", [collection, Interval(size)]:
                return comparator.rank_keys(self._map_intervals(collection), int(size))
        intervals = self._map_intervals(arguments if len(arguments) > 1 else arguments[0])
        if not intervals:
            raise EvaluationError(f"the collection in {name} is empty")
        return Interval(*map(_SUMMARIES[name], zip(*intervals.values(), strict=True)))

    def _count_members(self, collection: Value) -> int:
        members = comparator.list_members(collection)
        may_repeat = isinstance(collection, ValueSet) and not isinstance(members, Ranking)
        distinct: list[Value] = []
        for member in members:
            is_repeated = may_repeat and self._comparator.is_member(member, distinct)
            if is_repeated is None:
                raise UndecidedError
            if not is_repeated:
                distinct.append(member)
        return len(distinct)

    def _map_intervals(self, collection: Value) -> dict[str | int, Interval]:
        if not isinstance(collection, dict):
            collection = dict(enumerate(comparator.list_members(collection)))
        return {key: self._to_interval(item) for key, item in collection.items()}

    def _compare_values(self, op: ast.cmpop, left: Value, right: Value) -> Truth:
        if isinstance(op, ast.Eq | ast.NotEq):
            truth = self._comparator.is_equal(left, right)
            return truth if isinstance(op, ast.Eq) else negate(truth)
        if isinstance(op, ast.In | ast.NotIn):
            truth = self._comparator.is_member(left, right)
            return truth if isinstance(op, ast.In) else negate(truth)
        if isinstance(op, ast.Gt | ast.GtE):
            left, right = right, left
        is_strict = isinstance(op, ast.Lt | ast.Gt)
        if isinstance(left, ValueSet) or isinstance(right, ValueSet):
            is_proper = negate(self._comparator.is_subset(right, left)) if is_strict else True
            return conjoin([self._comparator.is_subset(left, right), is_proper])
        first, second = self._to_interval(left), self._to_interval(right)
        if left is right:
            return not is_strict
        return is_less(first, second) if is_strict else negate(is_less(second, first))

    def _to_interval(self, value: Value) -> Interval:
        self._count_step()
        match value:
            case Interval():
                return value
            case Key(options) if all(str(key).isdecimal() for key in options):  # such as a layer
                return Interval(min(map(float, options)), max(map(float, options)))
        number = _require_type(value, Measurement, "a number")
        if self._box is None or not number.interval:
            return Interval(number.value, number.value)
        self.used_intervals[id(number)] = interval = Interval(*number.interval)
        return self._box.get(id(number), interval)

    def _count_step(self) -> None:
        self.step_count += 1
        if self.step_count > _MAX_STEPS:
            raise EvaluationError(f"it takes over {_MAX_STEPS:,} steps")


def _require_type[T](value: Value, expected_type: type[T], description: str) -> T:
    if not isinstance(value, expected_type):
        raise EvaluationError(f"expected {description}, got {comparator.describe_type(value)}")
    return value


_SUMMARIES: dict[str, Callable[[tuple[float, ...]], float]] = {
    "min": min,
    "max": max,
    "sum": math.fsum,
    "mean": lambda numbers: math.fsum(numbers) / len(numbers),
}


def _compute_power(base: float, exponent: float) -> float:
    try:
        return math.pow(base, exponent)
    except ValueError:
        raise ArithmeticError(f"{base:g} ** {exponent:g} is not defined") from None


_OPERATIONS: dict[type[ast.operator], Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: _compute_power,
}


def _apply_operator(op: ast.operator, left: Interval, right: Interval) -> Interval:
    """Each operation is monotone on either side of zero, so extremes lie there or at the ends."""
    if isinstance(op, ast.Div) and right.low <= 0 <= right.high:
        raise ArithmeticError("it divides by zero")
    if isinstance(op, ast.Pow) and left.low < 0 and right.half_width:
        raise ArithmeticError("a negative number has no such power")
    left_points = (*left, 0.0) if left.low < 0 < left.high else left
    results = [_OPERATIONS[type(op)](a, b) for a in left_points for b in right]
    if not all(map(math.isfinite, results)):
        raise ArithmeticError("it overflows")
    return Interval(min(results), max(results))
