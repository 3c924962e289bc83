"""A barrel: a process that runs many instances of one loop as threads, an iteration of each in turn.

It has a fixed number of slots, and each of its own iterations serves the next. A slot whose thread has ended takes the
next call. So a variable's value comes from `slots` iterations before, and its recurrence may take that many cycles.

A recurrence through memory takes no fixed time. Its threads go round through a queue instead, and a new one starts
whenever that is empty.
"""

from dataclasses import dataclass, replace
from math import ceil

from ipgen.analysis.recurrences import Latency, Recurrences, longest_path
from ipgen.analysis.uses import inputs_of
from ipgen.ir.attributes import Channel
from ipgen.ir.builder import Builder
from ipgen.ir.nodes import Kind, Loop, Op, operations
from ipgen.ir.records import Record
from ipgen.ir.rewriter import Rewriter
from ipgen.ir.rounding import power_of_two_from
from ipgen.ir.types import BIT, Range

_OWN_CYCLES = 3  # to choose between a thread and a new one, and for what the estimate misses
_QUEUE_CYCLES = 6  # to cross the queue of threads, and the stages on each side
_CALLS_PER_SLOT = 4  # under way, so that threads can pass a long one
_FEWEST_CALLS, _MOST_CALLS = 128, 1024
_CALL_QUEUE = 2


@dataclass(frozen=True)
class _Variable:
    """Part of a thread's context. It stands for `value`, and starts as `init`. By default it never changes."""

    value: Op
    init: Op
    next: Op | None = None
    step: int = 0


class Barrel:
    """`varying` has the values that change while it runs. The caller makes the `hoisted` reads, and passes them."""

    def __init__(self, loop: Loop, varying: set[Op], used: set[Op], latency: Latency, hoisted: list[Op]) -> None:
        self.loop = loop
        self.body = [op for op in operations(loop.body) if op not in hoisted]
        self.variables = self._variables(varying)
        self.arguments = list(dict.fromkeys(each.init for each in self.variables if each.init in varying))
        self.results = [carry for carry in loop.carries if carry.final in used]

        recurrences = Recurrences(loop, latency)
        self.queued = any(op not in hoisted for op in recurrences.loads)
        cycles = longest_path(self.body, latency) + _QUEUE_CYCLES if self.queued else recurrences.cycles
        self.slots = ceil(cycles) + _OWN_CYCLES
        window = min(max(power_of_two_from(_CALLS_PER_SLOT * self.slots), _FEWEST_CALLS), _MOST_CALLS)
        self.ticket = Range.of_bits(window.bit_length())
        self.call = Record([*(value.type for value in self.arguments), self.ticket])
        self.answer = Record([*(carry.final.type for carry in self.results), self.ticket])
        self.answers = Channel("answers", self.answer.width, window, None, object(), reorders=True)
        self.calls = Channel("calls", self.call.width, _CALL_QUEUE, None, object(), answered_by=self.answers)
        self.stop = Channel("stop", 1, 1, None, object())

    def _variables(self, varying: set[Op]) -> list[_Variable]:
        """`start + index` is a variable of its own, which saves keeping both."""
        loop = self.loop
        inside = {*self.body, *(carry.current for carry in loop.carries), loop.index}
        variables = [_Variable(carry.current, carry.init, carry.next) for carry in loop.carries]
        for op in list(self.body):
            starts = [operand for operand in op.operands if operand not in inside]
            if op.kind is Kind.ADD and loop.index in op.operands and starts:
                variables.append(_Variable(op, starts[0], step=1))
                self.body.remove(op)
        used = [*(x for op in self.body for x in inputs_of(op)), loop.again, *(carry.next for carry in loop.carries)]
        variables += [_Variable(x, x) for x in dict.fromkeys(used) if x in varying and x not in inside]
        if loop.index in used:
            variables.append(_Variable(loop.index, Builder(loop.span).value(0), step=1))
        if loop.trips is not None:
            left = Op(Kind.CARRIED, (), Range(1, loop.most_trips), loop.span, name="trips_left")
            variables.append(_Variable(left, loop.trips, step=-1))
        return variables

    def emit_call(self, copy: Rewriter, guard: Op) -> list[Op]:
        """In place of the loop. Gives the `results`."""
        b = copy.b
        call = self.call.pack(b, [*(copy[value] for value in self.arguments), b.value(0)])
        b.effect(Kind.SEND, guard, call, attr=self.calls)
        answer = b.effect(Kind.RECEIVE, guard, attr=self.answers, type=Range.of_bits(self.answers.width))
        return self.answer.unpack(b, answer)[:-1]

    @property
    def bits(self) -> int:
        """Of the memory for its threads and their answers."""
        context = self.ticket.width + sum(each.value.type.width for each in self.variables)
        return (self.answers.depth if self.queued else self.slots) * context + self.answers.depth * self.answer.width

    def emit_process(self, outside: Rewriter) -> None:
        _Emitter(self, outside).process()


