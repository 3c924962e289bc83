"""Dead-store elimination: a write that nothing can see before the next write to its element is merged into that one.

    a[i] = x; if p: a[i] = y    ->    a[i] = y if p else x

Scalar replacement leaves many, such as the `c[i, j] = 0` before a loop whose sum now waits in a register.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from ipgen.analysis.affine import Affine, Site, narrowest_wrap, place_of, subscripts_of
from ipgen.analysis.dependence import distance, may_overlap
from ipgen.analysis.guards import emit_any, implies
from ipgen.ir.attributes import Channel
from ipgen.ir.levels import Level
from ipgen.ir.nodes import Block, Function, Op, loops_in, operations
from ipgen.ir.rewriter import Rewriter
from ipgen.passes.base import Context, compiler_pass

_MAX_MERGED = 16  # accesses to one element. Store coalescing makes less of a long ladder of branches
_MAX_BETWEEN = 64  # accesses to its array that a write may sink past


@compiler_pass(Level.LOOPS)
def merge_overwritten_stores(function: Function, _: Context) -> Function:
    affine = Affine(function.body)
    blocks = [function.body, *(loop.body for loop in loops_in(function.body))]
    earlier = dict(pair for block in blocks for pair in _overwrites(affine, block, function.may_alias))
    return _Merger(function, affine, earlier).function(function) if earlier else function


def _overwrites(affine: Affine, block: Block, may_alias: bool) -> Iterator[tuple[Op, Op]]:
    """Each write that hides an earlier one, with that one."""
    effects: list[Op] = []
    latest: dict[object, int] = {}  # the position among those of the block's last write to each address
    merged: dict[object, list[Site]] = {}  # that write, and those that have sunk into it
    rivals = Counter(site.address for node in block if isinstance(node, Op) and (site := affine.sites.get(node)))
    for node in block:
        if isinstance(node, Op) and (site := affine.sites.get(node)) and site.writes:
            address = site.address
            sinking = merged.get(address, []) if rivals[address] <= _MAX_MERGED else []
            # Each has its own guard, so what one may pass, another may not.
            if sinking and all(_may_sink(affine, each, effects[latest[address] + 1 :], may_alias) for each in sinking):
                yield node, sinking[-1].op
                sinking.append(site)
            else:
                merged[address] = [site]
            latest[address] = len(effects)
        effects += (op for op in operations([node]) if place_of(op) or isinstance(op.attr, Channel))


def _may_sink(affine: Affine, write: Site, past: list[Op], may_alias: bool) -> bool:
    """A pipe may tell another kernel, or the host, that the write has been made."""
    rivals = [op for op in past if (place := place_of(op)) is None or may_overlap(place, write.place, may_alias)]
    return len(rivals) <= _MAX_BETWEEN and all(
        op in affine.sites and distance(affine, write, affine.sites[op], None) is None for op in rivals
    )


class _Merger(Rewriter):
    def __init__(self, function: Function, affine: Affine, earlier: dict[Op, Op]) -> None:
        super().__init__(function.span)
        self.affine = affine
        self.earlier = earlier
        self.hidden = set(earlier.values())

    def op(self, op: Op) -> Op:
        if op in self.hidden:
            return self.b.value(0)
        writes = [op]
        while writes[-1] in self.earlier:
            writes.append(self.earlier[writes[-1]])
        if all(implies(write.guard, op.guard) for write in writes):
            return self.copy(op)
        b = self.b
        data = self[writes[-1].operands[1]]
        for write in reversed(writes[:-1]):
            data = b.select(self[write.guard], self[write.operands[1]], data)
        guard = emit_any(b, (write.guard for write in writes), self.__getitem__)
        return b.effect(op.kind, guard, data, *self._subscripts(writes), attr=op.attr)

    def _subscripts(self, writes: list[Op]) -> list[Op]:
        """Each write's own may rest on its guard."""
        own = subscripts_of(writes[0])
        if all(subscripts_of(write) == own for write in writes):
            return [self[subscript] for subscript in own]
        sites = [self.affine.sites[write] for write in writes]
        wrap_bits = narrowest_wrap(sites)
        return replace(sites[0], wrap_bits=wrap_bits).emit_subscripts(self.b, self.__getitem__)
