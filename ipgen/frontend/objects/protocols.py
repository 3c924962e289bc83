"""Python's data model: calls, attributes, subscripts and operators. What involves no object goes on to the library."""

from __future__ import annotations

import copy
import dataclasses
import functools
import operator
import struct
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Mapping
from enum import EnumType
from types import GeneratorType, MethodType
from typing import Any

import numpy as np

from ipgen.frontend.arrays import lazy, no_axes, sequences
from ipgen.frontend.arrays.sequences import Iteration
from ipgen.frontend.branches.dispatch import as_integer
from ipgen.frontend.branches.if_conversion import for_each
from ipgen.frontend.branches.unions import pick
from ipgen.frontend.library import calls
from ipgen.frontend.library.calls import Closure, Method, is_users
from ipgen.frontend.library.constructors import computed
from ipgen.frontend.library.functions import handle
from ipgen.frontend.library.operators import operate
from ipgen.frontend.library.purity import is_pure
from ipgen.frontend.objects import (
    comparisons,
    definitions,
    deques,
    instances,
    iterators,
    list_methods,
    lists,
    members,
    packing,
    sorting,
)
from ipgen.frontend.objects.instances import MISSING, Instance, class_of, is_object
from ipgen.frontend.objects.lists import List, plain
from ipgen.frontend.tracing import folding
from ipgen.frontend.tracing.expressions import Lazy
from ipgen.frontend.tracing.heap import Ref
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import (
    Bytes,
    Keywords,
    Member,
    Scalar,
    Symbolic,
    Union,
    View,
    describe,
    is_constant,
    options_of,
    python_int,
)
from ipgen.frontend.types.numbers import is_float
from ipgen.lang.hints import pipeline, unroll
from ipgen.lang.kernel import Kernel
from ipgen.lang.stages import concurrently

_KEEP_REFERENCES = (len, reversed, unroll, pipeline, functools.partial, concurrently)
_CONVERSIONS = {int: ("__int__", "__index__"), float: ("__float__",), abs: ("__abs__",), round: ("__round__",)}
_MAKE_LISTS = ("tolist", "split")


def call(t: Trace, callee: Value, arguments: tuple[Value, ...], keywords: Mapping[str, Value]) -> Value:
    if isinstance(callee, Union):
        return for_each(t, callee, lambda own: call(t, own, arguments, keywords))
    if isinstance(callee, functools.partial):
        return call(t, callee.func, (*callee.args, *arguments), callee.keywords | dict(keywords))
    if isinstance(callee, Closure | Kernel) or is_users(callee) or getattr(callee, "by_reference", None) is True:
        return calls.call(t, callee, arguments, keywords)
    if isinstance(callee, MethodType) and is_users(callee.__func__):
        return calls.call(t, callee, arguments, keywords)
    if custom := instances.method(callee, "__call__"):
        return t.inline(t, custom, (callee, *arguments), keywords)
    constant = is_constant((*arguments, *keywords.values()))
    if isinstance(callee, EnumType) and len(arguments) == 1 and not keywords:
        if constant:
            return folding.run(t, callee, *arguments)
        return for_each(t, arguments[0], lambda own: members.from_value(t, callee, own))
    if isinstance(callee, type) and instances.is_users_class(callee):
        return instances.construct(t, callee, arguments, keywords)
    key: Any = callee if isinstance(callee, Hashable) else None
    if key in _KEEP_REFERENCES:
        if key is len and arguments and (custom := instances.method(arguments[0], "__len__")):
            return python_int(as_integer(t, t.inline(t, custom, arguments, keywords), "a length"))
        return calls.call(t, callee, arguments, keywords)
    folds = constant and key not in (sorted, np.ndindex) and is_pure(callee) and not is_users(keywords.get("key"))
    if (handler := _FUNCTIONS.get(key)) and not folds:
        return handle(t, handler, arguments, keywords)
    if not constant and arguments and any(map(is_object, arguments)):
        for name in _CONVERSIONS.get(key, ()):
            if custom := instances.method(arguments[0], name):
                result = t.inline(t, custom, arguments, keywords)
                return calls.call(t, callee, (plain(t, result),), {}) if key in (int, float) else result
        if key is bool:
            return calls.call(t, callee, arguments, keywords)
        if key in _OPERATOR_FUNCTIONS and len(arguments) == 2:
            return binary(t, key, *arguments)
        if isinstance(callee, np.ufunc):
            arguments = tuple(members.as_number(t, value, np.uint8(0)) for value in arguments)
    read = lists.shown if key is print else plain
    arguments = tuple(read(t, value) for value in arguments)
    result = calls.call(t, callee, arguments, {name: read(t, value) for name, value in keywords.items()})
    no_axes.note_call(t, callee, result)
    return _adopted(t, result) if getattr(callee, "__name__", "") in _MAKE_LISTS else result


