"""Which calls and attributes act on whole arrays, and how."""

from __future__ import annotations

import operator
from collections.abc import Hashable, Mapping, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

import ipgen.math
from ipgen.frontend.arrays import lazy, sequences, sharing
from ipgen.frontend.arrays.elementwise import array_like, check_fits_i64, elementwise
from ipgen.frontend.branches.if_conversion import choose, for_each, truth
from ipgen.frontend.library.arrays import counting, products, reductions, shapes
from ipgen.frontend.library.arrays.arguments import (
    array_as,
    array_of,
    constant_of,
    converted,
    is_objects,
    number_sample,
)
from ipgen.frontend.library.arrays.bits import BITS
from ipgen.frontend.library.arrays.counting import COUNTING
from ipgen.frontend.library.arrays.creation import CREATION
from ipgen.frontend.library.arrays.formulas import FORMULAS
from ipgen.frontend.library.arrays.joining import JOINING
from ipgen.frontend.library.arrays.moments import MOMENTS
from ipgen.frontend.library.arrays.ordering import ORDERING
from ipgen.frontend.library.arrays.products import PRODUCTS
from ipgen.frontend.library.arrays.reductions import REDUCTIONS
from ipgen.frontend.library.arrays.scans import SCANS, running
from ipgen.frontend.library.arrays.searching import SEARCHING
from ipgen.frontend.library.arrays.shapes import SHAPES
from ipgen.frontend.library.functions import HANDLERS, Handler, dtype_of, handle
from ipgen.frontend.library.operators import operate, rooted
from ipgen.frontend.numbers import casts, complexes
from ipgen.frontend.tracing import folding
from ipgen.frontend.tracing.expressions import Lazy, Selected
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import (
    Complex,
    Scalar,
    View,
    as_tuple,
    is_constant,
    options_of,
    python_int,
    without_origin,
)
from ipgen.frontend.types.numbers import is_numpy

_ELEMENTWISE = {np.clip, np.where, np.round, np.around, np.angle}
_ELEMENTWISE |= {getattr(ipgen.math, name) for name in ipgen.math.__all__}

# NumPy uses the `out` of these as working storage, so its type or its overlap with an operand can change the result.
_WRAP_IN_OUT = {np.sum, np.prod, np.cumsum, np.cumprod, np.trace, np.einsum, np.concatenate, np.stack}
_COMPARE_IN_OUT = {np.max, np.amax, np.min, np.amin}
_COMPUTE_IN_OUT = {*_WRAP_IN_OUT, *_COMPARE_IN_OUT, np.mean, np.var, np.std, np.ptp, np.round, np.around}
_WRITE_OUT_EARLY = {np.concatenate, np.stack, np.ptp}


def handler_for(callee: Value, arguments: Sequence[Value], keywords: Mapping[str, Value]) -> Handler | None:
    """How to trace a call that takes or makes an array, if it is one."""
    owner, name = getattr(callee, "__self__", None), getattr(callee, "__name__", "")
    if isinstance(owner, np.ufunc) and owner in HANDLERS and name in _UFUNC_METHODS:
        return partial(_UFUNC_METHODS[name], owner)
    if isinstance(owner, np.ndarray) and name in METHODS:
        return lambda t, *given, **named: handle(t, METHODS[name], (owner, *given), named)
    if not isinstance(callee, Hashable):
        return None
    if callee in _ROUTINES:
        return _taking_out(callee, _ROUTINES[callee]) if "out" in keywords else _ROUTINES[callee]
    if callee is np.power and len(arguments) == 2 and not keywords and not any(map(_has_axes, arguments)):
        return lambda t, x, y: _to_one_power(t, callee, (), x, y)
    if not any(map(_has_axes, (*arguments, *keywords.values()))):
        return None
    if is_numpy(callee):
        return lambda t, value: _as_array(t, value, callee)
    if callee in (np.real, np.imag):
        return lambda t, val: attribute(t, _as_array(t, val), name)
    if callee in HANDLERS and (isinstance(callee, np.ufunc) or callee in _ELEMENTWISE):
        return _taking_out(callee, partial(_on_each, callee))
    return None


def _has_axes(value: Value) -> bool:
    return lazy.is_array(value) or isinstance(value, list | tuple)


def _taking_out(function: Any, handler: Handler) -> Handler:
    return partial(_computed_in_out, function, handler) if function in _COMPUTE_IN_OUT else partial(_with_out, handler)


