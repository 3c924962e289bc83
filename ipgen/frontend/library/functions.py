"""The functions of Python, `math` and NumPy that kernels can call on run-time numbers."""

from __future__ import annotations

import functools
import inspect
import math
import operator
from collections import OrderedDict
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

import ipgen.math
from ipgen.frontend.arrays import elements, sequences
from ipgen.frontend.branches.dispatch import apply
from ipgen.frontend.branches.if_conversion import for_each, truth
from ipgen.frontend.branches.unions import refine
from ipgen.frontend.library import elementary, fixed_functions, maths, remedies, ufuncs
from ipgen.frontend.library.complex_functions import COMPLEX_FUNCTIONS, on_complex
from ipgen.frontend.library.lasting import check_comparison
from ipgen.frontend.library.operators import extreme, operate
from ipgen.frontend.numbers import casts, complexes
from ipgen.frontend.numbers.reals import COMPARISONS
from ipgen.frontend.scalars import arithmetic
from ipgen.frontend.tracing import folding
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import (
    Complex,
    Scalar,
    as_complex,
    is_constant,
    lift,
    may_be_none,
    settle,
)
from ipgen.frontend.types.numbers import (
    COMPLEX_TYPES,
    NUMPY_TYPES,
    PYTHON_TYPES,
    as_objects,
    bits_of,
    element_type,
    is_numpy,
    type_name,
)
from ipgen.ir import floats
from ipgen.ir.nodes import Kind, Op
from ipgen.ir.types import Range
from ipgen.lang.numbers.dtypes import untagged
from ipgen.lang.numbers.types import Sized
from ipgen.numerics.bits import signed

Handler = Callable[..., Value]  # takes the Trace, then the call's own arguments


_signature = functools.lru_cache(maxsize=256)(inspect.signature)


def handle(t: Trace, handler: Handler, arguments: tuple[Value, ...], keywords: Mapping[str, Value]) -> Value:
    """Call `handler`, or refuse the arguments that it does not take."""
    try:
        bound = _signature(handler).bind(t, *arguments, **keywords)
    except TypeError as error:
        known = (remedy for name, remedy in remedies.FOR_KEYWORD.items() if f"'{name}'" in str(error))
        remedy = next(known, "give only the usual ones")
        raise t.error(f"kernels cannot call this with these arguments: {error}", remedy) from None
    for name, value in bound.arguments.items():
        if may_be_none(value) and bound.signature.parameters[name].default is None:
            return for_each(t, value, partial(_handle_with, t, handler, bound, name))
    return handler(t, *arguments, **keywords)


def _handle_with(t: Trace, handler: Handler, bound: inspect.BoundArguments, name: str, value: Value) -> Value:
    """One way of an argument that None leaves out."""
    given = inspect.BoundArguments(bound.signature, OrderedDict(bound.arguments | {name: value}))
    with t.setting(copies=(*t.copies, int(value is None))):
        return handle(t, handler, given.args[1:], given.kwargs)


def _construct(kind: type, t: Trace, x: Value) -> Value:
    return casts.cast(t, x, kind)


def _make_complex(kind: type, t: Trace, real: Value = 0, imag: Value = None) -> Value:
    if imag is None:
        return casts.cast(t, real, kind)
    return Complex(*(casts.cast(t, part, COMPLEX_TYPES[kind]) for part in (real, imag)))


def dtype_of(t: Trace, value: Value) -> np.dtype:
    if not is_constant(value):
        raise t.error("a dtype must be a constant", "name one type")
    return as_objects(value) if isinstance(value, Sized) else untagged(folding.run(t, np.dtype, value))


def named_type(t: Trace, value: Value) -> type:
    if isinstance(value, Sized):
        raise t.error(f"to NumPy, {value} is the type of any Python object", "call the type, or its `from_bits`")
    if (kind := element_type(dtype := dtype_of(t, value))) is None:
        raise t.error(f"kernels have no {dtype}", "use one of NumPy's usual integer, float or complex types")
    return kind


