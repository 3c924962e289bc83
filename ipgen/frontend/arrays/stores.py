"""Assignment to arrays. It is one loop nest that computes each element and stores it.

NumPy reads the whole right side first. `overlap.py` checks afterwards that this comes to the same.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from ipgen.frontend.arrays import bulk, elements, elementwise, lazy, views
from ipgen.frontend.arrays.lazy import take
from ipgen.frontend.branches.if_conversion import branch, for_each, truth
from ipgen.frontend.tracing.expressions import Assignment, Lazy, Length, Order, Selected
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import Base, Scalar, Union, View, options_of
from ipgen.ir.nodes import Kind, Op, operations


def assign(t: Trace, target: View, value: Value) -> None:
    """`target[...] = value`."""
    if isinstance(value, Selected):
        lazy.array_operand(t, value)
    if isinstance(value, Union) and all(isinstance(option.value, View) for option in options_of(t, value)):
        for_each(t, value, lambda own: assign(t, target, own))
        return None
    is_fused = any(isinstance(option.value, Lazy) for option in options_of(t, value))
    if isinstance(value, View) and value.axes and not bulk.is_small(t, target):
        is_fused = bulk.may_overlap(t, target.base, value.base) or any(axis.step.constant == 0 for axis in value.axes)
    if not is_fused:
        if isinstance(value, View) and len(value.axes) <= len(target.axes):
            _check_shapes(t, lazy.shape_of(t, target), lazy.shape_of(t, value))
            if any(axis.length.constant == 0 for axis in value.axes) and _may_be_empty(target):
                return elements.check_writable(t, target.base)
        return bulk.assign(t, target, lazy.as_stored(t, value, "it is one of several that are stored together"))
    if target.base.register:
        return bulk.assign(t, target, lazy.as_stored(t, value, "a Register is written in one step"))
    if not target.axes:
        views.more_axes(t, target.base, len(lazy.array_operand(t, value).shape), f"`{target.base.name}`")
    elements.check_writable(t, target.base)
    return scatter(t, references(t, target), value, regular=True, disjoint=not _splits_elements(target.base))


def _may_be_empty(view: View) -> bool:
    return any(axis.length.type.lo <= 0 for axis in view.axes)


def _splits_elements(base: Base) -> bool:
    source = base.alias and base.alias.source
    return source is not None and (base.dtype.itemsize != source.dtype.itemsize or _splits_elements(source))


def _check_shapes(t: Trace, target: Sequence[Length], source: Sequence[Length]) -> None:
    for own, given in zip(reversed(target), reversed(source), strict=False):
        if given.op.constant == 0 or own.op.type.meet(given.op.type):
            elementwise.require_fit(t, own, given)


def references(t: Trace, view: View) -> Lazy:
    """The array of the places of its elements."""

    def pick(axis: int, index: Op) -> Value:
        part = lazy.element_at(t, view, axis, index)
        return references(t, part) if part.axes else part

    return Lazy(lazy.shape_of(t, view), view.dtype, pick, t.span, arguments=(view.base.root,))


def scatter(
    t: Trace, places: Lazy, value: Value, mask: Lazy | None = None, *, regular: bool = False, disjoint: bool = False
) -> None:
    """Store `value` in an array of places, where the mask holds. If they are `regular`, any order will do."""
    site = t.new_site("assignment")
    is_record = isinstance(value, tuple) and places.dtype.names
    source = value if is_record else elementwise.array_like(t, value)
    if isinstance(source, Lazy):
        source = _fitted(t, source, places)
    whole = (lambda *parts: parts) if not is_record else lambda place, _, *rest: (place, value, *rest)
    operands = [places, None if is_record else source, *filter(None, [mask])]
    shape = [Length(lazy.measure(t, each)) for each in places.shape]
    work = elementwise.mapped(t, whole, operands, shape, places.dtype)
    order = next(reversed(t.discoveries.orders.get(site, [])), None) if regular else None
    _Stores(t, site if regular else None, places, tuple(shape), order, disjoint).run(work, ())


def _fitted(t: Trace, source: Lazy, places: Lazy) -> Value:
    while len(source.shape) > len(places.shape):
        if source.shape[0].op.constant != 1:
            lazy.more_axes(t, places, len(source.shape) - len(places.shape))
        source = take(t, source, 0, t.value(0))
    if len(source.shape) < len(places.shape):
        t.broadcasts += ((base, t.span) for base in source.arguments)
    for own, given in zip(reversed(places.shape), reversed(source.shape), strict=False):
        elementwise.require_fit(t, own, given)
    return source


@dataclass(frozen=True)
class _Stores:
    """Goes through an array whose elements are a place, its new value and perhaps whether to store that."""

    t: Trace
    site: Hashable
    places: Lazy
    shape: tuple[Length, ...]
    order: Order | None
    disjoint: bool

    def run(self, work: Value, indices: tuple[Op, ...]) -> None:
        t, axis = self.t, len(indices)
        if axis == len(self.shape):
            return self.store(work, indices)
        count = self.shape[axis].op
        if self.order and self.order.axis == axis and self.order.delay:
            return self.run_delayed(work, indices, self.order.delay)
        last = t.sub(count, 1) if self.order and self.order.axis == axis else None

        def step(at: Op) -> None:
            self.run(take(t, work, 0, t.assume(t.sub(last, at), at.type) if last else at), (*indices, at))

        t.sweep(t, count, step)
        return None

    def store(self, element: tuple[Value, ...], indices: tuple[Op, ...]) -> None:
        t, (place, value, *mask), start = self.t, element, len(self.t.block)
        branch(t, truth(t, mask[0]) if mask else t.value(1), lambda: bulk.assign(t, place, value), lambda: None)
        stores = (op for op in operations(t.block[start:]) if op.kind in (Kind.STORE, Kind.SET))
        t.assignments += (Assignment(op, self.site, indices, self.shape, self.disjoint) for op in stores)

    def run_delayed(self, work: Lazy, indices: tuple[Op, ...], delay: int) -> None:
        """New values wait in a ring of `delay` rows, until no later step reads the old ones."""
        t, count, row = self.t, work.shape[0].op, work.shape[1:]
        ring = lazy.temporary(t, [lazy.length(t, delay), *row], work.dtype, "its stores must wait for its reads")

        def slot(step: Op) -> View:
            return lazy.element_at(t, ring, 0, t.op(Kind.MOD, step, delay))

        def exchange(held: View, step: Op, new: Value, inner: tuple[Op, ...] = ()) -> None:
            """Store what the slot has held since `delay` steps ago, and put this step's values in it."""

            def descend(at: Op) -> None:
                part = lazy.element_at(t, held, 0, at)
                exchange(part, step, None if new is None else take(t, new, 0, at), (*inner, at))

            if held.axes:
                t.sweep(t, held.axes[0].length, descend)
                return
            old = t.sub(step, delay)
            place = lazy.element(t, self.places, [*indices, old, *inner])
            self.store((place, elements.read(t, held), Scalar(bool, t.not_(t.lt(old, 0)))), (*indices, step, *inner))
            if new is not None:
                bulk.assign(t, held, new[1])

        t.sweep(t, count, lambda at: exchange(slot(at), at, take(t, work, 0, at)))
        t.sweep(t, t.value(delay), lambda at: exchange(slot(t.add(count, at)), t.add(count, at), None))
