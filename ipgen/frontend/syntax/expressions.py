"""Evaluates expressions. Syntax that is not handled here is refused."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from ipgen.frontend.arrays import no_axes, sequences
from ipgen.frontend.branches.if_conversion import choose, truth
from ipgen.frontend.branches.unions import refine
from ipgen.frontend.library import calls, lasting, printing
from ipgen.frontend.library.arrays.creation import grid
from ipgen.frontend.library.constructors import computed
from ipgen.frontend.objects import instances, iterators, lists, protocols
from ipgen.frontend.source.definitions import Definition
from ipgen.frontend.syntax.diagnostics import at, unsupported
from ipgen.frontend.syntax.names import FIRST, bind, look_up_name, name_object, retrace_as_loop
from ipgen.frontend.syntax.operators import OPERATORS, binary, compare
from ipgen.frontend.tracing import folding, heap
from ipgen.frontend.tracing.expressions import Lazy
from ipgen.frontend.tracing.tables import as_view
from ipgen.frontend.tracing.trace import Frame, Trace, Unreachable, Value
from ipgen.frontend.tracing.values import Symbolic, is_constant, may_be_none, python_bool
from ipgen.ir.nodes import Kind, Op, operations
from ipgen.ir.ops import GUARDED
from ipgen.lang.numbers.arrays import SizedArray
from ipgen.lang.pipe import Pipe
from ipgen.lang.state import Lasting

_CHANGES = GUARDED - {Kind.LOAD, Kind.GET}


def evaluate(t: Trace, node: ast.expr) -> Value:
    if isinstance(node, ast.Constant):
        return node.value
    with at(t, node):
        value = _evaluate(t, node)
        if isinstance(value, Pipe | Lasting):
            name_object(t, node, value)
        if isinstance(value, Lazy):
            value.shared = True
        if isinstance(value, SizedArray):
            return as_view(t, value, getattr(node, "id", "table"))
        return lasting.view_of(t, value) if isinstance(value, Lasting) and value.shape else value


def consumed(t: Trace, node: ast.expr) -> Value:
    """The value of an operand, which gains no other name by this use."""
    value = t.state.variables.get(node.id) if isinstance(node, ast.Name) else None
    value = value if isinstance(value, Lazy) else evaluate(t, node)
    t.element_views.pop(node, None)
    return value


def _evaluate(t: Trace, node: ast.expr) -> Value:
    match node:
        case ast.Name():
            return look_up_name(t, node.id)
        case ast.BinOp():
            return binary(t, node.op, consumed(t, node.left), consumed(t, node.right))
        case ast.UnaryOp(op=ast.Not()):
            return refine(t, python_bool(t.not_(condition(t, node.operand))))
        case ast.UnaryOp():
            return protocols.unary(t, OPERATORS[type(node.op)], evaluate(t, node.operand))
        case ast.BoolOp():
            return _short_circuit(t, [_thunk(t, part) for part in node.values], isinstance(node.op, ast.And))
        case ast.Compare():
            t.ranks_tested = []
            return _chain(t, consumed(t, node.left), node.ops, node.comparators)
        case ast.IfExp():
            return choose(t, condition(t, node.test), _thunk(t, node.body), _thunk(t, node.orelse))
        case ast.Subscript():
            name = node.value.id if isinstance(node.value, ast.Name) else getattr(node.value, "attr", "table")
            container, key = evaluate(t, node.value), evaluate(t, node.slice)
            if (container is np.mgrid or container is np.ogrid) and not is_constant(key):
                return grid(t, key, sparse=container is np.ogrid)
            value = protocols.subscript(t, container, key, name)
            no_axes.note_subscript(t, node, container, key, value)
            return value if isinstance(value, Symbolic) else computed(t, value)
        case ast.Slice():
            bounds = [part and evaluate(t, part) for part in (node.lower, node.upper, node.step)]
            if any(map(may_be_none, bounds)):
                remedy = "give it a number on each, as in `len(a) if stop is None else stop`"
                raise t.error("a bound of this slice is None on some paths only", remedy)
            return slice(*bounds)
        case ast.Attribute():
            return protocols.attribute(t, evaluate(t, node.value), node.attr)
        case ast.Call():
            return _call(t, node)
        case ast.Tuple():
            return _evaluate_all(t, node.elts)
        case ast.List():
            return lists.make(t, _evaluate_all(t, node.elts))
        case ast.Set() if is_constant(members := _evaluate_all(t, node.elts)):
            return folding.run(t, frozenset, members)
        case ast.Dict() if all(node.keys):
            pairs = [
                (evaluate(t, key), evaluate(t, item)) for key, item in zip(node.keys, node.values, strict=True) if key
            ]
            if is_constant(pairs):
                return folding.run(t, dict, pairs)
        case ast.ListComp():
            if node in t.discoveries.rolled:
                return iterators.collected(t, _generator(t, node))
            return lists.make(t, _items_of(t, node))
        case ast.GeneratorExp():
            return _generator(t, node)
        case ast.NamedExpr():
            bind(t, node.target.id, value := lists.consumable(t, evaluate(t, node.value)))
            return value
        case ast.Lambda():
            return closure(t, node)
        case ast.JoinedStr():
            return printing.joined([evaluate(t, part) for part in node.values])
        case ast.FormattedValue():
            value, spec = evaluate(t, node.value), evaluate(t, node.format_spec) if node.format_spec else ""
            value = lists.shown(t, value, inner=node.conversion > 0)
            return printing.replacement(t, value, chr(node.conversion) if node.conversion > 0 else "", spec)
    raise unsupported(t, node)


def condition(t: Trace, node: ast.expr) -> Op:
    """The truth of an expression, as a bit. Only that is merged, not the operands of `and` and `or`."""
    with at(t, node):
        if not isinstance(node, ast.BoolOp):
            return truth(t, evaluate(t, node))
        parts = [_thunk(t, part, lambda t, part: python_bool(condition(t, part))) for part in node.values]
        return truth(t, _short_circuit(t, parts, isinstance(node.op, ast.And)))


def _thunk(t: Trace, node: ast.expr, how: Callable[[Trace, ast.expr], Value] = evaluate) -> Callable[[], Value]:
    """An expression that is evaluated on some paths only."""

    def value() -> Value:
        with t.attempt(node):
            return how(t, node)
        raise Unreachable

    return value


def _short_circuit(t: Trace, parts: Sequence[Callable[[], Value]], conjunction: bool) -> Value:
    value = parts[0]()
    for part in parts[1:]:
        ways = (part, lambda value=value: refine(t, value))
        value = choose(t, truth(t, value), *(ways if conjunction else ways[::-1]))
    return value


def _chain(t: Trace, left: Value, ops: Sequence[ast.cmpop], rest: Sequence[ast.expr]) -> Value:
    right = evaluate(t, rest[0])
    result = compare(t, ops[0], left, right)
    if len(ops) == 1:
        return result
    remainder = _thunk(t, rest[1], lambda t, _: _chain(t, refine(t, right), ops[1:], rest[1:]))
    return _short_circuit(t, [lambda: result, remainder], True)


def _evaluate_all(t: Trace, nodes: Sequence[ast.expr]) -> tuple[Value, ...]:
    values: list[Value] = []
    for node in nodes:
        if isinstance(node, ast.Starred):
            values += iterators.all_items(t, evaluate(t, node.value))
        else:
            values.append(evaluate(t, node))
    return tuple(values)


def _call(t: Trace, node: ast.Call) -> Value:
    callee = evaluate(t, node.func)
    if callee is super and not node.args and (owner := _first_argument(t.frame)) is not None:
        return instances.Super(look_up_name(t, "__class__"), owner)
    generator = node.args[0] if node.args and isinstance(node.args[0], ast.GeneratorExp) else None
    generator = None if generator in t.discoveries.rolled else generator
    if generator and (callee is any or callee is all) and len(node.args) == 1 and not node.keywords:
        return _quantify(t, generator, callee is all)
    if generator and (callee is sum or (len(node.args) == 1 and callee in (min, max, tuple, list, sorted, bytes))):
        return _call_on_generator(t, callee, generator, node)
    return protocols.call(t, callee, _evaluate_all(t, node.args), _keywords(t, node))


def _first_argument(frame: Frame) -> Value:
    """A comprehension has that of its function."""
    if FIRST in frame.arguments and frame.parent:
        return _first_argument(frame.parent)
    return next(iter(frame.arguments.values()), None)


def _call_on_generator(t: Trace, callee: Value, generator: ast.GeneratorExp, node: ast.Call) -> Value:
    """Python evaluates the other arguments before the generator's items."""
    others, keywords = _evaluate_all(t, node.args[1:]), _keywords(t, node)
    with at(t, generator):
        return protocols.call(t, callee, (tuple(_items_of(t, generator)), *others), keywords)


