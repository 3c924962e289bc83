"""The registers of multipliers and block RAMs: used when the clock needs them, and right under stalls."""

import json
import re
from collections import Counter
from typing import Annotated

import numpy as np
import pytest

import ipgen
from ipgen import Array, Memory, Pipe, f32, i16, i32, kernel, pipeline, synth, u8, u16, u32
from ipgen.ir.nodes import Kind, Op

P, Q = (Memory(buffer_location=n) for n in range(2))
SLOW, FAST = {"part": "xc7z020", "clock_mhz": 100}, {"part": "xc7z020", "clock_mhz": 250}
samples, products = Pipe(f32), Pipe(f32)
STEPS = np.random.default_rng(1).permutation(256).astype(u8)


def busiest_loop(k, kind, **options):
    """The schedule of the loop with the most operations of that kind, and those."""
    [plan] = ipgen.build(k, **options)._plans
    loops = [schedule for schedule in plan.schedules.values() if schedule.graph.loop]
    found = [(s, [task for task in s.stages if isinstance(task, Op) and task.kind is kind]) for s in loops]
    return max(found, key=lambda pair: len(pair[1]))


def latencies(k, kind, **options):
    schedule, ops = busiest_loop(k, kind, **options)
    return [schedule.graph.timings[op].latency for op in ops]


def simulate(k, **options):
    rng = np.random.default_rng(0)
    x = rng.choice(rng.integers(-(2**15), 2**15, 6), 96).astype(i16)  # few values, so that neighbours share bins
    y = rng.integers(-(2**31), 2**31, 96).astype(i32)
    with np.errstate(over="ignore"):
        ipgen.cosim(ipgen.build(k, **options), x, y, stall=0.4, simulator="icarus")


@kernel
def scale(x: Annotated[Array[i16], P], y: Annotated[Array[i32], Q]):
    for i in range(len(y)):
        y[i] = i32(x[i]) * x[i]


@kernel
def dot(x: Annotated[Array[i16], P], y: Annotated[Array[i32], Q]) -> i32:
    total = i32(0)
    for i in range(len(y)):
        total += i32(x[i]) * i16(y[i])
    return total


@kernel
def late_addend(x: Annotated[Array[i16], P], y: Annotated[Array[i32], Q]):
    for i in range(len(y)):
        y[i] = i32(x[i]) * x[i] + i32(STEPS[STEPS[x[i] & 255]])


@kernel
def wrapped_first(x: Annotated[Array[i16], P], y: Annotated[Array[i32], Q]):
    for i in range(len(y)):
        y[i] += x[i] * x[i]


@kernel
def gathered_addend(x: Annotated[Array[i16], P], y: Annotated[Array[i32], Q]) -> i32:
    mixed = i32(0)
    for i in range(len(x)):
        mixed ^= i32(x[i]) * x[i] + y[x[i] & 63]
    return mixed


@kernel
def powers(x: Annotated[Array[i16], P], y: Annotated[Array[i32], Q]):
    power = i16(1)
    for i in range(len(y)):
        power *= x[i] | 1
        y[i] = power


@kernel
def every_third_cycle(x: Annotated[Array[i16], P], y: Annotated[Array[i32], Q]):
    for i in pipeline(range(len(y)), ii=3):
        y[i] = y[i] * y[i] + i32(x[i]) * i32(STEPS[i & 255])


@kernel
def floats(x: Annotated[Array[i16], P], y: Annotated[Array[i32], Q]):
    for i in range(len(y)):
        y[i] = i32(f32(x[i]) * f32(y[i] >> 17))


@kernel
def walk(x: Annotated[Array[i16], P], y: Annotated[Array[i32], Q]):
    state = u8(0)
    for i in range(len(y)):
        state = STEPS[state]
        y[i] = state


@kernel
def one_read_port(x: Annotated[Array[i16], P], y: Annotated[Array[i32], Q]):
    table = np.empty(40_000, i32)  # too large to be copied for a second port
    for i in range(64):
        table[i] = y[i]
    for i in range(len(y)):
        y[i] = table[x[i] & 63] - table[x[i] >> 6 & 63] ^ table[i & 63]


@kernel
def histogram(x: Annotated[Array[i16], P], y: Annotated[Array[i32], Q]):
    bins = np.zeros(256, u32)
    for value in x:
        bins[value & 255] += 1
    for i in range(len(y)):
        y[i] = bins[i & 255]


@kernel
def byte_histogram(x: Annotated[Array[i16], P], y: Annotated[Array[i32], Q]):
    bins = np.zeros(512, u8)
    for value in x:
        bins[value & 511] += 1
    for i in range(len(y)):
        y[i] = bins[x[i] & 511]


@kernel
def ramp(y: Annotated[Array[i32], Q], n: u16, step: i16):
    for i in range(n):
        y[i] = i32(i >> 1) * step  # without the shift it would be a running sum


@kernel
def float_and_integer_products(n: u16, gain: f32, weight: i16) -> i32:
    total = i32(0)
    for i in range(n):
        products.write(samples.read() * gain)
        total += i32(i >> 1) * weight
    return total


