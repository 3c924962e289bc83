"""A `State` or a `Register`, as an array or by its `.value`."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ipgen.frontend.arrays import elements, lazy, stores
from ipgen.frontend.branches.if_conversion import for_each
from ipgen.frontend.tracing.tables import check_dtype, flat_view
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import Base, Union, View, options_of
from ipgen.ir.attributes import LiveRegister
from ipgen.lang.numbers.dtypes import wire_bits
from ipgen.lang.state import Lasting, State
from ipgen.limits import MAX_REGISTER_ELEMENT_BYTES


def view_of(t: Trace, lasting: Lasting) -> View:
    if lasting not in t.arrays:
        dtype, size = check_dtype(t, lasting.dtype), lasting.initial.size
        base = Base(lasting.name or t.names.get(lasting, type(lasting).__name__.lower()), dtype, t.span, size)
        if isinstance(lasting, State):
            base.state = lasting
        else:
            width = wire_bits(dtype)
            base.register = LiveRegister(base.name, size, width, elements.words_of(lasting.initial, width), lasting)
        _check(t, base)
        t.arrays[lasting] = base
    return replace(flat_view(t, t.arrays[lasting], lasting.shape), lasting=bool(lasting.shape))


def _check(t: Trace, base: Base) -> None:
    if base.state is not None and t.work_item:
        raise t.error("an ND-range kernel cannot have State", "keep it in an array argument, or in a Register")
    if base.register and base.dtype.itemsize > MAX_REGISTER_ELEMENT_BYTES:
        message = f"an element of this Register has {base.dtype.itemsize} bytes"
        raise t.error(f"{message}, and the limit is {MAX_REGISTER_ELEMENT_BYTES}", "split it, or give it a `shape`")


def check_comparison(t: Trace, function: Callable[..., Any], *operands: Value) -> None:
    """Two of them are equal in Python only if they are one object, since they serve as keys."""

    def may_be_whole(value: Value) -> bool:
        held = [option.value for option in options_of(t, value)] if isinstance(value, Union) else [value]
        return any(isinstance(own, View) and own.lasting for own in held)

    if function in (operator.eq, operator.ne) and all(map(may_be_whole, operands)):
        message = "between two whole State or Register arrays, Python compares the objects and not their elements"
        raise t.error(message, "give one a subscript, as in `a[:] == b`")


def read_attribute(t: Trace, scalar: Lasting, name: str) -> Value:
    if name in ("dtype", "shape", "initial"):
        return getattr(scalar, name)
    _expect_value(t, scalar, name)
    return elements.read(t, view_of(t, scalar))


def write_attribute(t: Trace, owner: Value, name: str, value: Value) -> None:
    """`owner.name = value`."""

    def one(own: Value) -> None:
        if name == "shape" and lazy.is_array(own):
            raise t.error(
                "kernels cannot assign an array's `.shape`", "name a view of that shape: `a = a.reshape(...)`"
            )
        if isinstance(own, View) and (own.base.state is not None or own.base.register) and own.axes:
            raise t.error(f"`{own.base.name}` is an array, so it has no `.{name}`", "assign its elements: `x[:] = ...`")
        if not isinstance(own, Lasting):
            remedy = "use a variable, a field (`r['name'] = x`), or the `.value` of an `ipgen.State`"
            raise t.error("kernels cannot assign to an attribute", remedy)
        _expect_value(t, own, name)
        stores.assign(t, view_of(t, own), value)

    for_each(t, owner, one)


def _expect_value(t: Trace, scalar: Lasting, name: str) -> None:
    if name != "value":
        raise t.error(f"a {type(scalar).__name__} has no `.{name}`", "use its `.value`")
