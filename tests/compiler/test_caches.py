"""Reads that may need a recent write, or an earlier read, go through a cache and wait no round trip."""

from typing import Annotated

import numpy as np
import pytest

import ipgen
from ipgen import Array, Cache, CompileError, Local, Memory, f32, f64, i16, i32, kernel, pipeline, u8, unroll
from ipgen.ir.nodes import Kind, Parallel, loops_in, operations, walk
from ipgen.ir.units import CachePort
from tests.compiler.snippets import checked, kernel_of

P, Q = Memory(0), Memory(1)
N = 1500
FILL = 500  # cycles: a few round trips
rng = np.random.default_rng(11)


def run(k, *args, stall=0.0, **options):
    ip = ipgen.build(k, **{"data_width": 32} | options)
    return ip, ipgen.cosim(ip, *args, stall=stall, simulator="icarus")


def toggler(*notes, **flags):
    @kernel(**flags)
    def toggle(places: Annotated[Array[i32], P], masks: Annotated[Array[i32], *notes]):
        for i in range(len(places)):
            masks[places[i]] ^= i

    return toggle


def keys(below, count=N, dtype=i32):
    return rng.integers(0, below, count).astype(dtype)


@pytest.mark.parametrize(("bus", "cells"), [("axi4", 1), ("avalon", 40), ("axi4", 50_000)])
def test_a_scatter_runs_at_full_rate_whatever_its_keys(bus, cells):
    ip, done = run(toggler(Q), keys(cells), keys(99, cells), bus=bus)
    assert done.cycles < 1.2 * N + FILL
    [use] = ip._activity.caches
    assert use.reads == N and (use.hit_rate < 0.1 if cells > N else use.hit_rate > 0.85)


@pytest.mark.parametrize("bus", ["axi4", "avalon"])
def test_a_tiny_cache_before_a_host_memory_that_answers_late(bus):
    memory = Memory(1, kind="host", write_ack=True)
    ip = ipgen.build(toggler(memory, Cache(2)), bus=bus, latency=4)
    ipgen.cosim(ip, keys(9, 400), keys(99, 9), latency=90, stall=0.3, simulator="icarus")


def test_nothing_cached_outlives_a_launch():
    toggle = toggler(Q, Cache(2))  # so that the epochs come round
    with ipgen.Queue(ipgen.build(toggle, latency=4), check=True, simulator="icarus") as queue:
        places, masks = queue.malloc_shared(6, i32, 0), queue.malloc_shared(3, i32, 1)
        for _ in range(6):
            places[:], masks[:] = keys(3, 6), keys(99, 3)
            queue.submit(toggle, places, masks).result()


def test_rows_that_no_cache_holds_still_burst():
    @kernel
    def blend(rows: Annotated[Array[f32], P], mean: Annotated[Array[f32], Q, Cache(16)]):
        for row in rows:
            for j in range(len(mean)):
                mean[j] += f32(0.25) * (row[j] - mean[j])

    _, done = run(blend, rng.random((3, 500), f32), rng.random(500, f32), bus="avalon")
    traffic = done.traffic[1]
    assert done.cycles < 1.15 * N + FILL and traffic.read_beats > 8 * traffic.read_bursts


def test_two_rows_share_a_wide_bus():
    @kernel
    def add_down(t: Annotated[Array[i32], Cache(16)]):
        for i in range(2, t.shape[0]):
            for j in range(t.shape[1]):
                t[i, j] = t[i - 1, j] + t[i - 2, j]

    assert run(add_down, keys(9, (4, 400)), data_width=256, bus="avalon")[1].cycles < 800 + FILL


def test_a_clock_that_a_cache_cannot_reach_is_named():
    with pytest.warns(ipgen.CompileWarning, match="the cache of `masks` limits it to about 125 MHz"):
        ipgen.build(toggler(Q), clock_mhz=170)


def test_a_stencil_reads_each_row_through_one_port():
    @kernel
    def pascal(t: Array[i32]):
        for i in range(1, t.shape[0]):
            for j in range(1, t.shape[1] - 1):
                t[i, j] = t[i - 1, j - 1] + t[i - 1, j] - t[i - 1, j + 1]

    ip, done = run(pascal, keys(9, (31, 52)))
    assert [cache.ports for cache in ip.report.caches] == [1]
    assert done.cycles < 1.15 * N + FILL


