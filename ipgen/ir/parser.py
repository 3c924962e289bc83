"""Reads the text of `printer.py`. It builds what is written, and simplifies nothing.

What has no source position gets its own line in the text, so that the verifier's complaints point there.
"""

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import replace
from enum import Enum
from types import NoneType, UnionType
from typing import Any, cast, get_args, get_origin

import numpy as np

from ipgen.errors import CompileError, Span
from ipgen.ir.attributes import Access, Approximation, Channel, Global, LiveRegister
from ipgen.ir.nodes import (
    Carry,
    Function,
    Grid,
    Kind,
    LocalArgument,
    Loop,
    Op,
    Parallel,
    Scalar,
    Subscript,
    index_range,
)
from ipgen.ir.ops import LEAVES, OPERATIONS, PURE, result_range
from ipgen.ir.syntax import SUBSCRIPTS, SYMBOLS, WORD, Option, has_span, options_of, scalar_range
from ipgen.ir.tokens import STRING, Label, Line, ParseError
from ipgen.ir.types import EXTENT, NOTHING, Range
from ipgen.ir.units import Unit

__all__ = ["ParseError", "parse_function"]

_KINDS = {kind.name.lower(): kind for kind in OPERATIONS if kind not in LEAVES}
_CLASSES = {keyword: cls for cls, keyword in SYMBOLS.items()}
_DECLARATION = rf"({'|'.join(['scalar', 'grid', 'input', 'from_end', 'inexact', *_CLASSES])})\b"
_CARRY = rf'%(?:{STRING})?[^="]*=\s*carry\b'
_LOOP_END = r"next\s+%|while\b"  # `next` with a reader is an operation
_LONGEST_SHIFT = 1 << 16


def parse_function(text: str, file: str = "<ir>") -> Function:
    """One kernel, or a ParseError. `file` names the text in errors."""
    lines = [Line(line, Span(file, number)) for number, line in enumerate(text.split("\n"), 1)]
    lines = [line for line in lines if not line.ended]
    if not lines:
        raise ParseError(f"{file}:1: error: there is no kernel")
    return _Parser(deque(lines), file).function()


