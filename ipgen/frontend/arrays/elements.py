"""Loads and stores of single elements: in global memory, on chip, or in a table."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ipgen.frontend.branches.dispatch import apply
from ipgen.frontend.scalars import conversions
from ipgen.frontend.tracing.tables import look_up
from ipgen.frontend.tracing.trace import Retrace, Trace, Value
from ipgen.frontend.tracing.values import Base, Scalar, View, lift, settle
from ipgen.frontend.types.numbers import range_of, scalar_type
from ipgen.ir.attributes import Access, Global, Storage
from ipgen.ir.nodes import Kind, Op
from ipgen.ir.types import Range


def storage_of(base: Base) -> Storage:
    if base.storage is None:
        width = 1 if base.dtype == np.bool_ else 8 * base.dtype.itemsize
        base.storage = Storage(base.name, max(base.size, 1), width, base.span, base.root.shared)
        if (state := base.root.state) is not None:
            words = words_of(_initial(base))
            base.storage = replace(base.storage, persistent=True, initial=words, state=state, state_name=base.root.name)
    return base.storage


def _initial(base: Base) -> np.ndarray:
    if base.owner is None:
        assert base.state is not None
        return base.state.initial
    return _initial(base.owner)[next(name for name, part in base.owner.fields.items() if part is base)]


def words_of(array: np.ndarray) -> tuple[int, ...]:
    """The bits of each element, but for any repeats of the last."""
    rows = np.ascontiguousarray(array).reshape(-1).view(np.uint8).reshape(array.size, -1)
    others = np.flatnonzero((rows != rows[-1]).any(axis=1))
    return tuple(int.from_bytes(row.tobytes(), "little") for row in rows[: others[-1] + 2 if len(others) else 1])


def packed_record(t: Trace, name: str, dtype: np.dtype, bits: Op) -> View:
    base = t.arrays.setdefault(("packed", name, dtype), Base(name, dtype, t.span, 1, packed=True))
    return View(base, dtype, (bits, t.value(0)), ())


def element_type(dtype: np.dtype) -> type:
    kind = scalar_type(dtype)
    assert kind is not None
    return kind


def from_raw(t: Trace, raw: Op, kind: type) -> Scalar:
    if kind is np.bool_:
        return Scalar(kind, t.not_(t.eq(t.wrap(raw, 8), 0)))  # NumPy takes any byte but 0 as True
    return Scalar(kind, t.op(Kind.WRAP, raw, attr=range_of(kind)))


def to_raw(t: Trace, value: Value, dtype: np.dtype) -> Op:
    """The bits that storing `value` leaves in an element."""
    kind = element_type(dtype)
    return t.wrap(lift(t, apply(t, lambda x: conversions.cast(t, x, kind), value)).op, range_of(kind).width)


def read(t: Trace, view: View) -> Value:
    """What a subscript gives: a number's value, but a reference to anything else."""
    base = view.base
    if base.register and not view.axes:
        raw = t.act(Kind.SAMPLE, _flat(t, view), attr=base.register, type=Range.of_bits(base.register.width))
        if view.dtype.names:
            return packed_record(t, base.name, view.dtype, raw)
        return from_raw(t, raw, element_type(view.dtype))
    if view.axes or view.dtype.names:
        return view
    kind = element_type(view.dtype)
    if base.packed:
        bits, byte = view.subscripts
        return from_raw(t, t.shr(bits, t.shl(t.assume(byte, Range(0, base.dtype.itemsize - 1)), 3)), kind)
    if base.constant is not None:
        return settle(Scalar(kind, look_up(t, base, view.subscripts[0])))
    if isinstance(base.parameter, Global):
        base.parameter.read = True
        size = view.dtype.itemsize
        raw = t.act(Kind.LOAD, *view.subscripts, attr=Access(base.parameter, size), type=Range.of_bits(8 * size))
    else:
        storage = storage_of(base)
        raw = t.act(Kind.GET, _flat(t, view), attr=storage, type=Range.of_bits(storage.width))
    return replace(from_raw(t, raw, kind), element_of=base.root)


def write(t: Trace, view: View, raw: Op) -> None:
    """Store the bits of one number, or of a register's record."""
    check_writable(t, view.base)
    if view.base.register:
        t.act(Kind.UPDATE, raw, _flat(t, view), attr=view.base.register)
    elif isinstance(parameter := view.base.parameter, Global):
        parameter.written = True
        t.act(Kind.STORE, raw, *view.subscripts, attr=Access(parameter, view.dtype.itemsize))
    else:
        t.act(Kind.SET, raw, _flat(t, view), attr=storage_of(view.base))


def check_writable(t: Trace, base: Base) -> None:
    if base.packed:
        remedy = "change a copy, `r = x.copy()`. A Register's record is written whole: `table[i] = (a, b)`"
        raise t.error(f"this record of `{base.name}` is only a value, so its fields cannot be written", remedy)
    if base.constant is None:
        return
    if base.span in t.constants.origins:
        t.discoveries.mutable.add(base.span)
        raise Retrace
    raise t.error(
        "a constant array is frozen at build time",
        "work on a copy, `x = TABLE.copy()`, or make it an `ipgen.State` to keep it between launches",
    )


def _flat(t: Trace, view: View) -> Op:
    return t.assume(view.subscripts[0], Range(0, max(view.base.size, 1) - 1))
