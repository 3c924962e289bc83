"""Makes IR. Pure operations are typed, simplified and shared as they are made, so every pass gets that for free."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager

from ipgen.errors import Span
from ipgen.ir.nodes import MAX_ITERATIONS, Attribute, Block, Carry, Kind, Loop, Op, index_range
from ipgen.ir.ops import COMMUTATIVE, evaluate, result_range
from ipgen.ir.rules import apply_rules, negated
from ipgen.ir.types import NOTHING, Range

__all__ = ["MAX_ITERATIONS", "Builder", "Operand", "negated"]

Operand = Op | int


class Builder:
    """Appends to `block`. New operations get the position in `span`. An integer operand stands for a constant."""

    def __init__(self, span: Span) -> None:
        self.span = span
        self.block: Block = []
        self._constants: dict[int, Op] = {}
        self._known: ChainMap[tuple[object, ...], Op] = ChainMap()  # value numbering, with a map for each open scope

    def value(self, operand: Operand) -> Op:
        """The operand as a value. An input or a loop's variable whose type has one member is that constant."""
        if isinstance(operand, Op):
            settled = operand.kind in (Kind.INPUT, Kind.INDEX, Kind.CARRIED) and operand.type.lo == operand.type.hi
            return self.value(operand.type.lo) if settled else operand
        operand = int(operand)
        if operand not in self._constants:
            self._constants[operand] = Op(Kind.CONST, (), Range(operand, operand), self.span, operand)
        return self._constants[operand]

    def leaf(self, kind: Kind, type: Range, name: str = "") -> Op:
        return Op(kind, (), type, self.span, name=name)

    def op(self, kind: Kind, *operands: Operand, attr: Attribute = None) -> Op:
        """A pure operation, or an existing value that equals it."""
        values = tuple(map(self.value, operands))
        if kind in COMMUTATIVE:
            values = tuple(sorted(values, key=lambda value: (value.kind is Kind.CONST, value.serial)))
        # A table is known by its identity, since hashing all its values would be slow.
        key = (kind, values, id(attr) if kind is Kind.LOOKUP else attr)
        if (known := self._known.get(key)) is not None:
            return known
        if all(value.kind is Kind.CONST for value in values):
            return self.value(evaluate(kind, [value.type.lo for value in values], attr))
        type = result_range(kind, [value.type for value in values], attr)
        if type.lo == type.hi:
            return self.value(type.lo)
        if (simpler := apply_rules(self, kind, values, attr)) is not None:
            return self.value(simpler)
        made = Op(kind, values, type, self.span, attr)
        self._known[key] = made
        self.block.append(made)
        return made

    def effect(
        self, kind: Kind, guard: Operand, *operands: Operand, attr: Attribute = None, type: Range = NOTHING
    ) -> Op:
        """A guarded operation. `type` is its result's."""
        if self.value(guard).constant == 0:
            return self.value(type.lo)
        made = Op(kind, tuple(map(self.value, (guard, *operands))), type, self.span, attr)
        self.block.append(made)
        return made

    @contextmanager
    def scope(self) -> Iterator[Block]:
        """Build into a fresh block, which the caller may place or throw away."""
        outer = self.block
        self.block = []
        self._known = self._known.new_child()
        try:
            yield self.block
        finally:
            self.block = outer
            self._known = self._known.parents

    def new_loop(self, trips: Operand | None, guard: Operand = 1, name: str = "") -> Loop:
        """An empty loop. Give it carries, fill it inside `body`, and set each carry's next value there."""
        count = None if trips is None else self.value(trips)
        index = self.leaf(Kind.INDEX, index_range(count), name)
        return Loop(self.value(guard), count, index, self.value(1), self.span)

    def carry(self, loop: Loop, init: Operand, type: Range, name: str = "") -> Carry:
        """A variable that the caller knows to stay in `type`. Call this outside the loop's body."""
        current = self.leaf(Kind.CARRIED, type, name)
        final = self.leaf(Kind.FINAL, type, name)
        carry = Carry(current, self.assume(init, type), current, final)
        loop.carries.append(carry)
        return carry

    def set_next(self, carry: Carry, value: Operand) -> None:
        carry.next = self.assume(value, carry.current.type)

    @contextmanager
    def body(self, loop: Loop) -> Iterator[Loop]:
        """Build the loop's body, then append the loop."""
        with self.scope() as loop.body:
            yield loop
        self.block.append(loop)

    def add(self, a: Operand, b: Operand) -> Op:
        return self.op(Kind.ADD, a, b)

    def sub(self, a: Operand, b: Operand) -> Op:
        return self.op(Kind.SUB, a, b)

    def mul(self, a: Operand, b: Operand) -> Op:
        return self.op(Kind.MUL, a, b)

    def and_(self, a: Operand, b: Operand) -> Op:
        return self.op(Kind.AND, a, b)

    def or_(self, a: Operand, b: Operand) -> Op:
        return self.op(Kind.OR, a, b)

    def xor(self, a: Operand, b: Operand) -> Op:
        return self.op(Kind.XOR, a, b)

    def not_(self, bit: Operand) -> Op:
        return self.xor(bit, 1)

    def shl(self, a: Operand, count: Operand) -> Op:
        return self.op(Kind.SHL, a, count)

    def shr(self, a: Operand, count: Operand) -> Op:
        return self.op(Kind.SHR, a, count)

    def eq(self, a: Operand, b: Operand) -> Op:
        return self.op(Kind.EQ, a, b)

    def lt(self, a: Operand, b: Operand) -> Op:
        return self.op(Kind.LT, a, b)

    def select(self, condition: Operand, if_set: Operand, if_clear: Operand) -> Op:
        return self.op(Kind.SELECT, condition, if_set, if_clear)

    def wrap(self, x: Operand, width: int, signed: bool = False) -> Op:
        return self.op(Kind.WRAP, x, attr=Range.of_bits(width, signed))

    def assume(self, x: Operand, type: Range) -> Op:
        x = self.value(x)
        if x.constant is not None and not x.type.within(type):
            return self.value(type.lo)
        return self.op(Kind.ASSUME, x, attr=type)

    def field(self, x: Operand, start: int, width: int) -> Op:
        """`width` bits of `x` from bit `start` up, unsigned."""
        return self.wrap(self.shr(x, start), width)

    def tree(self, kind: Kind, values: list[Op], attr: Attribute = None) -> Op:
        """All of `values`, joined pairwise."""
        while len(values) > 1:
            joined = [self.op(kind, x, y, attr=attr) for x, y in zip(values[::2], values[1::2], strict=False)]
            odd_one = values[2 * len(joined) :]
            values = joined + odd_one
        return values[0]

    def pick(self, choices: list[Op], index: Op) -> Op:
        """`choices[index]`, as a tree of SELECTs. Any of them if there is no such choice."""
        if index.constant is not None:
            return choices[index.constant % len(choices)]
        for bit in range((len(choices) - 1).bit_length()):
            pairs = (choices[at : at + 2] for at in range(0, len(choices), 2))
            choices = [self.select(self.field(index, bit, 1), pair[-1], pair[0]) for pair in pairs]
        return choices[0]
