"""Changes to an array in place. If only one variable can see the array, it gets a new expression, which still fuses.

t = a * b; t += c; t[t < 0] = 0      ->      t = np.where(a * b + c < 0, 0, a * b + c)
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence

from ipgen.frontend.arrays import elements, indexing, lazy, sequences
from ipgen.frontend.arrays.elementwise import elementwise, require_equal
from ipgen.frontend.branches.if_conversion import truth
from ipgen.frontend.branches.unions import merge
from ipgen.frontend.syntax.diagnostics import at
from ipgen.frontend.syntax.expressions import consumed
from ipgen.frontend.syntax.names import bind
from ipgen.frontend.tracing.expressions import Lazy, Selected
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.types.numbers import element_type


def note_sole_name(targets: Sequence[ast.expr], source: ast.expr, value: Value) -> None:
    """After `t = a + b`, nothing else refers to the new array."""
    if isinstance(value, Lazy) and len(targets) == 1 and isinstance(targets[0], ast.Name):
        is_new = isinstance(value.site, tuple) and value.site[0] is source and value.parent is None and value.writable
        value.shared = not is_new


def _sole_array(t: Trace, node: ast.expr) -> Lazy | None:
    array = t.state.variables.get(node.id) if isinstance(node, ast.Name) else None
    if not isinstance(array, Lazy) or array.shared or array.depth != t.loop_depth:
        return None
    return array if not array.blank and element_type(array.dtype) else None


def _rebind(t: Trace, name: str, old: Lazy, element: Callable[..., Value], *operands: Value) -> None:
    def stored(*values: Value) -> Value:
        return elements.from_raw(t, elements.to_raw(t, element(*values), old.dtype), old.dtype)

    bind(t, name, new := elementwise(t, stored, *operands, dtype=old.dtype))
    if isinstance(new, Lazy):
        new.shared = False


def update(t: Trace, target: ast.expr, old: Value, new: Value) -> None:
    """The store of `target += ...`."""
    array = _sole_array(t, target)
    if array is None or not isinstance(target, ast.Name):
        sequences.store(t, old, ..., new)
        return
    result = lazy.array_operand(t, new)
    if len(result.shape) > len(array.shape):
        lazy.more_axes(t, array, len(result.shape) - len(array.shape))
    for own, given in zip(array.shape, result.shape, strict=True):
        require_equal(t, own, given)
    _rebind(t, target.id, array, lambda x: x, result)


def rebinds_under_mask(t: Trace, target: ast.expr, value: Callable[[Selected], Value]) -> bool:
    """If this is `t[mask] = value(t[mask])` on such an array, do it."""
    if not isinstance(target, ast.Subscript) or not isinstance(target.value, ast.Name):
        return False
    array = _sole_array(t, target.value)
    if array is None or not isinstance(target.slice, ast.Name | ast.Compare | ast.BinOp | ast.UnaryOp):
        return False
    with at(t, target):
        places = indexing.subscript(t, array, key) if lazy.is_array(key := consumed(t, target.slice)) else None
    if not isinstance(places, Selected) or array.shared:
        lazy.make_writable(t, array)
    new = indexing.under_mask(t, places, value(places))
    _rebind(
        t, target.value.id, array, lambda chosen, x, old: merge(t, truth(t, chosen), x, old), places.mask, new, array
    )
    return True
