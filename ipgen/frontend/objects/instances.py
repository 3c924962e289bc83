"""Instances of the user's classes: NamedTuples, dataclasses and plain classes, and their attributes."""

from __future__ import annotations

import dataclasses
import functools
import inspect
from collections.abc import Mapping
from enum import Enum
from types import FunctionType, MemberDescriptorType
from typing import Any

import numpy as np

from ipgen.frontend.arrays import lazy, sequences
from ipgen.frontend.branches.if_conversion import for_each, truth
from ipgen.frontend.branches.unions import refine
from ipgen.frontend.library import calls, lasting
from ipgen.frontend.library.calls import Method, is_users
from ipgen.frontend.objects import definitions, lists, members
from ipgen.frontend.source.captures import capture_attribute
from ipgen.frontend.tracing import folding, heap
from ipgen.frontend.tracing.folding import frozen
from ipgen.frontend.tracing.heap import Ref
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import (
    Bytes,
    Complex,
    Conflict,
    Member,
    Scalar,
    Symbolic,
    Union,
    describe,
    is_constant,
    lift,
    options_of,
)
from ipgen.ir.nodes import Op
from ipgen.lang.state import Lasting

MISSING = object()
_MAGIC = ("__new__", "__getattribute__", "__getattr__", "__setattr__", "__del__")
_NUMPY_HOOKS = ("__array__", "__array_ufunc__", "__array_priority__")


class Instance(Ref):
    def truth(self, t: Trace) -> Op:
        if method(self, "__bool__"):
            return truth(t, self._special(t, "__bool__"))
        return t.lt(0, lift(t, self.length(t)).op) if method(self, "__len__") else t.value(1)

    def length(self, t: Trace) -> Value:
        return self._special(t, "__len__")

    def get(self, t: Trace, key: Value) -> Value:
        return self._special(t, "__getitem__", key)

    def put(self, t: Trace, key: Value, value: Value) -> None:
        self._special(t, "__setitem__", key, value)

    def items(self, t: Trace) -> tuple[Value, ...]:
        return sequences.items(t, self._special(t, "__iter__"))

    def _special(self, t: Trace, name: str, *arguments: Value) -> Value:
        return t.inline(t, method(self, name) or self._lacks(t, name), (self, *arguments), {})


@dataclasses.dataclass(frozen=True, eq=False)
class Super(Symbolic):
    """`super()` in a method of `cls`."""

    cls: type
    owner: Value

    def describe(self) -> str:
        return "`super()`"


def class_of(value: Value) -> type:
    """Its Python type. A Union has one only if it stands for `self`."""
    if isinstance(value, Union):
        return next((option.value.cls for option in value.options if isinstance(option.value, Instance)), Union)
    if isinstance(value, Ref | Member):
        return value.cls
    return value.type if isinstance(value, Scalar) else bytes if isinstance(value, Bytes) else type(value)


def is_users_class(cls: Value) -> bool:
    return isinstance(cls, type) and _is_users_module(cls.__module__)


@functools.cache
def _is_users_module(name: str) -> bool:
    return name == definitions.__name__ or (calls.is_users_module(name) and name.partition(".")[0] != "ipgen")


def is_object(value: Value) -> bool:
    """Whether it may be something that has methods of its own."""
    if isinstance(value, Union):
        return any(is_object(option.value) for option in value.options)
    return isinstance(value, Ref | Member | Enum) or (not isinstance(value, Symbolic) and is_users_class(type(value)))


def is_named_tuple(cls: type) -> bool:
    return issubclass(cls, tuple) and hasattr(cls, "_fields")


def declared(cls: type, name: str, after: type | None = None) -> Any:
    """A class attribute, as it was written."""
    bases = cls.__mro__[cls.__mro__.index(after) + 1 :] if after else cls.__mro__
    return next((vars(base)[name] for base in bases if name in vars(base)), MISSING)


def is_generated(function: Value) -> bool:
    """Whether `dataclasses` wrote it."""
    function = inspect.unwrap(function) if isinstance(function, FunctionType) else None
    return function is not None and function.__code__.co_filename == "<string>"


