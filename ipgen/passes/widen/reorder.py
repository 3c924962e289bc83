"""Brings a nest into the order of a contraction, by interchange and by distribution.

for i: (for j: c[i, j] = 0); for k: for j: c[i, j] += f(i, j, k)
->    for i: for j: c[i, j] = 0    and    for i: for j: for k: c[i, j] += f(i, j, k)
"""

from collections.abc import Collection, Sequence
from contextlib import ExitStack
from functools import reduce
from itertools import product

from ipgen.analysis.affine import Affine
from ipgen.analysis.dependence import may_overlap
from ipgen.analysis.graphs import reachable
from ipgen.analysis.independence import conflict_across, sites_in
from ipgen.ir.nodes import Function, Kind, Loop, Op, loops_in, operations
from ipgen.ir.ops import PURE
from ipgen.ir.rewriter import Rewriter

_MOVABLE = {*PURE, Kind.LOAD, Kind.STORE}
_ALWAYS_RIGHT = {*PURE, Kind.CONST, Kind.INPUT, Kind.INDEX} - {Kind.ASSUME}


def _inner_loops(loop: Loop) -> list[Loop]:
    return [node for node in loop.body if isinstance(node, Loop)]


def _chain(loop: Loop) -> list[Loop]:
    """It and the loops in it, while each is the last thing in the one before, and the only loop."""
    chain = [loop]
    while len(inner := _inner_loops(chain[-1])) == 1 and inner[0] is chain[-1].body[-1]:
        chain += inner
    return chain


def _may_repeat(affine: Affine, loops: list[Loop], may_alias: bool) -> bool:
    """Whether these loops, the outermost first, have no state, and their own code only reads what stays as it is."""
    ops, sites = list(operations(loops[0].body)), sites_in(affine, loops[0].body)
    if any(op.kind not in _MOVABLE or (op.kind is Kind.LOAD and op.access.stale_in) for op in ops):
        return False
    hinted = any(loop.unroll > 1 or loop.ii for loop in loops_in([loops[0]]))
    own, writes = (site for site in sites if site.nest[-1] in loops), [site for site in sites if site.writes]
    changed = any(may_overlap(a.place, b.place, may_alias) for a, b in product(own, writes))
    return not hinted and not changed and all(loop.counted and not loop.carries for loop in loops)


def may_sink(affine: Affine, loop: Loop, may_alias: bool) -> bool:
    """Whether it only updates, again and again, the elements that the loops in it pick, and may go inside those."""
    *upper, last = chain = _chain(loop)
    if not upper or not last.innermost or last.carries or not last.counted or not _may_repeat(affine, upper, may_alias):
        return False
    if any(affine.varies(value, loop) for each in chain[1:] for value in (each.guard, each.trips) if value):
        return False
    sites, indices = sites_in(affine, last.body), {each.index for each in chain[1:]}
    writes = [site for site in sites if site.writes]
    for write, other in product(writes, sites):
        if may_overlap(write.place, other.place, may_alias) and write.address != other.address:
            return False
    fixed = not any(affine.varies(atom, loop) for site in writes for atom in site.offset.atoms - indices)
    return bool(writes) and fixed and not any(conflict_across(affine, each, sites, may_alias) for each in chain[1:])


def may_distribute(affine: Affine, loop: Loop, may_alias: bool) -> bool:
    """Whether each loop in it may have a copy of it, and one of them is a nest that would gain an axis."""
    inner = _inner_loops(loop)
    if len(inner) < 2 or all(each.innermost for each in inner) or any(each.carries for each in inner):
        return False
    sites = sites_in(affine, loop.body)
    return _may_repeat(affine, [loop], may_alias) and not conflict_across(affine, loop, sites, may_alias)


def guard_outside(copy: Rewriter, loop: Loop, around: Sequence[Loop]) -> Op:
    """For a loop that moves out of those `around` it. Its trip count may be right only where they run."""
    sources = reachable(filter(None, [loop.trips]), lambda op: op.operands)
    if all(op.kind in _ALWAYS_RIGHT for op in sources) and all(each.guard.constant == 1 for each in around):
        return copy[loop.guard]
    return reduce(copy.b.and_, (copy.reaches(each, 0) for each in around), copy[loop.guard])


class Reorderer(Rewriter):
    def __init__(self, function: Function, sunk: Collection[Loop], distributed: Collection[Loop]) -> None:
        super().__init__(function.span)
        self.sunk, self.distributed = sunk, distributed

    def loop(self, loop: Loop) -> None:
        if loop in self.sunk:
            chain = _chain(loop)
            with ExitStack() as stack:
                for each in (*chain[1:], loop):
                    new = self.blank_copy(each)
                    new.guard = guard_outside(self, each, [loop] if each is not loop else [])
                    stack.enter_context(self.copy_loop(each, new))
                self.block(list(operations(loop.body)))
        elif loop in self.distributed:
            for inner in _inner_loops(loop):
                with self.copy_loop(loop):
                    self.block([node for node in loop.body if isinstance(node, Op) or node is inner])
        else:
            super().loop(loop)
