"""When the hardware may perform each operation of a plan, worked out as `hw/core` builds it.

Only the stages, the II and the cuts are taken from a schedule. Its edges are what is under test, so they are not.
"""

import math
from bisect import bisect_right
from collections import defaultdict, deque
from dataclasses import dataclass
from itertools import count

from ipgen.ir.nodes import Kind, Loop, Op, Parallel, walk


class OutOfOrder(Exception):
    """The hardware could do two things in an order that changes what the kernel does."""


@dataclass(eq=False, slots=True)
class Event:
    """An operation in one iteration of one run of its pipeline."""

    op: Op
    schedule: object
    run: object
    iteration: int
    sides: dict  # for each Parallel round it: which run of that, and whether this is the side that is ahead
    step: int  # counts the events of all processes
    acquired: dict  # for each barrier or pipe: its process's last RECEIVE from that, and the SEND which that took

    def __str__(self):
        stage = self.schedule.stages[self.op]
        return f"{describe(self.op)} in iteration {self.iteration}, at stage {stage} (II {self.schedule.ii})"


def describe(op):
    subject = getattr(op.attr, "array", op.attr)
    return f"the {op.kind.name} of {getattr(subject, 'name', op.name or 'a value')} on line {op.span.line}"


def stage_lead(schedule, earlier, later, iterations):
    """The fewest cycles from stage `earlier` to stage `later`, that many iterations on. Negative if it may overtake.

    A stall holds a stage and all before it, so it only widens a gap. But the queue at a cut lets the stages before it
    run any number of iterations ahead of those after it.
    """
    first, second = bisect_right(schedule.cuts, earlier), bisect_right(schedule.cuts, later)
    if first != second:
        return 1 if first < second else -math.inf
    return iterations * schedule.ii + later - earlier


def same_run(a, b):
    return a.schedule is b.schedule and a.run == b.run


def lead(earlier, later):
    """The fewest cycles from one event to another that follows it in program order."""
    if same_run(earlier, later):
        stages = earlier.schedule.stages
        return stage_lead(earlier.schedule, stages[earlier.op], stages[later.op], later.iteration - earlier.iteration)
    for parallel, (run, ahead) in earlier.sides.items():
        if later.sides.get(parallel) == (run, not ahead):
            return 1 if _is_handed_over(earlier, later) else -math.inf
    return 1  # a pipeline starts when the one before it is empty


def interlocked(write, read):
    """Whether the hardware compares the two addresses, and holds the read back."""
    schedule = read.schedule
    older = same_run(write, read) and write.iteration < read.iteration
    return older and write.op in schedule.awaited.get(read.op, ())


def _is_handed_over(earlier, later):
    """Whether a chain of barriers leads from an event of one process to that of another."""
    return any(
        send.step > earlier.step and lead(receive, later) >= 0 and lead(earlier, send) >= 0
        for receive, send in later.acquired.values()
    )