def _adopted(t: Trace, value: Value, depth: int = 0) -> Value:
    """Lists that the library has just made."""
    if type(value) is not list:
        return value
    values = [_adopted(t, item, depth + 1) for item in value]
    with t.setting(target=t.target + "_row" * depth):
        return lists.make(t, values)


def type_of(t: Trace, value: Value) -> type:
    if isinstance(value, Lazy):
        return np.ndarray
    if isinstance(value, View):
        return np.ndarray if value.axes else np.void
    if class_of(value) in (iterators.Generator, definitions.Cursor):
        return GeneratorType
    if isinstance(value, Keywords):
        return dict
    if isinstance(value, Symbolic) and not isinstance(value, Ref | Member | Scalar):
        raise t.error(f"kernels cannot ask for the type of {describe(value)}", "pass a constant that says what it is")
    return class_of(value)


def is_instance(t: Trace, value: Value, classes: Value, /) -> Value:
    return for_each(t, value, lambda own: folding.run(t, issubclass, type_of(t, own), classes))


def _copy(t: Trace, original: Value, /) -> Value:
    if isinstance(original, Instance) and not instances.method(original, "__copy__"):
        return instances.shallow_copy(t, original)
    if custom := instances.method(original, "__copy__"):
        return t.inline(t, custom, (original,), {})
    return call(t, attribute(t, original, "copy"), (), {})


def _constant_name(t: Trace, name: Value) -> str:
    if not isinstance(name, str):
        raise t.error("an attribute's name must be a constant string", "choose between the attributes with `if`")
    return name


def _sorted(t: Trace, iterable: Value, /, *, key: Value = None, reverse: Value = False) -> Value:
    if key is None and (short := sorting.short_slice(t, iterable, reverse)):
        return short
    values = folding.run(t, tuple, iterable) if is_constant(iterable) else iterators.all_items(t, iterable)
    return lists.make(t, sorting.ordered(t, values, key, reverse))


def _getter(how: Callable[[Trace, Value, Value], Value], t: Trace, *keys: Value) -> Method:
    def get(t: Trace, _: None, value: Value) -> Value:
        found = tuple(how(t, value, key) for key in keys)
        return found if len(keys) > 1 else found[0]

    return Method(get, None, by_reference=True)


