"""The methods of `Int`, `UInt` and `Fixed` types."""

from __future__ import annotations

import numpy as np

from ipgen.frontend.arrays import bulk
from ipgen.frontend.branches.dispatch import as_integer
from ipgen.frontend.library.constructors import sample_of, shape_of
from ipgen.frontend.library.functions import Handler
from ipgen.frontend.scalars import fixed
from ipgen.frontend.tracing import folding
from ipgen.frontend.tracing.tables import as_view
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import View, is_constant, settle
from ipgen.lang.numbers.dtypes import as_dtype
from ipgen.lang.numbers.types import Sized


def _from_bits(t: Trace, kind: Sized, raw: Value) -> Value:
    return settle(fixed.from_bits(t, kind, as_integer(t, raw, "a raw value")))


def _zeros(t: Trace, kind: Sized, shape: Value) -> View:
    array = bulk.allocate(t, shape_of(t, shape), as_dtype(kind))
    bulk.fill(t, array, 0)
    return array


def _array(t: Trace, kind: Sized, values: Value) -> View:
    """Like any array that is made of constants, it is a table unless the kernel goes on to write it."""
    if is_constant(values) and t.span not in t.discoveries.mutable:
        made = folding.run(t, kind.array, values)
        made.raw = made.raw.copy()
        t.constants.record(made.raw, t.span)
        return as_view(t, made, t.target or "table")
    array = bulk.allocate(t, folding.run(t, np.shape, sample_of(t, values, typed=True)), as_dtype(kind))
    bulk.assign(t, array, values)
    return array


SIZED_METHODS: dict[str, Handler] = {"from_bits": _from_bits, "zeros": _zeros, "array": _array}