def method(value: Value, name: str) -> FunctionType | None:
    """A special method that the user wrote."""
    if isinstance(value, Symbolic) and not isinstance(value, Instance | Member):
        return None
    found = declared(cls, name) if is_users_class(cls := class_of(value)) else None
    return found if is_users(found) and not is_generated(found) else None


def either_way(t: Trace, name: str, reflected: str, a: Value, b: Value) -> Value:
    """A binary operator, by the user's methods. NotImplemented if neither operand has one that serves."""
    ways = [(method(a, name), a, b), (method(b, reflected), b, a)]
    # A subclass goes first if it has a reflected method of its own. In a comparison, one that it inherits will do.
    claims = not reflected.startswith("__r") or ways[1][0] is not method(a, reflected)
    if claims and class_of(a) is not class_of(b) and issubclass(class_of(b), class_of(a)):
        ways.reverse()
    for function, own, other in ways:
        if not function:
            continue
        operand = _passed_on(t, other, class_of(own)) if own is b else other
        if (result := t.inline(t, function, (own, operand), {})) is not NotImplemented:
            return result
    return NotImplemented


def _passed_on(t: Trace, left: Value, cls: type) -> Value:
    """What a reflected method gets. NumPy's own operator goes first, and takes a `cls` for an array of objects."""
    numbers = options_of(t, left.real if isinstance(left, Complex) else left)
    is_array = isinstance(left, np.ndarray) or lazy.is_array(left)
    if not is_array and not any(issubclass(class_of(option.value), np.generic) for option in numbers):
        return left
    if getattr(cls, "__array_ufunc__", MISSING) is None or getattr(cls, "__array_priority__", 0) > 0:
        return left
    is_sequence = hasattr(cls, "__len__") and hasattr(cls, "__getitem__")
    if is_array or is_sequence or issubclass(cls, int | float) or any(hasattr(cls, name) for name in _NUMPY_HOOKS):
        remedy = f"put the {cls.__name__} on the left, or give its class `__array_ufunc__ = None`"
        raise t.error(f"NumPy applies this operator to a {cls.__name__} item by item", remedy)
    return t.call(t, calls.attribute(t, left, "item"), (), {})


def shared_method(union: Union, name: str) -> Method | None:
    """A method of one of several objects of one class. It is inlined once, and only its fields are selected."""
    objects = [option.value for option in union.options if option.value is not None]
    if not all(isinstance(own, Instance) and own.cls is objects[0].cls and name not in own.cells for own in objects):
        return None
    found = declared(objects[0].cls, name)
    return bound(found, union) if is_users(found) and not is_generated(found) else None


def field_of(t: Trace, value: Value, name: str) -> Value:
    return calls.attribute(t, value, name) if (found := attribute(t, value, name)) is MISSING else found


def _call_bound(t: Trace, bound: tuple[Value, Value], /, *arguments: Value, **keywords: Value) -> Value:
    function, owner = bound
    if is_generated(function) and function.__name__ == "__init__":
        return _initialise_fields(t, owner, function, arguments, keywords)
    return t.call(t, function, (owner, *arguments), keywords)


def bound(function: Value, owner: Value) -> Method:
    return Method(_call_bound, (function, owner), by_reference=True)


def construct(t: Trace, cls: type, arguments: tuple[Value, ...], keywords: Mapping[str, Value]) -> Value:
    """`cls(...)`."""
    if is_named_tuple(cls) and not (is_users(cls.__new__) and cls.__new__.__code__.co_filename != "<string>"):
        return folding.run(t, cls, *arguments, **keywords)  # which only gathers them
    foreign = [
        base for base in cls.__mro__[1:-1] if not is_users_class(base) and base.__module__ not in ("abc", "typing")
    ]
    magic = [name for name in _MAGIC if is_users(found := declared(cls, name)) and not is_generated(found)]
    if foreign or magic or is_users(type(cls).__call__):
        why = f"derives from `{foreign[0].__name__}`" if foreign else f"has `{[*magic, 'metaclass'][0]}`"
        raise t.error(f"kernels cannot make a `{cls.__name__}`, which {why}", "use a plain class, with fields for that")
    if inspect.isabstract(cls):
        raise t.raises(f"`{cls.__name__}` is abstract", "make one of its subclasses")
    if private := _private_twice(cls):
        raise t.error(f"two classes of a `{cls.__name__}` each have a private `.__{private}`", "rename one of them")
    made = heap.allocate(t, Instance(cls, t.span))
    for name in dict.fromkeys(name for base in cls.__mro__ if is_users_class(base) for name in vars(base)):
        # A field that is assigned on some paths only has the class's value on the others.
        if not name.startswith(("__", "_abc_")) and not hasattr(type(default := declared(cls, name)), "__get__"):
            capture_attribute(cls, name)
            t.state.variables[made.cell(_as_spelt(cls, name))] = frozen(default)
    if isinstance(initialise := declared(cls, "__init__"), FunctionType):
        _call_bound(t, (initialise, made), *arguments, **keywords)
    elif arguments or keywords:
        raise t.raises(f"`{cls.__name__}` takes no arguments", "give it an `__init__`")
    return made