def attribute(t: Trace, value: Value, name: str) -> Value:
    """`value.name`."""
    if isinstance(value, Union) and is_object(value):
        return instances.shared_method(value, name) or for_each(t, value, lambda own: attribute(t, own, name))
    if isinstance(value, List) and value.cls is deque and name != "__getitem__":
        if name in deques.METHODS:
            return Method(deques.METHODS[name], value, by_reference=True)
        return value.limit if name == "maxlen" else calls.attribute(t, value, name)
    if isinstance(value, List | list | bytearray) and name in list_methods.CHANGING:
        return Method(list_methods.CHANGING[name], lists.changeable(t, value), by_reference=True)
    if (found := instances.attribute(t, value, name)) is not MISSING:
        return found
    if isinstance(value, List | list | tuple | bytes) and name in list_methods.READING:
        if is_constant(value) and name != "copy":
            return Method(_search, (value, name), by_reference=True)
        return Method(list_methods.READING[name], value, by_reference=True)
    if name == "__getitem__":
        return Method(subscript, value, by_reference=True)
    if isinstance(value, Scalar | Union) and name == "to_bytes":
        return Method(packing.to_bytes, value)
    if isinstance(value, View | Lazy) and name == "tolist":
        return Method(_to_lists, value)
    if isinstance(value, Mapping) and name == "get":
        return Method(_get, value, by_reference=True)
    if isinstance(value, Keywords) and name in ("keys", "values", "items"):
        return Method(lambda t, own: own.keys() if name == "keys" else tuple(getattr(own, name)()), value, True)
    if isinstance(value, struct.Struct) and name in ("pack", "unpack", "unpack_from"):
        return functools.partial(getattr(struct, name), value.format)
    return calls.attribute(t, value, name)


def _search(t: Trace, owner: tuple[Value, str], /, *arguments: Value) -> Value:
    sequence, name = owner
    if is_constant(arguments):
        return folding.run(t, getattr(sequence, name), *arguments)
    return handle(t, list_methods.READING[name], (sequence, *arguments), {})


def _to_lists(t: Trace, array: Value) -> Value:
    def python(t: Trace, _: None, item: Value) -> Value:
        with t.setting(target=f"{t.target}_row"):
            return call(t, attribute(t, item, "tolist" if isinstance(item, View | Lazy) else "item"), (), {})

    converted = call(t, map, (Method(python, None), array), {})
    return iterators.to_list(list, t, converted)


def _get(t: Trace, table: Mapping[Value, Value], key: Value, default: Value = None, /) -> Value:
    if is_constant(key):
        return folding.frozen(folding.run(t, table.get, key, default))
    return pick(t, [*comparisons.matching_keys(t, table, key), (t.value(1), default)])


def _missing(t: Trace, table: Mapping[Value, Value]) -> Value:
    """What a dict with `__missing__` gives for a key that it lacks."""
    if type(table) is Counter:
        return 0
    if type(table) is defaultdict and table.default_factory in (int, float, bool):
        return table.default_factory()
    raise t.error(f"kernels cannot make the entries that a {type(table).__name__} lacks", "use `.get(key, default)`")


def _is_no_integer(t: Trace, key: Value) -> bool:
    """Whether it is a tuple, or on some path None or a float, which finds the integer that it equals."""
    kinds = (option.value for option in options_of(t, key))
    return any(isinstance(own, tuple | None) or (isinstance(own, Scalar) and is_float(own.type)) for own in kinds)


def subscript(t: Trace, value: Value, key: Value, name: str = "table") -> Value:
    """`value[key]`."""
    if isinstance(value, Union) and is_object(value):
        return for_each(t, value, lambda own: subscript(t, own, key, name))
    if not is_constant((value, key)) and (custom := instances.method(value, "__getitem__")):
        return t.inline(t, custom, (value, key), {})
    if isinstance(value, dict) and not is_constant(key) and hasattr(value, "__missing__"):
        return _get(t, value, key, _missing(t, value))
    if isinstance(value, Mapping) and not is_constant(key) and (is_object(key) or _is_no_integer(t, key)):
        if not (entries := comparisons.matching_keys(t, value, key)):
            raise t.raises("the dict has no such key", "add it, or use `.get`")
        return pick(t, entries)
    if custom := instances.method(key, "__index__"):
        key = t.inline(t, custom, (key,), {})
    varies = not is_constant(key) or (isinstance(value, lists.StoredList) and not value.may_be_constant(t))
    if isinstance(key, slice) and isinstance(value, List | list | tuple | bytes) and varies:
        return iterators.sliced(t, value, key)
    result = sequences.subscript(t, value, plain(t, key), name)
    return lists.make(t, result) if isinstance(value, list) and isinstance(key, slice) else result


