"""`print`, and `debug=True`."""

import subprocess

import numpy as np
import pytest

import ipgen
from ipgen import Array, Item, Pipe, Queue, SimulationError, concurrently, cosim, f32, i32, kernel, u8

AWKWARD = '100% "sure" \\n `define {x} µ"); $finish; ("'


@kernel
def chatty(a: Array[i32], b: Array[f32]):
    print("ipgen: error: only text", AWKWARD)
    for i in range(len(a)):
        print(i, end=" ")
        x = b[a[i] & 3] / 3
        if a[i] < 0:
            print(f"{a[i]:5d}|{u8(a[i]):02x}|{a[i] == -4}|{x}")
    print()


def arguments():
    return np.array([3, -4, 5, -6], i32), np.array([1.5, 2, -7.5, 4], f32)


@pytest.mark.parametrize("simulator", ["icarus", "verilator"])
def test_a_checked_run_prints_pythons_lines_once(simulator, capsys):
    chatty(*arguments())
    want = capsys.readouterr().out
    cosim(ipgen.build(chatty), *arguments(), stall=0.3, simulator=simulator)
    assert capsys.readouterr().out == want


def test_another_testbench_gets_the_lines_from_the_verilog(tmp_path):
    @kernel(autorun=True)
    def greet():
        for i in ipgen.pipeline(range(3)):
            print(AWKWARD, f"{i - 1} {i + 9:02x} {i == 1} {f32(i) / 4}")

    ipgen.build(greet, control="wires").write(tmp_path)
    bench = (
        "module b; reg c = 0, r = 0; greet g(c, r); initial repeat (200) begin #1 c = 1; #1 c = 0; r = 1; end endmodule"
    )
    (tmp_path / "bench.v").write_text(bench)
    subprocess.run(["iverilog", "-g2005", "-o", "bench", "greet.v", "bench.v"], cwd=tmp_path, check=True)
    subprocess.run(["verilator", "--lint-only", "greet.v"], cwd=tmp_path, check=True)
    lines = subprocess.run(["vvp", "bench"], cwd=tmp_path, capture_output=True, encoding="utf-8").stdout.splitlines()
    assert lines == [f"{AWKWARD} {rest}" for rest in ("-1 09 False 0", "0 0a True 0.25", "1 0b False 0.5")]


def test_a_print_costs_no_area_and_no_cycles():
    def make(loud):
        @kernel
        def scale(a: Array[i32]):
            for i in range(len(a)):
                a[i] = y = a[i] * 3
                if loud:
                    print(f"{y} at {i}")

        ip = ipgen.build(scale)
        return ip.estimate.luts, ip.estimate.flip_flops, [(loop.ii, loop.depth) for loop in ip.report.loops]

    assert make(True) == make(False)


def test_work_items_print_in_the_order_of_the_python(capsys):
    @kernel
    def phases(item: Item):
        print("a", item.global_id(0), end=";")
        item.barrier()
        print("b", item.global_id(0), end=";")

    cosim(ipgen.build(phases), global_size=4, local_size=2)
    assert capsys.readouterr().out == "a 0;a 1;b 0;b 1;a 2;a 3;b 2;b 3;"


TABLE = np.arange(10, dtype=i32)


def helper(x):
    if x == 77:
        raise ValueError  # 77
    return TABLE[x // 8]  # 80


@kernel
def risky(a: Array[i32], b: Array[i32], out: Array[i32]):
    assert len(a) <= 6  # 0
    for i in range(len(a)):
        assert a[i] != 13  # 13
        out[i] = helper(a[i])
        out[i] += b[a[i] & 7]  # 7
    out[0] = -1


@pytest.fixture(scope="module", params=[("axi4", "registers"), ("avalon", "wires")], ids="-".join)
def debug_build(request):
    return ipgen.build(risky, bus=request.param[0], control=request.param[1], debug=True)


@pytest.mark.parametrize(
    "bad, problem", [(13, "assertion"), (77, "raises"), (80, "outside `TABLE`"), (7, "outside `b`")]
)
def test_the_hardware_stops_where_python_would_raise(debug_build, bad, problem):
    a, b, out = np.array([8, 17, bad, 2], i32), np.full(7, 100, i32), np.zeros(4, i32)
    with pytest.raises(SimulationError, match=rf"(?s){problem}.*# {bad}\n"):
        cosim(debug_build, a, b, out, check=False)
    assert out.tolist() == [101, 102, 0, 0]


def test_what_is_asserted_of_a_shape_is_checked_too(debug_build):
    with pytest.raises(SimulationError, match="# 0"):
        cosim(debug_build, *(np.zeros(7, i32) for _ in range(3)), check=False)


def test_the_counters_tell_where_the_time_went():
    outlet = Pipe(i32, 2)

    @kernel
    def send(a: Array[i32]):
        for x in a:
            outlet.write(x)

    ip = ipgen.build(send, debug=True)
    assert [loop.ii for loop in ip.report.loops] == [1]
    for latency, stall in [(100, 0), (10, 0.5)]:
        with Queue(ip, latency=latency, stall=stall) as q:
            for _ in range(2):
                cycles = q.submit(send, q.malloc_host(40, i32)).cycles
            counters = q.counters(send)
        assert counters.cycles == cycles and counters.memory_stalls > latency
        assert (counters.pipe_stalls > 0) == (stall > 0)
        assert 40 <= cycles - counters.memory_stalls - counters.pipe_stalls + 40 * (stall > 0) < 100


def test_a_fault_is_reported_though_another_stage_waits_for_ever():
    link = Pipe(i32)

    def produce(n):
        for i in range(n):
            assert i != 3
            link.write(i)

    @kernel
    def both(n: i32):
        concurrently(lambda: produce(n), lambda: [link.read() for _ in range(5)])

    with pytest.raises(SimulationError, match="assert i != 3"):
        cosim(ipgen.build(both, debug=True), 5, check=False)