def _with_out(handler: Handler, t: Trace, /, *arguments: Value, out: Value = None, **keywords: Value) -> Value:
    result = handle(t, handler, arguments, keywords)
    if out is None:
        return result
    targets, results = as_tuple(out), as_tuple(result)
    if len(targets) != len(results):
        raise t.error(f"this needs {len(results)} arrays as `out`", "give one for each result, or assign the results")
    for target, value in zip(targets, results, strict=True):
        store_in_place(t, target, value)
    return targets if isinstance(result, tuple) else targets[0]


def _computed_in_out(
    function: Any, handler: Handler, t: Trace, /, *arguments: Value, out: Value = None, **keywords: Value
) -> Value:
    """For a routine whose working type NumPy chooses by that of `out` too."""
    if function in _WRITE_OUT_EARLY and sharing.may_share(t, out, (*arguments, *keywords.values())):
        raise t.error("NumPy writes `out` before it has read all of this", "assign the result: `out[...] = f(a)`")
    result = handle(t, handler, arguments, keywords)
    own = _dtype_if_array(result)
    for option in (option for target in as_tuple(out) for option in options_of(t, target)):
        given = _dtype_if_array(option.value)
        if own is None or given is None or own == given or is_objects(given):
            continue
        wraps_alike = function in _WRAP_IN_OUT and own.kind in "iu" and own.itemsize == 8 and given.kind in "iu"
        if own.kind != given.kind:  # a u64 and a signed type meet in f64
            wraps_alike &= all(getattr(_dtype_if_array(each), "itemsize", 8) < 8 for each in arguments[:1])
        if not wraps_alike and not (function in _COMPARE_IN_OUT and np.can_cast(own, given)):
            remedy = "assign the result, as in `out[...] = f(a)`, or give `dtype=` the type of `out`"
            raise t.error(f"with an `out` of {given}, NumPy may not compute this in {own}", remedy)
    return _with_out(lambda t: result, t, out=out)


def store_in_place(t: Trace, target: Value, result: Value) -> None:
    """As `out=` and `+=` do, which cast only within a kind."""
    for_each(t, target, lambda own: check_casting(t, own, result))
    sequences.store(t, target, ..., result)


def check_casting(t: Trace, target: Value, result: Value) -> None:
    old, new = _dtype_if_array(target), _dtype_if_array(result)
    if old is not None and new is not None and not is_objects(old) and not np.can_cast(new, old, "same_kind"):
        remedy = "convert the result with `.astype`, and assign it"
        raise t.raises(f"NumPy does not cast {new} to {old} in place", remedy)


def _dtype_if_array(value: Value) -> np.dtype | None:
    return getattr(value.values if isinstance(value, Selected) else value, "dtype", None)


def _on_each(function: Any, t: Trace, /, *arguments: Value, **keywords: Value) -> Value:
    if function is np.where and len(arguments) == 1:
        raise t.error("the number of these indices depends on the data", "subscript with the mask itself")
    if function is np.where and arguments and (own := _dtype_if_array(arguments[0])) is not None and is_objects(own):
        arguments = (converted(t, arguments[0], np.dtype(bool)), *arguments[1:])  # its type is not the result's
    if isinstance(function, np.ufunc):
        if len(arguments) > function.nin:
            operands, out = arguments[: function.nin], arguments[function.nin :]
            return _with_out(partial(_on_each, function), t, *operands, out=out, **keywords)
        if (dtype := keywords.pop("dtype", None)) is not None:
            arguments = _for_dtype(t, function, arguments, dtype_of(t, dtype))
        if keywords:
            raise t.error(f"kernels cannot give `{next(iter(keywords))}` to a ufunc", "use `np.where`, or leave it out")
    one_exponent = function is np.power and len(arguments) == 2 and not _has_axes(arguments[1])
    each = partial(_to_one_power if one_exponent else _on_elements, t, function, tuple(keywords))
    values = (*arguments, *keywords.values())
    own = _dtype_if_array(values[0]) if function in (np.round, np.around) else None
    if own is not None and not own.isnative and is_constant(values[1:]):  # whose byte order NumPy may keep
        dtype = folding.run(t, function, np.zeros(1, own), *values[1:]).dtype
        return elementwise(t, each, *values, dtype=dtype)
    if getattr(function, "nout", 1) == 1:
        return elementwise(t, each, *values)
    return tuple(elementwise(t, lambda *xs, at=at: each(*xs)[at], *values) for at in range(function.nout))


