"""Expressions on unsigned words, shared where they are equal and folded where they are constant.

Every operand already has the width that its operator works at, so Verilog's own sizing rules never come into play.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

WIRING = frozenset({"const", "wire", "slice", "cat", "repeat"})
BITWISE = frozenset({"~", "&", "|", "^", "mux"})  # bit k depends on the operands' bit k
CARRYING = frozenset({"+", "-", "*", "s*", "<<"})  # bit k depends on the operands' bits up to k

_OPPOSITE = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", "s<": "s>=", "s>=": "s<"}
_EVALUATE = {"&": operator.and_, "|": operator.or_, "^": operator.xor, "+": operator.add, "-": operator.sub}


@dataclass(eq=False, slots=True)
class Node:
    """`attr` is a constant's value, a slice's lowest bit, or a wire. The parts of a "cat" go from low to high."""

    op: str
    width: int
    args: tuple[Node, ...]
    attr: Any
    serial: int  # greater than those of its arguments

    @property
    def value(self) -> int | None:
        return self.attr if self.op == "const" else None

    @property
    def signed_value(self) -> int:
        return self.attr - (self.attr << 1 & 1 << self.width)

    @property
    def ones(self) -> int:
        return (1 << self.width) - 1

    def bounds(self) -> tuple[int, int]:
        if self.op == "const":
            return self.attr, self.attr
        if self.op != "cat":
            return 0, self.ones
        least = most = 0
        for part in reversed(self.args):
            lo, hi = part.bounds()
            least, most = least << part.width | lo, most << part.width | hi
        return least, most

    def overlap(self, lo: int, hi: int) -> Iterable[tuple[Node, int, int]]:
        """The bits of each part of a "cat" that lie from `lo` up to `hi`."""
        start = 0
        for part in self.args:
            if start >= hi:
                return
            if start + part.width > lo:
                yield part, max(lo - start, 0), min(hi - start, part.width)
            start += part.width


class Graph:
    def __init__(self) -> None:
        self._nodes: dict[tuple[object, ...], Node] = {}

    def node(self, op: str, width: int, *args: Node, attr: object = None) -> Node:
        key = op, width, args, attr
        found = self._nodes.get(key)
        if found is None:
            found = self._nodes[key] = Node(op, width, args, attr, len(self._nodes))
        return found

    def const(self, value: int, width: int) -> Node:
        return self.node("const", width, attr=value & (1 << width) - 1)

    def slice(self, x: Node, lo: int, hi: int) -> Node:
        if hi - lo == x.width:
            return x
        if lo == hi:
            return self.const(0, 0)
        match x.op:
            case "const":
                return self.const(x.attr >> lo, hi - lo)
            case "slice":
                return self.slice(x.args[0], x.attr + lo, x.attr + hi)
            case "repeat":
                return self.repeat(x.args[0], hi - lo)
            case "cat":
                return self.cat([self.slice(*piece) for piece in x.overlap(lo, hi)])
        return self.node("slice", hi - lo, x, attr=lo)

    def repeat(self, bit: Node, count: int) -> Node:
        if bit.op == "const":
            return self.const(-bit.attr, count)
        return bit if count == 1 else self.node("repeat", count, bit)

    def cat(self, parts: Iterable[Node]) -> Node:
        flat: list[Node] = []
        for whole in parts:
            for part in whole.args if whole.op == "cat" else (whole,):
                if flat and (joined := self._join(flat[-1], part)):
                    flat[-1] = joined
                elif part.width:
                    flat.append(part)
        if len(flat) < 2:
            return flat[0] if flat else self.const(0, 0)
        return self.node("cat", sum(part.width for part in flat), *flat)

    def _join(self, low: Node, high: Node) -> Node | None:
        width = low.width + high.width
        if low.op == high.op == "const":
            return self.const(high.attr << low.width | low.attr, width)
        if low.op == high.op == "slice" and low.args == high.args and low.attr + low.width == high.attr:
            return self.slice(low.args[0], low.attr, low.attr + width)
        bit, other = (x.args[0] if x.op == "repeat" else x for x in (low, high))
        return self.repeat(bit, width) if bit is other and bit.width == 1 else None

    def window(self, x: Node, signed: bool, lo: int, hi: int) -> Node:
        """Bits `lo` up to `hi` of `x`, which is extended as far as that needs."""
        if hi <= x.width:
            return self.slice(x, lo, hi)
        fill = self.slice(x, x.width - 1, x.width) if signed else self.const(0, 1)
        if lo >= x.width:
            return self.repeat(fill, hi - lo)
        return self.cat([self.slice(x, lo, x.width), self.repeat(fill, hi - x.width)])

    def invert(self, x: Node) -> Node:
        if x.op == "const":
            return self.const(~x.attr, x.width)
        if x.op in _OPPOSITE:
            return self.node(_OPPOSITE[x.op], 1, *x.args)
        return x.args[0] if x.op == "~" else self.node("~", x.width, x)

    def binary(self, op: str, a: Node, b: Node) -> Node:
        """One of `& | ^ + -`."""
        if a.op == b.op == "const":
            return self.const(_EVALUATE[op](a.attr, b.attr), a.width)
        if a.op == "const" and op != "-":
            a, b = b, a
        if b.value == 0:
            return b if op == "&" else a
        if b.value == b.ones and op in "&|^":
            return {"&": a, "|": b}.get(op) or self.invert(a)
        if a is b and op != "+":
            return a if op in "&|" else self.const(0, a.width)
        return self.node(op, a.width, a, b)

    def multiply(self, a: Node, b: Node, signed: bool, width: int) -> Node:
        """The operands keep their own widths, which is how synthesis tools size their multipliers."""
        if a.value == 0 or b.value == 0:
            return self.const(0, width)
        if a.op == b.op == "const":
            return self.const(a.signed_value * b.signed_value if signed else a.attr * b.attr, width)
        return self.node("s*" if signed else "*", width, a, b)

    def shift_left(self, x: Node, count: Node) -> Node:
        if count.op == "const":
            return self.slice(self.cat([self.const(0, count.attr), x]), 0, x.width)
        return x if x.value == 0 else self.node("<<", x.width, x, count)

    def shift_right(self, x: Node, count: Node, signed: bool) -> Node:
        if count.op == "const":
            return self.window(x, signed, count.attr, count.attr + x.width)
        return x if x.value == 0 else self.node("s>>" if signed else ">>", x.width, x, count)

    def equal(self, a: Node, b: Node) -> Node:
        (a_least, a_most), (b_least, b_most) = a.bounds(), b.bounds()
        if a is b or a_most < b_least or b_most < a_least:
            return self.const(a is b, 1)
        if a.op == "const":
            a, b = b, a
        if a.width == 1 and b.op == "const":
            return a if b.attr else self.invert(a)
        return self.node("==", 1, a, b)

    def less(self, a: Node, b: Node, signed: bool) -> Node:
        if a is b:
            return self.const(0, 1)
        if signed:
            both_constant = a.op == b.op == "const"
            return self.const(a.signed_value < b.signed_value, 1) if both_constant else self.node("s<", 1, a, b)
        (a_least, a_most), (b_least, b_most) = a.bounds(), b.bounds()
        if a_most < b_least or a_least >= b_most:
            return self.const(a_most < b_least, 1)
        return self.node("<", 1, a, b)

    def reduce(self, op: str, x: Node) -> Node:
        """One of `r& r| r^`."""
        least, most = x.bounds()
        if least == most or (op == "r&" and most != x.ones) or (op == "r|" and least):
            return self.const({"r&": most == x.ones, "r|": least != 0, "r^": least.bit_count()}[op], 1)
        if x.op == "cat" and op != "r^":
            parts = [part for part in x.args if part.op != "const"]  # the constants are those that change nothing
            if len(parts) <= 4 and all(part.width == 1 for part in parts):
                return functools.reduce(functools.partial(self.binary, op[1]), parts)
            x = self.cat(parts)
        return x if x.width == 1 else self.node(op, 1, x)

    def mux(self, condition: Node, yes: Node, no: Node) -> Node:
        if condition.op == "const" or yes is no:
            return yes if condition.value else no
        if condition.op == "~":
            return self.mux(condition.args[0], no, yes)
        if yes.width == 1 and no.value == 0:
            return self.binary("&", condition, yes)
        if yes.width == 1 and yes.value == 1:
            return self.binary("|", condition, no)
        return self.node("mux", yes.width, condition, yes, no)

    def choose(self, index: Node, choices: Sequence[Node], otherwise: Node) -> Node:
        """`choices[index]`, as a balanced tree."""
        level = list(choices) or [otherwise]
        for bit in range(index.width):
            level += [otherwise] * (len(level) % 2)
            high = self.slice(index, bit, bit + 1)
            level = [self.mux(high, odd, even) for even, odd in zip(level[::2], level[1::2], strict=True)]
        return level[0]

    def matches(self, x: Node, patterns: Sequence[str] | None) -> Node:
        """Whether `x` fits one of Amaranth's patterns of `0`, `1` and `-`. None fits everything."""
        found = self.const(patterns is None, 1)
        for pattern in patterns or ():
            cared = pattern.replace("-", "")
            bits = x
            if cared != pattern:
                bits = self.cat(self.slice(x, k, k + 1) for k, digit in enumerate(reversed(pattern)) if digit != "-")
            found = self.binary("|", found, self.equal(bits, self.const(int("0" + cared, 2), len(cared))))
        return found

    def switch(self, x: Node, cases: Sequence[tuple[Sequence[str] | None, Node]], otherwise: Node) -> Node:
        """The value of the first case that `x` fits."""
        dense = len(cases) > 2 and 1 << x.width <= 2 * len(cases)
        if dense and not any("-" in pattern for patterns, _ in cases for pattern in patterns or ()):
            table = [otherwise] * (1 << x.width)
            for patterns, value in reversed(cases):
                for index in range(len(table)) if patterns is None else (int("0" + p, 2) for p in patterns):
                    table[index] = value
            return self.choose(x, table, otherwise)
        for patterns, value in reversed(cases):
            otherwise = self.mux(self.matches(x, patterns), value, otherwise)
        return otherwise
