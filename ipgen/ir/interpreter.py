"""Runs IR in Python, at any level.

It takes every liberty that the IR gives the hardware, so a false claim changes the result here and not only under
unlucky timing. A unit reads as early as it may and writes as late. A stale LOAD sees memory as its loop found it. A GET
misses every SET that its loop's distances allow it to. A cache never forgets a cell until it is drained.
A process runs until it must wait for another.
"""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ipgen.ir.attributes import Channel, Check, Global, LiveRegister, Storage, Text, initial_word
from ipgen.ir.nodes import Block, Carry, Function, Kind, Loop, Op, Parallel, Parameter, Scalar
from ipgen.ir.ops import FLOATS, GUARDED, evaluate
from ipgen.ir.printing import formatted
from ipgen.ir.units import Cache, CachePort, Gatherer, Reader, Sweep, Unit, Writer
from ipgen.lang.numbers.dtypes import element_from_bits

_NOISE = 0x5A3C_96E1_D2B4_78F0_5A3C_96E1_D2B4_78F1  # stands in for every unspecified value
_NOISE_BYTE = b"\xa5"
_QUEUED = frozenset({Kind.SEND, Kind.RECEIVE, Kind.TRY_RECEIVE, Kind.NEXT})

# It pauses to let others run, and gives the operation that it waits at if it could do nothing else.
_Process = Iterator[Op | None]


class InterpreterError(Exception):
    """The IR did what hardware must not: reached outside an array, or waited for data that never comes."""


class Observer:
    """Follows a run, each process in program order. This one does nothing."""

    def begin(self, node: Loop | Parallel, iteration: int) -> None:
        """An iteration of a loop begins, or both sides of a Parallel do."""

    def effect(self, op: Op, operands: Sequence[int], result: int) -> int:
        """An effect has acted. `operands` leaves out the guard. The run goes on with the result that this returns."""
        return result

    def computed(self, op: Op, result: int) -> int:
        """A float operation has its result. The run goes on with the one that this returns."""
        return result


@dataclass
class Chip:
    """What outlasts a launch: State, registers, and what was printed or has failed."""

    carried: dict[Op, int] = field(default_factory=dict)
    words: dict[Storage | LiveRegister, dict[int, int]] = field(default_factory=lambda: defaultdict(dict))
    printed: str = ""
    failed: Check | None = None

    def copy(self) -> "Chip":
        words = defaultdict(dict, {place: dict(own) for place, own in self.words.items()})
        return Chip(dict(self.carried), words, self.printed, self.failed)


def interpret(
    function: Function,
    arguments: Sequence[Any],
    inputs: Mapping[Op, int] | None = None,
    channels: Mapping[Channel, deque[int]] | None = None,
    observer: Observer | None = None,
    chip: Chip | None = None,
) -> Any:
    """Run `function` on NumPy arrays, in place, and scalars. `inputs` gives INPUTs that no argument does."""
    chip = chip or Chip()
    carried = {carry.current: chip.carried.get(carry.current, carry.init.integer) for carry in function.carries}
    machine = _Machine({**(inputs or {}), **carried}, channels or {}, observer or Observer(), chip)
    for parameter, argument in zip(function.parameters, arguments, strict=True):
        machine.bind(parameter, argument)
    for waiting in machine.run(function.body):
        if waiting:
            raise InterpreterError(f"{waiting.span}: {waiting.kind.name} would wait for ever")
    if any(machine.queues.values()):
        raise InterpreterError("the kernel ended with a memory access unfinished")
    chip.carried = {carry.current: machine.read(carry.next) for carry in function.carries}
    chip.words.update(
        (storage, words)
        for storage, words in machine.storage.items()
        if isinstance(storage, Storage) and storage.persistent
    )
    if function.result is None or function.result_dtype is None:
        return None
    return element_from_bits(machine.read(function.result), function.result_dtype)


def _address(array: np.ndarray) -> int:
    return array.__array_interface__["data"][0]


