"""The user's own Verilog and Amaranth, as operators."""

import numpy as np
import pytest
from amaranth import ClockDomain, Instance, Module, signed
from amaranth.lib import memory, wiring

import ipgen
from ipgen import Array, CompileError, Pipe, Queue, cosim, extern, f32, i8, i16, i32, kernel, u8

PLAIN = """
module affine(input clk, input enable, input signed [7:0] a, input [7:0] b, input negate, output [15:0] result);
  wire [15:0] now = negate ? -(a * $signed({{1'b0, b}})) : a * $signed({{1'b0, b}});
  reg [16 * {latency} + 15:0] line;
  wire [16 * {latency} + 31:0] all = {{line, now}};
  always @(posedge clk) if (enable) line <= all;
  assign result = all[16 * {latency} +: 16];
endmodule
"""
# As other people write it: older ports, a parameter, an attribute, a function, and look-alikes in comments.
OLD_STYLE = """\ufeff// module affine(input nothing); Größe\r
`timescale 1ns/1ps\r
module helper(x, y); input x; output y; assign y = x; endmodule\r
(* keep *) module affine (clk, enable, a, b, negate, result, spare);\r
  parameter W = 8; /* input [3:0] a; */\r
  input clk, enable,\r
        negate;\r
  input signed [W-1:0] a;\r
  input [7:0] b;\r
  output reg [15:0] result = 0;\r
  output spare;\r
  function [15:0] times; input signed [8:0] p, q; times = p * q; endfunction\r
  always @(posedge clk) if (enable) result <= negate ? -times(a, b) : times(a, b);\r
endmodule\r
"""
VALUES = np.random.default_rng(0).integers(-128, 128, 200, i32)


def declared(source, latency):
    @extern(source, latency=latency)
    def affine(a: i8, b: u8, negate: bool = False) -> i16:
        return -(i16(a) * b) if negate else i16(a) * b

    return affine


def saved(folder, text):
    (folder / "my affine.v").write_bytes(text.encode())
    return folder / "my affine.v"


def user(affine):
    @kernel
    def apply(a: Array[i32]) -> i32:
        for i in range(len(a)):
            a[i] = affine(i8(a[i]), i & 255, negate=a[i] > 9) + affine(3, u8(a[i]))
        return affine(2, len(a))

    return apply


class Affine(wiring.Component):
    def __init__(self):
        ports = {"a": wiring.In(signed(8)), "b": wiring.In(8), "negate": wiring.In(1), "result": wiring.Out(signed(16))}
        super().__init__(ports)

    def elaborate(self, platform):
        m = Module()
        m.d.sync += self.result.eq(self.a * self.b * (1 - 2 * self.negate))
        return m


@pytest.mark.parametrize(
    "text, latency", [(PLAIN, 0), (PLAIN, 5), (OLD_STYLE, 1), (None, 1)], ids=["0", "5", "old", "amaranth"]
)
def test_a_module_is_an_operator_of_the_pipeline(text, latency, tmp_path):
    source = saved(tmp_path, text.format(latency=latency) if text is PLAIN else text) if text else Affine
    ip = ipgen.build(user(declared(source, latency)))
    if text:
        source.unlink()  # the IP has it as it was
        assert tmp_path / "out" / "my_affine.v" in ip.write(tmp_path / "out")
    assert [loop.ii for loop in ip.report.loops] == [1]
    assert cosim(ip, VALUES.copy(), stall=0.3).value == 400


def test_later_stages_run_on_while_one_beside_the_module_waits(tmp_path):
    affine = declared(saved(tmp_path, PLAIN.format(latency=6)), 6)
    inlet, other, outlet = Pipe(i8), Pipe(f32), Pipe(f32)

    @kernel(autorun=True)
    def mix():
        while True:
            x = inlet.read()
            product = affine(x, 3)
            y = other.read() if f32(x) > 0.5 else f32(0)
            outlet.write(y + f32(product))

    ip = ipgen.build(mix, clock_mhz=160)
    assert "_under_way" in ip._verilog
    with Queue(ip, check=True, stall=0.4) as q:
        q.write(inlet, [-1, -2, -3, 4, *VALUES.tolist()])
        assert q.read(outlet, 3).tolist() == [-3, -6, -9]
        q.write(other, np.arange(200, dtype=f32))
        assert q.read(outlet, 201)[0] == 12


@pytest.mark.parametrize(
    "old, new, complaint",
    [
        ("module affine", "module affine2", "no module `affine`; it has: affine2"),
        ("input enable, ", "", "no port `enable`"),
        ("[7:0] b", "[8:0] b", "`b` of .* has 9 bits, and its type has 8"),
        ("input negate", "output negate", "`negate` of .* must be an input"),
        ("input clk,", "input clk, rst,", "nothing would drive the port `rst`"),
        ("e", "\0", "binary"),
    ],
)
def test_a_module_that_does_not_fit_its_model_is_named(old, new, complaint, tmp_path):
    with pytest.raises(CompileError, match=complaint) as refusal:
        ipgen.build(user(declared(saved(tmp_path, PLAIN.format(latency=1).replace(old, new)), 1)))
    assert "@extern" in refusal.value.span.text


def test_a_module_named_by_a_keyword_is_refused(tmp_path):
    @extern(saved(tmp_path, PLAIN.format(latency=1).replace("affine", "table")), latency=1)
    def table(a: i8, b: u8, negate: bool = False) -> i16:
        return i16(a) * b

    with pytest.raises(CompileError, match="`table`, which is a Verilog keyword"):
        ipgen.build(user(table))


@pytest.mark.parametrize(
    "source, latency, complaint",
    [
        ("absent.v", 1, "no file .*runtime.absent.v"),
        ("x.v", -1, "latency"),
        (3, 1, "cannot make"),
        (Module, 1, "no port `a`"),
        (dict, 1, "not an Amaranth"),
    ],
)
def test_a_bad_declaration_is_refused(source, latency, complaint):
    with pytest.raises(CompileError, match=complaint):
        ipgen.build(user(declared(source, latency)))


def on_the_falling_edge(m, own):
    m.domains.sync = ClockDomain(clk_edge="neg")
    m.d.sync += own.result.eq(own.a)


def with_a_port_in_another_domain(m, own):
    m.submodules.table = table = memory.Memory(shape=16, depth=256, init=range(256))
    port = table.read_port(domain="fast")
    m.d.comb += [port.addr.eq(own.b), own.result.eq(port.data)]


def with_a_parameter(m, own):
    m.submodules.inner = Instance("scaler", p_FACTOR=3, i_x=own.a, o_y=own.result)


def dividing(m, own):
    m.d.sync += own.result.eq(own.a // own.b)


@pytest.mark.parametrize(
    "fill, complaint",
    [
        (on_the_falling_edge, "clock domain of its own, 'sync'"),
        (with_a_port_in_another_domain, "clock domain of its own, 'fast'"),
        (with_a_parameter, "`Instance` of `scaler`"),
        (dividing, "cannot be built: // takes many cycles"),
    ],
)
def test_a_component_that_the_verilog_would_change_is_refused(fill, complaint):
    class Unusual(Affine):
        def elaborate(self, platform):
            fill(m := Module(), self)
            return m

    with pytest.raises(CompileError, match=complaint) as refusal:
        ipgen.build(user(declared(Unusual, 1)))
    assert "@extern" in refusal.value.span.text
