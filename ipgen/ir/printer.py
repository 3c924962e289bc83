"""IR as text that `parser.py` reads back. The same function always prints the same."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum
from typing import Any

import numpy as np

from ipgen.errors import Span
from ipgen.ir.attributes import Access, Channel, Global, Storage, Table
from ipgen.ir.nodes import Block, Carry, Function, Kind, LocalArgument, Loop, Op, Parallel, Scalar, index_range, walk
from ipgen.ir.ops import OPERATIONS
from ipgen.ir.syntax import SUBSCRIPTS, SYMBOLS, has_span, options_of, quote, scalar_range, spell
from ipgen.ir.types import EXTENT, NOTHING, Range
from ipgen.ir.units import Unit, cache_of

_MARGIN = 72  # the column at which source positions start
_LEAST_HEX = 1 << 24


def format_function(function: Function, *, brief: bool = False, notes: Mapping[Any, str] | None = None) -> str:
    """The `brief` form leaves out source positions and the order in which values were made.

    `notes` has comments for operations and loops.
    """
    return "".join(f"{line}\n" for line in _Printer(function, brief, notes or {}).lines())


class _Printer:
    def __init__(self, function: Function, brief: bool, notes: Mapping[Any, str]) -> None:
        self.function = function
        self.brief = brief
        self.notes = notes
        self.used = dict.fromkeys(_uses(function))
        declared = _declared_inputs(function)
        self.other_inputs = [op for op in self.used if op.kind is Kind.INPUT and op not in declared]
        values = [*declared, *self.other_inputs, *self._definitions(function.body)]
        self.names = _brief_names(values) if brief else _numbered_names(values)
        self.symbols = _symbols(function)
        self.labels = _labels([*function.parameters, *self.symbols])

    def _definitions(self, block: Block) -> Iterator[Op]:
        """The values that get a name, in the order of the text."""
        for node in block:
            if isinstance(node, Loop):
                yield node.index
                yield from (carry.current for carry in node.carries)
                yield from self._definitions(node.body)
                yield from (carry.final for carry in node.carries if carry.final in self.used)
            elif isinstance(node, Parallel):
                yield from self._definitions([*node.ahead, *node.body])
            elif node.type != NOTHING or node in self.used:
                yield node

    def lines(self) -> Iterator[str]:
        function = self.function
        result = "" if function.result_dtype is None else f"-> {_dtype(function.result_dtype)}"
        yield self.line(0, ["kernel", spell(function.name), result, *self.options(function)], function)
        yield from self.declarations()
        yield ""
        yield from self.block(function.body, 1)
        for carry in function.carries:
            yield self.line(
                1, ["keep", self.value(carry.current), "=", self.value(carry.next), f"init={self.value(carry.init)}"]
            )
        if function.result is not None:
            yield self.line(1, ["return", self.value(function.result)])

    def line(self, depth: int, words: Iterable[str], subject: Any = None) -> str:
        """`subject` gives the source position and the note."""
        text = "  " * depth + " ".join(filter(None, words))
        span = getattr(subject, "span", None)
        if isinstance(span, Span) and not self.brief:
            text = f"{text:{_MARGIN}} {self.span(span, with_file=subject is self.function)}"
        if isinstance(subject, Op | Loop) and subject in self.notes:
            text = f"{text:{_MARGIN + 12}}  # {self.notes[subject]}"
        return text

    # Declarations

    def declarations(self) -> Iterator[str]:
        function = self.function
        for parameter in function.parameters:
            words = self.scalar(parameter) if isinstance(parameter, Scalar) else self.array(parameter)
            yield self.line(1, words, parameter)
        if function.grid:
            yield self.line(1, ["grid", *self.options(function.grid)])
        for op in self.other_inputs:
            yield self.line(1, ["input", self.input(op)], op)
        subscripts = [self.line(1, ["from_end", *self.options(each)], each) for each in function.from_end]
        yield from sorted(subscripts)
        for approximation in function.approximations:
            yield self.line(1, ["inexact", *self.options(approximation)])
        for symbol in self.symbols:
            words = [SYMBOLS[type(symbol)], self.value(symbol), *self.options(symbol)]
            yield self.line(1, words, symbol if has_span(type(symbol)) else None)

    def scalar(self, scalar: Scalar) -> list[str]:
        words = ["scalar", f"{self.value(scalar.value)}: {_dtype(scalar.dtype)}"]
        if scalar.value.type != scalar_range(scalar.dtype):
            words.append(f"in {_range(scalar.value.type)}")
        if scalar.name != scalar.value.name:
            words.append(f"name={quote(scalar.name)}")
        return words

    def array(self, array: Global | LocalArgument) -> list[str]:
        shape = ", ".join("_" if extent is None else self.input(extent) for extent in array.shape)
        return [SYMBOLS[type(array)], f"{self.value(array)}: {_dtype(array.dtype)}[{shape}]", *self.options(array)]

    def input(self, op: Op) -> str:
        return self.value(op) if op.type == EXTENT else f"{self.value(op)} in {_range(op.type)}"

    # The body

    def block(self, block: Block, depth: int) -> Iterator[str]:
        for node in block:
            if isinstance(node, Loop):
                yield from self.loop(node, depth)
            elif isinstance(node, Parallel):
                yield self.line(depth, ["ahead", *self.options(node)], node)
                yield from self.block(node.ahead, depth + 1)
                yield self.line(depth, ["beside"])
                yield from self.block(node.body, depth + 1)
            else:
                yield self.line(depth, self.operation(node), node)

    def loop(self, loop: Loop, depth: int) -> Iterator[str]:
        index = self.value(loop.index) if loop.index.type == index_range(loop.trips) else self.typed(loop.index)
        trips = "" if loop.trips is None else f"< {self.value(loop.trips)}"
        yield self.line(depth, ["loop", index, trips, self.guard(loop.guard), *self.options(loop)], loop)
        for carry in loop.carries:
            distance = "" if carry.distance == 1 else f"distance={carry.distance}"
            words = [self.typed(carry.current), "= carry", self.value(carry.init), distance]
            yield self.line(depth + 1, words, carry.current)
        yield from self.block(loop.body, depth + 1)
        for carry in loop.carries:
            words = ["next", self.value(carry.current), "=", self.value(carry.next), self.final(carry)]
            yield self.line(depth + 1, words)
        if loop.again.constant != 1:
            yield self.line(depth + 1, ["while", self.value(loop.again)])

    def final(self, carry: Carry) -> str:
        final = carry.final
        if final not in self.used:
            return ""
        return f"-> {self.value(final) if final.type == carry.current.type else self.typed(final)}"

    def operation(self, op: Op) -> list[str]:
        roles = _operands_by_role(op)
        guard = roles.pop("guard", None)
        byte = roles.pop("byte", None)
        subscripts = [operand for role in SUBSCRIPTS for operand in roles.pop(role, [])]
        subject, options = self.attribute(op.attr)
        if subscripts:
            subject += f"[{', '.join(map(self.value, subscripts))}]"
        if byte and byte[0].constant != 0:
            options.insert(0, f"byte={self.value(byte[0])}")
        operands = [self.value(operand) for group in roles.values() for operand in group]
        return [
            f"{self.typed(op)} =" if op in self.names else "",
            op.kind.name.lower(),
            ", ".join(filter(None, [subject, *operands])),
            self.guard(guard[0]) if guard else "",
            *options,
        ]

    def attribute(self, attr: Any) -> tuple[str, list[str]]:
        """What stands before the operands, and the options after them."""
        if attr is None:
            return "", []
        if isinstance(attr, tuple):
            return "", self.options(attr)
        if isinstance(attr, Access):
            implied = ("array", "size") if attr.size == attr.array.dtype.itemsize else ("array",)
            return self.value(attr.array), self.options(attr, implied)
        return self.value(attr), []

    def guard(self, guard: Op) -> str:
        return "" if guard.constant == 1 else f"if {self.value(guard)}"

    def typed(self, op: Op) -> str:
        return f"{self.value(op)}: {_range(op.type)}"

    # Values

    def options(self, subject: Any, implied: tuple[str, ...] = ()) -> list[str]:
        words = []
        for name, option in options_of(type(subject)).items():
            value = getattr(subject, name)
            if name in implied or option.is_default(value):
                continue
            if option.type == list[Op]:
                words.append(f"{name}=[{', '.join(map(self.input, value))}]")
            else:
                words.append(name if value is True else f"{name}={self.value(value)}")
        return words

    def value(self, value: Any) -> str:
        match value:
            case Op():
                return self.names[value] if value.constant is None else _integer(value.constant)
            case None | bool() | np.bool_():
                return str(value).lower()
            case int() | np.integer():
                return _integer(int(value))
            case Enum():
                return value.name.lower()
            case str():
                return quote(value)
            case Range():
                return _range(value)
            case Span():
                return "_" if self.brief else self.span(value, with_file=True)
            case np.dtype():
                return _dtype(value)
            case list() | tuple():
                return f"[{', '.join(map(self.value, value))}]"
            case frozenset():
                return f"[{', '.join(sorted(map(self.value, value)))}]"
            case dict():
                pairs = (f"{self.value(key)}: {self.value(item)}" for key, item in value.items())
                return f"{{{', '.join(sorted(pairs))}}}"
            case _ if type(value) in SYMBOLS:
                return self.labels[_identity(value)]
            case _:
                return f"({' '.join(self.options(value))})"

    def span(self, span: Span, with_file: bool = False) -> str:
        text = f"@{quote(span.file)}:" if with_file or span.file != self.function.span.file else "@"
        text += str(span.line)
        if span.column or span.end_column is not None:
            text += f":{span.column}"
        if span.end_column is not None:
            text += f"-{span.end_column}"
        return text if span.caller is None else f"{text} from {self.span(span.caller)}"


def _operands_by_role(op: Op) -> dict[str, list[Op]]:
    roles = OPERATIONS[op.kind].operands
    extra = len(op.operands) - len(roles)
    operands = iter(op.operands)
    return {role: list(itertools.islice(operands, 1 + extra if role.startswith("*") else 1)) for role in roles}


def _uses(function: Function) -> Iterator[Op]:
    for node in walk(function.body):
        if isinstance(node, Op):
            yield from node.operands
        elif isinstance(node, Loop):
            yield from filter(None, [node.trips, node.guard, node.again])
            for carry in node.carries:
                yield from (carry.init, carry.next)
    yield from function.outputs
    yield from (carry.current for carry in function.carries)


def _declared_inputs(function: Function) -> list[Op]:
    inputs: list[Op] = []
    for parameter in function.parameters:
        inputs += [parameter.value] if isinstance(parameter, Scalar) else filter(None, parameter.shape)
    if grid := function.grid:
        inputs += [*grid.global_size, *grid.local_size, *grid.num_groups]
    return inputs


def _numbered_names(values: list[Op]) -> dict[Op, str]:
    """The numbers keep the order of `Op.serial`, by which passes break ties."""
    ordered = sorted(values, key=lambda op: op.serial)
    return {op: _numbered(op, number) for number, op in enumerate(ordered)}


def _brief_names(values: list[Op]) -> dict[Op, str]:
    """Only a value that has no name, or shares it with an earlier one, gets a number."""
    names = {}
    taken = {""}
    numbers = itertools.count(1)
    for op in values:
        names[op] = _numbered(op, next(numbers)) if op.name in taken else f"%{spell(op.name)}"
        taken.add(op.name)
    return names


def _numbered(op: Op, number: int) -> str:
    return f"%{spell(op.name)}.{number}" if op.name else f"%{number}"


def _identity(symbol: Any) -> object:
    """Tables of equal values compare equal, but each is a ROM with a name of its own."""
    return id(symbol) if isinstance(symbol, Table) else symbol


def _symbols(function: Function) -> list[Any]:
    """What the body acts on besides the arguments, by kind and then by first use."""
    found: list[Any] = []
    for node in walk(function.body):
        if isinstance(node, Op) and type(node.attr) in SYMBOLS and not isinstance(node.attr, Global):
            answers = node.attr.answered_by if isinstance(node.attr, Channel) else None
            found += filter(None, [answers, node.attr, cache_of(node.attr)])
    for node in walk(function.body):
        if isinstance(node, Loop):
            found += [*sorted(node.distances, key=_given_name), *node.interlocks]
    unique = {_identity(symbol): symbol for symbol in found}
    return sorted(unique.values(), key=_rank)


def _rank(symbol: Any) -> int:
    """A symbol is declared before those that refer to it."""
    return len(SYMBOLS) if isinstance(symbol, Storage) and symbol.end else list(SYMBOLS).index(type(symbol))


def _given_name(symbol: Any) -> str:
    return f"{symbol.array.name}_{SYMBOLS[type(symbol)]}" if isinstance(symbol, Unit) else symbol.name


def _labels(symbols: list[Any]) -> dict[object, str]:
    labels = {}
    seen: Counter[str] = Counter()
    for symbol in symbols:
        if isinstance(symbol, Scalar):
            continue
        name = _given_name(symbol)
        labels[_identity(symbol)] = f"{spell(name)}.{seen[name]}" if seen[name] else spell(name)
        seen[name] += 1
    return labels


def _integer(number: int) -> str:
    return hex(number) if abs(number) >= _LEAST_HEX else str(number)


def _range(type: Range) -> str:
    if type == Range.of_bits(type.width, type.signed):
        return str(type)
    return f"[{_integer(type.lo)}, {_integer(type.hi)}]"


def _dtype(dtype: np.dtype) -> str:
    if dtype.subdtype:
        return f"{_dtype(dtype.base)}({', '.join(map(str, dtype.shape))})"
    if dtype.names is None:
        return dtype.name
    layout: Any = dtype.fields
    natural = np.dtype({"names": dtype.names, "formats": [dtype[name] for name in dtype.names]}, dtype.isalignedstruct)
    fields = []
    for name in dtype.names:
        offset = "" if natural == dtype else f" at {layout[name][1]}"
        fields.append(f"{spell(name)}: {_dtype(dtype[name])}{offset}")
    size = "" if natural == dtype else f"; {dtype.itemsize}"
    return f"{'aligned ' if dtype.isalignedstruct else ''}{{{', '.join(fields)}{size}}}"
