"""The maths functions on fixed-point numbers. Each is inlined as integer code, which the ranges then trim."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import ipgen.math
from ipgen.frontend.branches.dispatch import apply
from ipgen.frontend.numbers.reals import may_be_fixed
from ipgen.frontend.scalars import fixed
from ipgen.frontend.scalars.definitions import inlined
from ipgen.frontend.tracing.folding import run
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import Scalar, is_constant, lift, settle
from ipgen.frontend.types.numbers import fixed_type, fraction_bits, is_fixed, is_float, scale_varies
from ipgen.ir.nodes import Op
from ipgen.ir.types import Range
from ipgen.numerics.fixed.calls import NAMES, NO_FLOATS, TO_FIXED, TO_FLOAT, Call, lacking, only_fixed

Handler = Callable[..., Value]

# Their hardware grows with the argument, whose range may be vast in a loop's trial run.
_GROWING, _WIDEST = ("sqrt", "log", "atan2"), Range.of_bits(256, signed=True)

# NumPy calls a method of a fixed-point number. `math` makes a float of it, so its functions are not here.
FUNCTIONS: dict[Any, str] = {
    function: name
    for module in (ipgen.math, np)
    for name in ipgen.math.__all__
    if (function := getattr(module, name, None)) and function is not np.power
}


def or_fixed(function: Any, on_floats: Handler | None) -> Handler:
    """The handler of `function`, given the one for all other numbers."""
    name = FUNCTIONS[function]

    def on_scalars(t: Trace, dtype: Value, *operands: Scalar) -> Scalar:
        if on_floats and dtype is None and not any(is_fixed(x.type) for x in operands):
            return lift(t, on_floats(t, *map(settle, operands)))
        if name not in NAMES:
            raise t.raises(lacking(f"{'np' if isinstance(function, np.ufunc) else 'ipgen.math'}.{name}"), TO_FLOAT)
        if function is np.arctan2 and not is_fixed(operands[0].type):
            raise t.raises("NumPy needs a fixed-point `y` beside a fixed-point `x`", "use `ipgen.math.atan2`")
        return _traced(t, name, dtype, operands)

    def typed(t: Trace, *values: Value, dtype: Value = None) -> Value:
        if on_floats and dtype is None and not may_be_fixed(t, *values):
            return on_floats(t, *values)
        if name in NAMES and len(values) != (count := 1 + (name == "atan2")):
            raise t.error(f"in a kernel this takes {count} argument{'s' * (count > 1)}", "give just those")
        if not is_constant(dtype):
            raise t.error("a dtype must be a constant", "name one type")
        return apply(t, functools.partial(on_scalars, t, dtype), *values)

    takes_dtype = name in NAMES and not isinstance(function, np.ufunc)
    return typed if takes_dtype else lambda t, *values: typed(t, *values)


def _traced(t: Trace, name: str, dtype: Value, operands: tuple[Scalar, ...]) -> Scalar:
    if any(is_fixed(x.type) for x in operands):
        fixed.check_operands(t, *operands)
    if any(is_float(x.type) for x in operands):
        raise t.raises(only_fixed(name), TO_FIXED if name in NO_FLOATS else f"{TO_FIXED}, or leave `dtype` out")
    if any(scale_varies(x.type) for x in operands):
        raise t.error("the fraction bits of this number depend on a shift's count", f"cast it first: `{name}(Q(x))`")
    call: Call = run(t, Call, name, max(fraction_bits(x.type) for x in operands), dtype)
    raws = [_in_domain(t, call, t.shl(t.known(x.op), call.fraction - fraction_bits(x.type))) for x in operands]
    definition = call.definition(max(max(-raw.type.lo, raw.type.hi).bit_length() for raw in raws))
    [raw] = inlined(t, definition, *raws)
    result = Scalar(fixed_type(call.point), t.assume(raw, _results(call, definition, raws[0].type)))
    return fixed.cast(t, result, dtype) if dtype else result


def _in_domain(t: Trace, call: Call, raw: Op) -> Op:
    """Python raises for any other argument."""
    lowest, highest, problem, remedy = call.domain
    lowest, highest = raw.type.lo if lowest is None else lowest, raw.type.hi if highest is None else highest
    if max(lowest, raw.type.lo) > min(highest, raw.type.hi):
        raise t.raises(problem, remedy)
    if call.name == "exp" and not call.dtype and raw.type.hi > highest:
        t.complain("the argument of `exp` may be over 16, so its result has no useful bound", remedy)
    t.require(t.not_(t.or_(t.lt(raw, lowest), t.lt(highest, raw))), problem)
    raw = t.assume(raw, Range(max(lowest, raw.type.lo), min(highest, raw.type.hi)))
    if call.name in _GROWING and not raw.type.within(_WIDEST):
        t.complain(f"the argument of `{call.name}` may have {raw.type.width} bits", "cast it to a narrower type")
        return t.minimum(t.maximum(raw, _WIDEST.lo), _WIDEST.hi)
    return raw


def _results(call: Call, definition: Callable[..., int], arguments: Range) -> Range:
    """Closer bounds than those of a polynomial's steps. A result is a neighbour of the true value."""
    if call.name == "atan2":
        half_turn = call.definition(1)(0, -1) + 1
        return Range(-half_turn, half_turn)
    if call.name not in ("sqrt", "exp", "log"):
        return Range(-1 << call.point, 1 << call.point)
    lowest, highest = definition(arguments.lo), definition(arguments.hi)
    if call.name == "sqrt":
        return Range(lowest, highest)
    if call.name == "log":
        return Range(lowest - 1, highest + 1)
    return Range(max(lowest - 1, 0), highest + 1 if call.highest is None else min(highest + 1, call.highest))
