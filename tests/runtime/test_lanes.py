"""Pipes with lanes and sidebands: in kernels, at the host, and on the pins."""

import json
import re
import subprocess
import sys
from typing import Annotated

import numpy as np
import pytest

import ipgen
from ipgen import Array, Memory, Pipe, Queue, f32, i8, i16, i32, kernel, u8, u16, u64
from ipgen.frontend import compile_kernel
from ipgen.ir.parser import parse_function
from ipgen.ir.printer import format_function

PIXEL = np.dtype([("red", u8), ("green", u8), ("blue", u8)])
each_bus = pytest.mark.parametrize("bus", ["axi4", "avalon"])
everywhere = pytest.mark.parametrize(("device", "bus"), [("cpu", "axi4"), ("rtl", "axi4"), ("rtl", "avalon")])


def repeater(dtype, lanes, **sidebands):
    inlet, outlet = (Pipe(dtype, lanes=lanes, packets=True, **sidebands) for _ in range(2))

    @kernel(autorun=True)
    def repeat():
        while True:
            data, count, first, last = inlet.read()
            outlet.write(data, count=count, first=first, last=last)

    @kernel(autorun=True)
    def repeat_all():
        while True:
            data, count, first, last, user, dest, id, error = inlet.read()
            outlet.write(data, count=count, first=first, last=last, user=user, dest=dest, id=id, error=error)

    return inlet, outlet, repeat_all if sidebands else repeat


def queue(ip, device, **options):
    return Queue(ip, device=device, check=True, simulator="icarus", **options)


def noise(dtype, count):
    return np.random.default_rng(count).integers(0, 64, count * np.dtype(dtype).itemsize, u8).view(dtype)


ALL_SIDEBANDS = {"user": bool, "dest": u8, "id": i8, "error": u16}


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="cocotbext-avalon stops at Python 3.13")
@each_bus
@pytest.mark.parametrize(("dtype", "lanes", "sidebands"), [(u8, 64, ALL_SIDEBANDS), (PIXEL, 5, {})], ids=["512", "120"])
def test_other_peoples_models_pass_frames_of_every_length(bus, dtype, lanes, sidebands, tmp_path):
    from sim.run import run

    ipgen.build(repeater(dtype, lanes, **sidebands)[2], name="link", bus=bus, part="xczu7ev", clock_mhz=300).write(
        tmp_path
    )
    assert run(tmp_path / "link.json", ["frames"]) == (2, 0)


@everywhere
@pytest.mark.parametrize(("dtype", "lanes"), [(u8, 1), (i16, 3), (PIXEL, 4), (f32, 1)], ids=str)
def test_packets_of_every_length_come_back(device, bus, dtype, lanes):
    inlet, outlet, repeat = repeater(dtype, lanes)
    packets = [noise(dtype, count) for count in range(1, 2 * lanes + 3)]
    with queue(ipgen.build(repeat, bus=bus), device, stall=0.3) as q:
        for packet in packets:
            q.write(inlet, packet)
        assert [q.read_packet(outlet).tobytes() for _ in packets] == [packet.tobytes() for packet in packets]