def _for_dtype(t: Trace, ufunc: np.ufunc, operands: tuple[Value, ...], dtype: np.dtype) -> tuple[Value, ...]:
    """`dtype=` is the type of the result. NumPy chooses those of the operands to suit it."""
    if all(loop.endswith(("?", "O")) for loop in ufunc.types):
        if dtype != np.bool_:
            raise t.error(f"`np.{ufunc.__name__}` gives booleans, not {dtype}", "leave `dtype` out, and use `.astype`")
        return operands
    if is_objects(dtype):
        raise t.error("`dtype` must be one of NumPy's number types", "leave it out, and store the result")
    given = [_operand_type(t, each) for each in operands]
    signature = (None,) * ufunc.nin + (dtype,) * ufunc.nout
    loop = folding.run(t, ufunc.resolve_dtypes, (*given, *[None] * ufunc.nout), signature=signature)
    return tuple(
        casts.cast(t, each, wanted.type) if own is int else converted(t, each, wanted)
        for each, own, wanted in zip(operands, given, loop, strict=False)
    )


def _operand_type(t: Trace, operand: Value) -> np.dtype | type:
    """To a ufunc, a Python number has no dtype."""
    if lazy.is_array(operand) or isinstance(operand, tuple | list):
        return array_of(t, operand).dtype if (own := _dtype_if_array(operand)) is None else own
    sample = complexes.sample(t, operand)
    return type(sample) if type(sample) in (int, float, complex) else np.asarray(sample).dtype


def _on_elements(t: Trace, function: Any, names: Sequence[str], *values: Value) -> Value:
    """The last of `values` are the keyword arguments of those names."""
    count = len(values) - len(names)
    return handle(t, HANDLERS[function], values[:count], dict(zip(names, values[count:], strict=True)))


def _to_one_power(t: Trace, function: Any, names: Sequence[str], x: Value, y: Value) -> Value:
    return rooted(t, function, x, y, _on_elements(t, function, names, x, y))


def _as_array(t: Trace, a: Value, dtype: Value = None) -> Value:
    if isinstance(a, tuple | list):
        return lazy.made(t, array_of(t, a)) if dtype is None else array_as(t, a, dtype_of(t, dtype))
    if not lazy.is_array(a):
        if dtype is None:
            check_fits_i64(t, a)
        return converted(t, a, dtype_of(t, type(complexes.sample(t, a)) if dtype is None else dtype))
    if dtype is None:
        return a
    wanted = dtype_of(t, dtype)
    return for_each(t, a, lambda own: own if getattr(own, "dtype", None) == wanted else converted(t, own, wanted))


def _astype(t: Trace, a: Value, dtype: Value, *, copy: Value = True) -> Value:
    return converted(t, a, dtype_of(t, dtype)) if constant_of(t, copy, "`copy`") else _as_array(t, a, dtype)


def _conjugate(t: Trace, a: Value) -> Value:
    """Unlike the ufunc, the method gives a real array back as it is."""

    def one(own: Value) -> Value:
        is_real = isinstance(own, View | Lazy) and own.dtype.kind in "biuf" and not is_objects(own.dtype)
        return own if is_real else _on_each(np.conj, t, own)

    return for_each(t, a, one)


def _array_equal(t: Trace, a1: Value, a2: Value) -> Value:
    a, b = array_of(t, a1), array_of(t, a2)
    if len(a.shape) != len(b.shape):
        return False
    same = reduce(t.and_, (t.eq(lazy.measure(t, x), lazy.measure(t, y)) for x, y in zip(a.shape, b.shape, strict=True)))

    def all_equal() -> Value:
        return Scalar(bool, truth(t, REDUCTIONS[np.all](t, operate(t, operator.eq, a, b))))

    return choose(t, same, all_equal, lambda: False)


def _about_types(function: Any, t: Trace, /, *arguments: Value) -> Value:
    """A function whose answer depends on no element."""
    if function is np.isscalar and not all(map(_has_axes, arguments)):
        raise t.error("kernels cannot tell a number from an array with no axes", "leave the test out")
    if any(isinstance(option.value, Complex) for x in arguments for option in options_of(t, x)):  # it may be real
        raise t.error("kernels cannot ask for the type of a complex number", "ask for that of its array")
    return folding.run(t, function, *(x if is_constant(x) else number_sample(t, array_like(t, x)) for x in arguments))


