"""Checks that a scheduled kernel keeps program order, without RTL and without the scheduler's dependences.

The interpreter gives each effect's real address, and `timing` the fewest cycles between two effects. Two writes, or two
users of a port, that could swap are a fault at once. A read that could swap with a write is not, because a bypass may
replace its word, and a stream may fetch more than is used. So the kernel runs again with those bits inverted, and the
race is a fault if anything that the kernel does then changes.

A kernel that follows another is checked against that one's accesses too, as if only their tokens ordered the two.
"""

from collections import defaultdict, deque
from dataclasses import dataclass

import numpy as np

from ipgen.ir.attributes import Global
from ipgen.ir.interpreter import Chip, InterpreterError, Observer, interpret
from ipgen.ir.nodes import Kind
from ipgen.ir.ops import OBSERVED
from ipgen.ir.units import Cache, CachePort, cache_of
from ipgen.runtime.arrays import address, relocate
from tests.fuzz.timing import Clock, Event, OutOfOrder, check_wiring, interlocked, lead, same_run

_PORT_OF = {Kind.TRY_SEND: Kind.SEND, Kind.TRY_RECEIVE: Kind.RECEIVE}
_WAITING = {Kind.SEND, Kind.RECEIVE}
_UNIT_PORTS = (Kind.OPEN, Kind.NEXT, Kind.REQUEST, Kind.REPLY, Kind.WRITE)


class Handoff:
    """Joins the runs of two kernels, of which the first sends the second tokens through `pipe`."""

    def __init__(self, pipe):
        self.pipe = pipe
        self.sender = self.judge_sender = None


def interpret_plan(plan, arguments, inputs=None, channels=None, chip=None, handoff=None):
    """As `interpret` on the plan's function, but raises `OutOfOrder` if the hardware might do otherwise."""
    function = plan.function
    check_wiring(plan)
    chip = chip or Chip()
    before, chip_before = _copied(arguments, channels), chip.copy()
    pairs = zip(function.parameters, arguments, strict=True)
    watcher = _Watcher(plan, {array: address(data) for array, data in pairs if isinstance(array, Global)}, handoff)
    result = interpret(function, arguments, inputs, channels, watcher, chip)

    def matters(races):
        # It runs in place, since an aliased cache's offsets rest on where the arrays are.
        (again, queues), (after, _) = _copied(*before), _copied(arguments, None)
        _restore(arguments, again)
        replay = _Replay(watcher.trace, races)
        try:
            other = interpret(function, arguments, inputs, queues, replay, chip_before.copy())
        except (InterpreterError, _Diverged):
            return True
        finally:
            _restore(arguments, after)
        return replay.step < len(watcher.trace) or (result is not None and other.tobytes() != result.tobytes())

    def judge():
        races, watcher.races = watcher.races, []
        if races and matters(races):
            while len(races) > 1 and (half := next(filter(matters, _halves(races)), None)):
                races = half
            raise OutOfOrder(races[0].message)

    judge()
    if handoff and handoff.sender:
        handoff.judge_sender()
    elif handoff:
        handoff.sender, handoff.judge_sender = watcher, judge
    return result


def _copied(arguments, channels):
    """Arrays that overlap still do."""
    arrays = [argument for argument in arguments if isinstance(argument, np.ndarray)]
    copies = iter(relocate(arrays, lambda size, alignment: np.empty(size, np.uint8)))
    arguments = [next(copies) if isinstance(argument, np.ndarray) else argument for argument in arguments]
    return arguments, {channel: deque(queue) for channel, queue in (channels or {}).items()}


def _restore(arguments, copies):
    for argument, copy in zip(arguments, copies, strict=True):
        if isinstance(argument, np.ndarray) and argument.flags.writeable:
            argument[...] = copy