def reinterpret(t: Trace, value: Value, dtype: Value) -> Value:
    """`value.view(dtype)`."""
    kind = named_type(t, dtype)
    if not dtype_of(t, dtype).isnative:
        raise t.error("kernels cannot view a number in another byte order", "move the bytes with shifts and masks")

    def one(x: Scalar) -> Value:
        if not is_numpy(x.type) or bits_of(x.type) != bits_of(kind) or kind is np.bool_:
            refuse = t.error if kind is np.bool_ else t.raises
            raise refuse(
                f"{type_name(x.type)} cannot be viewed as {type_name(kind)}", "view a NumPy number of that size"
            )
        return elements.from_raw(t, t.assume(x.op, Range(0, 1)) if x.type is np.bool_ else x.op, np.dtype(kind))

    if as_complex(value):
        own = np.dtype(type(complexes.sample(t, value)))
        value = Scalar(np.uint64 if own == np.complex64 else complex, elements.to_raw(t, value, own))
    return for_each(t, value, lambda own: settle(one(lift(t, own)))) if kind in COMPLEX_TYPES else apply(t, one, value)


def exact_term(t: Trace, start: Value, term: Value) -> Value:
    """Newer Pythons compensate for the rounding in a `sum` of their own floats or complex numbers."""
    first, own = ufuncs.types_of(t, start), ufuncs.types_of(t, term)
    if float in first and (int in own or bool in own):
        t.inexact("the rounding of a `sum` from a float")
    if float in own:
        raise t.error("`sum` of Python floats rounds differently between Python versions", "add them with `+`")
    return term


def _sum(t: Trace, values: Value, start: Value = 0) -> Value:
    terms = [exact_term(t, start, term) for term in sequences.items(t, values)]
    return functools.reduce(partial(operate, t, operator.add), terms, start)


def _quantifier(combine: Callable[..., Op], empty: bool, t: Trace, values: Value) -> Value:
    bits = [truth(t, value) for value in sequences.items(t, values)]
    return refine(t, Scalar(bool, functools.reduce(partial(combine, t), bits))) if bits else empty


def _on_scalars(function: Callable[..., Scalar], count: int | range = 1, arithmetic: bool = False) -> Handler:
    counts = count if isinstance(count, range) else range(count, count + 1)

    def handler(t: Trace, *values: Value) -> Value:
        if len(values) not in counts:
            nearest = counts[0] if len(values) < counts[0] else counts[-1]
            remedy = "give them all" if len(values) < nearest else "leave the others out"
            raise t.error(f"in a kernel this takes {nearest} argument{'s' * (nearest > 1)}", remedy)
        return apply(t, partial(function, t), *values, arithmetic=arithmetic)

    return handler


def _operator(function: Callable[..., Any], t: Trace, /, *operands: Value) -> Value:
    folding.run(t, function, *[1] * len(operands))  # which checks their number
    check_comparison(t, function, *operands)
    return operate(t, function, *operands)


def _power(t: Trace, base: Value, exp: Value, mod: Value = None) -> Value:
    if mod is not None:
        raise t.error("`pow` with a modulus works on constants only", "square and multiply in a loop, with `%`")
    return operate(t, operator.pow, base, exp)


def _or_complex(function: Callable[..., Any], real: Handler | None, t: Trace, x: Value, /, *others: Value) -> Value:
    if real and not as_complex(x):
        return real(t, x, *others)
    if others:
        raise t.error("in a kernel this takes 1 argument", "leave the others out")
    return on_complex(function, t, x)


