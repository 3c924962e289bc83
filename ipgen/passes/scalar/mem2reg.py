"""Promotion of memory to registers, for on-chip arrays that are tiny or indexed by constants. A RAM would cost more.

t[0] = x; t[1] = y; z = t[k]    ->    z = y if k else x
"""

from collections import Counter
from dataclasses import replace

from ipgen.analysis.affine import place_of
from ipgen.ir.attributes import Storage, initial_word
from ipgen.ir.levels import Level
from ipgen.ir.nodes import Block, Carry, Function, Kind, Loop, Op, operations
from ipgen.ir.rewriter import Rewriter
from ipgen.ir.types import Range
from ipgen.passes.base import Context, compiler_pass

_MAX_REGISTERS = 1024
# A run-time index costs a multiplexer input or a decoder output for each element. These many are worth paying for.
_FREE_INPUTS = 32
_INPUTS_PER_CONSTANT_ACCESS = 8


@compiler_pass(Level.LOOPS, Level.UNITS, across_stages=True)
def mem2reg(function: Function, context: Context) -> Function:
    chosen = _worth_promoting(function)
    context.registers += chosen
    return _Promoter(function, chosen).function(function) if chosen else function


def _worth_promoting(function: Function) -> list[Storage]:
    accesses = [op for op in operations(function.body) if op.kind in (Kind.GET, Kind.SET)]
    constant = Counter(op.storage for op in accesses if op.operands[-1].kind is Kind.CONST)
    chosen = []
    for storage, count in Counter(op.storage for op in accesses).items():
        inputs = (count - constant[storage]) * storage.depth
        allowance = _FREE_INPUTS + _INPUTS_PER_CONSTANT_ACCESS * constant[storage]
        if storage.depth <= _MAX_REGISTERS and inputs <= allowance and not storage.pinned:
            chosen.append(storage)
    return chosen


class _Promoter(Rewriter):
    """`contents` has the value of each element at the point that the copy has reached."""

    def __init__(self, function: Function, chosen: list[Storage]) -> None:
        super().__init__(function.span)
        self.contents = {storage: [self.b.value(0)] * storage.depth for storage in chosen}

    def function(self, function: Function) -> Function:
        """Each element of a State that the kernel may write goes from launch to launch."""
        b = self.b
        for storage, elements in self.contents.items():
            if storage.initial:
                elements[:] = (b.value(initial_word(storage, at)) for at in range(storage.depth))
        kept = {}
        for storage, at in () if function.autorun else self._written_in(function.body):
            if storage.persistent:
                current = b.leaf(Kind.INPUT, Range.of_bits(storage.width), _name(storage, at))
                kept[storage, at] = Carry(current, self.contents[storage][at], current, current)
                self.contents[storage][at] = current
        made = super().function(function)
        carries = [replace(carry, next=self.contents[storage][at]) for (storage, at), carry in kept.items()]
        return replace(made, carries=made.carries + carries)

    def op(self, op: Op) -> Op:
        storage = place_of(op)
        if not isinstance(storage, Storage) or storage not in self.contents:
            return self.copy(op)
        b = self.b
        elements = self.contents[storage]
        if op.kind is Kind.GET:
            return b.pick(elements, self[op.operands[-1]])
        data = self[op.operands[1]]
        for position in _may_write(op):
            enable = self[op.guard]
            if op.kind is Kind.SET:
                enable = b.and_(enable, b.eq(self[op.operands[-1]], position))
            elements[position] = b.select(enable, data, elements[position])
        return b.value(0)

    def loop(self, loop: Loop) -> None:
        """Each element that the loop may write becomes a carried variable."""
        new = self.blank_copy(loop)
        carries: dict[tuple[Storage, int], Carry] = {}
        for storage, at in self._written_in(loop.body):
            init = self.contents[storage][at]
            carries[storage, at] = self.b.carry(new, init, Range.of_bits(storage.width), _name(storage, at))
        with self.copy_loop(loop, new):
            for (storage, at), carry in carries.items():
                self.contents[storage][at] = carry.current
            self.block(loop.body)
            for (storage, at), carry in carries.items():
                self.b.set_next(carry, self.contents[storage][at])
        for (storage, at), carry in carries.items():
            self.contents[storage][at] = carry.final

    def _written_in(self, block: Block) -> list[tuple[Storage, int]]:
        writes = [op for op in operations(block) if op.kind in (Kind.SET, Kind.FILL) and op.attr in self.contents]
        return list(dict.fromkeys((op.storage, at) for op in writes for at in _may_write(op)))


def _name(storage: Storage, at: int) -> str:
    return storage.name if storage.persistent and storage.depth == 1 else f"{storage.name}[{at}]"


def _may_write(write: Op) -> range:
    """The elements that a SET or FILL may change."""
    if write.kind is Kind.FILL:
        return range(write.storage.depth)
    index = write.operands[-1].type
    return range(max(index.lo, 0), min(index.hi + 1, write.storage.depth))