def _keywords(t: Trace, node: ast.Call) -> dict[str, Value]:
    keywords: dict[str, Value] = {}
    for keyword in node.keywords:
        value = evaluate(t, keyword.value)
        keywords.update({keyword.arg: value} if keyword.arg else folding.run(t, dict, value))
    return keywords


def _items_of(t: Trace, node: ast.ListComp | ast.GeneratorExp) -> list[Value]:
    values: list[Value] = []
    _generate(t, node, node.generators, lambda: values.append(evaluate(t, node.elt)))
    return values


def _quantify(t: Trace, node: ast.GeneratorExp, every: bool) -> Value:
    """`all` or `any` of a generator, which stop at the first item that decides."""
    result: Value = every
    item = _thunk(t, node.elt, lambda t, part: python_bool(condition(t, part)))

    def visit() -> None:
        nonlocal result
        result = _short_circuit(t, [lambda: result, item], every)

    @contextmanager
    def ahead() -> Iterator[None]:
        """The next item is found even if an earlier one has decided, which only a loop can avoid."""
        start, path, cells = len(t.block), t.state.path, heap.cells_in(t.state.variables)
        yield
        acts = any(op.kind in _CHANGES for op in operations(t.block[start:]))
        changes = any(t.state.variables.get(cell) is not held for cell, held in cells.items())
        if result is not every and (acts or changes or t.state.path != path):
            retrace_as_loop(t, node)

    _generate(t, node, node.generators, visit, ahead)
    return result