class _Run:
    """One run of a loop: what its stale LOADs see, and which SETs its GETs may miss."""

    def __init__(self, loop: Loop, arrays: Mapping[Global, np.ndarray]) -> None:
        loads = (node for node in loop.body if isinstance(node, Op) and node.kind is Kind.LOAD)
        stale = {op.array for op in loads if op.access.stale_in}
        self.at_entry = {array: arrays[array].copy() for array in stale}
        self.distances = loop.distances if loop.innermost else {}
        self.iteration = 0
        self.last_set: dict[tuple[Storage | Cache, int], int] = {}

    def may_miss(self, storage: Storage | Cache, index: int) -> bool:
        age = self.iteration - self.last_set.get((storage, index), self.iteration)
        distance = self.distances.get(storage, 1)
        return age > 0 and (distance is None or age < distance)


class _Tickets:
    """The calls that one channel answers."""

    def __init__(self) -> None:
        self.oldest = 0
        self.pending = 0
        self.early: dict[int, int] = {}

    def issue(self) -> int:
        self.pending += 1
        return self.oldest + self.pending - 1

    def answer(self, ticket: int, element: int, bits: int) -> Iterator[int]:
        """Gives the answers whose turn has come."""
        self.early[ticket] = element
        while (due := self.oldest % (1 << bits)) in self.early:
            self.oldest += 1
            self.pending -= 1
            yield self.early.pop(due)


