"""The methods of a Pipe."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import reduce

import numpy as np

from ipgen.frontend.arrays import bulk, elements, lazy, stores, views
from ipgen.frontend.branches.dispatch import as_integer
from ipgen.frontend.branches.if_conversion import for_each, truth
from ipgen.frontend.library.blocks import read_block, write_block
from ipgen.frontend.library.functions import Handler
from ipgen.frontend.tracing.tables import as_view, check_dtype
from ipgen.frontend.tracing.trace import Retrace, Trace, Value
from ipgen.frontend.tracing.values import Scalar, View, describe, describe_range, lift, may_be_none, python_int
from ipgen.ir.attributes import Channel
from ipgen.ir.nodes import Kind, Op
from ipgen.ir.types import BIT, NOTHING, Range
from ipgen.lang.numbers.dtypes import wire_bits
from ipgen.lang.pipe import MARKERS, SIDEBANDS, Pipe


def _channel(t: Trace, pipe: Pipe) -> Channel:
    if (pipe.lanes or 0) > t.discoveries.lanes:
        t.discoveries.lanes = pipe.lanes or 0
        raise Retrace
    if pipe not in t.channels:
        check_dtype(t, pipe.dtype)
        width = pipe._data_bits + sum(field.bits for field in pipe._fields.values())
        t.channels[pipe] = channel = Channel(pipe.name or t.names.get(pipe, "pipe"), width, pipe.depth, pipe)
        if pipe.shape:
            word = wire_bits(pipe.dtype)
            t.channels[pipe] = replace(channel, width=word, barrier=True, block_words=math.prod(pipe.shape))
    return t.channels[pipe]


def _record(t: Trace, pipe: Pipe, name: str) -> View:
    return views.part_of(t, bulk.allocate(t, [1], pipe.dtype, name), 0)


def _send(t: Trace, kind: Kind, pipe: Pipe, value: Value, given: dict[str, Value]) -> Op:
    channel = _channel(t, pipe)
    _check_keywords(t, pipe, given)
    if pipe.lanes:
        beat = for_each(t, value, lambda own: _lanes(t, pipe, own, given.get("count")))
        data, count = (lift(t, part).op for part in beat)
        parts = [data]
    else:
        count, parts = t.value(1), _element(t, pipe, value)
    for name, dtype, bits in pipe._fields.values():
        if name == "count":
            raw = count
        elif name in MARKERS:
            raw = truth(t, given.get(name, False))
        else:
            raw = t.wrap(elements.to_raw(t, given.get(name, 0), dtype), bits)
        if name == "last" and raw.constant == 0 and count.type.hi < (pipe.lanes or 1):
            raise t.raises("only a packet's last beat may be short", "fill every lane, or give `last=True`")
        parts.append(t.shl(raw, pipe._bits_of(name).start))
    return t.act(kind, reduce(t.or_, parts), attr=channel, type=BIT if kind is Kind.TRY_SEND else NOTHING)


def _check_keywords(t: Trace, pipe: Pipe, given: dict[str, Value]) -> None:
    subject = f"the pipe `{_channel(t, pipe).name}`"
    for name, value in given.items():
        if name in pipe._fields or (name in MARKERS and value is False) or (name == "count" and value is None):
            continue
        if name in MARKERS:
            raise t.error(f"{subject} carries no packet markers", "make it with `packets=True`")
        if name == "count":
            raise t.error(
                f"every beat of {subject} is whole, so it has no count", "give it `lanes=` and `packets=True`"
            )
        remedy = f"make it with a type for that, such as `{name}=u8`"
        known = f"its fields are: {', '.join(pipe._fields) or 'none'}"
        raise t.error(f"{subject} carries no `{name}`", remedy if name in SIDEBANDS else known)


def _element(t: Trace, pipe: Pipe, value: Value) -> list[Op]:
    """The bits of each number in one element, in their places."""
    if not pipe.dtype.names:
        return [t.wrap(elements.to_raw(t, value, pipe.dtype), min(8 * pipe._element_bytes, pipe._data_bits))]
    if pipe.lanes and isinstance(value, View) and not value.axes and value.dtype == pipe.dtype:
        record = value
    else:
        record = _record(t, pipe, f"{_channel(t, pipe).name}_element")
        stores.assign(t, record, value)
    return [
        t.shl(elements.to_raw(t, elements.read(t, number), number.dtype), 8 * offset)
        for number, offset in bulk.numbers_in(t, record)
    ]


def _lanes(t: Trace, pipe: Pipe, values: Value, wanted: Value) -> tuple[Scalar, Scalar]:
    """A beat's data, which is zero beyond its count, and that count."""
    values = (
        list(values) if isinstance(values, bytes | range) else as_view(t, lazy.as_stored(t, values, "it is one beat"))
    )
    if isinstance(values, View) and values.base.register:
        values = bulk.duplicate(t, values)  # as in Python, whatever the count
    length = _length(t, pipe, values)
    count = _count(t, pipe, length, wanted)
    words = []
    sure = not pipe.packets or isinstance(wanted, int | np.integer)  # that every lane in use has an element
    for lane in range(min(count.type.hi, length.type.hi)):
        used = t.lt(lane, count)
        with t.setting(entered=t.and_(t.entered, 1 if sure else t.lt(lane, length))):
            item = elements.read(t, views.part_of(t, values, lane)) if isinstance(values, View) else values[lane]
            word = t.tree(Kind.OR, _element(t, pipe, item))
        words.append(t.shl(t.select(used, word, 0), 8 * pipe._element_bytes * lane))
    return Scalar(int, t.tree(Kind.OR, words or [t.value(0)])), Scalar(int, count)


