"""`cosim` passes right hardware, and says what is wrong with broken hardware or a wrong input."""

import numpy as np
import pytest

import ipgen
from ipgen import Array, LaunchError, Mismatch, SimulationError, cosim, f32, i8, i32, kernel
from tests.runtime.kernels import add_into, build, fetch, increment, scale
from tests.runtime.tampering import tampered

each_bus = pytest.mark.parametrize("bus", ["axi4", "avalon"])


def scale_arguments(count=100):
    return np.arange(count, dtype=i32), np.zeros(count, i32), 3


@each_bus
@pytest.mark.parametrize("control", ["registers", "wires"])
def test_arrays_result_and_traffic_come_back(bus, control):
    src, dst, factor = scale_arguments(256)
    run = cosim(build(scale, bus=bus, control=control), src, dst, factor)
    assert np.array_equal(dst, 3 * src)
    assert run.value == src.sum() and type(run.value) is np.int64
    assert 256 < run.cycles < 256 + 300
    assert [(t.read_beats, t.write_beats) for t in run.traffic.values()] == [(128, 0), (0, 128)]
    assert (run.traffic[0].read_bursts, run.traffic[1].write_bursts) == (8, 8)


@pytest.mark.parametrize(("bus", "round_trips"), [("axi4", 2), ("avalon", 1)])
def test_each_cycle_of_latency_costs_a_cycle_per_round_trip(bus, round_trips):
    ip = build(scale, bus=bus)
    fast, usual, slow = (cosim(ip, *scale_arguments(1), latency=latency).cycles for latency in (1, None, 100))
    assert (usual - fast, slow - fast) == (63 * round_trips, 99 * round_trips)


def test_a_seed_repeats_its_run_and_moves_the_arrays():
    runs = [cosim(build(scale), *scale_arguments(128), stall=0.3, seed=seed) for seed in (1, 1, 2, 3, 4)]
    assert runs[0] == runs[1]
    assert len({run.cycles for run in runs}) > 1
    assert 65 in {run.traffic[0].read_beats for run in runs}  # an odd start touches one more word