class _Machine:
    def __init__(
        self, values: dict[Op, int], channels: Mapping[Channel, deque[int]], observer: Observer, chip: Chip
    ) -> None:
        self.values = values
        self.chip = chip
        self.observer = observer
        self.channels: dict[Channel, deque[int]] = defaultdict(deque, channels)
        self.arrays: dict[Global, np.ndarray] = {}
        self.storage: dict[Storage | tuple[Channel, bool], dict[int, int]] = defaultdict(dict)
        self.storage.update((place, words) for place, words in chip.words.items() if isinstance(place, Storage))
        self.queues: dict[Unit, deque[Any]] = defaultdict(deque)
        self.sweeps: dict[Unit, dict[int, int]] = defaultdict(dict)
        self.cells: dict[Cache, dict[int, int]] = defaultdict(dict)
        self.runs: list[_Run] = []  # of the process that is running
        self.tickets: dict[Channel, _Tickets] = defaultdict(_Tickets)
        self.transfers = 0  # through queues: while these go on, the processes are not deadlocked

    def bind(self, parameter: Parameter, argument: Any) -> None:
        if isinstance(parameter, Scalar):
            raw = int.from_bytes(np.asarray(argument, parameter.dtype).tobytes(), "little")
            self.values[parameter.value] = parameter.value.type.wrap(raw)
            return
        for extent, length in zip(parameter.shape, argument.shape, strict=False):
            if extent is not None:
                self.values[extent] = length
        if isinstance(parameter, Global):
            self.arrays[parameter] = argument

    def read(self, op: Op) -> int:
        return op.type.lo if op.kind is Kind.CONST else self.values[op]

    def run(self, block: Block) -> _Process:
        for node in block:
            if isinstance(node, Loop):
                yield from self._loop(node)
            elif isinstance(node, Parallel):
                yield from self._parallel(node)
            else:
                if node.kind in _QUEUED:
                    yield from self._wait(node)
                self.values[node] = node.type.wrap(self._operation(node))

    def _parallel(self, parallel: Parallel) -> _Process:
        self.observer.begin(parallel, 0)
        around = self.runs
        processes = {self.run(side): list(around) for side in (parallel.ahead, parallel.body)}
        while processes:
            before, waiting = self.transfers, None
            for process, self.runs in list(processes.items()):
                try:
                    waiting = next(process) or waiting
                except StopIteration:
                    del processes[process]
                    self.transfers += 1
            self.runs = around
            yield waiting if self.transfers == before else None

    def _wait(self, op: Op) -> _Process:
        if self.read(op.guard):
            if op.kind is Kind.TRY_RECEIVE and not op.channel.pipe and not self._is_ready(op):
                yield None
            while op.kind is not Kind.TRY_RECEIVE and not self._is_ready(op):
                yield op
            self.transfers += 1

    def _is_ready(self, op: Op) -> bool:
        if op.kind is Kind.NEXT:
            return bool(self.queues[op.unit])
        channel = op.channel
        if op.kind is not Kind.SEND:
            return bool(self.channels[channel])
        if answers := channel.answered_by:
            under_way = self.tickets[answers].pending + len(self.channels[answers])
            return under_way < answers.depth and len(self.channels[channel]) < channel.depth
        return bool(channel.pipe) or len(self.channels[channel]) < channel.depth

    def _operation(self, op: Op) -> int:
        operands = [self.read(operand) for operand in op.operands]
        if op.kind is Kind.PEEK:
            wanted, row, item = operands
            return self.sweeps[op.unit].get(row + item, _NOISE) if wanted else _NOISE
        if op.kind is Kind.ADDRESS:
            return _address(self.arrays[op.array])
        if op.kind not in GUARDED:
            result = evaluate(op.kind, operands, op.attr)
            return self.observer.computed(op, result) if op.kind in FLOATS else result
        guard, *operands = operands
        if not guard:
            return _NOISE
        return self.observer.effect(op, operands, self._effect(op, *operands) or 0)

    def _loop(self, loop: Loop) -> _Process:
        upcoming = {carry: self._first_values(carry) for carry in loop.carries}
        trips = None if loop.trips is None else self.read(loop.trips)
        run = _Run(loop, self.arrays)
        self.runs.append(run)
        again = self.read(loop.guard)
        while again and (trips is None or run.iteration < trips):
            self.observer.begin(loop, run.iteration)
            self.values[loop.index] = run.iteration
            for carry, values in upcoming.items():
                self.values[carry.current] = values.popleft()
            yield from self.run(loop.body)
            for carry, values in upcoming.items():
                values.append(carry.current.type.wrap(self.read(carry.next)))
            again = self.read(loop.again)
            run.iteration += 1
        self.runs.pop()
        for carry, values in upcoming.items():
            self.values[carry.final] = values[-1]

    def _first_values(self, carry: Carry) -> deque[int]:
        """What the variable holds in the iterations that no `next` reaches."""
        if carry.distance == 1:
            return deque([self.read(carry.init)])
        return deque([carry.current.type.wrap(_NOISE)] * carry.distance)

    def _effect(self, op: Op, *operands: int) -> int | None:
        match op.kind:
            case Kind.LOAD:
                memory = self.runs[-1].at_entry[op.array] if op.access.stale_in else None
                return self._load(op.array, self._offset(op.array, operands), op.access.size, memory)
            case Kind.STORE:
                data, *subscripts = operands
                self._store(op.array, self._offset(op.array, subscripts), op.access.size, data)
            case Kind.GET:
                return self._get(op.storage, *operands)
            case Kind.SET:
                self._set(op, *operands)
            case Kind.FILL:
                self.storage[op.storage.end or op.storage] = dict.fromkeys(range(op.storage.depth), operands[0])
            case Kind.SEND | Kind.RECEIVE if op.channel.block_words:
                self._pass_block(op, op.channel)
            case Kind.SEND | Kind.TRY_SEND:
                self._send(op.channel, operands[0])
                return int(op.kind is Kind.TRY_SEND)
            case Kind.RECEIVE:
                return self._take(op, self.channels[op.channel])
            case Kind.TRY_RECEIVE:
                queue = self.channels[op.channel]
                return queue.popleft() | 1 << op.channel.width if queue else 0
            case Kind.SAMPLE:
                return self.chip.words[op.register].get(operands[0], initial_word(op.register, operands[0]))
            case Kind.UPDATE:
                self.chip.words[op.register][operands[1]] = operands[0]
            case Kind.PRINT:
                self.chip.printed += formatted(op.attr_as(Text), operands[0])
            case Kind.TRAP:
                self.chip.failed = self.chip.failed or op.attr_as(Check)
            case Kind.FENCE:
                pass
            case Kind.BOUND:
                self._bytes(op.array, operands[0], op.unit.alignment)
            case Kind.DRAIN if isinstance(op.attr, Global):
                pass  # until the array has writers, its stores land at once
            case _:
                return self._unit(op, self.queues[op.unit], *operands)
        return None

    def _send(self, channel: Channel, element: int) -> None:
        data_bits = channel.width - channel.ticket_bits
        if answers := channel.answered_by:
            element |= self.tickets[answers].issue() % (1 << channel.ticket_bits) << data_bits
        if channel.reorders:
            self.channels[channel] += self.tickets[channel].answer(element >> data_bits, element, channel.ticket_bits)
        else:
            self.channels[channel].append(element)

    def _pass_block(self, op: Op, channel: Channel) -> None:
        """A block goes through the queue a word at a time, and the writer's next buffer holds nothing."""
        queue, words = self.channels[channel], range(channel.block_words)
        if op.kind is Kind.SEND:
            block = self.storage.pop((channel, True), {})
            queue.extend(block.get(at, _NOISE) for at in words)
        else:
            self.storage[channel, False] = {at: self._take(op, queue) for at in words}

    # On-chip arrays

    def _get(self, storage: Storage, index: int) -> int:
        if self.runs and self.runs[-1].may_miss(storage, index):
            return _NOISE
        unwritten = initial_word(storage, max(index, 0)) if storage.initial else _NOISE
        return self.storage[storage.end or storage].get(index, unwritten)

    def _set(self, op: Op, data: int, index: int) -> None:
        if not 0 <= index < op.storage.depth:
            raise InterpreterError(f"{op.span}: {op.storage.name} has no element {index}")
        self.storage[op.storage.end or op.storage][index] = data
        if self.runs:
            run = self.runs[-1]
            run.last_set[op.storage, index] = run.iteration

    # Load/store units. A unit's queue has what it has read and not yet given, or taken and not yet written.

    def _unit(self, op: Op, queue: deque[Any], *operands: int) -> int | None:
        unit = op.unit
        if operands and operands[0] % unit.alignment:
            raise InterpreterError(f"{op.span}: offset {operands[0]} breaks the alignment of {unit.array.name}")
        match op.kind:
            case Kind.PREFETCH:
                offset, items, skipped = operands
                sweep = op.attr_as(Sweep)
                length = (items - 1) * abs(sweep.stride) + sweep.span
                self.sweeps[sweep] = dict(enumerate(self._items(sweep, offset, length), skipped))
            case Kind.OPEN:
                queue.extend(self._items(op.attr_as(Reader), *operands))
            case Kind.REQUEST if isinstance(unit, CachePort):
                if operands[0] not in self.cells[unit.cache]:
                    self.cells[unit.cache][operands[0]] = self._cell(unit, operands[0])
                queue.append(operands[0])
            case Kind.REPLY if isinstance(unit, CachePort):
                offset = self._take(op, queue)
                missed = self.runs and self.runs[-1].may_miss(unit.cache, offset)
                return _NOISE if missed else self.cells[unit.cache][offset]
            case Kind.REQUEST:
                queue.append(self._load(unit.array, operands[0], op.attr_as(Gatherer).size))
            case Kind.NEXT | Kind.REPLY:
                return self._take(op, queue)
            case Kind.WRITE:
                self._write(op, queue, *operands)
            case Kind.DRAIN:
                self._drain(unit)
            case _:
                raise InterpreterError(f"{op.kind.name} must be lowered first")
        return None

    def _drain(self, unit: Unit) -> None:
        if isinstance(unit, Cache):
            self.cells[unit].clear()
            for writer in [other for other in self.queues if isinstance(other, Writer) and other.cache is unit]:
                self._drain(writer)
        elif isinstance(unit, Writer):
            for write in self.queues[unit]:
                self._commit(unit, *write)
        self.queues[unit].clear()

    def _cell(self, port: CachePort, offset: int) -> int:
        """With aliases it may reach past the small array that it is read for, though not past that array's bus word."""
        if not port.cache.aliased:
            return self._load(port.array, offset, port.size)
        places = [self._place(port, offset + at) for at in range(port.size)]
        if not any(places):
            raise InterpreterError(f"{port.size} bytes at offset {offset} of {port.array.name} are in no array")
        return sum((self._load(*place, 1) if place else _NOISE & 0xFF) << 8 * at for at, place in enumerate(places))

    def _place(self, unit: Unit, offset: int) -> tuple[Global, int] | None:
        """The array that has the byte at this offset of an aliased cache, and where."""
        address = (_address(self.arrays[unit.array]) + offset) % (1 << 64)
        starts = ((array, _address(data), data.nbytes) for array, data in self.arrays.items())
        return next(((array, address - start) for array, start, size in starts if 0 <= address - start < size), None)

    def _items(self, reader: Reader | Sweep, offset: int, length: int) -> list[int]:
        """The items of a run. A descending reader works on the run's mirror image."""
        run = self._bytes(reader.array, offset, length).tobytes()
        order = "little" if reader.stride > 0 else "big"
        if reader.stride < 0:
            run = run[::-1]
        step = abs(reader.stride)
        run += _NOISE_BYTE * step  # the last item may overhang
        starts = range(0, length - reader.span + step, step)
        return [int.from_bytes(run[start : start + reader.span], order) for start in starts]

    def _write(self, op: Op, queue: deque[tuple[int, int, int]], offset: int, data: int, mask: int) -> None:
        writer = op.attr_as(Writer)
        step = -writer.size if writer.descending else writer.size
        jumps = bool(queue) and offset != queue[-1][0] + step
        if not mask or (writer.sequential and jumps):
            raise InterpreterError(f"{op.span}: a write to {writer.array.name} breaks its writer's promise")
        queue.append((offset, data, mask))
        if writer.cache:
            self.cells[writer.cache][offset] = data
            self.runs[-1].last_set[writer.cache, offset] = self.runs[-1].iteration

    def _commit(self, writer: Writer, offset: int, data: int, mask: int) -> None:
        for lane, at in enumerate(range(0, writer.size, writer.grain)):
            if mask >> lane & 1:
                place = self._place(writer, offset + at) if writer.cache and writer.cache.aliased else None
                self._store(*(place or (writer.array, offset + at)), writer.grain, data >> 8 * at)

    def _take(self, op: Op, queue: deque[int]) -> int:
        if not queue:
            raise InterpreterError(f"{op.span}: {op.kind.name} would wait for ever")
        return queue.popleft()

    # Global memory

    def _offset(self, array: Global, operands: Sequence[int]) -> int:
        *subscripts, byte = operands
        flat = 0
        for subscript, extent in zip(subscripts, self.arrays[array].shape, strict=True):
            flat = flat * extent + subscript
        return flat * array.dtype.itemsize + byte

    def _bytes(self, array: Global, offset: int, size: int, memory: np.ndarray | None = None) -> np.ndarray:
        raw = (self.arrays[array] if memory is None else memory).reshape(-1).view(np.uint8)
        if size < 1 or offset < 0 or offset + size > len(raw):
            raise InterpreterError(f"{size} bytes at offset {offset} are outside {array.name}")
        return raw[offset : offset + size]

    def _load(self, array: Global, offset: int, size: int, memory: np.ndarray | None = None) -> int:
        return int.from_bytes(self._bytes(array, offset, size, memory).tobytes(), "little")

    def _store(self, array: Global, offset: int, size: int, data: int) -> None:
        self._bytes(array, offset, size)[:] = list((data % (1 << 8 * size)).to_bytes(size, "little"))