class _Emitter(Rewriter):
    def __init__(self, barrel: Barrel, outside: Rewriter) -> None:
        super().__init__(barrel.loop.span)
        self.b = outside.b
        self.values.update(outside.values)
        self.barrel = barrel
        self.context = [barrel.ticket, *(each.value.type for each in barrel.variables)]

    def process(self) -> None:
        b = self.b
        b.span = self.barrel.loop.span
        loop = b.new_loop(None, name="turn")
        with b.body(loop):
            if self.barrel.queued:
                self._from_queue()
            else:
                self._from_delay_lines(loop)
            loop.again = b.not_(self._poll(self.barrel.stop, b.value(1))[0])

    def _from_queue(self) -> None:
        """It has room for every call that may be under way, so a thread never waits to get back in."""
        b, context = self.b, Record(self.context)
        queue = Channel("threads", context.width, self.barrel.answers.depth, None, object())
        alive, word = self._poll(queue, b.value(1))
        goes_on, following = self._turn(alive, context.unpack(b, word))
        b.effect(Kind.SEND, goes_on, context.pack(b, following), attr=queue)

    def _from_delay_lines(self, loop: Loop) -> None:
        b, slots = self.b, self.barrel.slots
        slot = b.carry(loop, 0, Range(0, slots - 1), "slot")
        warm = b.carry(loop, 0, BIT, "warm")  # whether each slot has had a turn
        last = b.eq(slot.current, slots - 1)
        b.set_next(slot, b.select(last, 0, b.add(slot.current, 1)))
        b.set_next(warm, b.or_(warm.current, last))
        names = ["alive", "ticket", *(each.value.name for each in self.barrel.variables)]
        lines = [b.carry(loop, type.lo, type, name) for type, name in zip([BIT, *self.context], names, strict=True)]
        alive, *saved = (line.current for line in lines)
        goes_on, following = self._turn(b.and_(warm.current, alive), saved)
        for line, value in zip(lines, [goes_on, *following], strict=True):
            line.distance = slots
            b.set_next(line, value)

    def op(self, op: Op) -> Op:
        return self.copy(replace(op, attr=op.access.fresh) if op.kind is Kind.LOAD else op)

    def _poll(self, channel: Channel, guard: Op) -> tuple[Op, Op]:
        """Whether there was an element, and that."""
        b = self.b
        word = b.effect(Kind.TRY_RECEIVE, guard, attr=channel, type=Range.of_bits(channel.width + 1))
        return b.and_(guard, b.field(word, channel.width, 1)), word

    def _turn(self, alive: Op, saved: list[Op]) -> tuple[Op, list[Op]]:
        """One iteration of a thread that is alive, or else of a new one. Gives whether it goes on, and its context."""
        b, barrel, loop = self.b, self.barrel, self.barrel.loop
        called, word = self._poll(barrel.calls, b.not_(alive))
        *arguments, ticket = barrel.call.unpack(b, word)
        self.values.update(zip(barrel.arguments, arguments, strict=True))
        fresh = [ticket, *(b.assume(self[each.init], each.value.type) for each in barrel.variables)]
        ticket, *now = (b.select(alive, old, new) for old, new in zip(saved, fresh, strict=True))
        self.values.update((each.value, value) for each, value in zip(barrel.variables, now, strict=True))

        self.when = b.or_(alive, called)
        self.block(list(barrel.body))
        b.span = loop.span
        goes_on = b.and_(self[loop.again], 1 if loop.trips is None else b.not_(b.eq(now[-1], 1)))
        answer = barrel.answer.pack(b, [*(self[carry.next] for carry in barrel.results), ticket])
        b.effect(Kind.SEND, b.and_(self.when, b.not_(goes_on)), answer, attr=barrel.answers)
        following = [
            b.assume(self[each.next] if each.next else b.add(value, each.step), each.value.type)
            for each, value in zip(barrel.variables, now, strict=True)
        ]
        return b.and_(self.when, goes_on), [ticket, *following]
