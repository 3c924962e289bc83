"""A write-to-read bypass: the last few writes to a RAM stay in registers, and a read that matches one takes its data.

    for k in keys: t[k] += 1    ->    for k in keys: v = (last_v if k == last_k else t[k]) + 1
                                                     t[k] = v; last_k = k; last_v = v

The read then need not wait for those writes to land. A cache's reads and writes are bypassed in the same way.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ipgen.analysis.ordered import ordered_accesses
from ipgen.ir.attributes import Storage
from ipgen.ir.nodes import Block, Carry, Kind, Loop, Op, operations
from ipgen.ir.rewriter import LoopRewriter
from ipgen.ir.types import BIT, Range
from ipgen.ir.units import Cache
from ipgen.passes.scalar.cleanup import replace_loop

# Each of so many iterations has a multiplexer on the path of the RAM's word. Earlier ones share the last of those, or
# a deeper bypass would only lengthen the path that it must cover.
_NEAR_ITERATIONS = 3


def bypass_reads(loop: Loop, storages: Sequence[Storage | Cache], iterations: int) -> Block:
    """The reads of `storages` see the writes of their own iteration, and of so many before it, through the bypass."""
    if any(isinstance(storage, Storage) for storage in storages):
        iterations = min([iterations, *(buffers - 1 for buffers in _rings(loop))])
    return replace_loop(_Bypasser(loop, storages, iterations))


def _rings(loop: Loop) -> list[int]:
    """The buffers in each ring that it draws from. One may be back after so many iterations, with another's writes.

    A stage that takes free buffers writes each element before it reads it, so it sees none of those.
    """
    queues = (op.channel for op in operations(loop.body) if op.kind is Kind.RECEIVE)
    return [queue.depth for queue in queues if queue.barrier and not queue.pipe and not queue.recycles]


@dataclass
class _Write:
    valid: Op
    data: Op
    index: Op
    age: int = 0  # in iterations


@dataclass
class _Stage:
    """The registers that hold what one write did some iterations ago."""

    valid: Carry
    data: Carry
    index: Carry
    age: int

    @property
    def write(self) -> _Write:
        return _Write(self.valid.current, self.data.current, self.index.current, self.age)


class _Bypasser(LoopRewriter):
    def __init__(self, loop: Loop, storages: Sequence[Storage | Cache], iterations: int) -> None:
        super().__init__(loop)
        self.iterations = iterations
        self.in_flight: dict[Storage | Cache, list[_Write]] = {storage: [] for storage in storages}  # the oldest first
        self.accesses = {each.op: each for each in ordered_accesses(operations(loop.body)) if each.place in storages}
        self.stages: dict[Op, list[_Stage]] = defaultdict(list)  # of each SET, the oldest first

    def loop(self, loop: Loop) -> None:
        new = self.blank_loop(loop, None, self[loop.guard])
        new.distances = loop.distances | dict.fromkeys(self.in_flight, self.iterations + 1)
        writes = [access for op, access in self.accesses.items() if op.kind in (Kind.SET, Kind.WRITE)]
        for age in range(self.iterations, 0, -1):
            for write, place, _ in writes:
                stage = self._new_stage(new, place, age)
                self.stages[write].append(stage)
                self.in_flight[place].append(stage.write)
        with self.copy_loop(loop, new):
            self.block(loop.body)

    def _new_stage(self, loop: Loop, place: Storage | Cache, age: int) -> _Stage:
        name, width = (place.name, place.width) if isinstance(place, Storage) else (place.array.name, 8 * place.size)
        return _Stage(
            valid=self.b.carry(loop, 0, BIT, name),
            data=self.b.carry(loop, 0, Range.of_bits(width), name),
            index=self.b.carry(loop, 0, Range.of_bits(self._index_bits(place)), name),
            age=age,
        )

    def op(self, op: Op) -> Op:
        b = self.b
        value = self.copy(op)
        if op not in self.accesses:
            return value
        _, place, index = self.accesses[op]
        index = b.field(self[index], _fixed_bits(place), self._index_bits(place))
        if op.kind in (Kind.SET, Kind.WRITE):
            self._record(op, _Write(self[op.guard], self[op.operands[1 if op.kind is Kind.SET else 2]], index))
            return value
        far_hit, far_data = b.value(0), None
        for write in self.in_flight[place]:
            hit, data = b.and_(write.valid, b.eq(index, write.index)), write.data
            if far_data is not None:
                hit, data = b.or_(hit, far_hit), b.select(hit, data, far_data)
            if write.age > _NEAR_ITERATIONS:
                far_hit, far_data = hit, data
            else:
                value, far_data = b.select(hit, data, value), None
        return b.wrap(value, op.type.width)

    def _record(self, op: Op, write: _Write) -> None:
        self.in_flight[self.accesses[op].place].append(write)
        newer = write
        for stage in reversed(self.stages[op]):
            self.b.set_next(stage.valid, newer.valid)
            if stage.age > _NEAR_ITERATIONS:
                self.b.set_next(stage.data, newer.data)
            else:  # this data does not pass through the newer's register, so it can be chosen a stage earlier
                self.b.set_next(stage.data, write.data)
                stage.data.distance = stage.age
            self.b.set_next(stage.index, newer.index)
            newer = stage.write

    def _index_bits(self, place: Storage | Cache) -> int:
        if isinstance(place, Storage):
            return Range(0, place.depth - 1).width
        widest = max(access.at.type.width for access in self.accesses.values() if access.place is place)
        return max(widest - _fixed_bits(place), 1)


def _fixed_bits(place: Storage | Cache) -> int:
    """The low bits of every index that are 0."""
    return place.alignment.bit_length() - 1 if isinstance(place, Cache) else 0