@everywhere
def test_headers_slices_and_unused_lanes(device, bus):
    frames, link = Pipe(u8, lanes=16, packets=True), Pipe(u8, 1, lanes=16, packets=True)
    swapped, sums = Pipe(u8, lanes=16, packets=True), Pipe(i32, lanes=2, user=i16)

    @kernel(autorun=True)
    def swap():
        while True:
            data, count, first, last = frames.read()
            if first and data[12] == 8:
                source = data[6:12].copy()
                data[6:12] = data[0:6]
                data[0:6] = source
            for lane in range(16):
                data[lane] += 1
            while not link.try_write(data[:count], first=first, last=last):
                pass

    @kernel(autorun=True)
    def add():
        while True:
            ok, data, count, first, last = link.try_read()
            if ok:
                total = 0
                for x in data:
                    total += int(x)
                swapped.write(data, count=count, first=first, last=last)
                sums.write((total, data[count - 1]), user=-count)

    frame = np.array([*range(12), 8, *range(7)], u8)
    expected = np.concatenate([frame[6:12], frame[:6], frame[12:]]) + 1
    with queue(ipgen.build(swap, add, bus=bus), device, stall=0.2) as q:
        q.write(frames, frame.tobytes())
        values, first, last = (
            np.concatenate(parts) for parts in zip(q.read(swapped, 3), q.read(swapped, 17), strict=True)
        )
        totals, user = q.read(sums, 4)
    assert values.tolist() == expected.tolist()
    assert (np.flatnonzero(first).tolist(), np.flatnonzero(last).tolist()) == ([0], [19])
    assert totals.tolist() == [expected[:16].sum(), expected[15], expected[16:].sum(), expected[19]]
    assert user.tolist() == [-16, -16, -4, -4]


def test_arguments_and_beats_of_512_bits_move_one_a_cycle():
    link, beats = Pipe(u8, lanes=64, packets=True), 200

    @kernel
    def load(src: Array[u8]):
        for at in range(0, len(src), 64):
            link.write(src[at : at + 64], last=at + 64 >= len(src))

    @kernel
    def store(dst: Annotated[Array[u8], Memory(1)]):
        for at in range(0, len(dst), 64):
            data = link.read()[0]
            for lane in range(64):
                data[lane] ^= 0xFF
            dst[at : at + 64] = data

    with queue(ipgen.build(load, store, data_width=512, latency=10), "rtl") as q:
        src, dst = (q.malloc_shared(64 * beats, u8, location) for location in (0, 1))
        src[:] = noise(u8, len(src))
        q.submit(load, src)
        stored = q.submit(store, dst)
    assert (dst == src ^ 0xFF).all() and stored.cycles < beats + 80


@everywhere
def test_a_slice_of_an_argument_may_end_inside_a_beat(device, bus):
    packets = Pipe(i16, lanes=4, packets=True)

    @kernel
    def send(src: Array[i16]):
        for at in range(0, len(src), 4):
            packets.write(src[at : at + 4], first=at == 0, last=at + 4 >= len(src))

    with queue(ipgen.build(send, bus=bus), device) as q:
        for count in (1, 4, 11):
            src = q.malloc_shared(count, i16)
            src[:] = noise(i16, count)
            q.submit(send, src)
            assert q.read_packet(packets).tolist() == src.tolist()


@everywhere
@pytest.mark.parametrize("route", [u8, u64])
def test_interleaved_packets_keep_their_starts(device, bus, route):
    inlet, outlet = (Pipe(u8, lanes=2, packets=True, user=bool, dest=route) for _ in range(2))

    @kernel(autorun=True)
    def mark():
        while True:
            data, count, first, last, bad, dest = inlet.read()
            outlet.write([first, data[1]], count=count, first=first, last=last, user=bad, dest=dest)

    far = int(np.iinfo(route).max)
    with queue(ipgen.build(mark, bus=bus), device, stall=0.3) as q:
        for _ in range(2):
            q.write(inlet, [0, 10], dest=far, last=False)
            q.write(inlet, [0, 20, 0, 21], dest=3, last=False)
            q.write(inlet, [0], dest=0)
            q.write(inlet, [0, 11, 0], dest=far, user=[0, 0, 1], first=False)
            q.write(inlet, [0, 22], dest=3, first=False)
            assert [[column.tolist() for column in q.read_packet(outlet)] for _ in range(3)] == [
                [[1], [False], [0]],
                [[1, 10, 0, 11, 0], [False] * 4 + [True], [far] * 5],
                [[1, 20, 0, 21, 0, 22], [False] * 6, [3] * 6],
            ]


