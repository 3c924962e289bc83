"""Whether a kernel can tell that its work-items ran in another order than the defined one."""

from collections.abc import Iterator
from itertools import combinations_with_replacement

from ipgen.analysis.affine import Affine
from ipgen.analysis.guards import implies
from ipgen.ir.nodes import GUARDED, Access, Block, Function, Kind, Loop, Op, Storage, operations
from ipgen.passes.ndrange.uniformity import has_barrier, is_item_id, spread

_Open = set[tuple[Op, frozenset[Op]]]  # accesses of the current phase, each with the guards of the barriers since


def may_ignore_groups(function: Function) -> bool:
    """Whether one plain loop over each dimension of the whole range will do."""
    assert function.grid is not None
    ids = [op.attr[0] for op in operations(function.body) if op.kind is Kind.ITEM]
    if function.grid.grouped or any(name != "global_id" for name in ids):
        return False
    if len(function.grid.global_size) == 1:
        return True
    conflicts = _Conflicts(function, rows_may_overlap=True)
    return not any(conflicts.between(a, b) for a, b in combinations_with_replacement(_accesses(function.body), 2))


def may_split_anywhere(function: Function) -> bool:
    """Whether items may also wait for each other at the ends of a loop with barriers, and at a skipped barrier."""
    conflicts = _Conflicts(function, rows_may_overlap=False)
    safe = True

    def flow(block: Block, earlier: _Open) -> _Open:
        nonlocal safe
        segment: _Open = set()
        for node in block:
            if not has_barrier(node):
                guard = (
                    node.guard if isinstance(node, Loop) or (isinstance(node, Op) and node.kind in GUARDED) else None
                )
                for op in _accesses([node]):
                    segment.add((op, frozenset()))
                    guards[op] = guard or op.guard
                    safe &= not any(conflicts.between(old, op) for old, _ in _unless(earlier, guards[op]))
                continue
            earlier, segment = earlier | segment, set()
            if isinstance(node, Loop):
                first = flow(node.body, _unless(earlier, node.guard))
                later = flow(node.body, {(op, frozenset()) for op, _ in _unless(first, node.again)})
                may_skip = node.guard.constant != 1 or (node.trips is not None and node.trips.type.lo < 1)
                earlier = {(op, frozenset()) for op, _ in first | later} | (earlier if may_skip else set())
            elif isinstance(node, Op):
                left = [(op, passed) for op, passed in earlier if not _follows(guards[op], node.guard, op in block)]
                earlier = {(op, passed | {node.guard}) for op, passed in left}
        return earlier | segment

    guards: dict[Op, Op] = {}
    flow(function.body, set())
    return safe


def _follows(guard: Op, barrier: Op, same_block: bool) -> bool:
    return barrier.constant == 1 or (same_block and implies(guard, barrier))


def _unless(accesses: _Open, condition: Op) -> _Open:
    """Those that no barrier is sure to have closed, if `condition` holds."""
    return {(op, passed) for op, passed in accesses if not any(implies(condition, guard) for guard in passed)}


def _accesses(block: Block) -> Iterator[Op]:
    """The effects that other items can see, or that can see theirs."""
    for op in operations(block):
        private = isinstance(op.attr, Storage) and not op.attr.shared
        if op.kind in GUARDED and op.kind is not Kind.BARRIER and not private:
            yield op


class _Conflicts:
    def __init__(self, function: Function, rows_may_overlap: bool) -> None:
        assert function.grid is not None
        self.may_alias, self.rows_may_overlap = function.may_alias, rows_may_overlap
        self.dimensions = len(function.grid.global_size)
        self.sites = Affine(function.body).sites
        inputs = {op: op.operands for op in operations(function.body)}
        leaves = [x for op in inputs for x in op.operands if x.kind in (Kind.INDEX, Kind.CARRIED, Kind.FINAL)]
        self.unsteady = spread([*leaves, *(op for op in inputs if op.kind in GUARDED or is_item_id(op))], inputs)

    def between(self, a: Op, b: Op) -> bool:
        """Whether it matters which of two items does its access first."""
        if a.kind in (Kind.LOAD, Kind.GET) and b.kind in (Kind.LOAD, Kind.GET):
            return False
        first, second = (op.attr.array if isinstance(op.attr, Access) else op.attr for op in (a, b))
        if first != second:
            return self.may_alias and isinstance(a.attr, Access) and isinstance(b.attr, Access)
        if a not in self.sites or b not in self.sites:
            return True
        own = self._element(a)
        return own is None or own != self._element(b)

    def _element(self, op: Op) -> object:
        """The subscripts, if they give each item an element of its own."""
        subscripts = self.sites[op].subscripts[: -1 if isinstance(op.attr, Access) else None]
        told_apart = set()
        for subscript in subscripts:
            strides = []
            for atoms, factor in subscript.terms.items():
                match [atom for atom in atoms if atom in self.unsteady]:
                    case []:
                        continue
                    case [atom] if is_item_id(atom) and len(atoms) == 1:
                        strides.append(abs(factor))
                        told_apart.add(atom.attr[1])
                    case _:
                        return None
            # On chip, `tile[y, x]` is `y * width + x` with `x` below the width.
            flattened = isinstance(op.attr, Storage) and not self.rows_may_overlap
            if len(strides) > (len(set(strides)) if flattened else 1):
                return None
        return subscripts if len(told_apart) == self.dimensions else None