def _mangling(cls: type) -> str:
    return f"_{cls.__name__.lstrip('_')}__"


def _as_spelt(cls: type, name: str) -> str:
    """A class attribute's name before Python mangled it."""
    prefix = next((own for own in map(_mangling, cls.__mro__) if name.startswith(own)), None)
    return f"__{name.removeprefix(prefix)}" if prefix else name


def _private_twice(cls: type) -> str | None:
    """A name that Python keeps apart by mangling it for each class. Fields go by the name that the source has."""
    seen: set[str] = set()
    for base in filter(is_users_class, cls.__mro__):
        prefix = _mangling(base)
        parts = [f for own in vars(base).values() for f in ((own.fget, own.fset) if type(own) is property else (own,))]
        names = {name for f in parts if isinstance(f, FunctionType) for name in f.__code__.co_names}
        private = {name.removeprefix(prefix) for name in (*names, *vars(base)) if name.startswith(prefix)}
        if private & seen:
            return min(private & seen)
        seen |= private
    return None


def _initialise_fields(
    t: Trace, made: Instance, function: FunctionType, arguments: tuple[Value, ...], keywords: Mapping[str, Value]
) -> None:
    """What the `__init__` of a dataclass does."""
    cls: Any = next(base for base in made.cls.__mro__ if vars(base).get("__init__") is function)
    signature = inspect.signature(function)
    given = folding.run(t, signature.bind, made, *arguments, **keywords).arguments
    fields, passed_on = dataclasses.fields(cls), []
    for name, field in cls.__dataclass_fields__.items():
        if name in given:
            value = given[name]
        elif field.default_factory is not dataclasses.MISSING:
            with t.setting(target=name, copies=(*t.copies, t.serial(name))):
                value = t.call(t, field.default_factory, (), {})
        else:
            value = field.default
        if field in fields and value is not dataclasses.MISSING:
            _assign(t, made, name, value, even_if_frozen=True)
        elif field not in fields and name in signature.parameters:  # an InitVar
            passed_on.append(value)
    if hasattr(cls, "__post_init__"):
        t.call(t, attribute(t, made, "__post_init__"), tuple(passed_on), {})


def replace_fields(t: Trace, original: Value, /, **changes: Value) -> Value:
    """`dataclasses.replace`."""

    def one(own: Value) -> Value:
        fields = folding.run(t, dataclasses.fields, cls := class_of(own))
        kept = {field.name: field_of(t, own, field.name) for field in fields if field.init}
        return construct(t, cls, (), kept | changes)

    return for_each(t, original, one)


def shallow_copy(t: Trace, original: Instance) -> Instance:
    original.check(t)
    made, variables = heap.allocate(t, Instance(original.cls, t.span)), t.state.variables
    variables.update({made.cell(name): variables[cell] for name, cell in original.cells.items() if cell in variables})
    return made


