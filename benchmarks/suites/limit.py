"""Measures a kernel's limit, by running its IR as the front end leaves it."""

import copy
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ipgen.ir.attributes import Global
from ipgen.ir.interpreter import Observer, interpret
from ipgen.ir.nodes import Function, Kind, Loop, Op, Parallel

WORD_BYTES = 4


@dataclass(frozen=True)
class Limit:
    """`iterations` are those with no other iteration inside. `words` must cross the busiest port in one direction."""

    iterations: int
    words: int

    @property
    def cycles(self) -> int:
        return max(self.iterations, self.words)


def limit_of(function: Function, arguments: Sequence) -> Limit:
    """Each array must have a port of its own."""
    arguments = copy.deepcopy(arguments)
    counter = _Counter(function, arguments)
    interpret(function, arguments, observer=counter)
    return Limit(counter.iterations, max(map(len, [(), *counter.fetched.values(), *counter.stored.values()])))


class _Counter(Observer):
    def __init__(self, function: Function, arguments: Sequence) -> None:
        self.iterations = 0
        self.fetched: dict[Global, set[int]] = defaultdict(set)
        self.stored: dict[Global, set[int]] = defaultdict(set)
        self._written: dict[Global, set[int]] = defaultdict(set)  # bytes, which need no fetching afterwards
        self._arrays: dict[object, np.ndarray] = dict(zip(function.parameters, arguments, strict=True))
        self._latest: Loop | None = None

    def begin(self, node: Loop | Parallel, iteration: int) -> None:
        assert isinstance(node, Loop)
        # The first iteration inside another takes that one's place in the count.
        self.iterations += iteration > 0 or self._latest is None or node not in self._latest.body
        self._latest = node

    def effect(self, op: Op, operands: Sequence[int], result: int) -> int:
        if op.kind in (Kind.LOAD, Kind.STORE):
            array = self._arrays[op.array]
            *subscripts, byte = operands[op.kind is Kind.STORE :]
            start = byte + sum(at * stride for at, stride in zip(subscripts, array.strides, strict=True))
            span = set(range(start, start + op.access.size))
            if op.kind is Kind.STORE:
                self._written[op.array] |= span
                self.stored[op.array].update(at // WORD_BYTES for at in span)
            else:
                self.fetched[op.array].update(at // WORD_BYTES for at in span - self._written[op.array])
        return result
