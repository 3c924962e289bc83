"""Names each value of a kernel for what it is.

In order of preference: the user's variable (`total`), where it was read from (`a_element`), what it is for
(`out_write_data`, `loop_i_continues`), how it is computed (`i_plus_1`), and the kind of thing that it is (`sum`).
"""

import functools
import re
from collections.abc import Iterable, Iterator, Mapping

from ipgen.interface.names import identifier
from ipgen.ir.attributes import Callee, Channel, LiveRegister, Storage, Table
from ipgen.ir.nodes import Kind, Loop, Node, Op
from ipgen.ir.types import BIT
from ipgen.ir.units import Reader
from ipgen.schedule.instances import mnemonic

_identifier = functools.lru_cache(maxsize=1024)(identifier)  # a pipe's name may be any text

_CASTS = frozenset({Kind.WRAP, Kind.ASSUME})
_LONGEST_DESCRIPTION = 32  # characters

# The word between two operands, and the noun for the result.
_INFIX = {
    Kind.ADD: ("plus", "sum"),
    Kind.SUB: ("minus", "difference"),
    Kind.MUL: ("times", "product"),
    Kind.FLOORDIV: ("div", "quotient"),
    Kind.MOD: ("mod", "remainder"),
    Kind.AND: ("and", "masked"),
    Kind.OR: ("or", "merged"),
    Kind.XOR: ("xor", "toggled"),
    Kind.SHL: ("shl", "shifted"),
    Kind.SHR: ("shr", "shifted"),
    Kind.MIN: ("min", "minimum"),
    Kind.MAX: ("max", "maximum"),
    Kind.EQ: ("eq", "is_equal"),
    Kind.LT: ("lt", "is_less"),
    Kind.FADD: ("plus", "sum"),
    Kind.FMUL: ("times", "product"),
    Kind.FDIV: ("over", "quotient"),
}
_OF_BITS = {Kind.AND: "both", Kind.OR: "either", Kind.XOR: "differ"}
_NOUNS = {
    Kind.SELECT: "choice",
    Kind.FSQRT: "root",
    Kind.FFLOOR: "floor",
    Kind.FCEIL: "ceiling",
    Kind.FCONVERT: "converted",
    Kind.ITOF: "as_float",
    Kind.FTOI: "as_integer",
    Kind.INPUT: "operand",
    Kind.CARRIED: "carried",
}

# What an operation does to its array or pipe, what it calls its result, and its operands after the guard.
_ACCESSES = {
    Kind.OPEN: ("open", "", ("offset", "length")),
    Kind.NEXT: ("read", "element", ()),
    Kind.REQUEST: ("request", "", ("offset",)),
    Kind.REPLY: ("read", "element", ()),
    Kind.WRITE: ("write", "", ("offset", "data", "mask")),
    Kind.BOUND: ("bound", "", ("offset",)),
    Kind.ADDRESS: ("address", "address", ()),
    Kind.DRAIN: ("drain", "", ()),
    Kind.GET: ("load", "element", ("index",)),
    Kind.SET: ("store", "", ("data", "index")),
    Kind.SAMPLE: ("read", "value", ("index",)),
    Kind.UPDATE: ("write", "", ("data", "index")),
    Kind.RECEIVE: ("read", "item", ()),
    Kind.TRY_RECEIVE: ("read", "item_if_any", ()),
    Kind.SEND: ("write", "", ("data",)),
    Kind.TRY_SEND: ("write", "had_room", ("data",)),
}


def access_name(op: Op) -> str:
    """Such as `out_write`."""
    return f"{subject(op)}_{_ACCESSES[op.kind][0]}"


def loop_name(loop: Loop) -> str:
    index = _given(loop.index.name)
    return f"loop_{index}" if index else f"loop_line{loop.span.line}"


def subject(op: Op) -> str:
    """The name of the array or the pipe that an operation uses."""
    return _identifier(
        op.attr.name if isinstance(op.attr, Channel | Storage | LiveRegister | Table | Callee) else op.array.name
    )


def _given(name: str) -> str:
    return name if re.search(r"[^\W_]", name) else ""  # `_` says nothing


