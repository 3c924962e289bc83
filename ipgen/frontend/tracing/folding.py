"""Constant folding: Python itself computes whatever needs only constants."""

from __future__ import annotations

import operator
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import numpy as np

from ipgen.errors import CompileError, NumberError
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.lang.pipe import Pipe, fifo_of
from ipgen.lang.state import Lasting, array_of, elements_of
from ipgen.limits import MAX_INTEGER_BITS

TOO_BIG_HELP = "bound it with a mask or `%`, or compute in a NumPy type such as u64, which wraps"


def frozen(value: Value) -> Value:
    """An array that the pure functions run at build time cannot change."""
    if isinstance(value, np.ndarray) and value.flags.writeable:
        value = value.view()
        value.flags.writeable = False
    return value


@contextmanager
def _without_hardware(t: Trace) -> Iterator[None]:
    """A property or an operator of a constant is the user's code, which could reach a pipe or a lasting value."""

    def refuse(reached: Pipe | Lasting) -> NoReturn:
        message = f"Python runs this at build time, on constants, but it uses a {type(reached).__name__}"
        raise t.error(message, "call a plain method, which is inlined")

    tokens: list[Any] = [lookup.set(refuse) for lookup in (array_of, elements_of, fifo_of)]
    try:
        yield
    finally:
        for token in tokens:
            token.var.reset(token)


def run(t: Trace, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    """Call a pure function on constants. What it raises is the kernel's error."""
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"), _without_hardware(t):
            return function(*arguments, **keywords)
    except NumberError as error:
        raise t.raises(error.message, error.help or "correct the constant") from None
    except CompileError:
        raise
    except Exception as error:
        remedy = "change it so that it runs as plain Python"
        if isinstance(error, OverflowError):
            remedy = "cast the NumPy operand to a type that holds the other, as in `i32(x) + 300`"
        elif any(isinstance(argument, Lasting) for argument in arguments):
            remedy = "a State or a Register is no number without its `.value`"
        raise t.raises(f"Python raises {type(error).__name__} here: {error}", remedy) from None


def constant_binary(t: Trace, function: Callable[..., Any], a: Any, b: Any) -> Any:
    if type(a) is int and isinstance(b, int):
        size = {operator.pow: (abs(a) - 1).bit_length() * b, operator.lshift: b * bool(a)}.get(function, 0)
        if max(size, a.bit_length()) > 2 * MAX_INTEGER_BITS:
            raise t.error(f"this Python integer has more than {MAX_INTEGER_BITS} bits", TOO_BIG_HELP)
    return run(t, function, a, b)
