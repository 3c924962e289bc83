"""Array expressions. One is not computed where it stands, but element by element where it is used, so it fuses."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import NamedTuple, NoReturn

import numpy as np

from ipgen.errors import Span
from ipgen.frontend.tracing.trace import Retrace, Trace, Value
from ipgen.frontend.tracing.values import Base, Symbolic
from ipgen.ir.nodes import Op

OVERWRITTEN = "an array that it reads is written before its last element is used"  # a reason to keep one on chip


class Length(NamedTuple):
    """Of an axis. The `unmeasured` arguments get a register for their first length if this one is used."""

    op: Op
    unmeasured: tuple[Base, ...] = ()


class Loan(NamedTuple):
    """An expression's elements may, to NumPy, be those of an array in memory."""

    name: str
    memory: Hashable
    stores: int  # to that memory, when the expression was made
    rolled: int  # loops round that point
    span: Span


@dataclass(eq=False)
class Lazy(Symbolic):
    """An array whose `pick(axis, index)` gives what is left when one axis is fixed: an array, or else an element.

    A pick does all the work that no longer depends on any index, so loop-invariant parts come out of inner loops.
    The dtype is `object` where the elements are Python's numbers or fixed-point ones.
    """

    shape: tuple[Length, ...]
    dtype: np.dtype
    pick: Callable[[int, Op], Value]
    span: Span
    work: float = 0  # of one element, in float operations. It is infinite if that takes a loop
    arguments: tuple[Base, ...] = ()  # those that would give it more axes, if they had more
    recipe: Hashable = None  # its value number: equal for two that are sure to have equal elements
    parent: Lazy | None = None  # the array that it is a view of
    writable: bool = True
    loans: tuple[Loan, ...] = ()
    permuted: bool = False  # whether NumPy's own array may not be in C order
    blank: bool = False  # whether its elements are unspecified, so that keeping it takes no copy
    fresh: bool = False  # whether it is just as `np.zeros` or its like made it

    # Only one that the source makes, or a part of that, has a site and can be kept on chip.
    site: Hashable = None
    whole: Lazy | None = None  # that it is a part of
    depth: int = 0  # of the loops round the point where it was made
    since: int = 0  # the serial number of the operations at that point
    sweeps: set[Hashable] = field(default_factory=set)  # that have gone through it
    kept: bool = False  # whether it is being computed into a RAM
    shared: bool = True  # whether anything but one variable may refer to it

    def describe(self) -> str:
        return f"an array (of rank {len(self.shape)} here)"


@dataclass(frozen=True, eq=False)
class Selected(Symbolic):
    """`values[mask]`. Its length depends on the data, so its elements stay in their places. The two have one shape."""

    values: Lazy
    mask: Lazy
    flat: bool = True  # whether the mask had every axis, so that NumPy gives one
    trailing: int = 0  # the axes after those of the mask

    def describe(self) -> str:
        return "the elements that a mask selects"


class Deferred(NamedTuple):
    """A read that is made later than Python makes it. `chain` is the arrays that it serves, its own last."""

    op: Op
    chain: tuple[Lazy, ...]
    rolled: int  # the rolled loops round the point where Python makes it


class Order(NamedTuple):
    """How an assignment goes through one axis, so that no store overtakes a read."""

    axis: int
    delay: int  # the steps for which each store is held back; 0 to go backwards


class Assignment(NamedTuple):
    """One store of an assignment to an array. `indices` are those of the loops over its axes."""

    op: Op
    site: Hashable
    indices: tuple[Op, ...]
    shape: tuple[Length, ...]
    disjoint: bool  # whether no two of its iterations store to one address


def keep_on_chip(t: Trace, array: Lazy, reason: str, *, written: bool = False) -> NoReturn:
    """Start again, and compute this array where it is made."""
    assert array.site is not None and (array.site, len(array.shape)) not in t.discoveries.on_chip
    t.discoveries.on_chip[array.site, len(array.shape)] = reason
    if written:
        t.discoveries.written.add(array.site)
    raise Retrace


def owner(array: Lazy) -> Lazy:
    return owner(array.parent) if array.parent else array
