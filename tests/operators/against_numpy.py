"""Checks each float operator's definition, run as plain Python, against NumPy on inputs weighted to the corners.

From a COUNT of 65,536, an operator of one 16-bit operand gets every input.

Usage: python -m tests.operators.against_numpy COUNT [--only REGEX]
"""

import argparse
import re
import sys

import ml_dtypes
import numpy as np

from ipgen.ir.attributes import Conversion, Truncation
from ipgen.ir.nodes import Kind
from ipgen.ir.semantics import operand_format
from ipgen.ir.types import Range
from ipgen.numerics.formats import BF16, F16, F32, F64
from ipgen.operators.catalog import source

UFUNCS = {
    Kind.FADD: np.add,
    Kind.FMUL: np.multiply,
    Kind.FDIV: np.divide,
    Kind.FSQRT: np.sqrt,
    Kind.FFLOOR: np.floor,
    Kind.FCEIL: np.ceil,
}
INTEGERS = [Range.of_bits(width, signed) for width in (32, 64) for signed in (True, False)]


TYPES = {F16: np.float16, BF16: ml_dtypes.bfloat16, F32: np.float32, F64: np.float64}


def _operators():
    for f in TYPES:
        bits, name = Range.of_bits(f.width), f.name.lower()
        for kind, ufunc in UFUNCS.items():
            yield f"{ufunc.__name__}-{name}", (kind, (bits,) * ufunc.nin, f)
        for target in TYPES:
            if target is not f and (f.holds(target) or target.holds(f)):
                yield f"{name}-to-{target.name.lower()}", (Kind.FCONVERT, (bits,), Conversion(f, target))
        for integer in INTEGERS:
            yield f"{integer}-to-{name}", (Kind.ITOF, (integer,), f)
            yield f"{name}-to-{integer}", (Kind.FTOI, (bits,), Truncation(f, integer))


OPERATORS = dict(_operators())


def mix(rng, count, *choices):
    """Each element from one of `choices`, at random."""
    return np.choose(rng.integers(len(choices), size=count), choices)


def patterns(rng, count, width):
    """Bit patterns that make ties and long carries: runs of ones, single bits, few leading or trailing bits."""

    def noise():
        return rng.integers(1 << width, size=count, dtype=np.uint64)

    def place():
        return rng.integers(width, size=count, dtype=np.uint64)

    ones = np.uint64((1 << width) - 1)
    sparse = mix(rng, count, noise() << place(), noise() >> place(), 1 << place() | 1 << place(), ones << place())
    sparse = mix(rng, count, sparse, sparse, sparse ^ 1 << place(), sparse ^ 1, ~sparse)
    return mix(rng, count, noise(), noise(), sparse, sparse, sparse, sparse, np.uint64(0), ones) & ones


def exponents(rng, count, f):
    """Exponent fields at and near both ends, around 1.0 and the integers' limits, and where f32 ends inside f64."""
    near = rng.integers(-2, 3, count)
    band = rng.integers(f.precision + 3, size=count)
    narrow = (f.bias - 126 - band, f.bias + 127 + near) if f.width == 64 else ()
    anywhere = rng.integers(f.special + 1, size=count)
    whole = f.bias + rng.integers(-2, 67, count)
    return mix(rng, count, near, band, f.special + near - 1, f.bias + near, whole, anywhere, anywhere, *narrow)


def floats(rng, f, exponent):
    count = len(exponent)
    sign = rng.integers(2, size=count, dtype=np.uint64)
    field = exponent.clip(0, f.special).astype(np.uint64)
    return sign << f.width - 1 | field << f.fraction_bits | patterns(rng, count, f.fraction_bits)


def inputs(kind, ranges, attr, count, seed=0):
    """One array for each operand: integers, or floats."""
    rng, width = np.random.default_rng(seed), ranges[0].width
    if kind is Kind.ITOF:
        return [patterns(rng, count, width).astype(f"{'i' if ranges[0].signed else 'u'}{width // 8}")]
    f = operand_format(attr)
    first = exponents(rng, count, f)
    operands = [floats(rng, f, first)]
    if len(ranges) == 2:
        # Most second operands overlap the first in a sum, or put a product or quotient at an end of the range.
        below = rng.integers(-f.precision - 3, 3, count)
        result = mix(rng, count, below, f.special + rng.integers(-2, 2, count))
        aimed = {Kind.FADD: first + below, Kind.FMUL: result - first + f.bias, Kind.FDIV: first - result + f.bias}[kind]
        unrelated, related = floats(rng, f, exponents(rng, count, f)), floats(rng, f, aimed)
        neighbour = (operands[0] ^ unrelated & (1 << width - 1)) + rng.integers(-3, 4, count).astype(np.uint64)
        operands.append(mix(rng, count, unrelated, unrelated, related, related, related, neighbour))
    return [bits.astype(f"u{width // 8}").view(TYPES[f]) for bits in operands]


def as_integers(array):
    return (array.view(f"u{array.itemsize}") if array.dtype.kind not in "iu" else array).tolist()


def expected(kind, attr, operands):
    """NumPy's results, as unsigned bit patterns."""
    with np.errstate(all="ignore"):
        if kind is Kind.FTOI:
            # NumPy leaves a value outside the integer type unspecified; the IR wraps it.
            whole = np.nan_to_num(np.trunc(operands[0].astype(float)), posinf=0, neginf=0)
            return [int(x) % (1 << attr[1].width) for x in whole.tolist()]
        f = attr.target if kind is Kind.FCONVERT else attr
        results = UFUNCS[kind](*operands) if kind in UFUNCS else operands[0].astype(TYPES[f])
    return np.where(np.isnan(results), f.quiet_nan, results.view(f"u{f.width // 8}")).tolist()


def takes_every_input(name, count):
    return [each.width for each in OPERATORS[name][1]] == [16] and count >= 1 << 16


def mismatches(name, count):
    kind, ranges, attr = OPERATORS[name]
    every, function = takes_every_input(name, count), source(kind, ranges, attr)
    operands = inputs(kind, ranges, attr, 1 if every else count)
    if every:
        operands = [np.arange(1 << 16, dtype=np.uint16).view(operands[0].dtype)]
    cases = zip(zip(*map(as_integers, operands), strict=True), expected(kind, attr, operands), strict=True)
    return [
        f"{name}({', '.join(map(hex, case))}) is {got:#x}, not {want:#x}"
        for case, want in cases
        if (got := function(*case)) != want
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, help="inputs for each operator")
    parser.add_argument("--only", type=re.compile, default="", help="a pattern in the operators' names, such as f16")
    options, failed = parser.parse_args(), False
    names = list(filter(options.only.search, OPERATORS))
    if not names:
        parser.error(f"no operator's name has that pattern; the names are {', '.join(OPERATORS)}")
    for name in names:
        wrong = mismatches(name, options.count)
        count = "all 65536" if takes_every_input(name, options.count) else options.count
        print(f"{name}: {count} inputs, {len(wrong)} wrong", *wrong[:3], sep="\n    ", flush=True)
        failed |= bool(wrong)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
