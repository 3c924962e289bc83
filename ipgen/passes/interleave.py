"""Under `reassociate`, lets a float sum take a new term in every cycle although an addition takes several.

With L a power of two, sum[i] = sum[i - L] + (x[i] + ... + x[i - L + 1]). The window is log2(L) additions that feed
only forward, and the one addition that feeds itself now has L iterations to finish. Products go the same way.
"""

from itertools import zip_longest

import numpy as np

from ipgen.ir.nodes import Block, Carry, Kind, Loop, Op, operations
from ipgen.ir.rewriter import LoopRewriter
from ipgen.ir.types import BIT, Range
from ipgen.passes.cleanup import replace_loop

Sum = tuple[Op, tuple[Op, ...]]  # whether the variable's old value is a term, and the other terms


def interleave(loop: Loop, kind: Kind, lag: int) -> Block:
    """`kind` is FADD or FMUL."""
    return replace_loop(_Interleaver(loop, kind, lag))


class _Interleaver(LoopRewriter):
    def __init__(self, loop: Loop, kind: Kind, lag: int) -> None:
        super().__init__(loop)
        self.kind, self.lag = kind, lag
        self.new = self.blank_loop(loop, None, self[loop.guard])

    def loop(self, loop: Loop) -> None:
        with self.copy_loop(loop, self.new):
            self.block(loop.body)
            totals = {carry.next: total for carry in loop.carries if (total := self._total(loop, carry))}
            self.values.update(totals)

    def _neutral(self, width: int) -> int:
        return int(np.array(self.kind is Kind.FMUL, f"f{width // 8}").view(f"u{width // 8}"))

    def _total(self, loop: Loop, carry: Carry) -> Op | None:
        b, width = self.b, carry.current.type.width
        if width not in (32, 64) or carry.distance > 1:
            return None
        neutral = self._neutral(width)
        sums: dict[Op, Sum | None] = {carry.current: (b.value(1), ())}  # None: depends on it in another way
        addition = None
        for op in operations(loop.body):
            if any(operand in sums for operand in op.operands):
                sums[op] = self._as_sum(op, sums, neutral)
                addition = op if op.kind is self.kind and sums[op] else addition
        if addition is None or (found := sums.get(carry.next)) is None:
            return None
        b.span, (keeps, terms) = addition.span, found
        age = b.carry(self.new, 0, Range(0, self.lag), "age")  # iterations since the sum began
        since = b.select(keeps, age.current, 0)
        b.set_next(age, b.op(Kind.MIN, b.add(since, 1), self.lag))
        if carry.init.constant != neutral:
            fresh = b.carry(self.new, 1, BIT)
            b.set_next(fresh, 0)
            terms += (b.select(b.and_(fresh.current, keeps), self[carry.init], neutral),)

        while len(terms) > 1:
            pairs = zip(terms[::2], terms[1::2], strict=False)
            terms = (*(b.op(self.kind, x, y, attr=width) for x, y in pairs), *terms[len(terms) & ~1 :])
        (total,) = terms or (b.value(neutral),)
        for distance in (1 << level for level in range(self.lag.bit_length())):
            earlier = b.carry(self.new, 0, Range.of_bits(width), carry.current.name)
            longer = b.op(self.kind, total, b.select(b.lt(since, distance), neutral, earlier.current), attr=width)
            earlier.distance, earlier.next = distance, longer if distance == self.lag else total
            total = longer
        return total

    def _as_sum(self, op: Op, sums: dict[Op, Sum | None], neutral: int) -> Sum | None:
        b = self.b
        parts = [sums.get(x, (b.value(0), () if x.constant == neutral else (self[x],))) for x in op.operands]
        dependent = [x in sums for x in op.operands]
        if op.kind is Kind.ASSUME:
            return parts[0]
        if op.kind is self.kind and not all(dependent) and parts[0] and parts[1]:
            old, other = (parts[0], parts[1]) if dependent[0] else (parts[1], parts[0])
            return old[0], old[1] + other[1]
        if op.kind is Kind.SELECT and not dependent[0] and parts[1] and parts[2]:
            condition, (x_keeps, x_terms), (y_keeps, y_terms) = self[op.operands[0]], parts[1], parts[2]
            terms = (b.select(condition, x, y) for x, y in zip_longest(x_terms, y_terms, fillvalue=neutral))
            return b.select(condition, x_keeps, y_keeps), tuple(terms)
        return None