class Clock:
    """Follows each process in program order, and makes an event of each effect."""

    def __init__(self, plan):
        self._pipelines = plan.schedules
        self._schedule_of = {task: schedule for schedule in plan.schedules.values() for task in schedule.stages}
        self._sides_of = defaultdict(tuple)  # names the process of each node
        for node in walk(plan.function.body):
            if isinstance(node, Parallel):
                for side in (node.ahead, node.body):
                    for part in walk(side):
                        self._sides_of[part] += ((node, side is node.ahead),)
        self._forks = defaultdict(int)
        self._runs = defaultdict(int)
        self._iterations = defaultdict(int)
        self._acquired = defaultdict(dict)
        self._released = defaultdict(deque)
        self._steps = count()
        self._bounds = defaultdict(deque)  # the SENDs that are still in each of an access process's queues
        self._joins = {}  # each event of an access process, and the first of its nest that waits for it

    def begin(self, node, iteration):
        if isinstance(node, Parallel):
            self._forks[node] += 1
        process = self._sides_of[node]
        if iteration == 0 or node not in self._pipelines:
            self._runs[process] += 1
        self._iterations[process] = iteration

    def event(self, op):
        schedule = self._schedule_of[op]
        process = self._sides_of[op]
        sides = {parallel: (self._forks[parallel], ahead) for parallel, ahead in process}
        run, iteration = (self._runs[process], sides), self._iterations[process] if schedule.graph.loop else 0
        stage = tuple(side for side in process if side[0].peer)  # with the processes that open its streams
        # A process starts with what those round it had received before they forked.
        acquired = {key: pair for depth in range(len(stage) + 1) for key, pair in self._acquired[stage[:depth]].items()}
        event = Event(op, schedule, run, iteration, sides, next(self._steps), acquired)
        if op.kind is Kind.SEND and (op.attr.barrier or op.attr.pipe):
            self._released[op.attr].append(event)
        elif op.kind is Kind.RECEIVE and self._released[op.attr]:
            self._acquired[stage][stage, op.attr] = event, self._released[op.attr].popleft()
        elif op.kind is Kind.SEND and isinstance(op.attr.identity, Loop):
            self._bounds[op.attr].append(event)
        elif op.kind is Kind.RECEIVE and self._bounds[op.attr]:
            self.join(self._bounds[op.attr].popleft(), event)
        return event

    def join(self, given, taken):
        if given.sides != taken.sides:
            self._joins.setdefault(given, taken)

    def precedes(self, a, b):
        """Whether `b` comes no sooner than `a`, also by way of what an access process gives its nest."""

        def directly(first, second):
            return first.step <= second.step and lead(first, second) >= 0

        joins = (pair for pair in self._joins.items() if a.step <= pair[0].step and pair[1].step <= b.step)
        return directly(a, b) or any(directly(a, given) and self.precedes(taken, b) for given, taken in joins)


def check_wiring(plan):
    """What must hold whatever the data: operands are ready, and so are carried values and the ports that read RAMs."""
    for schedule in plan.schedules.values():
        ops = [task for task in schedule.stages if isinstance(task, Op)]
        for op in ops:
            for operand in op.operands[op.kind is Kind.GET :]:  # a RAM is read whatever the guard
                _check_ready(schedule, operand, schedule.stages[op], op)
        _check_read_ports(schedule)
        _check_write_ports(schedule, ops)
        if loop := schedule.graph.loop:
            _check_ready(schedule, loop.again, schedule.ii - 1, None)
            for carry in loop.carries:
                _check_carry(schedule, carry)


def _check_ready(schedule, value, stage, user):
    if value in schedule.stages and schedule.result_stage(value) > stage:
        needs = describe(user) if user else "the next iteration"
        raise OutOfOrder(f"{needs} needs {describe(value)} in stage {stage}, before it is ready")


def _check_carry(schedule, carry):
    read, write = schedule.stages[carry.current], schedule.stages[carry]
    _check_ready(schedule, carry.next, write, carry.current)
    if stage_lead(schedule, write, read, carry.distance) < 1 or write < read:
        raise OutOfOrder(f"{describe(carry.current)} is read in stage {read} and written in stage {write}")


def _check_write_ports(schedule, ops):
    """A stalled SET still selects its RAM's port, so it must not stand where its process waits for the RAM."""
    waits = {schedule.stages[op] for op in ops if op.kind is Kind.RECEIVE and op.attr.barrier}
    first = next((at for at, op in enumerate(ops) if op.kind is Kind.RECEIVE and op.attr.barrier), len(ops))
    for op in ops[first:]:
        if op.kind is Kind.SET and schedule.stages[op] <= min(waits):
            raise OutOfOrder(f"{describe(op)} may take the port from another process")


def _check_read_ports(schedule):
    """A port holds its word only until it is next used, so an iteration must be done with it before the next comes."""
    users = defaultdict(list)
    for op, port in schedule.graph.read_ports.items():
        users[op.attr, port].append(schedule.stages[op])
        if any(schedule.stages[op] < cut <= schedule.result_stage(op) for cut in schedule.cuts):
            raise OutOfOrder(f"the word of {describe(op)} is still in the RAM's registers at a queue")
    for (storage, _), stages in users.items():
        overlaps = schedule.graph.loop and stage_lead(schedule, max(stages), min(stages), 1) < 1
        if overlaps or len(set(stages)) < len(stages):
            raise OutOfOrder(f"stages {stages} may want one read port of {storage.name} at once")
