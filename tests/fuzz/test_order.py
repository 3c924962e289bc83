"""The order check accepts the scheduler's plans, and rejects each of them once it is spoilt."""

from collections import deque
from dataclasses import replace
from typing import Annotated

import numpy as np
import pytest

from ipgen import Array, Cache, Pipe, i32, kernel
from ipgen.frontend import compile_kernel
from ipgen.ir.nodes import Carry, Kind, Op, operations
from ipgen.schedule import plan_kernel
from tests.fuzz.order import interpret_plan
from tests.fuzz.timing import OutOfOrder

requests, answers = Pipe(i32), Pipe(i32)


@kernel
def histogram(keys: Array[i32], out: Array[i32]):
    bins = np.zeros(256, i32)
    for i in range(len(out)):
        bins[keys[i] & 255] += 1
        out[i] = bins[keys[i] & 255]


@kernel
def take_and_clear(keys: Array[i32], out: Array[i32]):
    table = np.ones(256, i32)
    for i in range(len(out)):
        out[i] = table[i & 255]
        table[0] = 0


@kernel
def in_memory(keys: Array[i32], out: Annotated[Array[i32], Cache(0)]):
    for i in range(len(keys)):
        out[keys[i]] += 1


@kernel
def gather_and_clear(keys: Array[i32], out: Array[i32]) -> i32:
    total = i32(0)
    for i in range(len(keys)):
        total += out[keys[i]]
        out[i] = 0
    return total


@kernel
def move(keys: Array[i32], out: Array[i32]):
    for i in range(len(out)):
        keys[i] = out[i]
        out[i] = 0


@kernel
def ask(keys: Array[i32], out: Array[i32]):
    for i in range(len(out)):
        requests.write(keys[i])
        out[i] = answers.read()


def arguments(keys=(0, 1, 2, 3) * 2):
    return [np.array(keys, i32), np.arange(1, 9, dtype=i32)]


def planned(function):
    return plan_kernel(compile_kernel(function))


def run(plan, given):
    receives = [op for op in operations(plan.function.body) if op.kind is Kind.RECEIVE]
    return interpret_plan(plan, given, channels={op.attr: deque(range(8)) for op in receives})


def last_loop(plan):
    return [schedule for schedule in plan.schedules.values() if schedule.graph.loop][-1]


def changed(plan, **changes):
    """The plan with changes to the schedule of its last loop."""
    schedule = last_loop(plan)
    return replace(plan, schedules=plan.schedules | {schedule.graph.loop: replace(schedule, **changes)})


def moved(plan, kind, by):
    stages = last_loop(plan).stages
    chosen = [task for task in stages if (task.kind if isinstance(task, Op) else type(task)) is kind]
    assert chosen
    return changed(plan, stages=stages | {task: stages[task] + by for task in chosen})


@pytest.mark.parametrize("function", [histogram, take_and_clear, in_memory, gather_and_clear, move])
def test_a_sound_plan_gives_pythons_result(function):
    got, wanted = arguments(), arguments()
    assert run(planned(function), got) == function(*wanted)
    assert got[1].tolist() == wanted[1].tolist()


@pytest.mark.parametrize(
    ("function", "kind", "by", "message"),
    [
        (histogram, Kind.SET, 8, "GET of bins .* races with the SET"),
        (take_and_clear, Kind.SET, -1, "GET of table .* races with the SET"),
        (in_memory, Kind.DRAIN, 8, "DRAIN of out"),
        (in_memory, Kind.REQUEST, 8, "REPLY of out .* may wait for ever"),
        (gather_and_clear, Kind.REPLY, 8, "before it is ready"),
        (gather_and_clear, Carry, 8, "is read in stage .* and written in stage"),
        (ask, Kind.SEND, 2, "RECEIVE of answers .* holds up the SEND of requests"),
    ],
)
def test_an_operation_in_the_wrong_stage_is_found(function, kind, by, message):
    plan = planned(function)
    run(plan, arguments())
    with pytest.raises(OutOfOrder, match=message):
        run(moved(plan, kind, by), arguments())


def test_only_accesses_to_one_element_conflict():
    run(moved(planned(histogram), Kind.SET, 8), arguments(range(8)))


def test_a_write_must_wait_for_the_data_of_an_earlier_read():
    plan = planned(move)
    stages, late = last_loop(plan).stages, set()
    for op in operations(last_loop(plan).graph.loop.body):
        if op.kind is Kind.NEXT or not late.isdisjoint(op.operands):
            late.add(op)
    with pytest.raises(OutOfOrder, match=r"NEXT of out .* races with the WRITE of out"):
        run(changed(plan, stages=stages | {op: stages[op] + 8 for op in late}), arguments())


def test_the_queue_at_a_cut_lets_later_iterations_overtake():
    plan = planned(histogram)
    stages = last_loop(plan).stages
    write = max(stage for task, stage in stages.items() if isinstance(task, Op) and task.kind is Kind.SET)
    spaced = moved(changed(plan, ii=100), Kind.SET, 20)
    run(spaced, arguments())
    with pytest.raises(OutOfOrder, match=r"GET of bins .* races with the SET"):
        run(changed(spaced, cuts=(write + 20,)), arguments())
