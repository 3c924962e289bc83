"""NumPy's functions that look at the kind of their operands before they compute."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ipgen.frontend.branches.dispatch import apply, as_integer
from ipgen.frontend.branches.if_conversion import truth
from ipgen.frontend.branches.unions import merge
from ipgen.frontend.library import maths
from ipgen.frontend.library.operators import better, operate
from ipgen.frontend.numbers import casts, complexes, reals
from ipgen.frontend.scalars import conversions, fixed
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import Complex, Scalar, as_complex, lift, may_be_none, options_of, settle
from ipgen.frontend.types.numbers import PYTHON_TYPES, is_float, is_numpy, range_of
from ipgen.ir.nodes import Op


def as_operator(ufunc: np.ufunc, function: Callable[..., Any], t: Trace, *operands: Value) -> Value:
    """A ufunc is its operator, once the operands are NumPy's numbers."""
    if len(operands) != ufunc.nin:
        raise t.error(f"in a kernel this takes {ufunc.nin} argument{'s' * (ufunc.nin > 1)}", "leave the others out")
    if function in (operator.eq, operator.ne) and any(map(may_be_none, operands)):
        raise t.error("an operand is None on some paths only", "compare with `==` or `!=`")
    compares = function in reals.COMPARISONS
    if t.on_objects or reals.may_be_fixed(t, *operands):
        result = operate(t, function, *operands)
        return casts.convert(t, result, np.bool_) if compares else result
    if any(map(as_complex, operands)):
        return _on_complex(t, function, *operands)
    if any(all(map(is_numpy, types_of(t, x))) for x in operands):
        return operate(t, function, *operands)
    one, sums = functools.partial(_on_scalars, t, ufunc, function), function in (operator.add, operator.sub)
    return apply(t, one, *operands, arithmetic=not compares, sums=sums)


def _on_scalars(t: Trace, ufunc: np.ufunc, function: Callable[..., Any], first: Scalar, *others: Scalar) -> Scalar:
    """Only if all the operands are Python's does one of them get NumPy's default type."""
    kinds = {x.type for x in (first, *others)}
    if not any(map(is_numpy, kinds)):
        kind = conversions.result_type(t, ufunc, first, *others)
        if kinds == {int} and function in reals.COMPARISONS:
            return Scalar(kind, lift(t, reals.operate(t, function, first, *others)).op)
        if first.type is int and not first.op.type.within(range_of(np.int64)) and (float in kinds or is_float(kind)):
            first = conversions.cast(t, first, float)
        first = lift(t, _as_numpys(t, first))
    return lift(t, reals.operate(t, function, first, *others))


def _on_complex(t: Trace, function: Callable[..., Any], first: Value, *others: Value) -> Value:
    # An f64 is a Python float too, so with it Python's own complex number would do the work.
    strong = [is_numpy(kind) and kind is not np.float64 for x in others for kind in types_of(t, x)]
    if all(map(is_numpy, types_of(t, first))) or (strong and all(strong)):
        return operate(t, function, first, *others)
    if any(strong):
        t.complain("whether an operand is one of NumPy's numbers depends on the path taken", "cast it to one type")
    if z := as_complex(first):
        return operate(t, function, Complex(_as_numpys(t, z.real), _as_numpys(t, z.imag)), *others)
    return operate(t, function, apply(t, functools.partial(_as_part, t), first), *others)


def _as_part(t: Trace, x: Scalar) -> Scalar:
    return conversions.cast(t, x, np.float64) if x.type in PYTHON_TYPES else x


def types_of(t: Trace, value: Value) -> list[type | None]:
    """On each path, that of the number or of its real part. None stands for anything else."""
    part = z.real if (z := as_complex(value)) else value
    return [option.value.type if isinstance(option.value, Scalar) else None for option in options_of(t, part)]


def _as_numpys(t: Trace, value: Value) -> Value:
    return apply(
        t, lambda x: conversions.cast(t, x, np.dtype(x.type).type if x.type in PYTHON_TYPES else x.type), value
    )


def square(t: Trace, x: Value) -> Value:
    if not reals.may_be_fixed(t, x) and not as_complex(x):
        x = apply(t, lambda x: conversions.cast(t, x, conversions.result_type(t, np.square, x)), x)
    return as_operator(np.multiply, operator.mul, t, x, x)