def test_a_product_takes_registers_only_when_the_clock_needs_them():
    assert latencies(scale, Kind.MUL, **SLOW) == [0]
    assert latencies(scale, Kind.MUL, **FAST) == [2]


def test_a_recurrence_takes_as_few_registers_as_meet_the_clock():
    assert busiest_loop(powers, Kind.MUL, part="xc7z020", clock_mhz=200)[0].ii == 1
    assert latencies(powers, Kind.MUL, **FAST) == [1]
    assert latencies(walk, Kind.LOOKUP, **FAST) == [1]
    assert latencies(walk, Kind.LOOKUP, part="xc7z020", clock_mhz=300) == [2]


@pytest.mark.parametrize("k", [dot, late_addend], ids=lambda k: k.__name__)
def test_a_product_comes_one_stage_before_its_post_adder(k):
    schedule, [product] = busiest_loop(k, Kind.MUL, **FAST)
    [total] = schedule.graph.post_adders
    assert schedule.stages[total] == schedule.stages[product] + 1
    assert schedule.ii == 1


def test_a_product_that_wraps_before_its_sum_has_no_post_adder():
    assert not busiest_loop(wrapped_first, Kind.MUL, **FAST)[0].graph.post_adders


def test_a_multiplier_with_no_time_to_spare_reads_registers_of_its_own():
    def factors(clock_mhz):
        [pair] = re.findall(r"= (.*) \* (.*);", ipgen.build(ramp, clock_mhz=clock_mhz)._verilog)
        return {name for factor in pair for name in re.findall(r"\b(?:i|step)\w*", factor)}

    assert factors(100) == {"i_shr_1", "step"}
    assert factors(180).isdisjoint({"i_shr_1", "step"})
    ipgen.cosim(ipgen.build(ramp, clock_mhz=180), np.zeros(9, i32), u16(9), i16(-77), stall=0.4, simulator="icarus")


def test_yosys_packs_every_register_and_sum_into_the_dsps(tmp_path):
    ip = ipgen.build(float_and_integer_products, name="top", control="wires", **FAST)
    (tmp_path / "top.v").write_text(ip._verilog)
    script = f"read_verilog top.v; {synth.FAMILIES['xilinx'].command} -top top -run :coarse; json -o top.json top"
    synth.run_tool("yosys", tmp_path, "-q", "-p", script)
    cells = json.loads((tmp_path / "top.json").read_text())["modules"]["top"]["cells"].values()
    dsps = [cell for cell in cells if cell["type"] == "DSP48E1"]
    assert len(dsps) == 3  # two for the float
    assert all(int(dsp["parameters"][f"{register}REG"], 2) for dsp in dsps for register in "ABMP")
    addends = [dsp["connections"]["OPMODE"][4:] for dsp in dsps]
    assert addends.count(["0", "0", "0"]) == 1  # only the float's first partial product is added to nothing


def test_a_block_ram_takes_its_output_register_only_when_the_clock_needs_it():
    assert latencies(late_addend, Kind.LOOKUP, **SLOW) == [1, 1]
    assert latencies(late_addend, Kind.LOOKUP, **FAST) == [2, 2]
    assert latencies(one_read_port, Kind.GET, part="xc7z020", clock_mhz=300) == [2, 2, 2]


@pytest.mark.parametrize(
    ("part", "clock_mhz"), [("lfe5u-85f", 180), ("xc7z020", 250), ("xczu7ev", 480), ("5cseba6", 175), ("agfb014", 450)]
)
def test_a_histogram_keeps_one_iteration_a_cycle(part, clock_mhz):
    [plan] = ipgen.build(histogram, part=part, clock_mhz=clock_mhz)._plans
    assert {loop.ii for loop in plan.report.loops} == {1}


@pytest.mark.parametrize(
    "k", [dot, late_addend, gathered_addend, powers, every_third_cycle, floats, one_read_port], ids=lambda k: k.__name__
)
def test_results_are_right_under_stalls(k):
    simulate(k, part="xc7z020", clock_mhz=300)


def test_a_bypass_covers_the_output_register_under_stalls():
    options = {"part": "xc7z020", "clock_mhz": 280}
    schedule, [read] = busiest_loop(byte_histogram, Kind.GET, **options)
    assert (schedule.ii, schedule.graph.timings[read].latency) == (1, 2)
    simulate(byte_histogram, **options)


SCRAMBLE = np.random.default_rng(0).permutation(256).astype(u8)


@kernel
def many_reads(x: Annotated[Array[u8], P], y: Annotated[Array[u8], Q]):
    copy = np.empty(256, u8)
    copy[:] = x[:256]
    for i in range(len(y)):
        v = x[i]
        for _ in range(10):
            v = copy[SCRAMBLE[v]]
        y[i] = v


def test_a_memory_with_many_readers_is_copied_so_that_yosys_can_map_it():
    ip = ipgen.build(many_reads)
    ports = Counter(re.findall(r"<= (\w*(?:copy|SCRAMBLE)\w*)\[", ip._verilog))
    assert sorted(ports.values()) == [2, 2, 8, 8]
    ipgen.cosim(ip, SCRAMBLE[::-1].copy(), np.zeros(40, u8), stall=0.4)