def _length(t: Trace, pipe: Pipe, values: Value) -> Op:
    """How many elements are given for a beat."""
    lanes = pipe.lanes or 1
    if isinstance(values, tuple | list):
        length = t.value(len(values))
    elif isinstance(values, View) and values.axes:
        length = views.length(t, values) if pipe.packets else values.axes[0].length
    else:
        source = values.base if isinstance(values, View) else values.element_of if isinstance(values, Scalar) else None
        if source and source.parameter:
            views.more_axes(t, source, 1, f"`{source.name}`")
        raise t.error(f"a beat of {lanes} lanes is needed here, not {describe(values)}", "give an array or a tuple")
    if not length.type.meet(Range(1 if pipe.packets else lanes, lanes)):
        message = f"{describe_range(length)} elements do not fit a beat of {lanes} lanes"
        raise t.raises(message, "give one for each lane")
    return length


def _count(t: Trace, pipe: Pipe, length: Op, wanted: Value) -> Op:
    """It is 0 where Python would raise, so that a simulation can tell."""
    lanes = pipe.lanes or 1
    if not pipe.packets:
        return t.value(lanes)
    if may_be_none(wanted):
        wanted = for_each(t, wanted, lambda own: python_int(length) if own is None else own)
    count = length if wanted is None else t.known(as_integer(t, wanted, "a beat's count"))
    most = min(lanes, length.type.hi)
    if not count.type.meet(Range(1, most)):
        message = f"this beat's count is from 1 to {most}, not {describe_range(count)}"
        raise t.raises(message, "count the lanes that are in use")
    wrong = t.or_(t.or_(t.lt(count, 0), t.lt(length, count)), t.lt(lanes, length))
    return t.assume(t.select(wrong, 0, count), Range(0, most))


def _unpack(t: Trace, pipe: Pipe, raw: Op, *, certain: bool) -> tuple[Value, ...]:
    if pipe.lanes or pipe.dtype.names:
        data = bulk.allocate(t, [pipe.lanes], pipe.dtype) if pipe.lanes else _record(t, pipe, t.target)
        for number, offset in bulk.numbers_in(t, data):
            lane, within = divmod(offset, pipe.dtype.itemsize)
            value = elements.from_raw(t, t.shr(raw, 8 * (lane * pipe._element_bytes + within)), number.dtype)
            elements.write(t, number, elements.to_raw(t, value, number.dtype))
    else:
        data = elements.from_raw(t, raw, pipe.dtype)
    fields = []
    for name, dtype, bits in pipe._fields.values():
        field = t.field(raw, pipe._bits_of(name).start, bits)
        if name == "count":
            fields.append(Scalar(int, t.assume(field, Range(int(certain), pipe.lanes or 1))))
        elif name in MARKERS:
            fields.append(Scalar(bool, field))
        else:
            fields.append(elements.from_raw(t, field, dtype))
    return data, *fields


def _write(t: Trace, pipe: Pipe, value: Value, **fields: Value) -> None:
    if pipe.shape:
        _check_keywords(t, pipe, fields)
        write_block(t, _channel(t, pipe), value)
    else:
        _send(t, Kind.SEND, pipe, value, fields)


def _refuse_blocks(t: Trace, pipe: Pipe) -> None:
    if pipe.shape:
        raise t.error("a pipe of blocks cannot be polled", "use `read` and `write`")


def _try_write(t: Trace, pipe: Pipe, value: Value, **fields: Value) -> Scalar:
    _refuse_blocks(t, pipe)
    return Scalar(bool, _send(t, Kind.TRY_SEND, pipe, value, fields))


def _read(t: Trace, pipe: Pipe) -> Value:
    channel = _channel(t, pipe)
    if pipe.shape:
        return read_block(t, channel)
    parts = _unpack(t, pipe, t.act(Kind.RECEIVE, attr=channel, type=Range.of_bits(channel.width)), certain=True)
    return parts if pipe._fields else parts[0]


def _try_read(t: Trace, pipe: Pipe) -> Value:
    channel = _channel(t, pipe)
    _refuse_blocks(t, pipe)
    raw = t.act(Kind.TRY_RECEIVE, attr=channel, type=Range.of_bits(channel.width + 1))
    arrived = t.field(raw, channel.width, 1)
    return Scalar(bool, arrived), *_unpack(t, pipe, t.select(arrived, t.wrap(raw, channel.width), 0), certain=False)


PIPE_METHODS: dict[str, Handler] = {"write": _write, "try_write": _try_write, "read": _read, "try_read": _try_read}
