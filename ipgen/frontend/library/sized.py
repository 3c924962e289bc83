"""The methods of `Int`, `UInt` and `Fixed` types."""

from __future__ import annotations

import numpy as np

from ipgen.frontend.arrays import bulk, lazy
from ipgen.frontend.branches.dispatch import as_integer
from ipgen.frontend.library.arrays.arguments import array_of, lengths_of
from ipgen.frontend.library.arrays.creation import blank
from ipgen.frontend.library.constructors import sample_of
from ipgen.frontend.library.functions import Handler
from ipgen.frontend.scalars import fixed
from ipgen.frontend.tracing import folding
from ipgen.frontend.tracing.tables import as_view
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import is_constant, settle
from ipgen.lang.numbers.dtypes import as_dtype
from ipgen.lang.numbers.types import Sized


def _from_bits(t: Trace, kind: Sized, raw: Value) -> Value:
    return settle(fixed.from_bits(t, kind, as_integer(t, raw, "a raw value")))


def _zeros(t: Trace, kind: Sized, shape: Value) -> Value:
    return blank(t, lengths_of(t, shape), as_dtype(kind), 0)


def _array(t: Trace, kind: Sized, values: Value) -> Value:
    """Like any array that is made of constants, it is a table unless the kernel goes on to write it."""
    if is_constant(values) and t.span not in t.discoveries.mutable:
        made = folding.run(t, kind.array, values)
        made.raw = made.raw.copy()
        t.constants.record(made.raw, t.span)
        return as_view(t, made, t.target or "table")
    if lazy.is_array(values) and not is_constant(values):
        source = array_of(t, values)
        return blank(t, source.shape, as_dtype(kind), source)
    array = bulk.allocate(t, folding.run(t, np.shape, sample_of(t, values, typed=True)), as_dtype(kind))
    bulk.assign(t, array, values)
    return array


SIZED_METHODS: dict[str, Handler] = {"from_bits": _from_bits, "zeros": _zeros, "array": _array}