def test_code_round_an_inner_loop_keeps_the_nest_in_one_pipeline():
    @kernel
    def convolve_self(x: Array[f32]):
        for i in range(1, len(x)):
            x[i] *= f32(0.5)
            for j in range(i):
                x[i] += x[j] * f32(0.01)
            x[i] -= f32(1)

    ip, done = run(convolve_self, rng.random(24, f32))
    assert [loop.ii for loop in ip.report.loops] == [4]
    assert done.cycles < 4 * (24 * 23 // 2 + 3 * 24) + FILL


def test_a_triangle_of_cached_reads_is_one_pipeline_even_at_a_higher_ii():
    @kernel
    def spread(t: Array[i32]):
        best = t[0]
        for i in range(1, len(t)):
            best = min(max(best - i, t[i]), best + 9)
            for j in range(i):
                best = min(best, t[j] + t[i - 1 - j])
            t[i] = best

    ip, done = run(spread, keys(99, 30))
    [loop] = ip.report.loops
    assert done.cycles < 2 * 30 * 31 // 2 + FILL and loop.ii == 2


def test_a_chase_misses_once_for_each_line():
    @kernel
    def walk(links: Array[i16]) -> i32:
        at = 0
        for _ in range(len(links)):
            at = int(links[at])
        return at

    order = rng.permutation(256)
    links = np.zeros(256, i16)
    links[order] = np.roll(order, 1)
    ip, done = run(walk, links)
    assert ip._activity.caches[0].misses == 256 // 32
    assert ip.report.loops[0].blocking == ("links",) and done.cycles < 3 * 256 + 8 * 150


def test_fields_of_records_and_elements_wider_than_the_bus():
    tally = np.dtype([("seen", u8), ("total", f64), ("last", i16)], align=True)

    @kernel
    def gather_up(places: Array[i32], tallies: Annotated[Array[tally], Cache(4)]):
        for i in range(len(places)):
            entry = tallies[places[i]]
            entry["total"] += f64(entry["last"]) + entry["seen"]
            entry["seen"] += 1
            entry["last"] = i

    ip, _ = run(gather_up, keys(5, 60), np.zeros(5, tally), stall=0.3, latency=8)
    assert len(ip.report.caches) == 1


@pytest.mark.parametrize("lag", [-3, 0, 1, 2, 40])
def test_arrays_that_overlap_share_a_cache(lag, ip_that_may_alias):
    pool = keys(99, 300)
    source, target = pool[50:250].view(u8)[:200], pool[50 + lag : 250 + lag]
    assert ipgen.cosim(ip_that_may_alias, source, target, simulator="icarus").cycles < 200 * 2 + FILL


@pytest.fixture(scope="module")
def ip_that_may_alias():
    @kernel(may_alias=True)
    def widen(source: Array[u8], target: Array[i32]):
        for i in range(len(target)):
            target[i] += source[i]

    return ipgen.build(widen)


def test_a_gather_that_moves_slowly_bursts():
    @kernel
    def stretch(a: Annotated[Array[i32], P], out: Annotated[Array[i32], Q]):
        for i in range(len(out)):
            out[i] = a[i // 2] - a[(len(out) - 1 - i) // 3]

    ip, done = run(stretch, keys(99, 300), keys(1, 600))
    assert all(access.burst for access in ip.report.accesses) and not ip.report.caches
    assert done.cycles < 600 + FILL and done.traffic[0].read_bursts < 60


def test_the_user_can_give_a_gather_a_cache():
    @kernel
    def translate(text: Annotated[Array[u8], P], table: Annotated[Array[u8], Q, Cache(64)]):
        for i in range(len(text)):
            text[i] = table[text[i]]

    ip, done = run(translate, keys(30, dtype=u8), keys(256, 30, u8))
    [cache] = ip.report.caches
    assert (cache.array, cache.entries, cache.width, cache.log_entries) == ("table", 64, 8, 0)
    assert done.traffic[1].read_beats < N // 4


@kernel
def with_lanes(rows: Array[i32], masks: Array[i32]):
    for row in rows:
        for j in unroll(range(len(masks)), 2):
            masks[j] ^= row[j]


def test_lanes_that_would_each_wait_take_turns_at_a_cache():
    @kernel
    def toggle(places: Annotated[Array[i32], P], masks: Annotated[Array[i32], Q]):
        for i in unroll(range(len(places)), 4):
            masks[places[i]] ^= i

    assert run(toggle, keys(5, 201), keys(99, 5))[1].cycles < 3 * 201 + FILL


@pytest.mark.parametrize(
    ("k", "options", "remedy"),
    [
        (toggler(Q, Cache(0)), {}, "allow `masks` a cache"),
        (toggler(Q), {"optimize": "area"}, 'optimize="balanced"'),
        (toggler(Q, may_alias=True), {}, "put the arrays in one memory"),
        (with_lanes, {}, "do not unroll"),
    ],
)
def test_the_report_says_what_would_give_a_cache(k, options, remedy):
    report = ipgen.build(k, **options).report
    assert not report.caches and report.loops[0].waits and remedy in report.loops[0].remedy


def test_a_fence_between_rows_is_reported_of_the_pipeline_too():
    @kernel
    def add_rows(rows: Array[i32], total: Annotated[Array[i32], Cache(0)]):
        for row in rows:
            for j in range(len(total)):
                total[j] += row[j]

    outer, inner = ipgen.build(add_rows).report.loops
    assert outer.waits and (inner.ii, inner.restarts) == (1, True)
    assert "earlier write to `total`" in inner.cause and "allow `total` a cache" in inner.remedy


def test_the_page_has_a_cache_with_its_area_and_its_hits(tmp_path):
    ip, _ = run(toggler(Q), keys(4, 300), keys(9, 4))
    ip.write(tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "1 port, with 1,024 x 32 bits" in page and "gmem1: cache of masks" in page
    assert f"{ip._activity.caches[0].hit_rate:.1%}" in page
    ipgen.build(toggler(Q), data_width=32).write(tmp_path)  # which finds the saved run
    assert (tmp_path / "report.html").read_text() == page


@pytest.mark.parametrize(
    ("notes", "message"),
    [
        *(((Cache(entries),), "a cache cannot have") for entries in (1, 48, -2, 2**21, 8.0, True, "8")),
        ((Cache,), "needs one size"),
        ((Cache(2), Cache(4)), "needs one size"),
        ((Cache(2), Local(8)), "not in global memory"),
    ],
)
def test_a_wrong_annotation_is_refused(notes, message):
    with pytest.raises(CompileError, match=message):
        ipgen.build(toggler(*notes))


def test_in_a_flat_nest_a_stream_waits_for_the_cached_writes_of_the_row_before(tmp_path):
    body = """\
s = at = i32(0)
for y in range(3):
    for j in unroll(pipeline(range(n), ii=24), 2):
        s += a[j]
    for i in pipeline(range(len(keys)), ii=24):
        at = a[at] & 7
        a[keys[keys[i]]] = at
return s"""
    k = kernel_of(tmp_path, "(a: Array[i32], keys: Array[i32], n: i32) -> i32", body, "from ipgen import pipeline")
    ip = checked(k, (np.arange(8, dtype=i32), np.array([0, 3, 1, 2], i32), i32(2)))
    assert any(loop.merged for loop in loops_in(ip._plans[0].function.body))


def test_no_access_process_reads_a_cache_that_its_nest_empties(tmp_path):
    body = """\
for t in range(n):
    ticks.try_write(t)
    for y in range(n):
        s = i32(0)
        for x in range(counts[y * t]):
            s += a[y, x]
        for x in range(n):
            out[y, x] = s + x"""
    signature = "(a: Array[i32], counts: Annotated[Array[i32], Cache(16)], out: Array[i32], n: i32)"
    prelude = "from typing import Annotated\nfrom ipgen import Cache, Pipe\nticks = Pipe(i32)"
    ip = ipgen.build(kernel_of(tmp_path, signature, body, prelude))
    assert ip.report.kernels[0].overlaps
    for fork in (node for node in walk(ip._plans[0].function.body) if isinstance(node, Parallel)):
        read = {op.attr.cache for op in operations(fork.ahead) if isinstance(op.attr, CachePort)}
        assert not any(op.kind is Kind.DRAIN and op.attr in read for op in operations(fork.body))


def test_in_a_flat_nest_one_cache_waits_for_another_of_the_same_memory_to_drain():
    @kernel(may_alias=True)
    def chase_twice(a: Array[i32], b: Array[i32], n: i32) -> i32:
        total = at = to = i32(0)
        for y in range(3):
            for i in pipeline(range(n), ii=12):
                to = a[to] & 7
                a[to] = i
            for j in unroll(pipeline(range(n), ii=12), 2):
                total += a[j]
            for i in pipeline(range(n), ii=12):
                at = b[(at + i32(i) // n) & 7] & 7
                b[at] = i + y
        return total

    both = np.array([3, 0, 5, 1, 7, 2, 2, 4], i32)
    ip = checked(chase_twice, (both, both, i32(4)))
    assert any(loop.merged for loop in loops_in(ip._plans[0].function.body))
