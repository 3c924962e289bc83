"""`is`, `==`, `<` and `in`, on objects, enum members and sequences of them."""

from __future__ import annotations

import dataclasses
import operator
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import Enum, Flag
from functools import partial, reduce
from typing import Any

import numpy as np

from ipgen.frontend.arrays import sequences
from ipgen.frontend.branches.if_conversion import choose, for_each, truth
from ipgen.frontend.branches.unions import numbers_among
from ipgen.frontend.library.operators import operate
from ipgen.frontend.objects import definitions, instances, iterators, lists, members
from ipgen.frontend.objects.instances import Instance, class_of, is_object
from ipgen.frontend.objects.lists import List
from ipgen.frontend.tracing import folding, heap
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import (
    Member,
    Symbolic,
    as_complex,
    is_constant,
    lift,
    options_of,
    python_bool,
)
from ipgen.frontend.types.numbers import format_of, is_float, number_type
from ipgen.ir import floats
from ipgen.ir.nodes import Op

Comparison = Callable[[Any, Any], Any]
_REFLECTED = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}


def identical(t: Trace, a: Value, b: Value) -> Value:
    """`a is b`, where one is an object, a list or a member."""

    def one(x: Value, y: Value) -> Value:
        for ref in (own for own in (x, y) if isinstance(own, heap.Ref)):
            ref.check(t)
        if members.is_member(x) or members.is_member(y):
            return python_bool(members.same(t, x, y))
        if isinstance(x, list) and isinstance(y, list):
            heap.note_change(t, x)
            heap.note_change(t, y)
        if all(isinstance(own, tuple | list) for own in (x, y)) and not is_constant((x, y)):
            raise t.error("kernels cannot tell whether these are one object", "compare with `==`")
        return x is y

    return for_each(t, a, lambda x: for_each(t, b, lambda y: one(x, y)))


def compare(t: Trace, function: Comparison, a: Value, b: Value) -> Value:
    if not any(isinstance(value, tuple | list) or value is None or is_object(value) for value in (a, b)):
        return operate(t, function, a, b)
    return for_each(t, a, lambda x: for_each(t, b, lambda y: _compare(t, function, x, y)))


def _compare(t: Trace, function: Comparison, a: Value, b: Value) -> Value:
    name, equality = function.__name__, function in (operator.eq, operator.ne)
    if is_constant((a, b)):
        return folding.run(t, function, a, b)
    if (result := instances.either_way(t, f"__{name}__", f"__{_REFLECTED[name]}__", a, b)) is not NotImplemented:
        return result
    if function is operator.ne:
        return python_bool(t.not_(truth(t, _compare(t, operator.eq, a, b))))
    if members.is_member(a) or members.is_member(b):
        return _compare_members(t, function, a, b)
    if kind := _sequence_kind(a):
        if kind is _sequence_kind(b):
            if equality and iterators.is_rolled(t, a) != iterators.is_rolled(t, b):
                return _equal_in_length(t, *((a, b) if iterators.is_rolled(t, a) else (b, a)))
            return _compare_sequences(t, function, sequences.items(t, a), sequences.items(t, b))
    elif class_of(a) is class_of(b) and instances.is_generated(instances.declared(class_of(a), f"__{name}__")):
        owner: Any = next(base for base in class_of(a).__mro__ if f"__{name}__" in vars(base))
        names = [field.name for field in dataclasses.fields(owner) if field.compare]
        return _compare_sequences(t, function, *([instances.field_of(t, x, n) for n in names] for x in (a, b)))
    if not all(_sequence_kind(value) or value is None or is_object(value) for value in (a, b)):
        numpy = any(type(value).__module__ == "numpy" or isinstance(value, Symbolic) for value in (a, b))
        if numpy and (_sequence_kind(a) or _sequence_kind(b)):  # NumPy compares item by item
            return operate(t, function, lists.plain(t, a), lists.plain(t, b))
    if equality:
        return identical(t, a, b) if isinstance(a, Instance) and isinstance(b, Instance) else a is b
    remedy = "define that method, or compare fields"
    raise t.error(
        f"kernels cannot compare a {class_of(a).__name__} with a {class_of(b).__name__} by `__{name}__`", remedy
    )


def _equal_in_length(t: Trace, varying: Value, fixed: Value) -> Value:
    """`varying == fixed`, where only the second has a constant length."""
    others = sequences.items(t, fixed)

    def same() -> Value:
        return _compare_sequences(t, operator.eq, [varying.get(t, at) for at in range(len(others))], others)

    return choose(t, t.eq(lift(t, varying.length(t)).op, len(others)), same, lambda: False)


def _sequence_kind(value: Value) -> type | None:
    kind = class_of(value)
    if kind is bytearray:
        return bytes
    return next((own for own in (bytes, tuple, list, deque) if issubclass(kind, own)), None)


def _compare_members(t: Trace, function: Comparison, a: Value, b: Value) -> Value:
    if class_of(a) is class_of(b) and function is operator.eq:
        return python_bool(members.same(t, a, b))
    x, y = (
        members.as_number(t, own, other) if issubclass(class_of(own), int) else own for own, other in ((a, b), (b, a))
    )
    if x is not a or y is not b:
        return compare(t, function, x, y)
    if isinstance(a, Member) and not issubclass(a.cls, Flag):
        return members.each(t, a, lambda own: _compare(t, function, own, b))
    if isinstance(b, Member) and not issubclass(b.cls, Flag):
        return members.each(t, b, lambda own: _compare(t, function, a, own))
    if function is operator.eq and not any(isinstance(own, Enum) and number_type(own) for own in (a, b)):
        return False
    raise t.error("kernels cannot compare these members", "compare their `.value`")


