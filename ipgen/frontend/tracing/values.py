"""The values that are known only at run time. Any other object that a kernel handles is a constant."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from enum import Enum, Flag
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from ipgen.errors import Span
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.types.numbers import (
    COMPLEX_TYPES,
    format_of,
    is_float,
    number_type,
    range_of,
    scale_varies,
    type_name,
)
from ipgen.ir.attributes import Global, LiveRegister, Storage
from ipgen.ir.nodes import LocalArgument, Op
from ipgen.ir.semantics import from_bits, to_bits
from ipgen.lang.numbers.fixed_point import FixedPoint
from ipgen.lang.state import Lasting, State

_EQUAL_IF_ALIKE = {*sys.stdlib_module_names, "numpy", "ml_dtypes", "ipgen"}  # by package


class Symbolic:
    """The base of everything that is not a constant."""

    def describe(self) -> str:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Scalar(Symbolic):
    """A real number of one type. `op` is its value, a float's bits, or a fixed-point number's raw integer."""

    type: type
    op: Op
    element_of: Base | None = None  # the argument that it was loaded from, in case that has more axes than was thought

    def describe(self) -> str:
        return f"a number ({type_name(self.type)})"


@dataclass(frozen=True, eq=False)
class Complex(Symbolic):
    """Two real values, each merged and carried by itself. Their type gives that of the whole.

    Where paths meet with a complex number and a real one, the real one gets the Python integer 0 as its other part.
    """

    real: Value
    imag: Value
    element_of: Base | None = None

    def describe(self) -> str:
        return "a complex number"


@dataclass(frozen=True, eq=False)
class Quotient(Symbolic):
    """`dividend / divisor` in fixed point, which waits for a cast or a store to name its type."""

    dividend: Value
    divisor: Value

    def describe(self) -> str:
        return "a fixed-point quotient"


@dataclass(frozen=True, eq=False)
class Member(Symbolic):
    """A member of an enum. `op` is its code."""

    cls: Any
    op: Op

    def describe(self) -> str:
        return f"a member of `{self.cls.__name__}`"


class Alias(NamedTuple):
    """Another array's bytes, in a new shape or type. Its functions move the bits of one number."""

    source: Base
    load: Callable[[View], Op]
    store: Callable[[View, Op], None]


@dataclass(eq=False)
class Base:
    """What holds an array's elements: an argument in global memory, a constant, a register, or else storage on chip."""

    name: str
    dtype: np.dtype
    span: Span
    size: int = 0  # elements, unless it is in global memory
    parameter: Global | LocalArgument | None = None
    constant: np.ndarray | None = None  # flat
    shared: bool = False
    storage: Storage | None = None  # made on first use
    fields: dict[str, Base] = field(default_factory=dict)  # on chip, each field of a record is an array of its own
    owner: Base | None = None  # the array that this is a field of
    extents: tuple[Op, ...] = ()  # the shape of an argument, or of a temporary
    offset: int = 0  # bytes from the start of its owner's element, or of the kernel's local memory
    state: State | None = None
    register: LiveRegister | None = None
    alias: Alias | None = None
    packed: bool = False  # whether it stands for a record that is only a value, and so cannot be written
    permuted: bool = False  # whether NumPy's own array may not be in C order

    @property
    def root(self) -> Base:
        return self.owner.root if self.owner else self


@dataclass(frozen=True)
class Axis:
    """One step along the axis adds `step` to the view's subscript number `position`."""

    position: int
    step: Op
    length: Op
    unmeasured: bool = False  # whether `length` needs the argument's first extent, which has a register only if used


@dataclass(frozen=True, eq=False)
class View(Symbolic):
    """An array, a part of one, or (with no axes) one element.

    In global memory, `subscripts` are one for each axis of the argument and then a byte. In a packed record they are
    its bits and then a byte, and in an alias an element and then a byte. Elsewhere there is one.
    """

    base: Base
    dtype: np.dtype
    subscripts: tuple[Op, ...]
    axes: tuple[Axis, ...]
    lasting: bool = False  # whether Python may have a State or a Register here, and not an array of its elements

    def describe(self) -> str:
        return f"an array (`{self.base.name}`, of rank {len(self.axes)} here)" if self.axes else "a record"


