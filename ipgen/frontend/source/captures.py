"""Remembers the values that a kernel captured from outside, so that the runtime can name those that change later."""

from __future__ import annotations

import ast
import functools
import operator
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from ipgen.lang.numbers.arrays import SizedArray
from ipgen.lang.numbers.fixed_point import FixedPoint
from ipgen.lang.numbers.types import Sized
from ipgen.limits import MAX_ON_CHIP_BYTES

_LONGEST_SHOWN = 40  # characters of a value in a message
_DEEPEST = 8  # containers within containers; this also ends a cycle
_FORM = ("shape", "dtype", "ndim", "size", "itemsize", "nbytes")
_FIXED = (int, float, complex, np.number, np.bool_, FixedPoint, Sized, str, bytes, range, frozenset, np.dtype)
_CONTAINERS = (Mapping, list, tuple)
_MISSING = object()

_recording: ContextVar[Captures | None] = ContextVar("captures", default=None)


class Captures:
    """One kernel's globals, closure variables, attributes and helpers' defaults, as they were when it was built."""

    def __init__(self) -> None:
        self._reads: list[tuple[Callable[[], Any], _Snapshot]] = []
        self._seen: set[Hashable] = set()
        self._names: dict[int, str] = {}  # of captured objects, by identity; the snapshots keep them alive

    @contextmanager
    def recording(self) -> Iterator[None]:
        token = _recording.set(self)
        try:
            yield
        finally:
            _recording.reset(token)

    def changes(self) -> list[str]:
        """A phrase for each value that is no longer what it was."""
        found = (snapshot.change(_attempt(read)) for read, snapshot in self._reads)
        return list(dict.fromkeys(filter(None, found)))

    def _is_new(self, *key: Hashable) -> bool:
        new = key not in self._seen
        self._seen.add(key)
        return new

    def _add(self, name: str, read: Callable[[], Any]) -> None:
        snapshot = _Snapshot(name, _attempt(read), self._names)
        if snapshot.change(_attempt(read)) is None:  # a property may make a new object each time
            self._reads.append((read, snapshot))


def capture_variable(function: FunctionType, definition: ast.AST, name: str) -> None:
    """`definition`, which is `function` or lies within it, reads a global or a closure variable."""
    captures = _recording.get()
    if captures is None or not captures._is_new(function, definition, name):
        return
    whole = functools.partial(_look_up, function, name)
    value = _attempt(whole)
    parts = [_part(use, value) for use in _uses(definition)[name]]
    if not parts or None in parts:
        captures._add(name, whole)
        return
    for spelling, select in dict(filter(None, parts)).items():
        captures._add(spelling, lambda select=select: select(whole()))


def capture_attribute(owner: Any, name: str) -> None:
    captures = _recording.get()
    if captures is None or isinstance(owner, (*_FIXED, np.ndarray, np.void)):
        return
    if isinstance(owner, _CONTAINERS) and hasattr(type(owner), name):
        return  # a method or a named tuple's field, which the container's own snapshot covers
    if captures._is_new(id(owner), name):
        known = captures._names.get(id(owner)) or getattr(owner, "__name__", type(owner).__name__)
        captures._add(f"{known}.{name}", functools.partial(getattr, owner, name))


def capture_defaults(helper: FunctionType) -> None:
    captures = _recording.get()
    if captures is not None and captures._is_new(helper):
        for name in _defaults(helper):
            captures._add(f"{helper.__name__}({name}=...)", lambda name=name: _defaults(helper)[name])


def _look_up(function: FunctionType, name: str) -> Any:
    free = function.__code__.co_freevars
    if function.__closure__ and name in free:
        return function.__closure__[free.index(name)].cell_contents
    return function.__globals__[name] if name in function.__globals__ else function.__builtins__[name]


def _defaults(function: FunctionType) -> dict[str, Any]:
    code = function.__code__
    positional = zip(code.co_varnames[: code.co_argcount][::-1], (function.__defaults__ or ())[::-1], strict=False)
    return dict(positional) | (function.__kwdefaults__ or {})


def _attempt(read: Callable[[], Any]) -> Any:
    try:
        return value.raw if isinstance(value := read(), SizedArray) else value
    except Exception:  # a property is the user's code
        return _MISSING


@functools.lru_cache(maxsize=64)
def _uses(definition: ast.AST) -> defaultdict[str, list[ast.AST]]:
    """For each name, the nodes that it stands in."""
    uses = defaultdict(list)
    for parent in ast.walk(definition):
        for child in ast.iter_child_nodes(parent):
            if isinstance(child, ast.Name):
                uses[child.id].append(parent)
    return uses


