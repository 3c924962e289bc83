"""Monte Carlo arithmetic: runs a launch again in the IR interpreter, with the result of each float operation moved.

How far an output then moves is how far rounding can move it. That is large beside the output just where terms cancel.
"""

import functools
import math
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ipgen.ir.attributes import Channel, Conversion, Storage
from ipgen.ir.interpreter import InterpreterError, Observer, interpret
from ipgen.ir.nodes import Function, Kind, Loop, Op, Parallel, operations
from ipgen.ir.semantics import operand_format
from ipgen.numerics.formats import BF16, F16, F32, F64, Format, is_special, is_zero, magnitude_of, sign_of
from ipgen.passes.loops.ndrange import lower_ndrange
from ipgen.runtime.arrays import address, relocate
from ipgen.runtime.commands import Launch

Outcome = dict[str, np.ndarray]
Step = Callable[[Op, Format], int]  # how many ULPs towards infinity an operation's result moves

# The most that a random step moves a result. A 16-bit function is a wider one's result, rounded once.
NOISE_ULPS = {F16: 2, BF16: 2, F32: 16, F64: 16}
_FUNCTION_ULPS = 4  # how far two libraries' results may lean apart
_RANDOM_ROUNDS = 8
_NEVER_DIFFER = frozenset({Kind.FFLOOR, Kind.FCEIL, Kind.FTOI, Kind.ITOF})
_CORRECTLY_ROUNDED = frozenset({Kind.FADD, Kind.FMUL, Kind.FDIV, Kind.FSQRT, Kind.FCONVERT})


def rounded_to(op: Op) -> Format | None:
    """The format of a float operation's result, if a small change of its operands can change how that rounds."""
    if op.kind in _NEVER_DIFFER:
        return None
    if isinstance(op.attr, Conversion):
        return None if op.attr.target.holds(op.attr.source) else op.attr.target
    f = operand_format(op.attr)
    return f if op.type.width == f.width else None  # a reduced angle is no float


def is_replayable(function: Function) -> bool:
    """Whether all that a launch does follows from its arguments."""
    ops = list(operations(function.body))
    sent = {op.attr for op in ops if op.kind is Kind.SEND}
    return not function.carries and not any(
        op.kind in (Kind.SAMPLE, Kind.TRY_SEND, Kind.TRY_RECEIVE)
        or (op.kind is Kind.RECEIVE and op.attr_as(Channel) not in sent)
        or (isinstance(op.attr, Storage) and op.attr.persistent)
        for op in ops
    )


class Rerun:
    """Keeps a launch's inputs. Make it before the launch runs."""

    def __init__(self, launch: Launch, scheduled: Function) -> None:
        self._launch = launch
        self._scheduled = scheduled
        self._inputs = self._copied(launch.arguments)

    def trials(self) -> Iterator[tuple[Outcome, Outcome]]:
        """Pairs of a plain run and a perturbed one of the same IR. A fault is in both, so it moves nothing.

        A sum's partial sums depend on its order, so the source's order and the hardware's both take turns.
        """
        versions = [lower_ndrange(self._launch.function), self._scheduled]
        run_plain = functools.cache(self._run_plain)
        for version, step in _plan(versions):
            if (plain := run_plain(version)) is None:
                continue
            outcome, iterations = plain
            # A moved value may lead outside an array, or keep a loop from converging.
            with suppress(InterpreterError):
                yield outcome, self._run(version, _Perturber(step, 4 * iterations + 1000))

    def _run_plain(self, function: Function) -> tuple[Outcome, int] | None:
        counter = _Perturber(lambda op, f: 0, math.inf)
        try:
            return self._run(function, counter), counter.iterations
        except InterpreterError:
            return None

    def _run(self, function: Function, observer: Observer) -> Outcome:
        arguments = self._copied(self._inputs)
        sizes: dict[Op, int] = {}
        if function.grid and self._launch.sizes:
            for role in ("global_size", "local_size", "num_groups"):
                sizes.update(zip(getattr(function.grid, role), getattr(self._launch.sizes, role), strict=False))
        result = interpret(function, [arguments[each.name] for each in function.parameters], sizes, observer=observer)
        outcome = {array.name: arguments[array.name] for array in self._launch.arrays if array.written}
        return outcome if result is None else outcome | {"the result": np.asarray(result)}

    def _copied(self, arguments: dict[str, Any]) -> dict[str, Any]:
        names = [array.name for array in self._launch.arrays]
        return arguments | dict(zip(names, relocate([arguments[name] for name in names], _allocate), strict=True))


def _allocate(size: int, alignment: int) -> np.ndarray:
    block = np.zeros(size + alignment, np.uint8)
    return block[-address(block) % alignment :][:size]


def _plan(versions: Sequence[Function]) -> Iterator[tuple[Function, Step]]:
    """Steps that all go one way bound a long sum, whose errors may. Random ones find differences of like terms."""
    generator = random.Random(0)

    def noise(_: Op, f: Format) -> int:
        return generator.randint(-NOISE_ULPS[f], NOISE_ULPS[f])

    def up(op: Op, f: Format) -> int:
        return 1 if op.kind in _CORRECTLY_ROUNDED or f.width == 16 else _FUNCTION_ULPS

    def down(op: Op, f: Format) -> int:
        return -up(op, f)

    source, hardware = versions
    yield from [(source, up), (source, noise), (source, down), (source, noise), (hardware, up), (hardware, noise)]
    for _ in range(_RANDOM_ROUNDS):
        yield from [(source, noise), (hardware, noise)]


class _Perturber(Observer):
    def __init__(self, step: Step, most_iterations: float) -> None:
        self._step = step
        self._most_iterations = most_iterations
        self.iterations = 0

    def begin(self, node: Loop | Parallel, iteration: int) -> None:
        self.iterations += 1
        if self.iterations > self._most_iterations:
            raise InterpreterError(f"{node.span}: the loop does not end")

    def computed(self, op: Op, result: int) -> int:
        f = rounded_to(op)
        return _moved(f, result, self._step(op, f)) if f else result


def _moved(f: Format, bits: int, ulps: int) -> int:
    """Zeros, infinities and NaNs stay. Any other float keeps its sign, though it may become zero or infinite."""
    if not ulps or is_zero(f, bits) or is_special(f, bits):
        return bits
    sign = sign_of(f, bits)
    magnitude = magnitude_of(f, bits) + (-ulps if sign else ulps)
    return sign << f.width - 1 | min(max(magnitude, 0), f.special << f.fraction_bits)
