"""Legality: whether a kernel can tell that its work-items ran in another order than the defined one."""

from collections.abc import Iterator
from functools import reduce
from itertools import combinations_with_replacement
from operator import or_

from ipgen.analysis.affine import Affine
from ipgen.analysis.graphs import spread
from ipgen.analysis.guards import implies, literals
from ipgen.analysis.polynomial import Poly
from ipgen.ir.attributes import Access, Channel, ItemId, LiveRegister, Storage
from ipgen.ir.nodes import Block, Function, Kind, Loop, Op, operations
from ipgen.ir.ops import GUARDED, LEAVES
from ipgen.ir.types import Range
from ipgen.limits import MAX_WRAPPING_EXTENT
from ipgen.passes.loops.ndrange.uniformity import has_barrier, is_item_id, is_private

# The accesses that no barrier is sure to have followed, each with the guards of the barriers that may have.
_Pending = set[tuple[Op, frozenset[Op]]]


def may_ignore_groups(function: Function) -> bool:
    """Whether one plain loop over each dimension of the whole range will do."""
    assert function.grid is not None
    ids = [op.attr_as(ItemId).name for op in operations(function.body) if op.kind is Kind.ITEM]
    if function.grid.grouped or any(name != "global_id" for name in ids):
        return False
    if len(function.grid.global_size) == 1:
        return True
    conflicts = _Conflicts(function, rows_may_overlap=True)
    pairs = combinations_with_replacement(_shared_accesses(function.body), 2)
    return not any(conflicts.between(a, b) for a, b in pairs)


def may_split_anywhere(function: Function) -> bool:
    """Whether items may also wait for each other at the ends of a loop with barriers, and at a skipped barrier."""
    flow = _PendingAccesses(function)
    flow.through(function.body, set())
    return not flow.conflict_found


class _PendingAccesses:
    """A forward dataflow analysis. It looks for a conflict between two regions that no barrier is sure to separate."""

    def __init__(self, function: Function) -> None:
        self.conflicts = _Conflicts(function, rows_may_overlap=False)
        self.conflict_found = False
        self.guards: dict[Op, Op] = {}  # of each access, or of the loop in its region that holds it

    def through(self, block: Block, earlier: _Pending) -> _Pending:
        """What is pending after `block`, given what is before it."""
        region: _Pending = set()
        for node in block:
            if not has_barrier(node):
                for op in _shared_accesses([node]):
                    self._check(op, node.guard if isinstance(node, Loop) else op.guard, earlier)
                    region.add((op, frozenset()))
                continue
            earlier = earlier | region
            region = set()
            if isinstance(node, Loop):
                earlier = self._through_loop(node, earlier)
            elif isinstance(node, Op):
                earlier = self._through_barrier(node, block, earlier)
        return earlier | region

    def _check(self, access: Op, guard: Op, earlier: _Pending) -> None:
        self.guards[access] = guard
        if any(self.conflicts.between(old, access) for old, _ in _pending_if(guard, earlier)):
            self.conflict_found = True

    def _through_loop(self, loop: Loop, earlier: _Pending) -> _Pending:
        """The first iteration, and then one that stands for all the others."""
        first = self.through(loop.body, _pending_if(loop.guard, earlier))
        later = self.through(loop.body, _without_guards(_pending_if(loop.again, first)))
        pending = _without_guards(first | later)
        may_skip = loop.guard.constant != 1 or (loop.trips is not None and loop.trips.type.lo < 1)
        return pending | earlier if may_skip else pending

    def _through_barrier(self, barrier: Op, block: Block, earlier: _Pending) -> _Pending:
        if barrier.guard.constant == 1:
            return set()
        # An access that stands after the barrier is from an earlier iteration, when the guard may have been another.
        steady = not self.conflicts.affine.nests.get(barrier.guard)
        comparable = block if steady else block[: block.index(barrier)]
        pending: _Pending = set()
        for op, passed in earlier:
            followed = op in comparable and implies(self.guards[op], barrier.guard)
            if not followed:
                pending.add((op, passed | {barrier.guard}))
        return pending


def _pending_if(condition: Op, accesses: _Pending) -> _Pending:
    """Those that are still pending where `condition` holds."""
    return {(op, passed) for op, passed in accesses if not any(implies(condition, guard) for guard in passed)}


def _without_guards(accesses: _Pending) -> _Pending:
    """A barrier's guard says nothing outside its own iteration."""
    return {(op, frozenset()) for op, _ in accesses}


def _shared_accesses(block: Block) -> Iterator[Op]:
    """The effects that other items can see, or that can see theirs."""
    for op in operations(block):
        if op.kind in GUARDED and op.kind is not Kind.BARRIER and not is_private(op):
            yield op


def _fixed_ids(op: Op) -> dict[Op, Poly]:
    """The ids that the guard fixes, as `if item.local_id(0) == 0` does."""
    tests = (bit.operands for bit, holds in literals(op.guard) if holds and bit.kind is Kind.EQ)
    return {x: Poly.of(y.integer) for x, y in tests if is_item_id(x) and y.kind is Kind.CONST}


