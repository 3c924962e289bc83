"""An array with no axes is traced as a number. The two differ under `+=`, which changes an array in place.

Numbers are not followed through merges and loops, so a kernel that makes such an array may update only those numbers
of its type that the source shows to be no array.
"""

from __future__ import annotations

import ast

import numpy as np

from ipgen.errors import CompileError
from ipgen.frontend.arrays import lazy, sharing
from ipgen.frontend.branches.unions import numbers_among
from ipgen.frontend.tracing.trace import Frame, Trace, Value
from ipgen.frontend.tracing.values import as_complex, as_tuple, options_of
from ipgen.frontend.types.numbers import is_numpy

_MAKERS = (np.asarray, np.asanyarray, np.copy)


def note_call(t: Trace, callee: Value, result: Value) -> None:
    if isinstance(result, np.ndarray) or any(callee is maker for maker in _MAKERS):
        t.without_axes |= dict.fromkeys(_types(t, result), t.span)


def note_subscript(t: Trace, node: ast.Subscript, container: Value, key: Value, result: Value) -> None:
    """With `...` among its indices, one element is a view."""
    if any(item is ... for item in as_tuple(key)) and (types := _types(t, result)):
        _, kinds, memories = t.element_views.setdefault(node, (t.span, set(), set()))
        kinds.update(types)
        memories.update(loan.memory for loan in sharing.loans_of(t, container))


def note_update(t: Trace, target: ast.expr, old: Value) -> None:
    """Of `target += ...`, where that is no element of an array."""
    if isinstance(old, np.ndarray):
        t.without_axes |= dict.fromkeys(_types(t, old), t.span)
    if not (isinstance(target, ast.Name) and _is_number(t.frame, target.id)):
        t.updated |= dict.fromkeys(_types(t, old), t.span)


def _is_number(frame: Frame, name: str) -> bool:
    """Whether the variable gets nothing but literals, the results of operators, and casts."""
    sources = frame.variables.sources.get(name)
    return sources is not None and all(
        isinstance(each, ast.Constant | ast.BinOp | ast.UnaryOp)
        or (isinstance(each, ast.Call) and is_numpy(_global(frame, each.func)))
        for each in sources
    )


def _global(frame: Frame, node: ast.expr) -> Value:
    """What a global name, or one in NumPy, stands for. None for anything else."""
    if isinstance(node, ast.Attribute):
        return vars(np).get(node.attr) if _global(frame, node.value) is np else None
    if not isinstance(node, ast.Name) or frame.parent:
        return None
    hidden = node.id in frame.variables.local or node.id in frame.function.__code__.co_freevars
    return None if hidden else frame.function.__globals__.get(node.id)


def check_updates(t: Trace) -> None:
    for span, types, memories in t.element_views.values():
        if any(t.stores[memory] for memory in memories):
            message = "with `...` this is a view of one element, of an array that the kernel writes"
            raise CompileError(message, span, "leave `...` out to take the element, or slice it: `a[i : i + 1]`")
        t.without_axes |= dict.fromkeys(types, span)
    for kind, span in t.updated.items():
        if made := t.without_axes.get(kind):
            message = f"this may change the array with no axes of line {made.line} in place"
            raise CompileError(message, span, "write it out, as in `x = x + y`, or use a number in place of that array")


def _types(t: Trace, value: Value) -> list[type]:
    if lazy.is_array(value) or isinstance(value, tuple | list):
        return []
    value = value[()] if isinstance(value, np.ndarray) else value
    numbers = numbers_among(options_of(t, z.real if (z := as_complex(value)) else value))
    return [number.type for number in numbers if is_numpy(number.type)]
