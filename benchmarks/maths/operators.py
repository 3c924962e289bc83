"""Each function's operators by themselves, between an input and an output register, for synthesis."""

import subprocess
from pathlib import Path

import numpy as np

import ipgen
from benchmarks.maths.inputs import BINARY
from benchmarks.measure import RIVALS_PYTHON, ROOT, synthesize
from ipgen.ir.nodes import operations
from ipgen.ir.ops import MATHS

PART, FAMILY, CLOCK_MHZ = "xc7z020", "xilinx", 100


def _kernel(name, kind):
    function = getattr(ipgen.math, name, None) or getattr(np, name)

    def of_one(x: kind) -> kind:
        return function(x)

    def of_two(x: kind, y: kind) -> kind:
        return function(x, y)

    return ipgen.kernel(of_two if name in BINARY else of_one)


def _shell(plans, width):
    """The operators in a row, each with a register after it. One enable moves every stage, as in a loop at II 1."""
    operands = "ab"[: len(plans[0].inputs)]
    lines = [f"module top(input clk, input enable, input [{width - 1}:0] a, b, output [{width - 1}:0] y);"]
    lines += [f"reg [{width - 1}:0] {each}0; always @(posedge clk) if (enable) {each}0 <= {each};" for each in operands]
    for at, plan in enumerate(plans):
        bits, pins = f"[{plan.result.type.width - 1}:0]", ", ".join(f".{each}({each}{at})" for each in operands)
        advance = f"{{{max(plan.latency, 1)}{{enable}}}}"
        lines += [
            f"wire {bits} result{at}; reg {bits} a{at + 1};",
            f"ip_{plan.name} operator{at}(.clk(clk), {pins}, .advance({advance}), .result(result{at}));",
            f"always @(posedge clk) if (enable) a{at + 1} <= result{at};",
        ]
    return "\n".join([*lines, f"assign y = a{len(plans)};", "endmodule", ""])


def measure(name, f, output):
    """The cycles from the input register to the output register, and the synthesis."""
    kind = np.dtype(f"f{f.width // 8}").type
    ip = ipgen.build(_kernel(name, kind), name="ip", part=PART, clock_mhz=CLOCK_MHZ, control="wires", optimize="speed")
    [plan] = ip._plans
    plans = [plan.scheduler.operator(op) for op in operations(plan.function.body) if op.kind in MATHS]
    folder = _folder(output, f"{name}-{f.name.lower()}")
    (folder / "top.v").write_text(ip._verilog + _shell(plans, f.width))
    return sum(each.latency + 1 for each in plans), synthesize(folder, "top", FAMILY, route=False)


def measure_zkf(name, output):
    folder = _folder(output, f"{name}-zkf")
    subprocess.run([RIVALS_PYTHON, "benchmarks/rivals/generate.py", "zkf", name, folder], cwd=ROOT, check=True)
    return synthesize(folder, name, FAMILY, route=False)


def _folder(output, name) -> Path:
    (folder := output.resolve() / "maths" / name).mkdir(parents=True, exist_ok=True)
    return folder