class _Conflicts:
    """A dependence test between the accesses of different work-items."""

    def __init__(self, function: Function, rows_may_overlap: bool) -> None:
        assert function.grid is not None
        self.may_alias, self.hands_over = function.may_alias, function.hands_over
        self.rows_may_overlap = rows_may_overlap
        self.dimensions = len(function.grid.global_size)
        self.affine = Affine(function.body)
        self.sites = self.affine.sites
        # The values that may differ from one item, or one iteration, to another.
        inputs = {op: op.operands for op in operations(function.body)}
        of_loops = [x for x in self.affine.nests if isinstance(x, Op) and x.kind in LEAVES]
        of_items = [op for op in inputs if op.kind in GUARDED or is_item_id(op)]
        self.varying = spread(of_loops + of_items, inputs)

    def between(self, a: Op, b: Op) -> bool:
        """Whether it matters which of two items does its access first."""
        if a.kind in (Kind.LOAD, Kind.GET) and b.kind in (Kind.LOAD, Kind.GET):
            return False
        if self.hands_over and {type(a.attr), type(b.attr)} == {Access, Channel}:
            return True
        if _target(a) != _target(b):
            return self.may_alias and isinstance(a.attr, Access) and isinstance(b.attr, Access)
        if a not in self.sites or b not in self.sites:
            return True
        if self._by_one_item(a, b):
            return False
        return not (self._owns_element(a, b) or self._owns_element(b, a))

    def _by_one_item(self, a: Op, b: Op) -> bool:
        ids = _fixed_ids(a)
        return ids == _fixed_ids(b) and len({op.attr_as(ItemId).dimension for op in ids}) == self.dimensions

    def _owns_element(self, own: Op, other: Op) -> bool:
        """Whether `own` gives each item an element of its own, and any item that does `other` touches just its own."""
        ids = _fixed_ids(other)
        mine = [subscript.substitute(ids) for subscript in self._subscripts(own)]
        theirs = [subscript.substitute(ids) for subscript in self._subscripts(other)]
        return mine == theirs and self._is_injective(own, other)

    def _subscripts(self, op: Op) -> tuple[Poly, ...]:
        """Without the byte within the element."""
        subscripts = self.sites[op].subscripts
        return subscripts[:-1] if isinstance(op.attr, Access) else subscripts

    def _is_injective(self, op: Op, other: Op) -> bool:
        """Whether the subscripts of `op` differ for any two items that do `op` or `other`."""
        flattened = isinstance(op.attr, Storage) and not self.rows_may_overlap
        dimensions = set()
        for subscript in self._subscripts(op):
            by_id = self._strides(subscript)
            if by_id is None:
                return False
            strides = list(by_id.values())
            distinct = self._keeps_to_rows(by_id, op, other) if flattened else len(strides) <= 1
            if not distinct or self._may_wrap_round(op, max(strides, default=0)):
                return False
            dimensions.update(item_id.attr_as(ItemId).dimension for item_id in by_id)
        return len(dimensions) == self.dimensions

    def _keeps_to_rows(self, strides: dict[Op, int], *accesses: Op) -> bool:
        """Whether each id's stride exceeds all that shorter ones can add, as in `y * width + x` with `x < width`."""
        reach = 0
        for item_id in sorted(strides, key=strides.__getitem__):
            if strides[item_id] <= reach:
                return False
            values = reduce(or_, (self._values(item_id, op) for op in accesses))
            reach += strides[item_id] * (values.hi - values.lo)
        return True

    def _values(self, item_id: Op, op: Op) -> Range:
        """Those of an id, among the items that make an on-chip access."""
        if fixed := _fixed_ids(op).get(item_id):
            return Range(fixed.offset, fixed.offset)
        return self.affine.assumed(op.operands[-1]).get(item_id, item_id.type)

    def _strides(self, subscript: Poly) -> dict[Op, int] | None:
        """How far each id moves the subscript. None if it varies in any other way."""
        strides = {}
        for atoms, factor in subscript.terms.items():
            if not any(atom in self.varying for atom in atoms):
                continue
            atom, *others = atoms
            if others or not is_item_id(atom):
                return None
            strides[atom] = abs(factor)
        return strides

    def _may_wrap_round(self, op: Op, stride: int) -> bool:
        """Whether a subscript in fixed-width arithmetic may bring two items to one element."""
        bits = self.sites[op].wrap_bits
        if not bits or stride * MAX_WRAPPING_EXTENT < 1 << bits:
            return False
        valid_for_all = op.guard.constant == 1 and stride < MAX_WRAPPING_EXTENT
        return not valid_for_all


def _target(op: Op) -> object:
    """Pipes and registers are all one, since whoever is at their other ends can see the order between any two."""
    if isinstance(op.attr, Channel | LiveRegister):
        return Channel
    return op.array if isinstance(op.attr, Access) else op.kind if op.kind is Kind.PRINT else op.attr
