"""Builds a kernel from a few lines, and checks its plan against Python with no simulator."""

import copy
import textwrap

import ipgen
from tests.frontend.support import assert_same, load
from tests.fuzz.order import interpret_plan


def kernel_of(folder, signature, body, prelude=""):
    return load(folder, f"{prelude}\n@kernel\ndef k{signature}:\n{textwrap.indent(body, ' ')}\n")["k"]


def checked(kernel, *launches, **options):
    """The IP, once its plan has given Python's results for every launch."""
    ip = ipgen.build(kernel, **options)
    for arguments in launches:
        got, want = copy.deepcopy(arguments), copy.deepcopy(arguments)
        value, result = interpret_plan(ip._plans[0], list(got)), kernel(*want)
        for mine, theirs in zip((*got, value or 0), (*want, result or 0), strict=True):
            assert_same(mine, theirs)
    return ip


def paces(ip):
    """Each loop's II, or None if it is not pipelined, and whether it waits for memory."""
    return {(loop.ii, loop.waits) for loop in ip.report.loops}


FULL_SPEED = {(1, False)}
