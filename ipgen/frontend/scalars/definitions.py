"""Inlines ipgen's own functions on bits, which are written in the kernel language."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ipgen.frontend.tracing.trace import Trace
from ipgen.frontend.tracing.values import as_tuple, lift, python_int
from ipgen.ir.nodes import Op, operations


def inlined(t: Trace, function: Callable[..., Any], *operands: Op) -> tuple[Op, ...]:
    """Its results, which are Python integers like its operands. The operations belong to the user's line."""
    start, span = len(t.block), t.span
    result = t.inline(t, function, [python_int(operand) for operand in operands], {})
    for op in operations(t.block[start:]):
        op.span = span
    return tuple(lift(t, part).op for part in as_tuple(result))
