"""Sorts the statements of an elaborated Amaranth design by the signal that they drive."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from amaranth import Signal

from ipgen.emit.verilog.graph import Node
from ipgen.emit.verilog.netlist import Scope
from ipgen.hw import amaranth_internals as hdl


@dataclass(eq=False)
class Driver:
    """Everything that one module assigns to one signal in one domain."""

    signal: Any
    scope: Scope
    clocked: bool
    spans: list[tuple[int, int]] = field(default_factory=list)
    statements: list[Statement] = field(default_factory=list)


@dataclass(eq=False)
class Assignment:
    """Bits `lo` up to `hi` of a signal take those of `source` from bit `offset` up."""

    driver: Driver
    lo: int
    hi: int
    source: Any  # an Amaranth value, or the Node of a pin, a memory's data or an instance's output
    offset: int


@dataclass(eq=False)
class Branch:
    test: Any
    cases: list[tuple[hdl.Patterns, list[Statement]]]


Statement = Assignment | Branch | hdl.Print


@dataclass(eq=False)
class Piece:
    """Bits of a signal that are always assigned together.

    Each piece of a combinational signal becomes its own wire. One field of a record may then depend on another without
    looking like a loop to a simulator.
    """

    signal: Any
    lo: int
    hi: int
    driver: Driver | None


class Drivers:
    def __init__(self) -> None:
        self._drivers: dict[int, dict[tuple[Scope, bool], Driver]] = {}
        self._pieces: dict[int, list[Piece]] = {}

    def add(self, statements: Any, scope: Scope, *, clocked: bool) -> list[Statement]:
        """Record Amaranth's statements, and return them with plain bits of a signal as every target."""
        plain = self._convert(statements, scope, clocked)
        self._distribute(plain)
        return plain

    def bind(self, target: Any, node: Node, scope: Scope) -> None:
        self._distribute(self._assign(target, 0, len(target), node, 0, scope, False))

    def pieces(self, signal: Any) -> list[Piece]:
        if id(signal) not in self._pieces:
            self._pieces[id(signal)] = self._cut(signal)
        return self._pieces[id(signal)]

    def _cut(self, signal: Any) -> list[Piece]:
        drivers = list(self._drivers.get(id(signal), {}).values())
        if len(drivers) == 1 and drivers[0].clocked:
            return [Piece(signal, 0, len(signal), drivers[0])]
        cuts = {0, len(signal), *(bit for driver in drivers for span in driver.spans for bit in span)}
        pieces = []
        for lo, hi in pairwise(sorted(cuts)):
            found = [driver for driver in drivers if any(start <= lo < stop for start, stop in driver.spans)]
            if len(found) > 1:
                raise ValueError(f"bit {lo} of {signal!r} has drivers in {[driver.scope.name for driver in found]}")
            pieces.append(Piece(signal, lo, hi, found[0] if found else None))
        return pieces

    def _distribute(self, statements: list[Statement]) -> None:
        for driver, own in _by_driver(statements).items():
            driver.statements += own

    def _convert(self, statements: Any, scope: Scope, clocked: bool) -> list[Statement]:
        plain: list[Statement] = []
        for statement in hdl.statements(statements):
            if isinstance(statement, hdl.Assign):
                target, source = statement
                plain += self._assign(target, 0, len(target), source, 0, scope, clocked)
            elif isinstance(statement, hdl.Print):
                plain.append(statement)
            else:
                cases = [(patterns, self._convert(body, scope, clocked)) for patterns, body in statement.cases]
                plain.append(Branch(statement.test, cases))
        return plain

    def _assign(
        self, target: Any, lo: int, hi: int, source: Any, offset: int, scope: Scope, clocked: bool
    ) -> list[Statement]:
        def into(part: Any, start: int) -> list[Statement]:
            """The share of `part`, whose bit 0 is bit `start` of the target."""
            first, last = max(lo, start), min(hi, start + len(part))
            return self._assign(part, first - start, last - start, source, offset + first - lo, scope, clocked)

        if lo >= hi:
            return []
        if type(target) is Signal:
            drivers = self._drivers.setdefault(id(target), {})
            driver = drivers.get((scope, clocked))
            if driver is None:
                driver = drivers[scope, clocked] = Driver(target, scope, clocked)
            driver.spans.append((lo, hi))
            return [Assignment(driver, lo, hi, source, offset)]
        match hdl.expression(target):
            case hdl.Slice(whole, start, _):
                return into(whole, -start)
            case hdl.Operation(_, [operand]):  # a cast
                return into(operand, 0)
            case hdl.Concatenation(parts):
                plain, start = [], 0
                for part in parts:
                    plain += into(part, start)
                    start += len(part)
                return plain
            case hdl.Part(whole, index, _, stride):
                digits = len(index)
                starts = enumerate(range(0, len(whole), stride)[: 1 << digits])
                cases = [((f"{k:0{digits}b}"[:digits],), into(whole, -start)) for k, start in starts]
                return [Branch(index, list(cases))]
            case hdl.Choice(test, choices):
                return [Branch(test, [(patterns, into(choice, 0)) for patterns, choice in choices])]
        raise TypeError(f"cannot assign to {target!r}")


def _by_driver(statements: list[Statement]) -> dict[Driver, list[Statement]]:
    found: dict[Driver, list[Statement]] = {}
    for statement in statements:
        if isinstance(statement, Assignment):
            found.setdefault(statement.driver, []).append(statement)
        if not isinstance(statement, Branch):
            continue
        cases = [(patterns, _by_driver(body)) for patterns, body in statement.cases]
        for driver in {driver: None for _, bodies in cases for driver in bodies}:
            own = [(patterns, bodies.get(driver, [])) for patterns, bodies in cases]
            found.setdefault(driver, []).append(Branch(statement.test, own))
    return found