def conjugate(t: Trace, x: Value, /) -> Value:
    """Unlike the method, the ufunc gives one of NumPy's numbers, and never a boolean."""
    if z := as_complex(x):
        x = Complex(_as_numpys(t, z.real), _as_numpys(t, z.imag))
    elif not reals.may_be_fixed(t, x):
        x = apply(t, lambda x: conversions.cast(t, x, conversions.result_type(t, np.conjugate, x)), x)
    return complexes.conjugate(t, x)


def reciprocal(t: Trace, x: Value) -> Value:
    if not all(is_float(kind) for kind in types_of(t, x) if kind):
        raise t.error("kernels take the reciprocal of floats only", "divide: `1 / x`")
    return as_operator(np.divide, operator.truediv, t, 1, x)


def logical(combine: Callable[..., Op], t: Trace, *operands: Value) -> Value:
    if t.on_objects or reals.may_be_fixed(t, *operands):
        raise t.error("on a sized type, this function does not give NumPy's booleans", "compare first: `x != 0`")
    return settle(Scalar(np.bool_, combine(t, *(truth(t, operand) for operand in operands))))


def rounded(function: Callable[..., Any], t: Trace, number: Value, decimals: Value) -> Value:
    if decimals is None:
        return apply(t, functools.partial(maths.nearest, round, t), number)
    if (digits := as_integer(t, decimals, "a number of decimal places").constant) is None:
        raise t.error("a number of decimal places must be a constant", "scale the number yourself")
    return apply(t, functools.partial(maths.to_decimals, function, digits, t), number)


def ufunc_extreme(ufunc: np.ufunc, t: Trace, x1: Value, x2: Value, /) -> Value:
    if not reals.may_be_fixed(t, x1, x2):
        return apply(t, functools.partial(maths.ufunc_extreme, ufunc, t), x1, x2)
    return better(t, operator.lt if ufunc in (np.minimum, np.fmin) else operator.gt, *_as_objects(t, x1, x2))


def _as_objects(t: Trace, *values: Value) -> list[Value]:
    """Beside a fixed-point number, NumPy computes on Python's objects."""

    def one(x: Scalar) -> Scalar:
        fixed.check_operands(t, x)
        return Scalar(bool if x.type is np.bool_ else int, x.op) if is_numpy(x.type) else x

    return [apply(t, one, value) for value in values]


def clip(
    t: Trace, a: Value, a_min: Value = None, a_max: Value = None, *, min: Value = None, max: Value = None
) -> Value:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    if low is not None and high is not None and not reals.may_be_fixed(t, a, low, high):
        return apply(t, functools.partial(maths.clip, t), a, low, high)
    if not reals.may_be_fixed(t, a, low, high):
        if low is None and high is None:
            return as_operator(np.positive, operator.pos, t, a)
        return apply(t, functools.partial(maths.clip_one_side, high is None, t), a, low if high is None else high)
    a = a if low is None else ufunc_extreme(np.maximum, t, a, low)
    return a if high is None else ufunc_extreme(np.minimum, t, a, high)


def where(t: Trace, condition: Value, x: Value, y: Value, /) -> Value:
    chosen = truth(t, condition)
    if reals.may_be_fixed(t, x, y):
        return merge(t, chosen, *_as_objects(t, x, y))
    if t.on_objects:
        return merge(t, chosen, x, y)
    if as_complex(x) or as_complex(y):
        kind = np.result_type(complexes.sample(t, x), complexes.sample(t, y)).type
        return merge(t, chosen, casts.cast(t, x, kind), casts.cast(t, y, kind))
    return apply(t, functools.partial(maths.where, chosen, t), x, y)


def absolute(t: Trace, x: Value, /) -> Value:
    if reals.may_be_fixed(t, x):
        return operate(t, abs, x)
    return apply(t, functools.partial(maths.absolute, np.abs, t), x, arithmetic=True)


def frexp(function: Callable[..., Any], t: Trace, x: Value, /) -> Value:
    return tuple(apply(t, functools.partial(maths.frexp, function, position, t), x) for position in range(2))


UFUNC_OPERATORS: dict[np.ufunc, Callable[..., Any]] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.floor_divide: operator.floordiv,
    np.remainder: operator.mod,
    np.negative: operator.neg,
    np.positive: operator.pos,
    np.bitwise_and: operator.and_,
    np.bitwise_or: operator.or_,
    np.bitwise_xor: operator.xor,
    np.invert: operator.invert,
    np.left_shift: operator.lshift,
    np.right_shift: operator.rshift,
    np.equal: operator.eq,
    np.not_equal: operator.ne,
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
}