class _Parser:
    """`line` is the line that is being read, and `lines` are those after it."""

    def __init__(self, lines: deque[Line], file: str) -> None:
        self.line = lines.popleft()
        self.lines = lines
        self.source_file = file
        self.values: dict[tuple[str, int | None], Op] = {}
        self.symbols: dict[tuple[str, int | None], Any] = {}
        self.constants: dict[int, Op] = {}

    def function(self) -> Function:
        header = self.line
        header.expect("kernel")
        name = header.string()
        result_dtype = header.dtype() if header.take("->") else None
        options = self.options(options_of(Function))
        function = Function(name, self.finish(), [], [], result_dtype=result_dtype, **options)
        self.source_file = function.span.file
        for line in self.children(header):
            if function.result is not None:
                raise line.error("nothing can follow `return`")
            if keyword := line.match(_DECLARATION):
                self.declaration(keyword[0], function)
            elif line.take("keep"):
                function.carries.append(self.kept())
            elif line.take("return"):
                function.result = self.operand()
                line.end()
            else:
                function.body.append(self.node())
        if self.lines:
            raise self.lines[0].error("this line is outside the kernel; indent it")
        if function.result is None and result_dtype is not None:
            raise header.error("the kernel has a result's dtype, but no `return`")
        self.restore_order()
        return function

    def children(self, parent: Line) -> Iterator[Line]:
        """Step through the lines that are indented one level under `parent`."""
        indent = self.lines[0].indent if self.lines else 0
        while self.lines and self.lines[0].indent > parent.indent:
            self.line = self.lines.popleft()
            if self.line.indent != indent:
                raise self.line.error("the indentation matches no open block")
            yield self.line

    def finish(self) -> Span:
        """The source position that ends a line."""
        span = self.line.position(self.source_file) if self.line.sees("@") else self.line.span
        self.line.end()
        return span

    def restore_order(self) -> None:
        """If every value has a number of its own, those give the order of `Op.serial`. Otherwise the text's holds."""
        numbered = {number: op for (_, number), op in self.values.items() if number is not None}
        if len(numbered) == len(self.values):
            serials = sorted(op.serial for op in numbered.values())
            for number, serial in zip(sorted(numbered), serials, strict=True):
                numbered[number].serial = serial

    # Declarations

    def declaration(self, keyword: str, function: Function) -> None:
        if keyword == "scalar":
            function.parameters.append(self.scalar())
        elif keyword == "input":
            op = self.input()
            op.span = self.finish()
        elif keyword == "grid":
            function.grid = Grid(**self.options(options_of(Grid)))
            self.line.end()
        elif keyword == "from_end":
            options = self.options(options_of(Subscript))
            function.from_end |= {Subscript(self.finish(), **options)}
        elif keyword == "inexact":
            function.approximations += (Approximation(**self.options(options_of(Approximation))),)
            self.line.end()
        else:
            symbol = self.declare(_CLASSES[keyword])
            if isinstance(symbol, Global | LocalArgument):
                function.parameters.append(symbol)

    def scalar(self) -> Scalar:
        line = self.line
        label = line.value()
        line.expect(":")
        dtype = line.dtype()
        type = line.range() if line.take("in") else scalar_range(dtype)
        name = line.string() if line.take("name=") else label.name
        span = self.finish()
        return Scalar(name, dtype, self.define(label, Op(Kind.INPUT, (), type, span)), span)

    def kept(self) -> Carry:
        current = self.operand()
        self.line.expect("=")
        following = self.operand()
        self.line.expect("init=")
        init = self.constant(self.line.integer())
        self.line.end()
        return Carry(current, init, following, current)

    def input(self) -> Op:
        label = self.line.value()
        type = self.line.range() if self.line.take("in") else EXTENT
        return self.define(label, Op(Kind.INPUT, (), type, self.line.span))

    def declare(self, cls: type) -> Any:
        line = self.line
        label = line.symbol()
        if label.key in self.symbols:
            raise line.error(f"`{label.text}` is declared twice")
        fields: dict[str, Any] = {} if issubclass(cls, Unit) else {"name": label.name}
        if cls in (Global, LocalArgument):
            line.expect(":")
            fields["dtype"] = line.dtype()
            fields["shape"] = line.items("[]", lambda: None if line.take("_") else self.input())
        fields |= self.options(options_of(cls))
        if cls is LiveRegister or (cls is Channel and fields["pipe"] is None):
            fields["identity"] = object()
        span = self.finish()
        if has_span(cls):
            fields["span"] = span
        self.symbols[label.key] = cls(**fields)
        return self.symbols[label.key]

    # The body

    def node(self) -> Op | Loop | Parallel:
        if self.line.take("loop"):
            return self.loop()
        if self.line.take("ahead"):
            return self.parallel()
        return self.operation()

    def parallel(self) -> Parallel:
        first = self.line
        options = self.options(options_of(Parallel))
        span = self.finish()
        ahead = [self.node() for _ in self.children(first)]
        if not (self.lines and self.lines[0].indent == first.indent and self.lines[0].take("beside")):
            raise first.error("`ahead` needs a `beside` after its block")
        second = self.lines.popleft()
        second.end()
        return Parallel(ahead, [self.node() for _ in self.children(second)], span, **options)

    def loop(self) -> Loop:
        header = self.line
        label, type = self.result()
        trips = self.operand() if header.take("<") else None
        guard = self.guard()
        options = self.options(options_of(Loop))
        span = self.finish()
        index = self.define(label, Op(Kind.INDEX, (), type or index_range(trips), span))
        loop = Loop(guard, trips, index, self.constant(1), span, **options)
        tested = False
        for line in self.children(header):
            if line.sees(_CARRY):
                loop.carries.append(self.carry())
            elif not line.sees(_LOOP_END):
                loop.body.append(self.node())
            elif line.take("while"):
                if tested:
                    raise line.error("a loop has one `while` at most")
                tested = True
                loop.again = self.operand()
                line.end()
            else:
                self.next_value(loop)
        return loop

    def carry(self) -> Carry:
        line = self.line
        label, type = self.result()
        if type is None:
            raise line.error("a carried variable needs a type")
        line.expect("=")
        line.expect("carry")
        init = self.operand()
        distance = line.integer() if line.take("distance=") else 1
        span = self.finish()
        current = self.define(label, Op(Kind.CARRIED, (), type, span))
        return Carry(current, init, current, Op(Kind.FINAL, (), type, span, name=label.name), distance)

    def next_value(self, loop: Loop) -> None:
        line = self.line
        line.expect("next")
        current = self.operand()
        carry = next((carry for carry in loop.carries if carry.current is current), None)
        if carry is None:
            raise line.error("`next` takes a variable that this loop carries")
        if carry.next is not current:
            raise line.error("this variable has its next value already")
        line.expect("=")
        carry.next = self.operand()
        if line.take("->"):
            label, type = self.result()
            carry.final = self.define(label, Op(Kind.FINAL, (), type or current.type, current.span))
        line.end()

    def operation(self) -> Op:
        line = self.line
        label = type = None
        if line.sees("%"):
            label, type = self.result()
            line.expect("=")
        mnemonic = line.word("an operation")
        if mnemonic not in _KINDS:
            raise line.error(f"there is no operation `{mnemonic}` here")
        kind = _KINDS[mnemonic]
        operands, attr = self.arguments(kind)
        op = Op(kind, operands, NOTHING, self.finish(), attr)
        op.type = type or self.infer_type(op)
        if kind in (Kind.LOAD, Kind.OPEN, Kind.REQUEST):
            op.array.read = True
        if kind in (Kind.STORE, Kind.WRITE):
            op.array.written = True
        return op if label is None else self.define(label, op)

    def arguments(self, kind: Kind) -> tuple[tuple[Op, ...], Any]:
        """The operands in the table's order, and the attribute."""
        line = self.line
        roles = OPERATIONS[kind].operands
        attr_type: Any = OPERATIONS[kind].attr
        attr = self.subject(attr_type)
        found: dict[str, list[Op]] = {}
        for role in roles.keys() & SUBSCRIPTS:
            found[role] = line.items("[]", self.operand)
            if not found[role] or (len(found[role]) > 1 and not role.startswith("*")):
                raise line.error(f"`{kind.name.lower()}` cannot take {len(found[role])} subscripts")
        plain = [role for role in roles if role not in ("guard", "byte", *SUBSCRIPTS)]
        for position, role in enumerate(plain):
            if position or attr is not None:
                line.need(",", f"`,` and the operand `{role}`")
            found[role] = [self.operand()]
        if "guard" in roles:
            found["guard"] = [self.guard()]
        if "byte" in roles:
            found["byte"] = [self.operand() if line.take("byte=") else self.constant(0)]
        if attr_type is Access:
            attr = self.access(cast(Global, attr))
        elif _is_record(attr_type):
            attr = attr_type(**self.options(options_of(attr_type)))
        return tuple(operand for role in roles for operand in found[role]), attr

    def subject(self, attr_type: Any) -> Any:
        """The part of the attribute that stands before the operands."""
        if attr_type is NoneType or _is_record(attr_type):
            return None
        return self.value(Global if attr_type is Access else attr_type)

    def access(self, array: Global) -> Access:
        options = dict(options_of(Access))
        del options["array"]
        options["size"] = replace(options["size"], default=array.dtype.itemsize, required=False)
        return Access(array, **{"size": array.dtype.itemsize, **self.options(options)})

    def infer_type(self, op: Op) -> Range:
        if op.kind not in PURE:
            result = OPERATIONS[op.kind].result
            return result(op) if result else NOTHING
        types = [operand.type for operand in op.operands]
        if op.kind in (Kind.SHL, Kind.SHR) and types[1].signed:
            raise self.line.error("a shift's count cannot be negative")
        if op.kind is Kind.SHL and types[1].hi > _LONGEST_SHIFT:
            raise self.line.error(f"a shift's count cannot be over {_LONGEST_SHIFT}")
        return result_range(op.kind, types, op.attr)

    def guard(self) -> Op:
        return self.operand() if self.line.take("if") else self.constant(1)

    # Values

    def result(self) -> tuple[Label, Range | None]:
        label = self.line.value()
        return label, self.line.range() if self.line.take(":") else None

    def define(self, label: Label, op: Op) -> Op:
        if label.key in self.values:
            raise self.line.error(f"`{label.text}` is defined twice")
        op.name = label.name
        self.values[label.key] = op
        return op

    def operand(self) -> Op:
        if self.line.sees(r"-?[0-9]"):
            return self.constant(self.line.integer())
        label = self.line.value()
        if label.key not in self.values:
            raise self.line.error(f"`{label.text}` is not defined")
        return self.values[label.key]

    def constant(self, number: int) -> Op:
        if number not in self.constants:
            self.constants[number] = Op(Kind.CONST, (), Range(number, number), self.line.span, number)
        return self.constants[number]

    def symbol(self, classes: tuple[type, ...]) -> Any:
        label = self.line.symbol()
        if label.key not in self.symbols:
            raise self.line.error(f"`{label.text}` is not declared")
        if not isinstance(self.symbols[label.key], classes):
            raise self.line.error(f"`{label.text}` is no {' or '.join(SYMBOLS[cls] for cls in classes)}")
        return self.symbols[label.key]

    def options(self, options: Mapping[str, Option]) -> dict[str, Any]:
        """Arguments for a constructor. A flag's name alone sets it."""
        line = self.line
        given: dict[str, Any] = {}
        while line.sees(WORD):
            name = line.word("an option")
            if name not in options or name in given:
                left = ", ".join(other for other in options if other not in given) or "none"
                raise line.error(f"`{name}` is not among the options that are left here: {left}")
            type = options[name].type
            if bool in (type, *get_args(type)) and not line.sees("="):
                given[name] = True
            else:
                line.expect("=")
                given[name] = self.value(type)
        for name, option in options.items():
            if option.required and name not in given:
                raise line.error(f"`{name}=` is missing")
            if option.default is None and not option.required:
                given.setdefault(name, None)
        return given

    def value(self, type: Any) -> Any:
        """A literal of the Python type that a field has."""
        line = self.line
        members = get_args(type) if isinstance(type, UnionType) else (type,)
        if NoneType in members and line.take("none"):
            return None
        if members[0] in SYMBOLS:
            return self.symbol(tuple(member for member in members if member is not NoneType))
        type = members[0]
        if get_origin(type) in (list, tuple, frozenset):
            return get_origin(type)(line.items("[]", lambda: self.value(get_args(type)[0])))
        if get_origin(type) is dict:
            return dict(line.items("{}", lambda: self.pair(*get_args(type))))
        if type is bool:
            return line.need(r"(true|false)\b", "`true` or `false`")[0] == "true"
        if type is Span:
            return line.span if line.take("_") else line.position(self.source_file)
        if issubclass(type, Enum):
            names = [name.lower() for name in type.__members__]
            return type[line.need(rf"({'|'.join(names)})\b", f"one of {', '.join(names)}")[0].upper()]
        readers = {int: line.integer, str: line.string, Range: line.range, np.dtype: line.dtype, Op: self.input}
        return readers[type]() if type in readers else self.record(type)

    def pair(self, key_type: Any, item_type: Any) -> tuple[Any, Any]:
        key = self.value(key_type)
        self.line.expect(":")
        return key, self.value(item_type)

    def record(self, cls: type) -> Any:
        self.line.expect("(")
        fields = self.options(options_of(cls))
        self.line.expect(")")
        try:
            return cls(**fields)
        except CompileError as error:
            raise self.line.error(str(error)) from None


def _is_record(attr_type: Any) -> bool:
    """Whether the attribute is written as options."""
    return isinstance(attr_type, type) and issubclass(attr_type, tuple)