def _item(t: Trace, a: Value, *index: Value) -> Value:
    array = shapes.flat(t, a) if len(index) < 2 else a
    element = sequences.subscript(t, array, index or 0)
    return casts.convert(t, element, type(np.asarray(complexes.sample(t, element)).item()))


def attribute(t: Trace, array: Value, name: str) -> Value:
    """One that is no method, of an array that is not a plain view. None if there is no such."""
    if name in ("real", "imag"):
        result = elementwise(t, partial(complexes.part, t, name=name), array)
        return result if isinstance(result, Selected) else lazy.borrowed(t, array_of(t, result), array)
    if isinstance(array, Selected):
        return _selection_attribute(t, array, name)
    if name == "mT":
        return SHAPES[np.swapaxes](t, array, -1, -2)
    if name in ("T", "flat"):
        return (shapes.transpose if name == "T" else shapes.flat)(t, array)
    if not isinstance(array, Lazy):
        return None
    match name:
        case "shape":
            return tuple(python_int(lazy.measure(t, each)) for each in array.shape)
        case "size":
            return python_int(lazy.size(t, array.shape))
        case "ndim":
            return len(array.shape)
        case "dtype" | "itemsize" if not is_objects(array.dtype):
            return array.dtype if name == "dtype" else array.dtype.itemsize
    return None


def _selection_attribute(t: Trace, selected: Selected, name: str) -> Value:
    match name:
        case "size":
            return reductions.selected_count(t, selected)
        case "shape":
            return (reductions.selected_count(t, selected),)
        case "dtype":
            return selected.values.dtype
    return None


def _variadic(function: Handler) -> Handler:
    """For a method that takes a tuple or its items: `a.reshape((2, 3))` or `a.reshape(2, 3)`."""
    return lambda t, a, *items: function(t, a, items[0] if len(items) == 1 else items or None)


_ROUTINES: dict[Any, Handler] = {
    **REDUCTIONS,
    **MOMENTS,
    **SCANS,
    **PRODUCTS,
    **SHAPES,
    **JOINING,
    **CREATION,
    **COUNTING,
    **ORDERING,
    **SEARCHING,
    **BITS,
    **FORMULAS,
    **dict.fromkeys((np.asarray, np.asanyarray), _as_array),
    np.ascontiguousarray: lambda t, a, dtype=None: shapes.contiguous(t, _as_array(t, a, dtype)),
    **{f: partial(_about_types, f) for f in (np.iscomplexobj, np.isrealobj, np.isscalar, np.result_type)},
    np.array_equal: _array_equal,
    np.copyto: lambda t, dst, src: store_in_place(t, dst, src),
}
_SAME_AS_FUNCTIONS = """
    sum prod any all max min argmax argmin mean var std cumsum cumprod dot trace
    swapaxes squeeze ravel repeat diagonal take argsort searchsorted
"""
METHODS: dict[str, Handler] = {
    **{name: _ROUTINES[getattr(np, name)] for name in _SAME_AS_FUNCTIONS.split()},
    **{name: _taking_out(f, partial(_on_each, f)) for name, f in (("clip", np.clip), ("round", np.round))},
    **dict.fromkeys(("conj", "conjugate"), partial(_with_out, _conjugate)),
    "copy": lambda t, a: sharing.laid_out(shapes.copy(t, a), permuted=False),
    "reshape": _variadic(shapes.reshape),
    "transpose": _variadic(shapes.transpose),
    "flatten": lambda t, a: shapes.copy(t, shapes.flattened(t, a)),
    "view": shapes.reinterpreted,
    "astype": _astype,
    "item": _item,
    "fill": lambda t, a, value: sequences.store(t, a, ..., without_origin(value)),
}
_UFUNC_METHODS: dict[str, Handler] = {
    "outer": lambda ufunc, t, a, b: products.outer_with(partial(HANDLERS[ufunc], t), t, a, b),
    "reduce": reductions.ufunc_reduce,
    "accumulate": lambda ufunc, t, array, axis=0, dtype=None: running(ufunc, t, array, axis, dtype),
    "at": lambda ufunc, t, a, indices, b: counting.update_at(partial(HANDLERS[ufunc], t), t, a, indices, b),
}
