"""The iterations of a counted loop in which a guard such as `0 <= i + k < n` holds."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce

from ipgen.analysis.affine import Affine
from ipgen.analysis.guards import Conjunction, comparison, emit_guard, literals
from ipgen.analysis.polynomial import Poly
from ipgen.ir.builder import Builder
from ipgen.ir.nodes import Kind, Loop, Op


@dataclass(frozen=True)
class Stretch:
    """If `conditions` hold: the iterations from the greatest of `firsts` to the least of `lasts`."""

    conditions: Conjunction
    firsts: list[Poly]
    lasts: list[Poly]

    def emit(self, b: Builder, value: Callable[[Op], Op]) -> tuple[Op, Op, Op]:
        """Whether there are any, the first and the last."""
        first = reduce(partial(b.op, Kind.MAX), (poly.emit(b, value) for poly in self.firsts))
        last = reduce(partial(b.op, Kind.MIN), (poly.emit(b, value) for poly in self.lasts))
        return b.and_(emit_guard(b, self.conditions, value), b.not_(b.lt(last, first))), first, last


def stretch_of(exact: Affine, guard: Op, loop: Loop) -> Stretch | None:
    """`exact` must not look through wrap-around, which conditions are free to use."""
    if not loop.counted or loop.trips is None:
        return None
    conditions, firsts, lasts = set(), [Poly()], [exact.poly(loop.trips) - 1]
    for literal in sorted(literals(guard), key=lambda literal: literal[0].serial):
        if not exact.varies(literal[0], loop):
            conditions.add(literal)
            continue
        if (compared := comparison(*literal)) is None:
            return None
        low, high, strict = compared
        parts = exact.slope(exact.poly(high) - exact.poly(low) - int(strict), loop)  # not negative where it holds
        if parts is None or parts[0].constant not in (1, -1):
            return None
        if parts[0].constant == 1:
            firsts.append(-parts[1])
        else:
            lasts.append(parts[1])
    return Stretch(frozenset(conditions), firsts, lasts)
