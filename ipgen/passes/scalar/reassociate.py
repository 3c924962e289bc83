"""Tree-height reduction: rebuilds each chain of one associative operation as a tree, in which late values join last.

    ((s + a) + b) + c    ->    s + ((a + b) + c), where a loop carries s

A predicated update would break such a chain, so the predicate first moves into the term:

    s + a if p else s    ->    s + (a if p else 0)
"""

import heapq
from dataclasses import dataclass
from typing import NamedTuple

from ipgen.analysis.uses import count_uses
from ipgen.ir.levels import Level
from ipgen.ir.nodes import Block, Function, Kind, Loop, Op, walk
from ipgen.ir.ops import PURE
from ipgen.ir.rewriter import Rewriter
from ipgen.passes.base import Context, compiler_pass

_MODULAR = frozenset({Kind.ADD, Kind.XOR, Kind.OR, Kind.AND})  # low bits of the result need only low bits of operands
_ASSOCIATIVE = _MODULAR | {Kind.MIN, Kind.MAX}
_CASTS = (Kind.WRAP, Kind.ASSUME)
_WIRING = (*_CASTS, Kind.SHL, Kind.SHR, Kind.CONST)
_MAX_CHAIN = 4096  # values

# A value's rank says how late it is ready, in operations.
_LOOP_RANK = 1 << 20  # for each loop around it, so that invariants join first and can be hoisted
_CARRIED_RANK = 1 << 10  # on top of that for a carried variable, so that it joins last and its cycle is short


@compiler_pass(Level.LOOPS, Level.UNITS)
def reassociate(function: Function, _: Context) -> Function:
    function = _PredicateSinker(function).function(function)
    return _Balancer(function).function(function)


def _peel_casts(value: Op) -> tuple[list[Op], Op]:
    """The WRAPs and ASSUMEs round a value, the outermost first, and what is inside them."""
    casts = []
    while value.kind in _CASTS:
        casts.append(value)
        value = value.operands[0]
    return casts, value


def _is_transparent(cast: Op, kind: Kind, width: int | None) -> bool:
    """Whether an operand of `kind` can do without this WRAP or ASSUME, if only `width` bits of the result matter.

    An ASSUME that does not hold spoils a whole sum, so a sum can drop it. Other operations can hide the bad value, as
    in `1 | x`, and then rely on its being cut to the bits of its type.
    """
    if cast.kind is Kind.ASSUME and kind in (Kind.ADD, Kind.SUB):
        return True
    return cast.kind in _CASTS and width is not None and cast.type.width >= width


def _without_transparent_casts(value: Op, kind: Kind, width: int | None) -> Op:
    while _is_transparent(value, kind, width):
        value = value.operands[0]
    return value


def _chain_kind(op: Op) -> Kind:
    """A difference is a link in a chain of sums."""
    return Kind.ADD if op.kind is Kind.SUB else op.kind


def _dependents_of_carries(function: Function) -> set[Op]:
    found: set[Op] = set()
    for node in walk(function.body):
        if isinstance(node, Loop):
            found.update(carry.current for carry in node.carries)
        elif isinstance(node, Op) and not found.isdisjoint(node.operands):
            found.add(node)
    return found


