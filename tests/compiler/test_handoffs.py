"""A pipe orders the memory that two kernels share."""

import textwrap
from typing import Annotated

import numpy as np
import pytest

import ipgen
from ipgen import Array, Memory, Pipe, i32, kernel
from ipgen.ir.nodes import Kind, Parallel, loops_in, operations, walk
from tests.frontend.support import load

ROWS, WIDTH = 3, 8


def by_rows():
    ready = Pipe(i32)

    @kernel
    def produce(rows: Array[i32]):
        for y in range(ROWS):
            for x in range(rows.shape[1]):
                rows[y, x] = y + x + 1
            ready.write(y)

    @kernel
    def consume(rows: Array[i32], sums: Array[i32]):
        for y in range(ROWS):
            ready.read()
            total = i32(0)
            for x in range(rows.shape[1]):
                total += rows[y, x]
            sums[y] = total

    return produce, consume


def by_elements_through_a_third():
    near, far = Pipe(i32), Pipe(i32)

    @kernel
    def produce(rows: Array[i32]):
        for i in range(ROWS * WIDTH):
            rows[i // WIDTH, i % WIDTH] = i // WIDTH + i % WIDTH + 1
            near.write(i)

    @kernel(autorun=True)
    def relay():
        while True:
            far.write(near.read())

    @kernel
    def consume(rows: Array[i32], sums: Array[i32]):
        for y in range(ROWS):
            total = i32(0)
            for x in range(rows.shape[1]):
                far.read()
                total += rows[y, x]
            sums[y] = total

    return produce, consume, relay


def through_one_mailbox():
    full, empty = Pipe(i32), Pipe(i32)

    @kernel
    def produce(rows: Array[i32]):
        for y in range(ROWS):
            rows[0, 0] = 36 + 8 * y
            full.write(0)
            empty.read()

    @kernel
    def consume(rows: Array[i32], sums: Array[i32]):
        for y in range(ROWS):
            full.read()
            sums[y] = rows[0, 0]
            empty.write(0)

    return produce, consume


def as_the_bound_of_a_loop():
    ready = Pipe(i32)

    @kernel
    def produce(rows: Array[i32]):
        for y in range(ROWS):
            rows[y, 0] = 9 + 2 * y
            ready.write(y)

    @kernel
    def consume(rows: Array[i32], sums: Array[i32]):
        for y in range(ROWS):
            ready.read()
            total = i32(0)
            for _ in range(rows[y, 0]):
                total += 4
            sums[y] = total

    return produce, consume


@pytest.mark.parametrize(
    ("make", "bus"),
    [
        (by_rows, "axi4"),
        (by_rows, "avalon"),
        (by_elements_through_a_third, "axi4"),
        (through_one_mailbox, "axi4"),
        (as_the_bound_of_a_loop, "axi4"),
    ],
)
def test_the_consumer_sees_what_was_written_before_the_token(make, bus):
    produce, consume, *others = make()
    with ipgen.Queue(ipgen.build(produce, consume, *others, bus=bus), simulator="icarus", check=True) as q:
        rows, sums = q.malloc_shared((ROWS, WIDTH), i32), q.malloc_shared(ROWS, i32)
        rows[:] = 0
        for event in (q.submit(consume, rows, sums), q.submit(produce, rows)):
            event.result()
        assert sums.tolist() == [36, 44, 52]


def test_kernels_that_only_stream_through_a_pipe_do_not_wait():
    values = Pipe(i32)

    @kernel
    def tee(a: Array[i32], copy: Array[i32]):
        for i in range(len(a)):
            copy[i] = a[i]
            values.write(a[i])

    @kernel
    def join(b: Annotated[Array[i32], Memory(1)], out: Array[i32]):
        for i in range(len(out)):
            out[i] = values.read() + b[i]

    for report in ipgen.build(tee, join).report.kernels:
        assert [(loop.ii, loop.waits) for loop in report.loops] == [(1, False)]
        assert all(access.burst for access in report.accesses)


def test_the_host_sees_a_row_of_its_own_memory_once_it_has_the_token():
    ready = Pipe(i32)

    @kernel
    def produce(rows: Annotated[Array[i32], Memory(0, kind="host")]):
        for y in range(ROWS):
            for x in range(rows.shape[1]):
                rows[y, x] = y + 1
            ready.write(y)

    with ipgen.Queue(ipgen.build(produce), simulator="icarus") as q:
        rows = q.malloc_host((ROWS, WIDTH), i32)
        rows[:] = 0
        event = q.submit(produce, rows)
        for y in range(ROWS):
            q.read(ready, 1)
            assert np.all(rows[y] == y + 1)
        event.result()


@pytest.mark.parametrize(("location", "threads"), [(0, False), (1, True)])
def test_a_token_does_not_overtake_the_reads_of_a_thread(location, threads):
    done = Pipe(i32)

    @kernel
    def walk(links: Array[i32], n: i32) -> i32:
        ends = i32(0)
        for i in range(n):
            at = i32(i)
            while at > 0:
                at = links[at]
            ends += at
            done.write(i)
        return ends

    @kernel
    def clear(links: Annotated[Array[i32], Memory(location)]):
        for _ in range(len(links)):
            links[done.read()] = 0

    assert bool(ipgen.build(walk, clear).report.kernels[0].interleaves) == threads


def test_a_relay_that_writes_first_passes_no_token_on_early():
    go, near, far, ticks = Pipe(i32), Pipe(i32), Pipe(i32), Pipe(i32)

    @kernel
    def delay():
        x = i32(1)
        while x != 300:
            x = (5 * x + 1) & 511
        go.write(0)

    @kernel
    def produce(a: Array[i32]):
        go.read()
        a[0] = 1
        near.write(0)
        near.write(0)

    @kernel
    def relay():
        for _ in range(2):
            far.write(0)
            ticks.write(0)
            near.read()

    @kernel
    def consume(a: Array[i32]) -> i32:
        far.read()
        far.read()
        return a[0]

    with ipgen.Queue(ipgen.build(delay, produce, relay, consume), simulator="icarus") as q:
        a = q.malloc_shared(1, i32)
        a[:] = 0
        events = [q.submit(consume, a), q.submit(relay), q.submit(produce, a), q.submit(delay)]
        assert [event.result() for event in events] == [1, None, None, None]


def test_a_relay_of_several_streams_keeps_its_speed():
    ins, outs = ([Pipe(i32, name=f"{side}{lane}") for lane in range(3)] for side in ("near", "far"))

    @kernel
    def load(a: Array[i32]):
        for i in range(len(a)):
            for pipe in ins:
                pipe.write(a[i])

    @kernel
    def square(n: i32):
        for _ in range(n):
            for near, far in zip(ins, outs, strict=True):
                x = near.read()
                far.write(x * x)

    @kernel
    def store(b: Array[i32]):
        for i in range(len(b)):
            b[i] = outs[0].read() + outs[1].read() + outs[2].read()

    assert [loop.ii for loop in ipgen.build(load, square, store).report.loops] == [1, 1, 1]


@pytest.mark.parametrize("early", [True, False])
def test_a_token_does_not_overtake_the_reads_of_an_access_process(early):
    done = Pipe(i32)

    @kernel
    def add_rows(starts: Array[i32], a: Array[i32], width: i32) -> i32:
        total = i32(0)
        for y in range(len(starts)):
            start = starts[y]
            if early:
                done.write(y)
            for x in range(width):
                total += a[start + x]
            if not early:
                done.write(y)
        return total

    @kernel
    def clear(starts: Array[i32]):
        for _ in range(len(starts)):
            starts[done.read()] = 0

    body = ipgen.build(add_rows, clear)._plans[0].function.body
    assert any(isinstance(node, Parallel) for node in walk(body)) != early


PAIR = """
done = Pipe(i32)

@kernel
def k(marks: Array[i32], a: Array[i32], n: i32) -> i32:
    total = at = i32(0)
    for y in range(len(marks)):
        mark = marks[y]
{}
        done.write(y)
    return total

@kernel
def clear(marks: Array[i32]):
    for _ in range(len(marks)):
        marks[done.read()] = 0
"""


@pytest.mark.parametrize(
    ("row", "copies"),
    [
        ("if mark:\n for x in range(n):\n  total += a[y, x]", 0),
        ("at += mark\nfor x in range(n):\n total += a[at + x]", 0),
        ("if mark:\n for j in range(n):\n  for x in range(j):\n   total += a[j, x]", 0),
        ("for j in range(n):\n for x in range(j):\n  total += a[mark + x]\n done.write(j)", 0),
        ("for j in range(mark):\n for x in range(n):\n  total += a[j, x]", 1),
        ("for x in range(mark):\n total += a[at + x]\nat += mark", 1),
        ("at += mark\nfor x in range(40):\n total += a[at + x]", 1),
        ("for x in range(n):\n done.write(a[mark + x])", 1),
        ("for j in range(n):\n for x in range(n):\n  total += a[j, mark + x]\n done.write(j)", 1),
    ],
    ids=["guard", "carried", "outer guard", "empty first row", "deep", "bound", "never empty", "item", "steady rows"],
)
def test_an_access_process_copies_a_released_read_only_if_the_nest_always_waits_for_it(tmp_path, row, copies):
    module = load(tmp_path, PAIR.format(textwrap.indent(row, " " * 8)))
    body = ipgen.build(module["k"], module["clear"])._plans[0].function.body
    ahead = {op for node in walk(body) if isinstance(node, Parallel) for op in operations(node.ahead)}
    assert sum(op.kind is Kind.NEXT and op.array.name == "marks" for op in ahead) == copies


def test_a_bound_waits_for_a_released_read_that_has_cancelled_out_of_it(tmp_path):
    row = "mark = marks[y * n]\nat += mark\nfor x in range(mark + y + n - mark):\n total += a[at + x]"
    module = load(tmp_path, PAIR.format(textwrap.indent(row, " " * 8)))
    plan = ipgen.build(module["k"], module["clear"])._plans[0]
    [fork] = (node for node in plan.function.body if isinstance(node, Parallel))
    [ahead] = (plan.schedules[loop] for loop in loops_in(fork.ahead))
    stages = {op.kind: ahead.stages[op] for op in ahead.graph.operations}
    assert stages[Kind.REPLY] <= stages[Kind.SEND]


def test_a_cache_of_arrays_that_may_overlap_reads_none_of_them_before_the_token():
    ask, ready = Pipe(i32), Pipe(i32)

    @kernel(may_alias=True)
    def chase(out: Array[i32], links: Array[i32], n: i32):
        at = i32(0)
        for y in range(n):
            ask.write(n // i32(y + 1) // n)
            ready.read()
            for i in range(n):
                at = links[at % n]
                out[i] = at

    @kernel
    def link(links: Array[i32], n: i32):
        for y in range(n):
            links[y] = ask.read()
            ready.write(y)

    [flat] = (each for each in ipgen.build(chase, link)._plans[0].schedules.values() if each.graph.loop)
    stages = {op.kind: flat.stages[op] for op in flat.graph.operations}
    assert stages[Kind.RECEIVE] <= stages[Kind.REQUEST]