def attribute(t: Trace, value: Value, name: str) -> Value:
    """`value.name`, for an instance, a member or a NamedTuple. MISSING leaves it to the library."""
    if isinstance(value, Super):
        owner = value.owner
        found = declared(owner if isinstance(owner, type) else class_of(owner), name, value.cls)
        if found is object.__init__:
            return Method(lambda t, _: None, None)
        return _through(t, found, owner, name)
    if isinstance(value, Symbolic) and not isinstance(value, Instance | Member):
        return MISSING
    found = declared(cls := class_of(value), name)
    traced = not is_constant(value) or _has_lasting(value)
    if isinstance(found, property) and is_users(found.fget) and is_users_class(cls) and traced:
        return t.call(t, found.fget, (value,), {})
    if isinstance(value, Instance):
        value.check(t)
        if name == "__class__":
            return cls
        held = t.state.variables.get(value.cells.get(name, "?"), MISSING)
        if isinstance(held, Conflict):
            raise t.error(f"`.{name}` is {held.reason} (see {held.origin})", held.remedy)
        return _through(t, found, value, name) if held is MISSING else refine(t, held)
    if isinstance(value, Member):
        if name in ("value", "_value_"):
            return members.value_of(t, value)
        if is_users(found):
            return bound(found, value)
        if issubclass(cls, int) and hasattr(int, name):
            return calls.attribute(t, members.as_number(t, value), name)
        return members.each(t, value, lambda own: calls.attribute(t, own, name))
    if is_named_tuple(cls):
        fields: tuple[str, ...] = value._fields
        if name in fields or name == "_fields":
            return frozen(getattr(value, name))
        if name == "_replace":
            return Method(lambda t, old, **new: folding.run(t, old._replace, **new), value, by_reference=True)
        if not is_constant(value):
            return _through(t, found, value, name)
    return MISSING


def _has_lasting(value: Value) -> bool:
    return not isinstance(value, Enum) and any(
        isinstance(own, Lasting) for own in getattr(value, "__dict__", {}).values()
    )


def _through(t: Trace, found: Any, owner: Value, name: str) -> Value:
    """A class attribute, as `owner` sees it."""
    cls = owner if isinstance(owner, type) else class_of(owner)
    if found is MISSING or isinstance(found, MemberDescriptorType):
        raise t.raises(f"this {cls.__name__} has no `.{name}` here", "assign it first, as in `__init__`")
    if isinstance(found, staticmethod):
        return found.__func__
    if isinstance(found, classmethod):
        return bound(found.__func__, cls)
    if isinstance(found, FunctionType):
        return bound(found, owner)
    if isinstance(found, property):
        return t.call(t, found.fget, (owner,), {})
    if hasattr(type(found), "__get__"):
        raise t.error(f"kernels cannot use `.{name}`, a {type(found).__name__}", "make it a method, property or field")
    capture_attribute(cls, name)
    return frozen(found)


def assign(t: Trace, owner: Value, name: str, value: Value, even_if_frozen: bool = False) -> None:
    """`owner.name = value`."""
    for_each(t, owner, lambda own: _assign(t, own, name, value, even_if_frozen))


def _assign(t: Trace, owner: Value, name: str, value: Value, even_if_frozen: bool) -> None:
    cls = class_of(owner)
    found = declared(cls, name)
    if not is_users_class(cls) or (isinstance(owner, Symbolic) and not isinstance(owner, Instance)):
        return lasting.write_attribute(t, owner, name, lists.plain(t, value))
    if isinstance(found, property) and found.fset:
        return t.call(t, found.fset, (owner, value), {})
    is_frozen = getattr(declared(cls, "__dataclass_params__"), "frozen", False) and not even_if_frozen
    if is_frozen or isinstance(found, property) or isinstance(owner, tuple):
        remedy = "make a new one, with `dataclasses.replace` or `._replace`"
        raise t.raises(f"`.{name}` of a {cls.__name__} cannot be assigned", remedy)
    if not isinstance(owner, Instance):
        raise t.error(
            f"this {cls.__name__} was made outside the kernel, so it is frozen at build time",
            f"make it inside the kernel; or, to keep `{name}` between launches, make that an `ipgen.State`",
        )
    if hasattr(type(found), "__get__") and not isinstance(found, MemberDescriptorType):
        raise t.error(f"kernels cannot assign `.{name}`, a {type(found).__name__}", "give the field another name")
    if isinstance(value, sequences.Iteration) and value.one_shot:
        raise t.error(f"{describe(value)} cannot be kept in a field", "write it in the `for` statement itself")
    owner.check(t)
    t.state.variables[owner.cell(name)] = value
