"""Executes statements. Syntax that is not handled here is refused."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ipgen.frontend.arrays import bulk, elements, lazy, no_axes, sequences, views
from ipgen.frontend.branches.if_conversion import VALUE, branch, for_each
from ipgen.frontend.branches.unions import refine
from ipgen.frontend.library.arrays.dispatch import check_casting
from ipgen.frontend.loops.unrolling import trace_loop
from ipgen.frontend.numbers import casts
from ipgen.frontend.objects import instances, iterators, lists, protocols
from ipgen.frontend.source.liveness import LoopVariables
from ipgen.frontend.syntax import in_place
from ipgen.frontend.syntax.diagnostics import at, unsupported
from ipgen.frontend.syntax.expressions import closure, condition, consumed, evaluate, unpack
from ipgen.frontend.syntax.generators import Consumer
from ipgen.frontend.syntax.names import bind
from ipgen.frontend.syntax.operators import OPERATORS, binary
from ipgen.frontend.syntax.patterns import match
from ipgen.frontend.tracing import heap
from ipgen.frontend.tracing.trace import Frame, ResultType, Trace, Value
from ipgen.frontend.tracing.values import Scalar, View, describe, options_of
from ipgen.frontend.types.numbers import bits_of, type_name
from ipgen.ir.nodes import Op

_NO_NAMES = LoopVariables(frozenset(), frozenset(), frozenset())


def execute(t: Trace, block: Sequence[ast.stmt]) -> None:
    for node in block:
        if t.state.dead:
            _note_lengths(t, node)
            continue
        t.size += 1
        with at(t, node), t.attempt(node):
            _execute(t, node)
        t.note_certainties()


def _execute(t: Trace, node: ast.stmt) -> None:
    match node:
        case ast.Assign(targets=targets, value=source):
            _assign(t, targets, source)
        case ast.AnnAssign(target=target, value=source):
            if source:
                _assign(t, [target], source)
        case ast.AugAssign():
            _update(t, node)
        case ast.Expr(value=ast.Yield(value=item)) if t.frame.consumer:
            t.frame.consumer(item and evaluate(t, item), node)
        case ast.Expr(value=ast.YieldFrom(value=iterable)) if consumer := t.frame.consumer:
            _loop(t, node, iterable, _NO_NAMES, lambda item: consumer(item, node), lambda: None)
        case ast.Expr():
            evaluate(t, node.value)
        case ast.If():
            branch(t, condition(t, node.test), lambda: execute(t, node.body), lambda: execute(t, node.orelse))
        case ast.For():
            _for(t, node)
        case ast.While():
            _while(t, node)
        case ast.Match():
            match(t, node, execute)
        case ast.Delete(targets=[ast.Subscript() as target]):
            protocols.delete(t, evaluate(t, target.value), evaluate(t, target.slice))
        case ast.Break() | ast.Continue():
            t.leave(type(node))
        case ast.Return():
            return_value(t, node.value and evaluate(t, node.value))
        case ast.Assert():
            _assert(t, node)
        case ast.Raise():
            if t.guard.constant and not t.loop_depth:
                views.retry_at_higher_rank(t)
                raise t.raises("the kernel raises this on every input", "correct the constants that lead here")
            t.require(0, "the kernel raises an exception")
            t.stop()
        case ast.FunctionDef():
            bind(t, node.name, closure(t, node))
        case ast.Pass() | ast.Nonlocal():
            pass
        case _:
            raise unsupported(t, node)


def _assert(t: Trace, node: ast.Assert) -> None:
    t.ranks_tested = []
    holds = condition(t, node.test)
    t.require(holds, "an assertion has failed")
    branch(t, holds, lambda: None, t.stop)
    if t.state.dead:
        views.retry_at_higher_rank(t)
        raise t.raises("this assertion fails on every input", "correct it, or the constants that it tests")


def _assign(t: Trace, targets: Sequence[ast.expr], source: ast.expr) -> None:
    name = next((target.id for target in targets if isinstance(target, ast.Name)), "")
    value = _evaluate_for(t, targets[0], source)
    match source:
        case ast.BinOp(left=ast.Name(id=left), op=ast.Add()) if left == name:
            _check_accumulator(t, name, value)
    for target in targets:
        if not in_place.rebinds_under_mask(t, target, lambda _: value):
            unpack(t, target, value)
    in_place.note_sole_name(targets, source, value)


def _evaluate_for(t: Trace, target: ast.expr, source: ast.expr) -> Value:
    """Evaluate `source`, so that the arrays that it makes are named after `target`."""
    if isinstance(target, ast.Tuple) and isinstance(source, ast.Tuple) and len(target.elts) == len(source.elts):
        pairs = list(zip(target.elts, source.elts, strict=True))
        if not any(isinstance(part, ast.Starred) for part in source.elts):
            return tuple(_evaluate_for(t, *pair) for pair in pairs)
    with t.setting(target=getattr(target, "id", None) or getattr(target, "attr", "")):
        return evaluate(t, source)


def _update(t: Trace, node: ast.AugAssign) -> None:
    target = node.target
    if in_place.rebinds_under_mask(t, target, lambda old: binary(t, node.op, old, evaluate(t, node.value))):
        return
    if isinstance(target, ast.Subscript):
        with at(t, target):
            container, key = evaluate(t, target.value), evaluate(t, target.slice)
            old = protocols.subscript(t, container, key)
    elif isinstance(target, ast.Attribute):
        with at(t, target):
            container, key = evaluate(t, target.value), None
            old = protocols.attribute(t, container, target.attr)
    else:
        container, key, old = None, None, consumed(t, target)
    if protocols.involves_objects(old):
        new = protocols.in_place(t, OPERATORS[type(node.op)], old, evaluate(t, node.value))
    else:
        new = binary(t, node.op, old, consumed(t, node.value))
    if not (isinstance(target, ast.Subscript) and (lazy.is_array(container) or isinstance(container, View))):
        no_axes.note_update(t, target, old)
    if lazy.is_array(old):
        for_each(t, old, lambda own: check_casting(t, own, new))
        if not (isinstance(target, ast.Subscript) and lazy.is_array(container)):
            in_place.update(t, target, old, new)
            if not _has_setter(t, container, target):
                return
            new = old  # which may be a copy that the getter made
    if isinstance(target, ast.Attribute):
        with at(t, target):
            instances.assign(t, container, target.attr, new)
        return
    if isinstance(target, ast.Subscript):
        with at(t, target):
            protocols.store(t, container, key, new)
        return
    if isinstance(target, ast.Name) and isinstance(node.op, ast.Add):
        _check_accumulator(t, target.id, new)
    unpack(t, target, new)


def _has_setter(t: Trace, container: Value, target: ast.expr) -> bool:
    """Whether the user's own code does the store."""
    owners = [option.value for option in options_of(t, container)]
    if isinstance(target, ast.Attribute):
        return any(isinstance(instances.declared(instances.class_of(own), target.attr), property) for own in owners)
    return any(instances.method(own, "__setitem__") for own in owners)


