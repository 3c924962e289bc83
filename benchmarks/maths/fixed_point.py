"""Measure the error, latency and estimated area of each function of fixed-point numbers."""

import argparse
import itertools
import math
import random
import sys

import mpmath

import ipgen
from benchmarks.markdown import table, update_page
from benchmarks.measure import ROOT
from ipgen import Fixed, Pipe, kernel

WIDTHS = (12, 16, 24)
COUNT = 1 << 16

# The bits above the point, with the sign, of each function's arguments and of its result.
WHOLE_BITS = {
    "sinpi": (1, 2),
    "cospi": (1, 2),
    "sin": (3, 2),
    "cos": (3, 2),
    "atan2": (1, 3),
    "sqrt": (1, 1),
    "exp": (4, 4),
    "log": (6, 6),
}


def error_of(name, operands, dtype=None):
    """In the result's last places. A true value that a saturating type cannot hold counts as that type's limit."""
    result = getattr(ipgen.math, name)(*operands, dtype=dtype)
    with mpmath.workprec(200):
        true = getattr(mpmath, name)(*(mpmath.ldexp(x.bits, -x.fraction_bits) for x in operands))
        true = mpmath.ldexp(true, result.fraction_bits)
        return float(abs(result.bits - (min(max(true, dtype.min.bits), dtype.max.bits) if dtype else true)))


def arguments_of(name, kind, count):
    """All of them, if there are no more than `count`. Otherwise a sample, a third of which is of every size."""
    lowest, highest = {"sqrt": 0, "log": 1}.get(name, kind.min.bits), kind.max.bits
    arity, rng = 1 + (name == "atan2"), random.Random(0)
    if (highest - lowest + 1) ** arity <= count:
        raws = itertools.product(range(lowest, highest + 1), repeat=arity)
    else:
        shifts = (rng.choice((0, 0, rng.randrange(kind.bits))) for _ in range(count))
        raws = ([max(rng.randint(lowest, highest) >> shift, lowest) for _ in range(arity)] for shift in shifts)
    return [tuple(map(kind.from_bits, each)) for each in raws]


def built(function, arity, argument, result):
    """The cycles and the area of a kernel that applies the function between pipes."""
    source, sink = Pipe(argument, lanes=arity), Pipe(result)

    @kernel(autorun=True)
    def k():
        while True:
            x = source.read()
            sink.write(function(x[0], x[1], dtype=result) if arity == 2 else function(x[0], dtype=result))

    ip = ipgen.build(k, part="xc7z020", clock_mhz=100)
    [loop] = ip.report.loops
    assert loop.ii == 1
    return loop.depth, ip.estimate


def hardware(name, argument, result):
    """What the function adds to a kernel that only moves the same bits."""
    arity = 1 + (name == "atan2")
    depth, area = built(getattr(ipgen.math, name), arity, argument, result)
    _, bare = built(
        lambda x, y=None, *, dtype: x if y is None else argument.from_bits(x.bits ^ y.bits), arity, argument, argument
    )
    return [str(depth), f"{area.luts - bare.luts:,} / {area.dsps} / {area.block_rams}"]


def row(name):
    """Its cells, and its worst error."""
    above, result_above = WHOLE_BITS[name]
    worst, cells = 0, []
    for bits in WIDTHS:
        argument, result = Fixed(bits, bits - above), Fixed(bits, bits - result_above, overflow="saturate")
        worst = max(worst, *(error_of(name, each, result) for each in arguments_of(name, argument, COUNT)))
        cells += hardware(name, argument, result)
    return [
        f"`{name}`",
        f"±{2 ** (above - 1)}",
        f"±{2 ** (result_above - 1)}",
        f"{math.ceil(worst * 100) / 100:.2f}",
        *cells,
    ], worst


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.maths.fixed_point", description=__doc__)
    parser.add_argument("--docs", action="store_true", help="write the table into docs/maths.md")
    options = parser.parse_args(arguments)
    rows = [row(name) for name in WHOLE_BITS]
    head = ["Function", "Argument", "Result", "ULP"]
    head += [f"{what}, {bits} bits" for bits in WIDTHS for what in ("Cycles", "Area")]
    print(text := table(head, [cells for cells, _ in rows], labels=3))
    if options.docs:
        update_page(ROOT / "docs" / "maths.md", {"fixed point": text})
    return int(any(error >= 1 for _, error in rows))


if __name__ == "__main__":
    sys.exit(main())