class Roles:
    """No two values get the same name, except that an anonymous cast which keeps every bit shares its operand's."""

    def __init__(self, nodes: Iterable[Node], result: Op | None, widths: Mapping[Op, int]) -> None:
        nodes = list(nodes)
        self._widths = widths
        self._names: dict[Op, str] = {}
        self._taken: set[str] = set()
        self._numbers: dict[str, int] = {}
        self._purposes: dict[Op, str] = {}
        loops = [node for node in nodes if isinstance(node, Loop)]
        ops = [node for node in nodes if isinstance(node, Op)]

        for op in ops:
            if _given(op.name):
                self._intend(op, op.name)
        for loop in loops:
            self._intend(loop.again, f"{loop_name(loop)}_continues")
            if _is_negation(loop.again):
                self._intend(loop.again.operands[0], f"{loop_name(loop)}_ends")
            self._intend(loop.guard, f"{loop_name(loop)}_runs")
            for carry in loop.carries:
                if carry.current.name == "_":
                    self._purposes[carry.current] = "count"
                self._names[carry.final] = name = self[carry.current]
                self._intend(carry.next, f"{name}_next")
                self._intend(carry.init, f"{name}_first")
        for op in ops:
            for operand, purpose in _purposes_of_operands(op):
                self._intend(operand, purpose)
        if result is not None:
            self._intend(result, "returned")
        for op in ops:  # in program order, which keeps the recursion shallow
            self.__getitem__(op)

    def __getitem__(self, op: Op) -> str:
        if op not in self._names:
            if self.is_anonymous_cast(op):
                [whole] = op.operands
                drops_bits = op.kind is Kind.WRAP and self._widths.get(op, 1) < self._widths.get(whole, 1)
                self._names[op] = self.fresh(f"{self[whole]}_low") if drops_bits else self[whole]
            else:
                name = _given(op.name) or _source_of(op) or self._purposes.get(op) or self._description(op)
                self._names[op] = self.fresh(name)
        return self._names[op]

    def is_anonymous_cast(self, op: Op) -> bool:
        """A cast is not, if it is a variable of the user's and its operand is another."""
        if op.kind not in _CASTS:
            return False
        origin = _uncast(op.operands[0])
        return not _given(op.name) or (_given(origin.name) or self._purposes.get(origin)) == op.name

    def fresh(self, stem: str) -> str:
        name = stem
        while name in self._taken:
            self._numbers[stem] = self._numbers.get(stem, 1) + 1
            name = f"{stem}_v{self._numbers[stem]}"
        self._taken.add(name)
        return name

    def _intend(self, op: Op, purpose: str) -> None:
        """The first purpose counts. It goes to the operation behind any casts, since that is where the logic is."""
        origin = _uncast(op)
        if origin.operands and not _given(origin.name) and not _source_of(origin):
            self._purposes.setdefault(origin, purpose)

    def _description(self, op: Op) -> str:
        words = [self._word(operand) for operand in op.operands]
        if _is_negation(op):
            text, noun = f"not_{words[0]}", "negated"
        elif op.kind in _INFIX:
            word, noun = _INFIX[op.kind]
            if op.type == BIT:
                noun = _OF_BITS.get(op.kind, noun)
            if op.kind is Kind.LT and op.operands[0].kind is Kind.CONST:
                word, words = "gt", words[::-1]
            if op.kind is Kind.ADD and (op.operands[1].constant or 0) < 0:
                word, words = "minus", [words[0], words[1].removeprefix("minus")]
            text = f"{words[0]}_{word}_{words[1]}"
        else:
            noun = _NOUNS.get(op.kind, mnemonic(op))
            text = f"{words[0]}_{noun}" if len(words) == 1 else noun
        is_clear = len(text) <= _LONGEST_DESCRIPTION and not text[0].isdigit() and not _is_compound(op, words)
        return text if is_clear else noun

    def _word(self, op: Op) -> str:
        if op.constant is None:
            return self[op]
        size = abs(op.constant)
        return ("minus" if op.constant < 0 else "") + (str(size) if size < 1000 else f"0x{size:x}")


_JOINS = re.compile(f"_(?:gt|{'|'.join(word for word, _ in _INFIX.values())})_")


def _is_compound(op: Op, words: list[str]) -> bool:
    """A name has no parentheses, so `a_plus_b_times_c` would mislead."""
    return not _is_negation(op) and any(_JOINS.search(word) for word in words)


def _is_negation(op: Op) -> bool:
    return op.kind is Kind.XOR and op.type == BIT and op.operands[1].constant == 1


def _uncast(op: Op) -> Op:
    while op.kind in _CASTS:
        op = op.operands[0]
    return op


def _source_of(op: Op) -> str:
    """The name of a value that is read from an array or a pipe."""
    if op.kind is Kind.LOOKUP:
        return f"{subject(op)}_element"
    if op.kind is Kind.EXTERN:
        return f"{subject(op)}_result"
    if op.kind not in _ACCESSES:
        return ""
    is_window = isinstance(op.attr, Reader) and op.attr.span > op.array.dtype.itemsize
    return f"{subject(op)}_{'elements' if is_window else _ACCESSES[op.kind][1]}"


def _purposes_of_operands(op: Op) -> Iterator[tuple[Op, str]]:
    if op.kind is Kind.LOOKUP:
        yield op.operands[0], f"{subject(op)}_load_index"
    elif op.kind in _ACCESSES and op.operands:
        access = access_name(op)
        if op.guard.kind not in (Kind.EQ, Kind.LT):  # a comparison says more by itself
            yield op.guard, f"{access}_condition"
        for operand, role in zip(op.operands[1:], _ACCESSES[op.kind][2], strict=False):
            yield operand, f"{access}_{role}"
