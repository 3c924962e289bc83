"""The report says what limits each loop and each access, in the source's terms."""

from dataclasses import replace

import numpy as np
import pytest

import ipgen
from ipgen import Array, f32, i32, kernel, pipeline, unroll
from ipgen.schedule.check import InvalidSchedule, check_schedule
from ipgen.targets import DEFAULT_TARGET
from tests.compiler.snippets import checked, kernel_of
from tests.frontend.support import load


@kernel
def float_sum(a: Array[f32]) -> f32:
    total = f32(0)
    for x in a:
        total += x
    return total


def line_in(k, offset):
    return k.__wrapped__.__code__.co_firstlineno + offset


def test_a_recurrence_is_named_with_its_remedy():
    (loop,) = ipgen.build(float_sum).report.loops
    assert loop.ii > 1
    assert loop.span.line == line_in(float_sum, 3)
    assert (
        f"`total` depends on its value in an earlier iteration through float add (line {loop.span.line + 1})"
        in loop.cause
    )
    assert "reassociate=True" in loop.remedy
    assert [step.operation for step in loop.steps if step.critical] == ["float add"]


@pytest.mark.filterwarnings("ignore:.*will not reach")
def test_a_faster_clock_lengthens_the_recurrence():
    slow, fast = (ipgen.build(float_sum, clock_mhz=mhz).report.loops[0].ii for mhz in (50, 200))
    assert slow < fast


def test_a_shared_port_is_named():
    @kernel
    def pairs(table: Array[i32], a: Array[i32], out: Array[i32]):
        for i in range(len(out)):
            out[i] = table[a[i] & 255] + table[a[i] >> 8]

    report = ipgen.build(pairs).report
    assert report.loops[0].ii == 2
    assert "of `table`" in report.loops[0].cause and "share one port" in report.loops[0].cause
    verdicts = {(access.array, access.burst, access.reason) for access in report.accesses}
    assert verdicts == {
        ("a", True, None),
        ("out", True, None),
        ("table", False, "its index does not move evenly with the loop"),
    }


def test_a_wait_for_memory_is_named():
    @kernel
    def count(a: Array[i32], bins: Array[i32]):
        for x in a:
            bins[x] += 1

    (loop,) = ipgen.build(count, optimize="area").report.loops
    assert loop.waits
    assert "earlier write to `bins`" in loop.cause and "on-chip" in loop.remedy


def test_an_ii_that_was_asked_for_is_kept_or_refused():
    def make(ii):
        @kernel
        def product(a: Array[f32]) -> f32:
            total = f32(1)
            for x in pipeline(a, ii=ii):
                total *= x
            return total

        return product

    assert ipgen.build(make(20)).report.loops[0].ii == 20
    with pytest.raises(ipgen.CompileError, match=r"cannot reach ii=1: `total` depends (?s:.*)help: ask for ii=\d"):
        ipgen.build(make(1))


def test_storage_is_listed_with_its_banks():
    @kernel
    def buffered(a: Array[i32]) -> i32:
        buffer = np.empty(256, i32)
        last = np.zeros(2, i32)
        for i in unroll(range(256), 4):
            buffer[i] = a[i]
        for i in range(256):
            last[i & 1] += buffer[255 - i]
        return last[0] - last[1]

    storage = {(s.name, s.kind, s.banks, s.depth) for s in ipgen.build(buffered).report.storage}
    assert storage == {("buffer", "ram", 4, 64), ("last", "registers", 1, 2)}


def test_the_schedule_checker_notices_a_broken_schedule():
    (schedule,) = (s for s in ipgen.build(float_sum)._plans[0].schedules.values() if s.graph.loop)
    check_schedule(schedule, DEFAULT_TARGET.budget_ps)
    with pytest.raises(InvalidSchedule, match="is broken"):
        check_schedule(replace(schedule, ii=schedule.ii - 1), DEFAULT_TARGET.budget_ps)
    with pytest.raises(InvalidSchedule, match="too late"):
        check_schedule(schedule, replace(DEFAULT_TARGET, clock_mhz=400).budget_ps)


