"""If-conversion: each arm of a branch is traced under its own predicate, and the variables merge through selects.

if c: x = a[i]      ->      t = load a[i] if c
                            x = select c, t, x
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from enum import Flag
from functools import reduce
from types import FunctionType

from ipgen.frontend.branches.dispatch import apply
from ipgen.frontend.branches.unions import merge, refine
from ipgen.frontend.ranges.path_conditions import PathCondition
from ipgen.frontend.scalars import conversions
from ipgen.frontend.tracing import folding
from ipgen.frontend.tracing.heap import Ref
from ipgen.frontend.tracing.trace import Raises, State, Trace, Unreachable, Value
from ipgen.frontend.tracing.values import (
    Complex,
    Member,
    Scalar,
    Symbolic,
    Union,
    codes_of,
    describe,
    is_constant,
    lift,
)
from ipgen.ir.nodes import Op

VALUE = "%value"  # the variable in which a way holds the result of its expression, or of its function


def truth(t: Trace, value: Value) -> Op:
    """`bool(value)`, as a bit."""
    if isinstance(value, Union) and not all(isinstance(option.value, Scalar) for option in value.options):
        return lift(t, for_each(t, value, lambda own: Scalar(bool, truth(t, own)))).op
    if isinstance(value, Scalar | Union):
        return t.known(lift(t, apply(t, lambda x: Scalar(bool, conversions.truth(t, x)), value)).op)
    if isinstance(value, Complex):
        return t.or_(truth(t, value.real), truth(t, value.imag))
    if isinstance(value, Ref):
        return t.known(value.truth(t))
    if isinstance(value, Member):
        false = [0] if issubclass(value.cls, Flag) else [code for code, own in codes_of(value.cls).items() if not own]
        return t.known(t.not_(reduce(t.or_, (t.eq(value.op, code) for code in false), t.value(0))))
    if isinstance(value, Symbolic):
        raise t.error(
            f"{describe(value)} is neither true nor false", "test one element, `.any()`, `.all()` or the length"
        )
    if isinstance(value, tuple) and not is_constant(value):  # a NamedTuple may decide by its fields
        for name in ("__bool__", "__len__"):
            if isinstance(custom := getattr(type(value), name, None), FunctionType):
                return truth(t, t.call(t, custom, (value,), {}))
    return t.value(folding.run(t, bool, value))


def narrowed(t: Trace, state: State, condition: Op, holds: bool) -> State:
    """The part of `state` in which `condition` is `holds`."""
    path = state.path.given(condition, holds)
    if path is None:
        return State(t.value(0), dict(state.variables), state.path)
    predicate = condition if holds else t.not_(condition)
    return State(t.and_(state.reached, predicate), dict(state.variables), path)


def branch(t: Trace, condition: Op, if_set: Callable[[], object], if_clear: Callable[[], object]) -> None:
    """Trace both ways, and go on from where they meet. A way that cannot be taken is traced in a dead state."""
    before = t.state
    exits = len(t.exits)
    ends = []
    for holds, way in ((True, if_set), (False, if_clear)):
        t.state = narrowed(t, before, condition, holds)
        with t.setting(branch_depth=t.branch_depth + (condition.constant is None)):
            way()
        ends.append(t.state)
    live = [state for state in ends if not state.dead]
    if len(live) == 2:
        t.state = _merge_states(t, condition, live[0], live[1], before.path)
    else:
        t.state = live[0] if live else ends[0]
    if live and len(t.exits) == exits:
        # A way that ended without an exit raised, or never finishes, so what follows need not exclude it.
        t.state = replace(t.state, reached=before.reached)


def choose(t: Trace, condition: Op, if_set: Callable[[], Value], if_clear: Callable[[], Value]) -> Value:
    """`if_set() if condition else if_clear()`."""

    def keep(way: Callable[[], Value]) -> None:
        if not t.state.dead:
            try:
                value = way()
            except Unreachable:
                t.stop()
            else:
                t.state.variables[VALUE] = value

    branch(t, condition, lambda: keep(if_set), lambda: keep(if_clear))
    if t.state.dead:
        raise Unreachable
    return t.state.variables.pop(VALUE)


def for_each(t: Trace, value: Value, function: Callable[[Value], Value]) -> Value:
    """`function(value)`, traced for each thing that a Union may be. Those for which Python raises do not occur."""
    if not isinstance(value, Union):
        return function(value)
    failures: list[Raises] = []

    def one(at: int) -> Value:
        try:
            return function(value.options[at].value)
        except Raises as error:
            failures.append(error)
            raise Unreachable from None

    def rest(at: int) -> Value:
        if at == len(value.options) - 1:
            return one(at)
        return choose(t, value.options[at].when, lambda: one(at), lambda: rest(at + 1))

    try:
        return rest(0)
    except Unreachable:
        if failures:
            raise failures[0] from None
        raise


def join(t: Trace, states: Sequence[State], path: PathCondition) -> State:
    """Where ways that exclude each other meet. `path` held before they parted."""
    live = [state for state in states if not state.dead]
    if not live:
        return State(t.value(0), {}, path)
    joined = live.pop()
    for state in reversed(live):
        joined = _merge_states(t, state.reached, state, joined, path)
    return joined


def _merge_states(t: Trace, condition: Op, a: State, b: State, path: PathCondition) -> State:
    # Reading a variable that one way left unbound raises, so there it may as well have the other way's value.
    variables = a.variables | b.variables
    for name, x in a.variables.items():
        if (y := variables[name]) is not x:
            variables[name] = merge(t, condition, seen_from(t, a, x), seen_from(t, b, y))
    return State(t.or_(a.reached, b.reached), variables, path)


def seen_from(t: Trace, state: State, value: Value) -> Value:
    """`value`, narrowed by the path condition of `state`."""
    with t.setting(state=state):
        return refine(t, value)
