"""Measure the error, latency and area of each function of the maths library."""

import argparse
import sys
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.markdown import table, update_page
from benchmarks.maths import operators
from benchmarks.maths.errors import errors_of
from benchmarks.maths.inputs import BINARY, UNARY, inputs
from benchmarks.maths.vectorised import compiled_results
from benchmarks.measure import OUTPUT, RIVALS_PYTHON, ROOT
from benchmarks.pool import add_jobs_option, run_all
from ipgen.numerics.formats import BF16, F16, F32, F64, Format

NAMES = UNARY + BINARY
COUNTS = {F16: 1_000_000, BF16: 1_000_000, F32: 4_000_000, F64: 100_000}
BATCH = 500_000
IN_ZKF = ("exp2", "log2")
VITIS = {"exp": "924 / 7"}  # published, and not measured here


def parse(arguments):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.maths", description=__doc__)
    parser.add_argument("functions", nargs="*", help=f"some of: {', '.join(NAMES)} (default: all)")
    parser.add_argument("--scale", type=float, default=1, help="multiply the numbers of inputs by this")
    parser.add_argument("--no-area", dest="area", action="store_false", help="skip synthesis")
    parser.add_argument("--docs", action="store_true", help="write the table into docs/maths.md")
    parser.add_argument("-o", "--output", type=Path, default=OUTPUT, help="for designs and results")
    add_jobs_option(parser)
    options = parser.parse_args(arguments)
    if unknown := set(options.functions) - set(NAMES):
        parser.error(f"no such function: {', '.join(sorted(unknown))}")
    if not 0 < options.scale < float("inf"):
        parser.error("--scale is a number above 0")
    if options.docs and (options.functions or options.scale != 1 or not options.area or not RIVALS_PYTHON.exists()):
        parser.error("--docs needs a whole run with the default options, after `make rivals`")
    return options


def batches(name, f, count):
    """Every input, if there are few."""
    if f.width == 16 and name in UNARY:
        yield [np.arange(1 << 16, dtype=np.uint64)]
        return
    for seed, start in enumerate(range(0, count, BATCH)):
        yield inputs(name, f, min(count - start, BATCH), seed)


def worst_error(name, f, scale):
    each = batches(name, f, max(int(COUNTS[f] * scale), 1))
    return max(errors_of(name, f, operands, compiled_results(name, f, operands)).max() for operands in each)


def area(synthesis):
    return f"{synthesis.luts:,} / {synthesis.dsps} / {synthesis.block_rams}"


def hardware(name, f, output):
    if name == "cos":
        return ["", "as `sin`"]
    cycles, synthesis = operators.measure(name, f, output)
    return [str(cycles), area(synthesis)]


def row(name, options):
    """Its cells, and its worst error."""
    errors = {f: worst_error(name, f, options.scale) for f in Format}
    worst = max(errors[F16], errors[BF16]), errors[F32], errors[F64]
    cells = [f"`{name}`", *(f"{np.ceil(error * 100) / 100:.2f}" for error in worst)]
    if options.area:
        cells += [*hardware(name, F32, options.output), *hardware(name, F64, options.output)]
        rival = name in IN_ZKF and RIVALS_PYTHON.exists()
        cells += [area(operators.measure_zkf(name, options.output)) if rival else "", VITIS.get(name, "")]
    return cells, max(worst)


def main(arguments=None):
    options = parse(arguments)
    names = list(dict.fromkeys(options.functions)) or NAMES
    rows = run_all({name: partial(row, name, options) for name in names}, options.jobs, lambda done: f": {done[1]:.3f}")
    head = ["Function", "ULP, 16 bits", "ULP, f32", "ULP, f64"]
    head += ["Cycles, f32", "Area, f32", "Cycles, f64", "Area, f64", "ZKF, f32", "Vivado HLS, f32"] * options.area
    text = table(head, [cells for cells, _ in rows], labels=1)
    print(text)
    if options.docs:
        update_page(ROOT / "docs" / "maths.md", {"functions": text})
    return int(any(not error < 1 for _, error in rows))


if __name__ == "__main__":
    sys.exit(main())
