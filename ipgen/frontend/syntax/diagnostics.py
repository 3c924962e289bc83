"""Where in the source the frontend is, and the refusal of syntax that kernels lack."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from ipgen.frontend.tracing.trace import Trace
from ipgen.limits import MAX_NESTING

_REMEDIES = {
    "Dict": "put only constants in it; for run-time values use a dataclass, or a list or an array with integer keys",
    "Set": "put only constants in it, or use a tuple",
    "Yield": "make it a statement of a helper; the kernel itself can write its values to an array or a Pipe",
    "YieldFrom": "make it a statement of a helper; the kernel itself can write its values to an array or a Pipe",
    "ClassDef": "define the class outside the kernel, and make its objects inside",
    "With": "call the methods that it would call; leave `np.errstate` out, or put it round the launch",
    "MatchMapping": "match a tuple, a NamedTuple or a dataclass",
    "DictComp": "make a constant dict outside the kernel; for run-time values use a list or an array",
    "SetComp": "use a list of flags, or the bits of an integer",
    "Try": "test for the case with `if`",
    "Import": "import it at the top of the file",
    "ImportFrom": "import it at the top of the file",
    "Global": "globals are frozen at build time: keep the value in an `ipgen.State` or an `ipgen.Register`, "
    "which need no `global`: `s.value += 1`, `s[:] = s + x`",
    "Delete": "leave it out",
}
_WORDS = {
    "ClassDef": "`class`",
    "ImportFrom": "`import`",
    "Delete": "`del`",
    "Dict": "this dict",
    "Set": "this set",
    "YieldFrom": "`yield from` here",
    "Yield": "`yield` here",
    "MatchMapping": "mapping patterns",
    "DictComp": "dict comprehensions",
    "SetComp": "set comprehensions",
}


def unsupported(t: Trace, node: ast.AST) -> Exception:
    kind = type(node).__name__
    remedy = _REMEDIES.get(kind, "write it with assignments, `if`, loops, arrays and helpers")
    return t.error(f"kernels cannot use {_WORDS.get(kind, f'`{kind.lower()}`')}", remedy)


@contextmanager
def at(t: Trace, node: ast.AST) -> Iterator[None]:
    """Make `node` the position of new operations and of errors."""
    span, t.span = t.span, t.frame.source.span(node, t.frame.caller)
    outer, t.node, t.sites_made = (t.node, t.sites_made), node, Counter()
    t.nesting += 1
    try:
        if t.nesting > MAX_NESTING:
            raise t.error(f"this is nested more than {MAX_NESTING} deep", "split it, or use a loop and a table")
        t.check_size()
        yield
    finally:
        t.span = span
        t.node, t.sites_made = outer
        t.nesting -= 1