class _PredicateSinker(Rewriter):
    """Turns the SELECTs that depend on a carried variable into associative operations, where it can."""

    def __init__(self, function: Function) -> None:
        super().__init__(function.span)
        self.carried = _dependents_of_carries(function)

    def op(self, op: Op) -> Op:
        new = self.copy(op)
        if op not in self.carried or new.kind is not Kind.SELECT:
            return new
        condition, if_set, if_clear = new.operands
        better = (
            self._min_or_max(condition, if_set.unassumed, if_clear.unassumed)
            or self._sunk(condition, if_set, if_clear.unassumed)
            or self._sunk(self.b.not_(condition), if_clear, if_set.unassumed)
        )
        return self.b.assume(better, new.type) if better else new

    def _min_or_max(self, condition: Op, if_set: Op, if_clear: Op) -> Op | None:
        if condition.kind is not Kind.LT:
            return None
        compared = tuple(operand.unassumed for operand in condition.operands)
        if compared == (if_set, if_clear):
            return self.b.op(Kind.MIN, if_set, if_clear)
        if compared == (if_clear, if_set):
            return self.b.op(Kind.MAX, if_set, if_clear)
        return None

    def _sunk(self, predicate: Op, updated: Op, kept: Op) -> Op | None:
        """`updated if predicate else kept` as one operation on `kept`, if `updated` is one."""
        casts, update = _peel_casts(updated)
        if kept.kind is Kind.CONST or _chain_kind(update) not in _ASSOCIATIVE:
            return None
        # The wraps will apply under a false predicate too, and must then change nothing.
        wraps = [cast.range for cast in casts if cast.kind is Kind.WRAP]
        if wraps and (not kept.type.within(wraps[0]) or any(wrap.width < wraps[0].width for wrap in wraps)):
            return None

        # The low bits of a modular result do not depend on how its operands were wrapped on the way.
        width = wraps[0].width if wraps and _chain_kind(update) in _MODULAR else None
        bare = _without_transparent_casts(kept, update.kind, width)
        left, right = update.operands
        if _without_transparent_casts(left, update.kind, width) is bare:
            term = right
        elif _without_transparent_casts(right, update.kind, width) is bare and update.kind is not Kind.SUB:
            term = left
        else:
            return None

        # `kept` will be used under a true predicate too, where an ASSUME inside it may not hold.
        if any(cast.kind is Kind.ASSUME for cast in _peel_casts(kept)[0] if cast not in _peel_casts(bare)[0]):
            kept = bare

        b = self.b
        neutral = {Kind.AND: -1, Kind.MIN: kept.type.hi, Kind.MAX: kept.type.lo}.get(update.kind, 0)
        result = b.op(update.kind, kept, b.select(predicate, term, neutral))
        for wrap in reversed(wraps):
            result = b.op(Kind.WRAP, result, attr=wrap)
        return result


@dataclass(frozen=True)
class _Chain:
    kind: Kind
    leaves: list[tuple[Op, bool]]  # each with whether it is subtracted


class _ChainFinder:
    """`chains` has each chain of three or more leaves, by the operation at its end."""

    def __init__(self, function: Function) -> None:
        self.uses = count_uses(function.body)
        self.uses.update(function.outputs)
        self.carried = _dependents_of_carries(function)
        self.next_values: dict[Op, Op] = {}  # of carried variables, with and without their casts: what is inside
        self.absorbed: set[Op] = set()  # links that nothing outside their chain uses
        self.chains: dict[Op, _Chain] = {}

        nested = [node for node in walk(function.body) if not isinstance(node, Op)]
        for carry in (carry for node in nested if isinstance(node, Loop) for carry in node.carries):
            casts, core = _peel_casts(carry.next)
            self.next_values.update(dict.fromkeys([*casts, core], core))
        for block in (function.body, *(node.body for node in nested)):
            self._search(block)

    def _search(self, block: Block) -> None:
        ops = [node for node in block if isinstance(node, Op)]
        in_block = set(ops)
        for op in reversed(ops):
            if op not in self.absorbed and (chain := self._chain(op, in_block)):
                self.chains[op] = chain

    def _chain(self, root: Op, in_block: set[Op]) -> _Chain | None:
        top = root.operands[0] if root.kind is Kind.WRAP else root
        kind = _chain_kind(top)
        is_condition = kind is not Kind.ADD and top.type.width == 1  # later analyses read the shape of guards
        if kind not in _ASSOCIATIVE or is_condition:
            return None
        # Inner wraps can go when the whole is wrapped at least as narrowly.
        width = root.range.width if root is not top and kind in _MODULAR else None

        leaves = []
        pending = [(top, False)]
        visited = 0
        while pending:
            value, negative = pending.pop()
            visited += 1
            may_open = value in in_block and visited <= _MAX_CHAIN and self._may_regroup(value, root)
            if may_open and _chain_kind(value) is kind:
                left, right = value.operands
                pending.append((left, negative))
                pending.append((right, negative ^ (value.kind is Kind.SUB)))
            elif may_open and _is_transparent(value, kind, width) and _chain_kind(_peel_casts(value)[1]) is kind:
                pending.append((value.operands[0], negative))
            else:
                leaves.append((value, negative))
                continue
            if self.uses[value] == 1:
                self.absorbed.add(value)
        return _Chain(kind, leaves) if len(leaves) > 2 else None

    def _may_regroup(self, link: Op, root: Op) -> bool:
        """A partial result with other users would be computed twice. Only a shorter recurrence is worth that.

        Another variable's next value ends a recurrence of its own, which the scheduler can put in an earlier stage.
        """
        own = self.next_values.get(root)
        on_recurrence = own is not None and link in self.carried and self.next_values.get(link, own) is own
        return link is root or self.uses[link] <= 1 or on_recurrence


