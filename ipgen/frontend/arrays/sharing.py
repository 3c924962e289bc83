"""Results that share their elements with an array in NumPy, or may, but that are expressions here.

`np.diag(m)` is a view, and `m.T.reshape(-1)` is a view or a copy as the lengths have it. An expression is like a copy.
The two differ only if a store comes between making the result and using it, so that is refused.
"""

from __future__ import annotations

from collections.abc import Hashable
from itertools import pairwise
from typing import NoReturn

from ipgen.frontend.tracing.expressions import Lazy, Loan
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import Axis, Base, View, options_of
from ipgen.ir.attributes import Global


def memory_of(t: Trace, base: Base) -> Hashable:
    """Equal for two arrays if a store to one may change the other."""
    if base.alias:
        return memory_of(t, base.alias.source)
    return None if t.may_alias and isinstance(base.root.parameter, Global) else base.root


def version(t: Trace, base: Base) -> Hashable:
    """Equal at two points if the array is sure to hold the same at both."""
    return t.stores[memory_of(t, base)], t.nest


def loans_of(t: Trace, source: Value) -> tuple[Loan, ...]:
    """For a result that is made here of `source`'s own elements."""
    loans: list[Loan] = []
    for own in (option.value for option in options_of(t, source)):
        if isinstance(own, View):
            memory = memory_of(t, own.base)
            loans.append(Loan(own.base.name, memory, t.stores[memory], len(t.nest), t.span))
        elif isinstance(own, Lazy):  # if that is ever written, the next trace has a View here
            loans += own.loans
    return tuple(loans)


def may_share(t: Trace, target: Value, source: Value) -> bool:
    """Whether a store to `target` may change `source`, or an array that it lists."""
    if isinstance(source, tuple | list):
        return any(may_share(t, target, item) for item in source)
    return any(own.memory is other.memory for own in loans_of(t, target) for other in loans_of(t, source))


def note_use(t: Trace, array: Lazy) -> None:
    for loan in array.loans:
        if t.stores[loan.memory] != loan.stores:
            _refuse(t, loan)
        t.lent += ((loan, loop) for loop in t.nest[loan.rolled :])


def note_copy(t: Trace, array: Lazy, copy: Base) -> None:
    """The uses of a copy on chip are not followed, so from here on neither side may be written."""
    t.lent += ((each, None) for loan in array.loans for each in (loan, loan._replace(memory=copy)))


def note_store(t: Trace, base: Base) -> None:
    memory = memory_of(t, base)
    t.stores[memory] += 1
    for loan, loop in t.lent:
        if loan.memory is memory and (loop is None or loop in t.nest):
            _refuse(t, loan)


def _refuse(t: Trace, loan: Loan) -> NoReturn:
    message = (
        f"the array of line {loan.span.line} may be a view of `{loan.name}`, and a store comes before its last use"
    )
    raise t.error(message, "take a `.copy()` on that line, or make the view again after the store")


def is_permuted(array: Value) -> bool:
    """Whether its axes may be out of C order in NumPy's memory. What NumPy computes from it has the same order."""
    if not isinstance(array, View):
        return isinstance(array, Lazy) and array.permuted
    axes = [axis for axis in array.axes if axis.length.constant != 1]
    in_order = all(_encloses(outer, inner) for outer, inner in pairwise(axes))
    return len(axes) > 1 and (array.base.root.permuted or not in_order)


def _encloses(outer: Axis, inner: Axis) -> bool:
    """Whether `outer` is sure to have the longer stride, as in C order."""
    if outer.position != inner.position:
        return outer.position < inner.position
    step = inner.step.constant
    return step is not None and (abs(step) == 1 or abs(outer.step.constant or 0) > abs(step))


def laid_out(new: Value, *, permuted: bool) -> Value:
    """An array that has just been made."""
    if isinstance(new, Lazy | View):
        (new if isinstance(new, Lazy) else new.base).permuted = permuted
    return new
