"""Every use of Amaranth's private parts.

Amaranth documents how to build expressions, statements and modules, but not how to take them apart. These functions do
that, one level at a time, into records of our own. `formal/equivalence.py` checks the outcome for a new release.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from amaranth.hdl import Fragment, Instance, MemoryInstance, Shape, Signal, Value, _ast
from amaranth.lib.memory import Memory

Patterns = tuple[str, ...] | None  # of `0`, `1` and `-`, highest bit first. None fits everything


class Slice(NamedTuple):
    whole: Value
    lo: int
    hi: int


class Concatenation(NamedTuple):
    parts: Sequence[Value]  # from low to high


class Operation(NamedTuple):
    operator: str  # Python's spelling, or `s` and `u` for casts, or `b`, `r&`, `r|` and `r^` for reductions
    operands: Sequence[Value]


class Part(NamedTuple):
    """`width` bits from bit `offset * stride` up."""

    whole: Value
    offset: Value
    width: int
    stride: int


class Choice(NamedTuple):
    """The value of the first case that `test` fits, or 0."""

    test: Value
    cases: Sequence[tuple[Patterns, Value]]


def expression(value: Any) -> Slice | Concatenation | Operation | Part | Choice | None:
    """The outermost operator of a value. A signal or a constant has none."""
    kind = type(value)
    if kind is _ast.Operator:
        return Operation(value.operator, value.operands)
    if kind is _ast.Slice:
        return Slice(value.value, value.start, value.stop)
    if kind is _ast.Concat:
        return Concatenation(value.parts)
    if kind is _ast.Part:
        return Part(value.value, value.offset, value.width, value.stride)
    if kind is _SWITCH_VALUE:
        return Choice(value.test, value.cases)
    return None


_SWITCH_VALUE: type = _ast.SwitchValue  # pyright: ignore[reportAttributeAccessIssue]


class Assign(NamedTuple):
    target: Value
    source: Value


class Switch(NamedTuple):
    test: Value
    cases: Sequence[tuple[Patterns, object]]  # each body is for `statements`


class Print(NamedTuple):
    chunks: Sequence[str | tuple[Value, str]]  # text, or a value with its format specification


def statements(body: Any) -> Iterator[Assign | Switch | Print]:
    """Assertions are not hardware, and are left out."""
    for statement in body:
        kind = type(statement)
        if kind is _ast.Assign:
            yield Assign(statement.lhs, statement.rhs)
        elif kind is _ast.Switch:
            yield Switch(statement.test, [(patterns, inner) for patterns, inner, _ in statement.cases])
        elif kind is _ast.Print:
            yield Print(statement.message._chunks)


class ReadPort(NamedTuple):
    address: Value
    data: Value
    enable: Value
    clocked: bool
    transparent_for: Sequence[int]  # positions among the write ports


class WritePort(NamedTuple):
    address: Value
    data: Value
    enable: Value
    granularity: int  # bits of data for each bit of `enable`


class MemoryCell(NamedTuple):
    contents: Sequence[int]
    attributes: dict[str, Any]
    reads: Sequence[ReadPort]
    writes: Sequence[WritePort]


class InstanceCell(NamedTuple):
    module: str
    attributes: dict[str, Any]
    inputs: Mapping[str, Value]
    outputs: Mapping[str, Value]


class ModuleBody(NamedTuple):
    domains: Mapping[str, object]  # each body is for `statements`
    children: Sequence[tuple[str | None, object]]  # each is for `contents`
    origins: Sequence[object]  # the elaboratables that gave it, outermost first


def elaborated(design: Any) -> Any:
    """A design with all its `elaborate` methods run. It can stand wherever an elaboratable can."""
    return Fragment.get(design, None)


def contents(fragment: Any) -> ModuleBody | MemoryCell | InstanceCell:
    """What an elaborated design, or one of its children, is made of."""
    kind = type(fragment)
    if issubclass(kind, MemoryInstance):
        return _memory(fragment)
    if issubclass(kind, Instance):
        ports = fragment.ports.items()
        inputs = {port: value for port, (value, direction) in ports if direction == "i"}
        outputs = {port: value for port, (value, direction) in ports if direction == "o"}
        return InstanceCell(fragment.type, fragment.attrs, inputs, outputs)
    children = [(name, child) for child, name, _ in fragment.subfragments]
    return ModuleBody(fragment.statements, children, fragment.origins or ())


def domain_names(fragment: Any) -> Iterator[tuple[str, bool]]:
    """Each clock domain that an elaborated design defines or uses, and whether it defines it."""
    yield from ((name, True) for name in fragment.domains)
    yield from ((name, False) for name in fragment.statements)
    if issubclass(type(fragment), MemoryInstance):
        yield from ((port._domain, False) for port in (*fragment._read_ports, *fragment._write_ports))
    for child, _, _ in fragment.subfragments:
        yield from domain_names(child)


def _memory(memory: Any) -> MemoryCell:
    reads = [
        ReadPort(port._addr, port._data, port._en, port._domain != "comb", port._transparent_for)
        for port in memory._read_ports
    ]
    writes = [WritePort(port._addr, port._data, port._en, port._granularity) for port in memory._write_ports]
    return MemoryCell(memory._data._init._raw, memory._attrs, reads, writes)


def field_name(signal: Any, lo: int, hi: int) -> str | None:
    """If a signal was made with a record's layout: the field that is just those bits, such as `tag_first`."""
    return _field_name(signal._format, lo, hi)


def _field_name(record: Any, lo: int, hi: int) -> str | None:
    fields = record._fields.items() if type(record) is _RECORD_FORMAT else ()
    for name, field in fields:
        value = field._value if hasattr(field, "_value") else field._chunks[0][0]
        if type(value) is _ast.Slice and value.start <= lo and hi <= value.stop:
            if hi - lo == len(value):
                return name
            inner = _field_name(field, lo - value.start, hi - value.start)
            return inner and f"{name}_{inner}"
    return None


_RECORD_FORMAT: type = _ast.Format.Struct  # pyright: ignore[reportAttributeAccessIssue]


def made_at(signal: Signal) -> str:
    """The line of Python that made a signal."""
    file, line = signal.src_loc  # pyright: ignore[reportAttributeAccessIssue]
    return f"{file}:{line}"


def rom(shape: Shape, words: Sequence[int], attrs: dict[str, str] | None = None) -> Memory:
    """A memory that holds `words`, which fit `shape`. Amaranth would check each, at ten seconds a million."""
    memory = Memory(shape=shape, depth=len(words), init=[], attrs=attrs)
    initial: Any = memory.init
    initial._elems[:] = initial._raw[:] = words
    return memory