class _Subtree(NamedTuple):
    rank: int
    order: int  # breaks ties
    value: Op
    negative: bool


class _Balancer(Rewriter):
    """Joins the two subtrees of the lowest rank until one is left, as Huffman's algorithm does."""

    def __init__(self, function: Function) -> None:
        super().__init__(function.span)
        self.chains = _ChainFinder(function).chains
        self.ranks: dict[Op, int] = {}
        self.loop_rank = 0  # of a value that is made afresh in the loop that is being copied

    def loop(self, loop: Loop) -> None:
        self.loop_rank += _LOOP_RANK
        with self.copy_loop(loop) as new:
            self.ranks[new.index] = self.loop_rank
            self.ranks.update((carry.current, self.loop_rank + _CARRIED_RANK) for carry in new.carries)
            self.block(loop.body)
        self.loop_rank -= _LOOP_RANK
        self.ranks.update((carry.final, self.loop_rank) for carry in new.carries)

    def op(self, op: Op) -> Op:
        if op not in self.chains:
            return self._ranked(self.copy(op))
        total = self._tree(self.chains[op])
        if op.kind is Kind.WRAP:
            total = self._ranked(self.b.op(Kind.WRAP, total, attr=op.attr))
        return self._ranked(self.b.assume(total, op.type))

    def _tree(self, chain: _Chain) -> Op:
        heap: list[_Subtree] = []
        for order, (leaf, negative) in enumerate(chain.leaves):
            heapq.heappush(heap, _Subtree(self.ranks.get(self[leaf], 0), order, self[leaf], negative))
        while len(heap) > 1:
            first = heapq.heappop(heap)
            second = heapq.heappop(heap)
            heapq.heappush(heap, self._join(chain.kind, first, second))
        [whole] = heap
        return self._ranked(self.b.sub(0, whole.value)) if whole.negative else whole.value

    def _join(self, kind: Kind, x: _Subtree, y: _Subtree) -> _Subtree:
        if x.negative == y.negative:
            value = self.b.op(kind, x.value, y.value)
        elif x.negative:
            value = self.b.sub(y.value, x.value)
        else:
            value = self.b.sub(x.value, y.value)
        return _Subtree(self.ranks[self._ranked(value)], x.order, value, x.negative and y.negative)

    def _ranked(self, value: Op) -> Op:
        """Notes the rank of a new value, and gives that value back."""
        if value not in self.ranks:
            is_effect = value.kind not in PURE and bool(value.operands)
            earliest = self.loop_rank if is_effect else 0
            ready = max([earliest, *(self.ranks.get(operand, 0) for operand in value.operands)])
            self.ranks[value] = ready if value.kind in _WIRING else ready + 1
        return value