def _generate(
    t: Trace,
    node: ast.expr,
    generators: Sequence[ast.comprehension],
    visit: Callable[[], None],
    finding: Callable[[], AbstractContextManager[None]] = nullcontext,
) -> None:
    """Unroll a comprehension's loops. All that leads up to a `visit` happens within `finding`."""
    if not generators:
        t.size += 1
        return visit()
    first = generators[0]
    names = [part.id for part in ast.walk(first.target) if isinstance(part, ast.Name)]
    captures = {(function, name) for function in _functions_in(node) for name in names}
    in_cells = t.frame.variables.shared | t.frame.variables.outer
    with finding(), t.setting(walked=[]):
        iterable = iterators.source(t, evaluate(t, first.iter))
        if iterators.is_rolled(t, iterable) or not in_cells.isdisjoint(names):
            retrace_as_loop(t, node)
        items = iterators.item_getters(t, iterable)
        walked = t.walked
    hidden = {name: t.state.variables[name] for name in names if name in t.state.variables}
    t.outlived -= captures
    for copy, item in enumerate(items):
        with t.setting(copies=(*t.copies, copy)), _hiding(t.frame, node, names):
            with finding():
                unpack(t, first.target, item())
                wanted = all(_decided(t, node, test) for test in first.ifs)
            if wanted:
                _generate(t, node, generators[1:], visit, finding)
        lists.check_lengths(t, walked, len(t.exits))
    kept = {name: value for name, value in t.state.variables.items() if name not in names}
    t.state = replace(t.state, variables=kept | hidden)
    t.outlived |= captures


