"""Binds names and looks them up, by Python's rules of scope."""

from __future__ import annotations

import ast
import difflib
import functools
from collections.abc import Iterable, Mapping
from typing import NoReturn

from ipgen.frontend.arrays import sequences
from ipgen.frontend.arrays.views import Shape
from ipgen.frontend.branches.unions import refine
from ipgen.frontend.objects import lists
from ipgen.frontend.source.captures import capture_variable
from ipgen.frontend.source.definitions import BuiltinSource
from ipgen.frontend.tracing import folding, heap
from ipgen.frontend.tracing.folding import frozen
from ipgen.frontend.tracing.trace import Frame, Retrace, Trace, Value
from ipgen.frontend.tracing.values import Conflict, Member, Scalar, Symbolic, Union
from ipgen.ir.nodes import Kind
from ipgen.ir.ops import LEAVES
from ipgen.lang.pipe import Pipe
from ipgen.lang.state import Lasting

FIRST = "__iterable__"  # a generator expression's parameter, which is its first iterable


def bind(t: Trace, name: str, value: Value) -> None:
    if not isinstance(t.frame.source, BuiltinSource) and name != FIRST:
        value = lists.consumable(t, value)
    if isinstance(value, Shape):
        value = sequences.items(t, value)
    number = value.whole if isinstance(value, Union) else value
    if isinstance(number, Scalar | Member) and not number.op.name and number.op.kind not in LEAVES - {Kind.INDEX}:
        number.op.name = name
    owner: Frame | None = t.frame
    if name in t.frame.variables.outer:
        while owner and name not in owner.variables.local:
            owner = owner.parent
        if owner is None:
            remedy = "keep it in an `ipgen.State`, or call the function that defines it inside the kernel"
            raise t.error(f"`{name}` belongs to a call outside the kernel, so it is frozen at build time", remedy)
        _check_visible(t, owner, name)
    if owner and name in owner.variables.shared:
        name = heap.cell_of(owner, name)
    t.state.variables[name] = value


def _check_visible(t: Trace, frame: Frame, name: str) -> None:
    """A call that has returned leaves its variables to its closures, if it can return in only one way."""
    if frame in t.frames:
        return
    if frame.consumer:
        remedy = f"give each item its own, as in `lambda {name}={name}: ...`, or yield a list"
        raise t.error(f"`{name}` belongs to a generator that is not running", remedy)
    if frame.returns != 1 or (name in frame.variables.shared and heap.cell_of(frame, name) not in t.state.variables):
        remedy = "end that call with one `return` of the function; or keep the value in a field of an object"
        raise t.error(f"`{name}` belongs to a call that has returned", remedy)


def retrace_as_loop(t: Trace, node: ast.expr) -> NoReturn:
    """Start again, with the comprehension as a loop."""
    t.discoveries.rolled.add(node)
    raise Retrace


def _position(node: ast.expr | ast.stmt) -> tuple[int | None, ...]:
    return node.lineno, node.col_offset, node.end_lineno, node.end_col_offset


@functools.lru_cache(maxsize=1024)
def _closures_in(node: ast.ListComp | ast.GeneratorExp) -> set[tuple[int | None, ...]]:
    """Where those stand that see a comprehension's variables. Its first iterable is outside its scope."""
    inside = set(ast.walk(node)) - {node, *ast.walk(node.generators[0].iter)}
    return {_position(part) for part in inside if isinstance(part, ast.Lambda | ast.ListComp | ast.GeneratorExp)}


def look_up_name(t: Trace, name: str) -> Value:
    frame: Frame | None = t.frame
    inner = None
    while frame is not None:
        for node, names in frame.comprehensions if inner else ():
            if name in names and inner not in _closures_in(node):
                retrace_as_loop(t, node)  # which is a function, so its variables hide none from other closures
        variables = t.state.variables if frame is t.frame else frame.suspended
        if name in frame.variables.local:
            _check_visible(t, frame, name)
        if (cell := heap.cell_of(frame, name)) in t.state.variables:
            variables = {name: t.state.variables[cell]}
        if isinstance(value := variables.get(name), Conflict):
            raise t.error(f"`{name}` is {value.reason} (see {value.origin})", value.remedy)
        if name in variables:
            return refine(t, value) if isinstance(value, Symbolic | tuple) else value
        if name in frame.variables.local:
            raise t.raises(f"`{name}` has no value here", "assign it first")
        if (frame.definition, name) in t.outlived:
            remedy = f"give each item its own, as in `lambda {name}={name}: ...`, or make it a list"
            raise t.error(f"`{name}` belongs to a comprehension that has ended", remedy)
        inner, frame = _position(frame.definition), frame.parent
    function = t.frame.function
    capture_variable(function, t.frame.definition, name)
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    if name in cells:
        return frozen(folding.run(t, getattr, cells[name], "cell_contents"))
    visible = function.__globals__ if name in function.__globals__ else function.__builtins__
    if name not in visible:
        near = difflib.get_close_matches(name, [*t.frame.variables.local, *function.__globals__], 1)
        raise t.error(f"`{name}` is not defined", f"did you mean `{near[0]}`?" if near else "define or import it")
    return frozen(visible[name])


def name_object(t: Trace, node: ast.expr, outside: Pipe | Lasting) -> None:
    """Call it after its global variable, or else the first variable, attribute or item that leads to it."""
    if outside in t.names:
        return
    if names := [name for name, value in t.frame.function.__globals__.items() if value is outside]:
        t.names[outside] = names[0]
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            t.names.setdefault(outside, name)
        case ast.Subscript(value=ast.Name(id=name)):
            holder = look_up_name(t, name)
            in_order = holder if isinstance(holder, Iterable) else ()
            members = holder.items() if isinstance(holder, Mapping) else enumerate(in_order)
            t.names.setdefault(outside, next((f"{name}_{key}" for key, member in members if member is outside), name))
