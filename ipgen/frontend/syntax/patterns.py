"""`match`. Each case is a branch, and its pattern is a test that short-circuits."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Iterable, Sequence
from enum import Flag

from ipgen.frontend.arrays import sequences
from ipgen.frontend.arrays.views import Shape
from ipgen.frontend.branches.if_conversion import branch, choose, for_each, truth
from ipgen.frontend.branches.unions import refine
from ipgen.frontend.objects import lists, protocols
from ipgen.frontend.syntax.diagnostics import at, unsupported
from ipgen.frontend.syntax.expressions import condition, evaluate
from ipgen.frontend.syntax.names import bind
from ipgen.frontend.syntax.operators import compare
from ipgen.frontend.tracing.trace import Raises, Trace, Unreachable, Value
from ipgen.frontend.tracing.values import Member, Scalar, codes_of, python_bool
from ipgen.ir.nodes import Op
from ipgen.ir.types import Range

_CAPTURED = "%captured "  # names are bound only once the whole pattern has matched
_MATCH_WHOLE = (bool, int, float, bytes, bytearray, str, tuple, list)


def match(t: Trace, node: ast.Match, execute: Callable[[Trace, Sequence[ast.stmt]], None]) -> None:
    subject = evaluate(t, node.subject)
    if isinstance(subject, Shape):
        subject = sequences.items(t, subject)
    last = _last_needed(t, subject, node.cases)

    def from_case(number: int) -> None:
        if number == len(node.cases) or t.state.dead:
            return
        case = node.cases[number]
        with at(t, case.pattern):
            holds = _selects(t, case, refine(t, subject), certain=number == last)
            branch(t, holds, lambda: execute(t, case.body), lambda: from_case(number + 1))

    from_case(0)


def _last_needed(t: Trace, subject: Value, cases: Sequence[ast.match_case]) -> int | None:
    """The case by which every member of an enum has been named. It needs no test, and nothing falls through."""
    if not isinstance(subject, Member) or issubclass(subject.cls, Flag):
        return None
    left = {own for code, own in codes_of(subject.cls).items() if subject.op.type.meet(Range(code, code))}
    for number, case in enumerate(cases):
        parts = case.pattern.patterns if isinstance(case.pattern, ast.MatchOr) else [case.pattern]
        if case.guard or not all(isinstance(part, ast.MatchValue) for part in parts):
            continue
        named = [evaluate(t, part.value) for part in parts if isinstance(part, ast.MatchValue)]
        left -= {own for own in named if isinstance(own, subject.cls)}
        if not left:
            return number
    return None


def _selects(t: Trace, case: ast.match_case, subject: Value, certain: bool) -> Op:
    matched = t.value(1) if certain else truth(t, _test(t, case.pattern, subject))
    captured = [name for name in t.state.variables if name.startswith(_CAPTURED)]
    values = {name.removeprefix(_CAPTURED): t.state.variables.pop(name) for name in captured}

    def accept() -> Value:
        for name, value in values.items():
            bind(t, name, refine(t, value))
        if case.guard is None:
            return True
        with t.attempt(case.guard):
            return python_bool(condition(t, case.guard))
        raise Unreachable

    return truth(t, choose(t, matched, accept, lambda: False)) if values or case.guard else matched


def _every(t: Trace, tests: Iterable[Callable[[], Value]], conjunction: bool = True) -> Value:
    result: Value = conjunction
    for test in tests:
        ways = (test, lambda: not conjunction)
        result = choose(t, truth(t, result), *(ways if conjunction else ways[::-1]))
    return result


def _capture(t: Trace, name: str | None, value: Value) -> bool:
    if name:
        t.state.variables[_CAPTURED + name] = value
    return True


def _test(t: Trace, pattern: ast.pattern, value: Value) -> Value:
    with at(t, pattern):
        match pattern:
            case ast.MatchValue():
                wanted = evaluate(t, pattern.value)
                if isinstance(wanted, str | bytes) and isinstance(value, Scalar):
                    return False
                if isinstance(value, tuple | list | lists.List) and not isinstance(wanted, tuple | list | bytes):
                    return False
                return python_bool(truth(t, compare(t, ast.Eq(), value, wanted)))
            case ast.MatchSingleton():
                return compare(t, ast.Is(), value, pattern.value)
            case ast.MatchAs():
                matched = _test(t, pattern.pattern, value) if pattern.pattern else True
                _capture(t, pattern.name, value)
                return matched
            case ast.MatchOr():
                return _every(t, (functools.partial(_test, t, way, value) for way in pattern.patterns), False)
            case ast.MatchSequence():
                return for_each(t, value, lambda own: _test_sequence(t, pattern.patterns, own))
            case ast.MatchClass():
                cls = evaluate(t, pattern.cls)
                return for_each(t, value, lambda own: _test_class(t, pattern, cls, own))
        raise unsupported(t, pattern)


def _test_sequence(t: Trace, patterns: Sequence[ast.pattern], value: Value) -> Value:
    kind = protocols.type_of(t, value)
    if not issubclass(kind, Sequence) or issubclass(kind, str | bytes | bytearray):
        return False  # to `match`, a NumPy array is no sequence
    star = next((place for place, part in enumerate(patterns) if isinstance(part, ast.MatchStar)), None)
    parts = lists.with_starred(t, sequences.items(t, value), star, len(patterns))
    if len(parts) != len(patterns):
        return False

    def one(pattern: ast.pattern, part: Value) -> Value:
        return _capture(t, pattern.name, part) if isinstance(pattern, ast.MatchStar) else _test(t, pattern, part)

    return _every(t, (functools.partial(one, *pair) for pair in zip(patterns, parts, strict=True)))


def _test_class(t: Trace, pattern: ast.MatchClass, cls: Value, value: Value) -> Value:
    if not protocols.is_instance(t, value, cls):
        return False
    names = getattr(cls, "__match_args__", None)
    if names is None and issubclass(cls, _MATCH_WHOLE) and len(pattern.patterns) == 1:
        names = [None]
    if len(pattern.patterns) > len(names or ()):
        raise t.error(f"`{cls.__name__}` has fewer positional fields than this", "name them: `Point(x=0)`")
    fields = [
        *zip(names or (), pattern.patterns, strict=False),
        *zip(pattern.kwd_attrs, pattern.kwd_patterns, strict=True),
    ]

    def one(name: str | None, inner: ast.pattern) -> Value:
        try:
            field = value if name is None else protocols.attribute(t, value, name)
        except Raises:
            return False  # an object that lacks the attribute does not match
        return _test(t, inner, field)

    return _every(t, (functools.partial(one, *pair) for pair in fields))