@everywhere
@pytest.mark.parametrize(("count", "last", "message"), [(0, 1, "from 1 to 4"), (12, 1, "from 1 to 4"), (3, 0, "short")])
def test_a_bad_count_is_an_error(device, bus, count, last, message):
    packets = Pipe(u8, lanes=4, packets=True)

    @kernel
    def send(count: i32, last: i32):
        packets.write((1, 2, 3, 4), count=count, first=True, last=last)

    ip = ipgen.build(send, bus=bus)
    with pytest.raises(ipgen.SimulationError, match=message), Queue(ip, device=device, simulator="icarus") as q:
        q.submit(send, count, last)
        q.read_packet(packets)


@pytest.mark.parametrize(
    ("bus", "beats", "said"),
    [
        (
            "axi4",
            [(0x3F, 0), (0x03, 1), (0x00, 1), (0x33, 1), (0x07, 1), (0x0F, 0)],
            ["0 keeps no byte", "33 has a gap", "7 keeps part of an element", "f is short before TLAST"],
        ),
        ("avalon", [("'bx", 0), (4, 1), (6, 1), (1, 1)], ["6 leaves no byte", "1 leaves part of an element"]),
    ],
    ids=["axi4", "avalon"],
)
def test_the_verilog_tells_any_testbench_of_a_malformed_input(bus, beats, said, tmp_path):
    ipgen.build(repeater(i16, 3)[2], name="link", bus=bus, control="wires").write(tmp_path)
    pins = ".ap_clk(clk), .ap_rst_n(run), .inlet_TVALID(run), .inlet_TKEEP(code), .inlet_TLAST(last)"
    if bus == "avalon":
        pins = ".clock(clk), .resetn(run), .inlet_valid(run), .inlet_empty(code[2:0]), .inlet_endofpacket(last)"
    steps = "".join(f"code = {code}; last = {last}; #1 clk = 1; #1 clk = 0; " for code, last in beats)
    (tmp_path / "top.v").write_text(f"""
        module top;
          reg clk = 0, run = 0, last = 0;
          reg [5:0] code = 0;
          link link ({pins}, .outlet_{"TREADY" if bus == "axi4" else "ready"}(1'b0));
          initial begin #1 clk = 1; #1 clk = 0; run = 1; {steps} end
        endmodule
    """)
    subprocess.run(["iverilog", "-o", "top.vvp", "top.v", "link.v"], cwd=tmp_path, check=True)
    printed = subprocess.check_output(["vvp", "top.vvp"], cwd=tmp_path, text=True)
    assert re.findall(r"violation on inlet: \w+ 0*(\w.*)", printed) == said


def test_a_bad_count_between_kernels_is_an_error():
    link = Pipe(u8, lanes=4, packets=True)

    @kernel
    def send(count: i32):
        link.write((1, 2, 3, 4), count=count)

    @kernel(autorun=True)
    def take():
        link.read()

    with pytest.raises(ipgen.SimulationError, match="short"), Queue(ipgen.build(send, take), simulator="icarus") as q:
        q.submit(send, 3)


def test_plain_python_needs_no_queue():
    pipe = Pipe(u8, lanes=4, packets=True, dest=u8)
    pipe.write([1, 2, 3, 4], count=2, last=True, dest=7)
    data, *fields = pipe.read()
    assert (data.tolist(), fields) == ([1, 2, 0, 0], [2, False, True, 7])
    assert [type(field) for field in fields] == [int, bool, bool, u8]
    ok, data, *fields = pipe.try_read()
    assert (ok, data.tolist(), fields) == (False, [0] * 4, [0, False, False, 0])
    with pytest.raises(TypeError, match="carries no `user`"):
        pipe.write([1, 2, 3, 4], user=1)


@pytest.mark.parametrize(
    "options", [{"lanes": 0}, {"lanes": True}, {"lanes": 513}, {"user": f32}, {"dest": 3}, {"id": int}], ids=str
)
def test_a_bad_pipe_is_refused(options):
    with pytest.raises(ipgen.CompileError, match=next(iter(options))):
        Pipe(u8, **options)


