"""Python's operators, `min` and `max`, on numbers of every kind."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ipgen.frontend.arrays import lazy, sequences
from ipgen.frontend.arrays.elementwise import elementwise
from ipgen.frontend.branches.dispatch import apply
from ipgen.frontend.branches.if_conversion import choose, for_each, truth
from ipgen.frontend.branches.unions import numbers_among, refine
from ipgen.frontend.library import maths
from ipgen.frontend.library.complex_functions import on_complex
from ipgen.frontend.numbers import complexes, reals
from ipgen.frontend.scalars import conversions, powers
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import Scalar, Union, as_complex, is_constant, lift, may_be_none, options_of
from ipgen.frontend.types.numbers import is_fixed, is_float
from ipgen.ir.nodes import Kind


def operate(t: Trace, function: Callable[..., Any], *operands: Value) -> Value:
    """A function of the `operator` module, on numbers or on each element of arrays."""
    if not all(map(is_constant, operands)) and any(map(lazy.is_array, operands)):
        one_exponent = function is operator.pow and not lazy.is_array(operands[1])
        return elementwise(
            t, functools.partial(_to_one_power if one_exponent else _on_elements, t, function), *operands
        )
    if function in (operator.eq, operator.ne) and any(map(may_be_none, operands)):
        a, b = operands
        return for_each(t, a, lambda x: for_each(t, b, lambda y: _compare_with_none(t, function, x, y)))
    if all(map(is_constant, operands)) or not any(map(as_complex, operands)):
        return reals.operate(t, function, *operands)
    return on_complex(abs, t, *operands) if function is abs else complexes.operate(t, function, *operands)


def _compare_with_none(t: Trace, function: Callable[..., Any], a: Value, b: Value) -> Value:
    """Unlike the other operators, `==` and `!=` do not raise for None."""
    return function(a is None, b is None) if a is None or b is None else operate(t, function, a, b)


def _on_elements(t: Trace, function: Callable[..., Any], *elements: Value) -> Value:
    """Unlike a scalar, an array is squared by `np.square`, and its `** 0.5` is `np.sqrt`."""
    x, y = elements[0], elements[-1]
    if function is operator.pow and isinstance(x, Scalar):
        if type(y) is float and y == 0.5 and issubclass(x.type, np.floating):
            return maths.sqrt(np.sqrt, t, x)
        if type(y) is int and y == 2 and x.type is np.bool_:
            return conversions.convert(t, x, (np.ones(1, bool) ** 2).dtype.type)
    is_real_or_complex = as_complex(x) or (isinstance(x, Scalar) and is_float(x.type))
    squares = function is operator.pow and type(y) in (int, float) and y == 2 and is_real_or_complex
    return operate(t, operator.mul, x, x) if squares else operate(t, function, *elements)


def _to_one_power(t: Trace, function: Callable[..., Any], x: Value, y: Value) -> Value:
    return rooted(t, function, x, y, _on_elements(t, function, x, y))


def rooted(t: Trace, function: Callable[..., Any], x: Value, y: Value, power: Value) -> Value:
    """The `power` of an element whose exponent is that of the whole array. NumPy may take a root if that is 0.5."""
    if not isinstance(power, Scalar | Union) or not any(
        is_float(each.type) for each in numbers_among(options_of(t, y))
    ):
        return power
    return apply(t, functools.partial(powers.as_root_at_half, t, function), x, y, power)


def extreme(beats: Callable[..., Any], t: Trace, *candidates: Value) -> Value:
    """`min` or `max`: a later candidate replaces the best so far only if it beats it, which a NaN never does."""
    if len(candidates) == 1:
        candidates = sequences.items(t, candidates[0])
    if not candidates:
        raise t.raises("there is nothing to choose from", "give it at least one value")
    return functools.reduce(functools.partial(better, t, beats), candidates)


def better(t: Trace, beats: Callable[..., Any], best: Value, other: Value) -> Value:
    wins = truth(t, operate(t, beats, other, best))
    chosen = choose(t, wins, lambda: refine(t, other), lambda: refine(t, best))
    wholes = [value.whole if isinstance(value, Union) else lift(t, value) for value in (best, other, chosen)]
    a, b, whole = wholes
    if wins.constant is not None or not (a and b and whole) or any(x and is_float(x.type) for x in wholes):
        return chosen
    # Later passes know more of MIN and MAX than of a SELECT.
    if is_fixed(whole.type):
        a, b = conversions.convert(t, a, whole.type), conversions.convert(t, b, whole.type)
    elif is_fixed(a.type) or is_fixed(b.type):
        return chosen
    extreme = t.op(Kind.MIN if beats is operator.lt else Kind.MAX, a.op, b.op)
    whole = Scalar(whole.type, t.assume(extreme, whole.op.type))
    return Union(chosen.options, whole, chosen.origin) if isinstance(chosen, Union) else refine(t, whole)
