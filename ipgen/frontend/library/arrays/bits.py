"""`np.packbits` and `np.unpackbits`."""

from __future__ import annotations

from typing import Any

import numpy as np

from ipgen.frontend.arrays import lazy, rearranging
from ipgen.frontend.branches.if_conversion import choose, truth
from ipgen.frontend.library.arrays.arguments import array_of, axis_of, constant_of, real_sample
from ipgen.frontend.library.arrays.shapes import flattened
from ipgen.frontend.library.functions import Handler
from ipgen.frontend.tracing import folding
from ipgen.frontend.tracing.expressions import Lazy, Length
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import Scalar, lift
from ipgen.ir.nodes import Kind, Op


def _arguments(t: Trace, function: Any, a: Value, axis: Value, bitorder: Value) -> tuple[Lazy, int, bool]:
    """The array, the axis, and whether the first bit is the highest."""
    array = array_of(t, flattened(t, a) if axis is None else a)
    folding.run(t, function, real_sample(t, array), bitorder=constant_of(t, bitorder, "`bitorder`"))
    return array, axis_of(t, array, 0 if axis is None else axis), bitorder[0] == "b"


def _replaced(items: tuple[Any, ...], at: int, item: Any) -> tuple[Any, ...]:
    return *items[:at], item, *items[at + 1 :]


def _packbits(t: Trace, a: Value, /, axis: Value = None, *, bitorder: Value = "big") -> Value:
    array, own, big = _arguments(t, np.packbits, a, axis, bitorder)
    count = lazy.measure(t, array.shape[own])

    def byte(*at: Op) -> Value:
        def shift_in(step: Op, so_far: Value) -> tuple[Value]:
            index = t.add(t.mul(at[own], 8), step)

            def read() -> Value:
                place = _replaced(at, own, t.assume_index(index, count))
                return Scalar(int, truth(t, lazy.scattered_element(t, array, place)))

            is_whole = count.constant is not None and count.constant % 8 == 0
            bit = lift(t, read() if is_whole else choose(t, t.lt(index, count), read, lambda: 0)).op
            held = lift(t, so_far).op
            bits = t.or_(t.shl(held, 1), bit) if big else t.or_(t.field(held, 1, 7), t.shl(bit, 7))
            return (Scalar(np.uint8, t.wrap(bits, 8)),)

        return t.sweep(t, t.value(8), shift_in, bits=np.uint8(0))[0]

    shape = _replaced(array.shape, own, Length(t.op(Kind.FLOORDIV, t.add(count, 7), 8)))
    return lazy.made(t, rearranging.tabulated(t, shape, np.dtype(np.uint8), byte, [array], lazy.LOOPS))


def _unpackbits(t: Trace, a: Value, /, axis: Value = None, *, bitorder: Value = "big") -> Value:
    array, own, big = _arguments(t, np.unpackbits, a, axis, bitorder)
    count = lazy.measure(t, array.shape[own])

    def bit(*at: Op) -> Value:
        place = _replaced(at, own, t.assume_index(t.op(Kind.FLOORDIV, at[own], 8), count))
        byte, offset = lift(t, lazy.scattered_element(t, array, place)).op, t.wrap(at[own], 3)
        return Scalar(np.uint8, t.wrap(t.op(Kind.SHR, byte, t.sub(7, offset) if big else offset), 1))

    shape = _replaced(array.shape, own, Length(t.mul(count, 8)))
    return lazy.made(t, rearranging.tabulated(t, shape, array.dtype, bit, [array]))


BITS: dict[Any, Handler] = {np.packbits: _packbits, np.unpackbits: _unpackbits}