WHOLE, PACKETS = Pipe(u8, lanes=2), Pipe(u8, lanes=2, packets=True, user=bool, dest=u16)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda x: WHOLE.write(x), "a beat of 2 lanes is needed"),
        (lambda x: WHOLE.write((x, x, x)), "3 elements do not fit"),
        (lambda x: WHOLE.write((x, x), count=1), "has no count"),
        (lambda x: WHOLE.write((x, x), dest=1), "carries no `dest`"),
        (lambda x: PACKETS.write((x, x), count=3), "from 1 to 2, not 3"),
        (lambda x: PACKETS.write((x,)), "last beat may be short"),
    ],
)
def test_a_write_that_cannot_work_is_refused_at_its_line(write, message):
    @kernel
    def send(x: u8):
        write(x)

    with pytest.raises(ipgen.CompileError, match=rf"(?s)test_lanes.py:\d+.*{message}"):
        ipgen.build(send)


@pytest.mark.parametrize(
    ("count", "fields", "message"),
    [
        (3, {"last": False}, "1 are left over"),
        (2, {"first": [1, 1]}, "starts inside a beat"),
        (2, {"first": False}, "no pin for `first`"),
        (2, {"dest": [1, 2]}, "one dest"),
        (2, {"dest": 1 << 16}, "do not suit"),
        (2, {"id": 1}, "has no id"),
        (34, {"dest": np.arange(34) // 2, "last": False}, "only 16 interleaved"),
    ],
)
def test_the_host_sends_only_what_the_pins_can_carry(count, fields, message):
    @kernel
    def take():
        PACKETS.read()

    with Queue(ipgen.build(take), device="cpu") as q, pytest.raises(ipgen.LaunchError, match=message):
        q.write(PACKETS, [0] * count, **fields)


@pytest.mark.parametrize("device", ["cpu", "rtl"])
def test_a_packet_that_never_ends_is_a_deadlock(device):
    inlet, outlet, repeat = repeater(u8, 2)
    with (
        pytest.raises(ipgen.SimulationError, match="has 2 beats without `last`"),
        queue(ipgen.build(repeat), device) as q,
    ):
        q.write(inlet, [1, 2, 3, 4], last=False)
        q.read_packet(outlet)


def test_the_files_describe_lanes_and_sidebands(tmp_path):
    repeat = repeater(i16, 4, **ALL_SIDEBANDS)[2]
    text = format_function(compile_kernel(repeat))
    assert "lanes=4 user=bool" in text and format_function(parse_function(text)) == text
    for bus in ("axi4", "avalon"):
        ipgen.build(repeat, name="link", bus=bus).write(tmp_path / bus)
    axi, avalon = (json.loads((tmp_path / bus / "link.json").read_text())["streams"][0] for bus in ("axi4", "avalon"))
    assert (axi["lanes"], axi["data_width"]) == (4, 64)
    assert axi["sidebands"]["error"] == {"dtype": "uint16", "port": "inlet_TUSER", "offset": 1, "bits": 16}
    assert avalon["sidebands"]["id"] == {"dtype": "int8", "port": "inlet_channel", "offset": 8, "bits": 8}
    [component] = (tmp_path / "axi4").rglob("component.xml")
    parameters = dict(re.findall(r'INLET\.(\w+)">(\d+)<', component.read_text()))
    widths = {"TDATA_NUM_BYTES": "8", "TUSER_WIDTH": "17", "TDEST_WIDTH": "8", "TID_WIDTH": "8"}
    assert parameters == {**widths, "HAS_TLAST": "1", "HAS_TKEEP": "1"}
    tcl = (tmp_path / "avalon" / "link_hw.tcl").read_text()
    assert "inlet maxChannel 65535" in tcl and re.search(r"inlet errorDescriptor user,error15,\S*,error0\n", tcl)
