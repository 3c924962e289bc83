"""Binds names and looks them up, by Python's rules of scope."""

from __future__ import annotations

import ast
import difflib

from ipgen.frontend.arrays import sequences
from ipgen.frontend.arrays.sequences import Iteration
from ipgen.frontend.arrays.views import Shape
from ipgen.frontend.branches.unions import refine
from ipgen.frontend.source.captures import capture_variable
from ipgen.frontend.tracing import folding
from ipgen.frontend.tracing.folding import frozen
from ipgen.frontend.tracing.trace import Frame, Trace, Value
from ipgen.frontend.tracing.values import Conflict, Scalar, Symbolic, Union
from ipgen.ir.nodes import Kind
from ipgen.ir.ops import LEAVES
from ipgen.lang.pipe import Pipe
from ipgen.lang.state import Lasting


def bind(t: Trace, name: str, value: Value) -> None:
    if isinstance(value, Iteration) and value.one_shot:
        raise t.error("an iterator cannot be kept in a variable", "write it in the `for` statement itself")
    if isinstance(value, Shape):
        value = sequences.items(t, value)
    number = value.whole if isinstance(value, Union) else value
    if isinstance(number, Scalar) and not number.op.name and number.op.kind not in LEAVES - {Kind.INDEX}:
        number.op.name = name
    t.state.variables[name] = value


def look_up_name(t: Trace, name: str) -> Value:
    frame: Frame | None = t.frame
    while frame is not None:
        variables = t.state.variables if frame is t.frame else frame.suspended
        if frame not in t.frames and name in frame.variables.local:
            raise t.error(f"`{name}` belongs to a call that has returned", "make the function outside the kernel")
        if isinstance(value := variables.get(name), Conflict):
            raise t.error(f"`{name}` is {value.reason} (see {value.origin})", value.remedy)
        if name in variables:
            return refine(t, value) if isinstance(value, Symbolic | tuple) else value
        if name in frame.variables.local:
            raise t.raises(f"`{name}` has no value here", "assign it first")
        frame = frame.parent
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
            members = holder.items() if isinstance(holder, dict) else enumerate(holder)
            t.names.setdefault(outside, next(f"{name}_{key}" for key, member in members if member is outside))