def _check_accumulator(t: Trace, name: str, total: Value) -> None:
    """Warn when a sum that starts as a Python integer takes on the narrow type of its terms."""
    if name not in t.frame.carried or not isinstance(total, Scalar) or not issubclass(total.type, np.integer):
        return
    before = [option.value for option in options_of(t, t.state.variables.get(name))]
    if bits_of(total.type) < 32 and any(isinstance(own, Scalar) and own.type is int for own in before):
        narrow = type_name(total.type)
        remedy = f"start it wider, as in `{name} = i32(0)`, or as `{narrow}(0)` if it is meant to wrap"
        t.warnings.append((f"`{name}` becomes {narrow} here, so the sum is likely to wrap", t.span, remedy, total.op))


def _variables(t: Trace, loop: ast.For | ast.While) -> LoopVariables:
    return t.frame.variables.loops[loop].keeping(iterators.read_later(t))


def _for(t: Trace, node: ast.For) -> None:
    def body(item: Value) -> None:
        with at(t, node.iter), t.attempt(node.target):
            unpack(t, node.target, item)
        execute(t, node.body)

    _loop(t, node, node.iter, _variables(t, node), body, lambda: execute(t, node.orelse))


def _loop(
    t: Trace,
    node: ast.stmt,
    source: ast.expr,
    names: LoopVariables,
    body: Callable[[Value], None],
    orelse: Callable[[], None],
) -> None:
    with at(t, source), t.setting(walked=[]):
        iterable = iterators.source(t, evaluate(t, source))
        if not isinstance(iterable, iterators.Generator):
            iterable = sequences.iterate(t, iterable, getattr(source, "id", "table"))
        walked = t.walked
    if isinstance(iterable, iterators.Generator):
        return Consumer(t, names, body).run(iterable, functools.partial(_resume, t), orelse)

    def step(index: Op) -> None:
        item = None
        with at(t, source), t.attempt(source):
            item = iterable.item(index)
        if not t.state.dead:
            body(item)
        lists.check_lengths(t, walked, exits)

    exits = len(t.exits)
    trace_loop(t, node, names, iterable, step, orelse)