def test_an_unroll_that_cannot_be_done_is_not_passed_over_in_silence():
    @kernel
    def outer(a: Array[i32]):
        for y in unroll(range(a.shape[0]), 2):
            for x in range(a.shape[1]):
                a[0, x] = y

    with pytest.warns(ipgen.CompileWarning, match="stays rolled, as one iteration may use an element of `a`"):
        assert [loop.unroll for loop in ipgen.build(outer).report.loops] == [1]


def test_an_unroll_far_wider_than_any_bus_is_refused():
    @kernel
    def wide(a: Array[i32]):
        for i in unroll(range(len(a)), 2000):
            a[i] += 1

    with pytest.raises(ipgen.CompileError, match=rf"py:{line_in(wide, 2)}: .* reads more than 4,096 bytes of a"):
        ipgen.build(wide)


@pytest.mark.parametrize(
    ("statement", "bursts"),
    [
        ("if x % 2: dst[x // 2] = src[x]", True),
        ("if x % 3 == 0: dst[len(dst) - 1 - x // 3] = src[x]", True),
        ("dst[(x + 5) % len(dst)] = src[x]", True),
        ("dst[x - 1] = src[x]", True),
        ("dst[x // 2 * 64 % len(dst)] = src[x]", False),
        ("dst[src[x]] = x", False),
    ],
)
def test_the_report_says_whether_uneven_writes_burst(tmp_path, statement, bursts):
    source = f"@kernel\ndef k(src: Array[i32], dst: Array[i32]):\n  for x in range(len(src)):\n    {statement}\n"
    ip = ipgen.build(load(tmp_path, source)["k"])
    assert {access.burst for access in ip.report.kernels[0].accesses if access.direction == "write"} == {bursts}
    src = np.random.default_rng(0).permutation(512).astype(np.int32)
    traffic = ipgen.cosim(ip, src, np.zeros(512, np.int32), simulator="icarus").traffic[0]
    assert (traffic.write_beats >= 8 * traffic.write_bursts) == bursts


@pytest.mark.parametrize(
    "body",
    [
        "s = a[i]\n for j in range(n):\n  s += b[j]\n a[n - i] = s",
        "for j in range(n):\n  a[1] += b[1]\n b[i + 2] = a[i]",
    ],
)
def test_a_thread_whose_result_comes_back_through_memory_is_named(tmp_path, body):
    k = kernel_of(tmp_path, "(a: Array[f32], b: Array[f32], n: u8)", f"for i in range(n):\n {body}")
    ip = checked(k, (np.arange(12, dtype=f32) / 3, np.arange(12, dtype=f32) / 7, np.uint8(9)))
    (outer,) = (loop for loop in ip.report.loops if loop.waits)
    assert "through memory, the result of the loop on line" in outer.cause


def test_a_thread_s_accesses_do_not_burst_because_of_its_turns(tmp_path):
    body = "for i in range(len(y)):\n s = f32(0)\n for j in range(at[i], at[i + 1]):\n  s += a[j] * x[c[j]]\n y[i] = s"
    k = kernel_of(tmp_path, "(at: Array[i32], c: Array[i32], a: Array[f32], x: Array[f32], y: Array[f32])", body)
    reasons = {access.array: access.reason for access in ipgen.build(k).report.accesses}
    assert reasons["a"] == reasons["c"] == "its loop runs as threads, which take turns"
    assert reasons["x"] == "its index does not move evenly with the loop"


def test_a_wait_for_memory_that_only_a_limit_on_operators_causes(tmp_path):
    body = "for i in range(len(c)):\n c[i] = a[c[i] * c[i]] * c[i]"
    k = kernel_of(tmp_path, "(a: Array[i32], c: Array[i32])", body)
    (loop,) = ipgen.build(k, optimize="area").report.loops
    assert loop.waits
    assert "before and after the read of `a`" in loop.cause
    assert "allow more operators" in loop.remedy
