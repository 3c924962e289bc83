"""Turns Amaranth's values into graph nodes, and the signals that they read into wires."""

from __future__ import annotations

import warnings
from collections.abc import Generator
from typing import Any

from amaranth import ClockSignal, Const, ResetSignal, Signal

from ipgen.emit.verilog.drivers import Assignment, Branch, Driver, Drivers, Piece, Statement
from ipgen.emit.verilog.graph import Graph, Node
from ipgen.emit.verilog.netlist import Wire
from ipgen.hw import amaranth_internals as hdl
from ipgen.hw.remarks import remark_on

Word = tuple[Node, bool]  # and whether it is signed
Steps = Generator[Any, Word, Word]  # yields each value or piece that it needs, and is sent its word


class Lowering:
    """A chain of signals may be of any length, so the steps run on a stack of their own and not on Python's."""

    def __init__(self, graph: Graph, drivers: Drivers, clock: Node, reset: Node) -> None:
        self._graph, self._drivers = graph, drivers
        self._domain = {ClockSignal: clock, ResetSignal: reset}
        self._words: dict[int, tuple[Word, object]] = {}  # holds each item, so that its id stays its own
        self._loops: dict[Piece, Wire] = {}
        self.registers: dict[Driver, Wire] = {}
        self.pins: dict[int, str] = {}  # better names for the signals of memories' ports, by id

    def __call__(self, value: Any) -> Node:
        return self.word(value)[0]

    def word(self, value: Any) -> Word:
        stack: dict[int, tuple[Any, Steps]] = {}
        while True:
            key = id(value)
            if key in self._words:
                word = self._words[key][0]
            elif key in stack and isinstance(value, Piece):
                word = self._loop(value), False
            else:
                # An expression is met again only on a loop, which its signal's piece then cuts.
                stack[key if key not in stack else -len(stack)] = value, self._steps(value)
                word = None
            while stack:
                item, steps = stack[next(reversed(stack))]
                try:
                    value = steps.send(word)  # pyright: ignore[reportArgumentType]
                    break
                except StopIteration as finished:
                    word = finished.value
                    self._words[id(item)] = word, item
                    stack.popitem()
            else:
                assert word is not None
                return word

    def _steps(self, value: Any) -> Steps:
        g = self._graph
        kind = type(value)
        if kind is Node:
            return value, False
        if kind is Piece:
            return (yield from self._piece(value)), False
        if kind is Signal:
            return (yield from self._bits(value, 0, len(value))), value.shape().signed
        if kind is Const:
            shape = value.shape()
            return g.const(value.value, shape.width), shape.signed
        if kind in self._domain:
            return self._domain[kind], False
        match hdl.expression(value):
            case hdl.Operation(operator, operands):
                words = yield from self._all(operands)
                return (self._unary if len(words) == 1 else self._binary)(operator, *words)
            case hdl.Slice(whole, lo, hi):
                return (yield from self._bits(whole, lo, hi)), False
            case hdl.Concatenation(parts):
                return g.cat([node for node, _ in (yield from self._all(parts))]), False
            case hdl.Part(whole, index, width, stride):
                word, (offset, _) = yield from self._all((whole, index))
                return self._part(word, offset, width, stride), False
            case hdl.Choice(test, given):
                tested, _ = yield test
                choices, signed = self._unify((yield from self._all([choice for _, choice in given])))
                cases = [(patterns, choice) for (patterns, _), choice in zip(given, choices, strict=True)]
                return g.switch(tested, cases, g.const(0, choices[0].width if choices else 0)), signed
        raise TypeError(f"cannot write {value!r} as Verilog")

    def _all(self, values: Any) -> Generator[Any, Word, list[Word]]:
        words = []
        for value in values:
            words.append((yield value))
        return words

    def _bits(self, value: Any, lo: int, hi: int) -> Generator[Any, Word, Node]:
        """Reads only the pieces of a signal that the bits lie in."""
        g = self._graph
        while type(value) is not Signal:
            inner = hdl.expression(value)
            if not isinstance(inner, hdl.Slice):
                return g.slice((yield value)[0], lo, hi)
            value, lo, hi = inner.whole, lo + inner.lo, hi + inner.lo
        parts = []
        for piece in self._drivers.pieces(value):
            if piece.lo < hi and lo < piece.hi:
                node, _ = yield piece
                parts.append(g.slice(node, max(lo - piece.lo, 0), min(hi, piece.hi) - piece.lo))
        return parts[0] if len(parts) == 1 else g.cat(parts)

    def _piece(self, piece: Piece) -> Generator[Any, Word, Node]:
        g, signal, driver = self._graph, piece.signal, piece.driver
        value = g.const(signal.init >> piece.lo, piece.hi - piece.lo)
        if driver is None:
            return value
        if driver.clocked:
            if driver not in self.registers:
                init = g.const(signal.init, len(signal)).attr
                self.registers[driver] = Wire(
                    signal.name, len(signal), driver.scope, None, driver, init, signal.attrs, remark_on(signal)
                )
            return g.slice(g.node("wire", len(signal), attr=self.registers[driver]), piece.lo, piece.hi)
        value = yield from self._settle(driver.statements, piece, value)
        # A second name for a wire is clutter where it only joins things, or where Amaranth made it up.
        joint = driver.scope.parent is None or id(signal) in self.pins or signal.name.startswith("$")
        remark = remark_on(signal)
        joint = joint or (remark is not None and remark.optional)
        alias = (value.args[0] if value.op == "slice" else value).op == "wire"
        if piece not in self._loops and (value.op == "const" or (joint and alias)):
            return value
        wire = self._loops.get(piece) or self._wire(piece)
        wire.value = value
        return g.node("wire", wire.width, attr=wire)

    def _wire(self, piece: Piece) -> Wire:
        assert piece.driver is not None
        signal, width = piece.signal, piece.hi - piece.lo
        name: str = self.pins.get(id(signal)) or signal.name
        if width < len(signal):
            bits = f"{piece.lo}" if width == 1 else f"{piece.hi - 1}_{piece.lo}"
            name += f"_{hdl.field_name(signal, piece.lo, piece.hi) or bits}"
        return Wire(name, width, piece.driver.scope, attributes=signal.attrs, remark=remark_on(signal))

    def _loop(self, piece: Piece) -> Node:
        message = f"{piece.signal!r} of {hdl.made_at(piece.signal)} depends on itself"
        warnings.warn(message, RuntimeWarning, stacklevel=1)
        wire = self._loops.setdefault(piece, self._wire(piece))
        return self._graph.node("wire", wire.width, attr=wire)

    def _settle(self, statements: list[Statement], piece: Piece, value: Node) -> Generator[Any, Word, Node]:
        """What a combinational piece that starts as `value` is after the statements."""
        for statement in statements:
            if isinstance(statement, Assignment) and statement.lo <= piece.lo < statement.hi:
                lo = statement.offset + piece.lo - statement.lo
                value = self._graph.window(*(yield statement.source), lo, lo + value.width)
            if not isinstance(statement, Branch):
                continue
            cases = []
            for patterns, body in statement.cases:
                cases.append((patterns, (yield from self._settle(body, piece, value))))
            if any(outcome is not value for _, outcome in cases):
                value = self._graph.switch((yield statement.test)[0], cases, value)
        return value

    def _unify(self, words: list[Word], spare: int = 0) -> tuple[list[Node], bool]:
        """The words at the least width that holds them all, plus `spare` bits."""
        signed = any(own for _, own in words)
        width = max((node.width + (signed and not own) for node, own in words), default=0) + spare
        return [self._graph.window(node, own, 0, width) for node, own in words], signed

    def _unary(self, operator: str, operand: Word) -> Word:
        g, (x, signed) = self._graph, operand
        match operator:
            case "s" | "u":
                return x, operator == "s"
            case "+":
                return operand
            case "~":
                return g.invert(x), signed
            case "-":
                return g.binary("-", g.const(0, x.width + 1), g.window(x, signed, 0, x.width + 1)), True
        return g.reduce("r|" if operator == "b" else operator, x), False

    def _binary(self, operator: str, left: Word, right: Word) -> Word:
        g, (a, a_signed), (b, b_signed) = self._graph, left, right
        match operator:
            case "<<":
                return g.shift_left(g.window(a, a_signed, 0, a.width + b.ones), b), a_signed
            case ">>":
                return g.shift_right(a, b, a_signed), a_signed
            case "*":
                signed = a_signed or b_signed
                x, y = (g.window(node, own, 0, node.width + (signed and not own)) for node, own in (left, right))
                return g.multiply(x, y, signed, a.width + b.width), signed
        (a, b), signed = self._unify([left, right], spare=operator in ("+", "-"))
        match operator:
            case "&" | "|" | "^" | "+" | "-":
                return g.binary(operator, a, b), signed or operator == "-"
            case "==" | "!=":
                holds = g.equal(a, b)
            case "<" | ">=":
                holds = g.less(a, b, signed)
            case ">" | "<=":
                holds = g.less(b, a, signed)
            case _:
                raise TypeError(f"{operator} takes many cycles, and must be built from simpler operators")
        return (holds if operator in ("==", "<", ">") else g.invert(holds)), False

    def _part(self, whole: Word, offset: Node, width: int, stride: int) -> Node:
        g, (x, signed) = self._graph, whole
        if stride.bit_count() == 1:
            count = g.cat([g.const(0, stride.bit_length() - 1), offset])
            return g.slice(g.shift_right(g.window(x, signed, 0, max(x.width, width)), count, signed), 0, width)
        choices = [g.window(x, signed, lo, lo + width) for lo in range(0, x.width, stride)]
        return g.choose(offset, choices, g.window(x, signed, x.width, x.width + width))