def _resume(t: Trace, frame: Frame) -> Value:
    return t.inline(t, frame, (), {})


def _while(t: Trace, node: ast.While) -> None:
    def step(_: Op) -> None:
        with t.attempt(node.test):
            branch(t, condition(t, node.test), lambda: None, lambda: t.leave(ast.While))
        execute(t, node.body)

    trace_loop(t, node, _variables(t, node), None, step, lambda: execute(t, node.orelse))


def return_value(t: Trace, value: Value) -> None:
    if (kind := t.frame.result_type) is not None:
        if value is None:
            declared = type_name(kind) if isinstance(kind, type) else "result"
            raise t.error(f"the kernel can end without the {declared} that it declares", "return a value here")
        value = _as_result(t, lists.plain(t, value), kind)
    elif value is not None and t.frame is t.frames[0] and not t.straight:
        raise t.error("the kernel returns a value but declares none", "annotate its type, as in `-> i32`")
    t.frame.left = t.state.variables
    t.frame.returns += 1
    t.state = replace(t.state, variables=heap.cells_in(t.state.variables) | {VALUE: refine(t, value)})
    t.leave(ast.Return)


def _as_result(t: Trace, value: Value, kind: ResultType) -> Value:
    if isinstance(kind, np.dtype):
        return elements.packed_record(t, "result", kind, bulk.pack(t, value, kind))
    if isinstance(kind, type):
        return casts.convert(t, value, kind)
    if not isinstance(value, tuple) or len(value) != len(kind):
        raise t.error(f"the kernel declares {len(kind)} results, but returns {describe(value)}", "return one of each")
    return tuple(_as_result(t, *pair) for pair in zip(value, kind, strict=True))


def _note_lengths(t: Trace, node: ast.stmt) -> None:
    """Code that cannot run still counts as using an array's length, so the registers follow from the source alone."""
    parts = list(ast.walk(node))
    inner_axes = {p.value for p in parts if isinstance(p, ast.Subscript) and getattr(p.slice, "value", 0) != 0}
    for part in parts:
        match part:
            case (
                ast.Call(func=ast.Name(id="len"), args=[ast.Name(id=name)])
                | ast.Attribute(value=ast.Name(id=name), attr="shape" | "size")
                | ast.For(iter=ast.Name(id=name))
            ) if part not in inner_axes:
                view = t.state.variables.get(name, t.frame.arguments.get(name))
                if isinstance(view, View) and view.axes and view.axes[0].unmeasured:
                    t.measured.append(view.base.root)
