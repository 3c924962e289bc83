"""Whole kernels behind the vendors' shells: host memory that cannot skip bytes, and writes that land late."""

from typing import Annotated

import numpy as np
import pytest

import ipgen
from ipgen import Array, Cache, Memory, Mismatch, SimulationError, cosim, i16, i32, kernel, u8, unroll
from ipgen.runtime.rtl.options import Hardships
from tests.runtime.kernels import build
from tests.runtime.tampering import tampered

HOST = Memory(0, kind="host", data_width=256)
PADDED = np.dtype([("tag", u8), ("count", i32), ("flag", i16)], align=True)


@kernel
def clip(a: Annotated[Array[i32], HOST]):
    for i in range(len(a)):
        if a[i] > 100:
            a[i] = 100


@kernel
def clip_bare(a: Array[i32]):
    for i in range(len(a)):
        if a[i] > 100:
            a[i] = 100


@kernel
def sparse_writes(
    a: Annotated[Array[u8], HOST], records: Annotated[Array[PADDED], HOST], b: Annotated[Array[i16], HOST]
):
    for i in range(len(a) - 1, -1, -3):
        a[i] = 1
    for i in range(len(records)):
        records[i]["tag"] = i
        records[i]["flag"] = -i
    for i in unroll(range(len(b)), 4):
        if b[i] & 1:
            b[i] = 0
    a[1] = 2
    a[4] = 3


@kernel
def copy(src: Annotated[Array[i32], Memory(1, data_width=256)], dst: Annotated[Array[i32], HOST]):
    for i in unroll(range(len(dst) - 5), 8):
        dst[i + 3] = src[i]


def values(size, dtype=i32):
    return np.random.default_rng(size).integers(0, 200, size).astype(dtype)


@pytest.mark.parametrize(("function", "board"), [(clip, None), (clip, "pcie_card"), (clip_bare, "cyclone5_soc")])
def test_a_conditional_store_leaves_host_memory_in_runs(function, board):
    ip = build(function, bus="avalon", board=board)
    assert ip._interface.memories[0].contiguous_writes  # so the bench's monitor holds it to that
    a = values(90)
    expected = np.minimum(a, 100)
    cosim(ip, a, stall=0.3, latency=9, simulator="icarus")
    assert np.array_equal(a, expected)


def test_the_bench_sees_a_gap_in_a_write_to_host_memory():
    ip = tampered(
        build(clip, bus="avalon"), rw_byteenable="$ & ~{30'd0, inner_avm_mem_gmem0_0_port_0_0_rw_write, 1'b0}"
    )
    with pytest.raises(SimulationError, match=r"byte enables are not one run|burst has a partial word"):
        cosim(ip, np.full(40, 101, i32), simulator="icarus")


def test_strides_fields_lanes_and_single_elements_leave_host_memory_in_runs():
    arrays = values(100, u8), np.zeros(20, PADDED), values(70, i16)
    cosim(build(sparse_writes, bus="avalon"), *arrays, stall=0.2, latency=5, simulator="icarus")


def test_a_stream_with_an_unaligned_head_and_tail_stays_at_bus_speed():
    words = 300
    run = cosim(build(copy, bus="avalon"), values(8 * words), values(8 * words), latency=8, simulator="icarus")
    assert run.cycles < words + 90
    assert run.traffic[0].write_bursts <= words / 16 + 4


def histogram_in(memory, entries=0):
    @kernel
    def histogram(keys: Annotated[Array[i32], memory], counts: Annotated[Array[i32], memory, Cache(entries)]) -> i32:
        for key in keys:
            counts[key & 1] += 1
        last = counts[0]
        for i in range(len(keys)):
            keys[i] = last
        return last

    return histogram


def count_late(ip):
    late = Hardships(write_latency=200)
    return cosim(ip, values(5), np.zeros(2, i32), latency=3, stall=0.2, simulator="icarus", _hardships=late)


@pytest.mark.parametrize(
    ("memory", "board"),
    [(Memory(0, write_ack=True), None), (Memory(0, kind="host"), "pcie_card"), (Memory(1), "pcie_card")],
)
def test_dependent_reads_and_done_wait_for_the_acknowledgement(memory, board):
    assert count_late(ipgen.build(histogram_in(memory), bus="avalon", board=board)).cycles > 6 * 200
    assert 2 * 200 < count_late(ipgen.build(histogram_in(memory, 4), bus="avalon", board=board)).cycles < 3 * 200


def test_the_bench_fails_an_ip_that_takes_a_write_for_landed():
    port = "avm_mem_gmem0_0_port_0_0_rw"
    ip = ipgen.build(histogram_in(Memory(0, write_ack=True)), bus="avalon")
    with pytest.raises((Mismatch, SimulationError), match=r"outstanding|counts"):
        count_late(tampered(ip, rw_writeack=f"inner_{port}_write && !{port}_waitrequest"))