@dataclass(frozen=True)
class Option:
    when: Op
    value: Value  # a Scalar, a View, a Member, an object, a tuple or a constant that is not a number


@dataclass(frozen=True, eq=False)
class Union(Symbolic):
    """A value whose Python type, or whose array, depends on the path taken. Exactly one option's `when` holds.

    `whole` equals whichever number is present. Most uses need only that, and the options then cost no hardware.
    """

    options: tuple[Option, ...]
    whole: Scalar | None
    origin: Span  # where the types met

    def describe(self) -> str:
        return " or ".join(dict.fromkeys(describe(option.value) for option in self.options))


@dataclass(frozen=True)
class Conflict(Symbolic):
    """What a variable holds after paths meet with values that cannot share it. Using it is an error."""

    reason: str
    origin: Span
    remedy: str = "give it the same form on every path"

    def describe(self) -> str:
        return self.reason


class Bytes(tuple):
    """`bytes` that are known only at run time."""

    def __getitem__(self, key: Value) -> Value:
        return Bytes(super().__getitem__(key)) if isinstance(key, slice) else super().__getitem__(key)


class Keywords(dict[str, Value]):
    """The `**keywords` of a helper, if some are known only at run time."""


def describe(value: Value) -> str:
    if isinstance(value, Symbolic):
        return value.describe()
    if isinstance(value, tuple | list):
        return f"a {type(value).__name__} of {len(value)}"
    if isinstance(value, Keywords):
        return "a dict of run-time values"
    if (kind := number_type(value)) is not None:
        return f"a number ({type_name(kind)})"
    if isinstance(value, Lasting):
        return f"a {type(value).__name__} without its `.value`"
    return "None" if value is None else f"a constant of type {type(value).__name__}"


def describe_range(op: Op) -> str:
    return str(op.type if op.constant is None else op.constant)


def as_tuple(value: Value) -> tuple[Value, ...]:
    return value if isinstance(value, tuple) else (value,)


def without_origin(value: Value) -> Value:
    """A number that no longer says which argument it was loaded from, so that its uses cannot raise that one's rank."""
    return replace(value, element_of=None) if isinstance(value, Scalar | Complex) else value


def is_constant(value: Value) -> bool:
    if isinstance(value, Bytes | Keywords):
        return False
    if isinstance(value, slice):
        value = (value.start, value.stop, value.step)
    return all(map(is_constant, value)) if isinstance(value, tuple | list) else not isinstance(value, Symbolic)


def as_complex(value: Value) -> Complex | None:
    """A complex number, constant or not, by its parts."""
    if isinstance(value, Complex):
        return value
    return Complex(value.real, value.imag) if type(value) in COMPLEX_TYPES else None


def options_of(t: Trace, value: Value) -> tuple[Option, ...]:
    if isinstance(value, Union):
        return value.options
    value = member_of(t, value)
    return (Option(t.value(1), lift(t, value) if number_type(value) else value),)


@functools.lru_cache(maxsize=256)
def codes_of(cls: Any) -> dict[int, Any]:
    """An enum's members by their codes, which are their values if those are all integers."""
    members = list(dict.fromkeys(cls.__members__.values()))
    by_value = all(type(member.value) is int for member in members)
    return {member.value if by_value else at: member for at, member in enumerate(members)}


def member_of(t: Trace, value: Value) -> Value:
    """A constant member of an enum as a Member. Anything else is left alone."""
    if not isinstance(value, Enum) or isinstance(value, float):
        return value
    code = next((code for code, member in codes_of(type(value)).items() if member is value), value.value)
    return Member(type(value), t.value(code))


