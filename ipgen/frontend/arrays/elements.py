"""Loads and stores of single elements: in global memory, on chip, or in a table."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ipgen.frontend.arrays import sharing
from ipgen.frontend.branches.dispatch import apply
from ipgen.frontend.branches.unions import make_union
from ipgen.frontend.numbers import casts
from ipgen.frontend.scalars import fixed
from ipgen.frontend.tracing.tables import look_up
from ipgen.frontend.tracing.trace import Retrace, Trace, Value
from ipgen.frontend.tracing.values import Base, Complex, Option, Scalar, View, lift, settle
from ipgen.frontend.types.numbers import (
    COMPLEX_TYPES,
    bits_of,
    element_bits,
    element_key,
    element_type,
    holds_objects,
    range_of,
)
from ipgen.ir.attributes import Access, Global, Storage
from ipgen.ir.nodes import Kind, Op
from ipgen.ir.types import Range
from ipgen.lang.numbers.types import Fixed, Sized


def storage_of(base: Base) -> Storage:
    if base.storage is None:
        width = element_bits(base.dtype)
        base.storage = Storage(base.name, max(base.size, 1), width, base.span, base.root.shared)
        if (state := base.root.state) is not None:
            words = words_of(_initial(base), width)
            base.storage = replace(base.storage, persistent=True, initial=words, state=state, state_name=base.root.name)
    return base.storage


def _initial(base: Base) -> np.ndarray:
    if base.owner is None:
        assert base.state is not None
        return base.state.initial
    return _initial(base.owner)[next(name for name, part in base.owner.fields.items() if part is base)]


def words_of(array: np.ndarray, width: int) -> tuple[int, ...]:
    """The bits of each element, but for any repeats of the last."""
    rows = np.ascontiguousarray(array).reshape(-1).view(np.uint8).reshape(array.size, -1)
    others = np.flatnonzero((rows != rows[-1]).any(axis=1))
    kept = rows[: others[-1] + 2 if len(others) else 1]
    return tuple(int.from_bytes(row.tobytes(), "little") % (1 << width) for row in kept)


def packed_record(t: Trace, name: str, dtype: np.dtype, bits: Op) -> View:
    base = t.arrays.setdefault(("packed", name, element_key(dtype)), Base(name, dtype, t.span, 1, packed=True))
    return View(base, dtype, (bits, t.value(0)), ())


def from_raw(t: Trace, raw: Op, dtype: np.dtype) -> Value:
    """The number that has these bits, or the low ones among them."""
    kind = element_type(dtype)
    assert kind is not None
    raw = _in_order(t, raw, dtype)
    if kind is np.bool_:
        return Scalar(kind, t.not_(t.eq(t.wrap(raw, 8), 0)))  # NumPy takes any byte but 0 as True
    if part := COMPLEX_TYPES.get(kind):
        real, imag = (Scalar(part, t.field(raw, start, bits_of(part))) for start in (0, bits_of(part)))
        return Complex(real, imag)
    bits = t.op(Kind.WRAP, raw, attr=range_of(kind))
    if not isinstance(kind, Sized):
        return Scalar(kind, bits)
    number = fixed.value_of(kind, bits)
    if element_bits(dtype) == kind.bits:
        return number
    written = t.field(raw, kind.bits, 1)
    return make_union(t, [Option(t.not_(written), lift(t, 0)), Option(written, number)], number, None)


def to_raw(t: Trace, value: Value, dtype: np.dtype) -> Op:
    """The bits that storing `value` leaves in an element."""
    kind = element_type(dtype)
    assert kind is not None
    if isinstance(kind, Sized) and holds_objects(dtype):
        return lift(t, apply(t, lambda x: _as_object(t, x, kind), value)).op
    number = casts.cast(t, value, kind)
    if isinstance(number, Complex):
        return _in_order(t, t.or_(t.shl(lift(t, number.imag).op, 4 * dtype.itemsize), lift(t, number.real).op), dtype)
    return _in_order(t, t.wrap(lift(t, number).op, 1 if kind is np.bool_ else 8 * dtype.itemsize), dtype)


def _in_order(t: Trace, raw: Op, dtype: np.dtype) -> Op:
    """Swaps the bytes of a big-endian number, or of each of its parts."""
    if dtype.isnative:
        return raw
    last = dtype.itemsize // (2 if dtype.kind == "c" else 1) - 1
    return t.tree(Kind.OR, [t.shl(t.field(raw, 8 * byte, 8), 8 * (byte ^ last)) for byte in range(dtype.itemsize)])


def _as_object(t: Trace, x: Scalar, kind: Sized) -> Scalar:
    if x.type is int and x.op.constant == 0:
        return x
    if x.type is not fixed.value_of(kind, x.op).type or not t.known(x.op).type.within(range_of(kind)):
        message = f"to NumPy, an array of {kind} holds Python objects, so this store would not cast"
        t.complain(message, "cast the value first, or make the array with the type's own `zeros` or `array`")
    return Scalar(int, t.or_(t.wrap(x.op, kind.bits), isinstance(kind, Fixed) << kind.bits))


def read(t: Trace, view: View) -> Value:
    """What a subscript gives: a number's value, but a reference to anything else."""
    base = view.base
    if base.register and not view.axes:
        raw = t.act(Kind.SAMPLE, _flat(t, view), attr=base.register, type=Range.of_bits(base.register.width))
        if view.dtype.names:
            return packed_record(t, base.name, view.dtype, raw)
        return from_raw(t, raw, view.dtype)
    if view.axes or view.dtype.names:
        return view
    if base.alias:
        return from_raw(t, base.alias.load(view), view.dtype)
    if base.packed:
        bits, byte = view.subscripts
        return from_raw(t, t.shr(bits, t.shl(t.assume(byte, Range(0, base.dtype.itemsize - 1)), 3)), view.dtype)
    if base.constant is not None:
        return settle(from_raw(t, look_up(t, base, view.subscripts[0]), view.dtype))
    if isinstance(base.parameter, Global):
        base.parameter.read = True
        size = view.dtype.itemsize
        raw = t.act(Kind.LOAD, *view.subscripts, attr=Access(base.parameter, size), type=Range.of_bits(8 * size))
    else:
        storage = storage_of(base)
        raw = t.act(Kind.GET, _flat(t, view), attr=storage, type=Range.of_bits(storage.width))
    number = from_raw(t, raw, view.dtype)
    return replace(number, element_of=base.root) if isinstance(number, Scalar | Complex) else number


def write(t: Trace, view: View, raw: Op) -> None:
    """Store the bits of one number, or of a register's record."""
    check_writable(t, view.base)
    sharing.note_store(t, view.base)
    if view.base.alias:
        view.base.alias.store(view, raw)
    elif view.base.register:
        t.act(Kind.UPDATE, t.wrap(raw, view.base.register.width), _flat(t, view), attr=view.base.register)
    elif isinstance(parameter := view.base.parameter, Global):
        parameter.written = True
        t.act(Kind.STORE, raw, *view.subscripts, attr=Access(parameter, view.dtype.itemsize))
    else:
        storage = storage_of(view.base)
        t.act(Kind.SET, t.wrap(raw, storage.width), _flat(t, view), attr=storage)


def check_writable(t: Trace, base: Base) -> None:
    if base.alias:
        check_writable(t, base.alias.source)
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
