"""Gives the RAMs of a `State` their initial words, in the first launch after a reset, which leaves a RAM as it is.

use(history)    ->    if fresh: history[:] = initial; fresh = False; use(history)
"""

from dataclasses import replace

from ipgen.ir.attributes import Storage, Table
from ipgen.ir.levels import Level
from ipgen.ir.nodes import Carry, Function, Kind, Op, operations
from ipgen.ir.rewriter import Rewriter
from ipgen.ir.types import BIT
from ipgen.passes.base import Context, compiler_pass


@compiler_pass(Level.LOOPS, across_stages=True)
def initialize_state(function: Function, _: Context) -> Function:
    rams = [op.attr for op in operations(function.body) if isinstance(op.attr, Storage) and op.attr.initial]
    return _Initializer(function, rams).function(function) if rams else function


class _Initializer(Rewriter):
    def __init__(self, function: Function, rams: list[Storage]) -> None:
        super().__init__(function.span)
        self.blank = {ram: replace(ram, initial=()) for ram in rams}

    def function(self, function: Function) -> Function:
        b = self.b
        fresh = b.value(1) if function.autorun else b.leaf(Kind.INPUT, BIT, "fresh")
        for ram in sorted(self.blank, key=lambda ram: len(ram.initial) > 1):  # neighbouring fills become one loop
            b.span = ram.span
            self._initialize(ram, fresh)
        made = super().function(function)
        if function.autorun:
            return made
        return replace(made, carries=[*made.carries, Carry(fresh, b.value(1), b.value(0), fresh)])

    def _initialize(self, ram: Storage, fresh: Op) -> None:
        b, words = self.b, ram.initial
        if len(words) == 1:
            b.effect(Kind.FILL, fresh, words[0], attr=self.blank[ram])
            return
        loop = b.new_loop(ram.depth, fresh, "element")
        with b.body(loop):
            index = b.op(Kind.MIN, loop.index, len(words) - 1)
            word = b.op(Kind.LOOKUP, index, attr=Table(f"{ram.name}_initial", words))
            b.effect(Kind.SET, 1, word, loop.index, attr=self.blank[ram])

    def op(self, op: Op) -> Op:
        if isinstance(op.attr, Storage) and op.attr in self.blank:
            op = replace(op, attr=self.blank[op.attr])
        return self.copy(op)
