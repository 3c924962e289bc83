"""How large an array may get, and which assertion would bound it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NoReturn

import numpy as np

from ipgen.frontend.tracing.expressions import Length
from ipgen.frontend.tracing.trace import Trace
from ipgen.ir.nodes import Kind, Op
from ipgen.ir.ops import PURE
from ipgen.limits import MAX_ON_CHIP_BYTES

_SUGGESTED = 1024  # the bound in the assertion that a refusal proposes


def most_elements(t: Trace, shape: Iterable[Length]) -> int:
    return math.prod(max(t.known(length.op).type.hi, 0) for length in shape)


def fits(t: Trace, shape: Iterable[Length], dtype: np.dtype, room: int = MAX_ON_CHIP_BYTES) -> bool:
    return most_elements(t, shape) * dtype.itemsize <= room


def refuse_unbounded(t: Trace, shape: Sequence[Length], reason: str) -> NoReturn:
    lengths = [t.known(length.op) for length in shape]
    loose = sorted((op for op in lengths if op.constant is None), key=lambda op: -op.type.hi)
    if not loose:
        message = f"this array must be kept on chip, as {reason}, but it has over {MAX_ON_CHIP_BYTES >> 20} MiB"
        raise t.error(message, "store it in an array argument, or work on a part at a time")
    worst = [op for op in loose if op.type.hi > _SUGGESTED] or loose
    names = dict.fromkeys(name for op in worst for name in _causes(t, op))
    tests = " and ".join(f"{name} <= {_SUGGESTED}" for name in names or ["n"])
    advice = f"`assert {tests}`" + ("" if names else " for its length `n`")
    remedy = f"bound it first, as in {advice}; or store it in an array argument"
    if number := next(filter(str.isidentifier, names), None):
        remedy += f". For `kernel_from`, make it a constant: `functools.partial(f, {number}=...)`"
    raise t.error(f"this array must be kept on chip, as {reason}, but its size has no bound that fits", remedy)


def _causes(t: Trace, length: Op) -> Iterator[str]:
    """The arguments that it follows from, as the source would spell them."""
    trips = {loop.index: loop.trips for loop in t.nest}
    pending, seen = [length], set()
    while pending:
        op = pending.pop()
        if op in seen or t.known(op).type.hi <= _SUGGESTED:
            continue
        seen.add(op)
        if op.kind is Kind.INPUT:
            array, found, axis = op.name.rpartition("_shape_")
            yield op.name if not found else f"len({array})" if axis == "0" else f"{array}.shape[{axis}]"
        pending += reversed(op.operands) if op.kind in PURE else filter(None, [trips.get(op)])
