"""Wrap-around variables: an index that keeps the last iteration's value of another becomes a function of the loop's.

    j = n - 1; for i in range(n): use(a[i], a[j]); j = i    ->    for i in range(n): use(a[i], a[i - 1 if i else n - 1])

Index-set splitting then takes the first iteration apart, and the read streams.
"""

from ipgen.analysis.affine import Affine
from ipgen.analysis.guards import arm_taken
from ipgen.analysis.polynomial import Poly
from ipgen.ir.levels import Level
from ipgen.ir.nodes import Carry, Function, Kind, Loop, Op
from ipgen.ir.rewriter import Rewriter
from ipgen.passes.base import Context, compiler_pass


@compiler_pass(Level.LOOPS)
def substitute_wrap_arounds(function: Function, _: Context) -> Function:
    affine = Affine(function.body)
    indices = {atom for site in affine.sites.values() for subscript in site.subscripts for atom in subscript.atoms}
    earlier = {index: _a_step_back(affine, *affine.carries[index]) for index in indices if index in affine.carries}
    found = {index: poly for index, poly in earlier.items() if poly is not None}
    return _Substituter(function, affine, found).function(function) if found else function


def _a_step_back(affine: Affine, loop: Loop, carry: Carry) -> Poly | None:
    """What the variable is in each iteration but the first, if that moves evenly."""
    value = carry.next
    while value.kind in (Kind.ASSUME, Kind.SELECT):
        taken = value.operands[0] if value.kind is Kind.ASSUME else arm_taken(value, loop.again)
        if taken is None:
            return None
        value = taken
    poly = affine.poly(value)
    if loop.trips is None or loop.index not in poly.atoms or not affine.slope(poly, loop):
        return None
    return poly.substitute({loop.index: Poly.of(loop.index) - 1})


class _Substituter(Rewriter):
    def __init__(self, function: Function, affine: Affine, earlier: dict[Op, Poly]) -> None:
        super().__init__(function.span)
        self.affine = affine
        self.earlier = earlier

    def loop(self, loop: Loop) -> None:
        b = self.b
        with self.copy_loop(loop) as new:
            for carry in loop.carries:
                if (poly := self.earlier.get(carry.current)) is None:
                    continue
                value = poly.emit(b, self.__getitem__)
                if poly.substitute({loop.index: Poly()}) != self.affine.poly(carry.init):
                    value = b.select(b.eq(new.index, 0), self[carry.init], value)
                self.values[carry.current] = b.assume(value, carry.current.type)
            self.block(loop.body)