def test_activity_adds_up_to_the_traffic():
    ip = ipgen.build(scale)
    run = cosim(ip, *scale_arguments(9000), simulator="icarus")
    activity, [call] = ip._activity, ip._activity.calls
    assert (call.kernel, call.done - call.start) == ("scale", run.cycles)
    assert sum(activity.ports[0].read_beats) == sum(activity.ports[1].write_beats) == 4500
    assert len(activity.ports[0].stall_cycles) == -(-activity.cycles // activity.bucket_cycles) <= 128


@pytest.mark.parametrize(
    ("bus", "faults", "error", "message"),
    [
        ("axi4", dict(gmem1_wdata="$ ^ ($[31:0] == 30)"), Mismatch, r"dst\[10\] is 31 in hardware but 30 .*1 of 100"),
        ("avalon", dict(gmem1_1_port_0_0_rw_byteenable="$ & 15"), Mismatch, r"dst\[1\] is 0 in hardware but 3"),
        ("axi4", dict(control_rdata="$ == 4950 ? 4951 : $"), Mismatch, "the result is 4951 in hardware but 4950"),
        ("axi4", dict(gmem0_araddr="$ + 128"), SimulationError, "reads outside .* byte 400 of argument 'src'"),
        ("axi4", dict(gmem1_awaddr="$ - 128"), SimulationError, "writes outside .* byte -128 of argument 'dst'"),
        ("avalon", dict(gmem0_0_port_0_0_rw_address="$[31:0]"), SimulationError, "reads outside .* 'src'"),
        ("axi4", dict(gmem1_wlast="0"), SimulationError, "protocol violation on m_axi_gmem1.*WLAST is missing"),
        ("axi4", dict(gmem1_wdata="'bx"), SimulationError, "m_axi_gmem1 W.*unknown bits"),
        ("axi4", dict(gmem0_rvalid="0"), SimulationError, "the hardware of 'scale' hangs"),
        ("axi4", dict(interrupt="0"), SimulationError, "'scale' is idle, but has not signalled its end"),
        ("avalon", dict(avs_readdatavalid="0"), SimulationError, "does not answer on csr_ring_root_avs"),
    ],
)
def test_a_broken_design_fails(bus, faults, error, message):
    with pytest.raises(error, match=message):
        cosim(tampered(build(scale, bus=bus), **faults), *scale_arguments(), simulator="icarus")


def test_a_design_that_never_stops_working_fails():
    # It asks for its first word again and again, and never sees an answer.
    faults = dict(arvalid="probe_kernel0_running", araddr="64'h7ffffffffffff000", arlen="0", rvalid="0", rready="1")
    endless = tampered(build(scale), **{f"gmem0_{pin}": fault for pin, fault in faults.items()})
    with pytest.raises(SimulationError, match="the hardware of 'scale' does not end"):
        cosim(endless, *scale_arguments(2), latency=1)


@kernel
def clear(a: Array[i32]):
    a.fill(1)
    a[1:] = 2


def test_one_line_that_writes_a_whole_array_is_not_taken_for_a_hang():
    assert cosim(build(clear), np.zeros(6000, i32), latency=1).cycles > 6000


def test_one_byte_past_an_argument_is_caught():
    with pytest.raises(SimulationError, match="writes outside its arguments: at byte 12 of argument 'dst'"):
        cosim(tampered(build(scale), gmem1_wstrb="$ | 16"), *scale_arguments(3))


@each_bus
def test_an_index_out_of_range_is_named_without_python_too(bus):
    with pytest.raises(SimulationError, match=r"outside its arguments.*argument 'dst', which has 40 bytes"):
        cosim(build(scale, bus=bus), np.ones(50, i32), np.zeros(10, i32), 1, check=False)


@kernel
def pick(table: Array[i32], at: i32) -> i32:
    return table[at] + table[-1]


@pytest.mark.parametrize(
    ("at", "message"),
    [(4, "raises on this input: IndexError: in argument 'table', index 4"), (-2, "indexes argument 'table' with -2")],
)
def test_an_input_that_is_in_error_is_reported_at_its_line(at, message):
    table = np.arange(4, dtype=i32)
    assert cosim(build(pick), table, 1, device="cpu").value == 4
    with pytest.raises(SimulationError, match=rf"(?s)test_cosim.py:\d+: error: .*{message}.*return table\[at\]"):
        cosim(build(pick), table, at)


@kernel(may_alias=True)
def smear(src: Array[i32], dst: Array[i32]):
    for i in range(len(dst)):
        dst[i] = src[i] + 1


def test_overlapping_arrays_stay_overlapping():
    a = np.zeros(9, i32)
    cosim(build(smear), a[:-1], a[1:], stall=0.2)
    assert a.tolist() == list(range(9))
    with pytest.raises(LaunchError, match=r"'src'.*overlaps argument 'dst'"):
        cosim(build(add_into), a[:-1], a[1:])


RECORD = np.dtype([("tag", i8), ("value", f32)], align=True)


@kernel
def halve(records: Array[RECORD]):
    for i in range(len(records)):
        records[i]["value"] *= f32(0.5)


def test_floats_agree_to_the_bit_or_within_rtol():
    def records(*values):
        return np.array([(1, value) for value in values], RECORD)

    other_nan = np.uint32(0xFFC00123).view(f32)
    cosim(build(halve), records(other_nan, np.inf, -0.0))
    with pytest.raises(Mismatch, match=r"records\[0\]\['value'\] is -0.0 in hardware but 0.0 in Python"):
        cosim(tampered(build(halve), gmem0_wdata="$ ^ 64'h1 << 63"), records(0.0))
    last_bit = tampered(build(halve), gmem0_wdata="$ ^ 64'h1 << 32")
    cosim(last_bit, records(3.0), rtol=1e-6)
    with pytest.raises(Mismatch, match="beyond rtol=1e-09"):
        cosim(last_bit, records(3.0), rtol=1e-9)


def test_cosim_takes_one_kernel_and_plain_arrays():
    with pytest.raises(LaunchError, match="has 2; use a Queue"):
        cosim(build(increment, fetch), np.zeros(1, i32))
    with pytest.raises(LaunchError, match="must be a NumPy array, not list"):
        cosim(build(increment), [1, 2])


def test_a_store_that_the_hardware_wholly_lacks_is_a_mismatch():
    clears = False

    @kernel
    def first(a: Array[i32]) -> i32:
        value = a[0]
        if clears:
            a[1] = 0
        return value

    ip, clears = build(first), True
    with pytest.raises(Mismatch, match=r"a\[1\] is 1 in hardware but 0 in Python"):
        cosim(ip, np.ones(2, i32))
