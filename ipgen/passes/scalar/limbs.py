"""Carry-chain pipelining: a wide adder becomes narrow ones, each of which takes the carry of the one below.

    s += x    ->    low, carry = add(low, x.low); high += x.high + carry

A variable that such a sum feeds is cut into the same limbs. No limb depends on a higher one, so the scheduler can skew
them, a stage apart, and an accumulator of any width has the cycle of one limb.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import reduce

from ipgen.analysis.widths import built_widths
from ipgen.ir.nodes import Block, Carry, Kind, Loop, Op, walk
from ipgen.ir.rewriter import LoopRewriter, Rewriter
from ipgen.ir.rounding import ceil_div
from ipgen.ir.types import Range
from ipgen.passes.scalar.cleanup import replace_loop

ADDERS = frozenset({Kind.ADD, Kind.SUB})
LIMBWISE = ADDERS | {Kind.AND, Kind.OR, Kind.XOR, Kind.SELECT, Kind.WRAP, Kind.ASSUME}

Limbs = list[Op]  # lowest first. All but the last are unsigned and of one width; the last has the rest, and the sign


def skew_accumulators(loop: Loop, carries: Collection[Carry], bits: int) -> Block:
    """Cuts `carries`, and the sums that follow from them, into limbs of `bits` bits."""
    skewer = _Skewer(loop)
    widths = built_widths([loop], [carry.final for carry in loop.carries])
    skewer.choose([loop], [carry.current for carry in carries], bits, widths)
    return replace_loop(skewer)


class LimbRewriter(Rewriter):
    """Call `choose` first. Each value is also put together again, and DCE drops whichever form is not used."""

    def choose(self, block: Block, roots: Collection[Op], bits: int, widths: Mapping[Op, int]) -> None:
        self.bits = bits
        self.limbs: dict[Op, Limbs] = {}
        self.counts: dict[Op, int] = {}  # of limbs, for each value that is cut
        users = _limbwise_users(block) if roots else {}
        pending = list(roots)
        while pending:
            value = pending.pop()
            if value not in self.counts and widths.get(value, 0) > bits:
                self.counts[value] = ceil_div(widths[value], bits)
                pending += users.get(value, ())

    def op(self, op: Op) -> Op:
        if op not in self.counts:
            return self.copy(op)
        self.limbs[op] = self._limbwise(op, self.counts[op])
        return self.b.assume(self._joined(self.limbs[op]), op.type)

    def loop(self, loop: Loop) -> None:
        cut = [carry for carry in loop.carries if carry.current in self.counts]
        new = self.blank_copy(loop)
        registers = {carry: self._registers(new, carry) for carry in cut}
        with self.copy_loop(loop, new):
            for carry, parts in registers.items():
                self.limbs[carry.current] = [self.b.value(part.current) for part in parts]
                self.values[carry.current] = self.b.assume(self._joined(self.limbs[carry.current]), carry.current.type)
            self.block(loop.body)
            for carry, parts in registers.items():
                for part, limb in zip(parts, self._cut(carry.next, len(parts)), strict=True):
                    self.b.set_next(part, limb)

    def _registers(self, loop: Loop, carry: Carry) -> list[Carry]:
        count = self.counts[carry.current]
        types = [Range.of_bits(self.bits)] * (count - 1) + [self._top(carry.current.type, count)]
        registers = []
        for number, (init, type) in enumerate(zip(self._cut(carry.init, count), types, strict=True)):
            registers.append(self.b.carry(loop, init, type, f"{carry.current.name or 'sum'}_limb{number}"))
            registers[-1].distance = carry.distance
        return registers

    def _top(self, type: Range, count: int) -> Range:
        """The type of the last limb."""
        shift = self.bits * (count - 1)
        return Range(type.lo >> shift, type.hi >> shift)

    def _cut(self, value: Op, count: int) -> Limbs:
        """An old value, as exactly so many limbs."""
        limbs = list(self.limbs.get(value) or [self[value]])
        if len(limbs) > count:
            return [*limbs[: count - 1], self._joined(limbs[count - 1 :])]
        while len(limbs) < count:
            limbs[-1:] = [self.b.wrap(limbs[-1], self.bits), self.b.shr(limbs[-1], self.bits)]
        return limbs

    def _joined(self, limbs: Limbs) -> Op:
        return reduce(lambda high, low: self.b.or_(self.b.shl(high, self.bits), low), reversed(limbs))

    def _limbwise(self, op: Op, count: int) -> Limbs:
        b = self.b
        if op.kind is Kind.SELECT:
            condition, if_set, if_clear = op.operands
            pairs = zip(self._cut(if_set, count), self._cut(if_clear, count), strict=True)
            return [b.select(self[condition], *pair) for pair in pairs]
        *low, top = first = self._cut(op.operands[0], count)
        if op.kind is Kind.WRAP:
            return [*low, b.wrap(top, op.range.width - self.bits * len(low), op.range.signed)]
        if op.kind is Kind.ASSUME:
            return [*low, b.assume(top, self._top(op.type, count))]
        pairs = list(zip(first, self._cut(op.operands[1], count), strict=True))
        return self._ripple(op.kind, pairs) if op.kind in ADDERS else [b.op(op.kind, *pair) for pair in pairs]

    def _ripple(self, kind: Kind, pairs: list[tuple[Op, Op]]) -> Limbs:
        """The carry or the borrow enters as one more low bit, so that each limb is a single adder."""
        b = self.b
        sums = [b.op(kind, *pairs[0])]
        for x, y in pairs[1:]:
            carry = b.field(sums[-1], self.bits, 1)
            doubled = b.or_(b.shl(x, 1), int(kind is Kind.ADD))
            sums.append(b.shr(b.op(kind, doubled, b.or_(b.shl(y, 1), carry)), 1))
        return [*(b.wrap(total, self.bits) for total in sums[:-1]), sums[-1]]


class _Skewer(LimbRewriter, LoopRewriter):
    pass


def _limbwise_users(block: Block) -> dict[Op, list[Op]]:
    """A variable of an innermost loop counts as a user of its next value."""
    users: dict[Op, list[Op]] = defaultdict(list)
    for node in walk(block):
        if isinstance(node, Loop) and node.innermost:
            for carry in node.carries:
                users[carry.next].append(carry.current)
        elif isinstance(node, Op) and node.kind in LIMBWISE:
            for operand in node.operands:
                users[operand].append(node)
    return users
