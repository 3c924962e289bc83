"""`sorted` on a constant number of items, as a sorting network."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence

import numpy as np

from ipgen.frontend.arrays import sequences
from ipgen.frontend.branches.if_conversion import choose, truth
from ipgen.frontend.branches.unions import merge
from ipgen.frontend.objects import comparisons, lists
from ipgen.frontend.tracing import folding
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import Conflict, Scalar, View, is_constant, lift, options_of, settle
from ipgen.frontend.types.numbers import is_float
from ipgen.ir.nodes import Kind
from ipgen.lang.numbers.dtypes import sized_type

_LONGEST_SLICE = 64


def _exchanges(count: int) -> Iterator[tuple[int, int]]:
    """The comparators of Batcher's odd-even merge sort."""
    run = 1
    while run < count:
        gap = run
        while gap:
            for start in range(gap % run, count - gap, 2 * gap):
                for low in range(start, min(start + gap, count - gap)):
                    if low // (2 * run) == (low + gap) // (2 * run):
                        yield low, low + gap
            gap //= 2
        run *= 2


def short_slice(t: Trace, array: Value, reverse: Value) -> Value:
    """`sorted(a[k : k + 9])` on integers. The slice may be cut short, and what it lacks sorts last. Else None."""
    if not (isinstance(array, View) and len(array.axes) == 1 and array.dtype.kind in "iu" and is_constant(reverse)):
        return None
    count = lift(t, sequences.length(t, array)).op
    if count.constant is not None or count.type.hi > _LONGEST_SLICE or sized_type(array.dtype):
        return None
    limits = np.iinfo(array.dtype)
    padding = array.dtype.type(limits.min if reverse else limits.max)
    values = [
        choose(t, t.lt(at, count), lambda at=at: sequences.subscript(t, array, at), lambda: padding)
        for at in range(count.type.hi)
    ]
    return lists.shortened(t, ordered(t, values, None, reverse), count, list)


def ordered(t: Trace, values: Sequence[Value], key: Value, reverse: Value) -> list[Value]:
    keys = []
    for at, value in enumerate(values):
        with t.setting(copies=(*t.copies, at)):
            keys.append(value if key is None else t.call(t, key, (value,), {}))
    if is_constant((*keys, reverse)):
        return [values[at] for at in folding.run(t, sorted, range(len(keys)), key=keys.__getitem__, reverse=reverse)]
    descending = truth(t, reverse)
    if descending.constant is None:
        pairs = zip(_network(t, values, keys, True), _network(t, values, keys, False), strict=True)
        return [merge(t, descending, *pair) for pair in pairs]
    return _network(t, values, keys, bool(descending.constant))


def _network(t: Trace, values: Sequence[Value], keys: Sequence[Value], reverse: bool) -> list[Value]:
    options = [option.value for value in values for option in options_of(t, value)]
    kinds = {own.type if isinstance(own, Scalar) else None for own in options}
    plain = all(key is value for key, value in zip(keys, values, strict=True))
    if plain and len(kinds) == 1 and (kind := kinds.pop()) and not is_float(kind):
        # Equal items cannot be told apart, so any network is stable.
        ops = [own.op for own in options]
        for low, high in _exchanges(len(ops)):
            ops[low], ops[high] = (t.op(extreme, ops[low], ops[high]) for extreme in (Kind.MIN, Kind.MAX))
            t.check_size()
        return [settle(Scalar(kind, op)) for op in (ops[::-1] if reverse else ops)]
    if len(keys) > 2 and any(comparisons.may_be_nan(t, key) for key in keys):
        raise t.error(
            "where `sorted` puts a NaN depends on the version of Python",
            "name the list, and rule that out first: `assert not any(math.isnan(x) for x in values)`",
        )
    rows: list[Value] = [
        (key, value, Scalar(int, t.value(at))) for at, (key, value) in enumerate(zip(keys, values, strict=True))
    ]
    for low, high in _exchanges(len(rows)):
        a, b = rows[low], rows[high]
        first, second = (b[0], a[0]) if reverse else (a[0], b[0])
        swap = truth(t, comparisons.compare(t, operator.lt, second, first))
        overtaken = truth(t, comparisons.compare(t, operator.lt, b[2], a[2]))
        if overtaken.constant != 0:  # equal keys go back to their first order
            swap = t.select(overtaken, t.not_(truth(t, comparisons.compare(t, operator.lt, first, second))), swap)
        rows[low], rows[high] = merge(t, swap, b, a), merge(t, swap, a, b)
        if any(isinstance(part, Conflict) for part in rows[low]):
            raise t.error("these items differ in form, so they cannot trade places", "give them all the same length")
        t.check_size()
    return [value for _, value, _ in rows]