def _part(use: ast.AST, value: Any) -> tuple[str, Callable[[Any], Any]] | None:
    """The spelling and the getter of the part of `value` that a use needs, if it does not need all."""
    match use:
        case ast.Call(func=ast.Name(id="len"), args=[ast.Name()]) if isinstance(value, (np.ndarray, *_CONTAINERS)):
            return ast.unparse(use), len
        case ast.Attribute(attr=name) if name in _FORM and isinstance(value, np.ndarray):
            return ast.unparse(use), operator.attrgetter(name)
        case ast.Subscript(slice=ast.Constant(value=key)) if type(value) in (dict, list, tuple, np.ndarray):
            return ast.unparse(use), operator.itemgetter(key)
    return None


class _Snapshot:
    """A value, with a copy of whatever can change in place."""

    def __init__(self, name: str, value: Any, names: dict[int, str], depth: int = 0) -> None:
        names.setdefault(id(value), name)
        self._name = name
        # An array that no table could hold is not worth a copy, so only its replacement is noticed.
        small_array = isinstance(value, np.ndarray | np.void) and value.nbytes <= MAX_ON_CHIP_BYTES
        self._value = value.copy() if small_array or isinstance(value, set | bytearray) else value
        self._members = _members(value) if depth < _DEEPEST else None
        self._inner = {
            key: _Snapshot(f"{name}[{key!r}]", member, names, depth + 1)
            for key, member in (self._members or {}).items()
            if not isinstance(member, _FIXED)
        }

    def change(self, new: Any) -> str | None:
        old = self._value
        if old is new and self._members is None:
            return None
        if isinstance(old, np.ndarray | np.void) and isinstance(new, np.ndarray | np.void):
            return _array_change(self._name, np.asarray(old), np.asarray(new))
        if self._members is None or type(new) is not type(old):
            return None if _same(old, new) else _phrase(self._name, old, new)
        members = _members(new) or {}
        if len(members) != len(self._members):
            return _phrase(f"len({self._name})", len(self._members), len(members))
        for key, member in self._members.items():
            now = members.get(key, _MISSING)
            if key in self._inner:
                if change := self._inner[key].change(now):
                    return change
            elif now is not member and not _same(member, now):
                return _phrase(f"{self._name}[{key!r}]", member, now)
        return None


def _members(value: Any) -> dict[Any, Any] | None:
    if isinstance(value, Mapping):
        return dict(value)
    return dict(enumerate(value)) if isinstance(value, list | tuple) else None


def _same(old: Any, new: Any) -> bool:
    if old is new or type(old) is not type(new):
        return old is new
    if isinstance(old, float | complex | np.inexact):
        return repr(old) == repr(new)  # NaN equals itself, and the two zeros differ
    return _attempt(lambda: bool(old == new)) is True


def _array_change(name: str, old: np.ndarray, new: np.ndarray) -> str | None:
    for form in ("dtype", "shape"):
        if getattr(old, form) != getattr(new, form):
            return _phrase(f"{name}.{form}", getattr(old, form), getattr(new, form))
    if old.dtype.names:  # field by field, because a copy does not keep the padding
        changes = (_array_change(f"{name}[{field!r}]", old[field], new[field]) for field in old.dtype.names)
        return next(filter(None, changes), None)
    if old.nbytes > MAX_ON_CHIP_BYTES:
        return f"`{name}` is another array"
    if old.tobytes() == new.tobytes():
        return None
    before, after = (np.frombuffer(array.tobytes(), np.uint8).reshape(old.size, -1) for array in (old, new))
    differ = (before != after).any(axis=1)
    index = np.unravel_index(np.argmax(differ), old.shape)
    subscript = f"[{', '.join(map(str, index))}]" if index else ""
    phrase = _phrase(name + subscript, old.item(*index), new.item(*index))
    return f"{phrase} ({differ.sum():,} of {old.size:,} elements differ)" if differ.sum() > 1 else phrase


def _phrase(name: str, old: Any, new: Any) -> str:
    if new is _MISSING:
        return f"`{name}` no longer exists"
    before, after = _shown(old), _shown(new)
    return f"`{name}` was {before} and is now {after}" if before and after else f"`{name}` has changed"


def _shown(value: Any) -> str | None:
    """The value's text, if that is short and means something."""
    if isinstance(value, ModuleType | FunctionType):
        return None
    text = _attempt(lambda: str(value) if isinstance(value, np.dtype) else repr(value))
    return text if isinstance(text, str) and len(text) <= _LONGEST_SHOWN and text.isprintable() else None