def may_be_none(value: Value) -> bool:
    """Whether it is None on some paths only."""
    return isinstance(value, Union) and any(option.value is None for option in value.options)


def is_optional(value: Value) -> bool:
    """Whether it is a tuple, None, or either."""
    ways = [option.value for option in value.options] if isinstance(value, Union) else [value]
    return all(way is None or isinstance(way, tuple) for way in ways)


def rebuilt(like: Value, parts: Iterable[Value]) -> Value:
    """A list, a tuple or a NamedTuple of the same type as `like`."""
    return list(parts) if isinstance(like, list) else tuple.__new__(type(like), parts)


def identity(value: Value) -> Hashable:
    """Values with the same identity differ only in their `operands`, so one set of wires can carry either."""
    if isinstance(value, Scalar):
        return value.type
    if isinstance(value, Member):
        return Member, value.cls
    if isinstance(value, View):
        return value.base, value.dtype, tuple(axis.position for axis in value.axes), type(value)
    if isinstance(value, tuple):
        return type(value), len(value)
    # A class of the user's may call two objects equal that a kernel can tell apart.
    known = type(value).__module__.partition(".")[0] in _EQUAL_IF_ALIKE
    return (type(value), value) if known and isinstance(value, Hashable) else id(value)


def operands(value: Value) -> list[Op]:
    if isinstance(value, View):
        return [*value.subscripts, *(op for axis in value.axes for op in (axis.step, axis.length))]
    return [value.op] if isinstance(value, Scalar | Member) else []


def with_operands(value: Value, ops: list[Op]) -> Value:
    if isinstance(value, View):
        count = len(value.subscripts)
        axes = zip(value.axes, ops[count::2], ops[count + 1 :: 2], strict=True)
        return replace(
            value, subscripts=tuple(ops[:count]), axes=tuple(replace(a, step=s, length=n) for a, s, n in axes)
        )
    return replace(value, op=ops[0]) if isinstance(value, Scalar | Member) else value


def lift(t: Trace, value: Value) -> Scalar:
    """A constant number as a Scalar."""
    if isinstance(value, Scalar):
        return value
    if isinstance(value, Member):
        if not issubclass(value.cls, int):
            raise t.error(f"a number is needed here, not {value.describe()}", "use its `.value`")
        return Scalar(int, value.op)
    if (kind := number_type(value)) is None:
        if isinstance(value, Quotient | Fraction):
            raise t.error("a fixed-point quotient needs a type to round to", "cast it first: `Q(a / b)`")
        if as_complex(value):
            raise t.error("a real number is needed here, not a complex one", "take its `.real`, or its `abs`")
        if isinstance(value, np.number):
            raise t.error(f"kernels have no {type(value).__name__}", "use f32 or f64")
        if isinstance(value, str):
            raise t.error("kernels cannot compute with strings", 'to print a value, write an f-string: `f"x = {x}"`')
        raise t.error(
            f"a number is needed here, not {describe(value)}", "take one element, or reduce it, as by `.sum()`"
        )
    if isinstance(value, FixedPoint):
        return Scalar(kind, t.value(value.bits))
    return Scalar(kind, t.value(to_bits(value, format_of(kind)) if is_float(kind) else int(value)))


def settle(value: Value) -> Value:
    """A Scalar whose value is known, as the constant that it is. Anything else is left alone."""
    if isinstance(value, Member) and (code := value.op.constant) is not None:
        return value.cls(code) if issubclass(value.cls, Flag) else codes_of(value.cls).get(code, value)
    if not isinstance(value, Scalar) or (known := value.op.constant) is None or scale_varies(value.type):
        return value
    if is_float(value.type):
        return value.type(from_bits(known, format_of(value.type)))
    return value.type(known) if value.type is int or value.op.type.within(range_of(value.type)) else value


def python_int(op: Op) -> Value:
    return settle(Scalar(int, op))


def python_bool(bit: Op) -> Value:
    return settle(Scalar(bool, bit))
