"""An Amaranth `Print` becomes a `$write` that only simulators see."""

import subprocess

import pytest
from amaranth import Format, Module, Print, Signal, signed

from ipgen.emit.verilog.convert import convert
from ipgen.emit.verilog.netlist import Port

AWKWARD = '100% "sure" \\n `define X */ // µ"); $finish; ("'
BENCH = """module bench; reg clk = 0, rst_n = 0; reg [7:0] x = 1;
dut dut(clk, rst_n, x);
initial repeat (4) begin #1 clk = 1; #1 clk = 0; rst_n = 1; x = x - 1; end
endmodule"""


def design():
    m, inner, x = Module(), Module(), Signal(signed(8), name="x")
    vars(inner)["prints"] = True
    m.submodules.inner = inner  # it has no output, and must stay all the same
    with inner.If(x == 0):
        inner.d.sync += Print(AWKWARD + "." * 3000)
    with inner.Else():
        inner.d.sync += Print(Format("{} {:03x}", x, x.as_unsigned()))
    return convert(m, "dut", [Port("x", True, x)]).text()


def printed(folder, *macros):
    (folder / "dut.v").write_text(design())
    (folder / "bench.v").write_text(BENCH)
    subprocess.run(["verilator", "--lint-only", *macros, "dut.v"], cwd=folder, check=True)
    subprocess.run(["iverilog", "-g2005", *macros, "-o", "bench", "dut.v", "bench.v"], cwd=folder, check=True)
    return subprocess.run(["vvp", "bench"], cwd=folder, capture_output=True, encoding="utf-8").stdout.splitlines()


def test_text_stays_text_and_nothing_is_printed_in_reset(tmp_path):
    assert printed(tmp_path) == [AWKWARD + "." * 3000, "-1 0ff", "-2 0fe"]


@pytest.mark.parametrize("macro", ["SYNTHESIS", "IPGEN_QUIET"])
def test_a_macro_silences_them(macro, tmp_path):
    assert printed(tmp_path, f"-D{macro}") == []
