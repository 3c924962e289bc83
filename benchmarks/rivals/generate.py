"""Writes a rival's design as one Verilog file: `python generate.py TOOL NAME FOLDER`.

It runs on Python 3.14, which holoso needs, and imports nothing from this checkout but the constants beside it.
Every design has the same ports. A design that cannot stall ignores `out_ready`.
"""

import logging
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
from constants import A1, A2, B0, B1, B2, WEIGHTS

SHELL = """\
module {name} (
  input wire clk, input wire rst,
  input wire in_valid, output wire in_ready, input wire [{inputs}:0] in_data,
  output wire out_valid, input wire out_ready, output wire [{outputs}:0] out_data
);
{body}
endmodule
"""
HANDSHAKE = ".clk(clk), .rst(rst), .in_valid(in_valid), .out_valid(out_valid)"

# Each has registers at both ends, so that the router times all of its logic. The rest is as holoso has them.
A, B = ".a(in_data[31:0])", ".b(in_data[63:32])"
ZKF = {
    "fadd": ("zkf_add", ".STAGE_DECODE(1)", f"{A}, {B}"),
    "fmul": ("zkf_mul", ".STAGE_PRODUCT(2)", f"{A}, {B}"),
    "fdiv": ("zkf_divsqrt", ".MODE(0)", f"{A}, {B}, .op_sqrt(1'b0)"),
    "fsqrt": ("zkf_divsqrt", ".MODE(1)", f"{A}, .b(32'd0), .op_sqrt(1'b1)"),
    "exp2": ("zkf_exp2", ".STAGE_PRODUCT(0)", ".x(in_data)"),
    "log2": ("zkf_log2", ".STAGE_PRODUCT(0)", ".x(in_data)"),
}


class Biquad:
    def __init__(self) -> None:
        self._s1 = 0.0
        self._s2 = 0.0

    def step(self, x: float, /) -> float:
        y = B0 * x + self._s1
        self._s1 = B1 * x - A1 * y + self._s2
        self._s2 = B2 * x - A2 * y
        return y


def holoso(name, scratch):
    """In binary32, on one adder and one multiplier."""
    import holoso

    operators = holoso.OperatorOptions(
        fadd=holoso.FAddOptions(stage_decode=1, stage_output=1),
        fmul=holoso.FMulOptions(stage_product=2, stage_output=1),
    )
    options = holoso.Options(operators, ffmt=holoso.FloatFormat(wexp=8, wman=24))
    holoso.synthesize(Biquad().step, options).write(scratch)
    ports = ".in_ready(in_ready), .out_ready(out_ready), .in_x(in_data), .out_0(out_data)"
    return read(scratch), SHELL.format(
        name=name, inputs=31, outputs=31, body=f"Biquad_step core({HANDSHAKE}, {ports});"
    )


def zkf(name, scratch):
    import zkf

    module, parameters, ports = ZKF[name]
    # Macros name the tables' modules, so `with_its_modules` must find them here. Yosys also elaborates the default.
    body = f"""assign in_ready = 1'b1;  // _{module}_m18 _{module}_m24
{module} #(.WEXP(8), .WMAN(24), .STAGE_INPUT(1), .STAGE_OUTPUT(1), {parameters})
  core({HANDSHAKE}, {ports}, .y(out_data));"""
    return zkf.get_rtl_bundle(), SHELL.format(name=name, inputs=63 if B in ports else 31, outputs=31, body=body)


def da4ml(name, scratch):
    from da4ml.codegen import RTLModel
    from da4ml.trace import FixedVariableArrayInput, comb_trace

    inputs, outputs = WEIGHTS.shape
    x = FixedVariableArrayInput(inputs)
    as_int8 = x.quantize(np.ones(inputs, int), np.full(inputs, 7), np.zeros(inputs, int))
    RTLModel(comb_trace(x, as_int8 @ WEIGHTS.astype(float)), "layer", scratch, latency_cutoff=3).write()
    library = read(scratch / "src")
    registers = 1 + len(list(scratch.glob("src/layer_stage*.v")))  # before each stage, and after the last
    bits = (int(re.findall(r"module layer_wrapper.*?output \[(\d+):0\]", library, re.S)[0]) + 1) // outputs
    sums = (f"{{{32 - bits}{{sums[{(k + 1) * bits - 1}]}}}}, sums[{k * bits} +: {bits}]" for k in range(outputs)[::-1])
    body = f"""wire [{outputs * bits - 1}:0] sums;
reg [{registers - 1}:0] valid;
always @(posedge clk) valid <= rst ? 0 : {{valid[{registers - 2}:0], in_valid}};
layer_wrapper core(.clk(clk), .model_inp(in_data), .model_out(sums));
assign in_ready = 1'b1, out_valid = valid[{registers - 1}], out_data = {{{", ".join(sums)}}};"""
    return library, SHELL.format(name=name, inputs=8 * inputs - 1, outputs=32 * outputs - 1, body=body)


def read(folder):
    return "\n".join(path.read_text() for path in sorted(folder.rglob("*.v")))


def with_its_modules(top, library):
    """The libraries are a megabyte of text, of which a design uses little. Their comments hold dates."""
    library = re.sub(r"//.*", "", library)
    unused = {found[1]: found[0] for found in re.finditer(r"^\s*module (\w+).*?\bendmodule", library, re.M | re.S)}
    used = [top]
    for text in used:
        used += [unused.pop(word) for word in re.findall(r"\w+", text) if word in unused]
    return "\n".join(used) + "\n"


if __name__ == "__main__":
    logging.disable(logging.INFO)
    tool, name, folder = sys.argv[1:]
    with tempfile.TemporaryDirectory() as scratch:
        library, top = {"holoso": holoso, "zkf": zkf, "da4ml": da4ml}[tool](name, Path(scratch))
    Path(folder, f"{name}.v").write_text(with_its_modules(top, library))
