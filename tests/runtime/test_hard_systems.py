"""Results stay right in systems that are slow, awkward or faulty, but legal."""

from typing import Annotated

import numpy as np
import pytest

from ipgen import Array, Memory, Queue, SimulationError, cosim, i16, i32, kernel, u8
from ipgen.runtime.rtl.options import Hardships
from tests.runtime.kernels import build, increment, scale

each_bus = pytest.mark.parametrize("bus", ["axi4", "avalon"])


@kernel
def mixed_traffic(values: Array[i16], keys: Array[u8], counts: Array[i32], out: Array[i32]) -> i32:
    """Bursts both ways on one port, then reads that depend on writes, and last a read of what the bursts wrote."""
    for i in range(len(values)):
        out[i] = values[i] * 3
    for key in keys:
        counts[key] += 1
    return out[len(values) - 1] + counts[0]


def run_mixed(bus, size=150, keys=12, **options):
    rng = np.random.default_rng(size)
    arrays = rng.integers(-999, 999, size, i16), rng.integers(0, 3, keys, u8), np.zeros(3, i32), np.zeros(size, i32)
    return cosim(build(mixed_traffic, bus=bus), *arrays, simulator="icarus", **options)


@each_bus
@pytest.mark.parametrize("latency", [1, 2, 7, 300, 1500])
def test_any_latency(bus, latency):
    assert run_mixed(bus, keys=3, latency=latency, stall=0.1, seed=latency).cycles > 2 * latency


@each_bus
@pytest.mark.parametrize("seed", range(3))
def test_nine_cycles_in_ten_stalled(bus, seed):
    assert run_mixed(bus, stall=0.9, seed=seed, latency=5).cycles > 1.5 * run_mixed(bus, latency=5).cycles


@each_bus
@pytest.mark.parametrize("stall", [0, 0.5])
def test_one_burst_at_a_time(bus, stall):
    run = run_mixed(bus, size=600, keys=2, stall=stall, _hardships=Hardships(one_burst=True))
    assert run.cycles > 64 * run.traffic[0].read_bursts


@pytest.mark.parametrize("order", ["address_first", "data_first"])
@pytest.mark.parametrize("stall", [0, 0.5])
def test_address_and_data_taken_in_either_order(order, stall):
    run_mixed("axi4", stall=stall, latency=3, _hardships=Hardships(write_order=order))


@pytest.mark.parametrize(("latency", "write_latency"), [(1, 900), (300, 1)])
def test_writes_that_land_much_later_or_sooner_than_reads(latency, write_latency):
    run = run_mixed("axi4", keys=4, latency=latency, stall=0.2, _hardships=Hardships(write_latency=write_latency))
    assert run.cycles > max(2 * latency, write_latency)


@each_bus
def test_a_thousand_launches_without_a_reset(bus):
    with Queue(build(increment, bus=bus), latency=1, simulator="icarus") as q:
        a, expected = q.malloc_host(7, i32), np.zeros(7, i32)
        for launch in range(1000):
            part = slice(launch % 3, launch % 8)
            q.submit(increment, a[part])
            expected[part] += 1
    assert np.array_equal(a, expected)


@pytest.mark.parametrize(("bus", "calls"), [("axi4", 1), ("avalon", 2)])
def test_a_start_while_running_is_ignored_or_queued_as_the_vendors_do(bus, calls):
    a = np.zeros(200, i32)
    cosim(build(increment, bus=bus), a, check=False, _hardships=Hardships(start_twice=True))
    assert np.all(a == calls)


@each_bus
@pytest.mark.parametrize("cycles", [3, 70, 120, 200])
def test_a_reset_in_mid_run_then_a_clean_launch(bus, cycles):
    src, dst = np.arange(300, dtype=i32), np.zeros(300, i32)
    run = cosim(build(scale, bus=bus), src, dst, 5, stall=0.2, _hardships=Hardships(reset_after=cycles))
    assert np.array_equal(dst, 5 * src) and run.value == src.sum()


@pytest.mark.parametrize("control", ["registers", "wires"])
@pytest.mark.parametrize("fault", [Hardships(failing_read=2), Hardships(failing_write=4)])
def test_an_error_response_is_reported_once_the_kernel_has_finished(fault, control):
    with pytest.raises(SimulationError, match=r"bus error: a memory answered 'scale'.*it finished after"):
        cosim(build(scale, control=control), np.ones(100, i32), np.zeros(100, i32), 2, _hardships=fault)


@kernel
def across_buses(
    src: Annotated[Array[u8], Memory(0, bus="avalon", data_width=1024)],
    dst: Annotated[Array[u8], Memory(3, address_width=12, data_width=32)],
):
    for i in range(len(dst)):
        dst[i] = src[i] ^ 0x55


@each_bus
def test_ports_of_mixed_buses_and_extreme_widths(bus):
    src = np.arange(700).astype(u8)
    assert set(cosim(build(across_buses, bus=bus), src, np.zeros(700, u8), stall=0.4).traffic) == {0, 3}


@pytest.mark.parametrize("board", ["pcie_card", "cyclone5_soc"])
def test_a_boards_base_addresses_and_waitrequest_allowance(board):
    cosim(build(scale, bus="avalon", board=board), np.arange(900, dtype=i32), np.zeros(900, i32), 7, stall=0.6)