def _halves(items):
    return items[: len(items) // 2], items[len(items) // 2 :]


@dataclass(slots=True)
class _Race:
    """The `bits` of the result of the read at `step` of the trace depend on timing."""

    step: int
    bits: int
    read: Event
    write: Event

    @property
    def message(self):
        return f"{self.read} races with {self.write}"


@dataclass(slots=True)
class _Write:
    """It lands at any time from its event to its writer's next DRAIN."""

    event: Event
    drain: Event | None = None

    def lands_before(self, event, step_of):
        return self.drain is not None and step_of[self.drain] < step_of[event] and lead(self.drain, event) >= 0


def _action(op, operands):
    """What an effect does, without the data that a write's mask leaves out."""
    if op.kind is not Kind.WRITE:
        return op, operands
    offset, data, mask = operands
    return op, offset, [(at, data >> 8 * at & 0xFF) for at in _enabled_bytes(op.attr, mask)]


def _enabled_bytes(writer, mask):
    return [at for at in range(writer.size) if mask >> at // writer.grain & 1]


class _Watcher(Observer):
    def __init__(self, plan, bases, handoff):
        self.trace = []  # every iteration and every effect
        self.races = []
        self._clock = Clock(plan)
        self._bases = bases
        self._may_alias = plan.function.may_alias
        self._step_of = {}
        self._last_use = {}  # of each port
        self._last_on_pipe = self._last_print = None
        self._last_write = {}  # of each word of a RAM, and of each byte of memory
        self._reads = defaultdict(list)  # likewise, since that write: the event and the bits of its result
        self._asked = defaultdict(deque)  # each unit's items to come: the event that asked, and the offset
        self._in_flight = defaultdict(list)  # each writer's writes since its last DRAIN
        self._first_request = {}  # of each cache since its last DRAIN
        self._emptied = {}  # each cache's last DRAIN
        self._cache_uses = defaultdict(dict)  # and the last event on each of its ports
        self._token_pipe, self._sender = (handoff.pipe, handoff.sender) if handoff else (None, None)
        self._tokens = []  # sent or taken

    def begin(self, node, iteration):
        self.trace.append((node, iteration))
        self._clock.begin(node, iteration)

    def effect(self, op, operands, result):
        event = self._clock.event(op)
        self._step_of[event] = len(self.trace)
        self.trace.append(_action(op, operands))
        if op.kind not in (Kind.GET, Kind.FENCE, *OBSERVED):
            self._use_port(event)
            self._use_cache(event)
        match op.kind:
            case Kind.GET:
                self._get(event, *operands)
            case Kind.SET:
                self._overwrite((op.attr, operands[1]), event)
                self._last_write[op.attr, operands[1]] = event
            case Kind.OPEN:
                self._asked[op.attr].extend((event, offset) for offset in _item_offsets(op.attr, *operands))
            case Kind.REQUEST:
                self._asked[op.attr].append((event, operands[0]))
                self._first_request.setdefault(cache_of(op.attr), event)
            case Kind.NEXT:
                self._take(event, op.attr.span)
            case Kind.REPLY if isinstance(op.attr, CachePort):
                self._take_cell(event)
            case Kind.REPLY:
                self._take(event, op.attr.size)
            case Kind.WRITE:
                self._write(event, operands[0], operands[2])
            case Kind.DRAIN:
                self._asked[op.attr].clear()
                for writer in [unit for unit in self._in_flight if op.attr in (unit, unit.cache)]:
                    for write in self._in_flight.pop(writer):
                        write.drain = event
                self._first_request.pop(op.attr, None)
            case Kind.BOUND | Kind.TRAP:
                pass
            case Kind.PRINT:
                self._print(event)
            case Kind.SAMPLE | Kind.UPDATE:
                pass  # a checked run of the RTL follows each of these
            case Kind.SEND | Kind.RECEIVE | Kind.TRY_SEND | Kind.TRY_RECEIVE:
                self._use_pipe(event)
            case Kind.FENCE:
                pass  # it orders this kernel against another, which the tokens beside it show
            case _:
                raise NotImplementedError(f"the order of a {op.kind.name} is not checked")
        return result

    def _use_port(self, event):
        """A port does one thing a cycle, in the order in which they come. A DRAIN takes all the ports of its unit."""
        op = event.op
        for kind in _UNIT_PORTS if op.kind is Kind.DRAIN else [_PORT_OF.get(op.kind, op.kind)]:
            earlier = self._last_use.get((op.attr, kind))
            if earlier and lead(earlier, event) < 1:
                raise OutOfOrder(f"{event} may not come after {earlier}")
            self._last_use[op.attr, kind] = event

    def _use_cache(self, event):
        """No process has an access under way while a DRAIN empties a cache."""
        unit = event.op.attr
        if cache := cache_of(unit):
            others = [self._emptied[cache]] if cache in self._emptied else []
            self._cache_uses[cache][unit] = event
        elif event.op.kind is Kind.DRAIN and isinstance(unit, Cache):
            others = self._cache_uses.pop(unit, {}).values()
            self._emptied[unit] = event
        else:
            return
        for earlier in others:
            if lead(earlier, event) < 1:
                raise OutOfOrder(f"{event} may not come after {earlier}")

    def _print(self, event):
        earlier, self._last_print = self._last_print, event
        if earlier and same_run(earlier, event) and lead(earlier, event) < 0:
            raise OutOfOrder(f"{event} may come before {earlier}")

    def _use_pipe(self, event):
        if event.op.attr.pipe:
            earlier = self._last_on_pipe
            # Two that wait, on different pipes, may share a stage. They then take turns.
            in_turn = earlier and earlier.op.attr != event.op.attr and {earlier.op.kind, event.op.kind} <= _WAITING
            self._check_wait(earlier, event, 0 if in_turn else 1)
            self._last_on_pipe = event
            if event.op.attr.pipe is self._token_pipe:
                self._tokens.append(event)

    def _last_release(self, event):
        """The other kernel's SEND of the last token that is sure to have been taken before `event`."""
        pairs = zip(self._tokens, self._sender._tokens, strict=False) if self._sender else ()
        return next((send for taken, send in reversed(list(pairs)) if self._clock.precedes(taken, event)), None)

    def _unreleased_write(self, place, release):
        """The other kernel's last write to a byte, unless it has landed before `release`."""
        write = self._sender and self._sender._last_write.get(place)
        return None if not write or (release and write.lands_before(release, self._sender._step_of)) else write

    def _take_over(self, place, event, release):
        """The other kernel must have finished with a byte that this one writes."""
        if write := self._unreleased_write(place, release):
            raise OutOfOrder(f"{event} may land before {write.event}")
        for read, bits in self._sender._reads.pop(place, ()):
            if not (release and self._sender._clock.precedes(read, release)):
                self._sender._race(read, bits, event)

    def _check_wait(self, earlier, event, cycles=1):
        """An operation that waits holds up the rest of its own iteration, though never an older one."""
        together = earlier and same_run(earlier, event) and earlier.iteration == event.iteration
        if together and lead(earlier, event) < cycles:
            raise OutOfOrder(f"{event} may wait for ever, since it holds up {earlier}")

    def _race(self, read, bits, write):
        self.races.append(_Race(self._step_of[read], bits, read, write))

    def _overwrite(self, place, event):
        """A RAM reads before it writes, and a writer takes data no sooner than the reads of that cycle do."""
        for read, bits in self._reads.pop(place, ()):
            if lead(read, event) < 0:
                self._race(read, bits, event)

    def _get(self, event, index):
        place = event.op.attr, index
        write = self._last_write.get(place)
        if write and lead(write, event) < 1 and not interlocked(write, event):
            self._race(event, -1, write)
        self._reads[place].append((event, -1))

    def _take(self, event, size):
        """The memory is read at any time from the OPEN or the REQUEST to this."""
        unit = event.op.attr
        asked, offset = self._asked[unit].popleft()
        self._check_wait(asked, event)
        if not (unit.array.written or self._may_alias or self._token_pipe):
            return
        if self._token_pipe:
            self._clock.join(asked, event)
        release = self._last_release(asked)
        for at in range(size):
            place = self._byte(unit, offset + at)
            write = self._last_write.get(place)
            if write and not write.lands_before(asked, self._step_of):
                self._race(event, 0xFF << 8 * at, write.event)
            elif not write and (theirs := self._unreleased_write(place, release)):
                self._race(event, 0xFF << 8 * at, theirs.event)
            self._reads[place].append((event, 0xFF << 8 * at))

    def _take_cell(self, event):
        """It sees its own writer's writes two cycles on. Others must land before the cache could read the cell."""
        port = event.op.attr
        asked, offset = self._asked[port].popleft()
        self._check_wait(asked, event)
        first = self._first_request[port.cache]
        release = self._last_release(first)
        for at in range(port.size):
            place = self._byte(port, offset + at)
            write = self._last_write.get(place)
            if write and write.event.op.attr.cache is port.cache and write.drain is None:
                seen = (
                    not same_run(write.event, event) or lead(write.event, event) >= 2 or interlocked(write.event, event)
                )
            elif write:
                seen = write.lands_before(first, self._step_of)
            else:
                seen = not (write := self._unreleased_write(place, release))
            if not seen:
                self._race(event, 0xFF << 8 * at, write.event)
            self._reads[place].append((event, 0xFF << 8 * at))

    def _byte(self, unit, offset):
        return (self._bases[unit.array] + offset) % (1 << 64)

    def _write(self, event, offset, mask):
        writer, write = event.op.attr, _Write(event)
        self._in_flight[writer].append(write)
        release = self._last_release(event)
        for at in _enabled_bytes(writer, mask):
            place = self._byte(writer, offset + at)
            earlier = self._last_write.get(place)
            if earlier and earlier.event.op.attr is not writer and not earlier.lands_before(event, self._step_of):
                raise OutOfOrder(f"{event} may land before {earlier.event}")
            if self._sender and not earlier:
                self._take_over(place, event, release)
            self._overwrite(place, event)
            self._last_write[place] = write


def _item_offsets(reader, offset, length):
    steps = range(0, length - reader.span + abs(reader.stride), abs(reader.stride))
    return [offset + step if reader.stride > 0 else offset + length - reader.span - step for step in steps]


class _Diverged(Exception):
    pass


class _Replay(Observer):
    """Inverts the bits that `races` leave open, and stops where the run leaves `trace`."""

    def __init__(self, trace, races):
        self.step = 0
        self._trace = trace
        self._inverted = defaultdict(int)
        for race in races:
            self._inverted[race.step] |= race.bits

    def begin(self, node, iteration):
        self._expect((node, iteration))

    def effect(self, op, operands, result):
        inverted = self._inverted.get(self.step, 0)
        self._expect(_action(op, operands))
        return result ^ inverted

    def _expect(self, action):
        if self._trace[self.step : self.step + 1] != [action]:
            raise _Diverged
        self.step += 1