HANDLERS: dict[Any, Handler] = {
    **{kind: partial(_construct, kind) for kind in (*PYTHON_TYPES, *NUMPY_TYPES)},
    **{kind: partial(_make_complex, kind) for kind in COMPLEX_TYPES},
    np.conjugate: ufuncs.conjugate,
    np.real: partial(complexes.part, name="real"),
    np.imag: partial(complexes.part, name="imag"),
    bool: lambda t, x: refine(t, Scalar(bool, truth(t, x))),
    abs: lambda t, x: operate(t, abs, x),
    pow: _power,
    divmod: lambda t, a, b: (operate(t, operator.floordiv, a, b), operate(t, operator.mod, a, b)),
    min: partial(extreme, operator.lt),
    max: partial(extreme, operator.gt),
    sum: _sum,
    any: partial(_quantifier, Trace.or_, False),
    all: partial(_quantifier, Trace.and_, True),
    round: lambda t, number, ndigits=None: ufuncs.rounded(round, t, number, ndigits),
    math.trunc: lambda t, x: casts.cast(t, x, int),
    np.clip: ufuncs.clip,
    np.where: ufuncs.where,
    np.abs: ufuncs.absolute,
    np.reciprocal: ufuncs.reciprocal,
    np.sign: _on_scalars(maths.sign),
    np.signbit: _on_scalars(maths.sign_bit),
    np.rint: _on_scalars(partial(maths.nearest, np.rint)),
    np.logical_not: lambda t, x: ufuncs.logical(Trace.not_, t, x),
    np.logical_and: lambda t, a, b: ufuncs.logical(Trace.and_, t, a, b),
    np.logical_or: lambda t, a, b: ufuncs.logical(Trace.or_, t, a, b),
    np.logical_xor: lambda t, a, b: ufuncs.logical(Trace.xor, t, a, b),
    **{f: lambda t, a, decimals=0: ufuncs.rounded(np.round, t, a, decimals) for f in (np.round, np.around)},
    **{f: _on_scalars(partial(maths.copy_sign, f), 2) for f in (np.copysign, math.copysign)},
    **{f: _on_scalars(partial(maths.ldexp, f), 2, arithmetic=True) for f in (np.ldexp, math.ldexp)},
    **{f: partial(ufuncs.frexp, f) for f in (np.frexp, math.frexp)},
    **{ufunc: partial(ufuncs.as_operator, ufunc, function) for ufunc, function in ufuncs.UFUNC_OPERATORS.items()},
    np.trunc: _on_scalars(maths.truncate),
    np.square: ufuncs.square,
    np.bitwise_count: _on_scalars(partial(maths.bit_count, function=np.bitwise_count)),
    **{f: partial(ufuncs.ufunc_extreme, f) for f in (np.minimum, np.maximum, np.fmin, np.fmax)},
    **{f: _on_scalars(partial(maths.rounding, f, Kind.FFLOOR)) for f in (np.floor, math.floor)},
    **{f: _on_scalars(partial(maths.rounding, f, Kind.FCEIL)) for f in (np.ceil, math.ceil)},
    **{f: _on_scalars(partial(maths.sqrt, f), arithmetic=True) for f in (np.sqrt, math.sqrt, ipgen.math.sqrt)},
    **{f: _on_scalars(partial(maths.absolute, f), arithmetic=True) for f in (np.fabs, math.fabs)},
    **{f: _on_scalars(partial(maths.classify, f, floats.is_nan)) for f in (np.isnan, math.isnan)},
    **{f: _on_scalars(partial(maths.classify, f, floats.is_infinite)) for f in (np.isinf, math.isinf)},
    **{f: _on_scalars(partial(maths.classify, f, floats.is_finite)) for f in (np.isfinite, math.isfinite)},
    **{f: _on_scalars(*entry, arithmetic=True) for f, entry in elementary.FUNCTIONS.items()},
    np.divmod: lambda t, a, b: (HANDLERS[np.floor_divide](t, a, b), HANDLERS[np.remainder](t, a, b)),
    signed: lambda t, x, width: apply(t, lambda x: Scalar(int, t.wrap(x.op, width, signed=True)), x),
    **{f: partial(_operator, f) for f in (*COMPARISONS, *arithmetic.OPERATORS)},
}
HANDLERS |= {f: fixed_functions.or_fixed(f, HANDLERS.get(f)) for f in fixed_functions.FUNCTIONS}
HANDLERS |= {f: partial(_or_complex, f, HANDLERS.get(f)) for f in COMPLEX_FUNCTIONS}