@contextmanager
def _hiding(frame: Frame, node: ast.expr, names: list[str]) -> Iterator[None]:
    outer = frame.comprehensions
    frame.comprehensions += ((node, names),)
    try:
        yield
    finally:
        frame.comprehensions = outer


@functools.lru_cache(maxsize=1024)
def _functions_in(node: Any) -> tuple[ast.AST, ...]:
    """The closures that a comprehension's items may hold."""
    parts = (part for part in ast.walk(node.elt) if isinstance(part, ast.Lambda | ast.GeneratorExp))
    return tuple(part if isinstance(part, ast.Lambda) else _as_function(part) for part in parts)


def _decided(t: Trace, node: ast.expr, test: ast.expr) -> bool:
    if (known := condition(t, test).constant) is None:
        retrace_as_loop(t, node)
    return bool(known)


def _generator(t: Trace, node: ast.ListComp | ast.GeneratorExp) -> Value:
    if any(isinstance(part, ast.NamedExpr) for part in ast.walk(node)):
        raise t.error("`:=` works only in a comprehension of constant length", "write it as a `for` loop")
    function = calls.Closure(_as_function(node), t.frame, (), {})
    return t.inline(t, function, (evaluate(t, node.generators[0].iter),), {})


@functools.lru_cache(maxsize=1024)
def _as_function(node: ast.ListComp | ast.GeneratorExp) -> ast.FunctionDef:
    """The generator function that Python makes of it."""
    function: Any = ast.parse("def generator(first): pass").body[0]
    body: ast.stmt = ast.copy_location(ast.Expr(ast.copy_location(ast.Yield(node.elt), node.elt)), node.elt)
    for clause in reversed(node.generators):
        for test in reversed(clause.ifs):
            body = ast.copy_location(ast.If(test, [body], []), test)
        first = ast.copy_location(ast.Name(FIRST, ast.Load()), clause.iter)
        iterable = first if clause is node.generators[0] else clause.iter
        body = ast.copy_location(ast.For(clause.target, iterable, [body], []), clause.iter)
    function.args.args[0].arg, function.body = FIRST, [body]
    return ast.copy_location(function, node)


def closure(t: Trace, node: Definition) -> calls.Closure:
    if getattr(node, "decorator_list", None):
        raise t.error("a function defined inside a kernel cannot have decorators", "define it outside")
    named = zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True)
    defaults = tuple(evaluate(t, default) for default in node.args.defaults)
    return calls.Closure(node, t.frame, defaults, {arg.arg: evaluate(t, default) for arg, default in named if default})


def unpack(t: Trace, target: ast.expr, value: Value) -> None:
    """`target = value`."""
    with at(t, target):
        match target:
            case ast.Name():
                bind(t, target.id, value)
            case ast.Subscript():
                protocols.store(t, evaluate(t, target.value), evaluate(t, target.slice), value)
            case ast.Tuple() | ast.List():
                _unpack_sequence(t, target.elts, value)
            case ast.Attribute():
                instances.assign(t, evaluate(t, target.value), target.attr, value)


def _unpack_sequence(t: Trace, targets: Sequence[ast.expr], value: Value) -> None:
    star = next((place for place, target in enumerate(targets) if isinstance(target, ast.Starred)), None)
    items = sequences.items(t, iterators.source(t, value), len(targets) if star is None else None)
    parts = lists.with_starred(t, items, star, len(targets))
    if len(parts) != len(targets):
        raise t.raises(f"{len(parts)} values do not fit {len(targets)} names", "give one name to each")
    for target, part in zip(targets, parts, strict=True):
        unpack(t, target.value if isinstance(target, ast.Starred) else target, part)
