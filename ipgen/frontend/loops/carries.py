"""The variables that a loop carries, as phi nodes: the types that each can have, and a slot for each IR value."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import or_

from ipgen.frontend.branches.unions import (
    common_type,
    make_union,
    merge,
    numbers_among,
    refine,
    whole_as,
    widened_to_complex,
)
from ipgen.frontend.ranges.growth import Growth
from ipgen.frontend.ranges.slots import TAG, Place, Slot
from ipgen.frontend.scalars.conversions import convert
from ipgen.frontend.tracing.expressions import Lazy, keep_on_chip, owner
from ipgen.frontend.tracing.heap import Ref, note_meeting
from ipgen.frontend.tracing.tables import as_view
from ipgen.frontend.tracing.trace import State, Trace, Value
from ipgen.frontend.tracing.values import (
    Complex,
    Conflict,
    Keywords,
    Member,
    Option,
    Scalar,
    Symbolic,
    Union,
    View,
    as_complex,
    describe,
    identity,
    is_optional,
    lift,
    operands,
    options_of,
    rebuilt,
    with_operands,
)
from ipgen.frontend.types.numbers import is_fixed, is_float, is_numpy, range_of
from ipgen.ir.nodes import Kind, Op
from ipgen.ir.types import BIT, Range

_IMAGINARY = "imag"
_PRESENT = "present"
_MOST_SCALES = 4  # of the fixed-point numbers that one variable holds


@dataclass
class Layout:
    """What some variables can hold, over all the values that were added."""

    skeletons: dict[str, Value] = field(default_factory=dict)  # tuples as they nest, with a _Leaf for all else
    options: dict[Place, dict[Hashable, Value]] = field(default_factory=dict)  # a sample for each identity
    ranges: dict[Slot, Range] = field(default_factory=dict)
    conflicts: dict[str, Conflict] = field(default_factory=dict)
    complex: set[Place] = field(default_factory=set)  # each holds a real part, and has another place for the rest
    optional: set[Place] = field(default_factory=set)  # each holds a tuple or None, and has a place that says which
    twins: dict[Slot, int] = field(default_factory=dict)  # tags with one number have always been equal

    def add(self, t: Trace, variables: Mapping[str, Value]) -> bool:
        """Make room for the types in `variables`, and say whether any was new. Known slots keep their ranges."""
        before = self._extent()
        for name, value in variables.items():
            if (skeleton := self._fitted(t, (name,), self.skeletons.get(name), value)) is None:
                self.conflicts.setdefault(name, Conflict(f"only sometimes {describe(value)}", t.span))
            self.skeletons[name] = skeleton
            self._find_complex(t, leaves((name,), value))
        for place, value in self._leaves(t, variables):
            if conflict := _obstacle(t, value) or self._too_many_scales(t, place):
                self.conflicts.setdefault(str(place[0]), conflict)
                continue
            for option in options_of(t, value):
                self._add_option(place, option.value)
        return before != self._extent()

    def _extent(self) -> tuple[int, ...]:
        lasting = sum(isinstance(x, View) and x.lasting for samples in self.options.values() for x in samples.values())
        return len(self.ranges), len(self.conflicts), len(self.optional), lasting

    def _fitted(self, t: Trace, place: Place, skeleton: Value, value: Value) -> Value:
        """A skeleton for `value` and for all that `skeleton` was for, or None if no one can serve."""
        present, whole = _unwrapped(value)
        if not isinstance(whole, tuple | list):
            if value is None and isinstance(skeleton, tuple):
                self._make_optional(t, place)
            elif isinstance(skeleton, tuple | list):
                return note_meeting(t, skeleton, value)
            return _Leaf() if skeleton is None else skeleton
        only_none = isinstance(skeleton, _Leaf) and list(self.options.get(place, ())) == [identity(None)]
        if present or (only_none and isinstance(whole, tuple)):
            self._make_optional(t, place)
        if skeleton is None or (only_none and isinstance(whole, tuple)):
            skeleton = rebuilt(whole, [None] * len(whole))
        if not isinstance(skeleton, tuple | list) or type(skeleton) is not type(whole) or len(skeleton) != len(whole):
            return note_meeting(t, skeleton, whole)
        parts = [self._fitted(t, (*place, at), *pair) for at, pair in enumerate(zip(skeleton, whole, strict=True))]
        return None if any(part is None for part in parts) else rebuilt(whole, parts)

    def _make_optional(self, t: Trace, place: Place) -> None:
        self.optional.add(place)
        self._add_option((*place, _PRESENT), lift(t, True))

    def _find_complex(self, t: Trace, found: Iterable[tuple[Place, Value]]) -> None:
        for place, value in found:
            if as_complex(value) and place not in self.complex:
                self.complex.add(place)
                if place in self.options:  # it has held real numbers
                    self._add_option((*place, _IMAGINARY), lift(t, 0))

    def _too_many_scales(self, t: Trace, place: Place) -> Conflict | None:
        if sum(map(is_fixed, self.options.get(place, ()))) <= _MOST_SCALES:
            return None
        remedy = f"cast it in each iteration: `{place[0]} = Q(...)`"
        return Conflict("a fixed-point number that gains fraction bits in every iteration", t.span, remedy)

    def _add_option(self, place: Place, value: Value) -> None:
        key = identity(value)
        samples = self.options.setdefault(place, {})
        unmeasured = isinstance(value, View) and any(axis.unmeasured for axis in value.axes)
        if key not in samples or unmeasured:
            samples[key] = value
        elif isinstance(value, View) and value.lasting:
            samples[key] = replace(samples[key], lasting=True)
        self.ranges.setdefault(Slot(place, key, TAG), BIT)
        fixed_width = is_numpy(key) or key is bool
        for part, op in enumerate(operands(value)):
            self.ranges.setdefault(Slot(place, key, part), range_of(key) if fixed_width else op.type)

    def cover(self, t: Trace, variables: Mapping[str, Value]) -> None:
        """Make room for the types and the ranges in `variables`."""
        self.add(t, variables)
        for slot, op in self.split(t, variables).items():
            if slot in self.ranges and not op.type.within(self.ranges[slot]):
                self.ranges[slot] = range_of(float) if slot.option is float else self.ranges[slot] | op.type

    def split(self, t: Trace, variables: Mapping[str, Value], wholes: Mapping[Place, type] = {}) -> dict[Slot, Op]:
        """The value of each slot. One that is missing does not matter."""
        ops = {}
        for place, value in self._leaves(t, variables):
            tagged = len(self.options[place]) > 1
            if tagged:
                ops.update({Slot(place, key, TAG): t.value(0) for key in self.options[place]})
            for option in options_of(t, value):
                key = identity(option.value)
                for part, op in enumerate(operands(option.value)):
                    ops[Slot(place, key, part)] = op
                if tagged:
                    ops[Slot(place, key, TAG)] = option.when
            if place in wholes and (whole := whole_as(t, value, wholes[place])):
                ops[Slot(place, None, 0)] = whole.op
        return ops

    def pair_tags(self, *points: Mapping[Slot, Op]) -> bool:
        """Part the tags that differ at any of these points, and say whether any did. The rest share a phi.

        So variables that change type together, as sums that start at 0.0 do, are known to have the same type.
        """
        tags = [slot for slot in self.ranges if slot.is_tag and len(self.options[slot.place]) > 1]
        groups: dict[Hashable, int] = {}
        before = self.twins
        keys = {tag: (before.get(tag), *(point.get(tag) for point in points)) for tag in tags}
        self.twins = {tag: groups.setdefault(key, len(groups)) for tag, key in keys.items()}
        return len({self.twins[tag] for tag in before}) > len(set(before.values()))

    def make_phis(self, t: Trace, kind: Kind) -> Phis:
        """A new leaf of the given kind for every slot that can vary."""
        phis = Phis(kind)
        shared: dict[Hashable, Op] = {}
        for place, samples in self.options.items():
            if place[0] in self.conflicts:
                continue
            options = []
            for key, sample in samples.items():
                slot, tag = Slot(place, key, TAG), t.value(1)
                if len(samples) > 1:
                    group = self.twins.get(slot, slot)
                    tag = shared[group] = shared.get(group) or phis.make(t, slot, BIT)
                slots = [Slot(place, key, part) for part in range(len(operands(sample)))]
                parts = [phis.make(t, slot, self.ranges[slot]) for slot in slots]
                options.append(Option(tag, with_operands(sample, parts)))
            phis.unions[place] = Union(tuple(options), phis.make_whole(t, place, options), t.span)
        return phis

    def variables(self, t: Trace, phis: Phis) -> dict[str, Value]:
        """The inverse of `split`."""

        def build(place: Place, skeleton: Value) -> Value:
            if not isinstance(skeleton, _Leaf):
                whole = rebuilt(skeleton, [build((*place, at), part) for at, part in enumerate(skeleton)])
                return merge(t, lift(t, held((*place, _PRESENT))).op, whole, None) if place in self.optional else whole
            return Complex(held(place), held((*place, _IMAGINARY))) if place in self.complex else held(place)

        def held(place: Place) -> Value:
            union = phis.unions[place]
            return make_union(t, union.options, union.whole, union)

        return {name: self.conflicts.get(name) or build((name,), skeleton) for name, skeleton in self.skeletons.items()}

    def _parts(self, t: Trace, place: Place, value: Value) -> Iterator[tuple[Place, Value]]:
        present, whole = _unwrapped(value)
        if place in self.optional:
            yield (*place, _PRESENT), Scalar(bool, present or t.value(value is not None))
        if isinstance(whole, tuple | list):
            for at, part in enumerate(whole):
                yield from self._parts(t, (*place, at), part)
        elif place not in self.optional:
            yield place, value

    def _leaves(self, t: Trace, variables: Mapping[str, Value]) -> Iterator[tuple[Place, Value]]:
        for name, value in variables.items():
            for place, leaf in self._parts(t, (name,), value) if name not in self.conflicts else ():
                if place in self.complex and (z := as_complex(leaf) or widened_to_complex(t, leaf)):
                    yield from ((place, z.real), ((*place, _IMAGINARY), z.imag))
                elif place in self.complex:
                    yield place, Conflict("only sometimes a number", t.span)
                else:
                    yield place, as_view(t, leaf)


@dataclass
class Phis:
    """The IR values that stand for a layout's variables at one point."""

    kind: Kind
    ops: dict[Slot, Op] = field(default_factory=dict)
    unions: dict[Place, Union] = field(default_factory=dict)
    wholes: dict[Place, type] = field(default_factory=dict)  # the type of each Union's whole

    def make(self, t: Trace, slot: Slot, values: Range) -> Op:
        if values.lo == values.hi:
            return t.value(values.lo)
        self.ops[slot] = t.leaf(self.kind, values, slot.name)
        return self.ops[slot]

    def make_whole(self, t: Trace, place: Place, options: Sequence[Option]) -> Scalar | None:
        """One more phi for a variable of several number types, which holds whichever is present."""
        numbers = numbers_among(options)
        if len(numbers) < 2 or (kind := common_type(options)) is None:
            return None
        self.wholes[place] = kind
        slot = Slot(place, None, 0)
        if is_float(kind):
            return Scalar(kind, self.make(t, slot, range_of(kind)))
        if is_fixed(kind):
            numbers = [convert(t, number, kind) for number in numbers]
        phi = self.make(t, slot, reduce(or_, (number.op.type for number in numbers)))
        if phi.constant is None:
            t.summaries[phi] = Growth(sources=frozenset(number.op for number in numbers))
        return Scalar(kind, phi)


