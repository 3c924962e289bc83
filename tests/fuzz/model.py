"""What the generator knows about the kernel that it is writing.

The sizes of all launches are drawn while the kernel is written, so a bound is a vector with one number per launch.
Arrays grow to just what the accesses need, which leaves no slack to hide a read past the end.
"""

from dataclasses import dataclass, field, replace

import numpy as np
from ml_dtypes import bfloat16

LAUNCHES = 3
INTEGERS = [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64]
FLOATS = [np.float32, np.float64]
SMALL_FLOATS = {np.float16: "np.float16", bfloat16: "bfloat16"}  # with their names in a kernel


def each(value):
    return np.full(LAUNCHES, value)


def spell(kind):
    """A scalar type's name in a kernel."""
    if kind in (int, float, bool):
        return kind.__name__
    if kind in SMALL_FLOATS:
        return SMALL_FLOATS[kind]
    return "np.bool_" if kind is np.bool_ else f"{np.dtype(kind).kind}{8 * np.dtype(kind).itemsize}"


def is_float(kind):
    return kind is float or kind in FLOATS or kind in SMALL_FLOATS


def plus(text, offset):
    return f"{text} + {offset}" if offset > 0 else f"{text} - {-offset}" if offset else text


def from_end(text):
    """Marks a subscript of an argument that may be negative. The monitor takes any other that is for an input error."""
    return f"+({text})"


def indent(lines):
    return [f"    {line}" for line in lines or ["pass"]]


@dataclass(frozen=True)
class Value:
    text: str
    type: type
    small: bool = False  # a Python integer that every NumPy type holds


@dataclass(eq=False)
class Index:
    """An integer expression with known bounds."""

    text: str
    lo: np.ndarray
    hi: np.ndarray
    end: "Index | None" = None  # for a loop's variable, an expression that is above it
    first: int | None = None  # for a loop's variable, its least value if the source gives that as a constant

    def __add__(self, offset):
        return Index(plus(self.text, offset), self.lo + offset, self.hi + offset)

    @property
    def factor(self):
        """The text, safe to multiply or subtract."""
        return f"({self.text})" if " " in self.text else self.text


def constant(value):
    return Index(str(value), each(value), each(value))


@dataclass(eq=False)
class Axis:
    extent: np.ndarray
    limit: int = 0  # how far it may still grow; 0 once something depends on its extent
    recent: tuple[Index, list[Index]] | None = None  # the last affine subscript, and the variables in it

    def admit(self, need, scope):
        """Make room for `need` elements in the launches that reach `scope`, if that is possible."""
        extent = np.maximum(self.extent, np.where(scope.iterations > 0, need, 0))
        if (extent > np.maximum(self.extent, self.limit)).any():
            return False
        self.extent = extent
        return True


@dataclass(eq=False)
class Array:
    """An argument, an on-chip array, a table, or a name for part of one."""

    name: str
    element: type | dict[str, type]  # a scalar type, or the fields of the kernel's record
    axes: list[Axis]
    writable: bool = True
    on_chip: bool = False
    below: int | None = None  # it holds indices under this
    subscripted: bool = False  # on every axis at once
    own: str | None = None  # the only subscript that a work-item may use, so that items do not race
    root: "Array | None" = None  # the array that it names a part of

    def part(self, name, axes):
        return Array(name, self.element, axes, self.writable, self.on_chip, root=self.root or self)

    def length(self, axis):
        return f"{self.name}.shape[{axis}]" if axis else f"len({self.name})"


@dataclass
class Scope:
    variables: list[Value] = field(default_factory=list)
    readable: list[Value] = field(default_factory=list)  # values that must not be assigned
    indices: list[Index] = field(default_factory=list)  # outermost first
    arrays: list[Array] = field(default_factory=list)  # besides the arguments
    iterations: np.ndarray = field(default_factory=lambda: each(1))  # the most times that this code runs
    exits: tuple[str, ...] = ()  # which of break, continue and return may stand here
    results: tuple[type, ...] = ()  # what a return gives
    depth: int = 0
    in_while: bool = False
    in_helper: bool = False
    in_subscript: bool = False

    def inner(self, **changes):
        lists = {name: list(getattr(self, name)) for name in ("variables", "readable", "indices", "arrays")}
        return replace(self, **{**lists, "depth": self.depth + 1, **changes})
