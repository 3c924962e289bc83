"""Errors in units of the last place (ULP) of the true value. A wrong special value or sign is an infinite error."""

import math

import mpmath
import numpy as np

from benchmarks.maths.inputs import decode
from ipgen.numerics.formats import F64

_DOUBLES = {"erf": np.vectorize(math.erf, otypes=[float]), "rsqrt": lambda x: 1 / np.sqrt(x)}
_EXACT = {
    "exp2": lambda x: mpmath.power(2, x),
    "log2": lambda x: mpmath.log(x, 2),
    "pow": mpmath.power,
    "rsqrt": lambda x: 1 / mpmath.sqrt(x),
    "cbrt": lambda x: mpmath.sign(x) * mpmath.cbrt(abs(x)),
}
_CONFIRMED = 50  # of the worst results in a narrow format, which are measured again with mpmath


def in_doubles(name, operands):
    """NumPy's results, which also stand for C99's special values."""
    with np.errstate(all="ignore"):
        return (_DOUBLES.get(name) or getattr(np, name))(*operands)


def _against_doubles(true, results, f):
    """An infinity counts as the power of two after the largest float."""
    got = decode(results, f)
    with np.errstate(all="ignore"):
        limit = np.ldexp(1.0, f.bias + 1)
        clipped = true.clip(-limit, limit)
        exponents = np.where(true == 0, -f.bias, np.frexp(clipped)[1] - 1).clip(1 - f.bias, f.bias)
        errors = np.ldexp(abs(got.clip(-limit, limit) - clipped), f.fraction_bits - exponents)
    errors[got == true] = 0
    errors[np.isnan(errors) | (np.signbit(got) != np.signbit(true))] = np.inf
    return np.where(np.isnan(true), np.where(results == f.quiet_nan, 0, np.inf), errors)


def _against_mpmath(name, operands, got, f):
    with mpmath.workprec(2 * f.precision + 40):  # mpmath loses as many bits in a power as its exponent has
        limit = mpmath.ldexp(1, f.bias + 1)
        true = (_EXACT.get(name) or getattr(mpmath, name))(*map(mpmath.mpf, operands))
        true, got = (max(min(mpmath.mpf(value), limit), -limit) for value in (true, got))
        exponent = min(max(mpmath.frexp(true)[1] - 1 if true else -f.bias, 1 - f.bias), f.bias)
        return float(mpmath.ldexp(abs(got - true), f.fraction_bits - exponent))


def errors_of(name, f, operands, results):
    """Against mpmath in f64. In the narrow formats against doubles, and for the worst few against mpmath."""
    values, results = [decode(bits, f) for bits in operands], np.asarray(results, np.uint64)
    values = [np.where(np.isnan(each), np.nan, each) for each in values]  # C tells signalling NaNs apart
    true, got = in_doubles(name, values), decode(results, f)
    errors = _against_doubles(true, results, f)
    if name == "fmod":
        return errors  # which doubles give exactly
    ordinary = np.all([np.isfinite(each) & (each != 0) for each in values], axis=0)
    ordinary &= ~np.isnan(true) & ((got != true) | np.isfinite(true) & (true != 0))
    ordinary &= ~np.isnan(got) & (np.signbit(got) == np.signbit(true))
    chosen = np.flatnonzero(ordinary)
    if f is not F64:
        chosen = chosen[np.argsort(errors[chosen])[-_CONFIRMED:]]
    for at in chosen:
        errors[at] = _against_mpmath(name, [float(each[at]) for each in values], float(got[at]), f)
    return errors