def may_be_nan(t: Trace, value: Value) -> bool:
    if isinstance(value, tuple | list | List):
        return any(may_be_nan(t, item) for item in sequences.items(t, value))
    numbers = [number for number in numbers_among(options_of(t, value)) if is_float(number.type)]
    tests = (t.known(floats.is_nan(t, number.op, format_of(number.type))) for number in numbers)
    return bool(as_complex(value)) or any(test.constant != 0 for test in tests)


def _compare_sequences(t: Trace, function: Comparison, a: Sequence[Value], b: Sequence[Value]) -> Value:
    """The first items that differ decide."""
    if function is operator.eq and len(a) != len(b):
        return False
    if _has_instances([*a, *b]):
        return _compare_in_turn(t, function, a, b)
    result = t.value(function(len(a), len(b)))
    for x, y in reversed(list(zip(a, b, strict=False))):
        same = _equal_items(t, x, y)
        if same.constant != 1:
            result = t.select(same, result, 0 if function is operator.eq else truth(t, compare(t, function, x, y)))
    return python_bool(result)


def _has_instances(values: list[Value]) -> bool:
    return any(isinstance(ref, Instance) for ref in heap.refs_in(values))


def _equal_items(t: Trace, x: Value, y: Value) -> Op:
    if may_be_nan(t, x) and may_be_nan(t, y):
        raise t.error("tuples of floats compare by identity first, so a NaN may equal itself", "compare each item")
    return _matches(t, x, y)


def _matches(t: Trace, x: Value, y: Value) -> Op:
    """In a sequence, an object equals itself whatever its `__eq__` says."""
    if not (_has_instances([x]) and _has_instances([y])) or isinstance(x, tuple | list):
        return truth(t, compare(t, operator.eq, x, y))
    return truth(t, choose(t, truth(t, identical(t, x, y)), lambda: True, lambda: compare(t, operator.eq, x, y)))


def _compare_in_turn(t: Trace, function: Comparison, a: Sequence[Value], b: Sequence[Value]) -> Value:
    """A method may raise or change something, so it runs only where Python calls it."""
    undecided = True, function(len(a), len(b))

    def one(x: Value, y: Value) -> Value:
        def outcome() -> Value:
            return False, function is not operator.eq and python_bool(truth(t, compare(t, function, x, y)))

        return choose(t, _equal_items(t, x, y), lambda: undecided, outcome)

    so_far = undecided
    for x, y in zip(a, b, strict=False):
        so_far = choose(t, truth(t, so_far[0]), partial(one, x, y), lambda decided=so_far: decided)
    return so_far[1]


def _find_in_turn(t: Trace, candidates: Iterable[Value], wanted: Value) -> Value:
    found: Value = False
    for x in candidates:
        found = choose(t, truth(t, found), lambda: True, lambda x=x: python_bool(_matches(t, x, wanted)))
    return found


def contains(t: Trace, container: Value, wanted: Value) -> Value:
    """`wanted in container`."""

    def one(own: Value) -> Value:
        if is_constant((own, wanted)):
            return folding.run(t, operator.contains, own, wanted)
        if custom := instances.method(own, "__contains__"):
            return python_bool(truth(t, iterators.run(t, custom, own, wanted)))
        if issubclass(class_of(own), Flag):
            both = members.flag_operator(t, operator.and_, own, wanted)
            return python_bool(members.same(t, both, wanted))
        if _sequence_kind(own) is bytes and _sequence_kind(wanted):
            raise t.error("kernels cannot search bytes for several bytes", "compare slices, in a loop")
        if (steps := iterators.stepwise(t, own := iterators.source(t, own))) is not None:
            return iterators.run(t, definitions.contains, steps, wanted)
        if isinstance(own, set | frozenset | Mapping) and rounds_a_key(t, wanted, own):
            return python_bool(reduce(t.or_, (_is_key(t, wanted, x) for x in sorted(own, key=repr))))
        candidates = sorted(own, key=repr) if isinstance(own, set | frozenset) else iterators.all_items(t, own)
        if _has_instances([wanted, *candidates]):
            return _find_in_turn(t, candidates, wanted)
        return python_bool(
            reduce(t.or_, (truth(t, compare(t, operator.eq, x, wanted)) for x in candidates), t.value(0))
        )

    return for_each(t, container, one)


def rounds_a_key(t: Trace, value: Value, keys: Iterable[Value]) -> bool:
    """Whether `==` may round one of `keys` to `value`, as 0.1 to an f32. Their hashes differ, so no lookup finds it."""
    kinds = {number.type for number in numbers_among(options_of(t, value)) if is_float(number.type)}
    with np.errstate(over="ignore"):
        return any(float(kind(key)) != key for kind in kinds for key in keys if type(key) in (int, float))


def _is_key(t: Trace, value: Value, key: Value) -> Op:
    def one(own: Value) -> Value:
        return False if rounds_a_key(t, own, [key]) else compare(t, operator.eq, own, key)

    return truth(t, for_each(t, value, one) if rounds_a_key(t, value, [key]) else one(value))


def matching_keys(t: Trace, table: Mapping[Value, Value], key: Value) -> list[tuple[Op, Value]]:
    """The entries of a constant dict, each with whether `key` is its key."""
    found = [(_is_key(t, key, own), item) for own, item in table.items()]
    return [(bit, folding.frozen(item)) for bit, item in found if bit.constant != 0]