def store(t: Trace, container: Value, key: Value, value: Value) -> None:
    """`container[key] = value`."""
    if isinstance(container, Union) and is_object(container):
        for_each(t, container, lambda own: store(t, own, key, value))
    elif custom := instances.method(container, "__setitem__"):
        t.inline(t, custom, (container, key, value), {})
    elif isinstance(container, List | list | bytearray):
        lists.changeable(t, container).put(t, key, value)
    elif (
        isinstance(value, lists.StoredList) and value.cls is not bytes and isinstance(key, slice) and _is_row(container)
    ):
        iterators.run(t, definitions.copy_into, subscript(t, container, key), value)
    elif isinstance(container, Mapping):
        remedy = "for named values use a dataclass; for integer keys, a list or an array"
        raise t.error("kernels cannot change a dict", remedy)
    else:
        sequences.store(t, container, plain(t, key), plain(t, value))


def _is_row(value: Value) -> bool:
    return isinstance(value, View) and len(value.axes) == 1


def delete(t: Trace, container: Value, key: Value) -> None:
    """`del container[key]`."""
    if not isinstance(container, List | list):
        raise t.error(f"kernels cannot delete from {describe(container)}", "mark the item as unused instead")
    if isinstance(key, slice):
        if key.step not in (None, 1):
            raise t.error("kernels cannot delete a slice that has a step", "make a new list of the items to keep")
        lists.changeable(t, container).put_slice(t, key, ())
    else:
        list_methods.pop(t, lists.changeable(t, container), key)


def unary(t: Trace, function: Callable[..., Any], value: Value) -> Value:
    if is_constant(value) or not is_object(value):
        return computed(t, operate(t, function, value))

    def one(own: Value) -> Value:
        if custom := instances.method(own, f"__{function.__name__}__"):
            return t.inline(t, custom, (own,), {})
        flags = members.flag_operator(t, function, own) if function is operator.invert else NotImplemented
        return operate(t, function, members.as_number(t, own)) if flags is NotImplemented else flags

    return for_each(t, value, one)


def binary(t: Trace, function: Callable[..., Any], a: Value, b: Value) -> Value:
    """An arithmetic operator, where an operand is an object, a member or a list."""

    def one(x: Value, y: Value) -> Value:
        name = function.__name__.rstrip("_")
        if not is_constant((x, y)):
            if (result := instances.either_way(t, f"__{name}__", f"__r{name}__", x, y)) is not NotImplemented:
                return result
            if (result := members.flag_operator(t, function, x, y)) is not NotImplemented:
                return result
        if (result := _on_sequences(t, function, x, y)) is not NotImplemented:
            return result
        if isinstance(x, Instance) or isinstance(y, Instance):
            raise t.raises(f"{describe(x)} and {describe(y)} have no `__{name}__`", "define it, or use their fields")
        if not is_constant((x, y)):
            x, y = members.as_number(t, x, y), members.as_number(t, y, x)
        return computed(t, operate(t, function, plain(t, x), plain(t, y)))

    return for_each(t, a, lambda x: for_each(t, b, lambda y: one(x, y)))


def _on_sequences(t: Trace, function: Callable[..., Any], a: Value, b: Value) -> Value:
    families = ((list,), (bytes, bytearray), (tuple,))
    left, right = (next((own for own in families if issubclass(class_of(x), own)), None) for x in (a, b))
    if function is operator.mul and bool(left) != bool(right):
        sequence, count = (a, b) if left else (b, a)
        if isinstance(count, int | np.integer | Scalar | Member):
            return lists.repeated(t, iterators.all_items(t, sequence), count, class_of(sequence))
    if function is not operator.add or left is None or left is not right:
        return NotImplemented
    if iterators.is_rolled(t, a) or iterators.is_rolled(t, b):
        list_methods.extend(t, made := iterators.collected(t, a, tuple if left == (tuple,) else class_of(a)), b)
        return made
    return lists.sequence(t, (*iterators.all_items(t, a), *iterators.all_items(t, b)), class_of(a))


