"""Sized types, small floats and complex numbers, wherever a host or a pin meets them."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

import ipgen
from ipgen import Array, Fixed, Int, Item, LaunchError, Pipe, Queue, Register, SimulationError, State, UInt, kernel
from ipgen.interface.pins import pin_groups

Sample, Gain, Wide, i21 = Fixed(12, 8), Fixed(10, 6, overflow="saturate"), Int(100), Int(21)
BUSES = ["axi4", "avalon"]

samples = Pipe(Sample, name="samples")
pixels = Pipe(UInt(24), lanes=2, packets=True, name="pixels", dest=UInt(3))
totals = Pipe(Wide, name="totals")
scaled = Pipe(Int(5), packets=True, name="scaled")
gain, taps, peak = Register(Gain, 1.5), Register(Sample, [0.25, -0.5], shape=2), Register(i21, -7)
total, history = State(Wide, -(2**90)), State(Sample, [1, -1], shape=2)


@kernel
def everywhere(count: UInt(3), offset: Sample, big: Wide) -> i21:
    for i in range(count):
        x = samples.read() + offset
        y = history[0] * taps[0] + history[1] * taps[1] + x * gain.value
        history[1], history[0] = history[0], x
        total.value += big * x.bits
        totals.write(total.value)
        pixels.write((y.bits, -i), first=i == 0, last=i == count - 1, dest=i + 6)
        scaled.write(y, first=True, last=True)
        peak.value = min(peak.value, y.bits)
        print(y, f"{x:.2f}")
    return peak.value


def host_program(ip, **options):
    with Queue(ip, **options) as q:
        q.set(taps, Sample.encode([-2, 0.75]))
        q.set(gain, -2.25)
        q.write(samples, Sample.encode([1.5, -7.25]))
        q.write(samples, [Sample(3), -0.5])
        result = q.submit(everywhere, 4, -0.125, -(2**80) - 1).result()
        outputs = q.read(totals, 4), *q.read(pixels, 8), q.read(scaled, 4)[0], q.get(taps)
        return result, q.get(peak), q.get(gain), [each.tolist() for each in outputs]


@pytest.mark.parametrize(("bus", "control"), [("axi4", "registers"), ("avalon", "wires"), ("axi4", "wires")])
def test_sized_types_stand_everywhere(bus, control, capsys):
    ip = ipgen.build(everywhere, bus=bus, control=control)
    on_cpu, printed = host_program(ip, device="cpu"), capsys.readouterr().out
    assert host_program(ip, check=True, stall=0.2) == on_cpu
    assert capsys.readouterr().out == printed and printed.startswith("-5.84375 1.38\n")
    result, peak_seen, gain_seen, (sums, *_) = on_cpu
    assert result == peak_seen < -7
    assert isinstance(gain_seen, Gain) and sums[0] == -(2**90) + 352 * (-(2**80) - 1)


@pytest.mark.parametrize("bus", BUSES)
def test_a_wire_has_just_the_bits_of_its_type(bus):
    ip = ipgen.build(everywhere, bus=bus, control="wires")
    widths = {
        pin.name.lower().removeprefix("everywhere_"): pin.width for g in pin_groups(ip._interface) for pin in g.pins
    }
    assert [widths[name] for name in ("arg_count", "arg_offset", "arg_big", "gain", "peak")] == [3, 12, 100, 10, 21]
    if bus == "axi4":
        wanted = {"samples_tdata": 16, "pixels_tdata": 48, "pixels_tdest": 3, "totals_tdata": 104, "ap_return": 21}
    else:
        wanted = {"samples_data": 12, "pixels_data": 48, "pixels_channel": 3, "totals_data": 100, "scaled_data": 5}
    assert {name: widths[name] for name in wanted} == wanted


def test_a_table_of_wide_registers_is_read_as_numbers():
    table = Register(Wide, [-(2**90), 1], shape=2)

    @kernel
    def first() -> Wide:
        return table[0]

    with Queue(ipgen.build(first), device="cpu") as q:
        assert q.get(table).tolist() == [-(2**90), 1]


@kernel
def amplify(x: Array[Sample], y: Array[Gain], by: Gain) -> tuple[Gain, UInt(2)]:
    for i in range(len(x)):
        y[i] = x[i] * by
    return y[0], len(x)


def test_a_checked_run_says_where_values_did_not_fit():
    x, y = Sample.encode([1, -7.5, 3, 7]), np.zeros(4, np.int16)
    run = ipgen.cosim(ipgen.build(amplify), x, y, 5)
    assert run.value == (5, 0) and Gain.decode(y).tolist() == [5, -8, 511 / 64, 511 / 64]
    store, _ = sorted(run.overflows, key=lambda each: each.type)
    assert (store.line, store.count, store.bits_needed) == (amplify.__wrapped__.__code__.co_firstlineno + 3, 3, 13)
    assert "3 values saturated in Fixed(10, 6, overflow='saturate'), where 13 signed bits would do" in str(store)


@pytest.mark.parametrize(
    ("x", "by", "error", "message"),
    [
        (np.zeros(1), 1, LaunchError, "must have dtype int16, for the raw values of Fixed"),
        (np.zeros(1, np.int16), 8, LaunchError, "8 is not among the values of Fixed"),
        (np.zeros(1, np.int16), np.int16(3), LaunchError, "may be a raw value or not"),
        (np.zeros(1, np.int16), [1, 2], LaunchError, "must be one Fixed"),
        (np.array([2048], np.int16), 1, SimulationError, r"test_number_kinds.py:\d+.*raw value 2048 is outside"),
    ],
)
def test_bad_arguments_are_named(x, by, error, message):
    with pytest.raises(error, match=message), Queue(ipgen.build(amplify), device="cpu") as q:
        q.submit(amplify, ipgen.Buffer(x), ipgen.Buffer(np.zeros(1, np.int16)), by)


@kernel
def mirrored(item: Item, x: Array[Sample]):
    shared = ipgen.local(4, Gain)
    shared[item.local_id(0)] = x[item.global_id(0)] * 3
    item.barrier()
    x[item.global_id(0)] = shared[3 - item.local_id(0)] >> 1


def test_local_memory_of_a_sized_type():
    x = Sample.encode([1, 2, 3, -0.1])
    ipgen.cosim(ipgen.build(mirrored), x, global_size=4, local_size=4)
    assert x.tolist() == [-40, 1022, 768, 384]


turns = Pipe(np.complex64, name="turns")
turn, bias = Register(np.complex128, 1 - 2j), State(bfloat16, 0.5)


@kernel
def floats(a: Array[bfloat16], z: Array[np.complex128], h: np.float16, b: bfloat16, w: complex) -> np.complex64:
    for i in range(len(a)):
        a[i] = a[i] * b + bias.value
        z[i] += w + turn.value + turns.read()
    print(h, b, w, z[0])
    return z[0] + h


@pytest.mark.parametrize("bus", BUSES)
def test_small_floats_and_complex_numbers_stand_everywhere(bus, capsys):
    with Queue(ipgen.build(floats, bus=bus), check=True) as q:
        a, z = q.malloc_host(2, bfloat16), q.malloc_host(2, complex)
        a[:], z[:] = [1, -3], [1j, 2]
        q.set(turn, 4j)
        q.write(turns, [1, -1j])
        assert q.submit(floats, a, z, 0.25, 1.5, 3 + 1j).result() == 4.25 + 6j
        assert (a.tolist(), z.tolist()) == ([2, -4], [4 + 6j, 5 + 4j])
    assert capsys.readouterr().out == "0.25 1.5 (3+1j) (4+6j)\n"


def test_the_users_module_takes_sized_types(tmp_path):
    (tmp_path / "quarter.v").write_text(
        "module quarter(input clk, input enable, input signed [11:0] x, output signed [9:0] result);\n"
        "  assign result = x >>> 2;\nendmodule\n"
    )

    @ipgen.extern(tmp_path / "quarter.v", latency=0)
    def quarter(x: Sample) -> Fixed(10, 8):
        return x >> 2

    @kernel
    def through(x: Array[Sample]):
        for i in range(len(x)):
            x[i] = quarter(x[i] * 2) * 3

    x = Sample.encode([1, -3])
    ipgen.cosim(ipgen.build(through), x)
    assert Sample.decode(x).tolist() == [1.5, -4.5]
