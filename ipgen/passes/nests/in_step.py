"""What the rewrites share that take several iterations of an outer loop through its body in step."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ipgen.analysis.lockstep import Lockstep
from ipgen.ir.builder import Operand
from ipgen.ir.nodes import Kind, Loop, Op
from ipgen.ir.rewriter import Rewriter
from ipgen.ir.types import Range


class InStep(Rewriter):
    """Emits a loop in groups of `size` iterations, where `outside` has got to.

    A value that has no copy in scope is computed again from its formula when it is asked for.
    """

    def __init__(self, outside: Rewriter, lockstep: Lockstep, size: int) -> None:
        super().__init__(lockstep.loop.span)
        self.b, self.values, self.outside = outside.b, dict(outside.values), outside
        self.lockstep, self.size = lockstep, size
        self.state: dict[object, Op] = {}  # what passes through the new loops, as it stands now

    def __getitem__(self, old: Op) -> Op:
        lockstep = self.lockstep
        if old not in self.values and lockstep.affine.varies(old, lockstep.loop):
            self.values[old] = self.recover(old)
        return super().__getitem__(old)

    def recover(self, old: Op) -> Op:
        if old.kind is not Kind.CARRIED:
            return self.copy(old)
        poly = self.lockstep.induction(old)
        assert poly is not None
        return self.b.assume(poly.emit(self.b, self.__getitem__), old.type)

    def op(self, op: Op) -> Op:
        """A uniform read drops a guard that varies. Its element is known to exist."""
        varying = self.lockstep.varying
        if op.kind is not Kind.LOAD or op in varying:
            return self.copy(op)
        if op.guard not in varying:
            return self.copy(replace(op, attr=op.access.fresh))
        subscripts = self.lockstep.affine.sites[op].emit_subscripts(self.b, self.__getitem__)
        return self.b.effect(Kind.LOAD, 1, *subscripts, attr=op.access.fresh, type=op.type)

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Forgets the copies that are made inside."""
        outer, self.values = self.values, dict(self.values)
        yield
        self.values = outer

    @contextmanager
    def carrying(self, new: Loop, types: dict[object, Op]) -> Iterator[Loop]:
        """Builds the loop's body. Those entries of `state` are its variables, typed and named after a value."""
        b = self.b
        carries = {key: b.carry(new, self.state[key], like.type, like.name) for key, like in types.items()}
        self.state.update((key, carry.current) for key, carry in carries.items())
        with b.body(new), self.scope():
            yield new
            for key, carry in carries.items():
                b.set_next(carry, self.state[key])
        self.state.update((key, carry.final) for key, carry in carries.items())

    @contextmanager
    def groups(self) -> Iterator[tuple[Op, Op]]:
        """The loop over the groups. Gives the first iteration of each, and how many it has."""
        b, lockstep, loop = self.b, self.lockstep, self.lockstep.loop
        assert loop.trips is not None
        trips = self[loop.trips]
        new = b.new_loop(self.parts(trips, self.size), self[loop.guard], loop.index.name)
        new.span = loop.span
        self.state.update((carry, self[carry.init]) for carry in lockstep.ordered)
        with self.carrying(new, {carry: carry.current for carry in lockstep.ordered}):
            yield self.part(new, trips, self.size)
        b.span = loop.span
        self.values[loop.index] = b.select(self[loop.guard], b.op(Kind.MAX, trips, 0), 0)
        for carry in loop.carries:
            ordered = carry in lockstep.ordered
            self.outside.values[carry.final] = self.state[carry] if ordered else self.recover(carry.current)

    def parts(self, trips: Op, size: int) -> Op:
        return self.b.op(Kind.FLOORDIV, self.b.add(trips, size - 1), size)

    def part(self, parts: Loop, trips: Op, size: int) -> tuple[Op, Op]:
        """Where the present one of a loop's parts starts, and its length."""
        b = self.b
        first = b.mul(parts.index, size)
        if trips.constant is not None and trips.constant % size == 0:
            return first, b.value(size)
        return first, b.assume(b.op(Kind.MIN, b.sub(trips, first), size), Range(1, size))

    def set_index(self, loop: Loop, first: Op, offset: Operand) -> None:
        self.values[loop.index] = self.b.assume(self.b.add(first, offset), loop.index.type)
