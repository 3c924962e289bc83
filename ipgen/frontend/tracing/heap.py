"""Objects that a kernel makes and changes. A value is only a reference, and the contents are in cells.

A cell is a variable of the symbolic state whose name starts with `@`. So branches merge it and loops carry it like any
other, but every call sees the same cells.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, NoReturn, TypeVar

from ipgen.errors import Span
from ipgen.frontend.tracing.trace import Frame, Retrace, Trace, Value
from ipgen.frontend.tracing.values import Conflict, Symbolic, Union, rebuilt
from ipgen.ir.nodes import Op

_ALIVE = ""  # the field that every object has, from when it is made


@dataclass(frozen=True, eq=False)
class _Vacated(Conflict):
    """What is left of an object that a loop has adopted."""

    choices: dict[Any, bool] = field(default_factory=dict)
    path: Hashable = None


@dataclass(eq=False)
class Ref(Symbolic):
    """One object. Each kind overrides what it can do."""

    cls: type
    span: Span  # where it is made
    label: str = ""
    number: int = 0
    cells: dict[str, str] = field(default_factory=dict)  # by field

    def describe(self) -> str:
        return f"a {self.cls.__name__}"

    def cell(self, name: str) -> str:
        return self.cells.setdefault(name, f"@{self.label}.{name}#{self.number}")

    def is_in(self, variables: Mapping[str, Value]) -> bool:
        return self.cell(_ALIVE) in variables

    def vacate(self, t: Trace, choices: dict[Any, bool], path: Hashable) -> None:
        """Its contents have moved, as `choices[path]` asked."""
        t.state.variables[self.cell(_ALIVE)] = _Vacated("an object that has moved", t.span, choices=choices, path=path)

    def check(self, t: Trace) -> None:
        """Before each use. If the object has moved, then it had an alias, and must stay where it is."""
        if isinstance(alive := t.state.variables.get(self.cell(_ALIVE)), _Vacated):
            alive.choices[alive.path] = False
            raise Retrace

    def form(self, t: Trace) -> Hashable:
        """Objects of one form can take turns in one set of cells."""
        return self.cls

    def outgrows(self, t: Trace, before: Mapping[str, Value], loop: Hashable, trips: int | None) -> None:
        """Start again if an iteration of a rolled loop has changed the object in a way that its cells cannot carry."""

    def keeps_growing(self, t: Trace, loop: Hashable, trips: int | None) -> None:
        """Likewise, if the loop makes it in another form than the one before."""

    def conform(self, t: Trace, other: Ref) -> None:
        """Start again if the two, which take turns in one place, can be given one form."""

    def idle_fields(self, t: Trace) -> tuple[str, ...]:
        """Those whose value does not matter just now."""
        return ()

    def truth(self, t: Trace) -> Op:
        return t.value(1)

    def length(self, t: Trace) -> Value:
        self._lacks(t, "__len__")

    def get(self, t: Trace, key: Value) -> Value:
        self._lacks(t, "__getitem__")

    def put(self, t: Trace, key: Value, value: Value) -> None:
        self._lacks(t, "__setitem__")

    def iterate(self, t: Trace) -> Any:
        """An Iteration."""
        raise t.error(f"kernels cannot loop over {self.describe()} here", "put it straight into a `for` statement")

    def items(self, t: Trace) -> tuple[Value, ...]:
        self._lacks(t, "__iter__")

    def unpack(self, t: Trace, count: int) -> tuple[Value, ...]:
        """The items, where Python raises unless there are that many."""
        return self.items(t)

    def _lacks(self, t: Trace, method: str) -> NoReturn:
        raise t.raises(f"{self.describe()} has no `{method}`", "define that method, or use a field")


R = TypeVar("R", bound=Ref)


def allocate(t: Trace, like: R) -> R:
    """A new object. Tracing the same code again gives the same reference."""
    label = t.target or like.cls.__name__.lower()
    refs = (interned(t, (t.span, t.copies, like.cls, serial), like, label) for serial in count())
    ref = next(ref for ref in refs if not ref.is_in(t.state.variables))
    t.state.variables[ref.cell(_ALIVE)] = None
    return ref


def interned(t: Trace, key: Hashable, like: R, label: str) -> R:
    key = key, type(like)
    if key not in t.objects:
        t.objects[key] = replace(like, label=label, number=len(t.objects), cells={})
    return t.objects[key]


def is_cell(name: str) -> bool:
    return name[0] == "@"


def cells_in(variables: Mapping[str, Value]) -> dict[str, Value]:
    return {name: value for name, value in variables.items() if name[0] == "@"}


def cell_of(frame: Frame, name: str) -> str:
    """Where a variable is while other calls can assign it."""
    return f"@{name}#frame{frame.number}"


def owner_of(cell: str) -> str:
    return cell.rpartition("#")[2]


def is_variable(cell: str) -> bool:
    return "#frame" in cell


def refs_in(value: Value) -> Iterator[Ref]:
    if isinstance(value, Ref):
        yield value
    elif isinstance(value, tuple | list):
        for part in value:
            yield from refs_in(part)
    elif isinstance(value, Union):
        yield from refs_in([option.value for option in value.options])


def reachable(roots: Iterable[Value], variables: Mapping[str, Value]) -> dict[Ref, None]:
    """The objects that `roots` lead to, nearest first."""
    found = dict.fromkeys(ref for root in roots for ref in refs_in(root))
    pending = list(found)
    for ref in pending:
        for cell in ref.cells.values():
            new = dict.fromkeys(inner for inner in refs_in(variables.get(cell)) if inner not in found)
            found |= new
            pending += new
    return found


def map_leaves(value: Value, function: Callable[[Value], Value]) -> Value:
    """`value`, with `function` applied to all but its tuples and lists. What does not change keeps its identity."""
    if not isinstance(value, tuple | list):
        return function(value)
    parts = [map_leaves(part, function) for part in value]
    return value if all(new is old for new, old in zip(parts, value, strict=True)) else rebuilt(value, parts)


def note_change(t: Trace, unchanging: list[Value]) -> None:
    """A list is a plain value until it is changed. Start again, with an object for it, if the kernel made it."""
    if id(unchanging) in t.lists:
        sites = {t.lists[id(unchanging)][1]}
    else:  # paths have met, or it comes from outside
        sites = {site for made, site in t.lists.values() if len(made) == len(unchanging)}
    if not sites <= t.discoveries.lists:
        t.discoveries.lists |= sites
        raise Retrace


def note_meeting(t: Trace, a: Value, b: Value) -> None:
    """A list that shares a variable with an object, with None or with a longer list must be an object too."""
    for plain, other in ((a, b), (b, a)):
        if isinstance(plain, list) and not (isinstance(other, list) and len(other) == len(plain)):
            note_change(t, plain)
