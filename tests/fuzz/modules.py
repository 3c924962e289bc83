"""Verilog modules for `@extern`, each with its model."""

import functools
import tempfile
from pathlib import Path

import numpy as np

from tests.fuzz.model import spell


def extern_lines(name, x, y, result, latency):
    """The definition of a function of two integers."""
    x, y, result = map(spell, (x, y, result))
    return [
        f"@extern(module_file({name!r}, {x}, {y}, {result}, {latency}), latency={latency})",
        f"def {name}(x: {x}, y: {y}) -> {result}:",
        f"    return {result}(x) * 3 + ({result}(y) ^ 21)",
    ]


def module_file(name, x, y, result, latency):
    """Writes the module of such a function, and gives its path."""
    word = _declared(result)
    inputs = f"input clk, input enable, input {_declared(x)} x, input {_declared(y)} y"
    lines = [
        f"module {name}({inputs}, output {word} result);",
        f"  wire {word} a = x, b = y;",
        f"  wire {word} after0 = a * 3 + (b ^ 21);",
    ]
    for stage in range(1, latency + 1):
        lines += [
            f"  reg {word} after{stage};",
            f"  always @(posedge clk) if (enable) after{stage} <= after{stage - 1};",
        ]
    path = Path(_folder().name, f"{name}_{spell(x)}_{spell(y)}_{spell(result)}_{latency}.v")
    path.write_text("\n".join([*lines, f"  assign result = after{latency};", "endmodule", ""]))
    return path


def _declared(kind):
    return f"{'signed ' * (np.iinfo(kind).min < 0)}[{np.iinfo(kind).bits - 1}:0]"


@functools.cache
def _folder():
    return tempfile.TemporaryDirectory()
