"""Python's binary operators and comparisons, on values of any kind."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from ipgen.frontend.arrays import lazy, sequences
from ipgen.frontend.arrays.views import Shape
from ipgen.frontend.branches.dispatch import as_integer
from ipgen.frontend.branches.if_conversion import for_each, truth
from ipgen.frontend.branches.unions import numbers_among
from ipgen.frontend.library.arrays.products import matmul
from ipgen.frontend.library.arrays.reductions import REDUCTIONS
from ipgen.frontend.library.constructors import computed
from ipgen.frontend.library.lasting import check_comparison
from ipgen.frontend.library.operators import operate
from ipgen.frontend.objects import protocols
from ipgen.frontend.objects.lists import plain
from ipgen.frontend.tracing import folding
from ipgen.frontend.tracing.tables import check_size
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import (
    Complex,
    Quotient,
    Scalar,
    Symbolic,
    Union,
    View,
    as_complex,
    describe,
    is_constant,
    may_be_none,
    options_of,
    python_bool,
)
from ipgen.frontend.types.numbers import is_fixed, is_float, number_type
from ipgen.ir.nodes import Op

OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.MatMult: operator.matmul,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


def compare(t: Trace, op: ast.cmpop, a: Value, b: Value) -> Value:
    function = OPERATORS.get(type(op)) or (operator.is_ if isinstance(op, ast.Is | ast.IsNot) else operator.contains)
    if type(op) in OPERATORS:
        check_comparison(t, function, a, b)
        a, b = _beside_array(t, a, b), _beside_array(t, b, a)
    if (result := protocols.compare(t, function, a, b)) is not NotImplemented:
        return python_bool(t.not_(truth(t, result))) if isinstance(op, ast.IsNot | ast.NotIn) else result
    if function is operator.contains:
        a = plain(t, a)
    if isinstance(op, ast.Eq | ast.NotEq):
        a, b = _as_long_as(t, a, b), _as_long_as(t, b, a)
    a, b = (sequences.items(t, x) if isinstance(x, Shape) else x for x in (a, b))
    if isinstance(op, ast.Is | ast.IsNot):
        bit = truth(t, for_each(t, a, lambda x: for_each(t, b, lambda y: _identical(t, x, y))))
    elif isinstance(op, ast.In | ast.NotIn):
        bit = _contains(t, b, a)
    elif isinstance(op, ast.Eq | ast.NotEq) and not is_constant((a, b)) and not _comparable(a, b):
        bit = truth(t, for_each(t, a, lambda x: for_each(t, b, lambda y: _equal(t, x, y))))
    else:
        return computed(t, operate(t, OPERATORS[type(op)], a, b))
    return python_bool(t.not_(bit) if isinstance(op, ast.IsNot | ast.NotIn | ast.NotEq) else bit)


def _beside_array(t: Trace, value: Value, other: Value) -> Value:
    """There, NumPy takes a list as an array, as it does a tuple."""
    items = plain(t, value) if lazy.is_array(other) else None
    return tuple(items) if isinstance(items, list) else value


def _as_long_as(t: Trace, value: Value, other: Value) -> Value:
    """A shape that is compared with a longer one gives its argument that rank."""
    if not (isinstance(value, Shape) and isinstance(value.array, View) and value.array.base.parameter):
        return value
    return sequences.items(t, value, sequences.length(t, other) if isinstance(other, Shape | tuple) else None)


def _comparable(a: Value, b: Value) -> bool:
    """Whether `==` compares numbers. Beside an array, a list is one too."""
    return all(_numeric(x) or (isinstance(x, tuple | list) and lazy.is_array(y)) for x, y in ((a, b), (b, a)))


def _numeric(value: Value) -> bool:
    if isinstance(value, Union):
        return lazy.is_array(value) or all(isinstance(option.value, Scalar) for option in value.options)
    if lazy.is_array(value):
        return True
    return (
        isinstance(value, Scalar | Complex | Quotient | View | np.ndarray | np.number | complex)
        or number_type(value) is not None
    )


def _identical(t: Trace, a: Value, b: Value) -> Value:
    sentinel = any(type(x) in (object, type(None)) for x in (a, b))
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        unclear = a is not b and a.shape == b.shape and np.may_share_memory(a, b)  # each look-up makes a view
    else:
        unclear = not is_constant((a, b)) or (number_type(a) in (int, float) and a == b)
    if sentinel or not unclear:
        return a is b
    flag, other = (a, b) if isinstance(a, bool) else (b, a)
    if isinstance(flag, bool) and isinstance(other, Scalar):
        return other.type is bool and operate(t, operator.eq, other, flag)
    raise t.error("`is` works with objects, enums, None, True and False only", "compare with `==`")


def _equal(t: Trace, a: Value, b: Value) -> Value:
    if is_constant((a, b)) or (_numeric(a) and _numeric(b)):
        return python_bool(truth(t, operate(t, operator.eq, a, b)))
    if type(a) is type(b) and isinstance(a, tuple | list) and len(a) == len(b):
        if any(as_complex(x) or any(is_float(n.type) for n in numbers_among(options_of(t, x))) for x in a):
            raise t.error("tuples of floats compare by identity first, so a NaN may equal itself", "compare each item")
        return python_bool(reduce(t.and_, (truth(t, compare(t, ast.Eq(), x, y)) for x, y in zip(a, b, strict=True))))
    if a is None or b is None or (type(a) is type(b) and isinstance(a, tuple | list)):
        return False
    raise t.error(f"kernels cannot compare {describe(a)} with {describe(b)}", 'compare numbers, as in `c == ord("a")`')


def _contains(t: Trace, container: Value, value: Value) -> Op:
    if is_constant((container, value)):
        return t.value(folding.run(t, operator.contains, container, value))
    if isinstance(container, range) and container.step == 1:
        if may_be_none(value):
            return truth(t, for_each(t, value, lambda own: python_bool(_contains(t, container, own))))
        # Python does not raise for a float, so a path that has one may not be dropped.
        if any(is_float(number.type) or is_fixed(number.type) for number in numbers_among(options_of(t, value))):
            raise t.error("what is looked for in a range must be an integer", "compare: `start <= x < stop`")
        x = as_integer(t, value, "what is looked for in a range")
        return t.and_(t.not_(t.lt(x, container.start)), t.lt(x, container.stop))
    if lazy.is_array(container) and not is_constant(container):
        return truth(t, REDUCTIONS[np.any](t, operate(t, operator.eq, container, value)))
    members = sequences.items(t, sorted(container) if isinstance(container, set | frozenset) else container)
    return reduce(t.or_, (truth(t, compare(t, ast.Eq(), value, member)) for member in members), t.value(0))


def binary(t: Trace, op: ast.operator, a: Value, b: Value) -> Value:
    function = OPERATORS[type(op)]
    a, b = _beside_array(t, a, b), _beside_array(t, b, a)
    if protocols.involves_objects(a, b):
        return protocols.binary(t, function, a, b)
    if function is operator.matmul and not is_constant((a, b)):
        return matmul(t, a, b)
    for sequence, count in ((a, b), (b, a)):
        if isinstance(sequence, tuple | list | bytes | str) and not isinstance(count, Symbolic | np.ndarray):
            if function is operator.mul and isinstance(count, int | np.integer):
                check_size(t, [len(sequence), int(count)], np.dtype(np.int64))
            return computed(t, folding.run(t, function, a, b))
    return computed(t, operate(t, function, a, b))