def in_place(t: Trace, function: Callable[..., Any], target: Value, operand: Value) -> Value:
    """`target += operand`, and so on, where `target` is an object or a list."""

    def one(own: Value) -> Value:
        if custom := instances.method(own, f"__i{function.__name__.rstrip('_')}__"):
            return t.inline(t, custom, (own, operand), {})
        if not isinstance(own, List | list | bytearray) or class_of(own) in (tuple, bytes):
            return binary(t, function, own, operand)
        if lazy.is_array(operand):
            raise t.error(
                "NumPy takes this for arithmetic on the items, and gives an array",
                "call `.extend` to lengthen the list, or make it an array first",
            )
        changing = lists.changeable(t, own)
        if function is operator.add:
            list_methods.extend(t, changing, operand)
        else:
            repeated = sequences.items(t, binary(t, function, changing.items(t), operand))
            changing.replace_all(t, tuple(deque(repeated, changing.limit)))
        return changing

    return for_each(t, target, one)


def involves_objects(*values: Value) -> bool:
    """Whether an operator on these is for this module."""
    return any(isinstance(value, list | Bytes) or is_object(value) for value in values)


def compare(t: Trace, function: Callable[..., Any], a: Value, b: Value) -> Value:
    """A comparison, `operator.is_`, or `operator.contains` with the item first. NotImplemented if the library can."""
    if is_constant((a, b)) and function is not operator.is_:
        return NotImplemented
    if function is operator.is_:
        return comparisons.identical(t, a, b) if involves_objects(a, b) else NotImplemented
    if function is operator.contains:
        lengthy = isinstance(b, View | Lazy | Iteration) and iterators.stepwise(t, b) is not None
        nested = isinstance(b, tuple | set | frozenset | Mapping) and involves_objects(*b)
        hashed = isinstance(b, set | frozenset | Mapping) and comparisons.rounds_a_key(t, a, b)
        ours = (involves_objects(a, b) and not isinstance(b, range)) or lengthy or nested or hashed
        return comparisons.contains(t, b, a) if ours else NotImplemented
    if involves_objects(a, b) or (isinstance(a, tuple) and isinstance(b, tuple)):
        return comparisons.compare(t, function, a, b)
    return NotImplemented


_OPERATOR_FUNCTIONS = {getattr(operator, name) for name in ("add", "sub", "mul", "and_", "or_", "xor")}

_FUNCTIONS: dict[Any, Callable[..., Value]] = {
    **iterators.FUNCTIONS,
    sorted: _sorted,
    deque: deques.make,
    isinstance: is_instance,
    type: lambda t, value: for_each(t, value, lambda own: type_of(t, own)),
    getattr: lambda t, value, name: attribute(t, value, _constant_name(t, name)),
    setattr: lambda t, owner, name, value: instances.assign(t, owner, _constant_name(t, name), value),
    object.__setattr__: lambda t, owner, name, value: instances.assign(t, owner, _constant_name(t, name), value, True),
    **{f: lambda t, x, f=f: unary(t, f, x) for f in (operator.neg, operator.pos, operator.invert)},
    copy.copy: lambda t, original: for_each(t, original, lambda own: _copy(t, own)),
    dataclasses.replace: instances.replace_fields,
    operator.itemgetter: functools.partial(_getter, subscript),
    operator.attrgetter: functools.partial(
        _getter, lambda t, value, path: functools.reduce(functools.partial(attribute, t), path.split("."), value)
    ),
    int.from_bytes: packing.from_bytes,
    int.to_bytes: packing.to_bytes,
    struct.pack: packing.pack,
    struct.unpack: lambda t, format, buffer: packing.unpack_from(t, format, buffer),
    struct.unpack_from: packing.unpack_from,
    struct.calcsize: lambda t, format: folding.run(t, struct.calcsize, format),
}
