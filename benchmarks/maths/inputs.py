"""Inputs for the maths functions, as bit patterns, weighted to where each is hard to get right."""

import itertools

import mpmath
import numpy as np

from ipgen.numerics.formats import BF16, F32, F64

UNARY = "exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh erf rsqrt cbrt".split()  # noqa: SIM905
BINARY = ["pow", "atan2", "hypot", "fmod"]


def decode(bits, f):
    """As float64."""
    if f is BF16:
        return decode(np.asarray(bits, np.uint64) << 16, F32)
    with np.errstate(all="ignore"):
        return np.asarray(bits, np.uint64).astype(f"u{f.width // 8}").view(f"f{f.width // 8}").astype(np.float64)


def encode(values, f):
    """A float that is next to each value."""
    if f is BF16:
        return encode(values, F32) >> 16
    with np.errstate(all="ignore"):
        return np.asarray(values).astype(f"f{f.width // 8}").view(f"u{f.width // 8}").astype(np.uint64)


def corners(f):
    """Zeros, infinities, NaNs, the ends of the normal and subnormal ranges, and small round numbers, of both signs."""
    infinity, one = f.special << f.fraction_bits, f.bias << f.fraction_bits
    normal, whole = 1 << f.fraction_bits, one + (f.fraction_bits << f.fraction_bits)
    sizes = [0, 1, normal - 1, normal, one - 1, one, one + 1, whole - 1, whole + 1, whole + normal, infinity - 1]
    sizes += [infinity, infinity + 1, f.quiet_nan, *encode([0.5, 1.5, 2, 3, 4, 10], f).tolist()]
    return np.array([sign << f.width - 1 | size for size in sizes for sign in (0, 1)], np.uint64)


def closest_to_right_angles(f):
    """At each exponent, the float that is closest to a multiple of pi/2, from a continued fraction."""
    found = []
    with mpmath.workprec(f.bias + 5 * f.precision):
        for exponent in range(-f.fraction_bits, f.bias - f.fraction_bits + 1):
            whole = 1 << 4 * f.precision
            rest, before, best = int(mpmath.frac(mpmath.ldexp(2 / mpmath.pi, exponent)) * whole), 0, 1
            while (following := before + whole // rest * best) >> f.precision == 0:
                whole, rest, before, best = rest, whole % rest, best, following
            found.append(best * 2.0**exponent)
    return np.array(found)


def _landmarks(rng, name, f, count):
    """Where the result crosses a power of two, leaves the range or cancels, or where an algorithm may change course."""
    span = f.bias + f.precision + 2
    whole = np.where(rng.random(count) < 0.5, rng.integers(-span, span, count), rng.integers(-4, 5, count))
    powers = np.ldexp(1.0, np.minimum(whole, F64.bias))
    match name:
        case "exp" | "expm1" | "sinh" | "cosh":
            return whole * np.log(2)
        case "exp2":
            return whole.astype(float)
        case "sin" | "cos" | "tan":
            closest = rng.choice(closest_to_right_angles(f), count)
            return np.where(rng.random(count) < 0.5, closest, whole * np.pi / 4)
        case "log1p":
            return np.where(rng.random(count) < 0.3, powers, powers * rng.choice([1, 1.5], count) - 1)
        case "asin" | "acos":
            return rng.choice([1, 0.5, np.sin(1), np.cos(1), np.sin(0.5), np.cos(0.5), np.sin(0.25)], count)
    return powers * rng.choice([1, 1, 1.5], count)


def _nudged(rng, bits, f):
    """Up or down by nothing, or by a number of last places of any length."""
    steps = rng.integers(1 << f.fraction_bits, size=len(bits)) >> rng.integers(f.precision + 4, size=len(bits))
    return bits + (steps * rng.choice([-1, 1], len(bits))).astype(np.uint64) & (1 << f.width) - 1


def _unary(rng, name, f, count):
    """A quarter each: any bits, moderate sizes, the busiest interval, and the neighbours of landmarks."""
    reach = {"exp": 0.7, "exp2": 1, "sinh": 0.7, "cosh": 0.7}.get(name, 0) * (f.bias + f.precision)
    reach = reach or {"asin": 1, "acos": 1}.get(name, 4)
    choices = [
        rng.integers(1 << f.width, size=count, dtype=np.uint64),
        encode(np.exp2(rng.uniform(-f.precision - 2, 7, count)), f),
        encode(rng.uniform(0, reach, count), f),
        _nudged(rng, encode(_landmarks(rng, name, f, count), f), f),
    ]
    negative = rng.random(count) < (0.02 if name in ("log", "log2", "log10", "rsqrt") else 0.4)
    return np.choose(rng.integers(4, size=count), choices) ^ negative.astype(np.uint64) << f.width - 1


def _partner(rng, name, f, first):
    """Mostly a second operand that brings the result into range, or that is of the first one's size."""
    count, x = len(first), decode(first, f)
    with np.errstate(all="ignore"):
        if name == "pow":
            span = f.bias + f.precision
            aimed = rng.uniform(-span, span, count) / np.log2(abs(x))
            aimed = np.where((x < 0) | (rng.random(count) < 0.1), np.rint(aimed), aimed)
        else:
            aimed = x * np.exp2(rng.uniform(-1, 1, count) * rng.choice([0, 2, 2, f.precision + 4], count))
            aimed *= rng.choice([-1, 1], count)
    return np.where(rng.random(count) < 0.3, _unary(rng, "", f, count), encode(aimed, f))


def inputs(name, f, count, seed=0):
    """One array for each operand. All corners come first, and then `count` more."""
    rng = np.random.default_rng(seed)
    first = _unary(rng, "log" if name == "pow" else name, f, count)
    if name not in BINARY:
        return [np.concatenate([corners(f), first])]
    pairs = np.array(list(itertools.product(corners(f), repeat=2)), np.uint64)
    return [np.concatenate([pairs[:, 0], first]), np.concatenate([pairs[:, 1], _partner(rng, name, f, first)])]