@dataclass(frozen=True)
class _Leaf:
    """In a skeleton, what is no tuple or list."""


def values_in(t: Trace, state: State, names: frozenset[str]) -> dict[str, Value]:
    """Some variables of `state`, narrowed by its path condition."""
    if state.dead:
        return {}
    with t.setting(state=state):
        return {name: _bounded(t, refine(t, state.variables[name])) for name in sorted(names & state.variables.keys())}


def _bounded(t: Trace, value: Value) -> Value:
    """An array's lengths keep their bounds when they become variables."""
    if not isinstance(value, View):
        return value
    return replace(value, axes=tuple(replace(axis, length=t.known(axis.length)) for axis in value.axes))


def _obstacle(t: Trace, value: Value) -> Conflict | None:
    """Why no phi can hold `value`, if none can."""
    if isinstance(value, Conflict):
        return value
    for option in options_of(t, value):
        if isinstance(option.value, tuple):
            return Conflict("a tuple whose length depends on the path taken", t.span)
        if isinstance(option.value, Lazy):
            keep_on_chip(t, owner(option.value), "it goes from one iteration of a loop to the next, or beyond the last")
        if isinstance(option.value, View) and option.value.base.alias:
            return Conflict("a reshaped view that a loop changes", t.span, "reshape it where it is used")
        if isinstance(option.value, Symbolic | Keywords) and not isinstance(option.value, Scalar | View | Member | Ref):
            return Conflict(f"{describe(option.value)} made in a loop", t.span)
    return None


def _unwrapped(value: Value) -> tuple[Op | None, Value]:
    """Of a tuple that may be None: when it is not, and the tuple. Anything else is left alone."""
    if isinstance(value, Union) and is_optional(value):
        tuples = [option for option in value.options if option.value is not None]
        if len(tuples) == 1:
            return tuples[0].when, tuples[0].value
    return None, value


def leaves(place: Place, value: Value) -> Iterator[tuple[Place, Value]]:
    if isinstance(whole := _unwrapped(value)[1], tuple | list):
        for at, part in enumerate(whole):
            yield from leaves((*place, at), part)
    else:
        yield place, value
